#include "graphs/tuning/cost_model.h"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

namespace ridge {
namespace {

std::string category_of(const Problem& problem, const KernelCandidate& candidate) {
  const auto* conv = std::get_if<Conv>(&problem.op);
  const bool windowed = conv != nullptr && conv->window[0].kernel * conv->window[1].kernel > 1;
  return fmt::format("{} {} {} {} {}", op_name(problem.op), uses_gemm(problem), windowed, candidate.provider->name,
                     candidate.variant.name);
}

double estimated_ratio(const KernelCandidate& candidate, const KernelCandidate& baseline) {
  return candidate.variant.cost / baseline.variant.cost;
}

}  // namespace

double CostModel::optimistic_ratio(const Problem& problem, const KernelCandidate& candidate,
                                   const KernelCandidate& baseline) const {
  constexpr double kInitialUncertainty = 0.3;
  const auto found = errors_.find(category_of(problem, candidate));
  if (found == errors_.end()) return estimated_ratio(candidate, baseline) * std::exp(-kInitialUncertainty);
  const std::vector<double>& errors = found->second;
  const auto count = static_cast<double>(errors.size());
  const double mean = std::accumulate(errors.begin(), errors.end(), 0.0) / count;
  const double variance = std::inner_product(errors.begin(), errors.end(), errors.begin(), 0.0) / count - mean * mean;
  const double uncertainty = std::sqrt(std::max(variance, 0.0)) + kInitialUncertainty / (1 + count * count);
  return estimated_ratio(candidate, baseline) * std::exp(mean - uncertainty);
}

void CostModel::learn(const Problem& problem, const KernelCandidate& candidate, const KernelCandidate& baseline,
                      double ratio) {
  errors_[category_of(problem, candidate)].push_back(std::log(ratio / estimated_ratio(candidate, baseline)));
}

}  // namespace ridge
