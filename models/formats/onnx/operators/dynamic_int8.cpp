// ONNX's operators of dynamic int8, and ONNX Runtime's.
#include "models/formats/onnx/dynamic_int8.h"

#include <cstdint>

#include "models/formats/onnx/node.h"
#include "models/formats/onnx/operators/microsoft_attention.h"
#include "models/formats/onnx/operators/quantized.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

// The results of DynamicQuantizeLinear, in f32 and with the rank of its input.
struct DynamicBytes {
  ValueId stored;
  ValueId scale;
  ValueId zero_point;
};

// A tensor of zeros gets a scale of 1, as in ONNX Runtime.
DynamicBytes quantize_over_own_range(Builder& builder, ValueId x) {
  const Shape axes = counting(0, std::ssize(builder.shape(x)));
  const auto negated = [&](ValueId value) { return builder.with_scalar(Binary::multiply, value, -1); };
  const auto nearest_step = [&](ValueId value, ValueId scale) {
    return builder.add(Unary{Unary::round}, {builder.binary(Binary::divide, value, scale)});
  };
  const ValueId below_zero = builder.activate(negated(reduce(builder, Reduce::min, x, axes, true)), Activation::relu());
  const ValueId above_zero = builder.activate(reduce(builder, Reduce::max, x, axes, true), Activation::relu());
  const ValueId step =
      builder.with_scalar(Binary::divide, builder.binary(Binary::add, above_zero, below_zero), UINT8_MAX);
  const ValueId is_all_zeros = builder.with_scalar(Binary::add, negated(builder.add(Unary{Unary::sign}, {step})), 1);
  const ValueId scale = builder.binary(Binary::add, step, is_all_zeros);
  const ValueId zero_point = nearest_step(below_zero, scale);
  const ValueId shifted = builder.binary(Binary::add, nearest_step(x, scale), zero_point);
  return {builder.activate(shifted, {Activation::clamp, 0, UINT8_MAX}), scale, zero_point};
}

Symbols dynamic_quantize_linear(const NodeReader& node) {
  Builder& builder = node.builder;
  const DynamicBytes bytes = quantize_over_own_range(builder, node.f32_input());
  return {Symbol::of_integers_in_f32(bytes.stored, DataType::u8),
          Symbol::of(builder.reshape(bytes.scale, {}), DataType::f32),
          Symbol::of_integers_in_f32(builder.reshape(bytes.zero_point, {}), DataType::u8)};
}

// An operand of MatMulInteger or ConvInteger less its zero point, in f32. A vector of zero points goes along the axis
// that has `later_axes` after it.
ValueId centred_bytes(const NodeReader& node, std::size_t index, Index later_axes) {
  Builder& builder = node.builder;
  if (const DataType type = node.symbol(index).type; is_integral(type) && stored_size(type) > 1) {
    fail("its input number {} is {}, and must be bytes", index + 1, type_name(type));
  }
  const ValueId x = node.f32_input(index);
  if (!node.has_input(index + 2)) return x;
  Shape shape = node.shape(index + 2);
  if (element_count(shape) == 1) shape.clear();
  if (shape.size() == 1) shape.resize(1 + later_axes, 1);
  const ValueId centred = builder.binary(Binary::subtract, x, builder.reshape(node.f32_input(index + 2), shape));
  if (builder.shape(centred) != builder.shape(x)) fail("its zero points do not fit {}", shape_text(builder.shape(x)));
  return centred;
}

// The product of two matrices of centred bytes, as i32. It is made in pieces whose sums an f32 holds exactly.
ValueId exact_byte_product(Builder& builder, ValueId x, ValueId y) {
  constexpr Index kExactDepth = 256;  // 256 * 255 * 255 < 2^24
  const Shape left = builder.shape(x);
  const Shape right = builder.shape(y);
  const Index inner = right.size() == 1 ? -1 : -2;
  if (left.empty() || right.empty() || left.back() != right.end()[inner]) {
    fail("its inputs of {} and {} cannot be multiplied", shape_text(left), shape_text(right));
  }
  const auto piece = [&](Index first) {
    const ValueId rows = slice(builder, x, -1, first, first + kExactDepth);
    return builder.cast(matmul(builder, rows, slice(builder, y, inner, first, first + kExactDepth)), DataType::i32);
  };
  ValueId sum = piece(0);
  for (Index first = kExactDepth; first < left.back(); first += kExactDepth) {
    sum = builder.binary(Binary::add, sum, piece(first));
  }
  return sum;
}

ValueId matmul_integer(const NodeReader& node) {
  const ValueId x = centred_bytes(node, 0, 1);
  return exact_byte_product(node.builder, x, centred_bytes(node, 1, 0));
}

// What each tap of a ConvInteger sees of x, as [batch * channels, taps, positions...]. A convolution with a filter for
// each tap picks that out, and rounding removes the error of any fast algorithm.
ValueId values_under_taps(const NodeReader& node, ValueId x) {
  Builder& builder = node.builder;
  Shape planes = node.shape(0);
  planes[0] *= planes[1];
  planes[1] = 1;
  Shape filters = node.shape(1);
  const Index taps = filters[0] = element_count(std::span(filters).subspan(2));
  filters[1] = 1;
  check_shape(filters);
  Symbol input = Symbol::of(builder.reshape(x, planes), DataType::f32);
  Symbol picks{generated(DataType::f32, filters, [taps](Index i) { return i / taps == i % taps ? 1 : 0; })};
  FileNode ungrouped = node.file_node;
  ungrouped.attributes.erase("group");
  node.ignore({"auto_pad", "dilations", "kernel_shape", "pads", "strides"});  // they are read from the copy
  Symbol picked = operators().at("Conv")(NodeReader(node.reading, ungrouped, {&input, &picks}))[0];
  return builder.add(Unary{Unary::round}, {node.reading.value(picked)});
}

ValueId conv_integer(const NodeReader& node) {
  Builder& builder = node.builder;
  const Shape input = node.shape(0);
  const Shape filters = node.shape(1);
  const Index groups = node.integer("group", 1);
  if (input.size() < 3 || filters.size() != input.size() || groups < 1 || filters[0] % groups != 0 ||
      filters[1] * groups != input[1]) {
    fail("its weights of {} in {} groups do not fit its input of {}", shape_text(filters), groups, shape_text(input));
  }
  const Index depth = element_count(std::span(filters).subspan(1));
  const ValueId seen = values_under_taps(node, centred_bytes(node, 0, node.rank() - 2));
  const ValueId weights = builder.reshape(centred_bytes(node, 1, node.rank() - 1), {groups, -1, depth});
  Shape output = builder.shape(seen);
  output[0] = input[0];
  output[1] = filters[0];
  return builder.reshape(exact_byte_product(builder, weights, builder.reshape(seen, {input[0], groups, depth, -1})),
                         output);
}

// The rest give real numbers. See fuse_dynamic_int8 for operands that are real too.
bool is_real_operand(const NodeReader& node, std::size_t index, const QuantizationInputs& indices) {
  return !is_integral(node.symbol(index).type) && !node.has_input(indices.scale);
}

Symbol rounded_operand(const NodeReader& node, std::size_t index, const QuantizationInputs& indices) {
  if (!is_real_operand(node, index, indices)) return dequantized(node, index, indices);
  Builder& builder = node.builder;
  const DynamicBytes bytes = quantize_over_own_range(builder, node.f32_input(index));
  const ValueId centred = builder.binary(Binary::subtract, bytes.stored, bytes.zero_point);
  return Symbol::of(builder.binary(Binary::multiply, centred, bytes.scale), DataType::f32);
}

// A "MatMul" or a "Conv" of the first two inputs. It is a layer in dynamic int8 wherever Ridge has one.
ValueId scaled_product(const std::string& name, const NodeReader& node, const QuantizationInputs& of_input,
                       const QuantizationInputs& of_weights) {
  if (node.has_input(of_input.scale) && element_count(node.shape(of_input.scale)) > 1) {
    fail("its first input must have one scale");
  }
  const Symbol weights = rounded_operand(node, 1, of_weights);
  const bool is_dynamic = is_real_operand(node, 0, of_input) && weights.quantization &&
                          weights.quantization->fits_a_byte() &&
                          (name == "Conv" ? node.rank(1) <= 4 : node.rank(1) == 2);
  const Symbol input = is_dynamic ? node.symbol() : rounded_operand(node, 0, of_input);
  std::vector<Node>& nodes = node.builder.graph().nodes;
  const std::size_t first_new = nodes.size();
  Symbol product = run_as(name, node, {input, weights});
  for (Node& made : std::span(nodes).subspan(is_dynamic ? first_new : nodes.size())) {
    if (const auto* gemm = std::get_if<Gemm>(&made.op)) made.op = DynamicGemm{*gemm};
    if (const auto* conv = std::get_if<Conv>(&made.op)) made.op = DynamicConv{*conv};
  }
  return node.reading.value(product);
}

ValueId plus_any_bias(const NodeReader& node, ValueId x, std::size_t index) {
  return node.has_input(index) ? node.builder.binary(Binary::add, x, node.f32_input(index)) : x;
}

ValueId dynamic_quantize_matmul(const NodeReader& node) {
  const std::size_t absent = node.input_count();
  return plus_any_bias(node, scaled_product("MatMul", node, {absent, absent}, {2, 3, -1}), 4);
}

ValueId matmul_integer_to_float(const NodeReader& node) {
  return plus_any_bias(node, scaled_product("MatMul", node, {2, 4}, {3, 5, -1}), 6);
}

ValueId quantized_attention(const NodeReader& node) {
  return packed_attention(node, plus_any_bias(node, scaled_product("MatMul", node, {3, 6}, {4, 7, -1}), 2), 5);
}

}  // namespace

OperatorTable dynamic_int8_operators() {
  return {
      {"ConvInteger", single(conv_integer)},
      {"DynamicQuantizeLinear", dynamic_quantize_linear},
      {"MatMulInteger", single(matmul_integer)},
      {"com.microsoft.DynamicQuantizeMatMul", single(dynamic_quantize_matmul)},
      {kQuantizedAttention, single(quantized_attention)},
      {kMatMulIntegerToFloat, single(matmul_integer_to_float)},
      {kConvIntegerToFloat, single([](const NodeReader& node) {
         return scaled_product("Conv", node, {2, 4}, {3, 5});
       })},
  };
}

}  // namespace ridge::onnx_format
