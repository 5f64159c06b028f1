// Backends and devices. Part of <anydev/anydev.hpp>.
#pragma once

#include <anydev/cpp/graph.hpp>
#include <string_view>

namespace anydev {

/// For Device::stream().
enum class Priority : int8_t {
  kLow = ANYDEV_PRIORITY_LOW,
  kNormal = ANYDEV_PRIORITY_NORMAL,
  kHigh = ANYDEV_PRIORITY_HIGH,
};

namespace detail {

inline std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<const char*> words;
  words.reserve(strings.size());
  for (const std::string& string : strings) words.push_back(string.c_str());
  return words;
}

}  // namespace detail

/// Devices live as long as the process, and so do the strings that describe them.
class Device {
 public:
  Device() noexcept = default;
  explicit Device(anydev_device* raw) noexcept : raw_(raw) {}

  /// Each is one argument of the compiler.
  using Options = std::vector<std::string>;

  anydev_device* get() const noexcept { return raw_; }
  explicit operator bool() const noexcept { return raw_ != nullptr; }
  bool operator==(const Device&) const noexcept = default;

  anydev_device_info info() const {
    return detail::describe<anydev_device_info>(anydev_device_get_info, raw_);
  }
  anydev_limits limits() const {
    return detail::describe<anydev_limits>(anydev_device_get_limits, raw_);
  }
  /// Such as "vulkan:0".
  std::string label() const { return info().label; }
  std::string backend() const { return info().backend; }
  int32_t index() const { return info().index; }
  std::string name() const { return info().name; }
  std::string arch() const { return info().arch; }
  std::string uuid() const { return info().uuid; }
  /// ANYDEV_KIND_*.
  int32_t kind() const { return info().kind; }
  std::vector<std::string> features() const {
    std::vector<std::string> names;
    for (std::string_view rest = info().features; !rest.empty();) {
      const size_t space = rest.find(' ');
      names.emplace_back(rest.substr(0, space));
      rest.remove_prefix(space == std::string_view::npos ? rest.size() : space + 1);
    }
    return names;
  }
  /// Whether it has a feature, such as "f16".
  bool has(std::string_view feature) const {
    for (const std::string& present : features()) {
      if (present == feature) return true;
    }
    return false;
  }

  /// `flags` are ANYDEV_TENSOR_*.
  Tensor empty(Shape shape, anydev_dtype dtype, uint32_t flags = 0) const {
    return detail::make<Tensor>(anydev_tensor_create, raw_, dtype, shape.data(), shape.size(),
                                flags);
  }
  /// It reads as zero on every stream.
  Tensor zeros(Shape shape, anydev_dtype dtype) const {
    return empty(shape, dtype, ANYDEV_TENSOR_ZEROED);
  }
  /// Host memory that the device copies at full speed.
  Tensor pinned(Shape shape, anydev_dtype dtype) const {
    return empty(shape, dtype, ANYDEV_TENSOR_PINNED);
  }
  /// A 1-d copy of host memory.
  template <HostRange Range>
  Tensor array(const Range& host) const {
    Tensor tensor = empty(std::size(host), dtype_of<std::remove_cvref_t<decltype(host[0])>>);
    tensor.write(host);
    return tensor;
  }
  /// A tensor over the caller's memory.
  Tensor wrap(void* native, Shape shape, anydev_dtype dtype, uint32_t flags = 0,
              anydev_deleter deleter = nullptr, void* context = nullptr) const {
    return detail::make<Tensor>(anydev_tensor_wrap, raw_, native, dtype, shape.data(), shape.size(),
                                flags, deleter, context);
  }
  /// The same, and destroys `owner` after the last use.
  template <class Owner>
    requires std::is_class_v<Owner>
  Tensor wrap(void* native, Shape shape, anydev_dtype dtype, Owner owner,
              uint32_t flags = 0) const {
    detail::Offer<Owner> offer(std::move(owner));
    Tensor tensor = wrap(native, shape, dtype, flags, &offer.destroy, offer.context());
    offer.taken();
    return tensor;
  }

  /// A pinned tensor over the caller's host memory.
  Tensor pin(void* host, Shape shape, anydev_dtype dtype, uint32_t flags = 0,
             anydev_deleter deleter = nullptr, void* context = nullptr) const {
    return detail::make<Tensor>(anydev_tensor_pin, raw_, host, dtype, shape.data(), shape.size(),
                                flags, deleter, context);
  }
  /// The same in one dimension, and read-only if the elements are const.
  template <HostRange Range>
  Tensor pin(Range& host) const {
    using T = std::remove_reference_t<decltype(host[0])>;
    return pin(const_cast<std::remove_const_t<T>*>(std::data(host)), std::size(host),
               dtype_of<std::remove_const_t<T>>, std::is_const_v<T> ? ANYDEV_TENSOR_READ_ONLY : 0);
  }
  /// A tensor that grows where it is. See Tensor::commit().
  Tensor reserve(Shape shape, anydev_dtype dtype) const {
    return detail::make<Tensor>(anydev_tensor_reserve, raw_, dtype, shape.data(), shape.size());
  }
  /// Takes what Tensor::share() gave, in any process.
  Tensor open_shared(std::span<const std::byte> handle) const {
    return detail::make<Tensor>(anydev_tensor_open_shared, raw_, handle.data(), handle.size());
  }

  Stream stream(Priority priority = Priority::kNormal) const {
    return detail::make<Stream>(anydev_stream_create_with_priority, raw_,
                                static_cast<int32_t>(priority));
  }
  Stream default_stream() const { return detail::make<Stream>(anydev_stream_default, raw_); }
  Stream wrap_stream(void* native) const {
    return detail::make<Stream>(anydev_stream_wrap, raw_, native);
  }
  /// Whether the queued work finishes within the timeout.
  bool query(std::chrono::nanoseconds timeout = {}) const { return detail::poll(raw_, timeout); }
  void synchronize() const { check(anydev_device_synchronize(raw_)); }

  Module compile(const std::string& source, const Options& options = {}) const {
    return build(anydev_module_compile, options, source.c_str());
  }
  /// A file that holds a binary or source.
  Module load(const std::string& path, const Options& options = {}) const {
    return build(anydev_module_load_file, options, path.c_str());
  }
  Module load(std::span<const std::byte> data, const Options& options = {}) const {
    return build(anydev_module_load, options, data.data(), data.size());
  }

  /// An empty graph, to be built node by node.
  Graph graph(Order order = Order::kData) const {
    return detail::make<Graph>(anydev_graph_create, raw_, static_cast<uint32_t>(order));
  }

  anydev_memory_stats memory_stats() const {
    return detail::describe<anydev_memory_stats>(anydev_memory_get_stats, raw_);
  }
  void reset_peak_memory() const { check(anydev_memory_reset_peak(raw_)); }
  void trim() const { check(anydev_memory_trim(raw_)); }
  /// UINT64_MAX is no limit.
  uint64_t memory_limit() const { return memory_stats().limit; }
  void set_memory_limit(uint64_t nbytes) const { check(anydev_memory_set_limit(raw_, nbytes)); }

 private:
  template <class Function, class... Input>
  Module build(Function function, const Options& options, Input... input) const {
    return detail::make<Module>(function, raw_, input..., detail::c_strings(options).data(),
                                static_cast<uint32_t>(options.size()));
  }

  anydev_device* raw_ = nullptr;
};

/// "cuda:1", "cuda" for its first usable device, or no name for the best one.
inline Device device(const char* name = nullptr) {
  return detail::make<Device>(anydev_device_get, name);
}
inline Device device(const std::string& name) { return device(name.c_str()); }

/// Compiles a file of Slang for a target such as "cuda:sm_90", which need not be present.
inline void compile_file(const std::string& target, const std::string& path,
                         const std::string& output, const Device::Options& options = {}) {
  check(anydev_compile_file(target.c_str(), path.c_str(), output.c_str(),
                            detail::c_strings(options).data(),
                            static_cast<uint32_t>(options.size())));
}

/// Adds the backend of a plug-in, and gives its name.
inline std::string load_plugin(const std::string& path) {
  const char* backend = nullptr;
  check(anydev_load_plugin(path.c_str(), &backend));
  return backend;
}

/// What backends() says of each.
struct Backend {
  std::string name;
  bool available = false;
  /// Why it is not available.
  std::string reason;
  /// Failed devices included.
  uint32_t device_count = 0;
};

/// Starts every backend.
inline std::vector<Backend> backends() {
  std::vector<Backend> all(anydev_backend_count());
  for (uint32_t i = 0; i < all.size(); ++i) {
    Backend& backend = all[i];
    backend.name = anydev_backend_name(i);
    const Handle<anydev_error> error(
        anydev_backend_device_count(backend.name.c_str(), &backend.device_count));
    backend.available = !error;
    backend.reason = anydev_error_message(error.get());
  }
  return all;
}

/// The usable ones.
inline std::vector<Device> devices() {
  std::vector<Device> usable;
  for (const Backend& backend : backends()) {
    for (uint32_t i = 0; i < backend.device_count; ++i) {
      const std::string label = backend.name + ':' + std::to_string(i);
      anydev_device* raw = nullptr;
      if (!Handle<anydev_error>(anydev_device_get(label.c_str(), &raw))) usable.emplace_back(raw);
    }
  }
  return usable;
}

template <class Raw>
Device Handle<Raw>::device() const {
  return detail::make<Device>(anydev_device_of, raw_);
}
inline Tensor Tensor::to(const Device& device) const {
  return detail::make<Tensor>(anydev_tensor_clone, get(), device.get());
}

}  // namespace anydev
