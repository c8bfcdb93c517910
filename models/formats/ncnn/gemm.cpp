// GEMM, matmul, Einsum, attention and the embeddings before it.
#include <algorithm>
#include <cmath>

#include "graphs/ir/decompositions.h"
#include "models/formats/common/einsum.h"
#include "models/formats/ncnn/layers.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::ncnn {
namespace {

// Adds axes of 1 just after the batch, where the Builder's with_rank would put them before it.
ValueId with_blob_rank(Builder& builder, ValueId x, std::size_t rank) {
  Shape shape = builder.shape(x);
  shape.insert(shape.begin() + 1, rank - std::min(rank, shape.size()), 1);
  return builder.reshape(x, shape);
}

ValueId project(Builder& builder, ValueId x, const Parameters& parameters) {
  return builder.add(Gemm{parameters.weights.value().shape()[0]}, {x}, parameters);
}

ValueId times(Builder& builder, ValueId x, float factor) {
  return factor == 1 ? x : builder.with_scalar(Binary::multiply, x, factor);
}

// NumPy's matmul for each item, of matrices or stacks of them.
ValueId multiply(Builder& builder, ValueId x, ValueId y) {
  const Shape right = builder.shape(y);
  if (right.size() == 3 && builder.graph().values[y].constant) {
    return matmul(builder, x, builder.reshape(y, {right[1], right[2]}));
  }
  const ValueId left = with_blob_rank(builder, x, right.size());
  return matmul(builder, left, with_blob_rank(builder, y, builder.shape(left).size()));
}

ValueId inner_product(Layer& layer) {
  const Gemm gemm{layer.settings.integer(0)};
  const bool by_rows = layer.rank() == 3 && layer.shape()[2] == layer.settings.integer(2) / gemm.columns;
  return apply_weights(layer, gemm, by_rows ? layer.input() : layer.builder.flatten(layer.input()));
}

// An operand of a Gemm. A vector is one row, and a blob of one row in each channel has those rows.
ValueId matrix(Layer& layer, std::size_t index, bool transposed) {
  const Shape shape = layer.shape(index);
  if (shape.size() > 4 || (shape.size() == 4 && shape[2] != 1))
    fail("its input of {} is not a matrix", shape_text(shape));
  const ValueId x = layer.builder.reshape(layer.input(index), {shape[0], -1, shape.back()});
  return transposed ? transpose_matrices(layer.builder, x) : x;
}

// A vector is added to each row if it fits, and else to each column.
ValueId add_matrix(Builder& builder, ValueId product, ValueId addend) {
  const Shape shape = builder.shape(addend);
  if (shape.size() > 3) fail("its third input of {} is not a matrix", shape_text(shape));
  const bool is_column = shape.size() == 2 && shape[1] != builder.shape(product)[2];
  return builder.binary(
      Binary::add, product,
      is_column ? builder.reshape(addend, {shape[0], shape[1], 1}) : with_blob_rank(builder, addend, 3));
}

// alpha (A B + beta C), where each of the three is stored or is the next input.
ValueId gemm(Layer& layer) {
  Settings& s = layer.settings;
  Builder& builder = layer.builder;
  s.ignore({12, 13, 20, 21, 22});  // packing, storage type and tiles
  const std::vector<Parameters>& stored = layer.stored.parameters;
  const float beta = s.real(1, 1);
  const bool flip_a = s.flag(2);
  const bool flip_b = s.flag(3);
  std::optional<Constant> stored_addend;
  if (!layer.stored.arrays.empty()) stored_addend = layer.stored.arrays[0];

  ValueId y = 0;
  if (s.flag(5)) {
    Parameters b = stored.back();
    if (s.integer(10) == 4 && beta == 1) std::swap(b.bias, stored_addend);
    const ValueId a = s.flag(4) ? builder.constant(stored[0].weights.value().reshaped({1, s.integer(7), s.integer(9)}))
                                : matrix(layer, 0, flip_a);
    y = project(builder, a, b);
  } else if (s.flag(4)) {
    y = transpose_matrices(builder, project(builder, matrix(layer, 0, !flip_b), stored[0]));
  } else {
    const ValueId a = matrix(layer, 0, flip_a);
    y = multiply(builder, a, matrix(layer, 1, flip_b));
  }
  if (stored_addend) {
    y = add_matrix(builder, y, times(builder, builder.constant(*stored_addend), beta));
  } else if (const std::size_t index = 2 - stored.size(); !s.flag(6) && index < layer.inputs.size()) {
    y = add_matrix(builder, y, times(builder, layer.input(index), beta));
  }
  y = times(builder, y, s.real(0, 1));
  if (s.flag(14)) y = transpose_matrices(builder, y);
  const Shape shape = builder.shape(y);
  return s.flag(11) ? builder.reshape(y, {shape[0], shape[1], 1, shape[2]}) : y;
}

ValueId mat_mul(Layer& layer) {
  Builder& builder = layer.builder;
  const bool left_is_vector = layer.shape(0).size() == 2;
  const bool right_is_vector = layer.shape(1).size() == 2;
  ValueId right = with_blob_rank(builder, layer.input(1), 3);
  if (layer.settings.flag(0) || right_is_vector) right = transpose_matrices(builder, right);
  const ValueId y = multiply(builder, with_blob_rank(builder, layer.input(0), 3), right);
  Shape shape = builder.shape(y);
  if (left_is_vector) shape.erase(shape.end() - 2);
  if (right_is_vector && shape.size() > 2) shape.pop_back();
  return builder.reshape(y, shape);
}

// The equation is an array of characters, whose labels run from i to x. The batch gets a label of its own.
ValueId einsum_layer(Layer& layer) {
  constexpr std::string_view kResultLabels = "ijkl";
  constexpr std::size_t kLongest = 256;
  std::string equation;
  for (const Index code : layer.settings.integers(0)) equation += Range{0, 128}.contains(code) ? char(code) : '?';
  if (equation.size() > kLongest) fail("its equation passes the limit of {} letters", kLongest);
  const std::size_t arrow = equation.find("->");
  const std::string operands = equation.substr(0, arrow);
  const std::string result = arrow == std::string::npos ? "" : equation.substr(arrow + 2);
  if (result.empty() || result.size() > kResultLabels.size() ||
      result.find_first_not_of(kResultLabels) < result.size() ||
      operands.find_first_not_of(",ijklmnopqrstuvwx") < operands.size()) {
    fail("its equation '{}' is not supported", printable(equation));
  }
  std::vector<EinsumTerm> terms;
  for (const std::string_view labels : split(operands, ','))
    terms.push_back({layer.input(terms.size()), "b" + std::string(labels)});
  if (terms.size() != layer.inputs.size()) fail("its equation does not match its inputs");
  // ncnn only counts the labels of the result, and takes them to be the first ones, in order.
  return einsum(layer.builder, terms, "b" + std::string(kResultLabels.substr(0, result.size())));
}

// The mask, if setting 5 says that there is one, is the last input. A constant operand serves each item of the batch.
ValueId attend(Layer& layer, const Attention& attention, std::vector<ValueId> operands) {
  Builder& builder = layer.builder;
  Index batch = 1;
  for (const ValueId input : layer.inputs) batch = std::max(batch, builder.shape(input)[0]);
  for (ValueId& operand : operands) {
    Shape shape = builder.shape(operand);
    shape[0] = batch;
    operand = broadcast(builder, operand, shape);
  }
  if (layer.settings.flag(5)) operands.push_back(with_blob_rank(builder, layer.inputs.back(), 4));
  return builder.add(attention, operands);
}

float usual_scale(Index features) { return 1 / std::sqrt(static_cast<float>(features)); }

ValueId multi_head_attention(Layer& layer) {
  Settings& s = layer.settings;
  Builder& builder = layer.builder;
  const Index heads = s.integer(1, 1);
  if (heads < 1 || s.integer(0) % heads != 0) fail("its {} features do not divide into {} heads", s.integer(0), heads);
  const Index sources = std::ssize(layer.inputs) - (s.flag(5) ? 1 : 0);
  if (sources < 1 || sources > 3) fail("it has {} inputs for its query, key and value", sources);
  std::vector<ValueId> operands(3);
  for (Index i = 0; i < 3; ++i) {
    // A missing value is the key, and a missing key is the query.
    operands[i] = project(builder, matrix(layer, std::min(i, sources - 1), false), layer.stored.parameters[i]);
  }
  const Attention attention{heads, heads, s.real(6, usual_scale(s.integer(0) / heads))};
  return project(builder, attend(layer, attention, operands), layer.stored.parameters[3]);
}

ValueId scaled_dot_product_attention(Layer& layer) {
  Settings& s = layer.settings;
  s.ignore({18});  // asks for int8 arithmetic, and brings no scales
  if (layer.inputs.size() != (s.flag(5) ? 4 : 3)) fail("it has {} inputs", layer.inputs.size());
  const ImageShape query = layer.image();
  const Index groups = layer.image(1).channels;
  if (query.channels % groups != 0) fail("its {} heads do not divide into {} groups", query.channels, groups);
  Attention attention{query.channels, groups, s.real(6) != 0 ? s.real(6) : usual_scale(query.width)};
  attention.zeroes_masked_rows = s.flag(5);  // where MultiHeadAttention gives NaN
  return attend(layer, attention, {layer.input(0), layer.input(1), layer.input(2)});
}

// Each table has a row for each token, with a value for each pair of features. Where a pair is a feature from each
// half, it may have one for each feature.
ValueId rotary_embedding(Layer& layer) {
  Builder& builder = layer.builder;
  const Rotary rotary{layer.settings.flag(0)};
  const ImageShape x = layer.image();
  const auto table = [&](std::size_t index) {
    const Shape given = layer.shape(index);
    const Index period = given.back() == x.width ? x.width : std::max(x.width / 2, Index{1});
    Shape columns(x.width);
    for (Index i = 0; i < x.width; ++i) columns[i] = rotary.interleaved ? i / 2 : i % period;
    const ValueId rows = builder.reshape(layer.input(index), {given[0], 1, -1, given.back()});
    return gather(builder, slice(builder, rows, 2, 0, x.height), 3, columns, {x.width});
  };
  return builder.add(rotary, {layer.input(), table(1), table(2)});
}

// ncnn reads the bits of its input as integers, and no layer makes such bits.
ValueId embedding(Layer& layer) {
  Builder& builder = layer.builder;
  const Shape tokens = layer.shape();
  if (!is_integral(builder.type(layer.input()))) fail("its token numbers must come from an input of the network");
  if (element_count(tokens) != tokens[0] * tokens.back()) fail("its tokens of {} are not a row", shape_text(tokens));
  const Parameters& stored = layer.stored.parameters[0];
  const ValueId table =
      builder.reshape(builder.constant(stored.weights.value()), {layer.settings.integer(1), layer.settings.integer(0)});
  const ValueId rows = gather_at(builder, table, 0, builder.flatten(layer.input()));
  return stored.bias ? builder.binary(Binary::add, rows, builder.constant(*stored.bias)) : rows;
}

}  // namespace

LayerTable gemm_layers() {
  return {
      {"Einsum", einsum_layer},
      {"Embed", embedding},
      {"Gemm", gemm},
      {"InnerProduct", inner_product},
      {"MatMul", mat_mul},
      {"MultiHeadAttention", multi_head_attention},
      {"RotaryEmbed", rotary_embedding},
      {"SDPA", scaled_dot_product_attention},
  };
}

}  // namespace ridge::ncnn
