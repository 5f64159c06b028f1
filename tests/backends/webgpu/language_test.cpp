// Valid WGSL gives the results that its specification states, whatever the driver's compiler does.
#include "common.h"

namespace anydev::test::language_tests {
namespace {

Words run(const Device& dev, const std::string& source, const Words& start) {
  const Tensor y = dev.array(start);
  dev.compile(source).kernel("k", "u32*").launch({1, 1}, y);
  return words_of(y);
}

WEBGPU_TEST("operands are evaluated in order and only when needed", "[module]") {
  const std::string source = wgsl(R"(
    let never = y[3] == 1;
    if (never && count()) || (!never || count()) { y[1] = 7; }
    while never && count() {}
    loop { continuing { break if !never || count(); } }
    y[2] += spoil();)",
                                  R"(fn count() -> bool { y[0]++; return true; }
    fn spoil() -> u32 { y[2] = 100; return 2; })");
  CHECK_SAME(run(dev, source, {0, 0, 1, 0}), Words{0, 7, 3, 0});
}

WEBGPU_TEST("a variable in a loop starts from zero in each turn", "[module]") {
  const std::string source = wgsl(R"(
    var turns: u32;
    for (var i: u32; i < 3; i++) {
      var a: array<vec2<u32>, 1 << 1>;  var<function> s : S;
      a[y[3]].x++;  s.n++;
      y[0] += a[0].x + s.n;
      for (var j: u32; j < 2; j++) { turns++; }
    }
    while turns < 8 { turns++; if turns > 0 { var seen: bool; y[1] += u32(seen); seen = true; } }
    loop { continuing { var n: u32; n++; y[2] += n; turns++; break if turns == 11; } })",
                                  "struct S { n: u32 }");
  CHECK_SAME(run(dev, source, {0, 0, 0, 0}), Words{6, 0, 3, 0});
}

WEBGPU_TEST("each workgroup finds its memory zero", "[module]") {
  const std::string source = R"(
    override rows = 2u;
    alias Counter = atomic<u32>;
    struct Cell { @align(16) counters: array<Counter, 3>, m: mat2x2f, flag: bool, }
    struct Ids { @builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) own: u32 }
    var<workgroup> cells: array<Cell, rows * 2>;
    var<workgroup> grid: array<array<vec2u, 5>, 7>;
    var<workgroup> single: u32;
    var<workgroup> too_large_to_use: array<u32, 1000000>;
    @group(0) @binding(0) var<storage, read_write> y: array<u32>;
    fn sum_and_spoil(group: u32) {
      var sum = 1 + single;
      single = 9;
      for (var i = 0u; i < rows * 6; i++) { sum += atomicExchange(&cells[i / 3].counters[i % 3], 9); }
      for (var i = 0u; i < rows * 2; i++) {
        sum += u32(cells[i].m[1].y) + u32(cells[i].flag);
        cells[i].m[1].y = 9;  cells[i].flag = true;
      }
      for (var i = 0u; i < 35; i++) { sum += grid[i / 5][i % 5].y;  grid[i / 5][i % 5].y = 9; }
      y[group] = sum;
    }
    @compute @workgroup_size(3, 2) fn no_index(@builtin(global_invocation_id) id: vec3u) {
      if id.x % 3 == 2 && id.y == 1 { sum_and_spoil(id.x / 3); }
    }
    @compute @workgroup_size(rows) fn in_struct(ids: Ids) { if ids.own == 1 { sum_and_spoil(ids.group.x); } }
    @compute @workgroup_size(64) fn own_index(@builtin(local_invocation_index) single: u32,
                                              @builtin(workgroup_id) group: vec3u,) {
      if single == 63 { sum_and_spoil(group.x); }
    } // the last line)";
  // A stored module is corrected too.
  const std::string binary = "// anydev-wgsl 1 " + std::to_string(source.size()) + '\n' + source;
  const Module module = dev.load(std::as_bytes(std::span(binary)));
  for (const char* name : {"no_index", "in_struct", "own_index"}) {
    CAPTURE(name);
    const Kernel kernel =
        module.kernel(name, "u32*", std::array{constant(module.constant_id("rows"), 5)});
    const auto info = kernel.info();
    const Tensor y = filled(dev, 256, 0);
    kernel.launch({256, {info.required_block[0], info.required_block[1]}}, y);
    CHECK_ALL(y, 1);
  }
}

WEBGPU_TEST("a bitcast between sizes of element is right or refused", "[module]") {
  SKIP_WITHOUT("f16");
  const std::string halves = R"(
    let pair = vec2f(bitcast<vec2<f16>>(bitcast<f32>(y[0])));
    let quad = bitcast<vec4h>(vec2(y[0], y[1]));
    y[0] = u32(pair.x * 10 + pair.y);
    y[1] = bitcast<vec2u>(vec2(i32(quad.y * 100 + quad.z * 10 + quad.w))).x;)";
  CHECK_SAME(run(dev, wgsl(halves, "enable f16;"), {0x4200'3c00, 0x4500'4400}), Words{13, 345});
  for (const char* body : {"y[0] = bitcast<u32>(vec2(f16(y[0])));",
                           "y[0] = u32(bitcast<vec2f>(vec4(f16(y[0]))).x);"}) {
    CHECK_ERROR(dev.compile(wgsl(body, "enable f16;")), kCompileError,
                "wgpu-native cannot bitcast");
  }
}

WEBGPU_TEST("a bitcast to halves takes aliases, constants and halves", "[module]") {
  SKIP_WITHOUT("f16");
  const std::string aliases = "enable f16; alias Half = f16; alias Pair = vec2<Half,>;";
  for (const char* body :
       {"y[0] = u32(bitcast<Pair>(y[0]).y);", "y[0] = u32(bitcast<vec2<Half>>(0x42000000u).y);",
        "y[0] = u32(bitcast<vec2h>(Pair(1, f16(y[1]))).y);"}) {
    CAPTURE(body);
    CHECK(run(dev, wgsl(body, aliases), {0x4200'3c00, 3})[0] == 3);
  }
}

WEBGPU_TEST("a bitcast to words takes a constructor of halves", "[module]") {
  SKIP_WITHOUT("f16");
  const std::string body = R"(
    let low = bitcast<vec2h>(y[0]).x;
    let words = bitcast<vec2u>(vec4<f16>(low, 3, 4, -low));
    y[0] = bitcast<u32>(bitcast<f32>(Pair(bitcast<f16>(vec2h(low).y), 3) * 2h));
    y[1] = words.y;
    y[2] = words.x + u32(bitcast<i32>(vec2h(0, 1),));)";
  CHECK_SAME(run(dev, wgsl(body, "enable f16; alias Pair = vec2h;"), {0x3c00, 0, 0}),
             Words{0x4600'4000, 0xbc00'4400, 0x7e00'3c00});
}

WEBGPU_TEST("a NaN is unequal to a number", "[module]") {
  const std::string source = wgsl("y[0] = u32(bitcast<f32>(y[0]) != 1);");
  CHECK(run(dev, source, {0x7fc0'0000})[0] == 1);
}

WEBGPU_TEST("a part of a zero value fills all its components of a vector", "[module]") {
  const std::string declarations = R"(
    struct S { pair: vec2u, flags: vec2<bool> }
    const ZERO = S();  alias Four = vec4<u32>;  override seven = 7u;)";
  const std::string source = wgsl(R"(
    y[0] = vec4u(S().pair, 7, 8).y;
    y[1] = Four(ZERO.pair, seven, 8)[2];
    y[2] = vec4<u32>(6, vec3u(ZERO.pair, 7))[y[2]];
    y[3] = u32(vec3<bool>(ZERO.flags, true).y);
    y[4] = vec4(vec2(1, 2), vec2()).y + vec3(ZERO.pair, y[4]).z + vec2u().x;)",
                                  declarations);
  CHECK_SAME(run(dev, source, {9, 9, 3, 9, 9}), Words{0, 7, 7, 0, 11});
  for (const char* zero : {"mat2x2f()", "array<vec2f, 2>()"}) {
    CHECK(run(dev, wgsl(std::string("y[0] = u32(vec4f(") + zero + "[1], 7, 8).z);"), {9})[0] == 7);
  }
  CHECK_ERROR(dev.compile(wgsl("y[0] = vec4(ZERO.pair, 7, 8).y;", declarations)), kCompileError,
              "state the element type");
}

WEBGPU_TEST("corrections follow the module's own names", "[module]") {
  const std::string source = wgsl(R"(
    var sized: array<u32, SIZE.x>;
    { const x = 2; var hidden: array<u32, x>; y[0] = hidden[1] + sized[1] + vec4i(); }
    y[1] = vec4u(Second(), x)[y[1]] + vec4u(vec3<u32,>(), 1).w;
    y[2] = u32(vec3(vec2<Flag>(), true)[y[2]]);)",
                                  R"(override x = 6u;  const SIZE = vec2u(2);
    alias First = vec3u;  alias Second = First;  alias Flag = bool;
    fn vec4i() -> u32 { return 5; })");
  CHECK_SAME(run(dev, source, {0, 3, 2}), Words{5, 7, 1});
}

WEBGPU_TEST("subgroups may be enabled", "[module]") {
  SKIP_WITHOUT("subgroups");
  SKIP_WITHOUT("f16");
  for (const char* directives : {"enable subgroups; enable f16;", "enable f16,\nsubgroups,;"}) {
    CHECK_SAME(run(dev, wgsl("y[0] = subgroupAdd(y[0]) + u32(1h);", directives), {5}), Words{6});
  }
}

WEBGPU_TEST("a size may be any constant expression", "[module]") {
  const Module module = dev.compile(R"(
    struct Shape { tile: vec2u, scale: f32 }
    const SHAPE = Shape(vec2(2, 3), 1.5);
    override wide = false;
    override real = 1.0;
    @id(SHAPE.tile.x) override unused: u32;
    var<workgroup> row: array<u32, array<u32, 2>(1, 4)[1]>;
    @group(0) @binding(SHAPE.tile[0] - 2) var<storage, read_write> y: array<u32>;
    @compute @workgroup_size(select(SHAPE.tile.y, 5, wide), u32(ceil(SHAPE.scale)), u32(real / 2 * 2))
    fn k() { y[0] = row[3] + 1; })");
  const auto block_with = [&](std::initializer_list<anydev_constant> constants) {
    const auto info = module.kernel("k", "u32*", constants).info();
    return Words(info.required_block, info.required_block + 3);
  };
  const uint32_t real = module.constant_id("real");
  CHECK_SAME(block_with({}), Words{3, 2, 1});
  CHECK_SAME(block_with({constant(module.constant_id("wide"), true), constant(real, 3)}),
             Words{5, 2, 3});
  CHECK_INVALID(block_with({constant(real, 0.5)}), "empty block");
}

}  // namespace
}  // namespace anydev::test::language_tests
