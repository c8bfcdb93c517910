#include "models/formats/onnx/node.h"

#include <algorithm>
#include <numeric>

#include "support/error.h"
#include "support/text.h"

namespace ridge::onnx_format {
namespace {

// Whether an attribute changes no result that Ridge gives, whatever its value.
bool is_harmless(std::string_view type, std::string_view name) {
  static const std::map<std::string_view, std::set<std::string_view>> kOperatorsByAttribute = {
      // Shapes say as much.
      {"broadcast", {"Add", "And", "Div", "Equal", "Gemm", "Greater", "Less", "Mul", "Or", "Pow", "Sub", "Xor"}},
      {"spatial", {"BatchNormalization"}},
      // For training.
      {"is_test", {"BatchNormalization", "Dropout"}},
      {"momentum", {"BatchNormalization"}},
      {"ratio", {"Dropout"}},
      {"seed", {"Dropout"}},
      // For element types and outputs that are refused.
      {"qk_matmul_output_mode", {"Attention"}},
      {"round_mode", {"Cast", "CastLike"}},
      {"saturate", {"Cast", "CastLike", "QuantizeLinear"}},
      {"storage_order", {"MaxPool"}},
      // The type of float to work in, which is f32 throughout.
      {"output_dtype", {"DequantizeLinear"}},
      {"precision", {"QuantizeLinear"}},
      {"softmax_precision", {"Attention"}},
      {"stash_type",
       {"GroupNormalization", "LayerNormalization", "RMSNormalization", "Range", "SimplifiedLayerNormalization"}},
  };
  // ONNX leaves names that start so to its tools, and consumed_inputs is an early hint for reusing memory.
  if (name.starts_with("__") || name == "consumed_inputs") return true;
  return kOperatorsByAttribute.contains(name) && kOperatorsByAttribute.at(name).contains(type);
}

// Whether an operator does no arithmetic that could wrap around, and so is the same on small integers as on their f32s.
bool only_selects(std::string_view type) {
  static const std::set<std::string_view> kTypes = {
      "ArgMax",    "ArgMin",         "Clip",      "Concat",        "DepthToSpace", "Expand",  "Flatten",
      "Gather",    "GatherElements", "GatherND",  "GlobalMaxPool", "Max",          "MaxPool", "Min",
      "Pad",       "ReduceMax",      "ReduceMin", "Relu",          "Reshape",      "Resize",  "ScatterND",
      "Slice",     "SpaceToDepth",   "Split",     "Squeeze",       "Tile",         "TopK",    "Transpose",
      "Unsqueeze", "Upsample"};
  return kTypes.contains(type);
}

// A value with the symbol's shape and origin, which costs no node.
ValueId any_value(const Symbol& symbol) {
  if (symbol.real) return *symbol.real;
  return symbol.in_f32 ? *symbol.in_f32 : symbol.value.value();
}

}  // namespace

ValueId Reading::value(Symbol& symbol) {
  if (symbol.value) return *symbol.value;
  const auto stored = [&] { return symbol.constant ? *symbol.constant : symbol.literal.value().constant(symbol.type); };
  return symbol.value.emplace(symbol.has_integers_in_f32() ? builder.cast(f32_value(symbol), symbol.type)
                                                           : builder.constant(stored()));
}

ValueId Reading::f32_value(Symbol& symbol) {
  if (symbol.in_f32) return *symbol.in_f32;
  if (!symbol.real) return builder.cast(value(symbol), DataType::f32);
  const Quantization coding = builder.graph().values[*symbol.real].quantization.value();
  const ValueId steps = builder.with_scalar(Binary::divide, *symbol.real, coding.scales[0]);
  return symbol.in_f32.emplace(builder.with_scalar(Binary::add, builder.add(Unary{Unary::round}, {steps}),
                                                   static_cast<float>(coding.zero_points[0])));
}

NodeReader::NodeReader(Reading& shared, const FileNode& node, std::vector<Symbol*> inputs)
    : reading(shared), builder(shared.builder), file_node(node), inputs_(std::move(inputs)) {
  const auto is_in_f32 = [&](const Symbol* one) {
    return one != nullptr && inputs_[0] != nullptr && one->type == inputs_[0]->type && one->has_integers_in_f32();
  };
  selects_in_f32_ = only_selects(node.type) && std::ranges::any_of(inputs_, is_in_f32);
}

bool NodeReader::has_input(std::size_t index) const {
  if (index >= input_count() || inputs_[index] == nullptr) return false;
  const std::optional<Literal>& known = inputs_[index]->literal;
  return !known || !known->values.empty();
}

Symbol& NodeReader::symbol(std::size_t index) const {
  if (index >= input_count() || inputs_[index] == nullptr) fail("its input number {} is missing", index + 1);
  inputs_reached_ = std::max(inputs_reached_, index + 1);
  return *inputs_[index];
}

ValueId NodeReader::input(std::size_t index) const {
  Symbol& given = symbol(index);
  return selects_in_f32_ && given.type == symbol().type ? reading.f32_value(given) : reading.value(given);
}

Shape NodeReader::shape(std::size_t index) const {
  const Symbol& given = symbol(index);
  if (given.literal) return given.literal->shape;
  return given.constant ? given.constant->shape() : builder.shape(any_value(given));
}

std::optional<Constant> NodeReader::if_constant(std::size_t index) const {
  const Symbol& given = symbol(index);
  if (given.constant) return given.constant;
  if (given.literal) return given.literal->constant(given.type);
  return builder.as_constant(any_value(given)) ? builder.as_constant(input(index)) : std::nullopt;
}

Constant NodeReader::constant(std::size_t index) const {
  const std::optional<Constant> known = if_constant(index);
  if (!known) fail("its input number {} must be a constant", index + 1);
  return *known;
}

Literal NodeReader::literal(std::size_t index) const {
  constexpr Index kLongest = Index{1} << 22;
  if (const std::optional<Literal>& known = symbol(index).literal) return *known;
  const Constant known = constant(index);
  if (known.size() > kLongest) fail("its input number {} passes the limit of {} values", index + 1, kLongest);
  return Literal::of(known);
}

Exact NodeReader::scalar(std::size_t index) const {
  if (element_count(shape(index)) != 1) fail("its input number {} must be one number", index + 1);
  return literal(index).values[0];
}

Symbol NodeReader::result(ValueId value) const {
  if (is_integral(builder.type(value))) return Symbol::of(value, builder.type(value));
  const DataType first = symbol().type;
  if (is_integral(first) && only_selects(file_node.type)) return Symbol::of_integers_in_f32(value, first);
  const auto is_real = [](const Symbol* one) { return one != nullptr && !is_integral(one->type); };
  const auto found = std::ranges::find_if(inputs_, is_real);
  return Symbol::of(value, found != inputs_.end() ? (*found)->type : DataType::f32);
}

const Attribute* NodeReader::attribute(const std::string& name) const {
  const auto found = file_node.attributes.find(name);
  if (found == file_node.attributes.end()) return nullptr;
  found->second.asked_for = true;
  return &found->second;
}

const Literal* NodeReader::numbers(const std::string& name) const {
  const Attribute* found = attribute(name);
  if (found == nullptr) return nullptr;
  if (!found->text.empty() || found->tensor) fail("its attribute '{}' must hold numbers", name);
  return &found->numbers;
}

Index NodeReader::integer(const std::string& name, Index fallback) const {
  const Shape values = integers(name);
  return values.empty() ? fallback : values[0];
}

float NodeReader::real(const std::string& name, float fallback) const {
  const Literal* found = numbers(name);
  return found == nullptr || found->values.empty() ? fallback : static_cast<float>(found->values[0]);
}

std::string NodeReader::text(const std::string& name, const std::string& fallback) const {
  const Attribute* found = attribute(name);
  if (found != nullptr && !found->numbers.values.empty()) fail("its attribute '{}' must be a string", name);
  return found != nullptr && !found->text.empty() ? found->text : fallback;
}

Shape NodeReader::integers(const std::string& name, Shape fallback) const {
  const Literal* found = numbers(name);
  return found != nullptr ? found->integers() : std::move(fallback);
}

Literal NodeReader::setting(const std::string& name, std::size_t index) const {
  if (const Literal* found = numbers(name)) return *found;
  return has_input(index) ? literal(index) : Literal::list({});
}

Shape NodeReader::axes(std::size_t index) const {
  Shape given = setting("axes", index).integers();
  if (std::ssize(given) > rank()) fail("it names {} axes, and its input has {}", given.size(), rank());
  for (Index& one : given) one = normal_axis(one, rank());
  return given.empty() ? counting(0, rank()) : given;
}

void NodeReader::ignore(std::initializer_list<const char*> names) const {
  for (const char* name : names) attribute(name);
}

void NodeReader::refuse_unread() const {
  for (const auto& [name, value] : file_node.attributes) {
    if (value.asked_for || is_harmless(file_node.type, name)) continue;
    fail("its attribute '{}' is not supported", printable(name));
  }
  for (std::size_t i = inputs_reached_; i < input_count(); ++i) {
    if (has_input(i)) fail("its input number {}, '{}', is not supported", i + 1, printable(file_node.inputs[i]));
  }
}

std::optional<Index> NodeReader::changed_batch_axis(std::size_t index) const {
  return reading.batch.changed_axis(builder.graph(), input(index));
}

Shape counting(Index begin, Index end) {
  Shape numbers(std::max(end - begin, Index{0}));
  std::iota(numbers.begin(), numbers.end(), begin);
  return numbers;
}

AddNode single(const AddValue& add) {
  return [add](const NodeReader& node) { return Symbols{node.result(add(node))}; };
}

std::vector<ValueId> of_one_type(Builder& builder, std::vector<ValueId> operands) {
  if (std::ranges::all_of(operands, [&](ValueId x) { return is_integral(builder.type(x)); })) return operands;
  for (ValueId& x : operands) x = builder.cast(x, DataType::f32);
  return operands;
}

const OperatorTable& operators() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (const auto part : {attention_operators, cast_operators, dynamic_int8_operators, recurrent_operators,
                            elementwise_operators, indexing_operators, literal_operators, microsoft_attention_operators,
                            movement_operators, norm_operators, gemm_operators, quantized_operators,
                            reduction_operators, resize_operators, rotary_operators, window_operators}) {
      all.merge(part());
    }
    return all;
  }();
  return table;
}

}  // namespace ridge::onnx_format
