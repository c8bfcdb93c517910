#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/report/results.h"

namespace ridge {

// The fastest way to run one network, or in a report without networks one problem.
struct Winner {
  std::string subject;  // with the machine, where there are several
  const Entry* best;
  const Entry* rival;  // the fastest other engine with the same settings; null if there is none

  std::optional<double> lead() const;
  // Such as "224x224, batch 1, 2 threads on 2 cores".
  std::string settings_text() const;
};

// Each at the size and batch that were measured most. For another program's report, each benchmark is its own.
std::vector<Winner> find_winners(const Results& results);

// A sentence or two.
std::string answer_text(const Results& results, const std::vector<Winner>& winners);

}  // namespace ridge
