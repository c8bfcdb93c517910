#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/files.h"

namespace ridge {

// All the entries of one benchmark in a report.
struct ReportRow {
  std::string name;
  std::vector<double> samples;  // seconds, one for each repetition; the median or mean if there are only aggregates
  bool aggregate = false;
  std::string error;     // why it has no usable time
  bool skipped = false;  // on purpose, as when an engine is not installed
};

struct Report {
  std::map<std::string, std::string> context;
  std::vector<ReportRow> rows;
};

// Reads any Google Benchmark JSON. `metric` is "real_time" or "cpu_time". Throws InputError with the file and the
// cause.
Report read_report(const Path& path, const std::string& metric = "real_time");

}  // namespace ridge
