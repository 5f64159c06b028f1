#pragma once

#include <functional>

#include "runtime/memory/arena.h"
#include "support/align.h"
#include "support/spin_lock.h"

namespace anydev::rt {

struct PoolStats {
  uint64_t in_use = 0;
  uint64_t reserved = 0;
  uint64_t quarantined = 0;
  uint64_t peak = 0;
  uint64_t peak_reserved = 0;
  uint64_t largest_block = 0;
  uint64_t limit = UINT64_MAX;
  uint64_t allocations = 0;
  uint64_t driver_allocations = 0;

  uint64_t cached() const { return reserved - in_use - quarantined; }
};

/// One kind of a device's memory. It knows nothing of streams: a range carries its own uses.
class Pool : Immovable {
 public:
  Pool(Device& device, const DeviceInfo& info, MemoryKind kind);

  /// `bytes` is not 0. See Buffer::settle(), which `stream` is for.
  Ref<Buffer> allocate(uint64_t bytes, const Timeline* stream = nullptr) {
    Ref<Buffer> buffer = allocate_unsettled(bytes);
    buffer->settle(stream);
    return buffer;
  }
  Ref<Buffer> allocate_unsettled(uint64_t bytes);
  /// The range of that size that was freed last, with a reference for the caller; or null. Not for
  /// check mode. It may be unsettled.
  Range* reuse(uint64_t bytes) noexcept;
  void free(Range& range) noexcept;
  /// Moves a range that its owner has not used yet to memory that only `stream` is using, if there
  /// is some or there is room for more.
  void move_if_busy(Range& range, const Timeline* stream);
  /// Throws OutOfMemory for a size that no allocation can have.
  void require_possible(uint64_t bytes) {
    if (bytes > max_size_) refuse_size(bytes);
  }

  // Ranges with a dedicated block. `size` is a multiple of the granule.

  /// It counts for nothing: it is another process's memory, or a reservation.
  Ref<Range> adopt(std::unique_ptr<Allocation> memory, uint64_t size);
  Ref<Range> allocate_dedicated(uint64_t size,
                                const std::function<std::unique_ptr<Allocation>()>& allocate);
  /// See Allocation::extend().
  void extend(Block& block, uint64_t bytes);
  /// Gives an idle range the dedicated memory of another, which gets its place in the pool.
  void move_for_good(Range& range, Range& dedicated) noexcept;
  /// Until the range is freed, find_shared() gives it.
  void list_shared(Range& range, uint64_t identity) noexcept;
  Ref<Range> find_shared(uint64_t identity) noexcept;

  /// What sizes are rounded to, and offsets aligned to.
  uint64_t granule() const noexcept { return granule_; }
  uint64_t max_size() const noexcept { return max_size_; }
  PoolStats stats();
  void reset_peak();
  void set_limit(uint64_t bytes);
  /// Hands this much of the wholly free blocks to the driver, or to the graveyard while work still
  /// uses them.
  void release_idle_blocks(uint64_t bytes = UINT64_MAX) noexcept;

  /// Ranges that are freed after being lent out wait in quarantine. Take a mark before
  /// synchronizing the device, and end the quarantine up to it after.
  uint64_t quarantine_mark() noexcept;
  bool has_quarantine() noexcept {
    const std::lock_guard lock(lock_);
    return quarantine_ != nullptr;
  }
  void end_quarantine(uint64_t mark) noexcept;

 private:
  static constexpr uint64_t kLargestSmall = 128 * kKiB;

  Arena& arena_for(uint64_t size) noexcept { return size <= kLargestSmall ? small_ : large_; }
  /// Unless `any_block`, it splits no idle block above largest_split().
  Range* take(uint64_t size, bool any_block = false);
  uint64_t largest_split() const noexcept;
  void count_allocation(uint64_t size) noexcept;
  [[gnu::noinline]] Range& grow(uint64_t size);
  /// Gives idle blocks back as the bounds ask, and returns the size for the new block.
  uint64_t make_room(uint64_t size);
  uint64_t own_block_size(uint64_t size) const;
  uint64_t shared_block_size(uint64_t size, const PoolStats& now) const;
  /// Null, with the reason, if the limit or the driver refuses. It counts no allocation.
  Range* take_from_new_block(uint64_t block_size, uint64_t size, std::string& reason);
  /// False, with the reason, if the limit refuses or `take` is out of memory.
  bool take_from_driver(uint64_t bytes, const std::function<void()>& take, std::string& reason);
  /// Needs the lock.
  void count_driver_allocation(uint64_t bytes) noexcept;
  /// Counts `bytes` as in use, in the dedicated block that `take` gets them for.
  void take_dedicated(uint64_t bytes, const std::function<Block&()>& take);
  [[gnu::noinline]] void free_dedicated(Range& range) noexcept;
  /// Destroys a range that is a whole block, and lets go of that.
  static void give_up(Range* whole) noexcept;
  [[noreturn, gnu::noinline]] void refuse_size(uint64_t bytes);
  [[noreturn]] void refuse(uint64_t bytes, std::string_view reason);

  SpinLock lock_;
  uint64_t granule_;
  uint64_t max_size_;
  /// Its `reserved` is not used: a block is given back outside the lock.
  PoolStats stats_;
  std::atomic<uint64_t> reserved_{0};
  /// Of the blocks that have not been given up. The others wait for their work in the graveyard.
  std::atomic<uint64_t> kept_{0};
  /// The requests that the latest large blocks to be given up were made for.
  std::array<uint64_t, 8> given_up_{};
  size_t next_given_up_ = 0;
  /// One of those came again, so the program alternates between sizes.
  bool splits_any_block_ = false;
  /// Newest first, and how many have ever entered and left.
  Range* quarantine_ = nullptr;
  uint64_t quarantine_entered_ = 0;
  uint64_t quarantine_left_ = 0;
  /// It holds no references.
  Range* shared_ = nullptr;
  Device& device_;
  MemoryKind kind_;
  bool splits_;
  Arena small_;
  Arena large_;
};

}  // namespace anydev::rt
