#include "kernels/ops/matrix/projection.h"

#include <fmt/core.h>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/elementwise/terms.h"
#include "kernels/ops/matrix/gemm.h"
#include "kernels/ops/movement/gather.h"
#include "kernels/ops/reduction/rms_norm.h"
#include "support/error.h"

namespace ridge {

Shape Projection::output_shape(Shapes inputs) const {
  const std::size_t count = residual_input() + (adds_residual ? 1 : 0);
  check_input_count(inputs, count, count);
  const Shape& x = inputs[0];
  if (x.size() != 2) fail("its input of {} is not a row for each token", shape_text(x));
  const auto check = [&](std::size_t input, std::string_view what, const Shape& shape) {
    if (inputs[input] != shape) fail("its {} is {}, not {}", what, shape_text(inputs[input]), shape_text(shape));
  };
  Shape output = {x[0], 0};
  for (Index i = 0; i < matrices; ++i) {
    const Index columns = element_count(inputs[matrix_input(i)]) / x[1];
    check(matrix_input(i), "matrix", {columns, x[1]});
    if (has_biases) check(bias_input(i), "bias", {columns});
    output[1] += columns;
  }
  if (gated) {
    if (matrices != 2) fail("a gate needs two matrices, and it has {}", matrices);
    check(matrix_input(1), "second matrix", inputs[matrix_input(0)]);
    output[1] /= 2;
  }
  if (normalizes) check(scale_input(), "norm's scale", {1, x[1]});
  if (normalizes) check_epsilon(epsilon);
  if (adds_residual) check(residual_input(), "residual", output);
  return output;
}

std::string Projection::attributes() const {
  return fmt::format("matrices={}{}{}{}{}", matrices, normalizes ? fmt::format(" norm={}", epsilon) : "",
                     has_biases ? " biases" : "", gated ? " gated" : "", adds_residual ? " +residual" : "");
}

Index Projection::macs(Shapes inputs, const Shape& output) const {
  return element_count(output) * inputs[0][1] * (gated ? 2 : 1);
}

std::optional<Term> Projection::decompose(Terms inputs) const {
  const Term x = normalizes ? inputs[0].apply(RmsNorm{1, epsilon}, inputs[scale_input()]) : inputs[0];
  std::vector<Term> results;
  for (Index i = 0; i < matrices; ++i) {
    std::vector<Term> parameters = {inputs[matrix_input(i)]};
    if (has_biases) parameters.push_back(inputs[bias_input(i)]);
    results.push_back(x.apply(Gemm{parameters[0].shape()[0]}, parameters));
  }
  const Term joined = gated           ? apply(Activation::swish, results[0]) * results[1]
                      : matrices == 1 ? results[0]
                                      : concatenate(results, 1);
  return adds_residual ? joined + inputs[residual_input()] : joined;
}

Shape Embedding::output_shape(Shapes inputs) {
  Shape output = Gather().output_shape(inputs);
  if (inputs[0].size() != 2) fail("its table of {} is not a matrix", shape_text(inputs[0]));
  return output;
}

DataType Embedding::output_type(Types inputs) { return Gather::output_type(inputs); }

std::optional<Term> Embedding::decompose(Terms inputs) { return inputs[0].apply(Gather(), inputs[kIndexInput]); }

}  // namespace ridge
