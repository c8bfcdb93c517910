#include "kernels/validation/kernel_case.h"

#include <cmath>

#include "kernels/core/integer.h"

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
    }
  }
  return work;
}

}  // namespace ridge
