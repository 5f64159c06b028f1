// Tensors and scratch memory. Part of <anydev/anydev.hpp>.
#pragma once

#include <anydev/cpp/stream.hpp>
#include <vector>

namespace anydev {

/// Typed calls check the element type. Those that take `nbytes` move raw bytes of any dtype.
class Tensor : public Handle<anydev_tensor> {
 public:
  using Handle::Handle;

  /// An address with an offset of 0, or the driver's buffer and the offset within it.
  struct Native {
    void* handle;
    uint64_t byte_offset;
  };

  anydev_tensor_info info() const {
    return detail::describe<anydev_tensor_info>(anydev_tensor_get_info, get());
  }
  std::span<const int64_t> shape() const {
    const anydev_tensor_info all = info();
    return {all.shape, all.ndim};
  }
  /// In elements.
  std::span<const int64_t> strides() const {
    const anydev_tensor_info all = info();
    return {all.strides, all.ndim};
  }
  uint32_t ndim() const { return info().ndim; }
  /// The number of elements.
  uint64_t size() const {
    uint64_t count = 1;
    for (const int64_t extent : shape()) count *= static_cast<uint64_t>(extent);
    return count;
  }
  anydev_dtype dtype() const { return info().dtype; }
  uint64_t nbytes() const { return info().nbytes; }
  bool contiguous() const { return has_flag(ANYDEV_TENSOR_CONTIGUOUS); }
  bool read_only() const { return has_flag(ANYDEV_TENSOR_READ_ONLY); }
  bool pinned() const { return has_flag(ANYDEV_TENSOR_PINNED); }
  bool host_visible() const { return has_flag(ANYDEV_TENSOR_HOST_VISIBLE); }

  /// Each view shares the memory. See anydev_tensor_view().
  Tensor view(anydev_dtype dtype, Shape shape, int64_t byte_offset = 0) const {
    return make_view(dtype, shape, nullptr, byte_offset, 0);
  }
  Tensor strided_view(anydev_dtype dtype, Shape shape, Shape strides,
                      int64_t byte_offset = 0) const {
    if (strides.size() != shape.size()) refuse("a view needs one stride for each dimension");
    return make_view(dtype, shape, strides.data(), byte_offset, 0);
  }
  Tensor read_only_view() const {
    return make_view(dtype(), shape(), strides().data(), 0, ANYDEV_TENSOR_READ_ONLY);
  }
  /// Rows `begin` up to `end` of the first dimension.
  Tensor slice(int64_t begin, int64_t end) const {
    const int64_t offset = row_offset(begin, end);
    const std::span<const int64_t> whole = shape();
    std::vector<int64_t> extents(whole.begin(), whole.end());
    extents.at(0) = end - begin;
    return make_view(dtype(), extents, strides().data(), begin == end ? 0 : offset, 0);
  }
  /// One row of the first dimension.
  Tensor operator[](int64_t row) const {
    const int64_t offset = row_offset(row, row == INT64_MAX ? 0 : row + 1);
    return make_view(dtype(), shape().subspan(1), strides().subspan(1).data(), offset, 0);
  }

  /// NumPy's T: a view with the axes reversed.
  Tensor transpose() const {
    const std::vector<int64_t> extents(shape().rbegin(), shape().rend());
    const std::vector<int64_t> steps(strides().rbegin(), strides().rend());
    return strided_view(dtype(), extents, steps);
  }

  // Commands, in the stream's order.
  /// A view if any strides give one, and otherwise a copy. One extent may be -1.
  Tensor reshape(Shape shape, const Stream& stream = {}) const {
    anydev_tensor* made = nullptr;
    check(anydev_tensor_reshape(get(), shape.data(), shape.size(), stream.get(), &made, nullptr));
    return Tensor(made);
  }
  /// Both give a new, contiguous tensor.
  Tensor astype(anydev_dtype dtype, const Stream& stream = {}) const {
    const Tensor made = create(dtype, shape());
    made.assign(*this, stream);
    return made;
  }
  Tensor copy(const Stream& stream = {}) const { return astype(dtype(), stream); }
  /// Broadcasts and converts, as anydev_assign() does. A graph keeps the host's values of now.
  Node assign(const Tensor& source, const Stream& stream = {}) const {
    return detail::make<Node>(anydev_assign, get(), source.get(), stream.get());
  }
  template <HostRange Range>
  Node assign(const Range& host, const Stream& stream = {}) const {
    const Tensor source =
        create(dtype_of<std::remove_cvref_t<decltype(*std::data(host))>>, std::size(host));
    source.write(host);
    return assign(source, stream);
  }
  template <Element T>
  Node assign(T value, const Stream& stream = {}) const {
    if (dtype() == dtype_of<T>) return fill(value, stream);
    return assign(std::span(&value, 1), stream);
  }
  Node copy_from(const Tensor& source, const Stream& stream = {}) const {
    return detail::make<Node>(anydev_copy, get(), source.get(), stream.get());
  }
  void copy_from(const void* host, uint64_t nbytes, const Stream& stream = {}) const {
    check(anydev_copy_from_host(get(), host, nbytes, stream.get()));
  }
  template <HostRange Range>
  void copy_from(const Range& host, const Stream& stream = {}) const {
    copy_from(std::data(host), bytes_of(std::data(host), std::size(host)), stream);
  }
  /// With no stream, this is read(): it comes after the work on any stream that writes the tensor.
  void copy_to(void* host, uint64_t nbytes, const Stream& stream = {}) const {
    if (!stream) return read(host, nbytes);
    check(anydev_copy_to_host(host, get(), nbytes, stream.get()));
  }
  template <HostRange Range>
  void copy_to(Range&& host, const Stream& stream = {}) const {
    copy_to(std::data(host), bytes_of(std::data(host), std::size(host)), stream);
  }
  Node fill(const void* pattern, uint32_t nbytes, const Stream& stream = {}) const {
    return detail::make<Node>(anydev_fill, get(), pattern, nbytes, stream.get());
  }
  template <Element T>
  Node fill(T value, const Stream& stream = {}) const {
    expect<T>();
    return fill(&value, sizeof value, stream);
  }

  // Outside any stream: these come after the queued work on the tensor.
  void read(void* host, uint64_t nbytes) const { check(anydev_tensor_read(get(), host, nbytes)); }
  void write(const void* host, uint64_t nbytes) const {
    check(anydev_tensor_write(get(), host, nbytes));
  }
  template <HostRange Range>
  void write(const Range& host) const {
    write(std::data(host), bytes_of(std::data(host), std::size(host)));
  }
  template <Element T>
  std::vector<T> to_vector() const {
    expect<T>();
    std::vector<T> host(nbytes() / sizeof(T));
    read(host.data(), host.size() * sizeof(T));
    return host;
  }
  /// Its only element.
  template <Element T>
  T item() const {
    expect<T>();
    if (size() != 1) refuse("item() needs a tensor of 1 element, not " + std::to_string(size()));
    T value{};
    read(&value, sizeof value);
    return value;
  }
  /// See anydev_tensor_to_text().
  std::string to_text() const { return detail::text_of(anydev_tensor_to_text, get()); }
  inline Tensor to(const Device& device) const;
  /// The host address of a host-visible tensor.
  template <class T = void>
  T* map() const {
    if constexpr (Element<T>) expect<T>();
    void* pointer = nullptr;
    check(anydev_tensor_map(get(), &pointer));
    return static_cast<T*>(pointer);
  }
  /// Whether the queued work finishes within the timeout.
  bool query(std::chrono::nanoseconds timeout = {}) const { return detail::poll(get(), timeout); }

  /// For a reserved tensor: makes its first rows usable.
  void commit(uint64_t rows) const { check(anydev_tensor_commit(get(), rows, nullptr)); }
  uint64_t committed() const {
    uint64_t rows = 0;
    check(anydev_tensor_commit(get(), 0, &rows));
    return rows;
  }
  /// Bytes for Device::open_shared() in another process.
  std::vector<std::byte> share() const {
    std::vector<std::byte> handle(ANYDEV_MAX_SHARE_BYTES);
    uint64_t used = 0;
    check(anydev_tensor_share(get(), handle.data(), handle.size(), &used));
    handle.resize(used);
    return handle;
  }

  Native native() const {
    Native result{};
    check(anydev_tensor_native(get(), &result.handle, &result.byte_offset));
    return result;
  }
  /// For other libraries' work on `stream`. Call it again after the last of that work.
  void* address(const Stream& stream = {}) const {
    void* pointer = nullptr;
    check(anydev_tensor_address(get(), stream.get(), &pointer));
    return pointer;
  }
  /// For work that reaches it by its address. `access` has ANYDEV_ACCESS_* bits.
  anydev_use use(uint32_t access) const noexcept { return {get(), access, 0}; }
  /// The caller calls the result's deleter. With no `consumer`, this waits for the tensor's work.
  [[nodiscard]] DLManagedTensorVersioned* to_dlpack(const Stream& consumer = {},
                                                    uint32_t flags = 0) const {
    DLManagedTensorVersioned* managed = nullptr;
    check(anydev_tensor_to_dlpack(get(), consumer.get(), flags, &managed));
    return managed;
  }
  [[nodiscard]] DLManagedTensor* to_dlpack_legacy(const Stream& consumer = {},
                                                  uint32_t flags = 0) const {
    DLManagedTensor* managed = nullptr;
    check(anydev_tensor_to_dlpack_legacy(get(), consumer.get(), flags, &managed));
    return managed;
  }

 private:
  friend class Graph;

  [[noreturn]] static void refuse(const std::string& why) {
    throw Error(Code::kInvalidArgument, why);
  }
  bool has_flag(uint32_t flag) const { return (info().flags & flag) != 0; }
  template <Element T>
  void expect() const {
    if (dtype() != dtype_of<T>) refuse("the host's element type is not the tensor's dtype");
  }
  template <Element T>
  uint64_t bytes_of(const T* /*host*/, size_t count) const {
    expect<T>();
    return count * sizeof(T);
  }
  Tensor create(anydev_dtype dtype, Shape shape) const {
    return detail::make<Tensor>(anydev_tensor_create, info().device, dtype, shape.data(),
                                shape.size(), 0);
  }
  Tensor make_view(anydev_dtype dtype, Shape shape, const int64_t* strides, int64_t byte_offset,
                   uint32_t flags) const {
    return detail::make<Tensor>(anydev_tensor_view, get(), dtype, shape.data(), strides,
                                shape.size(), byte_offset, flags);
  }
  int64_t row_offset(int64_t begin, int64_t end) const {
    const anydev_tensor_info all = info();
    if (all.ndim == 0) refuse("a 0-d tensor has no rows");
    if (begin < 0 || begin > end || end > all.shape[0]) {
      refuse("rows " + std::to_string(begin) + " to " + std::to_string(end) +
             " are out of bounds: the tensor has " + std::to_string(all.shape[0]));
    }
    if (all.nbytes == 0) return 0;
    const int64_t bits = begin * all.strides[0] * (all.dtype >> 8U & 0xffU) * (all.dtype >> 16U);
    if (bits % 8 != 0) refuse("row " + std::to_string(begin) + " does not start on a byte");
    return bits / 8;
  }
};

/// Takes over `managed` on success. Its first use comes after the work now queued on `producer`.
inline Tensor from_dlpack(DLManagedTensorVersioned* managed, const Stream& producer = {}) {
  return detail::make<Tensor>(anydev_tensor_from_dlpack, managed, producer.get());
}
inline Tensor from_dlpack(DLManagedTensor* managed, const Stream& producer = {}) {
  return detail::make<Tensor>(anydev_tensor_from_dlpack_legacy, managed, producer.get());
}

/// A u8 tensor of scratch for one stream. After this scope, use of its views is an error.
class Workspace : public Tensor {
 public:
  Workspace(const Stream& stream, uint64_t nbytes)
      : Tensor(detail::make<Tensor>(anydev_workspace_acquire, stream.get(), nbytes)) {}
  Workspace(Workspace&&) noexcept = default;
  Workspace& operator=(Workspace&& other) noexcept {
    const Workspace previous(std::move(*this));
    Tensor::operator=(std::move(other));
    return *this;
  }
  ~Workspace() {
    if (get() != nullptr) anydev_workspace_release(detach());
  }
};

inline Workspace Stream::workspace(uint64_t nbytes) const { return {*this, nbytes}; }

}  // namespace anydev
