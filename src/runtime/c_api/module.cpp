#include "kit/driver_call.h"
#include "kit/specialization.h"
#include "runtime/c_api/boundary.h"
#include "runtime/device/ahead_of_time.h"

using namespace anydev::rt;

namespace {

std::vector<std::string> options_of(const char* const* options, uint32_t count) {
  constexpr uint32_t kMaxOptions = 4096;
  if (count > kMaxOptions)
    invalid("a compiler takes at most {} options, not {}", kMaxOptions, count);
  if (count != 0) required(options, "the list of options");
  std::vector<std::string> copies;
  copies.reserve(count);
  for (uint32_t i = 0; i < count; ++i) copies.emplace_back(&required(options[i], "an option"));
  return copies;
}

KernelOptions kernel_options_of(const anydev_kernel_options* given) {
  if (given == nullptr) return {};
  const anydev_kernel_options options = input_struct(given, "the kernel options");
  if (options.constant_count != 0) required(options.constants, "the list of constants");
  return {{options.constants, options.constant_count}, options.subgroup_size};
}

}  // namespace

anydev_error* anydev_module_compile(anydev_device* device, const char* source,
                                    const char* const* options, uint32_t option_count,
                                    anydev_module** module) {
  return guarded([&] {
    anydev_module*& out = result(module);
    watch_process();
    give(out, Module::compile(device_of(device), {&required(source, "the source"), "source",
                                                  options_of(options, option_count)}));
  });
}

anydev_error* anydev_module_load(anydev_device* device, const void* data, uint64_t nbytes,
                                 const char* const* options, uint32_t option_count,
                                 anydev_module** module) {
  return guarded([&] {
    anydev_module*& out = result(module);
    watch_process();
    const char& first = required(static_cast<const char*>(data), "the module's data");
    give(out, Module::load(device_of(device), {&first, nbytes}, options_of(options, option_count)));
  });
}

anydev_error* anydev_module_load_file(anydev_device* device, const char* path,
                                      const char* const* options, uint32_t option_count,
                                      anydev_module** module) {
  return guarded([&] {
    anydev_module*& out = result(module);
    watch_process();
    give(out, Module::load_file(device_of(device), &required(path, "the path"),
                                options_of(options, option_count)));
  });
}

anydev_error* anydev_compile_file(const char* target, const char* path, const char* output,
                                  const char* const* options, uint32_t option_count) {
  return guarded([&] {
    const std::string destination = &required(output, "the output's path");
    const std::string binary =
        compile_for_target(&required(target, "the target"), &required(path, "the path"),
                           options_of(options, option_count));
    try {
      const FileDescriptor file = open_for_output(destination);
      rewrite_file(file, [&] { write_all(file, binary); });
    } catch (const Error& error) {
      fail(error.code(), "cannot write {}: {}", Quoted{destination}, error.what());
    }
  });
}

anydev_error* anydev_module_get_info(anydev_module* module, anydev_module_info* info) {
  return guarded([&] {
    const Module& known = from_handle<Module>(module, "the module");
    output_struct(info, {0, known.from_cache() ? 1U : 0U, known.binary().data(),
                         known.binary().size(), known.kernel_name_pointers().data(),
                         static_cast<uint32_t>(known.kernel_names().size()), 0});
  });
}

anydev_error* anydev_module_export(anydev_module* module, const void** data, uint64_t* nbytes) {
  return guarded([&] {
    const void*& start = required(data, "the place for the result");
    uint64_t& size = required(nbytes, "the place for the size");
    const std::string_view binary = from_handle<Module>(module, "the module").describer().binary();
    start = binary.data();
    size = binary.size();
  });
}

anydev_error* anydev_module_variable(anydev_module* module, const char* name,
                                     anydev_tensor** tensor) {
  return guarded([&] {
    anydev_tensor*& out = result(tensor);
    give(out, variable_of(from_handle<Module>(module, "the module"),
                          &required(name, "the variable's name")));
  });
}

anydev_error* anydev_module_constant_id(anydev_module* module, const char* name, uint32_t* id) {
  return guarded([&] {
    uint32_t& out = required(id, "the place for the result");
    Module& known = from_handle<Module>(module, "the module");
    known.device().require(Feature::kSpecialization, "a specialization constant");
    out = id_of(&required(name, "the constant's name"), known.program().constant_names());
  });
}

anydev_error* anydev_kernel_create(anydev_module* module, const char* name, const char* signature,
                                   const anydev_kernel_options* options, anydev_kernel** kernel) {
  return guarded([&] {
    anydev_kernel*& out = result(kernel);
    std::optional<std::string_view> given;
    if (signature != nullptr) given = signature;
    give(out,
         make_ref<Kernel>(from_handle<Module>(module, "the module"),
                          &required(name, "the kernel's name"), given, kernel_options_of(options)));
  });
}

anydev_error* anydev_kernel_get_info(anydev_kernel* kernel, anydev_kernel_info* info) {
  return guarded([&] {
    const Kernel& known = kernel_of(kernel);
    const Dim3& block = known.function().limits.required_block;
    output_struct(info, {0,
                         static_cast<uint32_t>(known.signature().parameters.size()),
                         known.name().c_str(),
                         known.max_block_threads(),
                         {block[0], block[1], block[2]},
                         known.signature_text().c_str()});
  });
}

anydev_error* anydev_kernel_get_parameter(anydev_kernel* kernel, uint32_t index,
                                          anydev_parameter_info* info) {
  return guarded([&] {
    const Kernel& known = kernel_of(kernel);
    const std::vector<Parameter>& parameters = known.signature().parameters;
    if (index >= parameters.size()) {
      known.refuse("parameter {} is out of range: it has {}", index, parameters.size());
    }
    const Parameter& parameter = parameters[index];
    output_struct(
        info, {0, static_cast<uint32_t>(parameter.kind), parameter.name.c_str(),
               parameter.dtype.packed, static_cast<uint32_t>(parameter.access), parameter.size, 0});
  });
}

anydev_error* anydev_kernel_parameter_index(anydev_kernel* kernel, const char* name,
                                            uint32_t* index) {
  return guarded([&] {
    uint32_t& out = required(index, "the place for the result");
    out = static_cast<uint32_t>(
        kernel_of(kernel).parameter_index(&required(name, "the parameter's name")));
  });
}

anydev_error* anydev_kernel_registers(anydev_kernel* kernel, uint32_t* count) {
  return guarded([&] {
    uint32_t& out = required(count, "the place for the result");
    const Kernel& known = kernel_of(kernel);
    known.device().require(Feature::kRegisters, "a kernel's count of registers");
    const CompilerCall call{};
    out = known.function().registers();
  });
}

anydev_error* anydev_kernel_static_shared_bytes(anydev_kernel* kernel, uint32_t* nbytes) {
  return guarded([&] {
    uint32_t& out = required(nbytes, "the place for the result");
    const Kernel& known = kernel_of(kernel);
    known.device().require(Feature::kStaticSharedBytes, "a kernel's static shared memory");
    out = known.function().limits.static_shared_bytes;
  });
}

anydev_error* anydev_kernel_occupancy(anydev_kernel* kernel, const uint32_t* block,
                                      uint32_t shared_bytes, uint32_t* blocks) {
  return guarded([&] {
    uint32_t& out = required(blocks, "the place for the result");
    required(block, "the block");
    const DriverCall call{};
    out = kernel_of(kernel).occupancy({block[0], block[1], block[2]}, shared_bytes);
  });
}
