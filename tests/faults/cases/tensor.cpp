#include <dlpack/dlpack.h>

#include "faults/fixture.h"

namespace anydev::faults {

namespace {

/// Beyond what the host zeroes itself, and what one staged copy moves.
constexpr int64_t kLargeCount = 300'000;

void create_tensor(Trial& trial, uint32_t flags, int64_t count) {
  const Work work(trial);
  const auto tensor =
      trial.make<Tensor>(anydev_tensor_create, trial.dev.get(), ANYDEV_U32, &count, 1, flags);
  if ((flags & ANYDEV_TENSOR_ZEROED) == 0) tensor.fill(0U, work.stream);
  EXPECT(holds(tensor, 0));
}

void clone_tensor(Trial& trial, const Device& to) {
  const Work work(trial);
  EXPECT(holds(trial.make<Tensor>(anydev_tensor_clone, work.y.get(), to.get()), 7));
}

template <class Managed, class Import>
void import_tensor(Trial& trial, Import import, Managed managed) {
  Trial::skip_unless(trial.dev.has("borrowed_memory"), "the device cannot borrow memory");
  const Work work(trial);
  const Offered offered(trial);
  const anydev_device_info info = trial.dev.info();
  int64_t count = kCount;
  managed.dl_tensor = {work.y.native().handle,
                       {static_cast<DLDeviceType>(info.dlpack_type), info.index},
                       1,
                       {kDLUInt, 32, 1},
                       &count,
                       nullptr,
                       work.y.native().byte_offset};
  managed.deleter = [](Managed* self) { Offered::deleter(self); };
  EXPECT(holds(trial.make<Tensor>(import, &managed, work.stream.get()), 7));
  EXPECT(Offered::is_deleted_once(trial.dev));
}

template <class Managed>
void export_tensor(Trial& trial,
                   anydev_error* (*function)(anydev_tensor*, anydev_stream*, uint32_t, Managed**),
                   bool has_consumer) {
  const Work work(trial);
  const Stream consumer = has_consumer ? trial.dev.stream() : Stream();
  Managed* managed = nullptr;
  trial.unchanged.emplace_back([&] { EXPECT(managed == nullptr); });
  trial.call(function, work.y.get(), consumer.get(), 0, &managed);
  EXPECT(managed->dl_tensor.shape[0] == kCount);
  work.x.copy_from(work.y, consumer);
  managed->deleter(managed);
  EXPECT(holds(work.x, 7));
}

void read_tensor(Trial& trial, int64_t count) {
  const Stream stream = trial.dev.stream();
  const Tensor tensor = filled(trial.dev, stream, 3, 0, count);
  Words host(count);
  trial.call(anydev_tensor_read, tensor.get(), host.data(), tensor.nbytes());
  EXPECT(host == Words(count, 3));
}

void write_tensor(Trial& trial, int64_t count) {
  const Stream stream = trial.dev.stream();
  const Tensor tensor = filled(trial.dev, stream, 1, 0, count);
  trial.call(anydev_tensor_write, tensor.get(), Words(count, 3).data(), tensor.nbytes());
  EXPECT(holds(tensor, 3));
}

}  // namespace

SWEEP_AS(anydev_tensor_create, "opening the device", kFirstUse) {
  EXPECT(holds(trial.make<Tensor>(anydev_tensor_create, trial.dev.get(), ANYDEV_U32, &kLargeCount,
                                  1, ANYDEV_TENSOR_ZEROED),
               0));
}
SWEEP(anydev_tensor_create) { create_tensor(trial, 0, kCount); }
SWEEP_AS(anydev_tensor_create, "pinned", 0) { create_tensor(trial, ANYDEV_TENSOR_PINNED, kCount); }
SWEEP_AS(anydev_tensor_create, "zeroed", 0) { create_tensor(trial, ANYDEV_TENSOR_ZEROED, kCount); }
SWEEP_AS(anydev_tensor_create, "large and zeroed", 0) {
  create_tensor(trial, ANYDEV_TENSOR_ZEROED, kLargeCount);
}

SWEEP_AS(anydev_tensor_create, "from memory that two streams still use", 0) {
  const Work work(trial);
  const Stream other = trial.dev.stream();
  other.wait(work.stream.record());
  work.x.copy_from(work.y, other);
  trial.unchanged = {[&] { EXPECT(holds(work.x, 7)); }};
  {
    const Tensor freed = filled(trial.dev, work.stream, 1, 0, 4 * kCount);
    other.wait(work.stream.record());
    freed.fill(2U, other);
  }
  EXPECT(holds(trial.make<Tensor>(anydev_tensor_create, trial.dev.get(), ANYDEV_U32, kShape.data(),
                                  1, ANYDEV_TENSOR_ZEROED),
               0));
}

SWEEP(anydev_tensor_view) {
  const Work work(trial);
  const std::array<int64_t, 8> shape{2, 2, 2, 2, 2, 2, 2, 1};
  EXPECT(holds(trial.make<Tensor>(anydev_tensor_view, work.y.get(), ANYDEV_U32, shape.data(),
                                  nullptr, 8, 4, 0),
               7));
}

SWEEP(anydev_tensor_wrap) {
  Trial::skip_unless(trial.dev.has("borrowed_memory"), "the device cannot borrow memory");
  const Work work(trial);
  const Offered offered(trial);
  const auto [handle, offset] = work.y.native();
  const auto count = static_cast<int64_t>(offset / 4 + kCount);
  EXPECT(holds(trial
                   .make<Tensor>(anydev_tensor_wrap, trial.dev.get(), handle, ANYDEV_U32, &count, 1,
                                 0, &Offered::deleter, nullptr)
                   .slice(count - kCount, count),
               7));
  EXPECT(Offered::is_deleted_once(trial.dev));
}

SWEEP(anydev_tensor_clone) { clone_tensor(trial, trial.dev); }
SWEEP_AS(anydev_tensor_clone, "to the CPU", 0) { clone_tensor(trial, device("cpu")); }

SWEEP(anydev_tensor_get_info) {
  const Work work(trial);
  EXPECT(trial.describe<anydev_tensor_info>(anydev_tensor_get_info, work.y.get()).nbytes == kBytes);
}

SWEEP(anydev_tensor_reshape) {
  const Work work(trial);
  const Tensor columns = work.y.view(ANYDEV_U32, {2, 2}).transpose();
  const int64_t flat = -1;
  anydev_tensor* made = nullptr;
  trial.call(anydev_tensor_reshape, columns.get(), &flat, 1, work.stream.get(), &made, nullptr);
  EXPECT(holds(Tensor(made), 7));
}

SWEEP(anydev_tensor_to_text) {
  const Work work(trial);
  const Tensor first = work.y[0];
  work.stream.synchronize();
  std::array<char, 4> text{};
  uint64_t length = 0;
  trial.call(anydev_tensor_to_text, first.get(), text.data(), text.size(), &length);
  EXPECT(std::string_view(text.data()) == "7");
}

SWEEP(anydev_assign) {
  const Work work(trial);
  const Tensor wide = work.y.slice(0, 1).astype(ANYDEV_U64, work.stream);
  // It takes several commands, so a failure may leave a part written.
  const Tensor pair = filled(trial.dev, work.stream, 0, 0, 2);
  trial.call(anydev_assign, pair.get(), wide.get(), work.stream.get(), nullptr);
  EXPECT(holds(pair, 7));
}

SWEEP(anydev_tensor_native) {
  const Work work(trial);
  void* native = nullptr;
  uint64_t offset = 0;
  trial.call(anydev_tensor_native, work.y.get(), &native, &offset);
  EXPECT(native != nullptr && holds(work.y, 7));
}

SWEEP(anydev_tensor_address) {
  Trial::skip_unless(trial.dev.has("addresses"), "the device has no addresses");
  const Work work(trial);
  const Stream other = trial.dev.stream();
  void* address = nullptr;
  trial.call(anydev_tensor_address, work.y.get(), other.get(), &address);
  EXPECT(address != nullptr && holds(work.y, 7));
}

SWEEP(anydev_tensor_map) {
  const Work work(trial);
  const Tensor pinned = trial.dev.pinned(kCount, ANYDEV_U32);
  pinned.copy_from(work.y, work.stream);
  void* pointer = nullptr;
  trial.call(anydev_tensor_map, pinned.get(), &pointer);
  EXPECT(static_cast<uint32_t*>(pointer)[kCount - 1] == 7);
}

SWEEP(anydev_tensor_read) { read_tensor(trial, kCount); }
SWEEP_AS(anydev_tensor_read, "in pieces", kThreaded) { read_tensor(trial, kLargeCount); }
SWEEP_AS(anydev_tensor_read, "with gaps", 0) {
  const Work work(trial);
  const Tensor even = work.y.strided_view(ANYDEV_U32, kCount / 2, 2);
  Words host(kCount / 2);
  trial.call(anydev_tensor_read, even.get(), host.data(), even.nbytes());
  EXPECT(host == Words(kCount / 2, 7));
}

SWEEP_AS(anydev_tensor_write, "the first", kFirstUse) { write_tensor(trial, kCount); }
SWEEP(anydev_tensor_write) { write_tensor(trial, kCount); }
SWEEP_AS(anydev_tensor_write, "in pieces", kThreaded) { write_tensor(trial, kLargeCount); }

SWEEP(anydev_tensor_from_dlpack) {
  DLManagedTensorVersioned managed{};
  managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  import_tensor(trial, anydev_tensor_from_dlpack, managed);
}
SWEEP(anydev_tensor_from_dlpack_legacy) {
  import_tensor(trial, anydev_tensor_from_dlpack_legacy, DLManagedTensor{});
}
SWEEP(anydev_tensor_to_dlpack) { export_tensor(trial, anydev_tensor_to_dlpack, true); }
SWEEP(anydev_tensor_to_dlpack_legacy) {
  export_tensor(trial, anydev_tensor_to_dlpack_legacy, false);
}

}  // namespace anydev::faults
