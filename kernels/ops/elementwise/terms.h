#pragma once

#include <algorithm>

#include "kernels/ops/elementwise/activation.h"
#include "kernels/ops/elementwise/binary.h"
#include "kernels/ops/elementwise/unary.h"
#include "kernels/ops/movement/terms.h"

// Arithmetic for decompositions. It aligns ranks and broadcasts as NumPy does.
namespace ridge {

template <class Operator>
Term combine(const Operator& op, const Term& x, const Term& y) {
  const Index rank = std::max(x.rank(), y.rank());
  const Term first = with_rank(x, rank);
  return first.apply(op, with_rank(y, rank));
}

inline Term operator+(const Term& x, const Term& y) { return combine(Binary{Binary::add}, x, y); }
inline Term operator-(const Term& x, const Term& y) { return combine(Binary{Binary::subtract}, x, y); }
inline Term operator*(const Term& x, const Term& y) { return combine(Binary{Binary::multiply}, x, y); }
inline Term operator/(const Term& x, const Term& y) { return combine(Binary{Binary::divide}, x, y); }
inline Term operator+(const Term& x, float y) { return x + x.number(y); }
inline Term operator*(const Term& x, float y) { return x * x.number(y); }

inline Term apply(Activation::Kind kind, const Term& x, float a = 0, float b = 0) {
  return x.apply(Activation{kind, a, b});
}
inline Term apply(Unary::Kind kind, const Term& x, float a = 0) { return x.apply(Unary{kind, a}); }
inline Term positive_part(const Term& x) { return x.apply(Activation::relu()); }
inline Term negative_part(const Term& x) { return x - positive_part(x); }

}  // namespace ridge
