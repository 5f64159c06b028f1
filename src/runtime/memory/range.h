// The pool's pieces: driver blocks, and the ranges that they are split into.
#pragma once

#include "platform/handover.h"
#include "runtime/memory/buffer.h"
#include "runtime/memory/idle_release.h"

namespace anydev::rt {

class Arena;
class Pool;

/// One driver allocation. Destroying it gives the memory back.
class Block final : public Resource {
 public:
  /// It spans `size`, and takes bytes() off `reserved` when it goes.
  Block(Device& device, std::unique_ptr<Allocation> memory, uint64_t size,
        std::atomic<uint64_t>& reserved);
  ~Block() override;
  void dispose() noexcept override;
  bool is_running() const noexcept override { return release_.must_wait(); }

  /// The size of the request that it was made for.
  uint64_t made_for = 0;
  const uint64_t serial = next_serial();
  /// It has one range, and goes to the driver when that is freed.
  bool is_dedicated = false;
  /// For other processes, until then.
  std::optional<Offer> offer;
  /// What every process knows its memory by, or 0.
  uint64_t shared_as = 0;
  std::mutex growth_mutex;

  /// What it counts for in its pool.
  uint64_t bytes() const noexcept { return bytes_; }
  void add_bytes(uint64_t more) noexcept { bytes_ += more; }
  Allocation& memory() const noexcept { return *memory_; }
  Allocation* imported_by(Device& importer);

 private:
  std::unique_ptr<Allocation> memory_;
  uint64_t size_;
  uint64_t bytes_ = 0;
  IdleRelease release_;
  std::atomic<uint64_t>& reserved_;
  std::optional<HostRanges::Entry> listed_;
  std::mutex imports_mutex_;
  std::vector<std::pair<Device*, std::unique_ptr<Allocation>>> imports_;
};

/// A part of a block, in use or free. Its uses stay with it through free, split, merge and reuse.
class Range final : public Buffer {
 public:
  Range(Pool& owner, Arena& home, Block& whole, uint64_t from, uint64_t bytes);

  /// Goes back to the pool, with no driver call.
  void dispose() noexcept override;
  Allocation* imported_by(Device& importer) override { return block->imported_by(importer); }
  /// Exchanges memory, and its uses, with a range of the same size. Neither is free.
  void trade_places(Range& other) noexcept;
  bool is_whole_block() const noexcept { return below == nullptr && above == nullptr; }

  Pool& pool;
  Arena& arena;
  /// The ranges of a block own its one reference together.
  Block* block;
  /// More than `size` only if it is a whole block.
  uint64_t capacity;
  /// Neighbours in the block.
  Range* below = nullptr;
  Range* above = nullptr;
  /// Links in a bin, a cache bucket, the quarantine or the list of shared ranges.
  Range* previous = nullptr;
  Range* next = nullptr;
  /// In a bin, and so ready to merge.
  bool binned = false;
  /// For Tensor::reuse(), which then needs no call of malloc.
  alignas(int64_t) std::array<std::byte, 136> tensor_room;
};

}  // namespace anydev::rt
