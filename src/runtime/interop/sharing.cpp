// Only a block that holds nothing else is ever shared. The system then counts its users, so no
// process sees another's neighbours, and no pool reuses what another process has.
#include "runtime/interop/sharing.h"

#include <random>

#include "kit/driver_call.h"
#include "runtime/interop/share_handle.h"
#include "runtime/memory/device_memory.h"
#include "runtime/stream/own_streams.h"
#include "runtime/timeline/timelines.h"
#include "runtime/transfer/host_transfer.h"

namespace anydev::rt {
namespace {

constexpr const char* kSharing = "sharing a tensor with another process";

std::string identity_across_processes(const Device& device) {
  return text("{} device {}", device.backend().name,
              device.uuid_text().empty() ? text("{} ({})", device.index(), device.info().name)
                                         : device.uuid_text());
}

/// Throws unless the tensor's memory is shared, or can move.
Range& range_to_share(const Tensor& tensor) {
  Buffer& buffer = *tensor.buffer();
  auto* const range = dynamic_cast<Range*>(&buffer);
  const char* const fault = buffer.is_pinned      ? "it is pinned host memory"
                            : buffer.is_workspace ? "it is workspace"
                            : range == nullptr    ? "its memory is another library's"
                            : buffer.state == Buffer::State::kLimited
                                ? "it is reserved, and may grow"
                                : nullptr;
  if (fault != nullptr) invalid("cannot share the {}: {}; share a copy", tensor, fault);
  return *range;
}

void offer(Range& range, const Parcel& parcel) {
  range.block->offer.emplace(Parcel{duplicate(parcel.descriptor.get()), parcel.note});
  // Another process can watch it, as the host can pinned memory.
  range.is_exposed = true;
}

/// It rises whenever work on the buffer is queued on any other timeline.
uint64_t sum_of_ticks(const Buffer& buffer, const Timeline& ignored) {
  uint64_t sum = 0;
  buffer.uses.for_each([&](Point use) { sum += use.timeline != &ignored ? use.tick : 0; });
  return sum;
}

void finish_work_on(Buffer& buffer) {
  wait_for_host(buffer, Uses::kAll);
  buffer.uses.check_writes();
}

void move_to_shared_block(const Tensor& tensor, Range& range) {
  if (range.is_fixed || range.exports != 0) {
    invalid(
        "cannot share the {}: it would move to memory of its own, but {}, or share a copy", tensor,
        range.is_fixed ? "its address has been handed out; share it before that"
                       : "another library has its address through DLPack; drop that tensor first");
  }
  Device& device = range.device();
  Stream& stream = device.streams().get(StreamRole::kTransfer);
  const auto require_no_new_work = [&, ticks = sum_of_ticks(range, stream.timeline())] {
    if (sum_of_ticks(range, stream.timeline()) == ticks) return;
    invalid(
        "cannot share the {}: it would move to memory of its own, but another thread is using it; "
        "share it before that thread starts",
        tensor);
  };
  finish_work_on(range);
  require_no_new_work();

  const DriverCall call;
  const Ref<Range> shared = range.pool.allocate_dedicated(
      range.size, [&] { return device.context().allocate_shared(range.size); });
  std::optional<ExportedMemory> exported = shared->allocation->export_memory();
  if (!exported) fail(Code::kDriverError, "{} did not export its memory", device.label());
  std::random_device random;
  const uint64_t identity = std::uniform_int_distribution<uint64_t>(1)(random);
  offer(*shared, {std::move(exported->descriptor), {exported->size, range.asked_bytes, identity}});

  stream.submit_copy({shared.get(), 0, range.size, Access::kWrite},
                     {&range, 0, range.size, Access::kRead});
  stream.synchronize(kForever);
  require_no_new_work();
  range.pool.move_for_good(range, *shared);
  range.pool.list_shared(range, identity);
}

/// A process has one range for the memory, however its handles came, so that work on it is ordered
/// as on any views of one tensor.
Ref<Range> find_or_import(Device& device, const Parcel& parcel) {
  const DriverCall call;
  Pool& pool = device.memory().pool();
  const auto [memory_bytes, asked_bytes, identity] = parcel.note;
  // No allocation of ours asks for the room that those opened earlier, and lent out, still take.
  if (pool.has_quarantine() && device.timelines().are_idle()) device.memory().drain(kForever);
  const auto lock = lock_interruptibly(device.memory().import_mutex);
  if (Ref<Range> known = pool.find_shared(identity)) return known;

  const uint64_t size = align_up(asked_bytes, pool.granule());
  Ref<Range> range = pool.adopt(
      device.context().open_shared({duplicate(parcel.descriptor.get()), memory_bytes}, size), size);
  range->asked_bytes = asked_bytes;
  offer(*range, parcel);
  pool.list_shared(*range, identity);
  return range;
}

}  // namespace

std::string share_tensor(const Tensor& tensor, uint64_t capacity) {
  Device& device = tensor.device();
  device.require(Feature::kSharedAcrossProcesses, kSharing);
  ShareHandle handle{.device = identity_across_processes(device),
                     .dtype = tensor.dtype(),
                     .is_read_only = tensor.is_read_only(),
                     .offset = tensor.offset(),
                     .shape = {tensor.shape().begin(), tensor.shape().end()},
                     .strides = {tensor.strides().begin(), tensor.strides().end()}};
  if (const size_t size = handle.encode().size(); size > capacity)
    invalid("the handle of the {} takes {} bytes, and there is room for {}", tensor, size,
            capacity);
  if (tensor.nbytes() == 0) return handle.encode();

  Range& range = range_to_share(tensor);
  const auto lock = lock_interruptibly(device.memory().move_mutex);
  range.block->offer ? finish_work_on(*tensor.buffer()) : move_to_shared_block(tensor, range);
  handle.ticket = range.block->offer->ticket();  // NOLINT(*-unchecked-optional-access)
  return handle.encode();
}

Ref<Tensor> open_shared_tensor(Device& device, std::string_view bytes) {
  const ShareHandle handle = ShareHandle::decode(bytes);
  if (const std::string own = identity_across_processes(device); handle.device != own) {
    invalid("cannot open the shared tensor on {}, the {}: it is of another device, the {}",
            device.label(), own, Quoted{handle.device});
  }
  device.require(Feature::kSharedAcrossProcesses, kSharing);
  const Layout layout{handle.dtype, handle.shape, handle.strides.data()};
  Ref<Tensor> tensor =
      Tensor::describe(device, layout, handle.is_read_only ? ANYDEV_TENSOR_READ_ONLY : 0);
  if (tensor->nbytes() == 0) return tensor;

  const Parcel parcel = fetch(handle.ticket);
  const uint64_t asked_bytes = parcel.note[1];
  const Extent extent = tensor->extent();
  if (handle.offset > asked_bytes || static_cast<uint64_t>(-extent.begin) > handle.offset ||
      static_cast<uint64_t>(extent.end) > asked_bytes - handle.offset) {
    invalid("the shared tensor's handle is damaged: a {} is out of bounds of its memory", *tensor);
  }
  tensor->place(find_or_import(device, parcel), handle.offset);
  return tensor;
}

}  // namespace anydev::rt
