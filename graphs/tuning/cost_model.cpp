#include "graphs/tuning/cost_model.h"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

namespace ridge {
namespace {

std::string sort_of(const Problem& problem, const Candidate& candidate) {
  const auto* conv = std::get_if<Conv>(&problem.op);
  const bool windowed = conv != nullptr && conv->window[0].kernel * conv->window[1].kernel > 1;
  return fmt::format("{} {} {} {} {}", op_name(problem.op), uses_gemm(problem), windowed, candidate.provider->name,
                     candidate.variant.name);
}

double estimated_multiple(const Candidate& candidate, const Candidate& rule) {
  return candidate.variant.cost / rule.variant.cost;
}

}  // namespace

double CostModel::hope(const Problem& problem, const Candidate& candidate, const Candidate& rule) const {
  constexpr double kFirstDoubt = 0.3;
  const auto found = errors_.find(sort_of(problem, candidate));
  if (found == errors_.end()) return estimated_multiple(candidate, rule) * std::exp(-kFirstDoubt);
  const std::vector<double>& errors = found->second;
  const auto count = static_cast<double>(errors.size());
  const double mean = std::accumulate(errors.begin(), errors.end(), 0.0) / count;
  const double variance = std::inner_product(errors.begin(), errors.end(), errors.begin(), 0.0) / count - mean * mean;
  const double doubt = std::sqrt(std::max(variance, 0.0)) + kFirstDoubt / (1 + count * count);
  return estimated_multiple(candidate, rule) * std::exp(mean - doubt);
}

void CostModel::learn(const Problem& problem, const Candidate& candidate, const Candidate& rule, double multiple) {
  errors_[sort_of(problem, candidate)].push_back(std::log(multiple / estimated_multiple(candidate, rule)));
}

}  // namespace ridge
