#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/harness/row.h"
#include "bench/reports/row_name.h"
#include "bench/reports/typical_time.h"

namespace ridge {

// What a row has come to so far.
struct RowResult {
  std::vector<Measurement> repetitions;
  std::string error;

  bool has_run() const { return !repetitions.empty() || !error.empty(); }
  bool has_time() const { return !repetitions.empty() && error.empty(); }
  // Whether its precision leaves it too far from f32 to be useful.
  bool is_useless() const;
  bool is_unchecked() const { return has_time() && !counter("max_error"); }
  bool competes() const { return has_time() && !is_useless() && !is_unchecked(); }

  // These are of all the repetitions, of which there must be one. A counter is their median.
  TypicalTime time() const;
  std::optional<double> p99_seconds() const;
  std::optional<double> counter(const std::string& key) const;
  // The share of the peak at the median time. The counter is for the mean.
  std::optional<double> peak_percent() const;
};

// Rows that do the same work and have a time: the fastest first, and those that cannot win last.
using Race = std::vector<const Row*>;

class Standings {
 public:
  explicit Standings(const std::vector<Row>& rows);

  RowResult& of(const Row& row) { return results_.at(row.name()); }
  const RowResult& of(const Row& row) const { return named(row.name()); }
  const RowResult& named(const std::string& name) const { return results_.at(name); }

  // Those that have run, whether or not they gave a time, in the order of the sweep.
  std::vector<const Row*> rows() const;
  Race race_of(const Row& row) const;
  std::vector<Race> races() const;

 private:
  const std::vector<Row>& rows_;
  std::map<std::string, RowResult> results_;  // by the row's name
  std::map<std::string, std::vector<const Row*>> by_work_;
};

// The provider with its own choices.
inline std::string contender_of(const Row& row) { return row.provider + row.choices; }

}  // namespace ridge
