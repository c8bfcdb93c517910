#include "tools/compare/pooled_variance.h"

#include <algorithm>
#include <cmath>

namespace ridge {
namespace {

// How much the logarithm of a variance with these degrees of freedom varies by chance: the trigamma function's series.
double log_variance_by_chance(double freedom) {
  const double x = 2 / freedom;
  return x + x * x / 2 + x * x * x / 6;
}

}  // namespace

PooledVariance::PooledVariance(const std::vector<Change>& rows, double risk) : risk_(risk) {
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
  // The upper quartile covers most rows, and one outlier does not move it. It has about half the degrees of freedom of
  // a mean. Its test comes on top of each row's own, so it is allowed to add only a tenth to their risk.
  typical_variance_ = quantile(variances, 0.75);
  typical_margin_ = Estimate{0, std::sqrt(typical_variance_), freedom / 2}.margin(risk / 10);
  // Smyth's estimate for the moderated t-test: the less the variances differ beyond chance, the more each is worth.
  const double excess = std::pow(standard_deviation(logarithms), 2) - by_chance;
  prior_freedom_ = excess > 0 ? std::min(1 + 2 / excess, freedom) : freedom;
}

// A row may really be noisier than the rest. So its own variance is never shrunk, and the further that is above the
// typical one, the fewer degrees of freedom it borrows.
double PooledVariance::margin(const Change& row) const {
  if (prior_freedom_ == 0) return HUGE_VAL;
  const double likeness = typical_variance_ / std::max(row.sample_variance(), typical_variance_);
  const double borrowed = std::max(prior_freedom_ * likeness * likeness, 1.0);
  return std::max(typical_margin_ * std::sqrt(row.weight),
                  Estimate{0, row.estimate.standard_error, row.freedom + borrowed}.margin(risk_));
}

}  // namespace ridge
