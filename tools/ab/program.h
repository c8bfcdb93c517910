#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/compare/report.h"

namespace ridge {

// A line of a program's list of its benchmarks.
struct Listed {
  std::string line;
  std::string name;  // as in a ReportRow, which differs where a line comes twice
};

// Any Google Benchmark program, run for one row at a time.
struct BenchmarkProgram {
  std::string path;
  std::vector<std::string> arguments;  // the user's
  std::string metric;
  double min_seconds;    // for the timing of a sample
  double limit_seconds;  // for a whole process

  // Those that pass `filter`, or all if that is empty, and maybe lines that the program prints after them. Throws
  // InputError if it does not list them.
  std::vector<Listed> list(const std::string& filter) const;
  // One sample, from a fresh process. A crash or a hang is the row's error. Empty if the line names no benchmark.
  std::optional<ReportRow> sample(const Listed& listed) const;
};

}  // namespace ridge
