#include "runtime/timeline/script.h"

#include <cstring>

#include "kit/callback_scope.h"
#include "kit/driver_call.h"
#include "runtime/object/device.h"
#include "runtime/timeline/grid_check.h"
#include "runtime/timeline/sending.h"

namespace anydev::rt {
namespace {

void finish_work(Queue& queue) {
  const HeldDriverCall call;
  queue.mark(false)->wait(kForever);
}

bool host_sees(const Region& words) {
  return words.allocation->host != nullptr && words.allocation->coherent;
}

Dim3 words_at(const Region& words) {
  Dim3 values{};
  std::memcpy(values.data(), host_of(words), words.size);
  return values;
}

}  // namespace

Script::Script(Device& device, Plan plan) : Resource(HandleKind::kInternal, device), slot_(device) {
  /// The bodies that are open: the step of each one's test, and whether it repeats.
  std::vector<std::pair<size_t, bool>> open;
  Stretch* ahead = nullptr;
  const Overloaded add_control{
      [&](std::monostate) {},
      [&](const Enter& enter) {
        open.emplace_back(steps_.size(), enter.repeats);
        steps_.emplace_back(Test{enter, 0});
        needs_host_ = true;
      },
      [&](const Leave&) {
        const auto [test, repeats] = open.back();
        open.pop_back();
        if (repeats) {
          const Region& flag = std::get<Test>(steps_[test]).enter.flag;
          const bool copies = ahead != nullptr && !host_sees(flag);
          if (copies) append(*ahead, Copy{slot_for(flag), flag});
          steps_.emplace_back(Jump{test, copies});
        }
        std::get<Test>(steps_[test]).otherwise = steps_.size();
      },
      [&](const NativeWork& work) {
        steps_.emplace_back(work);
        needs_host_ |= work.recorded == nullptr;
      },
  };
  size_t begin = 0;
  for (size_t index = 0; index < plan.size(); ++index) {
    const PlanNode& node = plan[index];
    const auto* launch = std::get_if<Launch>(&node.command.get());
    const bool is_for_host = launch != nullptr
                                 ? launch->indirect != nullptr && !device.info().reads_grids
                                 : std::holds_alternative<HostCall>(node.command.get()) &&
                                       !device.info().runs_host_calls;
    if (!is_for_host && std::holds_alternative<std::monostate>(node.control)) continue;
    ahead = add_stretch(plan, std::exchange(begin, index + 1), index);
    if (is_for_host) steps_.emplace_back(node.command);
    needs_host_ |= is_for_host;
    std::visit(add_control, node.control);
  }
  add_stretch(plan, begin, plan.size());
}

Script::Stretch* Script::add_stretch(Plan plan, size_t begin, size_t end) {
  const auto is_join = [](const PlanNode& node) {
    return std::holds_alternative<Join>(node.command.get());
  };
  if (std::ranges::all_of(plan.subspan(begin, end - begin), is_join)) return nullptr;
  Stretch stretch;
  stretch.plan.reserve(end - begin);
  for (const PlanNode& node : plan.subspan(begin, end - begin)) {
    PlanNode own{node.command, {}, 0, node.follows_directly && node.after[0] >= begin};
    for (const uint32_t before : node.after) {
      if (before < begin) continue;
      own.after.push_back(static_cast<uint32_t>(before - begin));
      own.level = std::max(own.level, stretch.plan[before - begin].level + 1);
    }
    stretch.plan.push_back(std::move(own));
  }
  return &std::get<Stretch>(steps_.emplace_back(std::move(stretch)));
}

void Script::append(Stretch& stretch, const Command& command) {
  std::vector<bool> is_awaited(stretch.plan.size());
  PlanNode last{StoredCommand(command), {}};
  for (const PlanNode& node : stretch.plan) {
    for (const uint32_t before : node.after) is_awaited[before] = true;
    last.level = std::max(last.level, node.level + 1);
  }
  for (uint32_t index = 0; index < is_awaited.size(); ++index) {
    if (!is_awaited[index]) last.after.push_back(index);
  }
  stretch.plan.push_back(std::move(last));
}

void Script::run(Queue& queue) {
  bool has_flag = false;
  for (size_t next = 0; next < steps_.size();) {
    const Overloaded step{
        [&](const Test& test) {
          const auto& [flag, repeats, refusal] = test.enter;
          const bool is_set = read(queue, flag, std::exchange(has_flag, false))[0] != 0;
          if (!is_set || (refusal.size != 0 && words_at(refusal)[0] != 0)) next = test.otherwise;
        },
        [&](const Jump& jump) {
          next = jump.to;
          has_flag = jump.has_flag;
        },
        [&](Stretch& stretch) { perform(queue, stretch); },
        [&](const StoredCommand& command) { perform(queue, command.get()); },
        [&](const NativeWork& work) { perform(queue, work); },
    };
    std::visit(step, steps_[next++]);
  }
}

void Script::perform(Queue& queue, Stretch& stretch) {
  const HeldDriverCall call;
  if (++stretch.runs == 2 && stretch.plan.size() > 1 && device().has(Feature::kNativeGraphs)) {
    attempt_or("a part of a graph is queued command by command",
               [&] { stretch.executable = device().context().instantiate(stretch.plan); });
  }
  run_untraced(queue, {queue.takes_graphs() ? stretch.executable.get() : nullptr, stretch.plan, 0});
}

void Script::perform(Queue& queue, const Command& command) {
  if (const auto* callback = std::get_if<HostCall>(&command)) {
    finish_work(queue);
    return callback->function(callback->context);
  }
  Launch launch = std::get<Launch>(command);
  launch.geometry.grid = read(queue, std::exchange(launch.indirect, nullptr)->source);
  if (std::ranges::count(launch.geometry.grid, 0) != 0) return;
  if (!std::ranges::equal(launch.geometry.grid, device().info().limits.max_grid, std::less_equal{}))
    refuse_grid(device(), std::array{std::string(launch.function->label)}, launch.geometry.grid);
  const HeldDriverCall call;
  queue.launch(launch);
}

void Script::perform(Queue& queue, const NativeWork& work) {
  std::optional<HeldDriverCall> call(std::in_place);
  if (work.recorded != nullptr) {
    const std::lock_guard lock(*work.lock);
    return queue.run_recorded(*work.recorded);
  }
  void* const native = queue.begin_native();
  if (native == nullptr) {
    call.reset();
    finish_work(queue);
  }
  int32_t result = 0;
  {
    const CallbackScope scope;
    result = device().context().call_native(work, native);
  }
  queue.end_native();
  if (result != 0) {
    fail(Code::kKernelFailed, "a native call in a graph on {} failed with {}", device().label(),
         result);
  }
}

Dim3 Script::read(Queue& queue, const Region& words, bool is_copied) {
  const Region from = host_sees(words) ? words : slot_for(words);
  if (!host_sees(words) && !is_copied) {
    const HeldDriverCall call;
    queue.copy({from, words});
  }
  finish_work(queue);
  return words_at(from);
}

}  // namespace anydev::rt
