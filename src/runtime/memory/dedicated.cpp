// The pool's account of blocks that belong to one tensor, which grows or is shared.
#include "platform/fallback.h"
#include "runtime/memory/device_memory.h"

namespace anydev::rt {

Ref<Range> Pool::adopt(std::unique_ptr<Allocation> memory, uint64_t size) {
  auto block = make_ref<Block>(device_, std::move(memory), size, reserved_);
  auto range = make_ref<Range>(*this, arena_for(size), *block, 0, size);
  range->size = range->asked_bytes = size;
  range->is_fixed = true;
  block.leak()->is_dedicated = true;
  return range;
}

Ref<Range> Pool::allocate_dedicated(uint64_t size,
                                    const std::function<std::unique_ptr<Allocation>()>& allocate) {
  Ref<Range> range;
  take_dedicated(size, [&]() -> Block& { return *(range = adopt(allocate(), size))->block; });
  return range;
}

void Pool::extend(Block& block, uint64_t bytes) {
  take_dedicated(bytes, [&]() -> Block& {
    block.memory().extend(bytes);
    return block;
  });
}

void Pool::take_dedicated(uint64_t bytes, const std::function<Block&()>& take) {
  if (bytes > stats().limit) refuse(bytes, "that is more than the memory limit");
  if (const uint64_t all = device_.info().limits.memory_bytes; bytes > all)
    refuse(bytes, text("the device has {}", Bytes{all}));
  const std::function<void()> add = [&] { take().add_bytes(bytes); };
  std::string reason;
  if (!take_from_driver(bytes, add, reason)) {
    log_fallback("an allocation waits for the device, and releases idle memory",
                 "{} gets no more memory, since {}", device_.label(), reason);
    device_.memory().release_idle();
    if (!take_from_driver(bytes, add, reason)) refuse(bytes, reason);
  }
  const std::lock_guard lock(lock_);
  stats_.in_use += bytes;
  stats_.peak = std::max(stats_.peak, stats_.in_use);
  count_driver_allocation(bytes);
}

void Pool::move_for_good(Range& range, Range& dedicated) noexcept {
  {
    const std::lock_guard lock(lock_);
    range.trade_places(dedicated);
  }
  range.is_fixed = range.has_moved = true;
  range.is_exposed = dedicated.is_exposed.load();
  device_.memory().last_move = range.allocation_serial;
}

void Pool::list_shared(Range& range, uint64_t identity) noexcept {
  const std::lock_guard lock(lock_);
  range.block->shared_as = identity;
  range.next = std::exchange(shared_, &range);
}

Ref<Range> Pool::find_shared(uint64_t identity) noexcept {
  const std::lock_guard lock(lock_);
  for (Range* range = shared_; range != nullptr; range = range->next) {
    if (range->block->shared_as == identity && range->revive()) return Ref<Range>::adopt(range);
  }
  return nullptr;
}

void Pool::free_dedicated(Range& range) noexcept {
  if (range.block->shared_as != 0) {
    const std::lock_guard lock(lock_);
    // find_shared() may have revived it.
    if (!range.drop()) return;
    Range** link = &shared_;
    while (*link != &range) link = &(*link)->next;
    *link = std::exchange(range.next, nullptr);
  }
  range.block->offer.reset();
  const uint64_t bytes = range.block->bytes();
  {
    const std::lock_guard lock(lock_);
    stats_.in_use -= bytes;
    if (range.lent) {
      stats_.quarantined += bytes;
      range.next = std::exchange(quarantine_, &range);
      ++quarantine_entered_;
      return;
    }
    kept_ -= bytes;
  }
  give_up(&range);
}

}  // namespace anydev::rt
