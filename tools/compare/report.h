#pragma once

#include <map>
#include <string>
#include <vector>

#include "bench/reports/typical_time.h"
#include "support/io/files.h"

namespace ridge {

// All the entries of one benchmark in a report.
struct ReportRow {
  std::string name;             // with " #2" for the second benchmark of a name, and so on
  std::vector<double> samples;  // seconds, one for each repetition; the median or mean if there are only aggregates
  bool aggregate = false;
  std::string error;     // why it has no usable time
  bool skipped = false;  // on purpose, as when an engine is not installed
  std::string label;
  std::map<std::string, double> counters;  // the median of each; NaN where the report has no number

  std::vector<Quartiles> quartiles;    // of each repetition
  double runs = 0;                     // in one repetition
  std::map<double, double> histogram;  // the runs of all the repetitions, by where their bin starts, in milliseconds

  bool has_time() const { return error.empty(); }
  // It must have a time.
  TypicalTime time() const { return TypicalTime::of(quartiles); }
};

struct Report {
  std::map<std::string, std::string> context;
  std::vector<ReportRow> rows;

  // Empty if the context lacks it.
  std::string context_value(const std::string& key) const { return context.contains(key) ? context.at(key) : ""; }
};

// Reads any Google Benchmark JSON. `metric` is the key that gives the samples: a time, "p50_ms" or "instructions".
// Throws InputError with the file and the cause.
Report read_report(const Path& path, const std::string& metric = "real_time");

// The same for its text.
Report parse_report(std::string_view text, const std::string& metric = "real_time");

}  // namespace ridge
