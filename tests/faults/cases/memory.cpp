#include "faults/fixture.h"
#include "faults/sharer.h"

namespace anydev::faults {

namespace {

/// The thread and the socket that hand descriptors over stay, once they are there.
void prepare_to_share(const Trial& trial) {
  Trial::skip_unless(trial.dev.has("shared_across_processes"), "the device cannot share memory");
  trial.dev.empty(1, ANYDEV_U8).share();
}

}  // namespace

SWEEP(anydev_stream_create_with_priority) {
  const auto stream =
      trial.make<Stream>(anydev_stream_create_with_priority, trial.dev.get(), ANYDEV_PRIORITY_HIGH);
  EXPECT(holds(filled(trial.dev, stream, 3), 3));
}

SWEEP(anydev_tensor_pin) {
  const Offered offered(trial);
  Words host(kCount, 3);
  {
    const Tensor copy = trial.dev.empty(kCount, ANYDEV_U32);
    copy.copy_from(trial.make<Tensor>(anydev_tensor_pin, trial.dev.get(), host.data(), ANYDEV_U32,
                                      kShape.data(), 1, 0, Offered::deleter, nullptr));
    EXPECT(holds(copy, 3));
  }
  EXPECT(Offered::is_deleted_once(trial.dev));
}

SWEEP(anydev_tensor_reserve) {
  const auto cache =
      trial.make<Tensor>(anydev_tensor_reserve, trial.dev.get(), ANYDEV_U32, kShape.data(), 1);
  cache.commit(kCount);
  cache.fill(3U);
  EXPECT(holds(cache, 3));
}

SWEEP(anydev_tensor_commit) {
  // Past the first page, where there are pages.
  const int64_t rows = trial.dev.has("virtual_memory") ? 1 << 20 : 2 * kCount;
  const Tensor cache = trial.dev.reserve(rows, ANYDEV_U32);
  const Tensor first = cache.slice(0, kCount);
  const Tensor last = cache.slice(rows - kCount, rows);
  cache.commit(kCount);
  first.fill(3U);
  trial.unchanged.emplace_back([&] { EXPECT(cache.committed() == kCount && holds(first, 3)); });
  trial.call(anydev_tensor_commit, cache.get(), rows, nullptr);
  last.copy_from(first);
  EXPECT(holds(last, 3));
}

SWEEP(anydev_tensor_share) {
  prepare_to_share(trial);
  const Work work(trial);
  std::array<std::byte, ANYDEV_MAX_SHARE_BYTES> handle{};
  uint64_t size = 0;
  trial.call(anydev_tensor_share, work.y.get(), handle.data(), handle.size(), &size);
  EXPECT(holds(trial.dev.open_shared(std::span(handle).first(size)), 7));
}

SWEEP(anydev_tensor_open_shared) {
  prepare_to_share(trial);
  static const std::vector<std::byte> handle = shared_by_another_process(trial.label);
  EXPECT(holds(
      trial.make<Tensor>(anydev_tensor_open_shared, trial.dev.get(), handle.data(), handle.size()),
      7));
}

}  // namespace anydev::faults
