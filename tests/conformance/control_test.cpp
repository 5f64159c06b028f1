// Loops, conditions and grids that are read on the device.
#include "conformance/graph_shape.h"

namespace anydev::test {
namespace {

/// Counts the threads that run, up to 256, in `y`.
Kernel counter(const Device& dev) {
  return build(dev, {"count", "inout u32* y",
                     "y[(BLOCK(Z) * GRID_SIZE(Y) + BLOCK(Y)) * GRID_SIZE(X) * 64 + i] += 1;"});
}

DEVICE_TEST("a loop runs while its flag is set, and a condition once", "[graph][control]") {
  const Kernel down = build(dev, {"down", "inout u32* left", "if (i == 0) { left[0] -= 1; }"});
  const std::vector<Tensor> t = numbered_tensors(dev, 2);
  const Tensor outer = filled(dev, 1, 0);
  const Tensor inner = filled(dev, 1, 0);
  const Tensor wanted = filled(dev, 1, 0);
  const Stream stream = dev.stream();

  const Graph turn = stream.capture([&] {
    const Workspace scratch = stream.workspace(256);
    const Tensor words = scratch.view(ANYDEV_U32, 64);
    words.copy_from(t[0], stream);
    step(stream, words, 1);
    t[0].copy_from(words, stream);
    down.launch(stream, cover(1), inner);
  });
  const Graph sometimes = dev.graph();
  sometimes.add_launch(kernels(dev).step, cover(64), t[1], 5, 64);
  const Graph round = dev.graph(Order::kExplicit);
  round.add_fill(inner, 2U);
  round.add_while(inner, turn);
  round.add_if(wanted, sometimes);
  round.add_launch(down, cover(1), outer);
  const Graph whole = dev.graph();
  const Node loop = whole.add_while(outer, round);
  whole.add_launch(kernels(dev).step, cover(64), t[0], 0, 64);
  CHECK(shape_of(whole) == "11 commands, 14 edges, path 10");
  CHECK(mentions(whole.to_dot(), "while"));

  const auto run = [&](uint32_t rounds, uint32_t condition) {
    t[0].fill(0U, stream);
    t[1].fill(1U, stream);
    outer.fill(rounds, stream);
    wanted.fill(condition, stream);
    whole.launch(stream);
  };
  run(0, 1);
  CHECK_ALL(t[0], 0);
  CHECK_ALL(t[1], 1);
  run(2, 0x100);
  CHECK_ALL(t[0], 120);
  CHECK_ALL(t[1], 29);
  run(1, 0);
  CHECK_ALL(t[0], 12);
  CHECK_ALL(t[1], 1);

  // An update reaches later launches alone, and no launch waits for the device.
  const Tensor earlier = filled(dev, 64, 0);
  const Stream other = dev.stream();
  {
    // Where other libraries queue work, the launch may wait once anything has been shared.
    Gate gate(stream);
    if (dev.has("borrowed_streams") && !dev.has("native_control")) gate.open_soon();
    run(1, 1);
    earlier.copy_from(t[1], stream);
    other.wait(stream.record());
    step(other, earlier, 0);
    loop.child().node(2).child().node(0).set_arg(1, 6);
  }
  run(1, 1);
  CHECK_ALL(earlier, 24);
  CHECK_ALL(t[1], 9);

  const Tensor always = filled(dev, 1, 1);
  whole.rebind(wanted, always);
  run(1, 0);
  CHECK_ALL(t[1], 9);
}

DEVICE_TEST("a loop reads its flag after every branch of its body", "[graph][control]") {
  const Kernel down = build(dev, {"down", "inout u32* left", "if (i == 0) { left[0] -= 1; }"});
  const Tensor left = filled(dev, 1, 15);
  const Tensor other = filled(dev, 1, 100);
  const Graph body = dev.graph();
  for (int turn = 0; turn < 3; ++turn) body.add_launch(down, cover(1), left);
  body.add_launch(down, cover(1), other);
  const Graph loop = dev.graph();
  loop.add_while(left, body);
  loop.launch();
  CHECK_ALL(left, 0);
  CHECK_ALL(other, 95);
}

DEVICE_TEST("a body may call the host, and be empty", "[graph][control]") {
  const Tensor flag = dev.pinned(1, ANYDEV_U32);
  const Tensor copy = filled(dev, 1, 1);
  uint32_t* const left = flag.map<uint32_t>();
  *left = 3;
  const Graph body = dev.graph();
  body.add_callback([left] { --*left; });
  body.add_copy(copy, flag);
  const Graph graph = dev.graph();
  graph.add_if(copy, dev.graph());
  graph.add_while(copy, body);
  graph.launch();
  CHECK_ALL(copy, 0);
  CHECK(*left == 0);
}

DEVICE_TEST("a launch reads its grid when it runs", "[launch][control]") {
  const Kernel count = counter(dev);
  const Stream stream = dev.stream();
  const Tensor y = filled(dev, 256, 0);
  const Tensor grids = dev.array(Words{9, 2, 1, 2, 1, 1, 1, 0, 7, UINT32_MAX, 1, UINT32_MAX, 1});
  const Tensor grid = filled(dev, 3, 0);
  const auto expect = [&](uint32_t first, uint32_t rest) {
    Words expected(256, rest);
    std::fill_n(expected.begin(), 64, first);
    CHECK_SAME(words_of(y), expected);
  };
  const auto from = [](const Tensor& words) {
    return LaunchConfig{.block = kBlock, .grid_tensor = words.get()};
  };

  count.launch(stream, from(grids.slice(1, 4)), y);
  count.launch(stream, from(grids.slice(4, 7)), y);
  count.launch(stream, from(grids.slice(7, 10)), y);
  expect(2, 1);

  Node node;
  const Graph graph = stream.capture([&] { node = count.bind(from(grid), y)(stream); });
  const auto run = [&](int64_t at) {
    grid.copy_from(grids.slice(at, at + 3), stream);
    graph.launch(stream);
  };
  for (const int64_t at : {1, 7, 4}) run(at);
  expect(4, 2);
  CHECK_INVALID(node.set_grid(1), "tensor");

  const auto check_refusal = [&] {
    CHECK_ERROR(stream.synchronize(), kKernelFailed, "count", "4294967295", "max_grid");
    CHECK_ERROR(y.fill(0U, stream), kKernelFailed, "max_grid");
    stream.reset();
  };
  if (dev.limits().max_grid[1] != UINT32_MAX) {
    run(10);
    check_refusal();
    count.launch(stream, from(grid), y);
    check_refusal();
  }
  graph.rebind(grid, grids.slice(1, 4));
  graph.launch(stream);
  expect(5, 3);
}

DEVICE_TEST("a refused grid ends its loop, and fails its own stream alone", "[graph][control]") {
  SKIP_UNLESS(dev.limits().max_grid[1] != UINT32_MAX, "no grid is past its limit");
  const Tensor flag = filled(dev, 1, 1);
  const Tensor good = filled(dev, 3, 1);
  const Graph body = dev.graph();
  // It leaves 1 * 3 - 3 in the flag.
  body.add_launch(kernels(dev).step, {.block = kBlock, .grid_tensor = good.get()}, flag, 0U - 3U,
                  1);
  const std::array loops{dev.graph(), dev.graph()};
  for (const Graph& loop : loops) {
    loop.add_fill(flag, 1U);
    loop.add_while(flag, body);
  }
  loops[1].rebind(good, dev.array(Words{1, UINT32_MAX, 1}));

  const Stream innocent = dev.stream();
  const Stream own = dev.stream();
  void* const native = dev.has("borrowed_streams") ? own.native() : nullptr;
  const Stream guilty = native != nullptr ? dev.wrap_stream(native) : own;
  loops[0].launch(innocent);
  guilty.wait(innocent.record());
  const auto launch_and_wait = [&] {
    loops[1].launch(guilty);
    guilty.synchronize();
  };
  CHECK_ERROR(launch_and_wait(), kKernelFailed, "max_grid");
  innocent.synchronize();
  guilty.reset();
  loops[0].launch(guilty);
  guilty.synchronize();
  CHECK_ALL(flag, 0);
  if (native != nullptr) CHECK(guilty.native() == native);
}

DEVICE_TEST("flags and grids are checked", "[graph][control]") {
  const Graph graph = dev.graph();
  const Tensor words = filled(dev, 6, 0);
  CHECK_INVALID(graph.add_while(words, dev.graph()), "flag", "1 contiguous u32");
  CHECK_INVALID(graph.add_if(dev.empty(1, ANYDEV_F32), dev.graph()), "flag", "f32");
  CHECK_INVALID(graph.add_if(words.slice(0, 1), graph), "itself");
  CHECK_INVALID(graph.add_if(Tensor(), dev.graph()), "flag");
  CHECK_INVALID(
      kernels(dev).step.launch({.block = kBlock, .grid_tensor = words.get()}, words, 0, 0), "grid",
      "3 contiguous u32");
  const Tensor reserved = dev.reserve(8, ANYDEV_U32);
  CHECK_INVALID(graph.add_if(reserved.slice(7, 8), dev.graph()), "commit");
  CHECK(graph.info().node_count == 0);
}

}  // namespace
}  // namespace anydev::test
