#include "tools/compare/shared_spread.h"

#include <algorithm>
#include <cmath>

namespace ridge {
namespace {

// How much the logarithm of a variance with these degrees varies by chance: the trigamma function's series.
double log_variance_by_chance(double freedom) {
  const double x = 2 / freedom;
  return x + x * x / 2 + x * x * x / 6;
}

}  // namespace

SharedSpread::SharedSpread(const std::vector<Change>& rows, double risk) : risk_(risk) {
  constexpr std::size_t kFewestRows = 4;
  constexpr double kLeastVariance = 1e-12;
  if (rows.size() < kFewestRows) return;
  std::vector<double> variances;
  std::vector<double> logarithms;
  double freedom = 0;
  double by_chance = 0;
  for (const Change& row : rows) {
    logarithms.push_back(std::log(variances.emplace_back(std::max(row.sample_variance(), kLeastVariance))));
    freedom += row.freedom;
    by_chance += log_variance_by_chance(row.freedom) / static_cast<double>(rows.size());
  }
  // The upper quartile covers most rows, and one wild row does not move it. It knows about half as much as a mean. Its
  // test comes on top of each row's own, so it adds only a tenth to their risk.
  usual_variance_ = quantile(variances, 0.75);
  usual_margin_ = Estimate{0, std::sqrt(usual_variance_), freedom / 2}.margin(risk / 10);
  // Smyth's estimate for the moderated t-test: the less the variances differ beyond chance, the more each is worth.
  const double excess = std::pow(standard_deviation(logarithms), 2) - by_chance;
  lent_freedom_ = excess > 0 ? std::min(1 + 2 / excess, freedom) : freedom;
}

// A row may really be noisier than the rest. So its own spread is never shrunk, and the further that is above the
// usual, the fewer degrees it borrows.
double SharedSpread::margin(const Change& row) const {
  if (lent_freedom_ == 0) return HUGE_VAL;
  const double likeness = usual_variance_ / std::max(row.sample_variance(), usual_variance_);
  const double borrowed = std::max(lent_freedom_ * likeness * likeness, 1.0);
  return std::max(usual_margin_ * std::sqrt(row.weight),
                  Estimate{0, row.estimate.standard_error, row.freedom + borrowed}.margin(risk_));
}

}  // namespace ridge
