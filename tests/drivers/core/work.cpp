#include "drivers/core/work.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <ranges>
#include <thread>

namespace anydev::simulated {
namespace {

/// The oldest command runs once it has been passed over this often, so that none starves.
constexpr uint64_t kFairness = 1024;

template <class Condition>
void sleep_until(std::condition_variable& signal, const Condition& condition) {
  std::unique_lock lock(machine().mutex, std::adopt_lock);
  signal.wait(lock, condition);
  lock.release();
}

void perform(std::monostate /*nothing*/) {}

void perform(Launch& launch) {
  if (launch.update && !launch.update->is_enabled) return;
  const auto& grid = launch.update ? launch.update->grid : launch.grid;
  std::vector<void*> arguments;
  arguments.reserve(launch.arguments.size());
  for (std::vector<char>& bytes : launch.arguments) arguments.push_back(bytes.data());
  launch.function->entry->run(arguments.data(), grid.data(), launch.block.data());
}

void perform(const Copy& copy) {
  std::memcpy(reinterpret_cast<void*>(copy.destination), reinterpret_cast<void*>(copy.source),
              copy.size);
}

void perform(const Fill& fill) {
  auto* bytes = reinterpret_cast<char*>(fill.destination);
  const uint64_t size = fill.count * fill.width;
  if (size != 0) std::memcpy(bytes, &fill.value, fill.width);
  for (uint64_t done = fill.width; done < size; done *= 2) {
    std::memcpy(bytes + done, bytes, std::min(done, size - done));
  }
}

void perform(const HostCall& call) {
  Call::set_in_host_function(true);
  call.function(call.argument);
  Call::set_in_host_function(false);
}

/// The newest node that is ready runs first here too.
void perform(const Nested& nested) {
  std::vector<GraphNode>& nodes = *nested.nodes;
  for (bool may_run = true; may_run && (!nested.condition || *nested.condition != 0);
       may_run = nested.repeats) {
    std::vector<bool> done(nodes.size());
    for (size_t i = nodes.size(); i-- > 0;) {
      if (done[i] || !std::ranges::all_of(nodes[i].after, [&](size_t at) { return done[at]; }))
        continue;
      std::visit([](auto& command) { perform(command); }, nodes[i].work);
      done[i] = true;
      i = nodes.size();
    }
  }
}

class Scheduler {
 public:
  void make_ready(const TaskRef& task) {
    Engine& engine = engines_[task->context->device];
    engine.ready.emplace(task->number, task);
    if (!engine.started) std::thread([this, &engine] { run_device(engine); }).detach();
    engine.started = true;
    engine.wake.notify_one();
  }

  std::condition_variable progress;
  uint64_t submitted = 0;
  std::map<uint64_t, TaskRef> unfinished;

 private:
  struct Engine {
    std::map<uint64_t, TaskRef> ready;
    std::condition_variable wake;
    bool started = false;
  };

  [[noreturn]] void run_device(Engine& engine) {
    machine().mutex.lock();
    for (uint64_t passed_over = 0;;) {
      sleep_until(engine.wake, [&] { return !engine.ready.empty(); });
      const auto pick =
          passed_over == kFairness ? engine.ready.begin() : std::prev(engine.ready.end());
      passed_over = pick == engine.ready.begin() ? 0 : passed_over + 1;
      const TaskRef task = engine.ready.extract(pick).mapped();
      if (!std::holds_alternative<HostCall>(task->work)) {
        run(*task);
        continue;
      }
      // A host function may block, and then holds up only what follows it.
      host_calls_.push_back(task);
      if (host_calls_.size() > idle_hosts_) {
        std::thread([this] { run_host(); }).detach();
        ++idle_hosts_;
      }
      wake_host_.notify_one();
    }
  }

  /// One spare thread stays, so their number at rest does not depend on how busy the machine was.
  void run_host() {
    machine().mutex.lock();
    for (;;) {
      sleep_until(wake_host_, [&] { return !host_calls_.empty(); });
      const TaskRef task = std::move(host_calls_.front());
      host_calls_.pop_front();
      --idle_hosts_;
      run(*task);
      if (idle_hosts_ > host_calls_.size()) break;
      ++idle_hosts_;
    }
    machine().mutex.unlock();
  }

  void run(Task& task) {
    int& fault = task.context->fault;
    if (fault == kSuccess && task.uses.is_illegal) fault = kIllegalAddress;
    const auto* call = std::get_if<HostCall>(&task.work);
    if (task.work.index() != 0 && (fault == kSuccess || (call != nullptr && call->always))) {
      const Unlocked while_it_runs;
      std::visit([](auto& command) { perform(command); }, task.work);
    }
    task.finished = true;
    task.finished_at = std::chrono::steady_clock::now();
    task.work = {};
    unfinished.erase(task.number);
    for (const auto& object : task.uses.objects) --object->uses;
    task.uses.objects.clear();
    for (const TaskRef& follower : task.followers) {
      if (--follower->waits_for == 0) make_ready(follower);
    }
    task.followers.clear();
    if (task.awaited) progress.notify_all();
  }

  std::map<int, Engine> engines_;
  std::deque<TaskRef> host_calls_;
  std::condition_variable wake_host_;
  size_t idle_hosts_ = 0;
};

Scheduler& scheduler() {
  static auto* const only = new Scheduler;
  return *only;
}

void sleep_until_finished(Task& task) {
  task.awaited = true;
  sleep_until(scheduler().progress, [&] { return task.finished; });
}

bool reaches(const Context& context, const Block& block) {
  return block.pinned || block.context.get() == &context ||
         context.peers.contains(block.context->handle);
}

}  // namespace

Uses::Uses(const Work& work, const Context& context) {
  if (const auto* copy = std::get_if<Copy>(&work)) {
    const auto [low, high] = std::minmax(copy->destination, copy->source);
    objects = {block_holding(low, copy->size), block_holding(high, copy->size)};
    if (high - low < copy->size) misuse("the ranges of the copy overlap");
  } else if (const auto* fill = std::get_if<Fill>(&work)) {
    const auto block = block_holding(fill->destination, fill->count * fill->width);
    if (fill->destination % fill->width != 0) misuse("the fill is not aligned");
    if (!reaches(context, *block)) misuse("the fill is of another context's memory");
    objects = {block};
  } else if (const auto* nested = std::get_if<Nested>(&work)) {
    for (const GraphNode& node : *nested->nodes) {
      const Uses inner(node.work, context);
      objects.insert(objects.end(), inner.objects.begin(), inner.objects.end());
      is_illegal |= inner.is_illegal;
    }
  } else if (const auto* launch = std::get_if<Launch>(&work)) {
    objects = {find_object(launch->function->module, Module::kKind)};
    for (size_t i = 0; i < launch->arguments.size(); ++i) {
      if (!launch->function->entry->parameters[i].is_pointer) continue;
      uintptr_t address = 0;
      std::memcpy(&address, launch->arguments[i].data(), sizeof address);
      if (const auto block = block_at(address); block && reaches(context, *block)) {
        objects.push_back(block);
      } else if (address != 0) {
        is_illegal = true;
      }
    }
  }
}

TaskRef submit(Work work, const std::shared_ptr<Context>& context, std::span<const TaskRef> after) {
  auto task = std::make_shared<Task>(std::move(work), context);
  task->number = ++scheduler().submitted;
  scheduler().unfinished.emplace_hint(scheduler().unfinished.end(), task->number, task);
  for (const auto& object : task->uses.objects) ++object->uses;
  for (const TaskRef& before : after) {
    if (!before || before->finished) continue;
    before->followers.push_back(task);
    ++task->waits_for;
  }
  if (task->waits_for == 0) scheduler().make_ready(task);
  return task;
}

void wait_for(const TaskRef& task) {
  // The caller's reference may be reassigned during the wait.
  const TaskRef awaited = task;  // NOLINT(performance-unnecessary-copy-initialization)
  if (!awaited) return;
  sleep_until_finished(*awaited);
  require(awaited->context->fault == kSuccess, awaited->context->fault);
}

void wait_for_all(const Context& context) {
  std::vector<TaskRef> tasks;
  for (const auto& [number, task] : scheduler().unfinished) {
    if (task->context.get() == &context) tasks.push_back(task);
  }
  for (const TaskRef& task : tasks | std::views::reverse) sleep_until_finished(*task);
  require(context.fault == kSuccess, context.fault);
}

}  // namespace anydev::simulated
