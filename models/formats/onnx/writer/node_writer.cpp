#include "models/formats/onnx/writer/node_writer.h"

#include <array>
#include <set>

#include "kernels/core/integer.h"
#include "models/formats/onnx/tensors.h"

namespace ridge::onnx_format::writer {
namespace {

void add_attributes(onnx::NodeProto& node, const Attributes& attributes) {
  for (const auto& [name, value] : attributes) {
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    attribute.set_type(std::array{onnx::AttributeProto::INT, onnx::AttributeProto::FLOAT, onnx::AttributeProto::STRING,
                                  onnx::AttributeProto::INTS, onnx::AttributeProto::STRINGS}[value.index()]);
    if (const auto* integer = std::get_if<Index>(&value)) attribute.set_i(*integer);
    if (const auto* real = std::get_if<float>(&value)) attribute.set_f(*real);
    if (const auto* word = std::get_if<std::string>(&value)) attribute.set_s(*word);
    if (const auto* list = std::get_if<Shape>(&value)) attribute.mutable_ints()->Add(list->begin(), list->end());
    if (const auto* words = std::get_if<Names>(&value)) {
      for (const std::string& word : *words) attribute.add_strings(word);
    }
  }
}

onnx::TensorProto::DataType byte_type(const Quantization& quantization) {
  return quantization.highest > INT8_MAX ? onnx::TensorProto::UINT8 : onnx::TensorProto::INT8;
}

}  // namespace

DataType working_type(const std::string& op, DataType type) {
  using enum DataType;
  // What these have beside i32 and i64. No other type can order the values of a u64, so that stays as it is.
  static const std::set<DataType> ordered = {i8, u8, u64};
  static const std::set<DataType> numbers = {i8, u8, i16, u16, u32, u64};
  static const std::map<std::string, std::set<DataType>> others = {{"ArgMax", ordered},    {"ArgMin", ordered},
                                                                   {"TopK", ordered},      {"Max", ordered},
                                                                   {"Min", ordered},       {"ReduceMax", ordered},
                                                                   {"ReduceMin", ordered}, {"ReduceSum", {}},
                                                                   {"ReduceProd", {}},     {"CumSum", {}},
                                                                   {"Less", numbers},      {"LessOrEqual", numbers},
                                                                   {"Greater", numbers},   {"GreaterOrEqual", numbers},
                                                                   {"Where", {u8}},        {"Pad", {i8, u8}}};
  if (!is_integral(type) || type == i32 || !others.contains(op) || others.at(op).contains(type)) return type;
  return stored_size(type) < 4 ? i32 : i64;
}

const std::string& NodeWriter::name_of(ValueId value) const {
  return renamed_.contains(value) ? renamed_.at(value) : writing_.name(value);
}

onnx::TensorProto& NodeWriter::initializer(const std::string& role, int type, const Shape& shape) {
  onnx::TensorProto& tensor = *file_.add_initializer();
  tensor.set_name(fresh_name(role));
  tensor.set_data_type(type);
  tensor.mutable_dims()->Add(shape.begin(), shape.end());
  return tensor;
}

std::string NodeWriter::store(const std::string& role, const Constant& constant) {
  onnx::TensorProto& tensor = initializer(role, onnx_type_number(constant.type()), constant.shape());
  std::string& data = *tensor.mutable_raw_data();
  if (is_integral(constant.type())) {
    data.resize(stored_size(constant.type(), constant.size()));
    traits_of(constant.type()).from_integers(constant.integers(), data.data());
  } else {
    append_floats(data, constant);
  }
  return tensor.name();
}

std::string NodeWriter::bytes(const std::string& role, int type, const Shape& shape, std::span<const std::byte> data) {
  onnx::TensorProto& tensor = initializer(role, type, shape);
  tensor.set_raw_data(data.data(), data.size());
  return tensor.name();
}

std::string NodeWriter::quantized(const std::string& role, const Constant& values, const Quantization& quantization,
                                  std::size_t axis) {
  // Along the last axis they are read one at a time, which is slow at their source.
  const std::vector<std::int8_t> stored = stored_bytes(Constant(values.tensor()), quantization, axis);
  return bytes(role, byte_type(quantization), values.shape(), std::as_bytes(std::span(stored)));
}

std::string NodeWriter::zero_points(const std::string& role, const Quantization& quantization) {
  const std::vector<std::uint8_t> zeros(quantization.zero_points.begin(), quantization.zero_points.end());
  const Shape shape = zeros.size() == 1 ? Shape{} : Shape{std::ssize(zeros)};
  return bytes(role + "_zero_point", byte_type(quantization), shape, std::as_bytes(std::span(zeros)));
}

Names NodeWriter::scale_and_zero_point(const std::string& role, const Quantization& quantization) {
  const Shape shape = quantization.scales.size() == 1 ? Shape{} : Shape{std::ssize(quantization.scales)};
  return {store(role + "_scale", Constant(Tensor{shape, quantization.scales})), zero_points(role, quantization)};
}

std::string NodeWriter::operand(ValueId value) {
  const std::optional<Constant>& constant = writing_.constant(value);
  return constant ? store("constant", *constant) : name_of(value);
}

std::string NodeWriter::reshaped_operand(ValueId value, const Shape& shape) {
  if (const std::optional<Constant>& known = writing_.constant(value)) return store("constant", known->reshaped(shape));
  return add_part("Reshape", {name_of(value), integers("shape", shape)}, "reshaped");
}

Names NodeWriter::operands(DataType working) {
  Names names;
  for (const ValueId input : node_->problem_inputs()) {
    const bool is_condition = is_one_of<Where>(*node_) && names.empty();
    names.push_back(working == data_type() || is_condition ? operand(input) : with_type(operand(input), working));
  }
  return names;
}

std::string NodeWriter::add(const std::string& type, const Names& inputs, const std::string& output,
                            const Attributes& attributes) {
  onnx::NodeProto& node = *file_.add_node();
  node.set_op_type(type);
  node.set_name(writing_.fresh_name(output + "_" + type));
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(output);
  add_attributes(node, attributes);
  return output;
}

std::string NodeWriter::add_cast(const std::string& input, DataType to, const std::string& output) {
  return add("Cast", {input}, output, {{"to", Index{onnx_type_number(to)}}});
}

std::string NodeWriter::with_type(const std::string& input, DataType to) {
  return add_cast(input, to, fresh_name(std::string(type_name(to))));
}

std::string NodeWriter::add_output(const std::string& name) {
  file_.mutable_node()->rbegin()->add_output(name);
  return name;
}

const Names& NodeWriter::dynamically_quantized(ValueId value) {
  Names& names = dynamic_bytes_[value];
  if (names.empty()) {
    names = {add_part("DynamicQuantizeLinear", {operand(value)}, "input_quantized"),
             add_output(fresh_name("input_scale")), add_output(fresh_name("input_zero_point"))};
  }
  return names;
}

void NodeWriter::make(const std::string& type, const Names& inputs, ValueId value, const Attributes& attributes) {
  const std::string& name = name_of(value);
  const bool rounds = writing_.quantization(value) != nullptr;
  if (rounds && type == "Identity") return add_rounding(inputs[0], value);
  const std::string real = add(type, inputs, rounds ? writing_.fresh_name(name + "_real") : name, attributes);
  if (rounds) add_rounding(real, value);
}

void NodeWriter::make_by_cast(const std::string& input, ValueId value) {
  make("Cast", {input}, value, {{"to", Index{onnx_type_number(writing_.type(value))}}});
}

// Runtimes on x86 are quickest with unsigned activations.
void NodeWriter::add_rounding(const std::string& real, ValueId value) {
  const std::string& name = name_of(value);
  const Quantization as_uint8 = writing_.quantization(value)->as_unsigned();
  const Names quantization = scale_and_zero_point("output", as_uint8);
  const std::string stored =
      add("QuantizeLinear", {real, quantization[0], quantization[1]}, writing_.fresh_name(name + "_quantized"));
  add("DequantizeLinear", {stored, quantization[0], quantization[1]}, name);
}

void NodeWriter::as(const std::string& type, const Attributes& attributes, const Names& more) {
  const DataType working = working_type(type, data_type());
  Names inputs = operands(working);
  inputs.insert(inputs.end(), more.begin(), more.end());
  if (working == data_type()) return make(type, inputs, node_->output(), attributes);
  make_by_cast(add_part(type, inputs, "wide", attributes), node_->output());
}

}  // namespace ridge::onnx_format::writer
