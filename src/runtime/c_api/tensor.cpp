#include <dlpack/dlpack.h>

#include "runtime/c_api/boundary.h"
#include "runtime/command/usable.h"
#include "runtime/interop/dlpack.h"
#include "runtime/interop/foreign_stream.h"
#include "runtime/transfer/assignment.h"
#include "runtime/transfer/copy.h"
#include "runtime/transfer/host_transfer.h"
#include "runtime/transfer/tensor_text.h"

using namespace anydev::rt;

namespace {

void check_host_side(const Tensor& tensor, const void* host, uint64_t nbytes) {
  if (nbytes != tensor.nbytes()) {
    invalid("the host memory has a size of {} bytes, but the {} has {}", nbytes, tensor,
            tensor.nbytes());
  }
  if (nbytes != 0 && host == nullptr) invalid("the host memory is a null pointer");
}

Stream& stream_for_host_copy(const Tensor& tensor, const anydev_stream* handle) {
  Stream& stream = stream_on(tensor.device(), handle);
  stream.refuse_in_capture("copy ordinary host memory (a pinned tensor would do) on");
  tensor.settle(&stream.timeline());
  return stream;
}

[[gnu::noinline]] anydev_error* create_tensor(anydev_device* device, anydev_dtype dtype,
                                              const int64_t* shape, uint32_t ndim, uint32_t flags,
                                              anydev_tensor** tensor) {
  return guarded(
      [&] {
        anydev_tensor*& out = result(tensor);
        check_flags(flags, ANYDEV_TENSOR_PINNED | ANYDEV_TENSOR_ZEROED);
        const MemoryKind kind =
            (flags & ANYDEV_TENSOR_PINNED) != 0 ? MemoryKind::kPinned : MemoryKind::kDevice;
        Ref<Tensor> made =
            Tensor::allocate(device_of(device), {dtype}, shape_of(shape, ndim), kind);
        if ((flags & ANYDEV_TENSOR_ZEROED) != 0) zero(*made);
        give(out, std::move(made));
      },
      "anydev_tensor_create");
}

template <class Managed>
anydev_error* import_tensor(Managed* managed, anydev_stream* producer, anydev_tensor** tensor) {
  return guarded([&] {
    anydev_tensor*& out = result(tensor);
    require_running();
    give(out, import_dlpack(required(managed, "the DLPack tensor"), optional_stream(producer)));
  });
}

template <class Managed>
anydev_error* export_tensor(anydev_tensor* tensor, anydev_stream* consumer, uint32_t flags,
                            Managed** managed) {
  return guarded([&] {
    Managed*& out = result(managed);
    check_flags(flags, ANYDEV_EXPORT_NO_WAIT | ANYDEV_EXPORT_COPIED);
    out = export_dlpack<Managed>(tensor_of(tensor), optional_stream(consumer), flags);
  });
}

}  // namespace

[[gnu::flatten]] anydev_error* anydev_tensor_create(anydev_device* device, anydev_dtype dtype,
                                                    const int64_t* shape, uint32_t ndim,
                                                    uint32_t flags, anydev_tensor** tensor) {
  if (flags == 0 && shape != nullptr && tensor != nullptr && !trace::Call::is_watched() &&
      is_handle<Device>(device)) [[likely]] {
    if (Object* made = Tensor::reuse(known_handle<Device>(device), {dtype}, {shape, ndim})) {
      *tensor = reinterpret_cast<anydev_tensor*>(made);
      return nullptr;
    }
  }
  return create_tensor(device, dtype, shape, ndim, flags, tensor);
}

anydev_error* anydev_tensor_view(anydev_tensor* base, anydev_dtype dtype, const int64_t* shape,
                                 const int64_t* strides, uint32_t ndim, int64_t byte_offset,
                                 uint32_t flags, anydev_tensor** view) {
  return guarded([&] {
    anydev_tensor*& out = result(view);
    check_flags(flags, ANYDEV_TENSOR_READ_ONLY);
    give(out, unsettled_tensor_of(base).view({{dtype}, shape_of(shape, ndim), strides}, byte_offset,
                                             flags));
  });
}

anydev_error* anydev_tensor_reshape(anydev_tensor* base, const int64_t* shape, uint32_t ndim,
                                    anydev_stream* stream, anydev_tensor** tensor,
                                    anydev_node** node) {
  return guarded([&] {
    NodeResult recorded(node);
    anydev_tensor*& out = result(tensor);
    const Tensor& from = unsettled_tensor_of(base);
    const std::vector<int64_t> wanted = from.fitted(shape_of(shape, ndim));
    // A view needs no stream, so none is made for it.
    if (stream != nullptr) stream_on(from.device(), stream);
    Ref<Tensor> made = from.reshaped(wanted);
    if (!made) {
      made = Tensor::allocate(from.device(), from.dtype(), wanted);
      copy(*made, from, stream_on(from.device(), stream), recorded.get());
    }
    give(out, std::move(made));
  });
}

anydev_error* anydev_tensor_wrap(anydev_device* device, void* native, anydev_dtype dtype,
                                 const int64_t* shape, uint32_t ndim, uint32_t flags,
                                 anydev_deleter deleter, void* context, anydev_tensor** tensor) {
  return guarded([&] {
    anydev_tensor*& out = result(tensor);
    check_flags(flags, ANYDEV_TENSOR_READ_ONLY);
    Ref<Tensor> made =
        Tensor::borrow(device_of(device), native, 0, {{dtype}, shape_of(shape, ndim)}, flags);
    static_cast<WholeBuffer*>(made->buffer())->deleter.arm(deleter, context);
    give(out, std::move(made));
  });
}

anydev_error* anydev_tensor_clone(anydev_tensor* source, anydev_device* device,
                                  anydev_tensor** copy) {
  return guarded([&] {
    anydev_tensor*& out = result(copy);
    give(out, clone(tensor_of(source), device_of(device)));
  });
}

anydev_error* anydev_tensor_get_info(anydev_tensor* tensor, anydev_tensor_info* info) {
  return guarded([&] {
    const Tensor& known = unsettled_tensor_of(tensor);
    const bool visible =
        known.buffer() != nullptr && known.buffer()->state < Buffer::State::kUnsettled &&
                known.buffer()->allocation != nullptr
            ? known.buffer()->host() != nullptr && known.buffer()->allocation->coherent
            : known.is_pinned() || known.device().has(Feature::kUnifiedMemory);
    output_struct(info, {0, known.flags() | (visible ? uint32_t{ANYDEV_TENSOR_HOST_VISIBLE} : 0),
                         known.dtype().packed, static_cast<uint32_t>(known.shape().size()),
                         known.shape().data(), known.strides().data(), known.nbytes(),
                         borrowed_handle<anydev_device>(&known.device())});
  });
}

anydev_error* anydev_tensor_to_text(anydev_tensor* tensor, char* text, uint64_t capacity,
                                    uint64_t* length) {
  return guarded([&] {
    output_text(text, capacity, length, [&] {
      const Tensor& known = unsettled_tensor_of(tensor);
      Device& device = known.device();
      // Other libraries mostly work on the driver's default stream.
      std::optional<ForeignStream> theirs;
      const int32_t type = device.backend().dlpack_type;
      if (known.nbytes() != 0 && known.buffer()->lent && (type == kDLCUDA || type == kDLROCM))
        theirs.emplace(device, nullptr);
      return elements_as_text(known, theirs ? &theirs->timeline() : nullptr);
    });
  });
}

anydev_error* anydev_tensor_native(anydev_tensor* tensor, void** native, uint64_t* byte_offset) {
  return guarded([&] {
    void*& out = result(native);
    const Tensor& known = tensor_of(tensor);
    if (Buffer* buffer = known.buffer()) {
      buffer->require_live();
      // The caller cannot know of these.
      buffer->uses.wait(Uses::kHidden, kForever);
      buffer->lend();
    }
    uint64_t offset = 0;
    std::tie(out, offset) = native_location(known);
    if (byte_offset != nullptr) *byte_offset = offset;
  });
}

anydev_error* anydev_tensor_address(anydev_tensor* tensor, anydev_stream* stream, void** address) {
  return guarded([&] {
    void*& out = result(address);
    const Tensor& known = unsettled_tensor_of(tensor);
    out = address_on(stream_on(known.device(), stream), known);
    if (out != nullptr) known.buffer()->is_exposed = true;
  });
}

anydev_error* anydev_tensor_map(anydev_tensor* tensor, void** pointer) {
  return guarded([&] {
    void*& out = result(pointer);
    const Tensor& known = tensor_of(tensor);
    if (known.nbytes() == 0) return;
    Buffer& buffer = *known.buffer();
    require_committed(known.span(Access::kRead));
    if (buffer.host() == nullptr || !buffer.allocation->coherent) {
      fail(Code::kUnsupported,
           "cannot map the {}: the host cannot address it; copy it, or use a pinned tensor", known);
    }
    wait_for_host(buffer, Uses::kAll);
    buffer.uses.check_writes();
    buffer.is_fixed = true;
    out = buffer.host() + known.offset();
  });
}

anydev_error* anydev_tensor_read(anydev_tensor* tensor, void* host, uint64_t nbytes) {
  return guarded([&] {
    const Tensor& source = tensor_of(tensor);
    check_host_side(source, host, nbytes);
    read_to_host(host, source, nullptr);
  });
}

anydev_error* anydev_tensor_write(anydev_tensor* tensor, const void* host, uint64_t nbytes) {
  return guarded([&] {
    const Tensor& target = tensor_of(tensor);
    check_host_side(target, host, nbytes);
    target.require_writable("write");
    write_from_host(target, host, nullptr);
  });
}

anydev_error* anydev_assign(anydev_tensor* destination, anydev_tensor* source,
                            anydev_stream* stream, anydev_node** node) {
  return guarded([&] {
    NodeResult recorded(node);
    const Tensor& to = unsettled_tensor_of(destination, "the destination");
    const Tensor& from = unsettled_tensor_of(source, "the source");
    Stream& known = stream_on(to.device(), stream);
    assign(to, from, known, recorded.get());
    if (stream == nullptr && &to.device() != &from.device()) order_all_uses_after(to, known);
  });
}

anydev_error* anydev_copy_from_host(anydev_tensor* destination, const void* host, uint64_t nbytes,
                                    anydev_stream* stream) {
  return guarded([&] {
    const Tensor& target = unsettled_tensor_of(destination, "the destination");
    check_host_side(target, host, nbytes);
    target.require_writable("copy into");
    Stream& queue = stream_for_host_copy(target, stream);
    write_from_host(target, host, &queue);
    if (stream == nullptr) order_all_uses_after(target, queue);
  });
}

anydev_error* anydev_copy_to_host(void* host, anydev_tensor* source, uint64_t nbytes,
                                  anydev_stream* stream) {
  return guarded([&] {
    const Tensor& from = unsettled_tensor_of(source, "the source");
    check_host_side(from, host, nbytes);
    read_to_host(host, from, &stream_for_host_copy(from, stream));
  });
}

anydev_error* anydev_tensor_from_dlpack(DLManagedTensorVersioned* managed, anydev_stream* producer,
                                        anydev_tensor** tensor) {
  return import_tensor(managed, producer, tensor);
}

anydev_error* anydev_tensor_from_dlpack_legacy(DLManagedTensor* managed, anydev_stream* producer,
                                               anydev_tensor** tensor) {
  return import_tensor(managed, producer, tensor);
}

anydev_error* anydev_tensor_to_dlpack(anydev_tensor* tensor, anydev_stream* consumer,
                                      uint32_t flags, DLManagedTensorVersioned** managed) {
  return export_tensor(tensor, consumer, flags, managed);
}

anydev_error* anydev_tensor_to_dlpack_legacy(anydev_tensor* tensor, anydev_stream* consumer,
                                             uint32_t flags, DLManagedTensor** managed) {
  return export_tensor(tensor, consumer, flags, managed);
}
