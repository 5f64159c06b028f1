// NumPy's habits: assignment, conversion, reshaping and text. Python's tests hold the values of
// every conversion against NumPy's.
#include <cmath>
#include <numeric>

#include "support/support.h"

namespace anydev::test {
namespace {

Tensor ascending(const Device& dev, Shape shape) {
  const Tensor tensor = dev.empty(shape, ANYDEV_U32);
  Words values(tensor.size());
  std::iota(values.begin(), values.end(), 0);
  tensor.write(values);
  return tensor;
}

DEVICE_TEST("conversions round once, keep subnormals, wrap and saturate", "[assign]") {
  const Tensor reals = dev.array(
      std::array<double, 7>{1 + 0x1p-11 + 0x1p-40, -0.0, 0x1.8p-24, 65520, -1e300, 0x1p-149, NAN});
  CHECK(reals.astype(ANYDEV_F16).view(ANYDEV_U16, 7).to_vector<uint16_t>() ==
        std::vector<uint16_t>{0x3c01, 0x8000, 2, 0x7c00, 0xfc00, 0, 0x7e00});
  CHECK(reals.astype(ANYDEV_I16).to_vector<int16_t>() ==
        std::vector<int16_t>{1, 0, 0, INT16_MAX, INT16_MIN, 0, 0});
  CHECK_SAME(bytes_of(reals.astype(ANYDEV_BOOL)), Bytes{1, 0, 1, 1, 1, 1, 1});
  CHECK(reals[5].astype(ANYDEV_F32).astype(ANYDEV_F64).item<double>() == 0x1p-149);

  const Tensor whole = dev.array(std::array<int64_t, 3>{-1, 300, (1LL << 60) + (1LL << 36) + 1});
  CHECK_SAME(bytes_of(whole.astype(ANYDEV_U8)), Bytes{255, 44, 1});
  CHECK(whole.astype(ANYDEV_F32).to_vector<float>() ==
        std::vector<float>{-1, 300, 0x1p60F + 0x1p37F});
}

DEVICE_TEST("a conversion spares its neighbours, by either kernel", "[assign]") {
  // A capture of so many elements takes the kernel for the two types, and the other for the last.
  for (const int64_t count :
       {int64_t{3}, dev.limits().memory_bytes > kMiB ? scaled(dev, 4099, 5) : 5}) {
    const Stream stream = dev.stream();
    const Tensor source = ascending(dev, count);
    Bytes expected(count + 8, 0xee);
    const Tensor bytes = dev.array(expected);
    const Graph graph = stream.capture([&] { bytes.slice(5, count + 5).assign(source, stream); });
    CHECK(graph.info().node_count == 1);
    CHECK_SAME(bytes_of(bytes), expected);
    graph.launch(stream);
    std::iota(expected.begin() + 5, expected.end() - 3, 0);
    CHECK_SAME(bytes_of(bytes), expected);
  }
}

DEVICE_TEST("assignment broadcasts, fills views, and reads before it writes", "[assign]") {
  const Stream stream = dev.stream();
  for (const bool captures : {false, true}) {
    CAPTURE(captures);
    const Tensor grid = ascending(dev, {3, 2});
    const Tensor flat = grid.reshape(-1);
    Tensor columns;
    const auto work = [&] {
      flat.slice(1, 6).assign(flat.slice(0, 5), stream);
      columns = grid.transpose().reshape(6, stream);
      grid.slice(1, 3).assign(std::array{7.9, 8.1}, stream);
      grid.transpose()[0].assign(5U, stream);
    };
    if (captures) {
      stream.capture(work).launch(stream);
    } else {
      work();
    }
    CHECK_SAME(words_of(columns), Words{0, 1, 3, 0, 2, 4});
    CHECK_SAME(words_of(grid), Words{5, 0, 5, 8, 5, 8});
  }
}

DEVICE_TEST("a captured broadcast takes few commands, even with no kernel", "[assign]") {
  const Stream stream = dev.stream();
  const Tensor rows = dev.zeros({100, 3}, ANYDEV_U32);
  const Tensor row = ascending(dev, 3);
  const Graph graph = stream.capture([&] { rows.assign(row, stream); });
  CHECK(graph.info().command_count <= 8);
  graph.launch(stream);
  for (const uint32_t column : {0, 1, 2}) CHECK_ALL(rows.transpose()[column], column);
}

DEVICE_TEST("a bad assignment or shape is refused", "[assign][errors]") {
  const Tensor grid = filled(dev, 6, 1).reshape({2, -1});
  CHECK_INVALID(grid.assign(filled(dev, 2, 2)), "broadcast");
  CHECK_INVALID(grid.read_only_view().assign(2U), "read-only");
  CHECK_INVALID(grid.transpose().fill("12345678", 8), "gaps");
  CHECK_ERROR(grid.astype(ANYDEV_DTYPE(5, 64, 1)), kUnsupported, "complex64");
  CHECK_INVALID(grid.reshape({4, -1}), "6 elements");
  CHECK_INVALID(grid.reshape({-1, -1}), "more than one");
  CHECK_INVALID(grid.reshape({-2, -3}), "negative");
  CHECK_INVALID(grid.item<uint32_t>(), "1 element");
  CHECK_ALL(grid, 1);
}

DEVICE_TEST("a tensor's text shows its elements, unless they are held up", "[assign]") {
  const Stream stream = dev.stream();
  const Tensor grid = ascending(dev, {2, 6});
  CHECK(eventually([&] { return !grid.to_text().empty(); }));
  Gate gate(stream);
  grid[0].fill(9U, stream);
  CHECK(grid.to_text().empty());
  gate.open();
  stream.synchronize();
  CHECK(eventually(
      [&] { return grid.transpose().slice(3, 5).to_text() == "[[ 9,  9],\n [ 9, 10]]"; }));
}

}  // namespace
}  // namespace anydev::test
