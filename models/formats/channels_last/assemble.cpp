#include <algorithm>
#include <set>

#include "graphs/ir/decompositions.h"
#include "graphs/ir/inspection.h"
#include "models/core/input_sizes.h"
#include "models/formats/channels_last/description.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::channels_last {
namespace {

const Operators& operators() {
  static const Operators table = [] {
    Operators all;
    for (const auto part : {arithmetic_operators, image_operators, gemm_operators, recurrent_operators, shape_operators,
                            slicing_operators}) {
      all.merge(part());
    }
    return all;
  }();
  return table;
}

LayerRole role_of(const std::string& op) {
  if (op.find("NonMaxSuppression") != std::string::npos || op == "TFLite_Detection_PostProcess") {
    return LayerRole::detection;
  }
  return operators().contains(op) ? LayerRole::supported : LayerRole::unsupported;
}

std::vector<Operand> apply(const std::string& op, Layer& layer) {
  if (!operators().contains(op)) fail("the operator {} is not supported", op);
  return std::visit([&](const auto& function) { return std::vector<Operand>{function(layer)}; }, operators().at(op));
}

// Whether its results lie within the range of its first input.
bool keeps_range(const LayerRecord& layer) {
  static const std::set<std::string> kOps = {
      "AvgPool", "DepthToSpace", "ExpandDims",   "Gather",         "Identity",  "MaxPool",
      "Mean",    "MirrorPad",    "Pad",          "Reshape",        "Slice",     "SpaceToDepth",
      "SplitV",  "Squeeze",      "StridedSlice", "ResizeBilinear", "Transpose", "ResizeNearestNeighbor",
      "Tile",    "Unpack",       "GatherNd"};
  return kOps.contains(layer.op);
}

class Assembler {
 public:
  Assembler(const Description& description, const ModelOptions& options)
      : description_(description), options_(options), sizes_(options.sizes) {}

  void add_inputs(const Scope& scope) {
    const std::map<std::string, InputUse> uses = find_input_uses(description_);
    for (const std::string& name : description_.inputs) {
      const bool sized = record(name).shape && std::ranges::count(*record(name).shape, 0) == 0;
      const bool wanted = scope.read.contains(name) || options_.sizes.named.contains(name);
      if (wanted || (scope.keeps_input(name) && sized)) add_input(name, uses.at(name));
    }
    for (const std::string& name : scope.fed) add_input(name, {});
    for (const auto& [name, shape] : options_.sizes.named) {
      if (record(name).values && !operands_.contains(name)) add_input(name, {});
    }
  }

  void add_layer(const LayerRecord& record) {
    const LayerLinks& links = record.links;
    record.settings.asked_for.clear();  // only what the operator itself asks for counts
    Layer layer{network_, network_.builder, record.settings};
    for (const std::string& name : links.inputs) layer.inputs.push_back(find(name));
    const auto result_of = [&](std::size_t output) -> std::size_t {
      return record.results.empty() ? output : record.results[output];
    };
    for (std::size_t i = 0; i < links.outputs.size(); ++i) {
      layer.result_types[result_of(i)] = this->record(links.outputs[i]).result_type();
    }
    network_.builder.start_layer(links.name);
    const auto any_input = [&](bool Operand::*property) {
      return std::ranges::any_of(layer.inputs, [&](const std::optional<Operand>& x) { return x && (*x).*property; });
    };
    const bool varies = any_input(&Operand::varies);
    const bool from_shape = any_input(&Operand::from_shape);
    const std::vector<Operand> results = apply(record.op, layer);
    const std::string fused = record.settings.word("fused_activation");
    layer.refuse_unread();
    for (std::size_t i = 0; i < links.outputs.size(); ++i) {
      if (result_of(i) >= results.size()) fail("its output '{}' is not one that Ridge computes", links.outputs[i]);
      Operand x = results[result_of(i)];
      if (!fused.empty()) {
        Layer activation{network_, network_.builder, record.settings, {x}};
        x = apply(fused, activation)[0];
      }
      x.varies = varies && !x.from_shape;
      x.from_shape = !x.varies && (x.from_shape || from_shape);
      define(links.outputs[i], x, keeps_range(record) ? links.inputs[0] : "");
    }
  }

  Graph finish(const Scope& scope) {
    Builder& builder = network_.builder;
    const std::set<std::string> declared(description_.outputs.begin(), description_.outputs.end());
    for (const std::string& name : scope.outputs) {
      // A detection layer's anchors and thresholds are no results.
      const bool optional = options_.tensors.empty() && !declared.contains(name);
      const std::optional<Operand> x = find(name);
      if (optional && !(x && x->varies)) continue;
      if (!x) fail("the output '{}' is empty", name);
      // A real value may have a port of another floating-point type, or a quantised one.
      const TensorRecord& port = record(name);
      const bool is_real = !is_integral(builder.type(x->value)) && !is_integral(port.result_type());
      builder.output(name, network_.in_file_order(*x), is_real ? port.port_type() : builder.type(x->value));
    }
    if (!builder.graph().inputs.empty() || builder.graph().outputs.empty()) return builder.finish();
    verify(builder.graph());  // a graph of constants alone still has a result
    return std::move(builder.graph());
  }

 private:
  const TensorRecord& record(const std::string& name) const {
    static const TensorRecord kUnknown;
    return description_.tensors.contains(name) ? description_.tensors.at(name) : kUnknown;
  }

  void add_input(const std::string& name, const InputUse& use) {
    Builder& builder = network_.builder;
    const bool given = options_.sizes.named.contains(name) && !options_.sizes.named.at(name).empty();
    Shape declared = record(name).shape.value_or(Shape(given ? options_.sizes.named.at(name).size() : 4));
    if (declared.size() == 4 && declared[use.channels_last ? 3 : 1] == 0) {
      declared[use.channels_last ? 3 : 1] = use.channels;
    }
    const Shape shape = sizes_.resolve(name, declared, use.channels_last);
    if (builder.graph().inputs.empty() && shape.size() >= 2 && shape.size() == declared.size()) {
      const bool same_item = std::equal(shape.begin() + 1, shape.end(), declared.begin() + 1);
      network_.resizing = {std::max(declared[0], Index{1}), shape[0], !same_item};
    }
    builder.start_layer(name);
    within(fmt::format("input '{}'", name), [&] {
      const ValueId value = builder.input(name, shape, use.channels_last, record(name).result_type());
      builder.graph().inputs.back().type = record(name).port_type();
      define(name, {.value = value, .varies = true}, "");
    });
  }

  // A converter folds ReLU6 into the range of a quantised tensor, so a tensor is clamped to its range, unless it
  // already lies in that of `source`.
  void define(const std::string& name, Operand x, const std::string& source) {
    Builder& builder = network_.builder;
    if (const std::optional<Quantization>& range = record(name).quantization; range && !record(name).values) {
      x.value = builder.cast(x.value, DataType::f32);
      if (record(source).quantization == range) builder.graph().values[x.value].quantization = range;
      x.value = quantize(builder, x.value, *range);
    }
    // What the user feeds wins over a layer that runs for its other outputs.
    if (options_.sizes.named.contains(name) && operands_.contains(name)) return;
    operands_[name] = x;
    if (Value& value = builder.graph().values[x.value]; value.file_order.empty()) {
      value.file_order =
          x.transposed_rank > 0 ? channels_last_order(x.transposed_rank) : natural_order(std::ssize(value.shape));
    }
    builder.name_tensor(name, network_.in_file_order(x));
  }

  std::optional<Operand> find(const std::string& name) {
    if (name.empty()) return std::nullopt;
    if (operands_.contains(name)) return operands_.at(name);
    const TensorRecord& tensor = record(name);
    if (!tensor.values) fail("no layer makes the tensor '{}'", name);
    if (tensor.shape && std::ranges::count(*tensor.shape, 0) > 0) return std::nullopt;
    Builder& builder = network_.builder;
    builder.start_layer(name);
    const ValueId value = builder.constant(within(fmt::format("constant '{}'", name), tensor.values));
    builder.graph().values[value].quantization = tensor.quantization;
    define(name, {value}, "");
    return operands_.at(name);
  }

  const Description& description_;
  const ModelOptions& options_;
  InputResolver sizes_;
  Network network_;
  std::map<std::string, Operand> operands_;
};

}  // namespace

Model assemble(Description description, const ModelOptions& options) {
  if (options.weights) fail("it holds its own weights, so --weights does not apply");
  bypass_weight_gates(description);
  restore_dilations(description);
  std::vector<LayerLinks> links;
  std::map<std::string, LayerRole> roles;
  for (const LayerRecord& layer : description.layers) {
    links.push_back(layer.links);
    roles[layer.links.type] = role_of(layer.op);
  }
  const Scope scope = find_scope(
      links, description.outputs, [&](const std::string& type) { return roles.at(type); }, options);

  Assembler assembler(description, options);
  assembler.add_inputs(scope);
  for (const std::size_t i : scope.order) {
    within(fmt::format("layer '{}' ({})", links[i].name, links[i].type),
           [&] { assembler.add_layer(description.layers[i]); });
  }
  return {.graph = assembler.finish(scope), .trained = true, .notes = scope.notes};
}

}  // namespace ridge::channels_last
