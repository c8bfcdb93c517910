#pragma once

#include <array>

// Winograd's F(m, r) gives m outputs of a filter of r taps with only m + r - 1 multiplications, one for each point at
// which two polynomials are evaluated. Here the points are, in order: 0, pairs of +p and -p, and infinity. All three
// transforms follow from them, so no matrix is written out.
namespace ridge {

inline constexpr int kMostPoints = 8;

// Points near 1 keep the rounding error small.
constexpr double pair_point(int points, int pair) {
  constexpr std::array<std::array<double, 3>, 3> kPairs = {{{1}, {0.625, 1.5}, {1, 2, 0.5}}};
  return kPairs[points / 2 - 2][pair];
}

constexpr int pair_count(int points) { return (points - 1) / 2; }

// The product of (y - p * p) over the pairs, less any that is left out, as coefficients from that of y^0 up.
constexpr std::array<double, kMostPoints / 2> pair_polynomial(int points, int left_out = -1) {
  std::array<double, kMostPoints / 2> product = {1};
  for (int pair = 0; pair < pair_count(points); ++pair) {
    if (pair == left_out) continue;
    const double square = pair_point(points, pair) * pair_point(points, pair);
    for (int i = kMostPoints / 2 - 1; i >= 0; --i) product[i] = (i > 0 ? product[i - 1] : 0) - square * product[i];
  }
  return product;
}

constexpr double whole_power(double x, int exponent) { return exponent == 0 ? 1 : x * whole_power(x, exponent - 1); }

// What a tap gives to a point of the transformed filter. The interpolation's divisors go here, where they are free.
constexpr double filter_factor(int points, int taps, int point, int tap) {
  if (point == points - 1) return tap == taps - 1 ? 1 : 0;
  if (point == 0) return tap == 0 ? 1 / pair_polynomial(points)[0] : 0;
  const int pair = (point - 1) / 2;
  const double x = pair_point(points, pair) * (point % 2 == 1 ? 1 : -1);
  double divisor = 0;
  for (int i = 0; i < pair_count(points); ++i) {
    divisor += 2 * pair_polynomial(points, pair)[i] * whole_power(x, 2 * i + 2);
  }
  return whole_power(x, tap) / divisor;
}

}  // namespace ridge
