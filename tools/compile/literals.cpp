#include "tools/compile/literals.h"

#include <fmt/format.h>

#include "support/text.h"
#include "tools/compile/source.h"

namespace ridge::compile {
namespace {

template <class Value>
std::string expression(const Value& value);

template <class... Members>
std::string braces(const Members&... members) {
  const std::vector<std::string> texts = {expression(members)...};
  return fmt::format("{{{}}}", fmt::join(texts, ", "));
}

struct AnyMember {
  template <class Member>
  operator Member() const;
};

// The most initialisers that an aggregate takes.
template <class Value, class... Members>
constexpr std::size_t member_count() {
  if constexpr (requires { Value{Members()..., AnyMember()}; }) {
    return member_count<Value, Members..., AnyMember>();
  } else {
    return sizeof...(Members);
  }
}

// The members of any aggregate that has up to ten.
template <class Value>
std::string members_of(const Value& value) {
  constexpr std::size_t kCount = member_count<Value>();
  if constexpr (kCount == 0) {
    return "{}";
  } else if constexpr (kCount == 1) {
    const auto& [a] = value;
    return braces(a);
  } else if constexpr (kCount == 2) {
    const auto& [a, b] = value;
    return braces(a, b);
  } else if constexpr (kCount == 3) {
    const auto& [a, b, c] = value;
    return braces(a, b, c);
  } else if constexpr (kCount == 4) {
    const auto& [a, b, c, d] = value;
    return braces(a, b, c, d);
  } else if constexpr (kCount == 5) {
    const auto& [a, b, c, d, e] = value;
    return braces(a, b, c, d, e);
  } else if constexpr (kCount == 6) {
    const auto& [a, b, c, d, e, f] = value;
    return braces(a, b, c, d, e, f);
  } else if constexpr (kCount == 7) {
    const auto& [a, b, c, d, e, f, g] = value;
    return braces(a, b, c, d, e, f, g);
  } else if constexpr (kCount == 8) {
    const auto& [a, b, c, d, e, f, g, h] = value;
    return braces(a, b, c, d, e, f, g, h);
  } else if constexpr (kCount == 9) {
    const auto& [a, b, c, d, e, f, g, h, i] = value;
    return braces(a, b, c, d, e, f, g, h, i);
  } else {
    const auto& [a, b, c, d, e, f, g, h, i, j] = value;
    return braces(a, b, c, d, e, f, g, h, i, j);
  }
}

template <class Value>
std::string expression(const Value& value) {
  if constexpr (std::is_same_v<Value, float>) {
    return float_literal(value);
  } else if constexpr (std::is_same_v<Value, double>) {
    return fmt::format("{:a}", value);
  } else if constexpr (std::is_integral_v<Value>) {
    return fmt::format("{}", value);
  } else if constexpr (std::is_same_v<Value, Layout>) {
    return value == Layout::channels_first ? "Layout::channels_first" : "Layout::channels_last";
  } else if constexpr (std::is_enum_v<Value>) {
    return fmt::format("Enum({})", static_cast<int>(value));
  } else if constexpr (std::is_same_v<Value, Op>) {
    return struct_name(value) + std::visit([](const auto& op) { return members_of(op); }, value);
  } else if constexpr (std::ranges::range<Value>) {
    std::vector<std::string> texts;
    texts.reserve(value.size());
    for (const auto& element : value) texts.push_back(expression(element));
    const std::string list = fmt::format("{{{}}}", fmt::join(texts, ", "));
    if constexpr (std::is_same_v<Value, Shape>) return "Shape" + list;
    return std::is_aggregate_v<Value> ? "{" + list + "}" : list;  // a std::array wraps a plain one
  } else {
    return members_of(value);
  }
}

}  // namespace

std::string literal(Layout layout) { return expression(layout); }
std::string literal(const std::vector<Layout>& layouts) { return expression(layouts); }
std::string literal(const Problem& problem) { return expression(problem); }

std::string struct_name(const Op& op) {
  if (std::holds_alternative<MatMul>(op)) return "MatMul";
  std::string name;
  for (const std::string_view word : split(op_name(op), '_')) {
    name += upper_case(word.substr(0, 1));
    name += word.substr(1);
  }
  return name;
}

}  // namespace ridge::compile
