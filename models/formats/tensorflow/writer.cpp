#include "models/formats/tensorflow/writer.h"

#include <algorithm>

#include "formats/tensorflow/schema.pb.h"
#include "models/formats/channels_last/coverage.h"
#include "models/formats/channels_last/lowered_model.h"
#include "models/formats/common/protobuf.h"
#include "models/formats/common/synthetic_mark.h"
#include "models/formats/common/writing.h"
#include "models/formats/tensorflow/literals.h"

namespace ridge::tensorflow {
namespace {

using channels_last::LoweredModel;
using Names = std::vector<std::string>;

schema::Attribute& add_attribute(schema::Node& node, const std::string& key) {
  schema::NamedAttribute& named = *node.add_attr();
  named.set_key(key);
  return *named.mutable_value();
}

void set_type(schema::Node& node, const std::string& key, DataType type) {
  add_attribute(node, key).set_type(schema_type(type));
}

void set_dimensions(schema::Dimensions& dimensions, const Shape& shape) {
  for (const Index size : shape) dimensions.add_dim()->set_size(size);
}

void add_settings(schema::Node& node, const channels_last::Settings& settings) {
  static const std::set<std::string> flags = {"adj_x",     "adj_y",  "align_corners", "exclusive", "half_pixel_centers",
                                              "keep_dims", "reverse"};
  for (const auto& [key, value] : settings.integers) {
    if (key == "axis") continue;  // an input here
    flags.contains(key) ? add_attribute(node, key).set_b(value != 0) : add_attribute(node, key).set_i(value);
  }
  for (const auto& [key, value] : settings.reals) add_attribute(node, key).set_f(value);
  for (const auto& [key, list] : settings.lists) {
    add_attribute(node, key).mutable_list()->mutable_i()->Add(list.begin(), list.end());
  }
  if (settings.words.contains("padding")) add_attribute(node, "padding").set_s(settings.word("padding"));
}

class GraphWriter {
 public:
  explicit GraphWriter(const LoweredModel& model) : model_(model) {
    for (const LoweredModel::Tensor& tensor : model.tensors) taken_.insert(tensor.name);
  }

  const schema::Graph& write() {
    constexpr int kProducer = 175;  // TensorFlow 1.15's, which has nearly every operator here
    graph_.mutable_versions()->set_producer(kProducer);
    for (const LoweredModel::TensorId input : model_.inputs) {
      schema::Node& node = add("Placeholder", model_.tensors[input].name, {});
      set_type(node, "dtype", model_.tensors[input].type);
      set_dimensions(*add_attribute(node, "shape").mutable_shape(), model_.tensors[input].shape);
    }
    for (const LoweredModel::Step& step : model_.steps) add_step(step);
    return graph_;
  }

 private:
  std::string part_name(const std::string& whole, const std::string& part) {
    std::string name = whole + "/" + part;
    while (!taken_.insert(name).second) name += "_";
    return name;
  }

  schema::Node& add(const std::string& op, const std::string& name, const Names& inputs) {
    schema::Node& node = *graph_.add_node();
    node.set_name(name);
    node.set_op(op);
    for (const std::string& input : inputs) node.add_input(input);
    return node;
  }

  // Writes a constant the first time, and passes over any other tensor.
  std::string operand(const LoweredModel::Tensor& tensor) {
    if (!tensor.constant) return later_results_.contains(tensor.name) ? later_results_.at(tensor.name) : tensor.name;
    if (!constants_.insert(tensor.name).second) return tensor.name;
    schema::Node& node = add("Const", tensor.name, {});
    set_type(node, "dtype", tensor.type);
    schema::Literal& literal = *add_attribute(node, "value").mutable_tensor();
    literal.set_dtype(schema_type(tensor.type));
    set_dimensions(*literal.mutable_tensor_shape(), tensor.shape);
    if (tensor.type == DataType::i32) {  // mostly sizes and axes, which are to be legible in text
      const Shape values = tensor.constant->integers();
      literal.mutable_int_val()->Add(values.begin(), values.end());
    } else {
      literal.set_tensor_content(channels_last::packed_bytes(*tensor.constant));
    }
    return tensor.name;
  }

  // TensorFlow's filters are [taps..., inputs, outputs], with the last two swapped in a transposed convolution, and its
  // matrices [inputs, outputs].
  LoweredModel::Tensor rearranged(const LoweredModel::Step& step) const {
    LoweredModel::Tensor weights = model_.tensors[step.inputs[1]];
    const Constant stored = weights.constant.value();
    const Shape& shape = stored.shape();
    if (step.op == "DepthwiseConv2dNative") {
      const Index channels = model_.tensors[step.inputs[0]].shape.back();
      weights.constant = stored.reshaped({shape[1], shape[2], channels, shape[3] / channels});
    } else if (step.op == "FullyConnected") {
      weights.constant = stored.transposed();
    } else {
      Shape order = natural_order(std::ssize(shape));
      const bool is_transposed = step.op != "Conv2D" && step.op != "Conv3D";
      std::rotate(order.begin(), order.begin() + 1, order.end() - (is_transposed ? 1 : 0));
      weights.constant = stored.permuted(order);
    }
    weights.shape = weights.constant->shape();
    return weights;
  }

  // The attributes that have no default. `op` is the step's own operator, or one that adds its bias or activation.
  void add_types(schema::Node& node, const std::string& op, const LoweredModel::Step& step) const {
    const auto input_type = [&](std::size_t i) { return model_.tensors[step.inputs[i]].type; };
    const DataType result = model_.tensors[step.output()].type;
    if (op == "Cast") {
      set_type(node, "SrcT", input_type(0));
      set_type(node, "DstT", result);
    } else if (op == "GatherV2") {
      set_type(node, "Tparams", result);
      set_type(node, "Tindices", input_type(1));
      set_type(node, "Taxis", DataType::i32);
    } else if (!op.starts_with("Logical") && op != "All" && op != "Any") {
      set_type(node, "T", result == DataType::boolean || op.starts_with("Arg") ? input_type(0) : result);
    }
    if (op.ends_with("Slice")) set_type(node, "Index", DataType::i32);
    if (op.starts_with("TensorScatter")) set_type(node, "Tindices", input_type(1));
  }

  void add_step(const LoweredModel::Step& step) {
    static const std::map<std::string, std::size_t> bias_places = {{"Conv2D", 2},         {"DepthwiseConv2dNative", 2},
                                                                   {"FullyConnected", 2}, {"Conv2DBackpropInput", 3},
                                                                   {"Conv3D", 2},         {"Conv3DBackpropInputV2", 3}};
    static const std::map<std::string, std::string> own_names = {{"FullyConnected", "MatMul"},
                                                                 {"BatchMatMul", "BatchMatMulV2"},
                                                                 {"Add", "AddV2"},
                                                                 {"Div", "RealDiv"},
                                                                 {"Gather", "GatherV2"}};
    const bool is_renamed =
        own_names.contains(step.op) && !(step.op == "Div" && is_integral(model_.tensors[step.output()].type));
    const bool is_weighted = bias_places.contains(step.op);
    Names inputs;
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      inputs.push_back(operand(is_weighted && i == 1 ? rearranged(step) : model_.tensors[step.inputs[i]]));
    }
    const std::string& result = model_.tensors[step.output()].name;
    std::vector<std::pair<std::string, Names>> chain = {{is_renamed ? own_names.at(step.op) : step.op, inputs}};
    if (step.settings.integers.contains("axis")) {
      const Constant axis = Constant::filled({}, DataType::i32, step.settings.integer("axis"));
      chain[0].second.push_back(operand({part_name(result, "axis"), {}, axis.type(), axis}));
    }
    for (std::size_t i = 1; i < step.outputs.size(); ++i) {
      later_results_[model_.tensors[step.outputs[i]].name] = result + ":" + std::to_string(i);
    }
    if (is_weighted && inputs.size() > bias_places.at(step.op)) {
      chain[0].second.pop_back();
      // TensorFlow would fuse a BiasAdd into a kernel that has no groups.
      const auto depth = [&](std::size_t input) { return model_.tensors[step.inputs[input]].shape.back(); };
      chain.push_back({step.op == "Conv2D" && depth(0) != depth(1) ? "AddV2" : "BiasAdd", {inputs.back()}});
    }
    if (step.settings.words.contains("fused_activation")) chain.push_back({step.settings.word("fused_activation"), {}});

    for (std::size_t i = 0; i < chain.size(); ++i) {
      const auto& [op, operands] = chain[i];
      const std::string name = i + 1 == chain.size() ? result : part_name(result, op);
      schema::Node& node = add(op, name, operands);
      add_types(node, op, step);
      if (i == 0) add_settings(node, step.settings);
      if (i + 1 < chain.size()) chain[i + 1].second.insert(chain[i + 1].second.begin(), name);
      if (op == "ConcatV2") add_attribute(node, "N").set_i(std::ssize(inputs));
    }
  }

  const LoweredModel& model_;
  schema::Graph graph_;
  std::set<std::string> taken_;
  std::set<std::string> constants_;
  std::map<std::string, std::string> later_results_;  // "node:1" for the name of a step's second output
};

}  // namespace

Written write(const Graph& graph, const Path& name) {
  const LoweredModel model = channels_last::lower_model(graph, channels_last::Target::tensorflow);
  Written written = model.ports;
  constexpr int kUnusedField = 1000;  // a GraphDef has no string of its own
  Written::File& file = written.files.emplace_back(Written::File{name, message_for(name, GraphWriter(model).write())});
  file.mark = looks_like_text(file.bytes) ? "# " + std::string(kSyntheticMark) + "\n" : mark_in_field(kUnusedField);
  return written;
}

bool keeps_whole(const Graph& graph, const Node& node) {
  return channels_last::keeps_whole(graph, node, channels_last::Target::tensorflow);
}

}  // namespace ridge::tensorflow
