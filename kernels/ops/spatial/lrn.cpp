#include "kernels/ops/spatial/lrn.h"

#include <fmt/format.h>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/elementwise/terms.h"
#include "kernels/ops/spatial/pool.h"
#include "support/error.h"

namespace ridge {

Shape Lrn::output_shape(Shapes inputs) const {
  constexpr Index kMaxSize = 4095;
  only_image(inputs);
  if (size < 1 || size > kMaxSize || size % 2 == 0) fail("its size of {} is not odd and under {}", size, kMaxSize + 1);
  return inputs[0];
}

std::string Lrn::attributes() const { return fmt::format("size={} alpha={} beta={} bias={}", size, alpha, beta, bias); }

std::optional<Term> Lrn::decompose(Terms inputs) const {
  const Term& x = inputs[0];
  const Shape shape = x.shape();
  const Pool across_channels{Pool::average, {Slide{size, 1, 1, size / 2, size / 2}, Slide{}}, true};
  const Term means = reshape(reshape(x * x, {shape[0], 1, shape[1], -1}).apply(across_channels), shape);
  return x * apply(Unary::power, means * alpha + bias, -beta);
}

}  // namespace ridge
