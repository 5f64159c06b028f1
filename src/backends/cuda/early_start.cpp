#include "backends/cuda/early_start.h"

#include "platform/environment.h"

namespace anydev::rt::cuda {
namespace {

/// One that reads its grid is behind the kernel that sets that, and may be switched off.
const Launch* launch_in(const PlanNode& node) {
  const auto* launch = std::get_if<Launch>(&node.command.get());
  return launch != nullptr && launch->indirect == nullptr ? launch : nullptr;
}

/// Until it waits, such a kernel takes all but the one directly ahead for finished.
bool asks_to_start_early(const PlanNode& node) {
  return node.follows_directly &&
         (std::get<Launch>(node.command.get()).geometry.flags & ANYDEV_LAUNCH_PROGRAMMATIC) != 0;
}

bool can_release(const Launch& launch) {
  return CudaFunction::of(launch).start.waits && launch.geometry.shared_bytes == 0;
}

}  // namespace

bool has_early_start(Gpu& gpu) {
  return environment_choice("ANYDEV_CUDA_EARLY_START").value_or(true) &&
         gpu.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >= 9;
}

std::vector<Edge> early_edges(Plan plan) {
  std::vector<Edge> edges;
  std::vector<bool> leads(plan.size());
  std::vector<bool> follows(plan.size());
  for (uint32_t index = 0; index < plan.size(); ++index) {
    const Launch* launch = launch_in(plan[index]);
    if (launch == nullptr) continue;
    for (const uint32_t before : plan[index].after) {
      const Launch* ahead = launch_in(plan[before]);
      if (ahead == nullptr) continue;
      if (!asks_to_start_early(plan[index]) && !(may_lead(*ahead) && may_follow(*launch))) continue;
      edges.emplace_back(before, index);
      leads[before] = follows[index] = true;
    }
  }
  // One such edge between ordinary ones costs more than it saves.
  std::erase_if(edges, [&](const Edge& edge) {
    return !follows[edge.first] && !leads[edge.second] && !asks_to_start_early(plan[edge.second]);
  });
  std::ranges::sort(edges);
  return edges;
}

std::vector<bool> early_releases(Plan plan, std::span<const Edge> edges) {
  std::vector<uint64_t> level_blocks;
  for (const PlanNode& node : plan) {
    if (node.level >= level_blocks.size()) level_blocks.resize(node.level + 1);
    if (const Launch* launch = launch_in(node)) {
      const Dim3& grid = launch->geometry.grid;
      level_blocks[node.level] +=
          std::min<uint64_t>(uint64_t{grid[0]} * grid[1], UINT16_MAX) * grid[2];
    }
  }
  std::vector<bool> releases(plan.size());
  for (const auto& [from, to] : edges) {
    releases[from] = can_release(std::get<Launch>(plan[from].command.get()));
  }
  for (const auto& [from, to] : edges) {
    // Blocks that are let in while others run are packed onto the multiprocessors that those leave
    // free, and can then take three times as long. So there must be plenty.
    const CudaFunction& next = CudaFunction::of(std::get<Launch>(plan[to].command.get()));
    const uint64_t blocks = level_blocks[plan[from].level] + level_blocks[plan[to].level];
    if (!next.start.waits || blocks > std::min(32U, next.multiprocessors / 2))
      releases[from] = false;
  }
  // What follows the end of a body early is the one thread that tests its flag.
  for (const PlanNode& node : plan) {
    if (!std::holds_alternative<Leave>(node.control) || node.after.size() != 1) continue;
    if (const Launch* last = launch_in(plan[node.after[0]]))
      releases[node.after[0]] = can_release(*last);
  }
  return releases;
}

}  // namespace anydev::rt::cuda
