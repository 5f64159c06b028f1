#include "backends/webgpu/rewrite.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "backends/webgpu/editor.h"

namespace anydev::rt::webgpu {
namespace {

/// Tells vector types through the module's aliases, and from its own names that hide WGSL's.
class VectorTypes {
 public:
  struct Vector {
    /// 0 for what is no vector.
    int length = 0;
    /// "f16", or the "h" of "vec2h". Empty if it is inferred.
    std::string_view element;

    bool is_even_halves() const { return length % 2 == 0 && (element == "f16" || element == "h"); }
  };

  explicit VectorTypes(Tokens tokens) {
    for (Cursor cursor(tokens); !cursor.done();) {
      const std::string_view keyword = cursor.next();
      if (keyword == "fn" || keyword == "struct") own_[cursor.peek()] = {};
      if (keyword == "struct" || keyword == "alias") types_.insert(cursor.peek());
      if (keyword != "alias" || cursor.peek(1) != "=") continue;
      Tokens& meaning = own_[cursor.next()];
      cursor.next();
      meaning = cursor.until(";");
    }
  }

  bool is_own_type(std::string_view name) const { return types_.contains(name); }

  /// Takes one token, and its element type if it is a vector's name.
  Vector take(Cursor& cursor) const {
    Cursor aliased = meaning_of(cursor.peek());
    const bool is_own = own_.contains(cursor.peek());
    if (is_own) cursor.next();
    Cursor& type = is_own ? aliased : cursor;
    const std::string_view name = type.done() ? "" : type.next();
    if (!name.starts_with("vec") || name.find_first_of("234") != 3 ||
        (name.size() != 4 && (name.size() != 5 || name.find_first_of("fhiu") != 4))) {
      return {};
    }
    const int length = name[3] - '0';
    const size_t end = type.peek(2) == "," ? 3 : 2;
    if (type.peek() != "<" || type.peek(end) != ">") return {length, name.substr(4)};
    const std::string_view element = type.peek(1);
    for (size_t i = 0; i <= end; ++i) type.next();
    return {length, own_.contains(element) ? meaning_of(element).peek() : element};
  }

 private:
  /// What the last of a chain of aliases says. Empty if the name is no alias of a type of WGSL's.
  Cursor meaning_of(std::string_view name) const {
    constexpr int kMaxAliases = 64;
    auto found = own_.find(name);
    for (int i = 0; i < kMaxAliases && found != own_.end(); ++i) {
      const Cursor meaning(found->second);
      found = own_.find(meaning.peek());
      if (meaning.done() || found == own_.end()) return meaning;
    }
    return Cursor({});
  }

  std::map<std::string_view, Tokens> own_;
  std::set<std::string_view> types_;
};

/// A constant vector with a part like `vec3f()` gives bad SPIR-V, which can lose the device.
std::string with_explicit_zeros(std::string_view source, Tokens tokens) {
  const VectorTypes vectors(tokens);
  Editor editor(source);
  for (Cursor cursor(tokens); !cursor.done();) {
    const auto [length, element] = vectors.take(cursor);
    if (length == 0 || cursor.peek() != "(" || cursor.peek(1) != ")") continue;
    editor.insert_before(cursor.peek(1), "{}", element == "bool" ? "false" : "0");
  }
  return editor.finish();
}

/// Whether the text may have the zero value of a structure, an array or a matrix.
bool has_composite_zero(Tokens tokens, const VectorTypes& vectors) {
  for (Cursor cursor(tokens); !cursor.done();) {
    const std::string_view name = cursor.peek();
    if (vectors.take(cursor).length != 0 || cursor.peek() != "(" || cursor.peek(1) != ")") continue;
    if (name == ">" || name.starts_with("mat") || vectors.is_own_type(name)) return true;
  }
  return false;
}

/// In a constant like `vec4f(S().pair, 1, 2)`, the compiler counts a vector from a zero value as
/// one component, so `.y` is 1. A conversion to the same type mends that. Where the type is
/// inferred, a swizzle of all components makes it an error.
std::string with_zero_parts_counted(std::string_view source, Tokens tokens) {
  const VectorTypes vectors(tokens);
  if (!has_composite_zero(tokens, vectors)) return std::string(source);
  Editor editor(source);
  // For each bracket that is open, what follows its partner.
  std::vector<std::string> endings;
  for (Cursor cursor(tokens); !cursor.done();) {
    Cursor start = cursor;
    const auto [length, element] = vectors.take(cursor);
    if (start.peek() == "(") endings.emplace_back();
    if (start.peek() == ")" && !endings.empty()) {
      if (!endings.back().empty()) editor.insert_after(start.peek(), "{}", endings.back());
      endings.pop_back();
    }
    if (length == 0 || cursor.peek() != "(") continue;
    const std::string_view bracket = cursor.next();
    if (element.empty()) {
      endings.push_back(text(".{} /* with a part of a zero value, state the element type */",
                             std::string_view("xyzw", length)));
      continue;
    }
    std::string type;
    while (start.peek().data() != bracket.data()) type += start.next();
    editor.insert_after(bracket, "{}(", type);
    endings.emplace_back(")");
  }
  return editor.finish();
}

/// Takes what follows `var` in a function, from its name to its end.
Tokens take_variable(Cursor& cursor) {
  if (cursor.take("<")) {
    cursor.until(">");
    cursor.take(">");
  }
  return cursor.until(";");
}

/// In a loop, `var a: T;` is zero only in the first turn. It becomes `var a = T();`.
std::string with_loop_variables_set(std::string_view source, Tokens tokens) {
  Editor editor(source);
  // The braces that are open within the outermost loop.
  size_t depth = 0;
  bool in_header = false;
  for (Cursor cursor(tokens); !cursor.done();) {
    const std::string_view token = cursor.next();
    in_header |= token == "loop" || token == "for" || token == "while";
    depth += token == "{" && (std::exchange(in_header, false) || depth != 0) ? 1 : 0;
    depth -= token == "}" && depth != 0 ? 1 : 0;
    if (token != "var" || depth == 0) continue;
    const Tokens variable = take_variable(cursor);
    if (variable.size() < 3 || variable[1] != ":") continue;
    if (Cursor(variable).until("=").size() != variable.size()) continue;
    editor.replace(variable[1], " =");
    editor.insert_after(variable.back(), "()");
  }
  return editor.finish();
}

/// A variable that starts from an override, as in `var a = bitcast<u32>(scale)`, can abort.
/// `var a: T = value;` becomes `let b: T = value; var a = b;`.
std::string with_overrides_through_let(std::string_view source, Tokens tokens) {
  std::set<std::string_view> overrides;
  for (size_t i = 1; i < tokens.size(); ++i) {
    if (tokens[i - 1] == "override") overrides.insert(tokens[i]);
  }
  const auto is_override = [&](std::string_view token) { return overrides.contains(token); };
  Editor editor(source);
  size_t depth = 0;
  for (Cursor cursor(tokens); !cursor.done() && !overrides.empty();) {
    const std::string_view start = cursor.next();
    depth += start == "{" ? 1 : 0;
    depth -= start == "}" && depth != 0 ? 1 : 0;
    const bool in_loop = start == "for" && cursor.take("(") && cursor.take("var");
    if (depth == 0 || (start != "var" && !in_loop)) continue;
    const Tokens variable = take_variable(cursor);
    const Tokens value = variable.subspan(Cursor(variable).until("=").size());
    if (cursor.done() || variable.size() < 2 || std::ranges::none_of(value, is_override)) continue;
    const std::string held = text("anydev_initial_{}", start.data() - source.data());
    const std::string_view head(start.data(), variable[1].data());
    editor.replace(head, "let {}", held);
    editor.insert_after(variable.back(), "; {}= {}", head, held);
  }
  return editor.finish();
}

/// How many halves fill a scalar or a pair of 32-bit numbers. 0 for any other type.
int halves_in_words(Tokens type, const VectorTypes::Vector& vector) {
  const std::string_view element = vector.length == 0 ? type.front() : vector.element;
  constexpr std::array kWords{"u32", "i32", "f32", "u", "i", "f"};
  if (vector.length > 2 || std::ranges::find(kWords, element) == kWords.end()) return 0;
  return vector.length == 0 ? 2 : 4;
}

/// The compiler's bitcast keeps its operand's shape and width, whatever type is asked for. So words
/// become halves through unpack2x16float, and what starts with a constructor of halves becomes
/// words through pack2x16float. Any other change of width becomes an error.
std::string with_checked_bitcasts(std::string_view source, Tokens tokens, bool unpacks) {
  constexpr std::array kOtherWidths{"f16", "i64", "u64", "f64"};
  if (std::ranges::find_first_of(tokens, kOtherWidths) == tokens.end()) return std::string(source);
  Editor editor(source);
  // For each bracket that is open, what follows its partner.
  std::vector<std::string_view> endings;
  const VectorTypes vectors(tokens);
  bool has_halves = false;
  bool has_words = false;
  for (Cursor cursor(tokens); !cursor.done();) {
    const std::string_view token = cursor.next();
    if (token == "(") endings.emplace_back();
    if (token == ")" && !endings.empty()) {
      if (!endings.back().empty()) editor.insert_after(token, "{}", endings.back());
      endings.pop_back();
    }
    if (token != "bitcast" || !cursor.take("<")) continue;
    const Tokens parts = cursor.template_argument();
    cursor.take(",");
    if (!cursor.take(">") || cursor.peek() != "(" || parts.empty()) continue;
    const std::string_view head(token.data(), cursor.next().data());
    Cursor target(parts);
    const VectorTypes::Vector vector = vectors.take(target);
    Cursor operand = cursor;
    const int packed = halves_in_words(parts, vector);
    if (unpacks && vector.is_even_halves()) {
      editor.replace(head, "{}{}(bitcast<{}{}", kUnpackHalves, vector.length,
                     vector.length == 2 ? "u32>" : "vec2u>",
                     std::string(count_line_breaks(head), '\n'));
      endings.emplace_back(")");
      has_halves = true;
    } else if (packed != 0 && !operand.done() && vectors.take(operand).is_even_halves()) {
      editor.insert_after(head, "(anydev_words{}", packed);
      endings.emplace_back(")");
      has_words = true;
    } else {
      std::string type;
      for (const std::string_view part : parts) type += part;
      editor.insert_before(token, "array<{}, 1>(", type);
      endings.emplace_back(" /* wgpu-native cannot bitcast to elements of another size */)[0]");
    }
  }
  std::string result = editor.finish();
  if (has_words) {
    result +=
        "\nfn anydev_words2(h: vec2h) -> u32 { return pack2x16float(vec2f(h)); } fn anydev_words4("
        "h: vec4h) -> vec2u { return vec2u(anydev_words2(h.xy), anydev_words2(h.zw)); }";
  }
  if (!has_halves) return result;
  // Lavapipe 22 unpacks the high half of a constant as 0.
  return text(
      "{0}\n"
      "fn {1}2(w: u32) -> vec2h {{ return vec2h(f16(unpack2x16float(w).x), f16(unpack2x16float(w "
      ">> 16).x)); }} fn {1}4(w: vec2u) -> vec4h {{ return vec4h({1}2(w.x), {1}2(w.y)); }}",
      result, kUnpackHalves);
}

/// The compiler has subgroups, but refuses the directive that WGSL demands for them.
std::string without_enabling_subgroups(std::string_view source, Tokens tokens) {
  Editor editor(source);
  for (Cursor cursor(tokens); !cursor.done();) {
    const std::string_view keyword = cursor.next();
    if (keyword != "enable") continue;
    const Tokens names = cursor.until(";");
    if (cursor.done() || std::ranges::count(names, "subgroups") == 0) continue;
    const std::string_view directive(keyword.data(), cursor.next().data() + 1);
    std::string others;
    for (const std::string_view name : names) {
      if (name != "," && name != "subgroups") others += text("enable {};", name);
    }
    editor.replace(directive, "{}{}", others, std::string(count_line_breaks(directive), '\n'));
  }
  return editor.finish();
}

}  // namespace

std::string with_writable_storage(std::string_view source) {
  const std::vector<std::string_view> tokens = tokenize(source);
  Editor editor(source);
  for (Cursor cursor(tokens); !cursor.done();) {
    const std::string_view keyword = cursor.next();
    if ((keyword != "var" && keyword != "ptr") || !cursor.take("<") || !cursor.take("storage")) {
      continue;
    }
    // The access mode follows the address space, or a pointer's type.
    if (keyword == "ptr") {
      cursor.expect(",");
      cursor.template_argument();
    }
    const char* const mode = cursor.peek().data();
    cursor.until(">");
    editor.replace({mode, cursor.next().data()}, ", read_write");
  }
  return editor.finish();
}

std::string with_uniform_as_storage(std::string_view source, std::string_view name) {
  const std::vector<std::string_view> tokens = tokenize(source);
  Editor editor(source);
  for (Cursor cursor(tokens); !cursor.done();) {
    if (cursor.next() != "var" || cursor.peek(1) != "uniform") continue;
    const Tokens space = cursor.bracketed("<", ">");
    if (cursor.peek() == name) editor.replace(space.front(), "storage");
  }
  return editor.finish();
}

std::string with_workarounds(std::string_view source, bool halves_come_from_words) {
  std::string result = with_checked_bitcasts(source, tokenize(source), halves_come_from_words);
  for (const auto rewrite :
       {without_enabling_subgroups, with_zero_parts_counted, with_loop_variables_set,
        with_explicit_zeros, with_overrides_through_let}) {
    result = rewrite(result, tokenize(result));
  }
  return result;
}

}  // namespace anydev::rt::webgpu
