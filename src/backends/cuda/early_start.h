// Which launches may be scheduled before those ahead of them have ended. kit/ptx_early_start.h has
// the kernels' side.
#pragma once

#include "backends/cuda/program.h"

namespace anydev::rt::cuda {

/// Whether the GPU can, and ANYDEV_CUDA_EARLY_START is not 0.
bool has_early_start(Gpu& gpu);

/// The wait of a launch covers only those directly ahead. So they must end after all before them,
/// which one that was asked to start early does only if it is known to wait.
inline bool may_lead(const Launch& launch) noexcept {
  const ptx::StartRule& rule = CudaFunction::of(launch).start;
  const uint32_t flags = launch.geometry.flags;
  return flags == 0 ? rule.is_plain : flags == ANYDEV_LAUNCH_PROGRAMMATIC && rule.waits;
}

/// Nothing holds a read of constant memory behind the wait.
inline bool may_follow(const Launch& launch) noexcept {
  const CudaFunction& function = CudaFunction::of(launch);
  return function.start.waits &&
         (function.constants_change == nullptr || !*function.constants_change) &&
         (launch.geometry.flags & ANYDEV_LAUNCH_COOPERATIVE) == 0;
}

/// An edge of a plan: the earlier node, and the later one.
using Edge = std::pair<uint32_t, uint32_t>;

/// The edges over which the later node starts early, in order. They depend on no grid or argument.
std::vector<Edge> early_edges(Plan plan);

/// By node: whether it lets those behind it in as it begins, and not as it ends.
std::vector<bool> early_releases(Plan plan, std::span<const Edge> edges);

}  // namespace anydev::rt::cuda
