// A plan with control, for a driver that cannot take it whole: the host reads each flag and grid,
// and queues what they ask for.
#pragma once

#include "runtime/timeline/host_slots.h"
#include "runtime/timeline/resource.h"

namespace anydev::rt {

/// It has its own copy of the plan. One thread at a time runs it.
class Script final : public Resource {
 public:
  Script(Device& device, Plan plan);

  /// Whether run() waits for the queue, or calls the application.
  bool needs_host() const noexcept { return needs_host_; }
  /// Returns once the last command is queued.
  void run(Queue& queue);

 private:
  /// Commands that need no decision. From its second run on, it is a graph of the driver's.
  struct Stretch {
    std::vector<PlanNode> plan;
    uint64_t runs = 0;
    std::unique_ptr<Executable> executable;
  };
  struct Test {
    Enter enter;
    /// The step after the body.
    size_t otherwise;
  };
  struct Jump {
    size_t to;
    /// The stretch before it ends with the copy of the flag, so that a turn is one submission.
    bool has_flag;
  };
  /// The StoredCommand is a host call, or a launch whose grid is to be read.
  using Step = std::variant<Stretch, Test, Jump, StoredCommand, NativeWork>;

  /// Null if those nodes do nothing.
  Stretch* add_stretch(Plan plan, size_t begin, size_t end);
  /// The command comes after all the others.
  static void append(Stretch& stretch, const Command& command);
  void perform(Queue& queue, Stretch& stretch);
  void perform(Queue& queue, const Command& command);
  void perform(Queue& queue, const NativeWork& work);
  Region slot_for(const Region& words) const { return part_of(slot_.region(), 0, words.size); }
  /// The words as the queue's work so far leaves them.
  Dim3 read(Queue& queue, const Region& words, bool is_copied = false);

  std::vector<Step> steps_;
  HostSlots::Slot slot_;
  bool needs_host_ = false;
};

}  // namespace anydev::rt
