#include "tools/ab/sampling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "bench/noise.h"
#include "support/clock.h"
#include "support/console.h"
#include "support/error.h"
#include "support/statistics.h"

namespace ridge {
namespace {

// A row is judged only at these numbers of pairs, or once between two where its budget ends. Each look is one more
// chance of a false alarm, so the risk is divided among them.
constexpr std::array<std::size_t, 10> kLooks = {8, 12, 18, 27, 40, 60, 90, 135, 200, 300};

// One program's side of a row.
struct Side {
  const BenchmarkProgram* program;
  ReportRow* row;
  std::map<std::string, std::vector<double>> counters;

  void add_sample() {
    const ReportRow sampled = program->sample(row->name);
    row->error = sampled.error;
    row->skipped = sampled.skipped;
    row->samples.insert(row->samples.end(), sampled.samples.begin(), sampled.samples.end());
    for (const auto& [key, value] : sampled.counters) {
      // A counter that once had no number keeps none.
      if (std::isnan(value) || std::isnan(row->counters[key])) {
        row->counters[key] = NAN;
        continue;
      }
      counters[key].push_back(value);
      row->counters[key] = median(counters[key]);
    }
  }
};

struct Race {
  std::array<Side, 2> sides;
  double seconds = 0;

  bool has_times() const { return sides[0].row->has_time() && sides[1].row->has_time(); }

  bool is_over(const Gate& gate, std::size_t rows, double budget_seconds) const {
    const std::size_t pairs = sides[0].row->samples.size();
    if (!has_times() || pairs >= kLooks.back() || (pairs >= kLooks.front() && seconds >= budget_seconds)) return true;
    if (std::ranges::count(kLooks, pairs) == 0) return false;
    const RowChange row = compare_row(*sides[0].row, *sides[1].row, gate, rows);
    const Interval interval = row.interval.value();
    return row.verdict == Verdict::same || interval.low > gate.threshold || interval.high < -gate.threshold;
  }
};

Report listed(const BenchmarkProgram& program, const std::string& filter) {
  Report report;
  for (const std::string& name : program.list(filter)) report.rows.push_back({name});
  return report;
}

// A row that only one program has is run once, to show its time or its error.
std::vector<Race> pair_up(const BenchmarkProgram& before, Report& old_report, const BenchmarkProgram& after,
                          Report& new_report) {
  std::map<std::string, ReportRow*> unmatched;
  for (ReportRow& row : new_report.rows) unmatched[row.name] = &row;
  std::vector<Race> races;
  std::vector<Side> alone;
  for (ReportRow& row : old_report.rows) {
    if (const auto match = unmatched.extract(row.name)) {
      races.push_back({{Side{&before, &row}, Side{&after, match.mapped()}}});
    } else {
      alone.push_back({&before, &row});
    }
  }
  if (races.empty()) fail("the two programs have no benchmark in common that passes the filter");
  for (const auto& [name, row] : unmatched) alone.push_back({&after, row});
  for (Side& side : alone) side.add_sample();
  return races;
}

}  // namespace

Comparison race_programs(const BenchmarkProgram& before, const BenchmarkProgram& after, const std::string& filter,
                         Gate gate, double budget_seconds) {
  gate.paired = true;
  gate.looks = kLooks.size();
  Report old_report = listed(before, filter);
  Report new_report = listed(after, filter);
  NoiseWatch noise;
  std::vector<Race> open = pair_up(before, old_report, after, new_report);
  const std::size_t rows = open.size();
  std::mt19937 random(std::random_device{}());
  for (int round = 1; !open.empty(); ++round) {
    show_progress(fmt::format("round {}: {} of {} rows are undecided", round, open.size(), rows));
    noise.glance();
    std::ranges::shuffle(open, random);
    for (Race& race : open) {
      const Stopwatch stopwatch;
      const std::size_t first = random() % 2;
      race.sides[first].add_sample();
      race.sides[1 - first].add_sample();
      race.seconds += stopwatch.seconds();
    }
    std::erase_if(open, [&](const Race& race) { return race.is_over(gate, rows, budget_seconds); });
  }
  clear_progress();

  Comparison result = compare_reports(old_report, new_report, gate);
  if (result.passed && !result.mean_change) {
    fail("no benchmark ran in both programs; {}: {}", result.rows[0].name, result.rows[0].remark);
  }
  if (const std::string complaint = noise.finish().complaint(); !complaint.empty())
    result.warnings.push_back(complaint);
  return result;
}

}  // namespace ridge
