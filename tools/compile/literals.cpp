#include "tools/compile/literals.h"

#include <fmt/format.h>

#include "kernels/core/loops.h"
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

// The members of each struct. Binding them all by position stops this from compiling when one gains another.
template <class Value>
std::string members_of(const Value& value) {
  if constexpr (std::is_empty_v<Value>) {
    return "{}";
  } else if constexpr (AnyOf<Value, Gemm, Binary, Softmax, DepthToSpace, Shuffle, Concat, Transpose, Reshape>) {
    const auto& [a] = value;
    return braces(a);
  } else if constexpr (AnyOf<Value, Unary, Reduce, Normalize, Resize, Gather, Convert, Range, Epilogue>) {
    const auto& [a, b] = value;
    return braces(a, b);
  } else if constexpr (AnyOf<Value, Conv, Activation, Pad, Resize::Axis>) {
    const auto& [a, b, c] = value;
    return braces(a, b, c);
  } else if constexpr (AnyOf<Value, Deconv, Pool, Lrn, Slice>) {
    const auto& [a, b, c, d] = value;
    return braces(a, b, c, d);
  } else if constexpr (AnyOf<Value, Slide, Encoding>) {
    const auto& [a, b, c, d, e] = value;
    return braces(a, b, c, d, e);
  } else {
    const auto& [a, b, c, d, e, f] = value;
    return braces(a, b, c, d, e, f);
  }
}

template <class Kind>
constexpr const char* kOwnerOf = nullptr;
template <>
constexpr const char* kOwnerOf<Pool::Kind> = "Pool";
template <>
constexpr const char* kOwnerOf<Activation::Kind> = "Activation";
template <>
constexpr const char* kOwnerOf<Unary::Kind> = "Unary";
template <>
constexpr const char* kOwnerOf<Binary::Kind> = "Binary";
template <>
constexpr const char* kOwnerOf<Reduce::Kind> = "Reduce";
template <>
constexpr const char* kOwnerOf<Resize::Kind> = "Resize";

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
  } else if constexpr (std::is_same_v<Value, Precision>) {
    return fmt::format("Precision::{}", precision_name(value));
  } else if constexpr (std::is_enum_v<Value>) {
    return fmt::format("{}::Kind({})", kOwnerOf<Value>, static_cast<int>(value));
  } else if constexpr (std::is_same_v<Value, Op>) {
    return type_name(value) + std::visit([](const auto& op) { return members_of(op); }, value);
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

std::string type_name(const Op& op) {
  if (std::holds_alternative<MatMul>(op)) return "MatMul";
  std::string name;
  for (const std::string_view word : split(op_name(op), '_')) {
    name += upper_case(word.substr(0, 1));
    name += word.substr(1);
  }
  return name;
}

}  // namespace ridge::compile
