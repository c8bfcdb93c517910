#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/compare/report.h"

namespace ridge {

enum class Verdict {
  same,
  faster,
  slower,
  noisy,    // past the threshold, but the repetitions do not bear it out
  missing,  // only in the old report
  added,    // only in the new one
  failed,   // a new failure
  fixed,    // it had no time, and now has
  not_run,  // it has no time, and had none
};

std::string_view verdict_name(Verdict verdict);

struct RowChange {
  std::string name;
  Verdict verdict;
  std::optional<double> old_seconds;  // medians
  std::optional<double> new_seconds;
  std::optional<double> change;   // new / old - 1
  std::optional<double> p_value;  // empty where no test was possible
  std::string remark;
};

struct Gate {
  double threshold = 0.05;
  bool allow_missing = false;
};

struct Comparison {
  std::vector<RowChange> rows;
  std::optional<double> mean_change;  // geometric, over the rows that have both times
  std::vector<std::string> warnings;
  bool passed = true;
};

// Throws InputError if the reports share no row.
Comparison compare_reports(const Report& before, const Report& after, const Gate& gate);

// "5%" is 0.05.
double parse_threshold(std::string_view text);

}  // namespace ridge
