// The WGSL preprocessor and reader. Here no driver has checked the text before them.
#include <algorithm>
#include <fstream>

#include "backends/webgpu/compiler.h"
#include "backends/webgpu/container.h"
#include "backends/webgpu/overrides.h"
#include "backends/webgpu/reflection.h"
#include "backends/webgpu/rewrite.h"
#include "backends/webgpu/workgroup_memory.h"
#include "fuzzer.h"

namespace anydev::fuzz {
namespace {

using namespace rt::webgpu;

constexpr const char* kShader = R"(enable f16, subgroups; diagnostic(off, a.b);
const N = 2 * (3 + 0x1u) << 1; @id(1) override T = min(4, N); alias Row = array<vec3<f32>, N / 8>;
struct P { a: u32, @align(16) @size(64) b: Row, m: mat2x3h, } /* a /* b */ */ // c
@group(0) @binding(0) var<storage, read_write> y: array<atomic<u32>>;
@group(1) @binding(N) var<storage> x: P; @group(0) @binding(1) var<uniform> p: P;
var<workgroup> s: array<u32, T>; var<private> r: Row;
fn f(x: u32) -> u32 { var z: vec2<u32> = vec2<u32>() + T; for (var p = T; p < 1; p++) { var h: vec4h; h = bitcast<vec4h>(z); s[p] += bitcast<u32>(x); } return u32(r[0].x + vec4(Row()[0], 1).y); }
@compute @workgroup_size(T, 1,) fn k() { let q: ptr<storage, P> = &x; atomicAdd(&y[p.a], f(1)); })";

void read_shader(std::string_view input) {
  // A function may be added after the last line.
  require(count_line_breaks(with_workarounds(input)) - count_line_breaks(input) <= 1,
          "workarounds keep the numbers of lines");
  rt::attempt([&] { with_cleared_workgroup_memory(input); });
  const Outline outline(input);
  rt::attempt([&] { check_pointer_arguments(outline); });
  const std::array constants{anydev_constant{.id = 1, .value = anydev_arg_int(3)}};
  Overrides overrides;
  rt::attempt([&] { overrides = overrides_of(outline, override_ids(outline, {}), constants); });
  for (const std::string& name : outline.kernels) {
    const Reflection reflection = reflect(outline, name, overrides, {});
    for (const rt::shader::BlockVariable& block : reflection.kernel.blocks) {
      uint64_t end = 0;
      for (const rt::shader::Member& member : block.members) {
        require(member.offset >= end, "a uniform's members follow each other");
        end = uint64_t{member.offset} + member.type.bits() / 8;
      }
      require(end != 0 && end <= block.size, "a uniform holds its members");
    }
    for (const rt::shader::StorageVariable& variable : reflection.kernel.storage) {
      require(reflection.storage.at(variable.slot).least_bytes != 0, "storage has a size");
    }
  }
  const std::string writable = with_writable_storage(input);
  require(with_writable_storage(writable) == writable, "writable storage stays as it is");
}

const Fuzzer kWgsl("wgsl",
                   [] {
                     require_refused(read_shader,
                                     "const a = b; const b = a;"
                                     "@compute @workgroup_size(a) fn k() {}",
                                     "levels");
                     require_refused(read_shader,
                                     "struct S { a: S } var<uniform> u: S;"
                                     "@compute fn k() {}",
                                     "nest");
                     return Inputs{kShader};
                   },
                   read_shader,
                   {"<",
                    ">",
                    "(",
                    ")",
                    "{",
                    "}",
                    "[",
                    "]",
                    ",",
                    ";",
                    "@",
                    "/*",
                    "-",
                    "0",
                    "N",
                    "P",
                    "Row",
                    "array<",
                    "var<storage>",
                    "ptr<storage,",
                    "4294967295",
                    "1 << 62",
                    "for",
                    "let ",
                    "\xe2\x80\xa8",
                    "\xc3\xa9"});

void read_directives(std::string_view input) {
  const std::string out = preprocess({input, "fuzz", {"-I."}});
  require(out.size() <= kMaxSourceBytes, "the output is bounded");
  require(out == input || input.find_first_of("#\xef") != std::string_view::npos,
          "plain WGSL is left alone");
  require(kContainer.unwrap(kContainer.wrap(out)) == out, "a binary holds its text");
  if (kContainer.starts(input))
    require(input.ends_with(kContainer.unwrap(input)), "the text ends the binary");
}

const Fuzzer kWgslSource(
    "wgsl-source",
    [] {
      std::ofstream("a.wgsl") << "#ifndef A\n#define A B B\n#include \"a.wgsl\"\n#endif\nA";
      return Inputs{
          "#define B 1 /* a\nb */\n#include \"a.wgsl\"\n#ifdef A\nA\n#else\n#undef A\n#endif",
          "#if defined(A) || !(1 << 2 >= B) \\\r\n&& -3 % 0x2\n#elif ~-1\r#error a\n#endif",
          kContainer.wrap("fn k() {}")};
    },
    read_directives,
    {"#define A ", "#include \"a.wgsl\"\n", "#ifdef A\n", "#if ", "#elif ", "defined", "(",
     "#else\n", "#endif\n", "A ", "B ", "\n", "\"", "/*", "//", "#"});

}  // namespace
}  // namespace anydev::fuzz
