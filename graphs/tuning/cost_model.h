#pragma once

#include <map>
#include <string>
#include <vector>

#include "kernels/core/provider.h"

namespace ridge {

struct Candidate {
  const Provider* provider;
  Variant variant;
};

// Foretells a candidate's time as a multiple of that of the rule's choice, which a machine's slow spells leave alone.
// It starts from the providers' own estimates, and learns how far off they are here for each sort of candidate.
class CostModel {
 public:
  // The least multiple that is likely. Doubt lowers it, so that what is unknown gets tried.
  double hope(const Problem& problem, const Candidate& candidate, const Candidate& rule) const;

  void learn(const Problem& problem, const Candidate& candidate, const Candidate& rule, double multiple);

 private:
  // By sort of candidate, the logarithms of measured over estimated multiples.
  std::map<std::string, std::vector<double>> errors_;
};

}  // namespace ridge
