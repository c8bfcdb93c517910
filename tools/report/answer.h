#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/report/results.h"

namespace ridge {

// The fastest row for one network, or for one problem if the report has no networks.
struct Winner {
  std::string subject;  // with the machine, where there are several
  const Entry* best;
  const Entry* rival;  // the fastest other engine with the same settings; null if there is none

  std::optional<double> speedup() const;
  // Whether its lead over that rival is inside the noise.
  bool is_tie() const { return rival != nullptr && best->latest().time().ties_with(rival->latest().time()); }
  // Such as "224x224, batch 1, 2 threads on 2 cores".
  std::string settings_text() const;
};

// Each is chosen at the size and batch that have the most rows. In another program's report, every benchmark is a
// winner of its own.
std::vector<Winner> find_winners(const Results& results);

// The report's headline, in a sentence or two.
std::string answer_text(const Results& results, const std::vector<Winner>& winners);

}  // namespace ridge
