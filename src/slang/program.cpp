#include "slang/program.h"

namespace anydev::rt::slang {
namespace {

std::vector<size_t> pointers_of(const Signature& signature) {
  std::vector<size_t> indices;
  for (size_t i = 0; i < signature.parameters.size(); ++i) {
    if (signature.parameters[i].kind == ParameterKind::kPointer) indices.push_back(i);
  }
  return indices;
}

/// As on Vulkan, an integer may have either sign, and a buffer of words takes other sizes.
bool stands_for(const Parameter& given, const Parameter& own) {
  const bool is_pointer = own.kind == ParameterKind::kPointer;
  if (given.size != own.size || (given.kind == ParameterKind::kPointer) != is_pointer) return false;
  if (given.dtype == own.dtype || given.dtype.packed == 0 || own.dtype.packed == 0) return true;
  if (given.dtype.bits() != own.dtype.bits()) return is_pointer && own.dtype.packed == ANYDEV_U32;
  return !own.dtype.is_real() && (!given.dtype.is_real() || given.dtype.bits() == 16);
}

class LoadedKernel {
 public:
  LoadedKernel(const PackagedKernel& kernel, size_t parts) : kernel_(kernel) {
    bool fits = false;
    try {
      own_ = Signature::parse(kernel.signature);
      backend_ = Signature::parse(kernel.backend_signature);
      fits = kernel.part < parts && backend_.pointer_count == own_.pointer_count &&
             backend_.parameters.size() == kernel.offsets.size();
    } catch (const Error& error) {
      fail(Code::kCompileError, "the arguments of kernel {} do not fit: {}", Quoted{kernel.name},
           error.what());
    }
    backend_.packed_size =
        !kernel.takes_sizes ? own_.packed_size : size_offset(own_, own_.pointer_count);
    for (size_t i = 0; fits && i < kernel.offsets.size(); ++i) {
      backend_.parameters[i].offset = kernel.offsets[i];
      fits = uint64_t{kernel.offsets[i]} + backend_.parameters[i].size <= backend_.packed_size;
    }
    if (!fits || backend_.packed_size > ANYDEV_MAX_PARAMETER_BYTES)
      fail(Code::kCompileError, "the arguments of kernel {} do not fit", Quoted{kernel.name});
  }

  const PackagedKernel& packaged() const noexcept { return kernel_; }

  std::unique_ptr<Function> function(Program& part, const FunctionRequest& request) const {
    check(request.signature);
    if (std::ranges::count(part.kernel_names(), kernel_.symbol) == 0)
      fail(Code::kCompileError, "the binary from Slang lacks kernel {}", Quoted{kernel_.name});
    auto function = part.function(
        {kernel_.symbol, backend_, request.constants, request.subgroup_size, request.is_own});
    const auto [x, y, z] = kernel_.block;
    if (const uint64_t threads = uint64_t{x} * y * z;
        threads > function->limits.max_block_threads) {
      fail(Code::kUnsupported, "kernel {} has a block of {} threads, and the device allows it {}",
           Quoted{kernel_.name}, threads, function->limits.max_block_threads);
    }
    function->limits.max_block_threads = x * y * z;
    function->limits.required_block = kernel_.block;
    if (kernel_.shared_bytes != 0) function->limits.static_shared_bytes = kernel_.shared_bytes;
    if (kernel_.takes_sizes) function->sizes_offset = size_offset(own_, 0);
    describe_pointers(*function, request.signature);
    return function;
  }

 private:
  void check(const Signature& given) const {
    const auto refuse = [&](const std::string& reason) {
      invalid("the signature does not fit kernel {}: {}. Leave it out, or give \"{}\"",
              Quoted{kernel_.name}, reason, kernel_.signature);
    };
    if (given.parameters.size() != own_.parameters.size())
      refuse(text("it has {} parameters", given.parameters.size()));
    std::vector<std::string> names;
    for (size_t i = 0; i < own_.parameters.size(); ++i) {
      if (!stands_for(given.parameters[i], own_.parameters[i]))
        refuse(text("{} is of another type", given.describe(i)));
      if (given.parameters[i].access == Access::kRead && own_.parameters[i].access != Access::kRead)
        refuse(text("{} is declared 'in', but its buffer is writable", given.describe(i)));
      names.push_back(own_.parameters[i].name);
    }
    given.require_order(names);
  }

  /// Numbers what the backend has said of its pointers as the given signature does.
  void describe_pointers(Function& function, const Signature& given) const {
    const std::vector<size_t> from = pointers_of(backend_);
    const std::vector<size_t> to = pointers_of(own_);
    const auto renumber = [&](std::bitset<ANYDEV_MAX_PARAMETERS>& set) {
      const auto old = std::exchange(set, {});
      for (size_t i = 0; i < to.size(); ++i) set[to[i]] = old[from[i]];
    };
    renumber(function.polled);
    if (function.closure) renumber(function.closure->reads);
    if (function.closure) renumber(function.closure->writes);

    function.unproved_inputs.reset();
    std::vector<BindingRule> rules(own_.parameters.size());
    bool has_rules = kernel_.takes_sizes || !function.binding_rules.empty();
    for (size_t i = 0; i < to.size(); ++i) {
      const Parameter& own = own_.parameters[to[i]];
      function.unproved_inputs[to[i]] = own.access != Access::kRead;
      BindingRule& rule = rules[to[i]];
      // A raw address has no size.
      rule.is_address = !kernel_.takes_sizes;
      if (!function.binding_rules.empty()) rule = function.binding_rules[from[i]];
      rule.alignment = std::max(rule.alignment, own.alignment_mask + 1U);
      has_rules |= own.alignment_mask > given.parameters[to[i]].alignment_mask;
    }
    if (has_rules) function.binding_rules = std::move(rules);
  }

  const PackagedKernel& kernel_;
  Signature own_;
  Signature backend_;
};

class PackageProgram final : public Program {
 public:
  PackageProgram(Package package, const PartLoader& load) : package_(std::move(package)) {
    for (const PackagedKernel& kernel : package_.kernels)
      kernels_.try_emplace(kernel.name, kernel, package_.parts.size());
    for (std::string& part : package_.parts) parts_.push_back(load(part));
  }

  std::vector<std::string> kernel_names() override {
    std::vector<std::string> names;
    names.reserve(kernels_.size());
    for (const auto& [name, kernel] : kernels_) names.push_back(name);
    return names;
  }

  std::unique_ptr<Function> function(const FunctionRequest& request) override {
    const LoadedKernel& kernel = kernels_.at(request.name);
    return kernel.function(*parts_[kernel.packaged().part], request);
  }

  std::string signature_of(const std::string& name) override {
    return kernels_.at(name).packaged().signature;
  }

 private:
  Package package_;
  std::map<std::string, LoadedKernel> kernels_;
  std::vector<std::unique_ptr<Program>> parts_;
};

}  // namespace

std::unique_ptr<Program> load_package(Package package, const PartLoader& load) {
  return std::make_unique<PackageProgram>(std::move(package), load);
}

}  // namespace anydev::rt::slang
