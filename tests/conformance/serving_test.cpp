// What a server asks: free memory, priorities, and tensors that grow, are shared or are pinned.
// tests/python/test_serving.py has more cases with two processes.
#include <future>
#include <numeric>

#include "support/support.h"

namespace anydev::test {
namespace {

Words counting(size_t count) {
  Words words(count);
  std::iota(words.begin(), words.end(), 1U);
  return words;
}

DEVICE_TEST("free memory keeps within the device and the limit", "[serving]") {
  dev.trim();
  const anydev_memory_stats before = dev.memory_stats();
  CHECK(before.free > 0);
  CHECK(before.free <= dev.limits().memory_bytes - before.reserved);
  const ScopedLimit limit(dev, before.reserved + 64 * kKiB);
  CHECK(dev.memory_stats().free == 64 * kKiB);
  const Tensor held = dev.empty(16 * kKiB, ANYDEV_U8);
  const anydev_memory_stats after = dev.memory_stats();
  CHECK(after.free == after.limit - after.reserved);
}

DEVICE_TEST("streams of every priority run in order, and wait for each other", "[serving]") {
  const Tensor y = filled(dev, kBlock, 1);
  const Stream low = dev.stream(Priority::kLow);
  const Stream high = dev.stream(Priority::kHigh);
  step(low, y, 1);
  high.wait(low.record());
  step(high, y, 2);
  low.wait(high.record());
  step(low, y, 3);
  CHECK_ALL(y, 45);
  CHECK_INVALID(dev.stream(static_cast<Priority>(2)), "priority");
}

DEVICE_TEST("a reserved tensor grows under its views and graphs", "[serving]") {
  const bool has_pages = dev.has("virtual_memory");
  const int64_t width = std::max<int64_t>(kBlock, view_step(dev) / 4);
  const int64_t rows = has_pages ? 2 * kMiB / width : 4;
  const Stream stream = dev.stream();
  const uint64_t before = dev.memory_stats().in_use;
  const Tensor cache = dev.reserve({rows, width}, ANYDEV_U32);
  const Tensor first = cache[0];
  const Tensor last = cache[rows - 1];
  const Tensor::Native place = cache.native();
  CHECK(cache.committed() == 0);
  CHECK(dev.memory_stats().in_use == before + (has_pages ? 0 : cache.nbytes()));

  const Graph later = stream.capture([&] { step(stream, last, 2); });
  cache.commit(1);
  first.fill(1U, stream);
  const Graph whole =
      stream.capture([&] { kernels(dev).step.launch(stream, cover(width), cache, 1, width); });
  whole.launch(stream);
  stream.synchronize();
  if (has_pages) CHECK(dev.memory_stats().in_use <= before + 2 * kMiB);
  {
    Tensor other = dev.reserve(1, ANYDEV_U8);
    other.commit(1);
    // Neither growing nor releasing waits for the device.
    const Gate gate(stream);
    cache.commit(rows);
    other = {};
    CHECK_FALSE(gate.is_open());
  }
  cache.commit(1);
  CHECK(cache.committed() == static_cast<uint64_t>(rows));
  CHECK(dev.memory_stats().in_use == before + cache.nbytes());
  CHECK(cache.native().handle == place.handle);

  cache.slice(1, rows).fill(5U, stream);
  whole.launch(stream);
  later.launch(stream);
  CHECK_ALL(first, 13);
  CHECK_ALL(cache.slice(1, rows - 1), 5);
  CHECK_ALL(last, 17);
}

DEVICE_TEST("rows that are not committed are refused", "[serving]") {
  const Stream stream = dev.stream();
  const Tensor cache = dev.reserve({4, kBlock}, ANYDEV_U32);
  const Tensor other = filled(dev, 4 * kBlock, 1);
  const Tensor column = cache.strided_view(ANYDEV_U32, {4}, {kBlock});
  cache.slice(1, 4).commit(2);
  CHECK(cache.committed() == 3);
  cache[0].fill(2U, stream);
  CHECK_INVALID(cache.fill(1U), "committed");
  CHECK_INVALID(cache.fill("12345678", 8, stream), "committed");
  CHECK_ALL(cache[0], 2);
  if (view_step(dev) <= 4 * int64_t{kBlock}) CHECK_INVALID(step(stream, cache[3], 1), "committed");
  CHECK_INVALID(cache.copy_from(other), "committed");
  CHECK_INVALID(other.copy_from(cache), "committed");
  CHECK_INVALID(other.slice(0, 4).copy_from(column), "committed");
  CHECK_INVALID(cache[3].write(Words(kBlock)), "committed");
  CHECK_INVALID(words_of(cache), "committed");
  CHECK_INVALID(words_of(column), "committed");
  CHECK_INVALID(cache.to(device("cpu")), "committed");
  CHECK_INVALID(cache.map(), "committed");
  CHECK_INVALID(stream.capture([&] { cache.fill(1U, stream); }), "committed");
  const Graph graph = stream.capture([&] { other.fill(1U, stream); });
  CHECK_INVALID(graph.rebind(other, cache), "committed");

  CHECK_INVALID(cache.commit(5), "5 rows");
  CHECK_INVALID(column.commit(1), "contiguous");
  CHECK_INVALID(other.commit(1), "reserve");
  CHECK_INVALID(dev.reserve({}, ANYDEV_U32), "no rows");
  CHECK_ERROR(dev.reserve({int64_t{1} << 50U}, ANYDEV_U8), kOutOfMemory, "at most");
}

DEVICE_TEST("a commit past the limit loses nothing", "[serving]") {
  SKIP_WITHOUT("virtual_memory");
  const Tensor cache = dev.reserve({32, kMiB / 4}, ANYDEV_U32);
  cache.commit(1);
  cache[0].fill(3U);
  dev.trim();
  {
    const ScopedLimit limit(dev, dev.memory_stats().reserved + 4 * kMiB);
    CHECK_ERROR(cache.commit(7), kOutOfMemory, "limit");
    CHECK(cache.committed() == 1);
    cache.commit(4);
  }
  cache.commit(7);
  CHECK_ALL(cache[0], 3);
}

DEVICE_TEST("a shared tensor keeps its views, calls and graphs, and its neighbours", "[serving]") {
  const Tensor below = filled(dev, kBlock, 8);
  const Tensor y = filled(dev, 2 * kBlock, 1);
  const Tensor above = filled(dev, kBlock, 9);
  if (!dev.has("shared_across_processes")) {
    CHECK_ERROR(y.share(), kUnsupported, "shared_across_processes");
    return;
  }
  const Stream stream = dev.stream();
  const Call call = kernels(dev).step.bind(cover(y.size()), y, 2, 2 * kBlock);
  const Graph graph = stream.capture([&] { step(stream, y, 1); });
  graph.launch(stream);
  const uint64_t before = dev.memory_stats().in_use;

  const std::vector<std::byte> handle = y.slice(kBlock, 2 * kBlock).read_only_view().share();
  const Tensor half = dev.open_shared(handle);
  const Tensor all = dev.open_shared(dev.open_shared(y.share()).share());
  CHECK(dev.memory_stats().in_use == before);
  CHECK((half.read_only() && !all.read_only() && half.size() == kBlock));
  CHECK_ALL(half, 4);
  const Tensor in_its_place = filled(dev, 2 * kBlock, 7);
  graph.launch(stream);
  call(stream);
  stream.synchronize();
  CHECK_ALL(all, 41);
  step(stream, all, 0);
  stream.synchronize();
  CHECK_ALL(y, 123);
  CHECK_ALL(below, 8);
  CHECK_ALL(above, 9);
  CHECK_ALL(in_its_place, 7);
}

/// `first` and `second` are the same 2 * kBlock words. Returns what they then hold.
Words mirror_and_step(const Tensor& first, const Tensor& second) {
  const Words words = counting(2 * kBlock);
  first.write(words);
  const Stream stream = first.device().stream();
  Gate gate(stream);
  gate.open_soon();
  first.strided_view(ANYDEV_U32, {2 * kBlock}, {-1}, 4 * (2 * kBlock - 1)).assign(second, stream);
  step(stream, second, 0);
  Words expected(words.rbegin(), words.rend());
  for (uint32_t& word : expected) word *= 3;
  expect(words_of(first) == expected, "two tensors of one shared memory are ordered as views");
  return expected;
}

const Scenario kOpensTwice("serving-opens-twice", [](const std::string& label) {
  const std::string handle = read_file(get_variable("ANYDEV_TEST_HANDLE").value());
  const Device dev = device(label);
  const Tensor opened = dev.open_shared(std::as_bytes(std::span(handle)));
  expect(words_of(opened) == Words(2 * kBlock, 1), "it has what the other process wrote");
  mirror_and_step(opened, dev.open_shared(opened.share()));
  mirror_and_step(dev.open_shared(std::as_bytes(std::span(handle))), opened);
});

DEVICE_TEST("within a process, tensors of one shared memory are views", "[serving]") {
  SKIP_WITHOUT("shared_across_processes");
  const Tensor y = filled(dev, 2 * kBlock, 0);
  const std::vector<std::byte> handle = y.share();
  const Words expected = mirror_and_step(y, dev.open_shared(handle));

  y.fill(1U);
  dev.synchronize();
  const TemporaryFolder folder;
  const ScopedVariable file(
      "ANYDEV_TEST_HANDLE",
      folder.write("handle", {reinterpret_cast<const char*>(handle.data()), handle.size()}));
  CHECK_SCENARIO(kOpensTwice);
  CHECK_SAME(words_of(y), expected);
}

DEVICE_TEST("a handle is opened while its tensor is released", "[serving]") {
  SKIP_WITHOUT("shared_across_processes");
  const uint64_t before = dev.memory_stats().in_use;
  for (uint32_t round = 0; round < 16; ++round) {
    Tensor y = filled(dev, kBlock, round);
    const std::vector<std::byte> handle = y.share();
    std::future<Tensor> opening =
        std::async(std::launch::async, [&] { return dev.open_shared(handle); });
    opening.wait_for(std::chrono::microseconds(20 * round));
    y = {};
    try {
      const Tensor opened = opening.get();
      CHECK_ALL(opened, round);
    } catch (const Error& error) {
      CHECK(mentions(error.what(), "stale"));
    }
  }
  CHECK(dev.memory_stats().in_use == before);
}

DEVICE_TEST("the first share loses no work of another thread", "[serving]") {
  SKIP_WITHOUT("shared_across_processes");
  const Tensor y = filled(dev, kBlock, 1);
  const Stream stream = dev.stream();
  Gate first(stream);
  y.fill(2U, stream);
  std::future<void> sharing = std::async(std::launch::async, [&] { y.share(); });
  CHECK(sharing.wait_for(kMoment) == std::future_status::timeout);
  Gate second(stream);
  y.fill(3U, stream);
  first.open();
  // If it began late, it waits for both fills.
  const bool has_ended = sharing.wait_for(kMoment) == std::future_status::ready;
  second.open();
  sharing.wait();
  if (has_ended) CHECK_INVALID(sharing.get(), "another thread");
  CHECK_ALL(dev.open_shared(y.share()), 3);
}

DEVICE_TEST("handles that are stale, damaged or of another device are refused", "[serving]") {
  SKIP_WITHOUT("shared_across_processes");
  Tensor y = filled(dev, kBlock, 1);
  std::vector<std::byte> handle = y.share();
  Tensor opened = dev.open_shared(handle);
  for (size_t i = 0; i < handle.size(); i += 5) {
    CHECK_INVALID(dev.open_shared(std::span(handle).first(i)), "damaged");
    handle[i] ^= std::byte{1} << (i % 8);
    CHECK_INVALID(dev.open_shared(handle), "damaged");
    handle[i] ^= std::byte{1} << (i % 8);
  }
  for (const Device& other : all_devices()) {
    if (other != dev) CHECK_INVALID(other.open_shared(handle), "another device");
  }
  y = {};
  y = filled(dev, kBlock, 2);
  y.share();
  CHECK_ALL(opened, 1);
  CHECK_ALL(dev.open_shared(handle), 1);
  opened = {};
  dev.synchronize();
  CHECK_INVALID(dev.open_shared(handle), "stale");
  CHECK(dev.open_shared(dev.empty({0, 3}, ANYDEV_U8).share()).shape()[1] == 3);

  const Tensor lent = filled(dev, kBlock, 1);
  lent.native();
  CHECK_INVALID(lent.share(), "address");
  CHECK_INVALID(dev.pinned(1, ANYDEV_U8).share(), "pinned");
  CHECK_INVALID(dev.reserve(1, ANYDEV_U8).share(), "reserved");
  if (!dev.has("native_capture")) return;
  const Tensor recorded = filled(dev, kBlock, 1);
  dev.graph().add_native([](void*) {}, std::array{recorded.use(ANYDEV_ACCESS_WRITE)});
  CHECK_INVALID(recorded.share(), "address");
}

DEVICE_TEST("the caller's memory is pinned at any address, twice, and overlapping", "[serving]") {
  const Stream stream = dev.stream();
  const Words expected = counting(3000);
  Words host = expected;
  const auto pin = [&](int64_t begin, int64_t end) {
    return dev.pin(&host[begin], end - begin, ANYDEV_U32);
  };
  const Tensor y = dev.empty(1000, ANYDEV_U32);
  {
    Tensor first = pin(1, 2001);
    const Tensor again = pin(1, 2001);
    const Tensor within = pin(501, 1501);
    const Tensor across = pin(1500, 2500);
    const Tensor beside = pin(2500, 2999);
    CHECK((first.pinned() && first.map() == &host[1]));
    first = {};
    y.copy_from(across, stream);
    CHECK_SAME(words_of(y), Words(&expected[1500], &expected[2500]));
    step(stream, y, 0);
    within.copy_from(y, stream);
    CHECK(words_of(again)[500] == 3 * expected[1500]);
    beside.fill(7U, stream);
    y.slice(0, 4).copy_from(beside.strided_view(ANYDEV_U32, {4}, {3}), stream);
    CHECK_ALL(y.slice(0, 4), 7);
  }
  dev.synchronize();
  CHECK((host[0] == 1 && host[500] == 501 && host[501] == 4503 && host[2998] == 7 &&
         host[2999] == 3000));
}

DEVICE_TEST("a pinned file is copied, and kept until its last use", "[serving]") {
  const TemporaryFolder folder;
  const Words words = counting(2048);
  const std::string path =
      folder.write("weights", {reinterpret_cast<const char*>(words.data()), 8192});
  const std::shared_ptr<uint8_t> mapping = map_read_only(path, 8192);
  uint8_t* const bytes = mapping.get();
  CHECK_INVALID(dev.pin(bytes, 8192, ANYDEV_U8), "read-only");
  CHECK_INVALID(dev.pin(nullptr, 1, ANYDEV_U8), "null");
  CHECK_INVALID(dev.pin(reinterpret_cast<void*>(64), 1, ANYDEV_U8), "not all host memory");

  std::atomic<int> deletions{0};
  const Tensor y = dev.empty(8000, ANYDEV_U8);
  {
    Tensor pinned = dev.pin(
        bytes + 3, 8000, ANYDEV_U8, ANYDEV_TENSOR_READ_ONLY,
        [](void* count) { ++*static_cast<std::atomic<int>*>(count); }, &deletions);
    CHECK_INVALID(pinned.copy_from(y), "read-only");
    y.copy_from(pinned);
    CHECK(deletions == 0);
    y.query(kPatience);
    // Releasing it waits for no other work.
    const Gate gate(dev.default_stream());
    pinned = {};
    CHECK_FALSE(gate.is_open());
  }
  CHECK_SAME(bytes_of(y), Bytes(bytes + 3, bytes + 8003));
  dev.synchronize();
  CHECK(deletions == 1);
}

DEVICE_TEST("graphs and kernels take pinned memory that the driver has", "[serving]") {
  const Stream stream = dev.stream();
  alignas(4096) static std::array<uint32_t, kBlock> host;
  // A pin with no deleter has left the driver once it is released, though the device is busy.
  Tensor part = dev.pin(host.data(), 1, ANYDEV_U32);
  Gate gate(stream);
  gate.open_soon();
  part = {};
  const Tensor pinned = dev.pin(host);
  const Tensor y = dev.empty(kBlock, ANYDEV_U32);
  const auto capture = [&] { return stream.capture([&] { y.copy_from(pinned, stream); }); };
  if (!dev.has("host_registration")) {
    CHECK_ERROR(capture(), kUnsupported, "host_registration");
    return;
  }
  const Graph graph = capture();
  host.fill(5);
  if (dev.has("pinned_arguments")) step(stream, pinned, 1);
  graph.launch(stream);
  CHECK_ALL(y, dev.has("pinned_arguments") ? 16 : 5);
}

}  // namespace
}  // namespace anydev::test
