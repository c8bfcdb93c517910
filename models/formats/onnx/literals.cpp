// Exporters compute shapes inside the graph. Ridge knows every shape as it reads, so that arithmetic is done here.
// Larger constants go through the graph's own operators, in f32.
#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include "models/formats/onnx/node.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

using Operands = const std::vector<double>&;

struct Formula {
  std::size_t operands;  // 0 for any number
  double (*value)(Operands);
  bool gives_boolean = false;
};

double as_boolean(bool holds) { return holds ? 1 : 0; }

const std::map<std::string, Formula>& formulas() {
  static const std::map<std::string, Formula> table = {
      {"Abs", {1, [](Operands x) { return std::abs(x[0]); }}},
      {"Add", {2, [](Operands x) { return x[0] + x[1]; }}},
      {"And", {2, [](Operands x) { return as_boolean(x[0] != 0 && x[1] != 0); }, true}},
      {"Cast", {1, [](Operands x) { return x[0]; }}},
      {"CastLike", {2, [](Operands x) { return x[0]; }}},
      {"Ceil", {1, [](Operands x) { return std::ceil(x[0]); }}},
      {"Div", {2, [](Operands x) { return x[0] / x[1]; }}},
      {"Equal", {2, [](Operands x) { return as_boolean(x[0] == x[1]); }, true}},
      {"Floor", {1, [](Operands x) { return std::floor(x[0]); }}},
      {"Greater", {2, [](Operands x) { return as_boolean(x[0] > x[1]); }, true}},
      {"GreaterOrEqual", {2, [](Operands x) { return as_boolean(x[0] >= x[1]); }, true}},
      {"Less", {2, [](Operands x) { return as_boolean(x[0] < x[1]); }, true}},
      {"LessOrEqual", {2, [](Operands x) { return as_boolean(x[0] <= x[1]); }, true}},
      {"Max", {0, [](Operands x) { return std::ranges::max(x); }}},
      {"Min", {0, [](Operands x) { return std::ranges::min(x); }}},
      {"Mod", {2, [](Operands x) { return x[0] - x[1] * std::floor(x[0] / x[1]); }}},
      {"Mod with fmod", {2, [](Operands x) { return std::fmod(x[0], x[1]); }}},
      {"Mul", {2, [](Operands x) { return x[0] * x[1]; }}},
      {"Neg", {1, [](Operands x) { return -x[0]; }}},
      {"Not", {1, [](Operands x) { return as_boolean(x[0] == 0); }, true}},
      {"Or", {2, [](Operands x) { return as_boolean(x[0] != 0 || x[1] != 0); }, true}},
      {"Pow", {2, [](Operands x) { return std::pow(x[0], x[1]); }}},
      {"Reciprocal", {1, [](Operands x) { return 1 / x[0]; }}},
      {"Round", {1, [](Operands x) { return std::nearbyint(x[0]); }}},
      {"Sqrt", {1, [](Operands x) { return std::sqrt(x[0]); }}},
      {"Sub", {2, [](Operands x) { return x[0] - x[1]; }}},
      {"Where", {3, [](Operands x) { return x[0] != 0 ? x[1] : x[2]; }}},
      {"Xor", {2, [](Operands x) { return as_boolean((x[0] != 0) != (x[1] != 0)); }, true}},
  };
  return table;
}

double stored_as(Type type, double value) {
  if (type == Type::boolean) return as_boolean(value != 0);
  if (!is_integral(type)) return type == Type::f64 ? value : static_cast<float>(value);
  const std::optional<Range> range = small_integer_range(type);
  if (!range) return std::trunc(value);
  const auto period = static_cast<double>(range->size());
  return std::trunc(value) - period * std::floor((std::trunc(value) - static_cast<double>(range->begin)) / period);
}

Type result_type(const NodeReader& node, const Formula& formula) {
  const std::string& name = node.file_node.type;
  if (name == "Cast") return element_type(node.integer("to", 0));
  return formula.gives_boolean ? Type::boolean : node.symbol(name == "Where" || name == "CastLike" ? 1 : 0).type;
}

// The element of `operand` that is broadcast to a position of `shape`.
double broadcast_element(const Literal& operand, const Shape& shape, Index position) {
  Index found = 0;
  Index stride = 1;
  for (auto size = operand.shape.rbegin(), full = shape.rbegin(); size != operand.shape.rend(); ++size, ++full) {
    found += position % *size * stride;
    stride *= *size;
    position /= *full;
  }
  return operand.values[found];
}

Symbols calculate(const NodeReader& node, const Formula& formula) {
  if (formula.operands != 0 && node.input_count() != formula.operands) return {};
  if (node.file_node.attributes.contains("axis")) return {};
  std::vector<Literal> operands;
  Shape shape;
  for (std::size_t i = 0; i < (node.file_node.type == "CastLike" ? 1 : node.input_count()); ++i) {
    const Shape own = operands.emplace_back(node.literal(i)).shape;
    if (own.size() > shape.size()) shape.insert(shape.begin(), own.size() - shape.size(), 1);
    auto full = shape.rbegin();
    for (auto size = own.rbegin(); size != own.rend(); ++size, ++full) {
      if (*full == 1) *full = *size;
      if ((*size != 1 && *size != *full) || *full > kMaxLiteral) return {};
    }
    if (element_count(shape) > kMaxLiteral) return {};
  }
  const Type type = result_type(node, formula);
  return {{generated(type, shape, [&](Index position) {
    std::vector<double> values(operands.size());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = broadcast_element(operands[i], shape, position);
    return stored_as(type, formula.value(values));
  })}};
}

// Runs an operator that only moves values, in a graph of its own, on their positions: those are exact in f32.
Symbols rearrange(const NodeReader& node) {
  std::vector<double> pool;
  std::deque<Symbol> copies;
  std::vector<Symbol*> inputs = node.symbols();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    inputs[i] = &copies.emplace_back(Symbol{{.type = inputs[i]->type, .literal = node.literal(i)}});
    if (i > 0 && node.file_node.type != "Concat") continue;
    for (double& value : inputs[i]->literal.value().values) {
      pool.push_back(std::exchange(value, static_cast<double>(pool.size())));
    }
    if (std::ssize(pool) > kMaxLiteral) return {};
  }
  Reading scratch{.opset = node.reading.opset};
  const NodeReader on_positions(scratch, node.file_node, inputs);
  Symbols outputs = operators().at(node.file_node.type)(on_positions);
  on_positions.refuse_unread();
  for (Symbol& output : outputs) {
    if (!output.value) continue;  // it is empty
    const Shape shape = scratch.builder.shape(*output.value);
    if (element_count(shape) > kMaxLiteral) return {};
    const std::vector<float> positions = scratch.builder.as_constant(*output.value).value().values();
    output = {generated(output.type, shape, [&](Index i) { return pool[static_cast<Index>(positions[i])]; })};
  }
  return outputs;
}

// The number of elements that a shape has.
Symbols product_of_list(const NodeReader& node) {
  if (node.rank() != 1 || node.flag("noop_with_empty_axes") || node.axes(1) != Shape{0}) return {};
  const std::vector<double> values = node.literal(0).values;
  const double product = std::accumulate(values.begin(), values.end(), 1.0, std::multiplies());
  return {
      {generated(node.symbol().type, Shape(node.flag("keepdims", true) ? 1 : 0, 1), [&](Index) { return product; })}};
}

Symbols from_shape_symbol(const Literal& literal) {
  Symbol result{{.type = Type::i64, .literal = literal}};
  result.from_shape = true;
  return {result};
}

Symbols shape_of(const NodeReader& node) {
  const Shape shape = node.shape();
  const auto place = [&](Index axis) {
    return std::clamp(axis < 0 ? axis + node.rank() : axis, Index{0}, node.rank());
  };
  const Index begin = place(node.integer("start", 0));
  const Index end = std::max(place(node.integer("end", kMaxRank)), begin);
  return from_shape_symbol(Literal::list(Shape(shape.begin() + begin, shape.begin() + end)));
}

Symbols size_of(const NodeReader& node) {
  return from_shape_symbol({{}, {static_cast<double>(element_count(node.shape()))}});
}

Symbols constant(const NodeReader& node) {
  if (const Attribute* value = node.attribute("value"); value != nullptr && value->tensor) return {{*value->tensor}};
  for (const std::string name : {"value_int", "value_ints", "value_float", "value_floats"}) {
    if (node.attribute(name) == nullptr) continue;
    const Literal& numbers = node.attribute(name)->numbers;
    const Type type = name.starts_with("value_int") ? Type::i64 : Type::f32;
    return {{generated(type, numbers.shape, [values = numbers.values](Index i) { return values[i]; })}};
  }
  fail("its kind of constant is not supported");
}

Symbols constant_of_shape(const NodeReader& node) {
  const Symbol filler = node.attribute("value") != nullptr ? constant(node)[0] : Symbol{{.literal = Literal{{}, {0}}}};
  if (!filler.literal || filler.literal->values.size() != 1) fail("its value is not one number");
  const double value = filler.literal->values[0];
  const Shape shape = node.literal(0).integers();
  Symbol result{generated(filler.type, shape, [value](Index) { return value; })};
  if (result.constant) result.constant = Constant::filled(shape, static_cast<float>(value));
  return {result};
}

Symbols range(const NodeReader& node) {
  const double start = node.scalar(0);
  const double step = node.scalar(2);
  const double count = std::ceil((node.scalar(1) - start) / step);
  if (!std::isfinite(count) || count > kMaxElements) fail("its range from {} in steps of {} is too long", start, step);
  return {{generated(node.symbol().type, {static_cast<Index>(std::max(count, 0.0))},
                     [=](Index i) { return start + static_cast<double>(i) * step; })}};
}

}  // namespace

OperatorTable literal_operators() {
  return {{"Constant", constant},
          {"ConstantOfShape", constant_of_shape},
          {"Range", range},
          {"Shape", shape_of},
          {"Size", size_of}};
}

Symbols fold_literals(const NodeReader& node) {
  static const std::set<std::string> moving = {"Concat", "Expand",  "Flatten", "Gather",    "Reshape",  "Slice",
                                               "Split",  "Squeeze", "Tile",    "Transpose", "Unsqueeze"};
  const std::string& name = node.file_node.type;
  const auto is_known = [](const Symbol* input) { return input == nullptr || input->literal; };
  const auto needed = std::span(node.symbols()).first(std::min(node.input_count(), name == "CastLike" ? 1 : SIZE_MAX));
  if (needed.empty() || !std::ranges::all_of(needed, is_known)) return {};
  if (formulas().contains(name)) {
    return calculate(node, formulas().at(name == "Mod" && node.flag("fmod") ? "Mod with fmod" : name));
  }
  if (name == "ReduceProd") return product_of_list(node);
  return moving.contains(name) ? rearrange(node) : Symbols();
}

}  // namespace ridge::onnx_format
