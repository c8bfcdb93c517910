#include "bench/harness/standings.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "bench/validation/usefulness.h"
#include "support/numeric/statistics.h"

namespace ridge {

bool RowResult::is_useless() const { return has_time() && counter(kPrecisionCosine).value_or(1) < kLeastUsefulCosine; }

TypicalTime RowResult::time() const {
  std::vector<Quartiles> all(repetitions.size());
  std::ranges::transform(repetitions, all.begin(),
                         [](const Measurement& one) { return Quartiles::of(one.counters, one.mean_seconds); });
  return TypicalTime::of(all);
}

std::optional<double> RowResult::p99_seconds() const {
  std::vector<double> all;
  for (const Measurement& one : repetitions) all.insert(all.end(), one.latencies.begin(), one.latencies.end());
  return p99_of(all);
}

std::optional<double> RowResult::counter(const std::string& key) const {
  std::vector<double> values;
  for (const Measurement& one : repetitions) {
    const auto found = one.counters.find(key);
    if (found != one.counters.end() && std::isfinite(found->second)) values.push_back(found->second);
  }
  return values.empty() ? std::nullopt : std::optional(median(values));
}

std::optional<double> RowResult::peak_percent() const {
  if (!counter("peak_percent") || counter("missed_deadlines")) return counter("peak_percent");  // a rate sets that one
  std::vector<double> shares(repetitions.size());
  std::ranges::transform(repetitions, shares.begin(), [](const Measurement& one) {
    return one.counters.at("peak_percent") * one.mean_seconds / Quartiles::of(one.counters, one.mean_seconds).median;
  });
  return median(shares);
}

Standings::Standings(const std::vector<Row>& rows) : rows_(rows) {
  for (const Row& row : rows) {
    results_[row.name()] = {};
    by_work_[row.work()].push_back(&row);
  }
}

std::vector<const Row*> Standings::rows() const {
  std::vector<const Row*> all;
  for (const Row& row : rows_) {
    if (of(row).has_run()) all.push_back(&row);
  }
  return all;
}

Race Standings::race_of(const Row& row) const {
  Race race = by_work_.at(row.work());
  std::erase_if(race, [&](const Row* one) { return !of(*one).has_time(); });
  std::ranges::stable_sort(race, {},
                           [&](const Row* one) { return std::pair(!of(*one).competes(), of(*one).time().seconds); });
  return race;
}

std::vector<Race> Standings::races() const {
  std::vector<Race> all;
  std::set<std::string> seen;
  for (const Row& row : rows_) {
    if (of(row).has_time() && seen.insert(row.work()).second) all.push_back(race_of(row));
  }
  return all;
}

}  // namespace ridge
