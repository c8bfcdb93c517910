// Exporters compute shapes inside the graph. Ridge knows every shape as it reads, so that arithmetic is done here.
// Larger constants go through the graph's own operators, as do integers that pass the range of i64.
#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

#include "models/formats/onnx/node.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

using Operands = const std::vector<Exact>&;

struct Formula {
  std::size_t operands;  // 0 for any number
  Exact (*value)(Operands);
  bool gives_boolean = false;
};

Exact as_boolean(bool holds) { return holds ? 1 : 0; }

Exact floored_remainder(Operands x) {
  const Exact rest = std::fmod(x[0], x[1]);
  return rest != 0 && (rest < 0) != (x[1] < 0) ? rest + x[1] : rest;
}

// Unlike std::pow, this is sure to be exact where the result is a 64-bit integer.
Exact exact_power(Operands x) {
  if (x[1] < 0 || x[1] > 64 || x[1] != std::floor(x[1])) return std::pow(x[0], x[1]);
  Exact product = 1;
  for (int i = 0; i < static_cast<int>(x[1]); ++i) product *= x[0];
  return product;
}

const std::map<std::string, Formula>& formulas() {
  static const std::map<std::string, Formula> table = {
      {"Abs", {1, [](Operands x) { return std::abs(x[0]); }}},
      {"Add", {2, [](Operands x) { return x[0] + x[1]; }}},
      {"And", {2, [](Operands x) { return as_boolean(x[0] != 0 && x[1] != 0); }, true}},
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
      {"Mod", {2, floored_remainder}},
      {"Mod with fmod", {2, [](Operands x) { return std::fmod(x[0], x[1]); }}},
      {"Mul", {2, [](Operands x) { return x[0] * x[1]; }}},
      {"Neg", {1, [](Operands x) { return -x[0]; }}},
      {"Not", {1, [](Operands x) { return as_boolean(x[0] == 0); }, true}},
      {"Or", {2, [](Operands x) { return as_boolean(x[0] != 0 || x[1] != 0); }, true}},
      {"Pow", {2, exact_power}},
      {"Reciprocal", {1, [](Operands x) { return 1 / x[0]; }}},
      {"Round", {1, [](Operands x) { return std::nearbyint(x[0]); }}},
      {"Sqrt", {1, [](Operands x) { return std::sqrt(x[0]); }}},
      {"Sub", {2, [](Operands x) { return x[0] - x[1]; }}},
      {"Where", {3, [](Operands x) { return x[0] != 0 ? x[1] : x[2]; }}},
      {"Xor", {2, [](Operands x) { return as_boolean((x[0] != 0) != (x[1] != 0)); }, true}},
  };
  return table;
}

DataType result_type(const NodeReader& node, const Formula& formula) {
  return formula.gives_boolean ? DataType::boolean : node.symbol(node.file_node.type == "Where" ? 1 : 0).type;
}

// Nothing where the graph must work the result out. A quotient of two u64 may have been rounded up to a whole number.
Symbols folded_to(DataType type, Literal result) {
  const std::optional<StoredTensor> stored = converted(std::move(result), type);
  return stored && type != DataType::u64 ? Symbols{{*stored}} : Symbols();
}

// The element of `operand` that is broadcast to a position of `shape`.
Exact broadcast_element(const Literal& operand, const Shape& shape, Index position) {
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
  for (std::size_t i = 0; i < node.input_count(); ++i) {
    const Shape own = operands.emplace_back(node.literal(i)).shape;
    if (own.size() > shape.size()) shape.insert(shape.begin(), own.size() - shape.size(), 1);
    auto full = shape.rbegin();
    for (auto size = own.rbegin(); size != own.rend(); ++size, ++full) {
      if (*full == 1) *full = *size;
      if ((*size != 1 && *size != *full) || *full > kMaxLiteral) return {};
    }
    if (element_count(shape) > kMaxLiteral) return {};
  }
  Literal result{shape};
  std::vector<Exact> values(operands.size());
  for (Index position = 0; position < element_count(shape); ++position) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = broadcast_element(operands[i], shape, position);
    result.values.push_back(formula.value(values));
  }
  return folded_to(result_type(node, formula), std::move(result));
}

// Runs an operator that only moves values, in a graph of its own, on their positions: those are exact in f32.
Symbols rearrange(const NodeReader& node) {
  std::vector<Exact> pool;
  std::deque<Symbol> copies;
  std::vector<Symbol*> inputs = node.symbols();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    inputs[i] = &copies.emplace_back(Symbol{{.type = inputs[i]->type, .literal = node.literal(i)}});
    if (i > 0 && node.file_node.type != "Concat") continue;
    inputs[i]->type = DataType::f32;
    for (Exact& value : inputs[i]->literal.value().values) {
      pool.push_back(std::exchange(value, static_cast<Exact>(pool.size())));
    }
    if (std::ssize(pool) > kMaxLiteral) return {};
  }
  Reading scratch{.opset = node.reading.opset};
  const NodeReader on_positions(scratch, node.file_node, inputs);
  Symbols outputs = operators().at(node.file_node.type)(on_positions);
  on_positions.refuse_unread();
  for (Symbol& output : outputs) {
    output.type = node.symbol().type;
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
  const std::vector<Exact> values = node.literal(0).values;
  const Exact product = std::accumulate(values.begin(), values.end(), Exact{1}, std::multiplies());
  return folded_to(node.symbol().type, {Shape(node.flag("keepdims", true) ? 1 : 0, 1), {product}});
}

Symbols from_shape_symbol(const Literal& literal) {
  Symbol result{{.type = DataType::i64, .literal = literal}};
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
  return from_shape_symbol({{}, {static_cast<Exact>(element_count(node.shape()))}});
}

Symbols constant(const NodeReader& node) {
  if (const Attribute* value = node.attribute("value"); value != nullptr && value->tensor) return {{*value->tensor}};
  for (const std::string name : {"value_int", "value_ints", "value_float", "value_floats"}) {
    if (node.attribute(name) == nullptr) continue;
    const Literal& numbers = node.attribute(name)->numbers;
    const DataType type = name.starts_with("value_int") ? DataType::i64 : DataType::f32;
    return {{generated(type, numbers.shape, [values = numbers.values](Index i) { return values[i]; })}};
  }
  fail("its kind of constant is not supported");
}

Symbols constant_of_shape(const NodeReader& node) {
  const Symbol filler = node.attribute("value") != nullptr ? constant(node)[0] : Symbol{{.literal = Literal{{}, {0}}}};
  if (!filler.literal || filler.literal->values.size() != 1) fail("its value is not one number");
  const Exact value = filler.literal->values[0];
  const Shape shape = node.literal(0).integers();
  Symbol result{generated(filler.type, shape, [value](Index) { return value; })};
  if (result.constant && !is_integral(filler.type))
    result.constant = Constant::filled(shape, static_cast<float>(value));
  return {result};
}

Symbols range(const NodeReader& node) {
  const DataType type = node.symbol().type;
  if (is_integral(type) && (node.symbol(1).type != type || node.symbol(2).type != type)) {
    fail("its start, limit and step must have one type");
  }
  const Exact start = node.scalar(0);
  const Exact step = node.scalar(2);
  const Exact distance = node.scalar(1) - start;
  // Real numbers divide as in ONNX Runtime, since more digits could add a step.
  const Exact steps = is_integral(type) ? distance / step : static_cast<double>(distance) / static_cast<double>(step);
  if (!std::isfinite(steps) || steps > kMaxElements)
    fail("its range from {} in steps of {} is too long", static_cast<double>(start), static_cast<double>(step));
  return {{generated(type, {static_cast<Index>(std::max(std::ceil(steps), Exact{0}))},
                     [=](Index i) { return start + static_cast<Exact>(i) * step; })}};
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
  if (node.input_count() == 0 || !std::ranges::all_of(node.symbols(), is_known)) return {};
  if (formulas().contains(name)) {
    return calculate(node, formulas().at(name == "Mod" && node.flag("fmod") ? "Mod with fmod" : name));
  }
  if (name == "ReduceProd") return product_of_list(node);
  return moving.contains(name) ? rearrange(node) : Symbols();
}

}  // namespace ridge::onnx_format
