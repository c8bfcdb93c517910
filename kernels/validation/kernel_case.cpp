#include "kernels/validation/kernel_case.h"

#include <cmath>

#include "kernels/core/integer.h"

namespace ridge {

KernelCase seeded_case(const Problem& problem, bool with_bias, int weight_bits) {
  KernelCase work{problem};
  std::uint64_t seed = 0;
  for (const Shape& shape : problem.inputs) {
    const Encoding encoding = problem.input_encoding(work.inputs.size());
    for (float& value : work.inputs.emplace_back(seeded_tensor(shape, ++seed)).values) value = encoding.rounded(value);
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
