#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/compare/pooled_variance.h"
#include "tools/compare/report.h"

namespace ridge {

enum class Verdict {
  same,
  faster,
  slower,
  noisy,    // the samples are inconclusive
  missing,  // only in the old report
  added,    // only in the new one
  failed,   // a new failure
  fixed,    // it had no time, and now has
  not_run,  // it has no time, and had none
};

std::string_view verdict_name(Verdict verdict);

struct Interval {
  double low;
  double high;
};

struct RowChange {
  std::string name;
  Verdict verdict;
  std::optional<double> old_seconds;  // medians
  std::optional<double> new_seconds;
  std::optional<double> change;      // new / old - 1
  std::optional<Interval> interval;  // of the change; these two are empty where no test was possible
  std::optional<double> p_value;     // of the rank test, for this row alone
  std::string remark;
  std::vector<std::string> growths;  // of memory or error, past the gate
};

struct Gate {
  double threshold = 0.05;
  double memory_threshold = 0.1;
  double error_factor = 10;
  bool allow_missing = false;
  bool counts = false;        // the samples are counts of instructions, which repeat, and not seconds
  bool with_p_values = true;  // they are slow to work out, and decide nothing
  bool paired = false;        // sample i of a row was taken beside sample i of its match
  int looks = 1;              // how many times a row may have been tested while its samples were collected
};

struct Comparison {
  std::vector<RowChange> rows;
  std::optional<double> mean_change;  // geometric, over the rows that have both times
  std::vector<std::string> warnings;
  bool independent = false;  // whether every sample is known to come from a process of its own
  bool passed = true;
};

// The rows that are tested together. Their number widens each interval, and their pooled variance can shrink it.
struct Peers {
  std::size_t rows = 0;
  PooledVariance pooled;
};

RowChange compare_row(const ReportRow& before, const ReportRow& after, const Gate& gate, const Peers& peers);

// Throws InputError if the reports share no row.
Comparison compare_reports(const Report& before, const Report& after, const Gate& gate);

// "+5.0%"; empty for none.
std::string change_text(std::optional<double> change);
std::string interval_text(const std::optional<Interval>& interval);

}  // namespace ridge
