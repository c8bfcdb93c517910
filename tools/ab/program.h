#pragma once

#include <string>
#include <vector>

#include "tools/compare/report.h"

namespace ridge {

// Any Google Benchmark program, run for one row at a time.
struct BenchmarkProgram {
  std::string path;
  std::vector<std::string> arguments;  // the user's
  std::string metric;
  double min_seconds;    // for the timing of a sample
  double limit_seconds;  // for a whole process

  // The names that pass `filter`, or all if that is empty. Throws InputError if it does not list them.
  std::vector<std::string> list(const std::string& filter) const;
  // One sample, from a fresh process. A crash or a hang is the row's error.
  ReportRow sample(const std::string& name) const;
};

}  // namespace ridge
