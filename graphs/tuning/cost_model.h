#pragma once

#include <map>
#include <string>
#include <vector>

#include "kernels/core/provider.h"

namespace ridge {

struct KernelCandidate {
  const Provider* provider;
  Variant variant;
};

// Predicts a candidate's time as a ratio to that of the baseline, the variant that the provider's heuristic chooses.
// Unlike a time, a ratio holds when the machine slows down for a while. The model starts from the providers' own cost
// estimates, and learns how far off they are on this machine for each category of candidate.
class CostModel {
 public:
  // A lower confidence bound on the ratio. Uncertainty lowers it, so that unknown candidates get tried.
  double optimistic_ratio(const Problem& problem, const KernelCandidate& candidate,
                          const KernelCandidate& baseline) const;

  void learn(const Problem& problem, const KernelCandidate& candidate, const KernelCandidate& baseline, double ratio);

 private:
  // By category of candidate, the logarithms of measured over estimated ratios.
  std::map<std::string, std::vector<double>> errors_;
};

}  // namespace ridge
