#pragma once

#include "graphs/ir/builder.h"

namespace ridge {

// The operations on integers and booleans, as arithmetic on f32 tensors in which true is 1 and false is 0. Each
// DataType is one that such a tensor stands for.
class RealFormulas {
 public:
  explicit RealFormulas(Builder& builder) : builder_(builder) {}

  // Whether results of this type wrap around. Wider ones would do so only far past what an f32 holds exactly.
  static bool wraps(DataType type) { return is_integral(type) && type != DataType::boolean && stored_size(type) <= 2; }

  // Keeps the low bits, if the type wraps.
  ValueId wrapped(ValueId x, DataType type);
  ValueId product(ValueId x, ValueId y, DataType type);
  ValueId quotient(ValueId x, ValueId y, DataType type);
  ValueId remainder(const Modulo& modulo, ValueId x, ValueId y, DataType type);

  // A real number stays as it is in any other real type.
  ValueId cast(ValueId x, DataType from, DataType to);
  ValueId compare(Compare::Kind kind, ValueId x, ValueId y, DataType type);
  // Either branch may hold infinities, and a NaN from a root, a logarithm or a division in the branch that is not
  // selected does not reach the result.
  ValueId where(ValueId condition, ValueId if_true, ValueId if_false);
  // The first position of the maximum or the minimum along the one axis of `extreme`.
  ValueId position(const Reduce& extreme, ValueId x);

 private:
  ValueId apply(Unary::Kind kind, ValueId x) { return builder_.add(Unary{kind}, {x}); }
  ValueId times(ValueId x, float factor) { return builder_.with_scalar(Binary::multiply, x, factor); }
  ValueId logical_not(ValueId truth) {
    return builder_.binary(Binary::subtract, builder_.scalar_like(truth, 1), truth);
  }
  ValueId is_nonzero(ValueId x) { return apply(Unary::abs, apply(Unary::sign, x)); }
  ValueId truncated(ValueId x);
  ValueId with_ones_for_zeros(ValueId divisor);
  bool may_be_zero(ValueId x) const;
  bool may_be_nan(ValueId x) const;

  Builder& builder_;
};

}  // namespace ridge
