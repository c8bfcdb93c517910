#include "models/formats/outline.h"

#include <google/protobuf/stubs/logging.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <initializer_list>
#include <set>
#include <string_view>

#include "formats/tflite/schema_generated.h"
#include "models/formats/gguf/reader.h"
#include "models/formats/onnx/external_data.h"
#include "models/formats/onnx/protobuf.h"
#include "models/formats/onnx/tensors.h"
#include "models/formats/tflite/operators.h"
#include "models/language/decoder_graph.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

bool mentions_any(const std::string& type, std::initializer_list<std::string_view> parts) {
  const std::string lower = lower_case(type);
  return std::ranges::any_of(parts, [&](std::string_view part) { return lower.find(part) != std::string::npos; });
}

bool is_random_operator(const std::string& type) { return mentions_any(type, {"random", "bernoulli", "multinomial"}); }

void add_onnx_input(const onnx::ValueInfoProto& source, Outline& outline) {
  const auto& type = source.type().tensor_type();
  ModelInput& input = outline.inputs.emplace_back(ModelInput{source.name(), Shape(type.has_shape() ? 0 : 4)});
  for (const auto& dimension : type.shape().dim()) {
    input.shape.push_back(std::max<Index>(dimension.dim_value(), 0));
    input.dim_names.push_back(dimension.dim_param());
  }
  const auto stored = onnx_format::StoredTensor::of_type(type.elem_type());
  if (!stored.unsupported_type) outline.input_types[input.name] = stored.type;
}

Outline outline_onnx(const Path& file) {
  onnx_format::ExternalData external(file, std::nullopt);
  for (const std::string& location : onnx_format::data_files(file)) external.open(location);
  onnx::ModelProto model;
  const google::protobuf::LogSilencer quiet;
  if (!model.ParseFromString(read_file(file))) fail("it is not an ONNX model");
  const onnx::GraphProto& graph = model.graph();

  Outline outline;
  std::set<std::string> weights;
  std::set<std::string> halves;
  for (const auto& tensor : graph.initializer()) {
    weights.insert(tensor.name());
    if (tensor.data_type() == onnx::TensorProto::FLOAT16) halves.insert(tensor.name());
  }
  for (const auto& input : graph.input()) {
    if (!weights.contains(input.name())) add_onnx_input(input, outline);
    if (input.type().tensor_type().elem_type() == onnx::TensorProto::FLOAT16) halves.insert(input.name());
  }
  for (const auto& output : graph.output()) outline.outputs.push_back(output.name());
  for (const auto& node : graph.node()) {
    const std::string& type = node.op_type();
    outline.has_random_operators = outline.has_random_operators || is_random_operator(type);
    if (mentions_any(type, {"quantize", "integer", "qlinear", "nbits"})) {
      outline.precision = Precision::int8;
    } else if (!type.starts_with("Cast") &&
               std::ranges::any_of(node.input(), [&](const std::string& name) { return halves.contains(name); })) {
      outline.precision = std::max(outline.precision, Precision::f16);
    }
  }
  return outline;
}

void add_tflite_input(const tflite::schema::Tensor& tensor, Outline& outline) {
  ModelInput input{flatbuffers::GetString(tensor.name()), tflite::read_axes(tensor.shape()), true};
  const Shape signature = tflite::read_axes(tensor.shape_signature());
  for (std::size_t axis = 0; signature.size() == input.shape.size() && axis < signature.size(); ++axis) {
    if (signature[axis] == -1 && input.shape[axis] == 1) input.shape[axis] = 0;
  }
  outline.inputs.push_back(std::move(input));
}

Outline outline_tflite(const Path& file) {
  const std::string bytes = read_file(file, FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  if (!tflite::schema::VerifyModelBuffer(verifier)) fail("it is not a TFLite model");
  const tflite::schema::Model& model = *tflite::schema::GetModel(bytes.data());
  if (flatbuffers::VectorLength(model.subgraphs()) == 0 || model.codes() == nullptr) fail("it has no operators");
  const tflite::schema::Subgraph& graph = *model.subgraphs()->Get(0);
  if (graph.tensors() == nullptr || graph.inputs() == nullptr || graph.outputs() == nullptr) fail("it has no ports");
  const auto tensor_at = [&](std::uint32_t index) -> const tflite::schema::Tensor& {
    if (index >= graph.tensors()->size()) fail("there is no tensor {}", index);
    return *graph.tensors()->Get(index);
  };
  // A small file can list one tensor with a long name many times over.
  constexpr std::size_t kMostPorts = 1024;
  if (graph.inputs()->size() + graph.outputs()->size() > kMostPorts) fail("it has more than {} ports", kMostPorts);

  Outline outline;
  for (const std::int32_t index : *graph.inputs()) add_tflite_input(tensor_at(index), outline);
  for (const std::int32_t index : *graph.outputs()) {
    outline.outputs.push_back(flatbuffers::GetString(tensor_at(index).name()));
  }
  for (const auto* code : *model.codes()) {
    outline.has_random_operators = outline.has_random_operators || is_random_operator(tflite::type_name(*code));
  }
  for (const auto* tensor : *graph.tensors()) {
    if (tensor->quantization() != nullptr && flatbuffers::VectorLength(tensor->quantization()->scale()) > 0) {
      outline.precision = Precision::int8;
    }
  }
  return outline;
}

Outline outline_gguf(const Path& file) {
  constexpr Index kFewTokens = 4;
  const auto [vocabulary, precision] = gguf::summarize(file);
  const bool is_known = is_precision_name(precision);
  return {.inputs = {{kTokensInput, {1, kFewTokens}}},
          .input_types = {{kTokensInput, DataType::i64}},
          .outputs = {kLogitsOutput},
          .precision = is_known ? parse_precision(precision) : Precision::q4_0,
          .vocabulary = vocabulary,
          .precision_name = is_known ? "" : precision};
}

}  // namespace

std::optional<Outline> read_outline(const Path& file, const Format& format) {
  if (format.name == "onnx") return outline_onnx(file);
  if (format.name == "tflite") return outline_tflite(file);
  if (format.name == "gguf") return outline_gguf(file);
  return std::nullopt;
}

}  // namespace ridge
