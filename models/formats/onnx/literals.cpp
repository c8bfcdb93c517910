// Exporters compute shapes inside the graph. Ridge knows every shape as it reads, so that arithmetic is done here.
#include <algorithm>
#include <cmath>

#include "models/formats/onnx/node.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

// Empty where the result would not be a scalar or a list.
using Folded = std::optional<Literal>;

bool is_integer_type(Index type) {
  constexpr std::array<Index, 4> kFloatTypes = {1, 10, 11, 16};
  return std::ranges::count(kFloatTypes, type) == 0;
}

Literal mapped(Literal literal, double (*function)(double)) {
  std::ranges::transform(literal.values, literal.values.begin(), function);
  return literal;
}

Folded cast(const NodeReader& node) {
  Literal result = node.literal(0);
  result.integral = is_integer_type(node.integer("to", 1));
  return result.integral ? mapped(result, std::trunc) : result;
}

Folded gather(const NodeReader& node) {
  const Literal data = node.literal(0);
  Literal result{.scalar = node.literal(1).scalar, .integral = data.integral};
  for (const Index index : node.literal(1).integers()) {
    result.values.push_back(data.values[resolve_axis(index, std::ssize(data.values))]);
  }
  return result;
}

Folded slice(const NodeReader& node) {
  const Literal data = node.literal(0);
  const std::vector<Index> starts = node.setting("starts", 1).integers();
  const std::vector<Index> ends = node.setting("ends", 2).integers();
  const std::vector<Index> steps = node.setting("steps", 4).integers();
  if (starts.size() != 1 || ends.size() != 1) return std::nullopt;
  const Slice cut = resolve_slice(0, std::ssize(data.values), starts[0], ends[0], steps.empty() ? 1 : steps[0]);
  Literal result{.integral = data.integral};
  for (Index i = 0; i < cut.count; ++i) result.values.push_back(data.values[cut.begin + i * cut.step]);
  return result;
}

Folded concat(const NodeReader& node) {
  constexpr std::size_t kLongest = 4096;
  Literal result{.integral = node.literal(0).integral};
  for (std::size_t i = 0; i < node.input_count(); ++i) {
    std::ranges::copy(node.literal(i).values, std::back_inserter(result.values));
    if (result.values.size() > kLongest) return std::nullopt;
  }
  return result;
}

Folded squeeze(const NodeReader& node) {
  Literal result = node.literal(0);
  result.scalar = result.values.size() == 1;
  return result;
}

Folded unsqueeze(const NodeReader& node) {
  Literal result = node.literal(0);
  if (!std::exchange(result.scalar, false) || node.setting("axes", 1).values.size() != 1) return std::nullopt;
  return result;
}

Folded reshape(const NodeReader& node) {
  Literal result = node.literal(0);
  if (node.setting("shape", 1).values.size() != 1) return std::nullopt;
  result.scalar = false;
  return result;
}

template <class Function>
Folded arithmetic(const NodeReader& node) {
  const Literal x = node.literal(0);
  const Literal y = node.literal(1);
  const std::size_t size = std::max(x.values.size(), y.values.size());
  const auto fits = [&](const Literal& operand) { return operand.values.size() == size || operand.values.size() == 1; };
  if (!fits(x) || !fits(y)) return std::nullopt;
  Literal result{.scalar = x.scalar && y.scalar, .integral = x.integral};
  for (std::size_t i = 0; i < size; ++i) {
    const double value = Function()(x.values[i % x.values.size()], y.values[i % y.values.size()]);
    result.values.push_back(result.integral ? std::trunc(value) : static_cast<float>(value));
  }
  return result;
}

Literal shape_of(const NodeReader& node) {
  const Shape shape = node.shape();
  const Slice part = resolve_slice(0, std::ssize(shape), node.integer("start", 0), node.integer("end", kMaxRank), 1);
  return {{shape.begin() + part.begin, shape.begin() + part.begin + part.count}};
}

StoredTensor constant(const NodeReader& node) {
  if (const Attribute* value = node.attribute("value"); value != nullptr && value->tensor) return *value->tensor;
  for (const char* name : {"value_int", "value_ints", "value_float", "value_floats"}) {
    if (const Attribute* value = node.attribute(name)) return {.literal = value->numbers};
  }
  fail("its kind of constant is not supported");
}

StoredTensor constant_of_shape(const NodeReader& node) {
  const Shape shape = node.literal(0).integers();
  check_shape(shape);
  const StoredTensor filler =
      node.attribute("value") != nullptr ? constant(node) : StoredTensor{Constant::filled({}, 0)};
  if (!filler.constant || filler.constant->size() != 1) fail("its value is not one number");
  StoredTensor result{Constant::filled(shape, filler.constant->values()[0])};
  if (filler.literal && filler.literal->integral && shape.size() == 1 && shape[0] <= 2 * kMaxRank) {
    result.literal = Literal{std::vector(shape[0], filler.literal->values[0])};
  }
  return result;
}

}  // namespace

bool is_only_folded(const std::string& type) {
  return type == "Constant" || type == "ConstantOfShape" || type == "Shape" || type == "Floor" || type == "Ceil";
}

std::optional<StoredTensor> fold_literals(const NodeReader& node) {
  if (node.type() == "Constant") return constant(node);
  if (node.type() == "ConstantOfShape") return constant_of_shape(node);
  if (node.type() == "Shape") return StoredTensor{.literal = shape_of(node)};

  static const std::map<std::string, Folded (*)(const NodeReader&)> folders = {
      {"Add", arithmetic<std::plus<>>},
      {"Cast", cast},
      {"Ceil", [](const NodeReader& n) -> Folded { return mapped(n.literal(0), std::ceil); }},
      {"Concat", concat},
      {"Div", arithmetic<std::divides<>>},
      {"Floor", [](const NodeReader& n) -> Folded { return mapped(n.literal(0), std::floor); }},
      {"Gather", gather},
      {"Identity", [](const NodeReader& n) -> Folded { return n.literal(0); }},
      {"Mul", arithmetic<std::multiplies<>>},
      {"Reshape", reshape},
      {"Slice", slice},
      {"Squeeze", squeeze},
      {"Sub", arithmetic<std::minus<>>},
      {"Unsqueeze", unsqueeze},
  };
  if (!folders.contains(node.type())) return std::nullopt;
  for (std::size_t i = 0; i < node.input_count(); ++i) {
    if (node.has_input(i) && !node.symbol(i).literal) return std::nullopt;
  }
  const Folded literal = folders.at(node.type())(node);
  return literal ? std::optional(StoredTensor{.literal = literal}) : std::nullopt;
}

}  // namespace ridge::onnx_format
