#pragma once

#include <map>
#include <string>
#include <vector>

#include "bench/reports/row_name.h"
#include "tools/compare/comparison.h"

namespace ridge {

struct Source {
  std::string file;
  Report report;
  std::string machine;  // empty unless the reports are of several
};

// A benchmark on one machine, through all the reports that have it.
struct Entry {
  RowName name;
  std::vector<std::pair<std::size_t, const ReportRow*>> history;  // with the number of each source, oldest first

  const ReportRow& latest() const { return *history.back().second; }
  double seconds() const { return latest().time().seconds; }  // it must have a time
  // Its counters, with the rates of work taken at the median time, and no p99 from too few runs.
  std::map<std::string, double> shown_counters() const;
  // Against f32, or else against the reference.
  std::optional<double> error() const;
  // Whether its precision leaves it too far from f32 to be useful.
  bool is_useless() const;
  bool is_unchecked() const;
  bool competes() const { return latest().has_time() && !is_useless() && !is_unchecked(); }
};

// Everything that `ridge report` was given.
struct Results {
  // Two reports are old and new in the order given; more go by their dates. Throws InputError.
  explicit Results(const std::vector<std::string>& files);
  Results(const Results&) = delete;

  const Source& source_of(const Entry& entry) const { return sources[entry.history.back().first]; }

  std::vector<Source> sources;
  std::vector<std::string> profiles;  // the text of each
  std::vector<Entry> entries;
  Comparison changes;  // of each benchmark's last two results
};

}  // namespace ridge
