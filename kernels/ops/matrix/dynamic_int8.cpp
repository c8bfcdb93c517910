#include "kernels/ops/matrix/dynamic_int8.h"

#include <cstdint>

#include "kernels/ops/elementwise/terms.h"
#include "kernels/ops/reduction/reduce.h"

namespace ridge {
namespace {

// Quantises x and dequantises it again, in the order of ONNX Runtime's arithmetic.
Term rounded_over_own_range(const Term& x) {
  const Range axes{0, x.rank()};
  const Activation saturation{Activation::clamp, 0, UINT8_MAX};
  const Term below_zero = positive_part(x.apply(Reduce{Reduce::min, axes}) * -1);
  const Term span = positive_part(x.apply(Reduce{Reduce::max, axes})) + below_zero;
  const Term step = span / span.number(UINT8_MAX);
  const Term scale = step + (apply(Unary::sign, step) * -1 + 1);  // 1 for a tensor of zeros
  const Term zero_point = apply(Unary::round, below_zero / scale);
  const Term stored = (apply(Unary::round, x / scale) + zero_point).apply(saturation);
  return (stored - zero_point) * scale;
}

}  // namespace

std::optional<Term> DynamicGemm::decompose(Terms inputs) const {
  return rounded_over_own_range(inputs[0]).apply(layer, std::span(inputs).subspan(1));
}

std::optional<Term> DynamicConv::decompose(Terms inputs) const {
  return rounded_over_own_range(inputs[0]).apply(layer, std::span(inputs).subspan(1));
}

}  // namespace ridge
