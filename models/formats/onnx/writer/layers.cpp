#include "models/formats/onnx/writer/layers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "graphs/ir/recurrent.h"
#include "graphs/precision/precision.h"
#include "kernels/core/integer.h"

namespace ridge::onnx_format::writer {
namespace {

Attributes window_attributes(std::span<const Slide> window) {
  Shape pads = each_slide(window, &Slide::pad_before);
  for (const Slide& slide : window) pads.push_back(slide.pad_after);
  Attributes attributes = {{"kernel_shape", each_slide(window, &Slide::kernel)},
                           {"strides", each_slide(window, &Slide::stride)},
                           {"pads", pads}};
  if (is_dilated(window)) attributes["dilations"] = each_slide(window, &Slide::dilation);
  return attributes;
}

Attributes filter_attributes(std::span<const Slide> window, Index groups) {
  Attributes attributes = window_attributes(window);
  attributes["group"] = groups;
  return attributes;
}

std::string dequantized(NodeWriter& out, const std::string& role, const std::string& stored, const Names& quantization,
                        std::size_t axis) {
  return out.add_part("DequantizeLinear", {stored, quantization[0], quantization[1]}, role + "_real",
                      {{"axis", static_cast<Index>(axis)}});
}

// A Conv3d is in int8 only once it is decomposed.
bool has_int8_weights(const NodeWriter& out, const Parameters& parameters) {
  if (!is_one_of<Conv3d>(out.node())) return is_int8_layer(out.graph(), out.node());
  return out.writing().quantization(out.node().inputs[0]) != nullptr && parameters.quantization &&
         parameters.quantization->fits_a_byte();
}

// `axis` is that of the output channels.
Names with_bias(NodeWriter& out, const Constant& weights, std::size_t axis = 0) {
  const Parameters parameters = out.graph().parameters(out.node());
  if (!has_int8_weights(out, parameters)) {
    Names names = {out.store("weights", weights)};
    if (parameters.bias) names.push_back(out.store("bias", *parameters.bias));
    return names;
  }
  const Quantization& given = parameters.quantization.value();
  const Quantization quantization = has_symmetric_weights(parameters) ? given.as_signed() : given.as_unsigned();
  const std::string stored = out.quantized("weights", weights, quantization, axis);
  Names names = {dequantized(out, "weights", stored, out.scale_and_zero_point("weights", quantization), axis)};
  if (!parameters.bias) return names;
  IntegerBias bias(parameters, out.writing().quantization(out.node().inputs[0])->scales[0]);
  const Shape shape = parameters.bias->shape();
  bias.scales.resize(quantization.scales.size());
  const Shape scale_shape = bias.scales.size() == 1 ? Shape{} : shape;
  const auto words = [&](const std::string& role, const Shape& sizes, const std::vector<std::int32_t>& values) {
    return out.bytes(role, onnx::TensorProto::INT32, sizes, std::as_bytes(std::span(values)));
  };
  // ONNX does not need the zero points, but OpenCV does.
  names.push_back(dequantized(out, "bias", words("bias", shape, bias.steps),
                              {out.store("bias_scale", Constant(Tensor{scale_shape, bias.scales})),
                               words("bias_zero_point", scale_shape, std::vector<std::int32_t>(bias.scales.size()))},
                              0));
  return names;
}

void convolve(NodeWriter& out, std::span<const Slide> window, Index groups) {
  out.as("Conv", filter_attributes(window, groups), with_bias(out, out.graph().weights(out.node())));
}

void deconvolve(NodeWriter& out, std::span<const Slide> window, Index groups, const Shape& extra) {
  Attributes attributes = filter_attributes(window, groups);
  attributes["output_padding"] = extra;
  out.as("ConvTranspose", attributes, with_bias(out, filters_by_input(out.graph(), out.node())));
}

std::string pooling_type(Pool::Kind kind) { return kind == Pool::max ? "MaxPool" : "AveragePool"; }

void pooling(NodeWriter& out, Pool::Kind kind, std::span<const Slide> window, bool counts_padding) {
  Attributes attributes = window_attributes(window);
  if (counts_padding) attributes["count_include_pad"] = 1;
  out.as(pooling_type(kind), attributes);
}

// A layer in dynamic int8, as ONNX Runtime's quantiser writes it and its optimiser fuses it. `axis` is that of the
// weights' output channels, and `by_channel` the shape that lines a value for each up with the result.
void multiply_integers(NodeWriter& out, const std::string& type, const Attributes& attributes, const Constant& weights,
                       std::size_t axis, const Shape& by_channel) {
  const Node& node = out.node();
  const Parameters parameters = out.graph().parameters(node);
  Quantization quantization = parameters.quantization.value();
  // ONNX Runtime's ConvInteger takes only one.
  Shape& zeros = quantization.zero_points;
  if (type == "ConvInteger" && std::ranges::count(zeros, zeros[0]) == std::ssize(zeros)) zeros.resize(1);

  const Names& input = out.dynamically_quantized(node.inputs[0]);
  const std::string products = out.add_part(type,
                                            {input[0], out.quantized("weights", weights, quantization, axis), input[2],
                                             out.zero_points("weights", quantization)},
                                            "product", attributes);
  const Constant scales(Tensor{quantization.scales.size() == 1 ? Shape{} : by_channel, quantization.scales});
  const Names factors = {out.with_type(products, DataType::f32),
                         out.add_part("Mul", {input[1], out.store("weights_scale", scales)}, "scale")};
  if (!parameters.bias) return out.make("Mul", factors, node.output());
  out.make("Add", {out.add_part("Mul", factors, "scaled"), out.store("bias", parameters.bias->reshaped(by_channel))},
           node.output());
}

// Empty for one that is not written. Those with parameters are left out, since frameworks differ in how they read them.
std::string activation_name(const Activation& activation) {
  if (activation == Activation::relu()) return "Relu";
  if (activation.kind == Activation::sigmoid) return "Sigmoid";
  return activation.kind == Activation::tanh ? "Tanh" : "";
}

Names activation_names(const Recurrent& recurrent) {
  const auto& [gates, candidate, cell] = recurrent.activations;
  Names names = {activation_name(candidate)};
  if (recurrent.kind != Recurrent::rnn) names.insert(names.begin(), activation_name(gates));
  if (recurrent.kind == Recurrent::lstm) names.push_back(activation_name(cell));
  return names;
}

Attributes recurrent_attributes(const Recurrent& recurrent, Index hidden) {
  Attributes attributes = {{"hidden_size", hidden}, {"direction", recurrent.reverse ? "reverse" : "forward"}};
  const Names activations = activation_names(recurrent);
  if (activations != activation_names({.kind = recurrent.kind})) attributes["activations"] = activations;
  if (!std::isinf(recurrent.clip)) attributes["clip"] = recurrent.clip;
  if (recurrent.kind == Recurrent::gru && recurrent.resets_after_product) attributes["linear_before_reset"] = 1;
  if (recurrent.kind == Recurrent::lstm && recurrent.couples_gates) attributes["input_forget"] = 1;
  return attributes;
}

// The first hidden state, or the first cell state.
std::string first_state(NodeWriter& out, ValueId states, Index which) {
  const Shape& shape = out.writing().shape(states);
  if (const std::optional<Constant>& known = out.writing().constant(states)) {
    return out.store("state", split_evenly(*known, shape[0])[which].reshaped({1, shape[1], shape[2]}));
  }
  if (shape[0] == 1) return out.name_of(states);
  return out.add_part("Slice",
                      {out.name_of(states), out.integers("starts", {which}), out.integers("ends", {which + 1}),
                       out.integers("axes", {0})},
                      "state");
}

}  // namespace

void put(NodeWriter& out, const Conv& conv) { convolve(out, conv.window, conv.groups); }

void put(NodeWriter& out, const Conv3d& conv) { convolve(out, volume_window(conv), conv.plane.groups); }

void put(NodeWriter& out, const Deconv& deconv) {
  deconvolve(out, deconv.window, deconv.groups, {deconv.extra[0], deconv.extra[1]});
}

void put(NodeWriter& out, const Deconv3d& deconv) {
  const Deconv& plane = deconv.plane;
  deconvolve(out, volume_window(deconv), plane.groups, {deconv.extra, plane.extra[0], plane.extra[1]});
}

void put(NodeWriter& out, const Pool& pool) {
  if (pool.is_global(out.input_shape())) return out.as("Global" + pooling_type(pool.kind));
  pooling(out, pool.kind, pool.window, pool.divides_by_padding(out.input_shape()));
}

void put(NodeWriter& out, const Pool3d& pool) {
  pooling(out, pool.plane.kind, volume_window(pool), pool.plane.kind == Pool::average && pool.plane.count_padding);
}

void put(NodeWriter& out, const Gemm& /*gemm*/) {
  const Constant& weights = out.graph().weights(out.node());
  if (out.input_shape().size() == 2) return out.as("Gemm", {{"transB", 1}}, with_bias(out, weights));
  const Names stored = with_bias(out, weights.transposed(), 1);
  if (stored.size() == 1) return out.as("MatMul", {}, stored);
  const std::string product = out.add_part("MatMul", {out.operand(out.node().inputs[0]), stored[0]}, "product");
  out.make("Add", {product, stored[1]}, out.node().output());
}

void put(NodeWriter& out, const DynamicGemm& gemm) {
  multiply_integers(out, "MatMulInteger", {}, out.graph().weights(out.node()).transposed(), 1, {gemm.layer.columns});
}

void put(NodeWriter& out, const DynamicConv& conv) {
  multiply_integers(out, "ConvInteger", filter_attributes(conv.layer.window, conv.layer.groups),
                    out.graph().weights(out.node()), 0, {1, conv.layer.channels, 1, 1});
}

void put(NodeWriter& out, const Recurrent& recurrent) {
  enum Input : std::size_t { x, input_weights, state_weights, biases, states, peepholes };
  const Node& node = out.node();
  const auto as_matrices = [&](Input input) {
    return out.reshaped_operand(node.inputs[input], {1, out.input_shape(input)[0], out.input_shape(input)[1]});
  };
  const auto as_row = [&](Input input) {
    return out.reshaped_operand(node.inputs[input], {1, element_count(out.input_shape(input))});
  };
  Names inputs = {out.operand(node.inputs[x]), as_matrices(input_weights), as_matrices(state_weights), as_row(biases)};
  const bool has_peepholes = node.inputs.size() > peepholes;
  if (has_peepholes || !holds_only_zeros(out.writing().constant(node.inputs[states]))) {
    inputs.emplace_back();  // the lengths of the sequences
    for (Index i = 0; i < recurrent.states(); ++i) inputs.push_back(first_state(out, node.inputs[states], i));
  }
  if (has_peepholes) inputs.push_back(as_row(peepholes));

  const Shape sequence = {out.input_shape(x)[0], out.input_shape(x)[1], out.input_shape(states)[2]};
  const std::string type = std::array{"RNN", "GRU", "LSTM"}[recurrent.kind];
  const Names steps = {out.add_part(type, inputs, "steps", recurrent_attributes(recurrent, sequence[2])),
                       out.integers("shape", sequence)};
  if (!is_last_cell_read(out.graph(), node)) return out.make("Reshape", steps, node.output());
  out.add_output(out.fresh_name("last_hidden"));
  const std::string cell = out.add_output(out.fresh_name("last_cell"));
  out.make("Concat", {out.add_part("Reshape", steps, "sequence"), cell}, node.output(), {{"axis", Index{0}}});
}

bool has_named_activations(const Recurrent& recurrent) {
  return std::ranges::count(activation_names(recurrent), "") == 0;
}

}  // namespace ridge::onnx_format::writer
