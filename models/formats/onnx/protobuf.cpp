#include "models/formats/onnx/protobuf.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <memory>

#include "support/elements.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

using onnx::TensorProto;

constexpr Index kMaxFloatLiteral = 16;

// A tensor's elements, from whichever field holds them.
struct Elements {
  std::string_view bytes;
  ElementCoding coding;
};

template <class Field>
std::string_view bytes_of(const Field& field) {
  return {reinterpret_cast<const char*>(field.data()), field.size() * sizeof(*field.data())};
}

// Outside raw_data, each f16 is the low half of an int32.
struct PaddedHalf {
  Half half;
  std::uint16_t padding;

  explicit operator float() const { return static_cast<float>(half); }
};

template <class Raw, class Listed, class Field>
Elements pick(const TensorProto& tensor, const Field& field) {
  return tensor.has_raw_data() ? Elements{tensor.raw_data(), kCodingOf<Raw>}
                               : Elements{bytes_of(field), kCodingOf<Listed>};
}

Elements find_elements(const TensorProto& tensor) {
  if (tensor.data_location() == TensorProto::EXTERNAL) fail("its values are in another file, which is not supported");
  switch (tensor.data_type()) {
    case TensorProto::FLOAT: return pick<float, float>(tensor, tensor.float_data());
    case TensorProto::DOUBLE: return pick<double, double>(tensor, tensor.double_data());
    case TensorProto::FLOAT16: return pick<Half, PaddedHalf>(tensor, tensor.int32_data());
    case TensorProto::INT64: return pick<std::int64_t, std::int64_t>(tensor, tensor.int64_data());
    case TensorProto::INT32: return pick<std::int32_t, std::int32_t>(tensor, tensor.int32_data());
    case TensorProto::INT8: return pick<std::int8_t, std::int32_t>(tensor, tensor.int32_data());
    case TensorProto::BOOL:
    case TensorProto::UINT8: return pick<std::uint8_t, std::int32_t>(tensor, tensor.int32_data());
    default: fail("its element type {} is not supported", tensor.data_type());
  }
}

// The values move into the constant, and are freed with its last copy.
StoredTensor take_tensor(TensorProto& source) {
  const auto tensor = std::make_shared<const TensorProto>(std::move(source));
  const Shape shape(tensor->dims().begin(), tensor->dims().end());
  const bool integral = tensor->data_type() == TensorProto::INT64 || tensor->data_type() == TensorProto::INT32;
  if (std::ranges::count(shape, 0) > 0) return {.literal = Literal{.integral = integral}};
  check_shape(shape);
  const Elements elements = find_elements(*tensor);
  const Index count = element_count(shape);
  if (std::ssize(elements.bytes) != count * elements.coding.bytes) {
    fail("its shape {} needs {} bytes, and it has {}", shape_text(shape), count * elements.coding.bytes,
         elements.bytes.size());
  }
  const Constant constant(shape, [tensor, elements](Index first, std::span<float> values) {
    elements.coding.decode(elements.bytes.data() + first * elements.coding.bytes, values);
  });
  if (shape.size() > 1 || (!integral && count > kMaxFloatLiteral)) return {constant};

  Literal literal{.scalar = shape.empty(), .integral = integral};
  if (tensor->data_type() == TensorProto::INT64) {
    std::vector<std::int64_t> exact(count);
    std::memcpy(exact.data(), elements.bytes.data(), elements.bytes.size());
    literal.values.assign(exact.begin(), exact.end());
  } else {
    const std::vector<float> values = constant.values();
    literal.values.assign(values.begin(), values.end());
  }
  return {constant, literal};
}

Attribute take_attribute(onnx::AttributeProto& source) {
  Attribute attribute{.text = source.s()};
  Literal& numbers = attribute.numbers;
  numbers.scalar = source.has_i() || source.has_f();
  numbers.integral = !source.has_f() && source.floats().empty();
  if (source.has_i()) numbers.values.push_back(static_cast<double>(source.i()));
  if (source.has_f()) numbers.values.push_back(source.f());
  numbers.values.insert(numbers.values.end(), source.ints().begin(), source.ints().end());
  numbers.values.insert(numbers.values.end(), source.floats().begin(), source.floats().end());
  // Writers that follow proto3 leave out a zero.
  if (numbers.values.empty() && (source.type() == source.INT || source.type() == source.FLOAT)) {
    numbers = {{0}, true, source.type() == source.INT};
  }
  if (source.has_t()) attribute.tensor = take_tensor(*source.mutable_t());
  return attribute;
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

FileNode take_node(onnx::NodeProto& source) {
  FileNode node{{is_standard(source.domain()) ? source.op_type() : source.domain() + "." + source.op_type(),
                 source.name().empty() && source.output_size() > 0 ? source.output(0) : source.name(),
                 {source.input().begin(), source.input().end()},
                 {source.output().begin(), source.output().end()}}};
  within(fmt::format("layer '{}'", node.name), [&] {
    for (auto& attribute : *source.mutable_attribute()) node.attributes[attribute.name()] = take_attribute(attribute);
  });
  return node;
}

FileInput take_input(const onnx::ValueInfoProto& source) {
  const auto& type = source.type().tensor_type();
  FileInput input{source.name(), Shape(type.has_shape() ? 0 : 4)};
  for (const auto& dimension : type.shape().dim()) input.shape.push_back(std::max<Index>(dimension.dim_value(), 0));
  return input;
}

}  // namespace

std::vector<Index> Literal::integers() const {
  constexpr double kFarPastAnySize = 0x1p50;  // Slice takes the largest int64 for "to the end"
  std::vector<Index> whole;
  for (const double value : values) {
    if (std::isnan(value)) fail("a size or an index is not a number");
    whole.push_back(static_cast<Index>(std::clamp(value, -kFarPastAnySize, kFarPastAnySize)));
  }
  return whole;
}

Constant Literal::constant() const {
  return Constant(Tensor{scalar ? Shape{} : Shape{std::ssize(values)}, {values.begin(), values.end()}});
}

File parse_file(const Path& path) {
  if (InputFile(path).size() > kMaxBinaryBytes) fail("it passes protobuf's limit of 2 GiB");
  onnx::ModelProto model;
  std::ifstream stream(path, std::ios::binary);
  const google::protobuf::LogSilencer quiet;
  if (!model.ParseFromIstream(&stream) || !model.has_graph()) fail("it is cut short, or is not an ONNX model");

  File file;
  for (const auto& opset : model.opset_import()) {
    if (is_standard(opset.domain())) file.opset = opset.version();
  }
  if (file.opset < 1) fail("it names no ONNX operator set, and may be cut short");
  onnx::GraphProto& graph = *model.mutable_graph();
  for (TensorProto& tensor : *graph.mutable_initializer()) {
    const std::string name = tensor.name();
    file.initializers[name] = within(fmt::format("tensor '{}'", name), [&] { return take_tensor(tensor); });
  }
  for (const auto& input : graph.input()) {
    if (!file.initializers.contains(input.name())) file.inputs.push_back(take_input(input));
  }
  for (const auto& output : graph.output()) file.outputs.push_back(output.name());
  for (onnx::NodeProto& node : *graph.mutable_node()) file.nodes.push_back(take_node(node));
  return file;
}

}  // namespace ridge::onnx_format
