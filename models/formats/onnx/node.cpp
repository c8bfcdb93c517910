#include "models/formats/onnx/node.h"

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
      {"stash_type", {"GroupNormalization", "LayerNormalization", "RMSNormalization", "Range"}},
  };
  // ONNX leaves names that start so to its tools, and consumed_inputs is an early hint for reusing memory.
  if (name.starts_with("__") || name == "consumed_inputs") return true;
  return kOperatorsByAttribute.contains(name) && kOperatorsByAttribute.at(name).contains(type);
}

}  // namespace

ValueId Reading::value(Symbol& symbol) {
  if (symbol.value) return *symbol.value;
  if (symbol.real) {
    const Quantization coding = builder.graph().values[*symbol.real].quantization.value();
    const ValueId steps = builder.with_scalar(Binary::divide, *symbol.real, coding.scales[0]);
    symbol.value = builder.with_scalar(Binary::add, builder.add(Unary{Unary::round}, {steps}),
                                       static_cast<float>(coding.zero_points[0]));
  } else {
    symbol.value = builder.constant(symbol.constant ? *symbol.constant : symbol.literal.value().constant());
  }
  return *symbol.value;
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

Shape NodeReader::shape(std::size_t index) const {
  const Symbol& given = symbol(index);
  if (given.literal) return given.literal->shape;
  return given.constant ? given.constant->shape() : builder.shape(given.real ? *given.real : input(index));
}

std::optional<Constant> NodeReader::if_constant(std::size_t index) const {
  const Symbol& given = symbol(index);
  if (given.constant) return given.constant;
  if (given.literal) return given.literal->constant();
  return builder.as_constant(given.real ? *given.real : input(index)) ? builder.as_constant(input(index))
                                                                      : std::nullopt;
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
  const std::vector<float> values = known.values();
  return {known.shape(), {values.begin(), values.end()}};
}

double NodeReader::scalar(std::size_t index) const {
  if (element_count(shape(index)) != 1) fail("its input number {} must be one number", index + 1);
  return literal(index).values[0];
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

AddNode single(const AddValue& add, std::optional<Type> type) {
  return
      [add, type](const NodeReader& node) { return Symbols{Symbol::of(add(node), type.value_or(node.symbol().type))}; };
}

const OperatorTable& operators() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (const auto part :
         {elementwise_operators, indexing_operators, literal_operators, movement_operators, gemm_operators,
          quantized_operators, reduction_operators, resize_operators, window_operators}) {
      all.merge(part());
    }
    return all;
  }();
  return table;
}

}  // namespace ridge::onnx_format
