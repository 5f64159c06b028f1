// What the CUDA backend proves from PTX, and where it lets kernels start early.
#include "drivers/cuda/simulated.h"

namespace anydev::test {
namespace {

/// The second loads after it has stored, and so keeps its ".nc" and its place.
constexpr const char* kWithPtx = R"(/*PTX
.entry triple(.param .u64 y, .param .u64 x) {
  .reg .b64 a, b; .reg .b32 v;
  ld.param.u64 a, [y]; ld.param.u64 b, [x];
  ld.global.nc.u32 v, [b]; mul.lo.u32 v, v, 3; st.global.u32 [a], v;
}
.entry late_triple(.param .u64 y, .param .u64 x) {
  .reg .b64 a, b; .reg .b32 v;
  ld.param.u64 a, [y]; ld.param.u64 b, [x];
  st.global.u32 [a], 0; ld.global.nc.u32 v, [b]; mul.lo.u32 v, v, 3; st.global.u32 [a], v;
} */
extern "C" __global__ void triple(unsigned* y, const unsigned* x) { *y = *x * 3; }
extern "C" __global__ void late_triple(unsigned* y, const unsigned* x) { *y = *x * 3; })";

constexpr LaunchConfig kOneBlock{.grid = 1, .block = 1};

struct Triples {
  explicit Triples(const Module& module)
      : early(module.kernel("triple", "u32* y, u32* x")),
        late(module.kernel("late_triple", "u32* y, u32* x")) {}

  void expect_edges(int64_t edges, const std::string& what, Action<void> work) const {
    const int64_t before = count_of("cuGraphAddDependencies");
    stream.capture(work).launch(stream);
    expect(count_of("cuGraphAddDependencies") - before == edges,
           what + " has " + std::to_string(edges) + " early edges");
  }
  void expect_launches(int64_t launches, const std::string& what, Action<void> work) const {
    a.fill(1U, stream);
    const int64_t before = count_of("early launches");
    work();
    stream.synchronize();
    expect(count_of("early launches") - before == launches,
           what + " has " + std::to_string(launches) + " early launches");
  }
  /// `work` has the same number eagerly and as a graph.
  void expect_early(int64_t count, const std::string& what, Action<void> work) const {
    expect_launches(count, what, work);
    expect_edges(count, what, work);
  }
  /// A chain of three, in which the kernel and its launch are the second.
  void chain(const Kernel& kernel, const LaunchConfig& config = kOneBlock) const {
    early.launch(stream, kOneBlock, b, a);
    kernel.launch(stream, config, c, b);
    early.launch(stream, kOneBlock, b, c);
  }

  Kernel early, late;
  Device dev = device("cuda:0");
  Stream stream = dev.stream();
  Tensor a = filled(dev, 1, 1), b = filled(dev, 1, 0), c = filled(dev, 1, 0);
};

SIMULATED_TEST(every_form,
               "source, its cached or saved binary, and PTX are proved and start early") {
  const Device dev = device("cuda:0");
  const Module compiled = dev.compile(kWithPtx);
  for (const Module& module : {compiled, dev.compile(kWithPtx), dev.load(compiled.binary()),
                               dev.compile(kWithPtx, {"-arch=compute_90"})}) {
    const Triples t(module);
    t.expect_early(2, "a chain", [&] { t.chain(t.early); });
    expect(words_of(t.b) == Words{27}, "the chain gives its result");

    const auto edges = [&](const char* signature, const Tensor& second) {
      const Kernel kernel = module.kernel("triple", signature);
      const Graph graph = t.stream.capture([&] {
        kernel.launch(t.stream, kOneBlock, t.b, t.a);
        kernel.launch(t.stream, kOneBlock, second, t.a);
      });
      return graph.info().edge_count;
    };
    expect(edges("u32* y, u32* x", t.c) == 0, "two readers are independent without access words");
    expect(edges("in u32* y, in u32* x", t.b) == 1, "two writers are ordered despite 'in'");
  }
  const auto binary = compiled.binary();
  expect_error([&] { dev.load(binary.first(binary.size() - 1)); }, Code::kCompileError,
               "truncated");
}

SIMULATED_TEST(early_rules, "a kernel starts early only where that is safe and no slower") {
  const Triples t(device("cuda:0").compile(kWithPtx));
  const auto around_late = [&] { t.chain(t.late); };
  t.expect_launches(1, "a chain around a kernel with .nc loads", around_late);
  t.expect_edges(0, "a chain whose only early edge would be alone", around_late);

  const LaunchConfig together{.grid = 1, .block = 1, .flags = ANYDEV_LAUNCH_COOPERATIVE};
  t.expect_early(0, "a chain around a cooperative launch", [&] { t.chain(t.early, together); });

  const LaunchConfig asking{.grid = 1, .block = 1, .flags = ANYDEV_LAUNCH_PROGRAMMATIC};
  t.expect_early(1, "a chain around one that asks, and may not wait",
                 [&] { t.chain(t.late, asking); });
  t.expect_early(2, "a chain around one that asks, and waits", [&] { t.chain(t.early, asking); });

  t.expect_early(4, "two chains with a copy between", [&] {
    t.chain(t.early);
    t.a.copy_from(t.b, t.stream);
    t.chain(t.early);
  });
  t.expect_edges(3, "a join and its successor", [&] {
    t.early.launch(t.stream, kOneBlock, t.b, t.a);
    t.early.launch(t.stream, kOneBlock, t.c, t.a);
    t.early.launch(t.stream, kOneBlock, t.b, t.c);
    t.early.launch(t.stream, kOneBlock, t.c, t.b);
  });

  t.stream.native();
  t.expect_launches(0, "a stream that others can reach", [&] { t.chain(t.early); });
}

SIMULATED_TEST(early_release, "a graph's kernel lets the next in only while both are small") {
  const Triples t(device("cuda:0").compile(kWithPtx));
  Node last;
  const Graph graph = t.stream.capture([&] {
    t.chain(t.early);
    last = t.early.launch(t.stream, kOneBlock, t.c, t.b);
  });
  const auto expect_releases = [&](uint32_t grid, int64_t set, int64_t updates) {
    const int64_t before = count_of("releasing nodes");
    const int64_t updated = count_of("cuGraphExecKernelNodeSetParams");
    last.set_grid(grid);
    graph.launch(t.stream);
    expect_count("releasing nodes", before + set);
    expect_count("cuGraphExecKernelNodeSetParams", updated + updates);
  };
  expect_releases(1, 3, 0);
  expect_releases(9, 0, 2);
  expect_releases(10, 0, 1);
  expect_releases(1, 1, 2);
}

SIMULATED_TEST(early_switch, "ANYDEV_CUDA_EARLY_START=0 holds for any binary") {
  const Module compiled = device("cuda:1").compile(kWithPtx);
  const ScopedVariable off("ANYDEV_CUDA_EARLY_START", "0");
  const Triples t(device("cuda:0").load(compiled.binary()));
  t.expect_early(0, "a chain", [&] { t.chain(t.early); });
}

SIMULATED_TEST(refused_rewriting, "PTX that the driver refuses with early start loads without") {
  const Device dev = device("cuda:0");
  expect_working(dev);
  Module module;
  with_failure("cuModuleLoadDataEx", CUDA_ERROR_INVALID_PTX,
               [&] { module = dev.compile(kWithPtx, {"-arch=compute_90"}); });
  const Triples t(module);
  t.expect_early(0, "a chain", [&] { t.chain(t.early); });
  with_failure("cuGraphAddKernelNode", CUDA_ERROR_INVALID_VALUE, [&] {
    expect_error(
        [&] { t.expect_edges(0, "", [&] { t.late.launch(t.stream, kOneBlock, t.b, t.a); }); },
        Code::kInvalidArgument, "late_triple");
  });
}

}  // namespace
}  // namespace anydev::test
