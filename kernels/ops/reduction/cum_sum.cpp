#include "kernels/ops/reduction/cum_sum.h"

#include <fmt/core.h>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/elementwise/terms.h"
#include "kernels/ops/movement/pad.h"
#include "kernels/ops/movement/terms.h"

namespace ridge {

Shape CumSum::output_shape(Shapes inputs) const {
  check_axis(axis, only_input(inputs));
  return inputs[0];
}

std::string CumSum::attributes() const {
  return fmt::format("axis={}{}{}", axis, exclusive ? " exclusive" : "", reverse ? " reverse" : "");
}

DataType CumSum::output_type(Types inputs) { return common_number_type(inputs); }

// Each addition doubles the number of terms in every sum.
std::optional<Term> CumSum::decompose(Terms inputs) const {
  const Index size = inputs[0].shape()[axis];
  const auto shifted = [&](const Term& x, Index distance) {
    Pad zeros{Shape(x.rank()), Shape(x.rank())};
    (reverse ? zeros.after : zeros.before)[axis] = distance;
    const Index begin = reverse ? distance : 0;
    return slice(x.apply(zeros), axis, {begin, begin + size});
  };
  Term sums = exclusive ? shifted(inputs[0], 1) : inputs[0];
  for (Index terms = 1; terms < size; terms *= 2) sums = sums + shifted(sums, terms);
  return sums;
}

}  // namespace ridge
