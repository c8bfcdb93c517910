#include "models/formats/onnx/protobuf.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <fstream>
#include <memory>
#include <set>

#include "models/formats/common/protobuf.h"
#include "models/formats/onnx/external_data.h"
#include "models/formats/onnx/modules.h"
#include "models/formats/onnx/subgraphs.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

using onnx::TensorProto;

// A later set may give any operator another meaning.
constexpr Index kNewestOpset = 29;

// A tensor's elements, from whichever field holds them. Outside raw_data, a small one is the low bytes of a larger.
struct Elements {
  std::string_view bytes;
  Index stride;
};

bool is_external(const TensorProto& tensor) { return tensor.data_location() == TensorProto::EXTERNAL; }

template <class Listed>
Elements elements_in(const google::protobuf::RepeatedField<Listed>& field) {
  return {{reinterpret_cast<const char*>(field.data()), field.size() * sizeof(Listed)}, sizeof(Listed)};
}

Elements find_elements(const TensorProto& tensor, DataType type) {
  if (tensor.has_raw_data() || is_external(tensor)) return {tensor.raw_data(), stored_size(type)};
  switch (type) {
    case DataType::f32: return elements_in(tensor.float_data());
    case DataType::f64: return elements_in(tensor.double_data());
    case DataType::i64: return elements_in(tensor.int64_data());
    case DataType::u32:
    case DataType::u64: return elements_in(tensor.uint64_data());
    default: return elements_in(tensor.int32_data());
  }
}

std::string external_entry(const TensorProto& tensor, std::string_view key) {
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == key) return entry.value();
  }
  return "";
}

Index external_number(const TensorProto& tensor, std::string_view key, Index fallback) {
  const std::string text = external_entry(tensor, key);
  if (text.empty()) return fallback;
  Index number = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end || number < 0) fail("its {} is not a count of bytes", key);
  return number;
}

// Copies out a tensor's bytes from an offset on.
using ByteSource = std::function<void(Index offset, std::span<std::byte> bytes)>;

ByteSource find_bytes(const std::shared_ptr<const TensorProto>& tensor, std::string_view inside, Index needed,
                      ExternalData& external) {
  const Index held = is_external(*tensor) ? external_number(*tensor, "length", needed) : std::ssize(inside);
  if (held != needed) fail("its shape needs {} bytes, and it has {}", needed, held);
  if (!is_external(*tensor)) {
    return [tensor, inside](Index offset, std::span<std::byte> bytes) {
      std::memcpy(bytes.data(), inside.data() + offset, bytes.size());
    };
  }
  const auto file = external.open(external_entry(*tensor, "location"));
  const Index start = external_number(*tensor, "offset", 0);
  if (start > file->size() - needed) {
    fail("its external data is shorter than the model needs: it ends at byte {}", file->size());
  }
  return [file, start](Index offset, std::span<std::byte> bytes) { file->read(start + offset, bytes); };
}

// A constant's source, which reads a piece at a time.
template <class Number>
auto decoder(const ByteSource& source, Index stride, Index width, void (*decode)(const void*, std::span<Number>)) {
  return [=](Index first, std::span<Number> values) {
    constexpr Index kPiece = 1 << 14;
    std::vector<std::byte> bytes;
    while (!values.empty()) {
      const Index count = std::min(kPiece, std::ssize(values));
      bytes.resize(count * stride);
      source(first * stride, bytes);
      for (Index i = 1; width < stride && i < count; ++i) std::memmove(&bytes[i * width], &bytes[i * stride], width);
      decode(bytes.data(), values.first(count));
      values = values.subspan(count);
      first += count;
    }
  };
}

Constant decoded(const Shape& shape, DataType type, const ByteSource& source, Index stride) {
  const TypeTraits& traits = traits_of(type);
  if (is_integral(type)) return {shape, type, decoder(source, stride, stored_size(type), traits.to_integers)};
  return Constant(shape, decoder(source, stride, stored_size(type), traits.to_floats));
}

// The values move into the constant, and are freed with its last copy.
StoredTensor take_tensor(TensorProto& source, ExternalData& external) {
  const auto tensor = std::make_shared<const TensorProto>(std::move(source));
  if (StoredTensor unread = StoredTensor::of_type(tensor->data_type()); unread.unsupported_type) return unread;
  const DataType type = element_type(tensor->data_type());
  const Shape shape(tensor->dims().begin(), tensor->dims().end());
  if (std::ranges::count(shape, 0) > 0) return generated(type, shape, {});
  check_shape(shape);
  const Index count = element_count(shape);
  const Elements elements = find_elements(*tensor, type);
  const ByteSource bytes = find_bytes(tensor, elements.bytes, count * elements.stride, external);
  const Constant constant = decoded(shape, type, bytes, elements.stride);
  if (count > kMaxLiteral) return {type, constant};
  if (type != DataType::f64) return {.type = type, .literal = Literal::of(constant)};
  std::vector<double> doubles(count);  // which a constant would round
  bytes(0, std::as_writable_bytes(std::span(doubles)));
  return {.type = type, .literal = Literal{shape, {doubles.begin(), doubles.end()}}};
}

Subgraph take_graph(onnx::GraphProto& source, ExternalData& external);

Attribute take_attribute(onnx::AttributeProto& source, ExternalData& external) {
  Attribute attribute{.text = source.s(),
                      .texts = {source.strings().begin(), source.strings().end()},
                      .reference = source.ref_attr_name()};
  auto& [shape, values] = attribute.numbers;
  // Writers that follow proto3 leave out a zero.
  if (source.has_i() || source.type() == source.INT) {
    values = {static_cast<Exact>(source.i())};
  } else if (source.has_f() || source.type() == source.FLOAT) {
    values = {source.f()};
  } else {
    values.assign(source.ints().begin(), source.ints().end());
    values.insert(values.end(), source.floats().begin(), source.floats().end());
    shape = {std::ssize(values)};
  }
  if (source.has_t()) attribute.tensor = take_tensor(*source.mutable_t(), external);
  if (source.has_g()) attribute.graph = std::make_shared<Subgraph>(take_graph(*source.mutable_g(), external));
  return attribute;
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

// A field of strings or messages that is newer than the schema which Ridge may be built with.
std::vector<std::string> newer_field(const google::protobuf::MessageLite& message, int number) {
  const std::string bytes = message.SerializeAsString();
  std::vector<std::string> values;
  for (const WireField& field : peek_fields(bytes)) {
    if (field.number == number) values.emplace_back(field.bytes.value_or(""));
  }
  return values;
}

// As "Relu", "com.microsoft.Gelu" or "pkg.torch.Linear:2".
std::string full_type(const std::string& domain, const std::string& name, const std::vector<std::string>& overload) {
  const std::string type = is_standard(domain) ? name : domain + "." + name;
  return overload.empty() || overload.back().empty() ? type : type + ":" + overload.back();
}

// The value that a node has for a key in its metadata_props.
std::string metadata_of(const onnx::NodeProto& node, std::string_view key) {
  constexpr int kMetadata = 9;
  for (const std::string& bytes : newer_field(node, kMetadata)) {
    onnx::StringStringEntryProto entry;
    if (entry.ParsePartialFromString(bytes) && entry.key() == key) return entry.value();
  }
  return "";
}

FileNode take_node(onnx::NodeProto& source, ExternalData& external) {
  constexpr int kOverload = 8;
  const auto overload = is_standard(source.domain()) ? std::vector<std::string>() : newer_field(source, kOverload);
  FileNode node{{full_type(source.domain(), source.op_type(), overload),
                 source.name().empty() && source.output_size() > 0 ? source.output(0) : source.name(),
                 {source.input().begin(), source.input().end()},
                 {source.output().begin(), source.output().end()}}};
  within(fmt::format("layer '{}'", node.name), [&] {
    for (auto& attribute : *source.mutable_attribute()) {
      if (node.attributes.contains(attribute.name())) fail("it has the attribute '{}' twice", attribute.name());
      node.attributes[attribute.name()] = take_attribute(attribute, external);
    }
  });
  source.clear_attribute();  // or their tensors would be copied
  node.module = module_path(source.name(), metadata_of(source, kNameScopesKey));
  return node;
}

Subgraph take_graph(onnx::GraphProto& source, ExternalData& external) {
  if (source.sparse_initializer_size() > 0) fail("its sparse weights are not supported");
  Subgraph graph;
  for (const auto& input : source.input()) graph.inputs.push_back(input.name());
  for (const auto& output : source.output()) graph.outputs.push_back(output.name());
  for (TensorProto& tensor : *source.mutable_initializer()) {
    const std::string name = tensor.name();
    graph.initializers[name] = within(fmt::format("tensor '{}'", name), [&] { return take_tensor(tensor, external); });
  }
  for (onnx::NodeProto& node : *source.mutable_node()) graph.nodes.push_back(take_node(node, external));
  return graph;
}

std::map<std::string, LocalFunction> take_functions(onnx::ModelProto& model, ExternalData& external) {
  constexpr int kDefaults = 11;
  constexpr int kOverload = 13;
  std::map<std::string, LocalFunction> functions;
  for (onnx::FunctionProto& source : *model.mutable_functions()) {
    LocalFunction function;
    function.body.inputs.assign(source.input().begin(), source.input().end());
    function.body.outputs.assign(source.output().begin(), source.output().end());
    for (onnx::NodeProto& node : *source.mutable_node()) function.body.nodes.push_back(take_node(node, external));
    for (const std::string& bytes : newer_field(source, kDefaults)) {
      onnx::AttributeProto attribute;
      if (!attribute.ParseFromString(bytes)) fail("an attribute of its function {} is damaged", source.name());
      function.defaults[attribute.name()] = take_attribute(attribute, external);
    }
    functions[full_type(source.domain(), source.name(), newer_field(source, kOverload))] = std::move(function);
  }
  return functions;
}

// A model whose graph only calls functions may leave it to them.
Index standard_opset(const onnx::ModelProto& model) {
  Index version = 0;
  const auto take_from = [&](const auto& imports) {
    for (const auto& opset : imports) {
      if (is_standard(opset.domain())) version = opset.version();
    }
  };
  for (const auto& function : model.functions()) take_from(function.opset_import());
  take_from(model.opset_import());
  return version;
}

ModelInput take_input(const onnx::ValueInfoProto& source) {
  const auto& type = source.type().tensor_type();
  ModelInput input{source.name(), Shape(type.has_shape() ? 0 : 4)};
  for (const auto& dimension : type.shape().dim()) {
    input.shape.push_back(std::max<Index>(dimension.dim_value(), 0));
    input.dim_names.push_back(dimension.dim_param());
  }
  return input;
}

onnx::ModelProto parse_model(const Path& path) {
  if (InputFile(path).size() > kMaxBinaryBytes) fail("it passes protobuf's limit of 2 GiB");
  onnx::ModelProto model;
  std::ifstream stream(path, std::ios::binary);
  const google::protobuf::LogSilencer quiet;
  if (!model.ParseFromIstream(&stream) || !model.has_graph()) fail("it is cut short, or is not an ONNX model");
  return model;
}

void add_locations(const google::protobuf::RepeatedPtrField<TensorProto>& initializers,
                   const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes, std::set<std::string>& locations) {
  const auto note = [&](const TensorProto& tensor) {
    if (is_external(tensor)) locations.insert(external_entry(tensor, "location"));
  };
  std::ranges::for_each(initializers, note);
  for (const auto& node : nodes) {
    for (const auto& attribute : node.attribute()) {
      note(attribute.t());
      add_locations(attribute.g().initializer(), attribute.g().node(), locations);
    }
  }
}

std::set<std::string> locations_in(const onnx::ModelProto& model) {
  std::set<std::string> locations;
  add_locations(model.graph().initializer(), model.graph().node(), locations);
  for (const auto& function : model.functions()) add_locations({}, function.node(), locations);
  return locations;
}

}  // namespace

File parse_file(const Path& path, const std::optional<Path>& data_file) {
  onnx::ModelProto model = parse_model(path);
  File file{.opset = standard_opset(model)};
  if (file.opset < 1) fail("it names no ONNX operator set, and may be cut short");
  if (file.opset > kNewestOpset) {
    fail("its operator set is {}, and the newest that Ridge knows is {}", file.opset, kNewestOpset);
  }
  onnx::GraphProto& graph = *model.mutable_graph();
  if (data_file) {
    const std::size_t count = locations_in(model).size();
    if (count == 0) fail("this ONNX file holds its own weights, so --weights does not apply");
    if (count > 1) fail("its weights are in {} files, and --weights names only one", count);
  }

  ExternalData external(path, data_file);
  Subgraph own = take_graph(graph, external);
  file.outputs = std::move(own.outputs);
  file.initializers = std::move(own.initializers);
  file.nodes = std::move(own.nodes);
  if (model.functions_size() > 0) file.nodes = inline_functions(file.nodes, take_functions(model, external));
  add_captured_inputs(file.nodes);
  for (const auto& input : graph.input()) {
    if (!file.initializers.contains(input.name())) file.inputs.push_back(take_input(input));
  }
  for (const auto* declared : {&graph.value_info(), &graph.output(), &graph.input()}) {
    for (const auto& value : *declared) file.declared_types[value.name()] = value.type().tensor_type().elem_type();
  }
  return file;
}

std::vector<std::string> data_files(const Path& path) {
  const std::set<std::string> locations = locations_in(parse_model(path));
  std::ranges::for_each(locations, check_location);
  return {locations.begin(), locations.end()};
}

}  // namespace ridge::onnx_format
