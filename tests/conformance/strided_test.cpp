// Copies to and from tensors with gaps, beside a plain model on the host.
#include <cstring>
#include <numeric>

#include "support/support.h"

namespace anydev::test {
namespace {

using Extents = std::vector<int64_t>;

/// Where a view's elements lie in a buffer of bytes.
struct Strided {
  anydev_dtype dtype;
  int64_t element;
  Extents shape;
  Extents strides;
  /// In bytes.
  int64_t start = 0;
  int64_t end = 0;

  Tensor of(const Tensor& bytes) const { return bytes.strided_view(dtype, shape, strides, start); }
  size_t nbytes() const {
    return std::reduce(shape.begin(), shape.end(), element, std::multiplies());
  }
  /// Visits the place of each element, in row-major order. It is not optimised, and so is plain.
  template <class Visit>
  void walk(const Visit& visit, int64_t place, size_t axis = 0) const {
    const int64_t count = shape[axis];
    const int64_t step = strides[axis] * element;
    const bool is_last = axis + 1 == shape.size();
    for (int64_t i = 0; i < count; ++i, place += step)
      is_last ? visit(place) : walk(visit, place, axis + 1);
  }
  Bytes gather(const Bytes& from) const {
    Bytes rows(nbytes());
    const uint8_t* all = from.data();
    uint8_t* next = rows.data();
    walk([&](int64_t place) { std::memcpy(next, all + place, element), next += element; }, start);
    return rows;
  }
  void scatter(Bytes& to, const Bytes& rows) const {
    uint8_t* all = to.data();
    const uint8_t* next = rows.data();
    walk([&](int64_t place) { std::memcpy(all + place, next, element), next += element; }, start);
  }
};

/// The axes are in any order, stepped, padded and reversed. `repeats` allows strides of 0.
Strided random_layout(Random& random, int64_t element, const Extents& shape, bool repeats) {
  Strided layout{ANYDEV_DTYPE(1, 8, element), element, shape, Extents(shape.size())};
  std::vector<size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  for (size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[random.index(i)]);
  layout.start = random.between(0, 3) * element;
  layout.end = layout.start;
  int64_t stride = random.one_in(3) ? 2 : 1;
  for (const size_t axis : order) {
    if (repeats && random.one_in(8)) continue;
    const bool reversed = random.one_in(4);
    layout.strides[axis] = reversed ? -stride : stride;
    if (reversed) layout.start += (shape[axis] - 1) * stride * element;
    stride *= shape[axis] + (random.one_in(3) ? 1 : 0);
  }
  layout.end += stride * element;
  return layout;
}

Extents random_shape(Random& random, int64_t most_elements) {
  Extents shape(random.one_in(5) ? 7 : random.between(1, 3));
  for (int64_t& count : shape) {
    count = std::min(most_elements, random.between(1, shape.size() > 3 ? 3 : 70));
    most_elements /= count;
  }
  return shape;
}

Tensor bytes_on(const Device& dev, const Bytes& contents, bool pinned = false) {
  const auto size = static_cast<int64_t>(contents.size());
  const Tensor tensor = pinned ? dev.pinned(size, ANYDEV_U8) : dev.empty(size, ANYDEV_U8);
  tensor.write(contents);
  return tensor;
}

DEVICE_TEST("strided copies move their elements and no other byte", "[copy][strided]") {
  const Stream stream = dev.stream();
  for (int seed = 0; seed < scaled(dev, 120, 12); ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const int64_t element = std::array{1, 2, 3, 4, 4, 8, 16}.at(random.index(7));
    const Extents shape = random_shape(random, scaled(dev, 3000, 60));
    const Strided from = random_layout(random, element, shape, true);
    const Strided to = random_layout(random, element, shape, false);
    const Bytes source = random.bytes(from.end);
    Bytes expected = random.bytes(to.end);
    const Tensor source_bytes = bytes_on(dev, source, random.one_in(6));
    const Tensor target_bytes = bytes_on(dev, expected, random.one_in(6));
    const Bytes rows = from.gather(source);
    const auto copy = [&] { to.of(target_bytes).copy_from(from.of(source_bytes), stream); };
    switch (seed % 6) {
      case 0:
        stream.capture(copy).launch(stream);
        break;
      case 1:
        to.of(target_bytes).copy_from(rows.data(), rows.size(), stream);
        break;
      case 2:
        to.of(target_bytes).write(rows.data(), rows.size());
        break;
      default:
        copy();
    }
    to.scatter(expected, rows);
    CHECK_SAME(bytes_of(target_bytes), expected);
    CHECK_SAME(bytes_of(from.of(source_bytes)), rows);
    CHECK_SAME(bytes_of(from.of(source_bytes).to(dev)), rows);
  }
}

DEVICE_TEST("batches of matrices are transposed, in elements of each size", "[copy][strided]") {
  const int64_t side = scaled(dev, 100, 4);
  for (const int64_t element : {1, 2, 4}) {
    for (const int64_t width : {side + 4, side + 1}) {
      CAPTURE(element, width);
      const Strided from{ANYDEV_DTYPE(1, 8, element),
                         element,
                         {2, width, side},
                         {side * width, 1, -width},
                         (side - 1) * width * element};
      const Bytes source = Random(width).bytes(2 * side * width * element);
      const Tensor rows = dev.empty(from.shape, from.dtype);
      rows.copy_from(from.of(bytes_on(dev, source)));
      CHECK_SAME(bytes_of(rows), from.gather(source));
    }
  }
}

DEVICE_TEST("a strided copy within one tensor reads all before it writes", "[copy][strided]") {
  constexpr int64_t kSide = 9;
  const Bytes start = Random(1).bytes(4 * kSide * kSide);
  const Strided rows{ANYDEV_U32, 4, {kSide, kSide}, {kSide, 1}};
  const Strided columns{ANYDEV_U32, 4, {kSide, kSide}, {1, kSide}};
  const Tensor bytes = bytes_on(dev, start);
  rows.of(bytes).copy_from(columns.of(bytes));
  CHECK_SAME(bytes_of(bytes), columns.gather(start));

  const Graph graph = dev.graph();
  graph.add_copy(columns.of(bytes), rows.of(bytes));
  CHECK(graph.info().node_count == 1);
  graph.launch();
  CHECK_SAME(bytes_of(bytes), start);
  const Tensor other = bytes_on(dev, start);
  graph.rebind(bytes, other);
  graph.launch();
  CHECK_SAME(bytes_of(other), columns.gather(start));
}

DEVICE_TEST("a rebind cannot make one run of a copy overwrite what another reads",
            "[graph][strided][errors]") {
  // So few rows are plain copies, of which none would overlap its own source.
  constexpr int64_t kRowBytes = 1024;
  const Strided runs{ANYDEV_U32, 4, {3, 2}, {kRowBytes / 4, 1}};
  const Bytes start = Random(3).bytes(6 * kRowBytes);
  const Tensor all = bytes_on(dev, start);
  const auto rows_from = [&](int64_t row) {
    return all.slice(row * kRowBytes, (row + 3) * kRowBytes);
  };
  const Tensor other = bytes_on(dev, Bytes(3 * kRowBytes));
  const Graph inner = dev.graph();
  inner.add_copy(runs.of(other), runs.of(rows_from(1)));
  const Graph graph = dev.graph();
  graph.add_child(inner);
  CHECK_INVALID(graph.rebind(other, rows_from(2)), "overlap");
  CHECK_INVALID(graph.rebind(other, rows_from(0)), "overlap");

  graph.rebind(rows_from(1), rows_from(0));
  graph.rebind(other, rows_from(3));
  graph.launch();
  CHECK_SAME(runs.gather(bytes_of(rows_from(3))), runs.gather(start));
}

DEVICE_TEST("strided tensors of other shapes or devices copy in row-major order",
            "[copy][strided]") {
  const Bytes source = Random(2).bytes(4 * 60);
  const Strided from{ANYDEV_U32, 4, {5, 6}, {1, 10}};
  const Strided to{ANYDEV_U32, 4, {3, 10}, {20, 2}};
  Bytes expected(source.size());
  to.scatter(expected, from.gather(source));
  for (const Device& other : {dev, all_devices().front()}) {
    for (const auto& [reader, writer] : {std::pair(dev, other), std::pair(other, dev)}) {
      const Tensor target = writer.zeros(4 * 60, ANYDEV_U8);
      to.of(target).copy_from(from.of(bytes_on(reader, source)));
      CHECK_SAME(bytes_of(target), expected);
    }
  }
}

DEVICE_TEST("a destination whose elements overlap is refused", "[copy][strided][errors]") {
  const Tensor base = filled(dev, 8, 1);
  const Tensor rows = filled(dev, 6, 2);
  for (const Extents& strides : {Extents{0, 1}, Extents{2, 1}}) {
    const Tensor view = base.strided_view(ANYDEV_U32, {2, 3}, strides);
    CHECK_INVALID(view.copy_from(rows), "overlap");
    CHECK_INVALID(view.write(Words(6, 2)), "overlap");
  }
  CHECK_ALL(base, 1);
}

DEVICE_TEST("strided elements reach the host and come back with no memory to spare",
            "[copy][strided]") {
  SKIP_IF_SLOW("it reads megabytes of gaps");
  SKIP_WITHOUT_MEMORY(4 * kMiB);
  dev.trim();
  const Tensor matrix = filled(dev, 512 * kKiB, 1);
  const ScopedLimit limit(dev, dev.memory_stats().reserved);
  const Tensor column = matrix.strided_view(ANYDEV_U32, 8, 64 * kKiB);
  column.write(Words(8, 2));
  CHECK_ALL(column, 2);
  CHECK_ALL(matrix.slice(1, 10), 1);
}

DEVICE_TEST("a strided copy is queued behind its stream", "[copy][strided]") {
  const Stream stream = dev.stream();
  const Tensor wide = filled(dev, 64, 1);
  const Tensor even = wide.strided_view(ANYDEV_U32, 32, 2);
  const Tensor narrow = filled(dev, 32, 0);
  narrow.copy_from(even, stream);
  stream.synchronize();
  Gate gate(stream);
  narrow.fill(5U, stream);
  even.copy_from(narrow, stream);
  wide.slice(1, 2).fill(7U, stream);
  narrow.copy_from(wide.strided_view(ANYDEV_U32, 32, 2, 4), stream);
  CHECK(!gate.is_open());
  gate.open();
  CHECK_ALL(even, 5);
  CHECK_ALL(narrow[0], 7);
  CHECK_ALL(narrow.slice(1, 32), 1);
}

DEVICE_TEST("a column of a matrix that is larger than a binding", "[copy][strided][large]") {
  SKIP_IF_SLOW("its memory is small");
  SKIP_WITHOUT_MEMORY(512 * kMiB);
  constexpr int64_t kRows = 5000;
  constexpr int64_t kWidth = 8 * kKiB;
  const Tensor matrix = dev.empty({kRows, kWidth}, ANYDEV_U32);
  const Words values = Random(3).words(kRows);
  const Tensor column = matrix.strided_view(ANYDEV_U32, kRows, kWidth, 4 * 77);
  column.copy_from(dev.array(values));
  CHECK_SAME(words_of(column), values);
  CHECK_ALL(matrix[kRows - 1].slice(77, 78), values.back());
  const uint64_t staged = dev.memory_stats().staging;
  dev.trim();
  CHECK_SAME(words_of(column), values);
  CHECK(dev.memory_stats().staging <= std::min<uint64_t>(staged, 4 * kMiB));
}

}  // namespace
}  // namespace anydev::test
