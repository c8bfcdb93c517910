// Which arrays each of ncnn's layers takes from the .bin file.
#include "models/formats/ncnn/stored.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace ridge::ncnn {
namespace {

using Array = WeightStream::Array;

constexpr Index kInt8Limit = 127;
constexpr Index kRequantised = 100;  // added to an int8 setting where the output is int8 too

Constant unscaled(const Array& array) {
  if (array.is_int8) fail("its weights are int8, and it has no scales for them");
  return array.values;
}

// ncnn's scales multiply a real value to give the stored one.
std::optional<Quantization> blob_quantization(const Constant& scale) {
  if (scale.is_placeholder()) return std::nullopt;
  return Quantization{{1 / scale.values()[0]}, {0}, -kInt8Limit, kInt8Limit};
}

Constant rounded_to_int8(const Constant& real) {
  return Constant(real.shape(), [real](Index first, std::span<float> values) {
    real.read(first, values);
    for (float& value : values) value = std::clamp<float>(std::round(value), -kInt8Limit, kInt8Limit);
  });
}

// Each scale covers an equal part of the rows. Weights that are still floats are quantised first, as ncnn does.
Parameters dequantized(const Array& array, const Constant& scales) {
  if (scales.is_placeholder()) return {array.values};
  const Index rows = array.values.shape()[0];
  if (rows % scales.size() != 0) fail("its {} outputs do not divide among {} scales", rows, scales.size());
  const std::vector<float> given = scales.values();
  std::vector<float> multipliers;
  std::vector<float> reciprocals;
  Quantization quantization{{}, Shape(rows), -kInt8Limit, kInt8Limit};
  for (Index row = 0; row < rows; ++row) {
    const float scale = given[row / (rows / scales.size())];
    if (std::isnan(scale) || scale < 0) fail("one of its int8 scales is {}", scale);
    const bool dead = !std::isnormal(scale);  // as a row of zeros gets
    multipliers.push_back(dead ? 0 : scale);
    reciprocals.push_back(dead ? 0 : 1 / scale);
    quantization.scales.push_back(dead ? 1 : 1 / scale);
  }
  const Constant integers = array.is_int8 ? array.values : rounded_to_int8(array.values.scaled(multipliers));
  return {integers.scaled(reciprocals), std::nullopt, quantization};
}

Shape in_rows(Index count, Index rows) {
  if (rows < 1 || count % rows != 0) fail("its {} weights do not divide among {} outputs", count, rows);
  return {rows, count / rows};
}

// Weights, a bias, and for int8 the scales of the weights and of the input.
Stored weighted_layer(WeightStream& weights, const Shape& shape, bool has_bias, Index scale_count) {
  const Array array = weights.tagged(shape);
  const std::optional<Constant> bias = has_bias ? std::optional(weights.raw({shape[0]})) : std::nullopt;
  if (scale_count == 0) return {.parameters = {{unscaled(array), bias}}};
  Parameters parameters = dequantized(array, weights.raw({scale_count}));
  parameters.bias = bias;
  return {.parameters = {parameters}, .input = blob_quantization(weights.raw({1}))};
}

Stored filters(Settings& s, WeightStream& weights, Index scale_count = 0) {
  return weighted_layer(weights, in_rows(s.integer(6), s.integer(0)), s.flag(5), scale_count);
}

Stored plain_filters(Settings& s, WeightStream& weights) { return filters(s, weights); }

Stored scaled_filters(Settings& s, WeightStream& weights, Index scale_count) {
  if (s.flag(19)) return {};  // they are inputs
  Stored stored = filters(s, weights, s.flag(8) ? scale_count : 0);
  if (s.integer(8) > kRequantised) stored.output = blob_quantization(weights.raw({1}));
  return stored;
}

Stored convolution(Settings& s, WeightStream& weights) { return scaled_filters(s, weights, s.integer(0)); }

Stored grouped_convolution(Settings& s, WeightStream& weights) {
  const Index kind = s.integer(8) % kRequantised;
  if (s.flag(8) && kind != 1 && kind != 2) fail("its int8 setting {} is not supported", s.integer(8));
  return scaled_filters(s, weights, kind == 2 ? 1 : s.integer(7, 1));
}

Stored deconvolution(Settings& s, WeightStream& weights) { return s.flag(28) ? Stored() : filters(s, weights); }

Stored inner_product(Settings& s, WeightStream& weights) {
  return weighted_layer(weights, in_rows(s.integer(2), s.integer(0)), s.flag(1), s.flag(8) ? s.integer(0) : 0);
}

// For the layers that find the scales of their inputs as they run.
bool has_weight_scales(Settings& s) {
  if (!Range{0, 4}.contains(s.integer(18))) fail("its block quantisation {} is not supported", s.integer(18));
  return s.flag(18);
}

Stored gemm(Settings& s, WeightStream& weights) {
  const Index m = s.integer(7);
  const Index n = s.integer(8);
  const Index k = s.integer(9);
  const bool scaled = has_weight_scales(s);
  std::vector<std::pair<Array, Index>> matrices;  // and how many scales each has
  const auto read_matrix = [&](Index rows, bool by_rows, Index scale_count) {
    Array array = weights.tagged(by_rows ? Shape{rows, k} : Shape{k, rows});
    if (!by_rows) array.values = array.values.transposed();
    matrices.emplace_back(array, scale_count);
  };
  if (s.flag(4)) read_matrix(m, !s.flag(2), m);
  if (s.flag(5)) read_matrix(n, s.flag(3), 1);

  Stored stored;
  if (const Index kind = s.integer(10); s.flag(6) && kind != -1) {
    const std::vector<Shape> addends = {{1, 1, 1}, {1, m, 1}, {1, m, 1}, {1, m, n}, {1, 1, n}};
    if (!Range{0, std::ssize(addends)}.contains(kind)) fail("its broadcast type {} is not supported", kind);
    stored.arrays.push_back(unscaled(weights.tagged(addends[kind])));
  }
  for (const auto& [array, scale_count] : matrices) {
    stored.parameters.push_back(scaled ? dequantized(array, weights.raw({scale_count})) : Parameters{unscaled(array)});
  }
  return stored;
}

// Query, key, value and output.
Stored attention(Settings& s, WeightStream& weights) {
  const Index features = s.integer(0);
  const Shape query = in_rows(s.integer(2), features);
  const bool scaled = has_weight_scales(s);
  std::vector<std::pair<Array, Constant>> projections;
  for (const Shape& shape :
       {query, {features, s.integer(3, features)}, {features, s.integer(4, features)}, {query[1], features}}) {
    const Array array = weights.tagged(shape);
    projections.emplace_back(array, weights.raw({shape[0]}));
  }
  Stored stored;
  for (const auto& [array, bias] : projections) {
    const Index scale_count = stored.parameters.size() + 1 < projections.size() ? features : 1;
    stored.parameters.push_back(scaled ? dequantized(array, weights.raw({scale_count})) : Parameters{unscaled(array)});
    stored.parameters.back().bias = bias;
  }
  return stored;
}

Stored memory_data(Settings& s, WeightStream& weights) {
  Shape shape = declared_shape(s);
  if (shape.empty()) shape = {1, 1};
  return {.arrays = {s.integer(21, 1) == 1 ? weights.raw(shape) : unscaled(weights.tagged(shape))}};
}

Stored vectors(WeightStream& weights, Index count, Index size) {
  Stored stored;
  while (std::ssize(stored.arrays) < count) stored.arrays.push_back(weights.raw({size}));
  return stored;
}

Stored scale(Settings& s, WeightStream& weights) {
  return s.integer(0) == kUnset ? Stored() : vectors(weights, s.flag(1) ? 2 : 1, s.integer(0));
}

// The input's weights, the biases and the state's weights, each for one direction after another.
template <Index Gates, Index Biases>
Stored recurrent(Settings& s, WeightStream& weights) {
  const Index directions = s.integer(2) == 2 ? 2 : 1;
  const Index outputs = s.integer(0);
  const Index hidden = s.integer(3, outputs);
  check_shape({hidden});
  const Index rows = directions * Gates * hidden;
  const Array of_input = weights.tagged(in_rows(s.integer(1), rows));
  const Constant biases = unscaled(weights.tagged({directions, Biases, hidden}));
  const Array of_state = weights.tagged({rows, outputs});
  if (hidden != outputs) weights.tagged({directions, outputs, hidden});
  const auto real = [&](const Array& array) {
    return s.flag(8) ? dequantized(array, weights.raw({rows})).weights.value() : unscaled(array);
  };
  return {.arrays = {real(of_input), biases, real(of_state)}};
}

// A row for each token, and any bias.
Stored embed(Settings& s, WeightStream& weights) {
  const Array table = weights.tagged(in_rows(s.integer(3), s.integer(1)));
  const std::optional<Constant> bias = s.flag(2) ? std::optional(weights.raw({s.integer(0)})) : std::nullopt;
  const Parameters rows = has_weight_scales(s) ? dequantized(table, weights.raw({1})) : Parameters{unscaled(table)};
  return {.parameters = {{rows.weights, bias}}};
}

using ReadStored = Stored (*)(Settings&, WeightStream&);

const std::map<std::string, ReadStored>& stored_table() {
  static const std::map<std::string, ReadStored> table = {
      {"BatchNorm", [](Settings& s, WeightStream& w) { return vectors(w, 4, s.integer(0)); }},
      {"Bias", [](Settings& s, WeightStream& w) { return vectors(w, 1, s.integer(0)); }},
      {"Convolution", convolution},
      {"Convolution1D", convolution},
      {"Convolution3D", plain_filters},
      {"ConvolutionDepthWise", grouped_convolution},
      {"ConvolutionDepthWise1D", grouped_convolution},
      {"ConvolutionDepthWise3D", plain_filters},
      {"Deconvolution", deconvolution},
      {"Deconvolution1D", deconvolution},
      {"Deconvolution3D", plain_filters},
      {"DeconvolutionDepthWise", deconvolution},
      {"DeconvolutionDepthWise1D", deconvolution},
      {"DeconvolutionDepthWise3D", plain_filters},
      {"DeformableConv2D", plain_filters},
      {"Dequantize", [](Settings& s, WeightStream& w) { return vectors(w, 1, s.integer(0, 1) + s.integer(1)); }},
      {"Embed", embed},
      {"GRU", recurrent<3, 4>},
      {"Gemm", gemm},
      {"GroupNorm", [](Settings& s, WeightStream& w) { return vectors(w, s.flag(3, true) ? 2 : 0, s.integer(1)); }},
      {"InnerProduct", inner_product},
      {"InstanceNorm", [](Settings& s, WeightStream& w) { return vectors(w, s.flag(2, true) ? 2 : 0, s.integer(0)); }},
      {"LSTM", recurrent<4, 4>},
      {"LayerNorm", [](Settings& s, WeightStream& w) { return vectors(w, s.flag(2, true) ? 2 : 0, s.integer(0)); }},
      {"MemoryData", memory_data},
      {"MultiHeadAttention", attention},
      {"Normalize", [](Settings& s, WeightStream& w) { return vectors(w, 1, s.integer(3)); }},
      {"PReLU", [](Settings& s, WeightStream& w) { return vectors(w, 1, s.integer(0)); }},
      {"Padding", [](Settings& s, WeightStream& w) { return vectors(w, s.flag(6) ? 1 : 0, s.integer(6)); }},
      {"Quantize", [](Settings& s, WeightStream& w) { return vectors(w, 1, s.integer(0, 1)); }},
      {"RMSNorm", [](Settings& s, WeightStream& w) { return vectors(w, s.flag(2, true) ? 1 : 0, s.integer(0)); }},
      {"RNN", recurrent<1, 1>},
      {"Requantize",
       [](Settings& s, WeightStream& w) { return vectors(w, 1, s.integer(0, 1) + s.integer(1, 1) + s.integer(2)); }},
      {"Scale", scale},
  };
  return table;
}

}  // namespace

Shape declared_shape(Settings& settings) {
  Shape shape;
  for (const int id : {2, 11, 1, 0}) {
    const Index size = settings.integer(id);
    if (size > 0 || (!shape.empty() && id != 11)) shape.push_back(std::max(size, Index{0}));
  }
  if (!shape.empty()) shape.insert(shape.begin(), 1);
  return shape;
}

bool has_weights(const std::string& type) { return stored_table().contains(type); }

Stored read_stored(const std::string& type, Settings& settings, WeightStream& weights) {
  return has_weights(type) ? stored_table().at(type)(settings, weights) : Stored();
}

}  // namespace ridge::ncnn
