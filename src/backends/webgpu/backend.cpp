#include "backends/start.h"
#include "backends/webgpu/compiler.h"
#include "backends/webgpu/container.h"
#include "backends/webgpu/program.h"
#include "backends/webgpu/queue.h"
#include "backends/webgpu/trials.h"
#include "platform/conventions.h"
#include "platform/memory.h"

namespace anydev::rt::webgpu {
namespace {

DeviceKind kind_of(WGPUAdapterType type) {
  switch (type) {
    case WGPUAdapterType_DiscreteGPU:
      return DeviceKind::kDiscreteGpu;
    case WGPUAdapterType_IntegratedGPU:
      return DeviceKind::kIntegratedGpu;
    case WGPUAdapterType_CPU:
      return DeviceKind::kSoftware;
    default:
      return DeviceKind::kAccelerator;
  }
}

Limits limits_of(const WGPULimits& limits) {
  // WebGPU does not tell how much memory a device has.
  const uint64_t memory = std::min(limits.maxBufferSize, physical_memory_bytes()) / 256 * 256;
  // Only on NVIDIA's driver does wgpu-native claim more, and that driver refuses it.
  const uint64_t largest = std::min<uint64_t>(memory, 0xffe0'0000);
  const uint32_t groups = limits.maxComputeWorkgroupsPerDimension;
  return {.max_grid = {groups, groups, groups},
          .max_block = {limits.maxComputeWorkgroupSizeX, limits.maxComputeWorkgroupSizeY,
                        limits.maxComputeWorkgroupSizeZ},
          .max_block_threads = limits.maxComputeInvocationsPerWorkgroup,
          .max_shared_bytes = limits.maxComputeWorkgroupStorageSize,
          .memory_bytes = memory,
          .max_allocation_bytes = largest,
          // A binding is rounded up to whole words.
          .max_binding_bytes = std::min(limits.maxStorageBufferBindingSize, largest) / 4 * 4,
          .binding_alignment = std::max<uint64_t>(limits.minStorageBufferOffsetAlignment, 4)};
}

constexpr std::string_view kOwnHeading = "/* Part of anydev, which needs no trial. */";

class Context final : public DeviceContext {
 public:
  Context(const Driver& wg, WGPUAdapter adapter, bool is_discrete, Trials& trials)
      : device_(wg, adapter), trials_(trials), submitter_(device_, is_discrete) {}

  std::unique_ptr<Allocation> allocate(uint64_t size, MemoryKind kind) override {
    return std::make_unique<Memory>(kind == MemoryKind::kPinned
                                        ? submitter_.host_buffer(size)
                                        : make_ref<Buffer>(device_, size, kDeviceUsage),
                                    submitter_.cache());
  }
  std::unique_ptr<Queue> create_queue(Priority /*priority*/) override {
    return webgpu::create_queue(submitter_);
  }

  bool is_binary(std::string_view data) override { return kContainer.starts(data); }
  std::unique_ptr<Program> load(std::string_view binary) override {
    const std::string_view wgsl = kContainer.unwrap(binary);
    Trials* const trials = wgsl.starts_with(kOwnHeading) ? nullptr : &trials_;
    return load_program(device_, submitter_.cache(), trials, wgsl);
  }
  std::string compile(const Source& source) override {
    return kContainer.wrap(text("{}{}", source.is_own ? kOwnHeading : "", preprocess(source)));
  }
  std::string compiler_identity() override { return "anydev's WGSL preprocessor, version 2"; }

 private:
  Device device_;
  Trials& trials_;
  Submitter submitter_;
};

class Backend final : public DeviceAPI {
 public:
  uint32_t device_count() override { return adapters_.count(); }

  DeviceInfo describe(uint32_t index) override {
    WGPUAdapter adapter = adapters_.at(index);
    Adapters::Description description = adapters_.describe(index);
    if (!trials_.at(index)) trials_[index] = std::make_unique<Trials>(wg_, adapters_, index);
    Features features;
    features.add({Feature::kCompile, Feature::kSpecialization, Feature::kStaticSharedBytes});
    for (const auto& [ours, name] : optional_features()) {
      // On Metal, wgpu-native's timestamps are zero or stale.
      if (ours == Feature::kTiming && !kSystem.wgpu_has_vulkan) continue;
      features.add(ours, wg_.AdapterHasFeature(adapter, name) != 0);
    }
    return {.name = std::move(description.name),
            .arch = "wgpu" + wg_.version,
            .kind = kind_of(description.type),
            .language = Language::kWgsl,
            .features = features,
            .limits = limits_of(adapter_limits(wg_, adapter)),
            .limit_names = {.max_grid = "maxComputeWorkgroupsPerDimension",
                            .max_block = "maxComputeWorkgroupSize",
                            .max_block_threads = "maxComputeInvocationsPerWorkgroup",
                            .max_allocation_bytes = "maxBufferSize",
                            .max_binding_bytes = "maxStorageBufferBindingSize",
                            .binding_alignment = "minStorageBufferOffsetAlignment"},
            .splits_allocations = false,
            .reads_grids = true,
            .batches_commands = true};
  }

  std::unique_ptr<DeviceContext> open(uint32_t index) override {
    const bool is_discrete = adapters_.describe(index).type == WGPUAdapterType_DiscreteGPU;
    return std::make_unique<Context>(wg_, adapters_.at(index), is_discrete, *trials_.at(index));
  }

  void close(uint32_t index) noexcept override { trials_[index]->stop(); }

 private:
  Driver wg_;
  Adapters adapters_{wg_};
  std::vector<std::unique_ptr<Trials>> trials_{adapters_.count()};
};

}  // namespace

std::unique_ptr<DeviceAPI> start() { return std::make_unique<Backend>(); }

}  // namespace anydev::rt::webgpu
