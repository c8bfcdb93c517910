#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/compare/report.h"

namespace ridge {

// A line of a program's list of its benchmarks.
struct ListedBenchmark {
  std::string line;
  std::string name;  // as in a ReportRow, which differs where a line comes twice
};

// Any Google Benchmark program, run for one row at a time.
struct BenchmarkProgram {
  std::string path;
  std::vector<std::string> arguments;  // from the user
  std::string metric;
  double min_seconds;    // for the timing of a sample
  double limit_seconds;  // for a whole process

  // The benchmarks that pass `filter`, or all if that is empty. Other lines that the program prints after them may be
  // included. Throws InputError if it lists none.
  std::vector<ListedBenchmark> list(const std::string& filter) const;
  // One sample, from a fresh process. A crash or a hang is the row's error. Empty if the line names no benchmark.
  std::optional<ReportRow> sample(const ListedBenchmark& listed) const;
};

}  // namespace ridge
