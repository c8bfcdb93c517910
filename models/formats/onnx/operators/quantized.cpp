// ONNX's quantised operators. They keep their scales, and run in f32 on the real numbers.
#include "models/formats/onnx/operators/quantized.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace ridge::onnx_format {
namespace {

Range stored_range(DataType type) {
  const bool is_small = is_integral(type) && type != DataType::boolean && stored_size(type) <= 2;
  if (!is_small && type != DataType::i32) fail("quantisation to {} is not supported", type_name(type));
  return {traits_of(type).lowest, traits_of(type).highest + 1};
}

// A tensor's quantisation, broadcast over its shape.
struct BroadcastQuantization {
  Quantization quantization;
  Index axis = 0;
  Index run = 1;  // how many neighbouring elements share a scale

  Index channel(Index position) const { return position / run % std::ssize(quantization.scales); }
  float scale(Index position) const { return quantization.scales[channel(position)]; }
  float zero_point(Index position) const { return static_cast<float>(quantization.zero_points[channel(position)]); }
};

BroadcastQuantization read_quantization(const NodeReader& node, const QuantizationInputs& indices, const Shape& shape,
                                        DataType type) {
  const Range stored = stored_range(type);
  BroadcastQuantization params{{.lowest = stored.begin, .highest = stored.end - 1}};
  const std::vector<double> scales = node.literal(indices.scale).reals();
  Shape zero_points = node.has_input(indices.zero_point) ? node.literal(indices.zero_point).integers() : Shape{0};
  const std::size_t count = std::max(scales.size(), zero_points.size());
  if (zero_points.size() == 1) zero_points.resize(count, Index{zero_points[0]});
  params.quantization.zero_points = zero_points;
  params.quantization.scales.assign(scales.begin(), scales.end());
  if (scales.size() == 1) params.quantization.scales.resize(count, static_cast<float>(scales[0]));
  if (params.quantization.scales.size() != zero_points.size()) fail("its scales and zero points differ in number");
  if (count == 1) return params;
  params.axis = normal_axis(indices.axis, std::ssize(shape));
  if (shape[params.axis] != std::ssize(zero_points)) fail("its {} scales do not fit {}", count, shape_text(shape));
  params.run = dense_strides(shape)[params.axis];
  return params;
}

// Whether the network computes the scale or the zero point.
bool is_computed(const NodeReader& node, const QuantizationInputs& indices) {
  if (!node.has_input(indices.scale)) fail("it has no scale");
  const auto varies = [&](std::size_t input) { return node.has_input(input) && !node.if_constant(input); };
  return varies(indices.scale) || varies(indices.zero_point);
}

// Applies a scale or a zero point, constant or not, to x. An absent one changes nothing.
ValueId apply_along(const NodeReader& node, Binary::Kind kind, ValueId x, std::size_t input, Index axis) {
  if (!node.has_input(input)) return x;
  const Shape shape = node.builder.shape(x);
  Shape line(shape.size(), 1);
  if (const Index count = element_count(node.shape(input)); count > 1) {
    axis = normal_axis(axis, std::ssize(shape));
    if (count != shape[axis]) fail("its {} scales do not fit {}", count, shape_text(shape));
    line[axis] = count;
  }
  return node.builder.binary(kind, x, node.builder.reshape(node.f32_input(input), line));
}

// The real numbers of a tensor's integers, by arithmetic in the graph.
ValueId real_values(const NodeReader& node, std::size_t index, const QuantizationInputs& indices) {
  const ValueId centred = apply_along(node, Binary::subtract, node.f32_input(index), indices.zero_point, indices.axis);
  return apply_along(node, Binary::multiply, centred, indices.scale, indices.axis);
}

// The reverse.
Symbol stored_values(const NodeReader& node, ValueId x, const QuantizationInputs& indices, DataType type) {
  const Range stored = stored_range(type);
  const Activation saturation{Activation::clamp, static_cast<float>(stored.begin), static_cast<float>(stored.end - 1)};
  x = node.builder.add(Unary{Unary::round}, {apply_along(node, Binary::divide, x, indices.scale, indices.axis)});
  x = apply_along(node, Binary::add, x, indices.zero_point, indices.axis);
  return Symbol::of_integers_in_f32(node.builder.activate(x, saturation), type);
}

// Weights are rounded, as they would be stored. Other tensors are only clamped to their range.
Symbol quantized(const NodeReader& node, Symbol& real, const QuantizationInputs& indices) {
  Builder& builder = node.builder;
  DataType type = node.flag("output_dtype") ? element_type(node.integer("output_dtype", 0)) : DataType::u8;
  if (node.has_input(indices.zero_point)) type = node.symbol(indices.zero_point).type;
  const ValueId x = node.reading.f32_value(real);
  if (is_computed(node, indices)) return stored_values(node, x, indices, type);
  const BroadcastQuantization params = read_quantization(node, indices, builder.shape(x), type);
  const auto lowest = static_cast<float>(params.quantization.lowest);
  const auto highest = static_cast<float>(params.quantization.highest);
  if (const std::optional<Constant> weights = builder.as_constant(x)) {
    const auto steps = [=, source = *weights](Index first, std::span<std::int64_t> integers) {
      std::vector<float> values(integers.size());
      source.read(first, values);
      for (float& value : values) {
        value = std::clamp(std::nearbyint(value / params.scale(first)) + params.zero_point(first), lowest, highest);
        ++first;
      }
      traits_of(DataType::i64).from_floats(values, integers.data());
    };
    return {{type, Constant(weights->shape(), type, steps)}};
  }
  if (params.quantization.scales.size() == 1) return {{type}, {}, quantize(builder, x, params.quantization)};
  return stored_values(node, x, indices, type);
}

QuantizationInputs own_quantization_inputs(const NodeReader& node) {
  if (node.flag("block_size")) fail("quantisation in blocks is not supported");
  return {1, 2, node.integer("axis", 1)};
}

Symbols quantize_linear(const NodeReader& node) {
  return {quantized(node, node.symbol(), own_quantization_inputs(node))};
}

Symbols dequantize_linear(const NodeReader& node) { return {dequantized(node, 0, own_quantization_inputs(node))}; }

// Dequantises an input whose scale and zero point are the next two inputs.
Symbol real_operand(const NodeReader& node, std::size_t index, Index axis = 0) {
  return dequantized(node, index, {index + 1, index + 2, axis});
}

Symbols requantized(const NodeReader& node, Symbol real, std::size_t scale) {
  return {quantized(node, real, {scale, scale + 1})};
}

// The scale of an integer bias is the input's scale times the weights' scale.
Symbol real_bias(const NodeReader& node, std::size_t index) {
  const std::vector<double> scales = node.literal(4).reals();
  const auto input_scale = static_cast<double>(node.scalar(1));
  Literal bias = node.literal(index);
  if (scales.empty() || bias.values.size() % scales.size() != 0) fail("its bias does not fit its scales");
  for (std::size_t i = 0; i < bias.values.size(); ++i) bias.values[i] *= input_scale * scales[i % scales.size()];
  return {{DataType::f32, bias.constant(DataType::f32)}};
}

Symbols linear_conv(const NodeReader& node) {
  Symbols operands = {real_operand(node, 0), real_operand(node, 3)};
  if (node.has_input(8)) operands.push_back(real_bias(node, 8));
  return requantized(node, run_as("Conv", node, operands), 6);
}

Symbols linear_gemm(const NodeReader& node) {
  Symbols operands = {real_operand(node, 0), real_operand(node, 3, node.flag("transB") ? 0 : 1)};
  if (node.has_input(6) && node.real("alpha", 1) != 1) fail("an alpha with a bias is not supported");
  if (node.has_input(6)) operands.push_back(real_bias(node, 6));
  const Symbol product = run_as("Gemm", node, operands);
  return node.has_input(7) ? requantized(node, product, 7) : Symbols{product};
}

Symbols linear_concat(const NodeReader& node) {
  Symbols operands;
  for (std::size_t i = 2; i < node.input_count(); i += 3) operands.push_back(real_operand(node, i));
  return requantized(node, run_as("Concat", node, operands), 0);
}

// Each operand comes with its scale and zero point, and those of the result are last.
AddNode linear(const std::string& name, std::size_t count) {
  return [=](const NodeReader& node) {
    Symbols operands = {real_operand(node, 0, -2)};
    if (count == 2) operands.push_back(real_operand(node, 3, -1));
    return requantized(node, run_as(name, node, operands), 3 * count);
  };
}

}  // namespace

Symbol dequantized(const NodeReader& node, std::size_t index, const QuantizationInputs& indices) {
  Builder& builder = node.builder;
  const Symbol& stored = node.symbol(index);
  if (is_computed(node, indices)) return Symbol::of(real_values(node, index, indices), DataType::f32);
  // A tensor that the user feeds may have no type of its own.
  const DataType type = node.has_input(indices.zero_point) ? node.symbol(indices.zero_point).type : stored.type;
  const BroadcastQuantization params = read_quantization(node, indices, node.shape(index), type);
  if (stored.real && builder.graph().values[*stored.real].quantization == params.quantization) {
    return Symbol::of(*stored.real, DataType::f32);
  }
  if (const std::optional<Constant> integers = node.if_constant(index)) {
    const Constant real(integers->shape(), [source = *integers, params](Index first, std::span<float> values) {
      source.read(first, values);
      for (float& value : values) {
        value = (value - params.zero_point(first)) * params.scale(first);
        ++first;
      }
    });
    return {{DataType::f32, real}, {}, {}, {}, params.quantization, params.axis};
  }
  const ValueId real = real_values(node, index, indices);
  if (params.quantization.scales.size() == 1) builder.graph().values[real].quantization = params.quantization;
  return Symbol::of(real, DataType::f32);
}

Symbol run_as(const std::string& name, const NodeReader& node, Symbols operands) {
  if (node.flag("channels_last")) fail("channels_last is not supported");
  std::vector<Symbol*> inputs;
  for (Symbol& one : operands) inputs.push_back(&one);
  return operators().at(name)(NodeReader(node.reading, node.file_node, inputs))[0];
}

std::optional<Quantization> weight_quantization(const Symbol& weights, Index channel_axis) {
  const std::optional<Quantization>& found = weights.quantization;
  return found && (found->scales.size() == 1 || weights.quantized_axis == channel_axis) ? found : std::nullopt;
}

OperatorTable quantized_operators() {
  return {
      {"DequantizeLinear", dequantize_linear},
      {"QLinearConv", linear_conv},
      {"QLinearMatMul", linear("MatMul", 2)},
      {"QuantizeLinear", quantize_linear},
      // ONNX Runtime's quantiser writes these.
      {"com.microsoft.DequantizeLinear", dequantize_linear},
      {"com.microsoft.QGemm", linear_gemm},
      {"com.microsoft.QLinearAdd", linear("Add", 2)},
      {"com.microsoft.QLinearAveragePool", linear("AveragePool", 1)},
      {"com.microsoft.QLinearConcat", linear_concat},
      {"com.microsoft.QLinearGlobalAveragePool", linear("GlobalAveragePool", 1)},
      {"com.microsoft.QLinearLeakyRelu", linear("LeakyRelu", 1)},
      {"com.microsoft.QLinearMul", linear("Mul", 2)},
      {"com.microsoft.QLinearSigmoid", linear("Sigmoid", 1)},
      {"com.microsoft.QuantizeLinear", quantize_linear},
  };
}

}  // namespace ridge::onnx_format
