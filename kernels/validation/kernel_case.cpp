#include "kernels/validation/kernel_case.h"

#include <algorithm>
#include <cmath>

#include "kernels/core/integer.h"
#include "support/numeric/blocks.h"

namespace ridge {
namespace {

// `integer` maps a position and its value in (-1, 1).
template <class Map>
Tensor mapped(const Tensor& seeded, DataType type, const Map& integer) {
  std::vector<std::int64_t> integers;
  for (const double value : seeded.values) integers.push_back(integer(std::ssize(integers), value));
  return Tensor::of_integers(seeded.shape, type, integers);
}

Tensor seeded_input(const Problem& problem, std::size_t input, std::uint64_t seed) {
  const Encoding encoding = problem.input_encoding(input);
  Tensor tensor = seeded_tensor(problem.inputs[input], seed);
  if (is_index_input(problem.op, input)) {
    const auto* gather = std::get_if<Gather>(&problem.op);
    const auto size = static_cast<double>(problem.inputs[0][gather != nullptr ? gather->axis : 0]);
    return mapped(tensor, encoding.type, [&](Index, double x) { return std::llround(std::floor(x * size)); });
  }
  if (encoding.type == DataType::boolean) return mapped(tensor, encoding.type, [](Index, double x) { return x > 0; });
  if (is_integral(encoding.type)) {
    const int bits = static_cast<int>(8 * encoding.bytes());
    return mapped(tensor, encoding.type, [&](Index i, double x) {
      return i % 2 == 0 ? std::llround(x * 4) : std::llround(std::ldexp(x, bits - 1)) + i;
    });
  }
  for (float& value : tensor.values) value = encoding.rounded(value);
  return tensor;
}

// Kernels for weights in blocks round each group of inputs to 127 steps of its largest. These lose nothing by that, so
// the kernels can be held to the tolerance of f32.
void round_to_blocks(std::span<float> values, DataType weights) {
  for (const Index length = block_format(weights).group; !values.empty(); values = values.subspan(length)) {
    const std::span<float> group = values.first(length);
    const float step = std::abs(std::ranges::max(group, {}, [](float x) { return std::abs(x); })) / INT8_MAX;
    for (float& value : group) value = std::round(value / step) * step;
  }
}

}  // namespace

KernelCase seeded_case(const Problem& problem, bool with_bias, int weight_bits) {
  KernelCase work{problem};
  std::uint64_t seed = 0;
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    work.inputs.push_back(seeded_input(problem, i, ++seed));
    if (is_index_input(problem.op, i)) work.parameters.constant_inputs[i] = Constant(work.inputs[i]);
  }
  if (const Shape shape = weight_shape(problem.op, problem.inputs[0]); !shape.empty()) {
    const Index depth = element_count(shape) / shape[0];
    work.parameters.weights = Constant::seeded(shape, ++seed, 3 / std::sqrt(static_cast<float>(depth)));
    if (with_bias) work.parameters.bias = Constant::seeded({shape[0]}, ++seed, 0.5F);
    if (problem.precision == Precision::int8) {
      work.parameters = with_integer_weights(work.parameters, problem.input_encoding(0).scale, weight_bits);
    } else if (is_in_blocks(problem.precision) && std::holds_alternative<Gemm>(problem.op)) {
      work.parameters.weights = work.parameters.weights->stored_as(storage_type(problem.precision));
      round_to_blocks(work.inputs[0].values, storage_type(problem.precision));
    }
  }
  return work;
}

}  // namespace ridge
