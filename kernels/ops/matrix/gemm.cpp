#include "kernels/ops/matrix/gemm.h"

#include <fmt/format.h>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/movement/terms.h"
#include "support/error.h"

namespace ridge {

Shape Gemm::output_shape(Shapes inputs) const {
  Shape output = only_input(inputs);
  if (output.empty()) fail("its input is a scalar");
  output.back() = columns;
  return output;
}

std::string Gemm::attributes() const { return fmt::format("columns={}", columns); }

// One on more than two axes is one on two, between reshapes.
std::optional<Term> Gemm::decompose(Terms inputs) const {
  const Shape shape = inputs[0].shape();
  if (shape.size() == 2) return std::nullopt;
  const Term rows = reshape(inputs[0], {-1, shape.back()}).apply(*this, std::span(inputs).subspan(1));
  return reshape(rows, output_shape({&shape, 1}));
}

}  // namespace ridge
