#include "models/formats/onnx/writer.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "graphs/passes/decompose.h"
#include "graphs/passes/exact_division.h"
#include "graphs/precision/precision.h"
#include "kernels/core/integer.h"
#include "models/formats/common/protobuf.h"
#include "models/formats/common/writing.h"
#include "models/formats/onnx/resize.h"
#include "models/formats/onnx/tensors.h"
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

// The type in which an operator gets tensors of `type`: a wider one, where ONNX or ONNX Runtime lacks it for that.
DataType working_type(const std::string& op, DataType type) {
  using enum DataType;
  // What these have beside i32 and i64. No other type can order the values of a u64, so that stays as it is.
  static const std::set<DataType> ordered = {i8, u8, u64};
  static const std::set<DataType> numbers = {i8, u8, i16, u16, u32, u64};
  static const std::map<std::string, std::set<DataType>> others = {{"ArgMax", ordered},
                                                                   {"ArgMin", ordered},
                                                                   {"TopK", ordered},
                                                                   {"Max", ordered},
                                                                   {"Min", ordered},
                                                                   {"ReduceMax", ordered},
                                                                   {"ReduceMin", ordered},
                                                                   {"ReduceSum", {}},
                                                                   {"ReduceProd", {}},
                                                                   {"Less", numbers},
                                                                   {"LessOrEqual", numbers},
                                                                   {"Greater", numbers},
                                                                   {"GreaterOrEqual", numbers},
                                                                   {"Where", {u8}},
                                                                   {"Pad", {i8, u8}}};
  if (!is_integral(type) || type == i32 || !others.contains(op) || others.at(op).contains(type)) return type;
  return stored_size(type) < 4 ? i32 : i64;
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
    const Graph& graph = writing_.graph();
    Written written = writing_.ports();
    for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
      const Port& port = graph.inputs[i];
      declare(*model_.mutable_graph()->add_input(), port, written.inputs[i]);
      if (is_cast(port)) add_cast(writing_.name(port.value), DataType::f32, name_of(port.value));
    }
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
      declare(*model_.mutable_graph()->add_output(), graph.outputs[i], written.outputs[i]);
    }
    writing_.write_nodes("ONNX", [&](const Node& node) {
      node_ = &node;
      std::visit([&](const auto& op) { put(op); }, node.op);
    });
    for (const Port& port : graph.outputs) {
      if (is_cast(port)) add_cast(name_of(port.value), port.type, writing_.name(port.value));
    }
    written.files = {{name, message_bytes(model_), mark_in_field(onnx::ModelProto::kDocStringFieldNumber)}};
    return written;
  }

 private:
  const Shape& input_shape() const { return writing_.shape(node_->inputs[0]); }
  // That of the current node's operands, but for a condition or indices.
  DataType data_type() const { return writing_.type(node_->value_inputs().back()); }

  // Real numbers are f32 inside the network, so a port of another floating-point type has a Cast.
  bool is_cast(const Port& port) const { return cast_ports_.contains(port.value); }
  const std::string& name_of(ValueId value) const {
    return cast_ports_.contains(value) ? cast_ports_.at(value) : writing_.name(value);
  }

  // A quantised port is f32, since the file would not give it a scale.
  void declare(onnx::ValueInfoProto& declared, const Port& port, Written::Port& written) {
    const DataType own = writing_.type(port.value);
    const DataType chosen = is_integral(own) || traits_of(port.type).kind != TypeTraits::floating ? own : port.type;
    written.loses_type = chosen == DataType::f32 && port.type != chosen;
    if (chosen != own) cast_ports_[port.value] = writing_.fresh_name(written.name + "_f32");
    declared.set_name(written.name);
    onnx::TypeProto::Tensor& type = *declared.mutable_type()->mutable_tensor_type();
    type.set_elem_type(onnx_type_number(chosen));
    onnx::TensorShapeProto& shape = *type.mutable_shape();
    for (const Index size : writing_.shape(port.value)) shape.add_dim()->set_dim_value(size);
  }

  onnx::TensorProto& initializer(const std::string& role, int type, const Shape& shape) {
    onnx::TensorProto& tensor = *model_.mutable_graph()->add_initializer();
    tensor.set_name(writing_.fresh_name(node_->name + "_" + role));
    tensor.set_data_type(type);
    tensor.mutable_dims()->Add(shape.begin(), shape.end());
    return tensor;
  }
  std::string store(const std::string& role, const Constant& constant) {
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
  std::string number(const std::string& role, float value) { return store(role, Constant::filled({}, value)); }
  std::string integers(const std::string& role, const Shape& values) { return store(role, Constant::indices(values)); }

  std::string operand(ValueId value) {
    const std::optional<Constant>& constant = writing_.constant(value);
    return constant ? store("constant", *constant) : name_of(value);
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

  std::string add_cast(const std::string& input, DataType to, const std::string& output) {
    return add("Cast", {input}, output, {{"to", Index{onnx_type_number(to)}}});
  }
  std::string with_type(const std::string& input, DataType to) {
    return add_cast(input, to, writing_.fresh_name(fmt::format("{}_{}", node_->name, type_name(to))));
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
    return {store(role + "_scale", Constant(Tensor{shape, quantization.scales})),
            bytes(role + "_zero_point", byte_type(quantization), shape, std::as_bytes(std::span(zeros)))};
  }

  // The layer that makes a value, and then its QuantizeLinear and DequantizeLinear, if it is int8.
  void make(const std::string& type, const Names& inputs, ValueId value, const Attributes& attributes = {}) {
    const std::string& name = name_of(value);
    const bool rounds = writing_.quantization(value) != nullptr;
    if (rounds && type == "Identity") return add_rounding(inputs[0], value);
    const std::string real = add(type, inputs, rounds ? writing_.fresh_name(name + "_real") : name, attributes);
    if (rounds) add_rounding(real, value);
  }

  void make_by_cast(const std::string& input, ValueId value) {
    make("Cast", {input}, value, {{"to", Index{onnx_type_number(writing_.type(value))}}});
  }

  // Runtimes on x86 are quickest with unsigned activations.
  void add_rounding(const std::string& real, ValueId value) {
    const std::string& name = name_of(value);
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

  // The current node's inputs but for its weights, with its data in the type `working`.
  Names operands(DataType working) {
    Names names;
    for (const ValueId input : node_->problem_inputs()) {
      const bool is_condition = is_one_of<Where>(*node_) && names.empty();
      names.push_back(working == data_type() || is_condition ? operand(input) : with_type(operand(input), working));
    }
    return names;
  }

  // The current node as one operator, with `more` after its own inputs.
  void as(const std::string& type, const Attributes& attributes = {}, const Names& more = {}) {
    const DataType working = working_type(type, data_type());
    Names inputs = operands(working);
    inputs.insert(inputs.end(), more.begin(), more.end());
    if (working == data_type()) return make(type, inputs, node_->output(), attributes);
    make_by_cast(add(type, inputs, writing_.fresh_name(node_->name + "_wide"), attributes), node_->output());
  }

  // `axis` is that of the output channels.
  Names with_bias(const Constant& weights, std::size_t axis = 0) {
    const Parameters parameters = writing_.graph().parameters(*node_);
    if (!is_int8_layer(writing_.graph(), *node_)) {
      Names names = {store("weights", weights)};
      if (parameters.bias) names.push_back(store("bias", *parameters.bias));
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
                                {store("bias_scale", Constant(Tensor{scale_shape, bias.scales})),
                                 words("bias_zero_point", scale_shape, std::vector<std::int32_t>(bias.scales.size()))},
                                0));
    return names;
  }

  void put(const Conv& conv) {
    Attributes attributes = window_attributes(conv.window);
    attributes["group"] = conv.groups;
    as("Conv", attributes, with_bias(writing_.graph().weights(*node_)));
  }

  void put(const Deconv& deconv) {
    Attributes attributes = window_attributes(deconv.window);
    attributes.insert({{"group", deconv.groups}, {"output_padding", Shape{deconv.extra[0], deconv.extra[1]}}});
    as("ConvTranspose", attributes, with_bias(filters_by_input(writing_.graph(), *node_)));
  }

  void put(const Gemm& /*op*/) {
    const Constant& weights = writing_.graph().weights(*node_);
    if (input_shape().size() == 2) return as("Gemm", {{"transB", 1}}, with_bias(weights));
    const Names stored = with_bias(weights.transposed(), 1);
    if (stored.size() == 1) return as("MatMul", {}, stored);
    const std::string product =
        add("MatMul", {operand(node_->inputs[0]), stored[0]}, writing_.fresh_name(node_->name + "_product"));
    make("Add", {product, stored[1]}, node_->output());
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
    if (!types.contains(unary.kind)) fail_lacking(*node_);
    as(types.at(unary.kind));
  }

  void put(const Binary& binary) {
    if (data_type() == DataType::boolean) return as(binary.kind == Binary::min ? "And" : "Or");
    const std::optional<Affine> chain = writing_.channel_affine(*node_);
    if (!chain || chain->nodes.size() < 2 || input_shape().size() != 4) {
      return as(std::array{"Add", "Sub", "Mul", "Div", "Max", "Min", "PRelu"}[binary.kind]);
    }
    constexpr float kEpsilon = 1.0F / 65536;  // leaves a variance of exactly 1 under the root
    writing_.absorb(*chain);
    const Shape& channels = chain->scale.shape();
    make("BatchNormalization",
         {operand(chain->input), store("scale", chain->scale), store("shift", chain->shift),
          store("mean", Constant::filled(channels, 0)), store("variance", Constant::filled(channels, 1 - kEpsilon))},
         chain->output, {{"epsilon", kEpsilon}});
  }

  void put(const Modulo& modulo) { as("Mod", {{"fmod", Index{modulo.truncated ? 1 : 0}}}); }

  // Whether a comparison only tells where its first input, a boolean, is false.
  bool negates(const Compare& compare) const {
    const std::optional<Constant>& other = writing_.constant(node_->inputs[1]);
    return compare.kind == Compare::equal && data_type() == DataType::boolean && other && other->size() == 1 &&
           other->integers()[0] == 0;
  }

  void put(const Compare& compare) {
    if (negates(compare)) return make("Not", {operand(node_->inputs[0])}, node_->output());
    if (compare.kind == Compare::not_equal && data_type() != DataType::boolean) {
      const std::string equal = add("Equal", operands(data_type()), writing_.fresh_name(node_->name + "_equal"));
      return make("Not", {equal}, node_->output());
    }
    const std::string type =
        std::array{"Equal", "Xor", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}[compare.kind];
    make(type, operands(working_type(type, data_type())), node_->output());
  }

  void put(const Where& /*op*/) { as("Where"); }

  void put(const Cast& cast) {
    const std::string input = operand(node_->inputs[0]);
    const bool rounds = cast.to == DataType::f16 || cast.to == DataType::bf16;
    make_by_cast(rounds ? with_type(input, cast.to) : input, node_->output());
  }

  void put(const TopK& top) {
    const ValueId values = node_->outputs[0];
    const ValueId positions = node_->outputs[1];
    if (top.count == 1 && !writing_.is_read(values)) {
      const std::string type = top.largest ? "ArgMax" : "ArgMin";
      return make(type, operands(working_type(type, data_type())), positions, {{"axis", top.axis}});
    }
    const DataType working = working_type("TopK", data_type());
    const bool is_final = working == data_type() && writing_.quantization(values) == nullptr;
    const std::string found = add("TopK", {operands(working)[0], integers("count", {top.count})},
                                  is_final ? name_of(values) : writing_.fresh_name(node_->name + "_values"),
                                  {{"axis", top.axis}, {"largest", Index{top.largest ? 1 : 0}}});
    model_.mutable_graph()->mutable_node()->rbegin()->add_output(name_of(positions));
    if (working != data_type()) return make_by_cast(found, values);
    if (!is_final) add_rounding(found, values);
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
        writing_.affine_from(writing_.fusable_reader(node_->output()), {normalize.axis, std::ssize(input_shape())});
    if (chain.nodes.empty()) chain = {{}, 0, node_->output(), Constant::filled(sizes, 1), Constant::filled(sizes, 0)};
    writing_.absorb(chain);
    make("LayerNormalization",
         {operand(node_->inputs[0]), store("scale", chain.scale.reshaped(sizes)),
          store("shift", chain.shift.reshaped(sizes))},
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
    make("Reshape", {swapped, integers("shape", input_shape())}, node_->output());
  }

  void put(const Resize& resize) {
    as("Resize", resize_attributes(resize, input_shape()).value(),
       {"", "", integers("sizes", writing_.shape(node_->output()))});
  }

  void put(const Concat& concat) { as("Concat", {{"axis", concat.axis}}); }

  void put(const Slice& part) {
    const Index end = part.begin + (part.count - 1) * part.step + (part.step > 0 ? 1 : -1);
    as("Slice", {},
       {integers("starts", {part.begin}), integers("ends", {end < 0 ? -input_shape()[part.axis] - 1 : end}),
        integers("axes", {part.axis}), integers("steps", {part.step})});
  }

  void put(const Gather& gather) { as("Gather", {{"axis", gather.axis}}); }

  void put(const Pad& pad) {
    Shape amounts = pad.before;
    amounts.insert(amounts.end(), pad.after.begin(), pad.after.end());
    const Tensor value = Tensor{{}, {pad.value}}.as(data_type()).as(working_type("Pad", data_type()));
    as("Pad", {}, {integers("pads", amounts), store("value", Constant(value))});
  }

  void put(const Transpose& transpose) { as("Transpose", {{"perm", transpose.order}}); }

  void put(const Reshape& reshape) {
    if (reshape.shape == input_shape()) return as("Identity");
    if (reshape.shape.size() == 2 && !input_shape().empty() && reshape.shape[0] == input_shape()[0])
      return as("Flatten");
    as("Reshape", {}, {integers("shape", reshape.shape)});
  }

  template <class Other>
  void put(const Other& /*op*/) {
    fail_lacking(*node_);
  }

  Writing writing_;
  Index operator_set_;
  onnx::ModelProto model_;
  std::map<ValueId, std::string> cast_ports_;  // the names of their values as f32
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
  if (const auto* spread = op_of<DepthToSpace>(&node)) {
    return spread->block[0] != spread->block[1] || is_integral(graph.type(node.output()));
  }
  // On real numbers, Mod only truncates.
  if (const auto* modulo = op_of<Modulo>(&node)) return !modulo->truncated;
  return op_of<Binary>(&node) != nullptr && graph.shape(node.output()) != input;
}

}  // namespace

Written write(const Graph& graph, const Path& name) {
  return ModelWriter(with_exact_division(decompose_nodes(graph, needs_decomposition))).write(name);
}

}  // namespace ridge::onnx_format
