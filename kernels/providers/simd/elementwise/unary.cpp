#include <cmath>
#include <numbers>

#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/elementwise/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/elementwise/unary.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/elementwise/maps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

// Highway's Log holds only for positive numbers.
HWY_INLINE Vector logarithm(Vector x) {
  const Vector outside = hn::IfThenElse(x == splat(0), splat(-INFINITY), splat(NAN));
  return hn::IfThenElse(x > splat(0), hn::Log(Floats(), x), outside);
}

HWY_INLINE Vector raise(Vector x, float exponent) {
  if (exponent == 0) return splat(1);
  const bool whole = exponent == std::floor(exponent);
  const Vector logs = logarithm(whole ? hn::Abs(x) : x) * splat(exponent);
  const Vector size = hn::IfThenElse(logs == logs, exponential(logs), logs);  // NOLINT(misc-redundant-expression)
  return whole && std::fmod(exponent, 2.0F) != 0 ? hn::CopySign(size, x) : size;
}

// 1 - erf(x) for x >= 0, within 1.5e-7: formula 7.1.26 of Abramowitz and Stegun.
HWY_INLINE Vector erf_complement(Vector x) {
  const Vector t = splat(1) / hn::MulAdd(x, splat(0.3275911F), splat(1));
  const Vector sum = polynomial(t, 1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F, 0.0F);
  return sum * exponential(hn::Neg(x * x));
}

// Near zero that formula has no relative accuracy, and the Taylor series does.
HWY_INLINE Vector error_function(Vector x) {
  const Vector series = polynomial(x * x, 1.0F / 216, -1.0F / 42, 1.0F / 10, -1.0F / 3, 1.0F);
  return hn::IfThenElse(hn::Abs(x) < splat(0.4F), x * series * splat(2 * std::numbers::inv_sqrtpi_v<float>),
                        hn::CopySign(splat(1) - erf_complement(hn::Abs(x)), x));
}

// x Phi(x) is relu(x) - |x| Phi(-|x|). The polynomial is a minimax fit to log2 Phi(-|x|), which leaves an error of
// 2e-7.
HWY_INLINE Vector gelu(Vector x) {
  const Vector size = hn::Min(splat(12), hn::Abs(x));
  const Vector logarithm_of_tail = polynomial(size, 2.38615113e-5F, -6.89340365e-4F, 7.82350056e-3F, -0.0530276596F,
                                              -0.45904152F, -1.15112184F, -1.0F);
  return hn::NegMulAdd(size, power_of_two(logarithm_of_tail), hn::Max(splat(0), x));
}

// (1 + tanh(y)) / 2 is sigmoid(2 y).
HWY_INLINE Vector gelu_tanh(Vector x) {
  constexpr float kFactor = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  return x / logistic_divisor(x * polynomial(x * x, 0.044715F * kFactor, kFactor));
}

HWY_INLINE Vector softplus(Vector x) {
  return hn::Max(splat(0), x) + hn::Log1p(Floats(), exponential(hn::Neg(hn::Abs(x))));
}

// tanh(log(1 + e)) is n / (n + 2), where n = e (e + 2). Past 20 that is 1.
HWY_INLINE Vector mish(Vector x) {
  const Vector e = exponential(hn::Min(splat(20), x));
  const Vector n = e * (e + splat(2));
  return x * n / (n + splat(2));
}

}  // namespace

void apply_to_plane(const Unary& unary, const Plane& plane) {
  const float a = unary.a;
  switch (unary.kind) {
    case Unary::abs: return map_rows(plane, [](Vector x) { return hn::Abs(x); });
    case Unary::sqrt:
      return map_rows(plane, [](Vector x) { return hn::IfThenElse(x < splat(0), splat(NAN), hn::Sqrt(x)); });
    case Unary::reciprocal: return map_rows(plane, [](Vector x) { return splat(1) / x; });
    case Unary::power: return map_rows(plane, [a](Vector x) { return raise(x, a); });
    case Unary::log: return map_rows(plane, [](Vector x) { return logarithm(x); });
    case Unary::erf: return map_rows(plane, [](Vector x) { return error_function(x); });
    case Unary::gelu: return map_rows<kInterleaved>(plane, [](Vector x) RIDGE_INLINE_LAMBDA { return gelu(x); });
    case Unary::gelu_tanh:
      return map_rows<kInterleaved>(plane, [](Vector x) RIDGE_INLINE_LAMBDA { return gelu_tanh(x); });
    case Unary::elu:
      return map_rows(plane,
                      [a](Vector x) { return hn::IfThenElse(x < splat(0), splat(a) * hn::Expm1(Floats(), x), x); });
    case Unary::softplus: return map_rows(plane, [](Vector x) { return softplus(x); });
    case Unary::mish: return map_rows(plane, [](Vector x) { return mish(x); });
    case Unary::floor: return map_rows(plane, [](Vector x) { return hn::Floor(x); });
    case Unary::ceil: return map_rows(plane, [](Vector x) { return hn::Ceil(x); });
    case Unary::round: return map_rows(plane, [](Vector x) { return hn::Round(x); });
    case Unary::sign:
      return map_rows(plane, [](Vector x) { return hn::IfThenZeroElse(x == splat(0), hn::CopySign(splat(1), x)); });
    case Unary::sin: return map_rows(plane, [](Vector x) { return hn::Sin(Floats(), x); });
    case Unary::cos: return map_rows(plane, [](Vector x) { return hn::Cos(Floats(), x); });
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(apply_to_plane);

void apply_function(const Unary& unary, const Plane& plane) { HWY_DYNAMIC_DISPATCH(apply_to_plane)(unary, plane); }

KernelPtr prepare(const Unary& unary, const Request& request) {
  return make_elementwise(request, [unary](const Plane& plane) { apply_function(unary, plane); });
}

}  // namespace ridge::simd
#endif
