#include "models/formats/tensorflow/reader.h"

#include <algorithm>
#include <set>

#include "models/formats/channels_last/description.h"
#include "models/formats/common/protobuf.h"
#include "models/formats/tensorflow/literals.h"
#include "models/formats/tensorflow/writer.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::tensorflow {
namespace {

constexpr std::string_view kHowToFreeze = "freeze it first, as with convert_variables_to_constants_v2";
constexpr Index kMaxTensors = 4 * kMaxLayers;
constexpr int kFirstProducerWithScalars = 22;  // before it, a placeholder's empty shape is an unknown one

// "node" and "node:0" are one tensor.
struct Source {
  explicit Source(std::string_view text) : node(printable(text)) {
    const std::size_t colon = node.rfind(':');
    if (colon == std::string::npos) return;
    const std::optional<Index> number = parse_number<Index>(std::string_view(node).substr(colon + 1));
    if (!number || *number < 0) return;
    result = *number;
    node.resize(colon);
  }

  std::string node;
  Index result = 0;
};

std::string tensor_name(const std::string& node, Index result) {
  return result == 0 ? node : fmt::format("{}:{}", node, result);
}

bool is_control(std::string_view input) { return input.starts_with('^'); }

const schema::Attribute& attribute(const schema::Node& node, std::string_view key) {
  const auto found = std::ranges::find(node.attr(), key, &schema::NamedAttribute::key);
  return found != node.attr().end() ? found->value() : schema::Attribute::default_instance();
}

// Whether an attribute changes no result that Ridge gives, whatever its value.
bool is_harmless(std::string_view op, std::string_view key) {
  // Types, which the tensors have too, and the number of inputs.
  static const std::set<std::string_view> kOfAnyOperator = {
      "DstT",      "Index",   "N",     "SrcT",     "T",  "Ta",    "Taxis",      "Tb",           "Tblock_shape",
      "Tcrops",    "Tdim",    "Tidx",  "Tindices", "Tk", "Tlen",  "Tmultiples", "Tnumsegments", "Tout",
      "Tpaddings", "Tparams", "Tperm", "Tshape",   "U",  "dtype", "index_type", "out_type",     "output_type"};
  static const std::map<std::string_view, std::set<std::string_view>> kOperatorsByAttribute = {
      // For a GPU, for training, or for a lower precision than the f32 that Ridge works in.
      {"Truncate", {"Cast"}},
      {"exponential_avg_factor", {"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"}},
      {"grad_a", {"MatMul"}},
      {"grad_b", {"MatMul"}},
      {"grad_x", {"BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"}},
      {"grad_y", {"BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"}},
      {"use_cudnn_on_gpu", {"Conv2D", "Conv2DBackpropInput"}},
      // An unsorted result may be in any order.
      {"sorted", {"TopKV2"}},
      // For checks.
      {"bad_indices_policy",
       {"GatherNd", "ScatterNd", "TensorScatterAdd", "TensorScatterMax", "TensorScatterMin", "TensorScatterUpdate"}},
      {"incompatible_shape_error", {"Equal", "NotEqual"}},
      {"message", {"CheckNumerics"}},
      {"shape", {"EnsureShape", "PlaceholderWithDefault"}},
      {"validate_indices", {"Gather"}},
  };
  // TensorFlow's own notes, such as _output_shapes, start so.
  if (key.starts_with('_') || kOfAnyOperator.contains(key)) return true;
  return kOperatorsByAttribute.contains(key) && kOperatorsByAttribute.at(key).contains(op);
}

DataType result_type(const schema::Node& node, Index result) {
  using enum DataType;
  // The operators whose first result does not have the type T of their inputs, unless an attribute says so.
  static const std::map<std::string_view, DataType> kFixed = {
      {"All", boolean},       {"Any", boolean},        {"ArgMax", i64},         {"ArgMin", i64},
      {"CropAndResize", f32}, {"Equal", boolean},      {"Greater", boolean},    {"GreaterEqual", boolean},
      {"Less", boolean},      {"LessEqual", boolean},  {"LogicalAnd", boolean}, {"LogicalNot", boolean},
      {"LogicalOr", boolean}, {"NotEqual", boolean},   {"Rank", i32},           {"ResizeArea", f32},
      {"ResizeBicubic", f32}, {"ResizeBilinear", f32}, {"Shape", i32},          {"Size", i32},
      {"Where", i64}};
  const auto first_stated = [&](std::initializer_list<std::string_view> keys, DataType otherwise) {
    for (const std::string_view key : keys) {
      if (attribute(node, key).has_type()) return data_type(attribute(node, key).type()).value_or(f32);
    }
    return otherwise;
  };
  if (node.op() == "TopKV2" && result == 1) return first_stated({"index_type"}, i32);
  if (node.op().starts_with("NonMaxSuppression") && result == 0) return i32;
  const DataType usual =
      kFixed.contains(node.op()) ? kFixed.at(node.op()) : first_stated({"T", "Tparams", "dtype", "Tidx"}, f32);
  return first_stated({"DstT", "Tout", "out_type", "output_type"}, usual);
}

channels_last::Settings read_settings(const schema::Node& node) {
  // The operators that TFLite shares take these from its options.
  static const std::set<std::string_view> kOnlyOfTflite = {"filter_format", "fixed_point", "fused_activation", "global",
                                                           "new_shape",     "offset",      "saturates"};
  channels_last::Settings settings;
  for (const schema::NamedAttribute& named : node.attr()) {
    const std::string& key = named.key();
    const schema::Attribute& value = named.value();
    if (is_harmless(node.op(), key)) continue;
    if (kOnlyOfTflite.contains(key)) fail("the attribute {} is not supported", key);
    if (value.has_i() || value.has_b()) {
      settings.integers[key] = value.has_i() ? value.i() : Index{value.b()};
    } else if (value.has_f()) {
      settings.reals[key] = value.f();
    } else if (value.has_s()) {
      settings.words[key] = printable(value.s());
    } else if (!value.list().i().empty()) {
      settings.lists[key] = {value.list().i().begin(), value.list().i().end()};
    } else {
      settings.others.insert(key);
    }
  }
  return settings;
}

class Reader {
 public:
  explicit Reader(std::shared_ptr<const schema::Graph> graph) : graph_(std::move(graph)) {}

  channels_last::Description describe() {
    if (graph_->node_size() > kMaxTensors) fail("the network passes the limit of {} tensors", kMaxTensors);
    for (const schema::Node& node : graph_->node()) {
      for (const std::string& input : node.input()) {
        if (const Source source(input); !is_control(input)) read_results_[source.node].insert(source.result);
      }
    }
    std::set<std::string> names = {""};
    for (const schema::Node& node : graph_->node()) {
      const std::string name = printable(node.name());
      if (!names.insert(name).second) fail("the node name '{}' is empty or repeated", name);
      within(fmt::format("node '{}'", name), [&] { read_node(node, name); });
    }
    return std::move(description_);
  }

 private:
  void read_node(const schema::Node& node, const std::string& name) {
    if (node.op() == "Const") {
      const std::shared_ptr<const schema::Literal> literal(graph_, &attribute(node, "value").tensor());
      description_.tensors[name] = {.shape = read_dimensions(literal->tensor_shape()),
                                    .values = [=] { return read_literal(literal); },
                                    .type = data_type(literal->dtype()).value_or(DataType::f32)};
    } else if (node.op() == "Placeholder" || node.op() == "PlaceholderV2") {
      description_.inputs.push_back(name);
      description_.tensors[name] = {.shape = declared_shape(attribute(node, "shape")), .type = result_type(node, 0)};
    } else if (node.op() != "NoOp" && node.op() != "Assert") {
      read_layer(node, name);
    }
  }

  std::optional<Shape> declared_shape(const schema::Attribute& stated) const {
    Shape shape = read_dimensions(stated.shape());
    const bool has_scalars = graph_->versions().producer() >= kFirstProducerWithScalars;
    if (!stated.has_shape() || stated.shape().unknown_rank() || (shape.empty() && !has_scalars)) return std::nullopt;
    std::ranges::replace(shape, -1, 0);
    return shape;
  }

  void read_layer(const schema::Node& node, const std::string& name) {
    channels_last::LayerRecord layer{{printable(node.op()), name}, printable(node.op()), read_settings(node)};
    for (const std::string& input : node.input()) {
      if (const Source source(input); !is_control(input)) {
        layer.links.inputs.push_back(tensor_name(source.node, source.result));
      }
    }
    // A node does not list its outputs: they are those that others read, and those that its settings promise.
    std::set<Index> results = read_results_[name];
    const bool is_last = results.empty();
    const Index fewest = node.op() == "TopKV2" ? 2 : 1;
    const Index promised = std::max({layer.settings.integer("num_split"), layer.settings.integer("num"), fewest});
    if (promised > kMaxTensors - tensor_count_) fail("the network passes the limit of {} tensors", kMaxTensors);
    tensor_count_ += promised + (promised - 1) * std::ssize(name) / Index{sizeof(std::string)};
    for (Index result = 0; result < promised; ++result) results.insert(result);
    for (const Index result : results) {
      layer.results.push_back(result);
      layer.links.outputs.push_back(tensor_name(name, result));
      description_.tensors[layer.links.outputs.back()].type = result_type(node, result);
      if (is_last) description_.outputs.push_back(layer.links.outputs.back());
    }
    description_.layers.push_back(std::move(layer));
  }

  std::shared_ptr<const schema::Graph> graph_;
  std::map<std::string, std::set<Index>> read_results_;  // by node
  Index tensor_count_ = 0;                               // a long name counts as several
  channels_last::Description description_;
};

// A SavedModel is a version, which is 1, and then its graphs.
bool is_saved_model(std::string_view head) {
  if (looks_like_text(head)) return std::ranges::count(peek_text_fields(head), "meta_graphs") > 0;
  const std::vector<WireField> fields = peek_fields(head);
  if (!head.starts_with("\x08\x01\x12") || fields.size() != 2) return false;
  const std::vector<WireField> graph = peek_fields(fields[1].bytes.value_or(""));
  return !graph.empty() && graph[0].number == 1 && graph[0].bytes && !looks_like_text(*graph[0].bytes);
}

// A GraphDef starts with a node, and a node with its name and its operator.
bool recognises(std::string_view head) {
  if (is_saved_model(head)) return true;
  if (looks_like_text(head)) return std::ranges::count(peek_text_fields(head), "node.op") > 0;
  const std::vector<WireField> fields = peek_fields(head);
  if (fields.empty() || fields[0].number != 1) return false;
  const std::vector<WireField> node = peek_fields(fields[0].bytes.value_or(""));
  const auto is_word = [&](int number) {
    const WireField& field = node[number - 1];
    return field.number == number && field.bytes && !field.bytes->empty() && printable(*field.bytes) == *field.bytes;
  };
  return node.size() >= 2 && is_word(1) && is_word(2);
}

// In a graph of constants alone, a file that the user gives without a name replaces what the first layer works on.
void choose_input(channels_last::Description& description, const InputSizes& sizes) {
  const bool wants_one = !sizes.in_order.empty() || sizes.image || sizes.batch != 1;
  if (!description.inputs.empty() || !sizes.named.empty() || !wants_one || description.layers.empty()) return;
  const std::vector<std::string>& read = description.layers[0].links.inputs;
  const auto first = read.empty() ? description.tensors.end() : description.tensors.find(read[0]);
  if (first != description.tensors.end() && first->second.values) description.inputs.push_back(read[0]);
}

// Users write "node:0" too, which the graph knows as "node".
Model assemble_under_given_names(channels_last::Description description, const ModelOptions& given) {
  const auto plain = [](const std::string& name) { return tensor_name(Source(name).node, Source(name).result); };
  ModelOptions options = given;
  std::ranges::transform(given.tensors, options.tensors.begin(), plain);
  options.sizes.named.clear();
  for (const auto& [name, shape] : given.sizes.named) options.sizes.named[plain(name)] = shape;
  Model model = channels_last::assemble(std::move(description), options);
  std::map<std::string, ValueId>& tensors = model.graph.tensors;
  for (const std::string& name : given.tensors) {
    if (tensors.contains(plain(name))) tensors[name] = tensors.at(plain(name));
  }
  for (const std::string& name : keys_of(given.sizes.named)) {
    const auto input = std::ranges::find(model.graph.inputs, plain(name), &Port::name);
    if (input != model.graph.inputs.end()) input->name = name;
  }
  return model;
}

Model read(const Path& path, const ModelOptions& options) {
  const std::string head = read_head(path, kHeadBytes);
  return within(path.string(), [&] {
    if (is_saved_model(head)) fail("it is a SavedModel, and Ridge reads a frozen GraphDef; {}", kHowToFreeze);
    const auto graph = std::make_shared<schema::Graph>();
    read_message(path, *graph, "a TensorFlow GraphDef");
    for (const schema::Node& node : graph->node()) {
      const bool is_variable = node.op() == "Variable" || node.op() == "VariableV2" || node.op() == "VarHandleOp";
      if (is_variable && options.tensors.empty()) {
        fail("'{}' is a variable, whose values are not in the graph; {}", printable(node.name()), kHowToFreeze);
      }
    }
    channels_last::Description description = Reader(graph).describe();
    choose_input(description, options.sizes);
    return assemble_under_given_names(std::move(description), options);
  });
}

}  // namespace

Format format() {
  return {.name = "tensorflow",
          .extensions = {".pb", ".pbtxt", ".graphdef"},
          .recognises = recognises,
          .read = read,
          .write = write,
          .files_in_folder = {"frozen_inference_graph.pb", "saved_model.pb"},
          .has_types = true,
          .keeps_whole = keeps_whole};
}

}  // namespace ridge::tensorflow
