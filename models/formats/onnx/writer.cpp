#include "models/formats/onnx/writer.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graphs/precision/precision.h"
#include "graphs/rewriting/rewriting.h"
#include "kernels/core/integer.h"
#include "models/formats/common/protobuf.h"
#include "models/formats/common/writing.h"
#include "models/formats/onnx/resize.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

using Attributes = std::map<std::string, std::variant<Index, float, std::string, Shape>>;
using Names = std::vector<std::string>;

void add_attributes(onnx::NodeProto& node, const Attributes& attributes) {
  for (const auto& [name, value] : attributes) {
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    attribute.set_type(std::array{onnx::AttributeProto::INT, onnx::AttributeProto::FLOAT, onnx::AttributeProto::STRING,
                                  onnx::AttributeProto::INTS}[value.index()]);
    if (const auto* integer = std::get_if<Index>(&value)) attribute.set_i(*integer);
    if (const auto* real = std::get_if<float>(&value)) attribute.set_f(*real);
    if (const auto* word = std::get_if<std::string>(&value)) attribute.set_s(*word);
    if (const auto* list = std::get_if<Shape>(&value)) attribute.mutable_ints()->Add(list->begin(), list->end());
  }
}

Attributes window_attributes(const Window& window) {
  const auto& [down, across] = window;
  Attributes attributes = {{"kernel_shape", Shape{down.kernel, across.kernel}},
                           {"strides", Shape{down.stride, across.stride}},
                           {"pads", Shape{down.pad_before, across.pad_before, down.pad_after, across.pad_after}}};
  if (is_dilated(window)) attributes["dilations"] = Shape{down.dilation, across.dilation};
  return attributes;
}

onnx::TensorProto::DataType byte_type(const Quantization& quantization) {
  return quantization.highest > INT8_MAX ? onnx::TensorProto::UINT8 : onnx::TensorProto::INT8;
}

// The older set reaches more consumers, so the newer one is for the graphs that need it.
Index operator_set_for(const Graph& graph) {
  const auto is_recent = [](const Node& node) {
    const auto* unary = op_of<Unary>(&node);
    if (const auto* pool = op_of<Pool>(&node)) return pool->kind == Pool::average && is_dilated(pool->window);
    return unary != nullptr &&
           (unary->kind == Unary::gelu || unary->kind == Unary::gelu_tanh || unary->kind == Unary::mish);
  };
  return std::ranges::any_of(graph.nodes, is_recent) ? 20 : 17;
}

// The modes in which ONNX Runtime gives the result of `resize`, if any do.
std::optional<Attributes> resize_attributes(const Resize& resize, const Shape& input) {
  for (const Sampling sampling : {Sampling::asymmetric, Sampling::half_pixel, Sampling::align_corners}) {
    const char* mode = std::array{"asymmetric", "half_pixel", "align_corners"}[static_cast<std::size_t>(sampling)];
    const char* rounding = sampling == Sampling::asymmetric ? "floor" : "round_prefer_ceil";
    if (resize.kind == Resize::linear && samples_as(resize, input, sampling)) {
      return Attributes{{"mode", "linear"}, {"coordinate_transformation_mode", mode}};
    }
    if (resize.kind == Resize::nearest &&
        matches_nearest_rule(resize, input, onnxruntime_nearest_rule(mode, rounding))) {
      return Attributes{{"mode", "nearest"}, {"coordinate_transformation_mode", mode}, {"nearest_mode", rounding}};
    }
  }
  return std::nullopt;
}

class ModelWriter {
 public:
  explicit ModelWriter(Graph graph)
      : writing_(std::move(graph), sanitizer_keeping("-./:")), operator_set_(operator_set_for(writing_.graph())) {}

  Written write(const Path& name) {
    model_.set_ir_version(operator_set_ > 18 ? 9 : 8);
    model_.set_producer_name("ridge");
    model_.add_opset_import()->set_version(operator_set_);
    model_.mutable_graph()->set_name("network");
    for (const Port& port : writing_.graph().inputs) declare(*model_.mutable_graph()->add_input(), port.value);
    for (const Port& port : writing_.graph().outputs) declare(*model_.mutable_graph()->add_output(), port.value);
    writing_.write_nodes("ONNX", [&](const Node& node) {
      node_ = &node;
      std::visit([&](const auto& op) { put(op); }, node.op);
    });
    Written written = writing_.ports();
    written.files = {{name, message_bytes(model_), mark_in_field(onnx::ModelProto::kDocStringFieldNumber)}};
    return written;
  }

 private:
  const Shape& input_shape() const { return writing_.shape(node_->inputs[0]); }

  void declare(onnx::ValueInfoProto& port, ValueId value) const {
    port.set_name(writing_.name(value));
    onnx::TypeProto::Tensor& type = *port.mutable_type()->mutable_tensor_type();
    type.set_elem_type(onnx::TensorProto::FLOAT);
    onnx::TensorShapeProto& shape = *type.mutable_shape();
    for (const Index size : writing_.shape(value)) shape.add_dim()->set_dim_value(size);
  }

  onnx::TensorProto& initializer(const std::string& role, onnx::TensorProto::DataType type, const Shape& shape) {
    onnx::TensorProto& tensor = *model_.mutable_graph()->add_initializer();
    tensor.set_name(writing_.fresh_name(node_->name + "_" + role));
    tensor.set_data_type(type);
    tensor.mutable_dims()->Add(shape.begin(), shape.end());
    return tensor;
  }
  std::string floats(const std::string& role, const Constant& constant) {
    onnx::TensorProto& tensor = initializer(role, onnx::TensorProto::FLOAT, constant.shape());
    append_floats(*tensor.mutable_raw_data(), constant);
    return tensor.name();
  }
  std::string number(const std::string& role, float value) { return floats(role, Constant::filled({}, value)); }
  std::string integers(const std::string& role, const Shape& values) {
    onnx::TensorProto& tensor = initializer(role, onnx::TensorProto::INT64, {std::ssize(values)});
    tensor.set_raw_data(values.data(), values.size() * sizeof(Index));
    return tensor.name();
  }

  std::string operand(ValueId value) {
    const std::optional<Constant>& constant = writing_.constant(value);
    return constant ? floats("constant", *constant) : writing_.name(value);
  }

  const std::string& add(const std::string& type, const Names& inputs, const std::string& output,
                         const Attributes& attributes = {}) {
    onnx::NodeProto& node = *model_.mutable_graph()->add_node();
    node.set_op_type(type);
    node.set_name(writing_.fresh_name(output + "_" + type));
    for (const std::string& input : inputs) node.add_input(input);
    node.add_output(output);
    add_attributes(node, attributes);
    return node.output(0);
  }

  std::string bytes(const std::string& role, onnx::TensorProto::DataType type, const Shape& shape,
                    std::span<const std::byte> data) {
    onnx::TensorProto& tensor = initializer(role, type, shape);
    tensor.set_raw_data(data.data(), data.size());
    return tensor.name();
  }

  // Adds initializers for the scales and the zero points, and returns their names.
  Names scale_and_zero_point(const std::string& role, const Quantization& quantization) {
    const Shape shape = quantization.scales.size() == 1 ? Shape{} : Shape{std::ssize(quantization.scales)};
    const std::vector<std::uint8_t> zeros(quantization.zero_points.begin(), quantization.zero_points.end());
    return {floats(role + "_scale", Constant(Tensor{shape, quantization.scales})),
            bytes(role + "_zero_point", byte_type(quantization), shape, std::as_bytes(std::span(zeros)))};
  }

  // The layer that makes a value, and then its QuantizeLinear and DequantizeLinear, if it is int8.
  void make(const std::string& type, const Names& inputs, ValueId value, const Attributes& attributes = {}) {
    const std::string& name = writing_.name(value);
    const bool rounds = writing_.quantization(value) != nullptr;
    if (rounds && type == "Identity") return add_rounding(inputs[0], value);
    const std::string real = add(type, inputs, rounds ? writing_.fresh_name(name + "_real") : name, attributes);
    if (rounds) add_rounding(real, value);
  }

  // Runtimes on x86 are quickest with unsigned activations.
  void add_rounding(const std::string& real, ValueId value) {
    const std::string& name = writing_.name(value);
    const Quantization as_uint8 = writing_.quantization(value)->as_unsigned();
    const Names quantization = scale_and_zero_point("output", as_uint8);
    const std::string stored =
        add("QuantizeLinear", {real, quantization[0], quantization[1]}, writing_.fresh_name(name + "_quantized"));
    add("DequantizeLinear", {stored, quantization[0], quantization[1]}, name);
  }

  std::string dequantized(const std::string& role, Names inputs, const Names& quantization, std::size_t axis) {
    inputs.insert(inputs.end(), quantization.begin(), quantization.end());
    return add("DequantizeLinear", inputs, writing_.fresh_name(node_->name + "_" + role + "_real"),
               {{"axis", static_cast<Index>(axis)}});
  }

  // The current node as one operator, with `more` after its own inputs.
  void as(const std::string& type, const Attributes& attributes = {}, const Names& more = {}) {
    Names inputs;
    for (const ValueId input : node_->inputs) inputs.push_back(operand(input));
    inputs.insert(inputs.end(), more.begin(), more.end());
    make(type, inputs, node_->output, attributes);
  }

  // `axis` is that of the output channels.
  Names with_bias(const Constant& weights, std::size_t axis = 0) {
    const Parameters& parameters = node_->parameters;
    if (!is_int8_layer(writing_.graph(), *node_)) {
      Names names = {floats("weights", weights)};
      if (parameters.bias) names.push_back(floats("bias", *parameters.bias));
      return names;
    }
    const Quantization& given = parameters.quantization.value();
    const Quantization quantization = has_symmetric_weights(parameters) ? given.as_signed() : given.as_unsigned();
    const std::string stored =
        bytes("weights", byte_type(quantization), weights.shape(),
              std::as_bytes(std::span<const std::int8_t>(stored_bytes(weights, quantization, axis))));
    Names names = {dequantized("weights", {stored}, scale_and_zero_point("weights", quantization), axis)};
    if (!parameters.bias) return names;
    IntegerBias bias(parameters, writing_.quantization(node_->inputs[0])->scales[0]);
    const Shape shape = parameters.bias->shape();
    bias.scales.resize(quantization.scales.size());
    const Shape scale_shape = bias.scales.size() == 1 ? Shape{} : shape;
    const auto words = [&](const std::string& role, const Shape& sizes, const std::vector<std::int32_t>& values) {
      return bytes(role, onnx::TensorProto::INT32, sizes, std::as_bytes(std::span(values)));
    };
    // ONNX does not need the zero points, but OpenCV does.
    names.push_back(dequantized("bias", {words("bias", shape, bias.steps)},
                                {floats("bias_scale", Constant(Tensor{scale_shape, bias.scales})),
                                 words("bias_zero_point", scale_shape, std::vector<std::int32_t>(bias.scales.size()))},
                                0));
    return names;
  }

  void put(const Conv& conv) {
    Attributes attributes = window_attributes(conv.window);
    attributes["group"] = conv.groups;
    as("Conv", attributes, with_bias(node_->parameters.weights.value()));
  }

  void put(const Deconv& deconv) {
    Attributes attributes = window_attributes(deconv.window);
    attributes.insert({{"group", deconv.groups}, {"output_padding", Shape{deconv.extra[0], deconv.extra[1]}}});
    as("ConvTranspose", attributes, with_bias(filters_by_input(*node_)));
  }

  void put(const Gemm& /*op*/) {
    const Constant& weights = node_->parameters.weights.value();
    if (input_shape().size() == 2) return as("Gemm", {{"transB", 1}}, with_bias(weights));
    const Names stored = with_bias(weights.transposed(), 1);
    if (stored.size() == 1) return as("MatMul", {}, stored);
    const std::string product =
        add("MatMul", {operand(node_->inputs[0]), stored[0]}, writing_.fresh_name(node_->name + "_product"));
    make("Add", {product, stored[1]}, node_->output);
  }

  void put(const MatMul& /*op*/) { as("MatMul"); }

  void put(const Pool& pool) {
    const std::string type = pool.kind == Pool::max ? "MaxPool" : "AveragePool";
    if (pool.is_global(input_shape())) return as("Global" + type);
    Attributes attributes = window_attributes(pool.window);
    if (pool.divides_by_padding(input_shape())) attributes["count_include_pad"] = 1;
    as(type, attributes);
  }

  void put(const Activation& activation) {
    const auto [kind, a, b] = activation;
    if (activation == Activation::relu()) return as("Relu");
    switch (kind) {
      case Activation::none: return as("Identity");
      case Activation::clamp: {
        using Limits = std::numeric_limits<float>;
        return as("Clip", {},
                  {number("min", std::max(a, Limits::lowest())), number("max", std::min(b, Limits::max()))});
      }
      case Activation::leaky: return as("LeakyRelu", {{"alpha", a}});
      case Activation::hard_sigmoid: return as("HardSigmoid", {{"alpha", a}, {"beta", b}});
      case Activation::hard_swish: return as("HardSwish");
      case Activation::sigmoid: return as("Sigmoid");
      case Activation::tanh: return as("Tanh");
      case Activation::exp: return as("Exp");
      default: fail_lacking(*node_);
    }
  }

  void put(const Unary& unary) {
    static const std::map<Unary::Kind, std::string> types = {
        {Unary::abs, "Abs"},   {Unary::sqrt, "Sqrt"},   {Unary::reciprocal, "Reciprocal"}, {Unary::log, "Log"},
        {Unary::erf, "Erf"},   {Unary::gelu, "Gelu"},   {Unary::softplus, "Softplus"},     {Unary::mish, "Mish"},
        {Unary::sin, "Sin"},   {Unary::floor, "Floor"}, {Unary::round, "Round"},           {Unary::ceil, "Ceil"},
        {Unary::sign, "Sign"}, {Unary::cos, "Cos"}};
    if (unary.kind == Unary::power) return as("Pow", {}, {number("exponent", unary.a)});
    if (unary.kind == Unary::elu) return as("Elu", {{"alpha", unary.a}});
    if (unary.kind == Unary::gelu_tanh) return as("Gelu", {{"approximate", "tanh"}});
    as(types.at(unary.kind));
  }

  void put(const Binary& binary) {
    const std::optional<Affine> chain = writing_.channel_affine(*node_);
    if (!chain || chain->nodes.size() < 2 || input_shape().size() != 4) {
      return as(std::array{"Add", "Sub", "Mul", "Div", "Max", "Min", "PRelu"}[binary.kind]);
    }
    constexpr float kEpsilon = 1.0F / 65536;  // leaves a variance of exactly 1 under the root
    writing_.absorb(*chain);
    const Shape& channels = chain->scale.shape();
    make("BatchNormalization",
         {operand(chain->input), floats("scale", chain->scale), floats("shift", chain->shift),
          floats("mean", Constant::filled(channels, 0)), floats("variance", Constant::filled(channels, 1 - kEpsilon))},
         chain->output, {{"epsilon", kEpsilon}});
  }

  void put(const Lrn& lrn) {
    as("LRN", {{"size", lrn.size}, {"alpha", lrn.alpha}, {"beta", lrn.beta}, {"bias", lrn.bias}});
  }

  void put(const Softmax& softmax) { as("Softmax", {{"axis", softmax.axis}}); }

  void put(const Reduce& reduce) {
    const std::string type = std::array{"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd"}[reduce.kind];
    Shape axes(reduce.axes.size());
    std::iota(axes.begin(), axes.end(), reduce.axes.begin);
    if (reduce.kind == Reduce::mean && input_shape().size() == 4 && axes == Shape{2, 3}) return as("GlobalAveragePool");
    if (reduce.kind == Reduce::sum || operator_set_ >= 18) return as(type, {}, {integers("axes", axes)});
    as(type, {{"axes", axes}});
  }

  void put(const Normalize& normalize) {
    const Shape sizes(input_shape().begin() + normalize.axis, input_shape().end());
    Affine chain =
        writing_.affine_from(writing_.fusable_reader(node_->output), {normalize.axis, std::ssize(input_shape())});
    if (chain.nodes.empty()) chain = {{}, 0, node_->output, Constant::filled(sizes, 1), Constant::filled(sizes, 0)};
    writing_.absorb(chain);
    make("LayerNormalization",
         {operand(node_->inputs[0]), floats("scale", chain.scale.reshaped(sizes)),
          floats("shift", chain.shift.reshaped(sizes))},
         chain.output, {{"axis", normalize.axis}, {"epsilon", normalize.epsilon}});
  }

  void put(const DepthToSpace& spread) { as("DepthToSpace", {{"blocksize", spread.block[0]}}); }

  // With five axes, as exporters write it and runtimes recognise it.
  void put(const Shuffle& shuffle) {
    const auto [batch, channels, height, width] = ImageShape(input_shape());
    const std::string grouped =
        add("Reshape",
            {operand(node_->inputs[0]),
             integers("groups", {batch, shuffle.groups, channels / shuffle.groups, height, width})},
            writing_.fresh_name(node_->name + "_grouped"));
    const std::string swapped =
        add("Transpose", {grouped}, writing_.fresh_name(node_->name + "_swapped"), {{"perm", Shape{0, 2, 1, 3, 4}}});
    make("Reshape", {swapped, integers("shape", input_shape())}, node_->output);
  }

  void put(const Resize& resize) {
    as("Resize", resize_attributes(resize, input_shape()).value(),
       {"", "", integers("sizes", writing_.shape(node_->output))});
  }

  void put(const Concat& concat) { as("Concat", {{"axis", concat.axis}}); }

  void put(const Slice& part) {
    const Index end = part.begin + (part.count - 1) * part.step + (part.step > 0 ? 1 : -1);
    as("Slice", {},
       {integers("starts", {part.begin}), integers("ends", {end < 0 ? -input_shape()[part.axis] - 1 : end}),
        integers("axes", {part.axis}), integers("steps", {part.step})});
  }

  void put(const Gather& gather) { as("Gather", {{"axis", gather.axis}}, {integers("indices", gather.indices)}); }

  void put(const Pad& pad) {
    Shape amounts = pad.before;
    amounts.insert(amounts.end(), pad.after.begin(), pad.after.end());
    as("Pad", {}, {integers("pads", amounts), number("value", pad.value)});
  }

  void put(const Transpose& transpose) { as("Transpose", {{"perm", transpose.order}}); }

  void put(const Reshape& reshape) {
    if (reshape.shape == input_shape()) return as("Identity");
    if (reshape.shape.size() == 2 && !input_shape().empty() && reshape.shape[0] == input_shape()[0])
      return as("Flatten");
    as("Reshape", {}, {integers("shape", reshape.shape)});
  }

  void put(const Convert& /*op*/) { fail_lacking(*node_); }

  Writing writing_;
  Index operator_set_;
  onnx::ModelProto model_;
  const Node* node_ = nullptr;
};

bool needs_decomposition(const Graph& graph, const Node& node) {
  const Shape& input = graph.shape(node.inputs[0]);
  if (const auto* pool = op_of<Pool>(&node)) {
    return pads_past_kernel(pool->window) || counts_part_of_padding(*pool, input);
  }
  if (const auto* activation = op_of<Activation>(&node)) {
    return activation->kind == Activation::swish ||
           (activation->kind == Activation::hard_swish && *activation != kUsualHardSwish);
  }
  if (const auto* resize = op_of<Resize>(&node)) return !resize_attributes(*resize, input);
  if (const auto* spread = op_of<DepthToSpace>(&node)) return spread->block[0] != spread->block[1];
  return op_of<Binary>(&node) != nullptr && graph.shape(node.output) != input;
}

}  // namespace

Written write(const Graph& graph, const Path& name) {
  return ModelWriter(decompose_nodes(graph, needs_decomposition)).write(name);
}

}  // namespace ridge::onnx_format
