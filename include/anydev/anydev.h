/* anydev's C ABI: run compiled kernels on any device.
 *
 * Errors.   A call that can fail returns NULL on success, or an error that the caller releases.
 *           A failed call takes over nothing that the caller offered, and gives NULL for a handle
 *           (in a host callback it leaves the result alone). It changes nothing, unless a driver
 *           fails in the middle of a command, which may then have run in part.
 * Handles.  Every handle that a call returns is the caller's to pass to anydev_release(); those in
 *           an info struct are borrowed. A handle keeps alive all that it depends on. It may be
 *           used from any thread, by several at once, and released while queued work still uses it.
 * Pointers. None may be NULL, except a `context`, an array of no items, and where a call says so.
 *           anydev is done with strings, arrays and structs when the call returns.
 * Streams.  A NULL `stream` is the default stream of the work's device. A call whose first
 *           parameter is the stream has no other way to tell the device, and refuses NULL.
 * Blocking. A command returns once it is queued, unless it says otherwise or its stream is about
 *           16,000 commands ahead of the device, or fewer on some drivers. An allocation may wait
 *           for queued work.
 * Nodes.    A command's `node` may be NULL. It receives the recorded node during a capture, and
 *           NULL outside one.
 * Structs.  Zero the struct, and set `struct_size` to its size. Later versions only append fields,
 *           and a library leaves alone those that it does not know; in an input, it refuses them
 *           unless they are 0. `padding` is 0.
 * Growth.   Later versions may report new error codes, kinds, flags and features. A flag that a
 *           call does not take is refused.
 */
#ifndef ANYDEV_ANYDEV_H
#define ANYDEV_ANYDEV_H

#include <stddef.h>
#include <stdint.h>

/* The version of this header. A program runs with any later library of the same major version. */
#define ANYDEV_VERSION_MAJOR 0
#define ANYDEV_VERSION_MINOR 2
#define ANYDEV_VERSION_PATCH 0

#ifndef _WIN32
#define ANYDEV_API __attribute__((visibility("default")))
#elif !defined(ANYDEV_API)
#define ANYDEV_API __declspec(dllimport)
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The handles, which are opaque. */
typedef struct anydev_error anydev_error;
typedef struct anydev_device anydev_device;
typedef struct anydev_tensor anydev_tensor;
typedef struct anydev_stream anydev_stream;
typedef struct anydev_event anydev_event;
typedef struct anydev_module anydev_module;
typedef struct anydev_kernel anydev_kernel;
typedef struct anydev_call anydev_call;
typedef struct anydev_graph anydev_graph;
typedef struct anydev_node anydev_node;

/* Called once, on any thread, after anydev's last use of `context`, with no lock held. After
 * shutdown, or in a forked child, it may never be called. */
typedef void (*anydev_deleter)(void* context);

/* ---- Library ------------------------------------------------------------------------------- */

/* What anydev_error_code() gives. */
enum {
  ANYDEV_INVALID_ARGUMENT = 1,
  ANYDEV_OUT_OF_MEMORY = 2,
  ANYDEV_COMPILE_ERROR = 3, /* source that does not compile, or a binary that is not valid */
  ANYDEV_UNSUPPORTED = 4,   /* this device cannot do it */
  ANYDEV_UNAVAILABLE = 5,   /* no driver, device or compiler; or after fork or shutdown */
  ANYDEV_DEVICE_LOST = 6,   /* all later calls on the device give the first cause; releases work */
  ANYDEV_KERNEL_FAILED = 7, /* a kernel returned a code; see anydev_stream_reset() */
  ANYDEV_DRIVER_ERROR = 8   /* any other failure of a driver or of the system */
};

/* The loaded library's version, such as "0.1.0". */
ANYDEV_API const char* anydev_version(void);

/* 0 and "" for NULL. The message is UTF-8 and lives as long as the error. */
ANYDEV_API int32_t anydev_error_code(const anydev_error* error);
ANYDEV_API const char* anydev_error_message(const anydev_error* error);

/* Both take any handle, errors included, and never fail. NULL and devices are ignored. */
ANYDEV_API void anydev_retain(void* handle);
ANYDEV_API void anydev_release(void* handle);

/* Waits up to `timeout_ns` for the work queued so far on a device, on a stream, before an event or
 * on a tensor. 0 only asks; a negative timeout has no limit, and on a device also covers other
 * libraries' work. Sets `done` to 0 or 1. Like every wait, it reports failed work. */
ANYDEV_API anydev_error* anydev_poll(void* handle, int64_t timeout_ns, int32_t* done);

/* Waits for every stream, and stops using the drivers, for good. Later releases and waits succeed;
 * other calls fail. It also runs at exit.
 *
 * It gives up, and says so on stderr, when nothing makes progress for ANYDEV_EXIT_TIMEOUT seconds
 * (default 10). A GPU shows no progress between two events, so it gets that time for each command
 * there, up to 64. Work that failed with no call to report it is named on stderr too.
 *
 * Call it before exit() on a thread that has neither loaded the library nor asked it for a device,
 * a stream or a module. Otherwise that exit can crash a driver that is compiling a kernel. */
ANYDEV_API void anydev_shutdown(void);

/* ---- Backends and devices ------------------------------------------------------------------ */

/* Neither starts a driver, though both load the files that ANYDEV_PLUGINS names. The name is NULL
 * past the last backend. Plug-ins are appended, so an index keeps its name.
 *
 * An entry of ANYDEV_PLUGINS that is refused hides no other. It is listed as the unavailable
 * backend "plugin-N", where N is its place in the variable, or under its own name if its `start`
 * failed. */
ANYDEV_API uint32_t anydev_backend_count(void);
ANYDEV_API const char* anydev_backend_name(uint32_t index);

/* Adds the backend of a plug-in (see plugin.h) and starts it, unless ANYDEV_BACKENDS leaves it out.
 * `backend` receives its name, which lives as long as the process. A file that is already loaded
 * only gives its name.
 *
 * `path` names a file, and no folder is searched. Loading runs its code, so load only what you
 * trust. A process has at most 128 plug-ins, of which ANYDEV_PLUGINS may name 64. One that is
 * refused is unloaded, and leaves its name free:
 *
 * - ANYDEV_INVALID_ARGUMENT: it is not a whole shared library, lacks a dependency, its entry point,
 *   a required slot or part of a group of slots, or has a bad or taken name.
 * - ANYDEV_UNSUPPORTED: it is of another major version.
 * - ANYDEV_UNAVAILABLE or ANYDEV_OUT_OF_MEMORY: its `start` failed. */
ANYDEV_API anydev_error* anydev_load_plugin(const char* path, const char** backend);

/* Starts the backend's driver, once. The error gives the reason why it is unavailable. The count
 * includes devices that have failed, so that indices stay put. */
ANYDEV_API anydev_error* anydev_backend_device_count(const char* backend, uint32_t* count);

/* `name` is "cuda:1", "cuda" (its first usable device) or NULL (the best device), in any case and
 * of at most 64 bytes. A device lives as long as the process. It gets its driver context when it
 * first needs memory, a stream or a module, or is asked how much memory is free.
 *
 * The best device is a discrete GPU, or else an integrated one, or else the CPU, and never a
 * software driver. Among equals, the backend that anydev_backend_name() lists first wins. This
 * search starts Vulkan, OpenCL and WebGPU only if the system has a GPU. */
ANYDEV_API anydev_error* anydev_device_get(const char* name, anydev_device** device);

/* The device that any handle but an error belongs to. */
ANYDEV_API anydev_error* anydev_device_of(void* handle, anydev_device** device);

/* The kinds of device. */
enum {
  ANYDEV_KIND_CPU = 1,
  ANYDEV_KIND_DISCRETE_GPU = 2,
  ANYDEV_KIND_INTEGRATED_GPU = 3,
  ANYDEV_KIND_ACCELERATOR = 4,
  ANYDEV_KIND_SOFTWARE = 5 /* a GPU interface that runs on the CPU */
};

/* The strings live as long as the process. */
typedef struct anydev_device_info {
  uint32_t struct_size;
  int32_t kind;         /* ANYDEV_KIND_* */
  int32_t dlpack_type;  /* DLPack's DLDeviceType */
  int32_t index;        /* within its backend */
  const char* label;    /* "cuda:0" */
  const char* backend;  /* "cuda" */
  const char* name;     /* "NVIDIA H100 80GB HBM3" */
  const char* arch;     /* "sm_90" */
  const char* uuid;     /* equal across backends for one physical device; "" if it has none */
  const char* features; /* names separated by spaces */
} anydev_device_info;

/* A launch, an allocation or a binding past these is refused. */
typedef struct anydev_limits {
  uint32_t struct_size;
  uint32_t max_grid[3];  /* blocks */
  uint32_t max_block[3]; /* threads */
  uint32_t max_block_threads;
  uint32_t max_cluster_blocks;
  uint32_t max_shared_bytes; /* a block */
  uint32_t subgroup_size;
  uint32_t compute_units;
  uint64_t memory_bytes;
  uint64_t max_allocation_bytes;
  uint64_t max_binding_bytes; /* the largest tensor that a kernel can take */
  uint64_t binding_alignment; /* of the byte offset of a view that a kernel takes */
} anydev_limits;

/* Both describe the device, and neither gives it a driver context. */
ANYDEV_API anydev_error* anydev_device_get_info(anydev_device* device, anydev_device_info* info);
ANYDEV_API anydev_error* anydev_device_get_limits(anydev_device* device, anydev_limits* limits);

/* Waits for every stream, and for other libraries' work in the same driver context. */
ANYDEV_API anydev_error* anydev_device_synchronize(anydev_device* device);

/* ---- Memory -------------------------------------------------------------------------------- */

/* Tensors come from the device's pool. It takes large blocks from the driver, and splits and merges
 * them in constant time; on OpenCL, WebGPU and remote devices it keeps whole buffers instead. A
 * free makes no driver call. If a new tensor is first used on another stream, or by the host, while
 * its memory's former owner still has work on it, it moves to other memory. It waits only if the
 * pool may not grow.
 *
 * When the pool must grow, it gives idle blocks back, to stay within 1.25 times its peak use and 32
 * MiB. While the device lags it takes up to twice the peak, and then waits, for 2 s at most.
 * Tensors in use are not moved, so holes between them can pass these bounds. To keep holes small, a
 * block of over an eighth of the peak is split only once the program is seen to alternate between
 * sizes; until then, such sizes come from the driver whenever they change by over a fifth. Out of
 * memory, the pool waits for queued work, gives back all that is idle, and tries again. */

/* Sizes are in bytes. */
typedef struct anydev_memory_stats {
  uint32_t struct_size;
  uint32_t padding;
  uint64_t in_use;      /* held by tensors and graphs */
  uint64_t reserved;    /* taken from the driver */
  uint64_t cached;      /* reserved, and ready for reuse */
  uint64_t quarantined; /* freed after being lent out; reused after the device is synchronized */
  uint64_t peak;        /* of in_use */
  uint64_t peak_reserved;
  uint64_t largest_block; /* the largest driver allocation since the peaks were reset */
  uint64_t limit;         /* on reserved; UINT64_MAX if there is none */
  uint64_t allocations;   /* counts since the start */
  uint64_t driver_allocations;
  uint64_t pinned_in_use;
  uint64_t pinned_reserved;
  uint64_t staging; /* pinned memory kept for copies of ordinary host memory */
  /* What could be reserved on top of this, within the limit. Without the feature memory_budget, it
   * overlooks what other programs and libraries hold. */
  uint64_t free;
} anydev_memory_stats;

/* What the pool holds now, and what is still free. */
ANYDEV_API anydev_error* anydev_memory_get_stats(anydev_device* device, anydev_memory_stats* stats);

/* Sets both peaks to the present values. */
ANYDEV_API anydev_error* anydev_memory_reset_peak(anydev_device* device);

/* Gives all idle memory back to the driver, after the queued work that used it. That includes the
 * staging memory and the graphs of automatic replay. */
ANYDEV_API anydev_error* anydev_memory_trim(anydev_device* device);

/* Bounds reserved device memory from now on, and trims if it is over. UINT64_MAX lifts it. Pinned
 * memory and staging do not count. */
ANYDEV_API anydev_error* anydev_memory_set_limit(anydev_device* device, uint64_t nbytes);

/* ---- Tensors ------------------------------------------------------------------------------- */

/* DLPack's type code, bits and lanes in one integer. Types under 8 bits are packed. */
typedef uint32_t anydev_dtype;
#define ANYDEV_DTYPE(code, bits, lanes) \
  ((anydev_dtype)(code) | (anydev_dtype)(bits) << 8U | (anydev_dtype)(lanes) << 16U)
#define ANYDEV_I8 ANYDEV_DTYPE(0, 8, 1)
#define ANYDEV_I16 ANYDEV_DTYPE(0, 16, 1)
#define ANYDEV_I32 ANYDEV_DTYPE(0, 32, 1)
#define ANYDEV_I64 ANYDEV_DTYPE(0, 64, 1)
#define ANYDEV_U8 ANYDEV_DTYPE(1, 8, 1)
#define ANYDEV_U16 ANYDEV_DTYPE(1, 16, 1)
#define ANYDEV_U32 ANYDEV_DTYPE(1, 32, 1)
#define ANYDEV_U64 ANYDEV_DTYPE(1, 64, 1)
#define ANYDEV_F16 ANYDEV_DTYPE(2, 16, 1)
#define ANYDEV_F32 ANYDEV_DTYPE(2, 32, 1)
#define ANYDEV_F64 ANYDEV_DTYPE(2, 64, 1)
#define ANYDEV_BF16 ANYDEV_DTYPE(4, 16, 1)
#define ANYDEV_BOOL ANYDEV_DTYPE(6, 8, 1)

/* The most dimensions of a tensor, which also has under 2^60 bytes. */
#define ANYDEV_MAX_DIMENSIONS 64

/* A tensor's flags, each with the calls that take it. */
enum {
  ANYDEV_TENSOR_PINNED = 1,       /* create: host memory that the device copies at full speed */
  ANYDEV_TENSOR_ZEROED = 2,       /* create: reads as zero on every stream */
  ANYDEV_TENSOR_READ_ONLY = 4,    /* view, wrap: writes are refused */
  ANYDEV_TENSOR_CONTIGUOUS = 8,   /* reported: row-major with no gaps */
  ANYDEV_TENSOR_HOST_VISIBLE = 16 /* reported: anydev_tensor_map() works */
};

/* The arrays live as long as the tensor. */
typedef struct anydev_tensor_info {
  uint32_t struct_size;
  uint32_t flags; /* ANYDEV_TENSOR_* */
  anydev_dtype dtype;
  uint32_t ndim;
  const int64_t* shape;
  const int64_t* strides; /* in elements */
  uint64_t nbytes;        /* of the elements, without gaps */
  anydev_device* device;
} anydev_tensor_info;

/* Row-major, from the device's pool, and usable on any stream at once. The elements are not set
 * unless `flags` says so. */
ANYDEV_API anydev_error* anydev_tensor_create(anydev_device* device, anydev_dtype dtype,
                                              const int64_t* shape, uint32_t ndim, uint32_t flags,
                                              anydev_tensor** tensor);

/* Another look at memory that `base` spans. `strides` count elements; NULL is row-major, and then
 * a base with gaps is refused. `byte_offset` counts from the first element of `base`. */
ANYDEV_API anydev_error* anydev_tensor_view(anydev_tensor* base, anydev_dtype dtype,
                                            const int64_t* shape, const int64_t* strides,
                                            uint32_t ndim, int64_t byte_offset, uint32_t flags,
                                            anydev_tensor** view);

/* The same elements, in row-major order, in a shape that may have one -1. Like NumPy's, it is a
 * view if any strides give one. Otherwise it is a new, contiguous tensor, which anydev_copy()
 * fills. */
ANYDEV_API anydev_error* anydev_tensor_reshape(anydev_tensor* base, const int64_t* shape,
                                               uint32_t ndim, anydev_stream* stream,
                                               anydev_tensor** tensor, anydev_node** node);

/* A tensor over the caller's memory: an address, or a buffer handle on devices that have no
 * addresses. It must stay valid while a view, a call, a graph or queued work uses it, which is
 * until `deleter` is called. That may be NULL. */
ANYDEV_API anydev_error* anydev_tensor_wrap(anydev_device* device, void* native, anydev_dtype dtype,
                                            const int64_t* shape, uint32_t ndim, uint32_t flags,
                                            anydev_deleter deleter, void* context,
                                            anydev_tensor** tensor);

/* A contiguous copy on any device, taken after the work that writes `source`. It is complete when
 * the call returns. */
ANYDEV_API anydev_error* anydev_tensor_clone(anydev_tensor* source, anydev_device* device,
                                             anydev_tensor** copy);

/* Describes the tensor. */
ANYDEV_API anydev_error* anydev_tensor_get_info(anydev_tensor* tensor, anydev_tensor_info* info);

/* The elements, for people, given as anydev_graph_to_dot() gives its text. It is empty for over
 * 1,000, and if their writers take over 2 seconds, or 0.1 while a callback may be holding work up.
 * Of other libraries' work it awaits only the driver's default stream. It disturbs no capture. */
ANYDEV_API anydev_error* anydev_tensor_to_text(anydev_tensor* tensor, char* text, uint64_t capacity,
                                               uint64_t* length);

/* The address with an offset of 0, or the driver's buffer handle and the offset within it.
 * `byte_offset` may be NULL. Both are valid as long as the tensor.
 *
 * The memory is lent from now on: anydev assumes that work it cannot see uses it, and synchronizes
 * the device before the host reads it. Once freed, it is quarantined: it is not reused until the
 * device is synchronized, which the pool does itself when it must grow while over 64 MiB are
 * waiting. The same holds for memory that is wrapped or imported, and for a CUDA, HIP or Level Zero
 * tensor that is exported through DLPack. anydev_tensor_address() avoids both costs. */
ANYDEV_API anydev_error* anydev_tensor_native(anydev_tensor* tensor, void** native,
                                              uint64_t* byte_offset);

/* The address, for other libraries' work on one stream, on a device that has addresses. It neither
 * blocks nor lends the memory out. The stream's later work comes after the memory's former owners,
 * and its work so far counts as a use of the tensor: so call this again after the last such work.
 * In a capture, the graph keeps the tensor, and each of its launches counts as such a use.
 * The address is NULL for an empty tensor, and for workspace of a capture. */
ANYDEV_API anydev_error* anydev_tensor_address(anydev_tensor* tensor, anydev_stream* stream,
                                               void** address);

/* Waits for the queued work that uses a host-visible tensor, and gives its host address, which is
 * valid as long as the tensor. */
ANYDEV_API anydev_error* anydev_tensor_map(anydev_tensor* tensor, void** pointer);

/* Blocking copies outside any stream. A read comes after the queued work that writes the tensor,
 * and a write after all that uses it. `nbytes` must be the tensor's; the host side is row-major. */
ANYDEV_API anydev_error* anydev_tensor_read(anydev_tensor* tensor, void* host, uint64_t nbytes);
ANYDEV_API anydev_error* anydev_tensor_write(anydev_tensor* tensor, const void* host,
                                             uint64_t nbytes);

/* A pinned tensor over the caller's host memory, at any address. `flags` may say
 * ANYDEV_TENSOR_READ_ONLY, and must if the pages are. The memory must stay valid until `deleter` is
 * called, which is after the tensor's last use; on CUDA and HIP, once the device is next seen idle.
 * If `deleter` is NULL, releasing the tensor may wait for the device instead.
 *
 * Memory that the driver does not take, or that overlaps an earlier pin only in part, is staged:
 * its copies wait for their stream, and kernels and graphs refuse it. So map a file privately: a
 * Vulkan GPU takes neither read-only pages nor a shared mapping, and CUDA no shared one that is
 * writable. CUDA refuses another library's copy across the edge of a pin, so pin whole arrays. */
ANYDEV_API anydev_error* anydev_tensor_pin(anydev_device* device, void* host, anydev_dtype dtype,
                                           const int64_t* shape, uint32_t ndim, uint32_t flags,
                                           anydev_deleter deleter, void* context,
                                           anydev_tensor** tensor);

/* A row-major tensor that grows where it is, along its first dimension. No row is committed yet.
 * Its shape may pass the device's memory, though not `max_allocation_bytes`. Without the feature
 * virtual_memory, it takes all its memory at once.
 *
 * A kernel may be given all of it, and must keep to committed rows: past them the device may fault.
 * Copies, fills, reads and DLPack refuse the other rows, even in a capture, so give those a
 * view. */
ANYDEV_API anydev_error* anydev_tensor_reserve(anydev_device* device, anydev_dtype dtype,
                                               const int64_t* shape, uint32_t ndim,
                                               anydev_tensor** tensor);

/* Makes the first `rows` rows of a reserved tensor, or of a contiguous view of one, usable on any
 * stream. New rows are not set, and none is ever given back. It waits for no work unless memory is
 * short. `committed`, which may be NULL, receives the number of usable rows. Memory is taken in
 * pages, mostly of 2 MiB, which count in the statistics and the limit. */
ANYDEV_API anydev_error* anydev_tensor_commit(anydev_tensor* tensor, uint64_t rows,
                                              uint64_t* committed);

/* A capacity that is always enough for anydev_tensor_share(). */
#define ANYDEV_MAX_SHARE_BYTES 2048

/* Waits for the work on the tensor, and writes `size` bytes with which this user's other processes
 * in the same network namespace can open it, for as long as this process has its memory. It needs
 * the feature shared_across_processes. Pinned, reserved and borrowed tensors cannot be shared.
 *
 * The first call moves the tensor, with all its views, to memory of its own, and needs room for
 * both. Calls and graphs follow it, but an address could not. So its address must not have been
 * handed out, no native call may have been recorded on it, and no other thread or library may use
 * it meanwhile.
 *
 * Each shared tensor holds a handle of the system's, and on CUDA and HIP at least 2 MiB. So share
 * views of one large tensor, whose memory a process imports once, and not thousands of small
 * ones. */
ANYDEV_API anydev_error* anydev_tensor_share(anydev_tensor* tensor, void* bytes, uint64_t capacity,
                                             uint64_t* size);

/* The same memory, which stays valid whatever becomes of the process that shared it, and can be
 * shared again. Nothing orders the work of two processes. Within one, tensors of the same memory
 * are views of each other. Bytes that are stale, damaged or of another device are refused. */
ANYDEV_API anydev_error* anydev_tensor_open_shared(anydev_device* device, const void* bytes,
                                                   uint64_t size, anydev_tensor** tensor);

/* ---- DLPack -------------------------------------------------------------------------------- */

struct DLManagedTensorVersioned;
struct DLManagedTensor;

/* Shares the memory, and takes over `managed` on success. If `producer` is not NULL, the first use
 * on any stream or from the host comes after the work now queued on it. */
ANYDEV_API anydev_error* anydev_tensor_from_dlpack(struct DLManagedTensorVersioned* managed,
                                                   anydev_stream* producer, anydev_tensor** tensor);
ANYDEV_API anydev_error* anydev_tensor_from_dlpack_legacy(struct DLManagedTensor* managed,
                                                          anydev_stream* producer,
                                                          anydev_tensor** tensor);

/* The flags of anydev_tensor_to_dlpack(). */
enum {
  ANYDEV_EXPORT_NO_WAIT = 1, /* the consumer orders itself after the work on the tensor */
  ANYDEV_EXPORT_COPIED = 2   /* tell the consumer that the memory is its alone */
};

/* Shares the memory, until the caller calls the result's deleter. `consumer` is made to wait for
 * the queued work that uses the tensor; if it is NULL, the caller waits. Pinned tensors are
 * exported as CPU memory. The legacy form cannot say "read-only", so it refuses such tensors. */
ANYDEV_API anydev_error* anydev_tensor_to_dlpack(anydev_tensor* tensor, anydev_stream* consumer,
                                                 uint32_t flags,
                                                 struct DLManagedTensorVersioned** managed);
ANYDEV_API anydev_error* anydev_tensor_to_dlpack_legacy(anydev_tensor* tensor,
                                                        anydev_stream* consumer, uint32_t flags,
                                                        struct DLManagedTensor** managed);

/* ---- Streams and events -------------------------------------------------------------------- */

/* Work on one stream runs in order. Only anydev_stream_wait() orders two streams, and the default
 * stream is no exception. Releasing a stream does not cancel its work. */
ANYDEV_API anydev_error* anydev_stream_create(anydev_device* device, anydev_stream** stream);
ANYDEV_API anydev_error* anydev_stream_default(anydev_device* device, anydev_stream** stream);

/* A stream's priorities. */
enum { ANYDEV_PRIORITY_LOW = -1, ANYDEV_PRIORITY_NORMAL = 0, ANYDEV_PRIORITY_HIGH = 1 };

/* A device with the feature stream_priorities starts the ready work of a higher priority first.
 * Others take the priority and ignore it. It changes no result, and stops no running block; on
 * NVIDIA's Vulkan, no running launch. On CUDA and Vulkan, low is the same as normal. */
ANYDEV_API anydev_error* anydev_stream_create_with_priority(anydev_device* device, int32_t priority,
                                                            anydev_stream** stream);

/* Borrows the driver's stream, which must stay valid until the result, and every event recorded on
 * it, is released. On CUDA and HIP, `native` may be NULL: the driver's default stream. */
ANYDEV_API anydev_error* anydev_stream_wrap(anydev_device* device, void* native,
                                            anydev_stream** stream);

/* The driver's stream. Others may queue work on it: records and waits then cover that too. */
ANYDEV_API anydev_error* anydev_stream_native(anydev_stream* stream, void** native);

/* Waits for the work queued so far. It is refused during a capture. */
ANYDEV_API anydev_error* anydev_stream_synchronize(anydev_stream* stream);

/* After a kernel fails, its stream skips the rest of its work, and so do the streams that wait for
 * it. Their commands and waits give that error. This waits for the stream, and makes it usable
 * again. A lost device stays lost.
 *
 * Until then, reading a tensor gives the error too if that stream was to write it and had not been
 * seen to finish. Afterwards its contents are whatever was left. If a failed stream is released
 * before anyone has seen its error, such reads give it until anydev_device_synchronize() has. */
ANYDEV_API anydev_error* anydev_stream_reset(anydev_stream* stream);

/* Launches that repeat are held back for a moment, and reach the driver as graphs. The results are
 * those of running in order. The work starts with no further call: a thread looks for quiet streams
 * every 20 microseconds, or 200 on a software driver, and sleeps about a millisecond after the last
 * such work. */
typedef struct anydev_stream_stats {
  uint32_t struct_size;
  uint32_t padding;
  uint64_t launches; /* of kernels, outside captures and graphs */
  uint64_t replayed; /* those of them that have reached the driver in a graph */
} anydev_stream_stats;

/* Counts the stream's launches so far. */
ANYDEV_API anydev_error* anydev_stream_get_stats(anydev_stream* stream, anydev_stream_stats* stats);

/* A launch is not held if another library can reach its stream or its memory, except in a batch.
 * There the calling thread promises not to queue or wait for work through another library. Batches
 * nest, and the end of the outermost gives the driver all that is held. Nothing is ever held on
 * CUDA's or HIP's per-thread stream. */
ANYDEV_API anydev_error* anydev_stream_begin_batch(anydev_stream* stream);
ANYDEV_API anydev_error* anydev_stream_end_batch(anydev_stream* stream);

/* Gives 1 if the stream's commands are being recorded into a graph, and otherwise 0. */
ANYDEV_API anydev_error* anydev_stream_is_capturing(anydev_stream* stream, int32_t* is_capturing);

/* The flag of an event that anydev_event_seconds_since() takes. It needs the feature timing. */
enum { ANYDEV_EVENT_TIMING = 1 };

/* A new event that completes with the work queued so far, which this also starts. */
ANYDEV_API anydev_error* anydev_stream_record(anydev_stream* stream, uint32_t flags,
                                              anydev_event** event);

/* Later work on `stream` comes after `event`, which may be of any backend. The caller may block if
 * it is of another device, except between two CUDA or two HIP GPUs, or CUDA and Vulkan on one GPU.
 *
 * An event recorded in a capture brings `stream` into that capture, until it ends. If `stream` is
 * capturing and the event is from outside, the graph's launches come after it, and fail with it
 * until its stream is reset. */
ANYDEV_API anydev_error* anydev_stream_wait(anydev_stream* stream, anydev_event* event);

/* Waits for the work before the event. An event of a capture only orders streams within it, and is
 * refused. */
ANYDEV_API anydev_error* anydev_event_synchronize(anydev_event* event);

/* Waits for both events, which must be timing events of one device. */
ANYDEV_API anydev_error* anydev_event_seconds_since(anydev_event* event, anydev_event* start,
                                                    double* seconds);

/* ---- Commands ------------------------------------------------------------------------------ */

/* Copies between tensors of one dtype and element count, on any two devices. The stream is of
 * either device, by default the destination's. Within a device the copy is asynchronous. Across
 * devices it also comes after the other device's work on its tensor. It then passes through the
 * host, and the caller may block, except between two CUDA or two HIP GPUs, or CUDA and Vulkan on
 * one GPU.
 *
 * Elements pair up in row-major order. Either tensor may have any strides, but the destination's
 * elements must not overlap. The two may share memory, but two contiguous tensors must not overlap
 * in part.
 *
 * A kernel of anydev's own makes a copy with gaps. It is compiled at first use, except on CUDA.
 * Remote devices, plug-ins and devices with no compiler take one plain copy for each run of bytes,
 * as do pinned views where kernels cannot take those. With over 4,096 runs close together, such a
 * copy goes through the host and blocks, unless it is captured. */
ANYDEV_API anydev_error* anydev_copy(anydev_tensor* destination, anydev_tensor* source,
                                     anydev_stream* stream, anydev_node** node);

/* NumPy's `destination[...] = source`. The source is broadcast, and may overlap the destination or
 * be of another device, as in anydev_copy(). The stream is of the destination's device.
 *
 * Dtypes may differ if a signature can name both. Floats then round once, to nearest even, and
 * integers wrap. A float becomes an integer by truncation, saturates if it is out of range, and
 * gives 0 for NaN. It is done in integer code, so every device gives the same bits, whatever types
 * it has: those of NumPy and ml_dtypes on x86-64, subnormals and NaNs included.
 *
 * One kernel takes all types. Once two types have had 262,144 elements, or 4,096 in a capture, they
 * get a faster one of their own. A device that has no such kernel converts in a host callback. */
ANYDEV_API anydev_error* anydev_assign(anydev_tensor* destination, anydev_tensor* source,
                                       anydev_stream* stream, anydev_node** node);

/* Copies in the stream's order, and is finished with `host` when it returns. `nbytes` must be the
 * tensor's. Neither can be captured. If a copy from the host names no stream, later work on every
 * stream comes after it.
 *
 * A copy to the host waits for the stream. One from the host waits only if the destination is
 * pinned or lent host memory, `host` is a tensor's memory, or the staging is full. Staging is a
 * ring of pinned slots, which up to 14 threads fill and empty. It takes 112 MiB a device at most,
 * and 8 MiB more for a stream that finds it full of other streams' copies. */
ANYDEV_API anydev_error* anydev_copy_from_host(anydev_tensor* destination, const void* host,
                                               uint64_t nbytes, anydev_stream* stream);
ANYDEV_API anydev_error* anydev_copy_to_host(void* host, anydev_tensor* source, uint64_t nbytes,
                                             anydev_stream* stream);

/* Repeats a pattern of 1, 2, 4, 8 or 16 bytes, whose size must divide the tensor's, or an
 * element's if the tensor has gaps. */
ANYDEV_API anydev_error* anydev_fill(anydev_tensor* tensor, const void* pattern,
                                     uint32_t pattern_size, anydev_stream* stream,
                                     anydev_node** node);

/* Runs on another thread, and holds up its stream. Of anydev, it may only retain and release. */
typedef void (*anydev_host_function)(void* context);

/* Queues a call of `function`. It is skipped if the stream fails first; `deleter`, which may be
 * NULL, runs either way. */
ANYDEV_API anydev_error* anydev_stream_callback(anydev_stream* stream,
                                                anydev_host_function function,
                                                anydev_deleter deleter, void* context,
                                                anydev_node** node);

/* What work does with a tensor. */
enum { ANYDEV_ACCESS_READ = 1, ANYDEV_ACCESS_WRITE = 2 };

/* The most uses of one command. */
#define ANYDEV_MAX_USES 65536

/* A tensor of the work's device that the work reaches by its address. It is ordered and kept alive
 * as an argument would be. A view with gaps stands for all that it spans. anydev_graph_rebind()
 * moves a use, but not the address that the work finds in memory. */
typedef struct anydev_use {
  anydev_tensor* tensor;
  uint32_t access; /* ANYDEV_ACCESS_* bits, at least one */
  uint32_t padding;
} anydev_use;

/* Queues another library's work on the driver's stream, which it may not use once it has returned.
 * The stream's device is current meanwhile. It gives 0, or any other number for a failure.
 *
 * `native_stream` is a stream on CUDA and HIP, a command queue on OpenCL, and an immediate command
 * list on Level Zero. On the CPU it is NULL, the stream's earlier work has finished, and the
 * function does the work itself. */
typedef int32_t (*anydev_native_function)(void* native_stream, void* context);

/* Calls `function` on this thread, and orders its work as a command with these uses. It needs the
 * feature "native_calls", and may wait for the stream, which stays fit for automatic replay.
 * `deleter`, which may be NULL, runs once that work has finished.
 *
 * With the feature "native_capture", a capture calls the function now and records its work.
 * Otherwise each launch of the graph calls it, as an anydev_host_function, so take addresses
 * beforehand. A graph keeps its native calls in order among themselves, since they may share a
 * library's workspace, and one with no uses in its place. Their tensors cannot be rebound, or be
 * workspace of the capture.
 *
 * On CUDA, recorded work that allocates is launched by itself between the graph's parts, and the
 * host steers a loop around it. cublasSetWorkspace() avoids that. */
ANYDEV_API anydev_error* anydev_stream_call_native(anydev_stream* stream,
                                                   anydev_native_function function,
                                                   const anydev_use* uses, uint32_t use_count,
                                                   anydev_deleter deleter, void* context,
                                                   anydev_node** node);

/* Scratch memory for work on one stream, as a u8 tensor. Give it to anydev_workspace_release(). */
ANYDEV_API anydev_error* anydev_workspace_acquire(anydev_stream* stream, uint64_t nbytes,
                                                  anydev_tensor** scratch);

/* Releases the handle; later use of its views is an error. Queued work may still use the memory.
 *
 * Workspace that is acquired and released within one capture has no memory of its own, and cannot
 * be used outside it. It is planned by lifetime into an arena that the graph owns. Workspace that
 * is still held when the capture ends becomes an ordinary tensor. A buffer reuses only what its own
 * branch is done with, so up to 64 independent branches stay independent. If they would take over
 * half of the free memory, or it cannot be had, they share one arena and run more in turn. */
ANYDEV_API void anydev_workspace_release(anydev_tensor* scratch);

/* ---- Modules and kernels ------------------------------------------------------------------- */

/* Compiles source in the backend's own language, through the cache on disk. Each option is one
 * argument of the compiler. The message of ANYDEV_COMPILE_ERROR holds the compiler's log. With the
 * option "--language=slang", or in a file named *.slang, the source is in Slang.
 *
 * The cache's key covers the source, the options, the compiler, its environment variables, the
 * device, and every file that a directive could name in the current folder or an include folder. A
 * C compiler also says what it read, so a change to one of the system's headers is noticed too.
 * Source is compiled every time if that cannot be known:
 *
 * - under an option that may read another file, such as `-l`, `-Wl,` or `@file`. Macros, include
 *   folders, forced headers, and the usual options for optimization, warnings and targets are safe;
 * - with an `#include` that a macro names, `.incbin` or `__TIME__`;
 * - with over 4,096 includes, or 64 MiB of them.
 *
 * Entries are written atomically, are readable by the user alone, and carry a digest. One that is
 * damaged, of another version, or writable by others is rebuilt. The least recently used go when
 * the cache passes ANYDEV_CACHE_BYTES, which is checked at random, so it may pass that by a few
 * percent. A folder that is full or read-only costs only speed. */
ANYDEV_API anydev_error* anydev_module_compile(anydev_device* device, const char* source,
                                               const char* const* options, uint32_t option_count,
                                               anydev_module** module);

/* Loads one of the backend's binary formats, or else compiles the data as source: at most 1 GiB. A
 * binary takes no options. A file's own folder is searched for its includes. A binary is code: it
 * is checked for damage, and not for malice. */
ANYDEV_API anydev_error* anydev_module_load(anydev_device* device, const void* data,
                                            uint64_t nbytes, const char* const* options,
                                            uint32_t option_count, anydev_module** module);
ANYDEV_API anydev_error* anydev_module_load_file(anydev_device* device, const char* path,
                                                 const char* const* options, uint32_t option_count,
                                                 anydev_module** module);

/* Compiles a file of Slang, and writes a binary that anydev_module_load() takes. It needs no device
 * or driver. `target` is such as "cuda:sm_90", "hip:gfx942", "metal", "vulkan", "webgpu" or
 * "cpu". */
ANYDEV_API anydev_error* anydev_compile_file(const char* target, const char* path,
                                             const char* output, const char* const* options,
                                             uint32_t option_count);

/* The pointers live as long as the module. */
typedef struct anydev_module_info {
  uint32_t struct_size;
  uint32_t from_cache; /* 1 if the compile cache supplied it */
  const void* binary;  /* what anydev_module_load() takes; see anydev_module_export() */
  uint64_t binary_size;
  const char* const* kernel_names; /* sorted */
  uint32_t kernel_count;
  uint32_t padding;
} anydev_module_info;

/* Describes the module. */
ANYDEV_API anydev_error* anydev_module_get_info(anydev_module* module, anydev_module_info* info);

/* The binary, with the signatures and variables' types that only its source tells. That may run the
 * compiler again. The data lives as long as the module. */
ANYDEV_API anydev_error* anydev_module_export(anydev_module* module, const void** data,
                                              uint64_t* nbytes);

/* The kinds of argument, each with the fields of anydev_arg that hold it. */
enum {
  ANYDEV_ARG_TENSOR = 1,  /* `pointer` is a tensor */
  ANYDEV_ARG_ADDRESS = 2, /* `integer` is a device address that anydev does not track, or 0 */
  ANYDEV_ARG_INT = 3,     /* `integer` */
  ANYDEV_ARG_UINT = 4,    /* `integer`, read as unsigned */
  ANYDEV_ARG_FLOAT = 5,   /* `real` */
  ANYDEV_ARG_BYTES = 6    /* `size` bytes at `pointer`, copied during the call */
};

/* One argument. A number is converted to its parameter's type, and refused if it does not fit. */
typedef struct anydev_arg {
  uint32_t kind; /* ANYDEV_ARG_* */
  uint32_t size;
  const void* pointer;
  int64_t integer;
  double real;
} anydev_arg;

/* Each makes an argument of its kind. */
static inline anydev_arg anydev_arg_tensor(anydev_tensor* tensor) {
  const anydev_arg arg = {ANYDEV_ARG_TENSOR, 0, tensor, 0, 0.0};
  return arg;
}
static inline anydev_arg anydev_arg_address(uint64_t address) {
  const anydev_arg arg = {ANYDEV_ARG_ADDRESS, 0, NULL, (int64_t)address, 0.0};
  return arg;
}
static inline anydev_arg anydev_arg_int(int64_t value) {
  const anydev_arg arg = {ANYDEV_ARG_INT, 0, NULL, value, 0.0};
  return arg;
}
static inline anydev_arg anydev_arg_uint(uint64_t value) {
  const anydev_arg arg = {ANYDEV_ARG_UINT, 0, NULL, (int64_t)value, 0.0};
  return arg;
}
static inline anydev_arg anydev_arg_float(double value) {
  const anydev_arg arg = {ANYDEV_ARG_FLOAT, 0, NULL, 0, value};
  return arg;
}
static inline anydev_arg anydev_arg_bytes(const void* bytes, uint32_t size) {
  const anydev_arg arg = {ANYDEV_ARG_BYTES, size, bytes, 0, 0.0};
  return arg;
}

/* The id of the specialization constant, or WGSL override, that the code calls `name`. */
ANYDEV_API anydev_error* anydev_module_constant_id(anydev_module* module, const char* name,
                                                   uint32_t* id);

/* A tensor over an exported variable of the module, which it keeps alive. It has the variable's
 * type and shape if CUDA, HIP or C source tells them, and is otherwise of u8. Every launch that may
 * use the module's variables counts as a use of it.
 *
 * It needs the feature "variables", which CUDA, HIP, Level Zero, the CPU and remote devices have.
 * On Level Zero, a module gives either variables or kernels that use them with specialization
 * constants. */
ANYDEV_API anydev_error* anydev_module_variable(anydev_module* module, const char* name,
                                                anydev_tensor** tensor);

/* The value of a specialization constant. */
typedef struct anydev_constant {
  uint32_t id;
  uint32_t padding;
  anydev_arg value;
} anydev_constant;

/* What anydev_kernel_create() fixes in a kernel. Constants are converted to the code's types. */
typedef struct anydev_kernel_options {
  uint32_t struct_size;
  uint32_t constant_count;
  const anydev_constant* constants;
  uint32_t subgroup_size; /* the threads that every subgroup must have; 0 for any number */
  uint32_t padding;
} anydev_kernel_options;

/* The most parameters of a kernel, and the most bytes that they take in all. */
#define ANYDEV_MAX_PARAMETERS 256
#define ANYDEV_MAX_PARAMETER_BYTES 4096

/* The module's kernel `name`. `options` may be NULL. `signature` is like "inout f32* y, in f32* x,
 * f32 a, i32 n", of at most 64 KiB. Each parameter has these parts:
 *
 * - An optional access word: in, out or inout. A pointer with none may be written.
 * - A type: i8 to i64, u8 to u64, bool, f16, bf16, f32, f64, or a pointer to one. b8 to b64 are
 *   integers of either sign. `void*` takes any tensor, or null. `bytes[N]` is a struct or a vector
 *   by value. `local f32*` is OpenCL's local memory, and takes a size in bytes.
 * - An optional `aligned[N]`, as in "f32* aligned[16] y" or "i32 aligned[16] n". It refuses an
 *   address or an integer that is no multiple of N, a power of two up to 256.
 * - An optional name, for arguments by name, updates and messages.
 *
 * The signature is checked against the binary where that describes its kernels: other types, or the
 * kernel's own names in another order, are refused. Where the code may write through a pointer that
 * is declared `in`, the kernel is refused or ordered as a writer. On the CPU, and for a CUDA binary
 * without its PTX, `in` is taken on trust.
 *
 * A NULL signature is taken from the code, and is refused if that does not say enough. `float4*`
 * becomes "f32* aligned[16]", and a pointer to a struct `void*`. Its access words are no promise of
 * the caller's, so a graph orders such a kernel as if it had none.
 *
 * - CUDA and HIP source tell their signatures through debug information, which takes one more
 *   compilation that is cached. So does C, if the kernel itself reads each argument with
 *   ANYDEV_ARG(). anydev_module_export() keeps these.
 * - Other PTX, cubins and code objects tell only the types in a mangled name.
 * - Slang, MSL, OpenCL C, SPIR-V, GLSL and WGSL tell theirs. In the last three, the buffers come
 *   first, with any uniform block over 1 KiB, and then the members of the blocks.
 * - A C library and a plug-in's module tell nothing. */
ANYDEV_API anydev_error* anydev_kernel_create(anydev_module* module, const char* name,
                                              const char* signature,
                                              const anydev_kernel_options* options,
                                              anydev_kernel** kernel);

/* The kinds of parameter. */
enum {
  ANYDEV_PARAMETER_POINTER = 1,
  ANYDEV_PARAMETER_SCALAR = 2,
  ANYDEV_PARAMETER_BYTES = 3,
  ANYDEV_PARAMETER_LOCAL = 4
};

/* The strings live as long as the kernel. */
typedef struct anydev_kernel_info {
  uint32_t struct_size;
  uint32_t parameter_count;
  const char* name;
  uint32_t max_block_threads;
  uint32_t required_block[3]; /* all 0 if the kernel takes any block */
  const char* signature;      /* as it was given, or as the code has it */
} anydev_kernel_info;

/* The name lives as long as the kernel. */
typedef struct anydev_parameter_info {
  uint32_t struct_size;
  uint32_t kind;      /* ANYDEV_PARAMETER_* */
  const char* name;   /* "" if it has none */
  anydev_dtype dtype; /* 0 for void* and bytes[N] */
  uint32_t access;    /* ANYDEV_ACCESS_* bits; 0 if not declared */
  uint32_t size;      /* in bytes, of a scalar or of bytes[N]; 8 for the other kinds */
  uint32_t padding;
} anydev_parameter_info;

/* They describe the kernel, and its parameter number `index`. */
ANYDEV_API anydev_error* anydev_kernel_get_info(anydev_kernel* kernel, anydev_kernel_info* info);
ANYDEV_API anydev_error* anydev_kernel_get_parameter(anydev_kernel* kernel, uint32_t index,
                                                     anydev_parameter_info* info);

/* The place among a launch's arguments of the parameter that is called `name`. */
ANYDEV_API anydev_error* anydev_kernel_parameter_index(anydev_kernel* kernel, const char* name,
                                                       uint32_t* index);

/* The registers of one thread; the shared memory that the code declares for one block; and the most
 * blocks that one compute unit runs at a time, with `block` (3 sizes) and `shared_bytes`. Each
 * needs the feature of its name:
 *
 * - "registers": CUDA and HIP, and Vulkan on NVIDIA's driver and RADV.
 * - "static_shared_bytes": all but plug-ins.
 * - "occupancy": CUDA and HIP; and the CPU and remote devices, where it is 1. */
ANYDEV_API anydev_error* anydev_kernel_registers(anydev_kernel* kernel, uint32_t* count);
ANYDEV_API anydev_error* anydev_kernel_static_shared_bytes(anydev_kernel* kernel, uint32_t* nbytes);
ANYDEV_API anydev_error* anydev_kernel_occupancy(anydev_kernel* kernel, const uint32_t* block,
                                                 uint32_t shared_bytes, uint32_t* blocks);

/* A launch's flags. They need the features cooperative_launch and programmatic_launch. */
enum {
  ANYDEV_LAUNCH_COOPERATIVE = 1, /* all blocks are resident together, and may wait for each other */
  ANYDEV_LAUNCH_PROGRAMMATIC = 2 /* may start early; the kernel itself waits for the one before */
};

/* An empty grid does nothing. */
typedef struct anydev_launch_config {
  uint32_t struct_size;
  uint32_t flags;        /* ANYDEV_LAUNCH_* */
  uint32_t grid[3];      /* blocks */
  uint32_t block[3];     /* threads */
  uint32_t cluster[3];   /* blocks; all 0 for none */
  uint32_t shared_bytes; /* of dynamic shared memory, for each block */
  /* NULL, or three u32 that stand for `grid` and are read when the launch runs. If they are past
   * the device's limit, it does not run and the stream fails. */
  anydev_tensor* grid_tensor;
  const anydev_use* uses; /* what the kernel reaches besides its arguments */
  uint32_t use_count;
  uint32_t padding;
} anydev_launch_config;

/* `grid` blocks of `block` threads, with all else at its default. */
static inline anydev_launch_config anydev_launch_1d(uint32_t grid, uint32_t block) {
  const anydev_launch_config config = {
      sizeof(anydev_launch_config), 0, {grid, 1, 1}, {block, 1, 1}, {0, 0, 0}, 0, NULL, NULL, 0, 0};
  return config;
}

/* Checks the arguments against the signature, and queues the kernel. It refuses a wrong count,
 * type, dtype or device of an argument; a number that does not fit; a view that is misaligned or
 * not contiguous; a read-only tensor that is not declared `in`; and a grid, block or binding past
 * the device's limits.
 *
 * A grid from a tensor goes with neither clusters nor a cooperative launch. One that is past the
 * device's limit does not run, ends the loops around it, and fails the stream. Where the device
 * reads the grid (CUDA, Metal, Vulkan and WebGPU), that shows only once the host has waited: work
 * that was queued meanwhile still runs, and other launches of the same graph that were in flight
 * fail too. */
ANYDEV_API anydev_error* anydev_launch(anydev_kernel* kernel, const anydev_launch_config* config,
                                       const anydev_arg* args, uint32_t arg_count,
                                       anydev_stream* stream, anydev_node** node);

/* A launch that is checked and packed once. It keeps its kernel and tensors alive. */
ANYDEV_API anydev_error* anydev_call_create(anydev_kernel* kernel,
                                            const anydev_launch_config* config,
                                            const anydev_arg* args, uint32_t arg_count,
                                            anydev_call** call);
ANYDEV_API anydev_error* anydev_call_launch(anydev_call* call, anydev_stream* stream,
                                            anydev_node** node);

/* ---- Graphs -------------------------------------------------------------------------------- */

/* The most nodes of a graph, of which each child takes two beyond its own, and the deepest that
 * children nest. */
#define ANYDEV_MAX_GRAPH_NODES 1000000
#define ANYDEV_MAX_GRAPH_DEPTH 64

/* In every order, two nodes run in turn if one declares that it writes bytes that the other uses.
 * The order says what else holds. */
enum {
  ANYDEV_ORDER_DATA = 0,     /* a node with an undeclared access also keeps its place */
  ANYDEV_ORDER_RECORDED = 1, /* every node keeps its place */
  ANYDEV_ORDER_EXPLICIT = 2  /* only the edges that the caller adds */
};

/* Until the capture ends, commands on `stream` are recorded into `graph` and do not run. `order` is
 * ANYDEV_ORDER_*. A graph keeps alive all that its nodes use.
 *
 * Capture does not go through the driver, so any thread may allocate, free and compile meanwhile.
 * Calls that take no stream run at once, and see nothing that was only recorded. These are refused,
 * and the capture goes on: a copy of ordinary host memory (use a pinned tensor), a copy across
 * devices, a timing event, and a wait by the host for the stream. */
ANYDEV_API anydev_error* anydev_capture_begin(anydev_stream* stream, uint32_t order,
                                              anydev_graph** graph);

/* Ends the capture, also on the streams that joined it. They are usable even if this fails,
 * which discards the graph. */
ANYDEV_API anydev_error* anydev_capture_end(anydev_stream* stream);

/* Ends the capture, if there is one, and discards what it recorded. */
ANYDEV_API void anydev_capture_abort(anydev_stream* stream);

/* An empty graph, to be built node by node. Any graph takes more nodes once its capture ends. */
ANYDEV_API anydev_error* anydev_graph_create(anydev_device* device, uint32_t order,
                                             anydev_graph** graph);

/* As the commands of these names. `node` may be NULL, and otherwise receives the new node. A copy
 * must be between tensors of the graph's device. */
ANYDEV_API anydev_error* anydev_graph_add_launch(anydev_graph* graph, anydev_kernel* kernel,
                                                 const anydev_launch_config* config,
                                                 const anydev_arg* args, uint32_t arg_count,
                                                 anydev_node** node);
ANYDEV_API anydev_error* anydev_graph_add_copy(anydev_graph* graph, anydev_tensor* destination,
                                               anydev_tensor* source, anydev_node** node);
ANYDEV_API anydev_error* anydev_graph_add_fill(anydev_graph* graph, anydev_tensor* tensor,
                                               const void* pattern, uint32_t pattern_size,
                                               anydev_node** node);
ANYDEV_API anydev_error* anydev_graph_add_callback(anydev_graph* graph,
                                                   anydev_host_function function,
                                                   anydev_deleter deleter, void* context,
                                                   anydev_node** node);
ANYDEV_API anydev_error* anydev_graph_add_native(anydev_graph* graph,
                                                 anydev_native_function function,
                                                 const anydev_use* uses, uint32_t use_count,
                                                 anydev_deleter deleter, void* context,
                                                 anydev_node** node);

/* Embeds a copy of `child` as it is now. anydev_node_child() gives the copy, for updates. A graph
 * cannot contain itself. */
ANYDEV_API anydev_error* anydev_graph_add_child(anydev_graph* graph, anydev_graph* child,
                                                anydev_node** node);

/* As a child that runs for as long as `flag` is not 0, or once if it is not. The flag is one u32,
 * read before each turn. The node comes after all earlier nodes, and before all later ones. Nothing
 * ends a loop whose flag stays set. A body may have loops of its own.
 *
 * With the feature native_control the device reads the flag, unless the body has a callback.
 * Otherwise a thread of anydev's reads it, and holds the stream's later commands back, so the
 * launch still returns at once. On CUDA, HIP and Level Zero such a launch waits instead once
 * anything on the device has been shared with another library, which could not see those
 * commands. */
ANYDEV_API anydev_error* anydev_graph_add_while(anydev_graph* graph, anydev_tensor* flag,
                                                anydev_graph* body, anydev_node** node);
ANYDEV_API anydev_error* anydev_graph_add_if(anydev_graph* graph, anydev_tensor* flag,
                                             anydev_graph* body, anydev_node** node);

/* `after` will wait for `before`, which must have been added earlier. */
ANYDEV_API anydev_error* anydev_graph_add_edge(anydev_graph* graph, anydev_node* before,
                                               anydev_node* after);

/* Queues the graph. Its launches run in turn, even on different streams. In a capture, this embeds
 * the graph as a child.
 *
 * It is unsupported inside another library's CUDA or HIP capture, which stays valid: anydev would
 * not see that capture's replays, so it could neither keep the graph's memory alive nor run its
 * launches in turn. Single commands can be captured that way, and that library's graph then keeps
 * their tensors and kernels alive. */
ANYDEV_API anydev_error* anydev_graph_launch(anydev_graph* graph, anydev_stream* stream,
                                             anydev_node** node);

/* Updates affect later launches only: a launch in flight keeps its values and its memory. Rebinding
 * moves every use of the bytes of `from`, through any view, to the same place in `to`, which has
 * the same dtype and size. An empty grid switches a node off.
 *
 * A scalar or a grid changes that node alone, and so does swapping an input that no node writes for
 * another. Any other tensor makes the next launch work the edges out again, and rebuild the
 * driver's graph if they differ. */
ANYDEV_API anydev_error* anydev_graph_rebind(anydev_graph* graph, anydev_tensor* from,
                                             anydev_tensor* to);
ANYDEV_API anydev_error* anydev_node_set_arg(anydev_node* node, uint32_t index,
                                             const anydev_arg* arg);
ANYDEV_API anydev_error* anydev_node_set_grid(anydev_node* node, const uint32_t grid[3]);

/* Nodes count in the order added, and a child counts as one. A node or an embedded child keeps the
 * outermost graph alive; only that graph can be launched or take more nodes. */
ANYDEV_API anydev_error* anydev_graph_node(anydev_graph* graph, uint32_t index, anydev_node** node);
ANYDEV_API anydev_error* anydev_node_child(anydev_node* node, anydev_graph** child);

/* The handles are borrowed, and live as long as the node. */
typedef struct anydev_node_info {
  uint32_t struct_size;
  uint32_t index;        /* what anydev_graph_node() takes */
  anydev_graph* graph;   /* the graph that it belongs to */
  anydev_kernel* kernel; /* NULL unless it is a launch */
} anydev_node_info;

/* Describes the node. */
ANYDEV_API anydev_error* anydev_node_get_info(anydev_node* node, anydev_node_info* info);

/* Redundant edges are removed, exactly while up to 64 branches are open together. Where over 128
 * nodes meet on one range, an access is widened to keep the analysis linear, which can add an
 * edge. */
typedef struct anydev_graph_info {
  uint32_t struct_size;
  uint32_t node_count; /* what anydev_graph_node() takes */
  /* The rest describes the outermost graph, with its children flattened, once its capture ends. */
  uint32_t command_count;
  uint32_t edge_count;
  uint32_t longest_path; /* in commands */
  uint32_t padding;
  uint64_t arena_bytes; /* of planned workspace */
} anydev_graph_info;

/* Counts the graph's parts as they are now. */
ANYDEV_API anydev_error* anydev_graph_get_info(anydev_graph* graph, anydev_graph_info* info);

/* Draws the outermost graph in Graphviz's language. `length` receives the size of the whole text
 * without its NUL; at most `capacity` bytes are written, the NUL included. With 0, `text` may be
 * NULL. */
ANYDEV_API anydev_error* anydev_graph_to_dot(anydev_graph* graph, char* text, uint64_t capacity,
                                             uint64_t* length);

/* ---- Tracing ------------------------------------------------------------------------------- */

/* Traces every thread and device of the process, until anydev_trace_end() or shutdown. One trace
 * runs at a time. `path` will receive JSON that Perfetto opens; NULL keeps only the summary.
 *
 * The file keeps the first ANYDEV_TRACE_LIMIT events, which take about 100 bytes of memory each.
 * Its `otherData.dropped_events` counts the rest, and work that failed, such as all of a graph in
 * which one kernel did. Work inside another library's capture is not traced. A forked child does
 * not continue its parent's trace.
 *
 * A device's clock is aligned to the host's from the fact that no command starts before it is
 * queued. So its spans can appear early by the latency of a launch, and their lengths are exact.
 * Without the feature timing, a command has no length, and stands where it was queued. A copy that
 * the host does itself appears only as its call. A new stream may continue a released one's
 * track. */
ANYDEV_API anydev_error* anydev_trace_begin(const char* path);

/* Waits for the traced work, and writes the file. If that fails, the call may be repeated. */
ANYDEV_API anydev_error* anydev_trace_end(void);

/* A table of device time by kernel, for people, of the last trace that ended. It is given as
 * anydev_graph_to_dot() gives its text.
 *
 * For each device it has the count, and the total, mean, least and greatest time of each kernel,
 * most costly first, even past the limit on events. `[copy]`, `[fill]` and `[callback]` are the
 * other commands. A graph's commands count like any others; if they were not timed, their time is
 * in the row `[graph]` or `[replay]`. Commands that overlap each have their whole time, so the
 * totals can exceed the time that passed. */
ANYDEV_API anydev_error* anydev_trace_summary(char* text, uint64_t capacity, uint64_t* length);

#ifdef __cplusplus
}
#endif

#endif /* ANYDEV_ANYDEV_H */
