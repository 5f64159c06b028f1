#pragma once

#include "platform/interrupt.h"
#include "runtime/memory/pool.h"
#include "runtime/object/device.h"

namespace anydev::rt {

/// For a mutex whose holder may be waiting for the device.
inline std::unique_lock<std::mutex> lock_interruptibly(std::mutex& mutex) {
  poll_interruptibly(kForever, [&] { return mutex.try_lock(); });
  return {mutex, std::adopt_lock};
}

/// A device's pools, and the waits that make their memory reusable.
class DeviceMemory : Immovable {
 public:
  explicit DeviceMemory(Device& device)
      : device_(device),
        device_pool_(device, device.info(), MemoryKind::kDevice),
        pinned_pool_(device, device.info(), MemoryKind::kPinned) {}

  Pool& pool(MemoryKind kind = MemoryKind::kDevice) noexcept {
    return kind == MemoryKind::kDevice ? device_pool_ : pinned_pool_;
  }
  HostRanges& host_ranges() noexcept { return host_ranges_; }

  /// Waits for every stream, and ends the quarantine. Foreign work cannot be waited for with a
  /// deadline, so only kForever covers it. Failures are not thrown.
  bool drain(Deadline deadline);
  /// As drain(), and throws the failure of any stream.
  bool synchronize(Deadline deadline);
  /// Gives all idle memory to the driver, after the work that used it.
  void release_idle();
  /// See anydev_memory_stats.
  uint64_t free_bytes();

  /// For IdleRelease. The second counts the threads in release_idle().
  std::atomic<uint64_t> bytes_awaiting_idle{0};
  std::atomic<uint32_t> trims{0};
  /// Held while a buffer moves.
  std::mutex move_mutex;
  /// Held while another process's memory is opened.
  std::mutex import_mutex;
  /// The allocation_serial that the latest buffer to move now has.
  std::atomic<uint64_t> last_move{0};

 private:
  void finish_foreign_work();

  Device& device_;
  /// A thread that is out of memory must see what another is in the middle of giving back.
  std::mutex release_mutex_;
  HostRanges host_ranges_;
  Pool device_pool_;
  Pool pinned_pool_;
};

}  // namespace anydev::rt
