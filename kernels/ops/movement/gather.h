#pragma once

#include "kernels/ops/common/operator.h"
#include "kernels/ops/movement/slice.h"

namespace ridge {

// Any positions along one axis, in any order. The second input is a vector of them, constant or not, in which a
// negative one counts from the end. A position outside the axis throws InputError, when the kernel runs if need be.
struct Gather {
  static constexpr std::string_view kName = "gather";
  static constexpr std::size_t kIndexInput = 1;
  Index axis = 0;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  static DataType output_type(Types inputs);
  std::optional<Term> decompose(Terms inputs) const;

  // An index as its position from the front of an axis of `size`.
  static Index position(Index index, Index size);
  // The indices as evenly spaced runs, one after another.
  std::vector<Slice> runs(const Shape& indices, const Shape& input) const;
};

}  // namespace ridge
