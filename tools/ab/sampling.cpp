#include "tools/ab/sampling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "bench/harness/noise.h"
#include "support/cli/console.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/numeric/statistics.h"

namespace ridge {
namespace {

// A row is tested only at these numbers of pairs (the "looks" of a sequential test), or once between two of them if its
// budget ends there. Each look is one more chance of a false alarm, so the risk is divided among them.
constexpr std::array<std::size_t, 10> kLooks = {8, 12, 18, 27, 40, 60, 90, 135, 200, 300};

// One program's side of a row.
struct Side {
  const BenchmarkProgram* program;
  ListedBenchmark listed;
  ReportRow row{listed.name};
  bool is_benchmark = true;  // and not some other line that the program printed
  std::map<std::string, std::vector<double>> counters;

  void add_sample() {
    const std::optional<ReportRow> result = program->sample(listed);
    is_benchmark = result || !row.samples.empty();
    const ReportRow sampled = result.value_or(ReportRow{.error = "the program no longer has it"});
    row.error = sampled.error;
    row.skipped = sampled.skipped;
    row.samples.insert(row.samples.end(), sampled.samples.begin(), sampled.samples.end());
    for (const auto& [key, value] : sampled.counters) {
      // A counter that once had no number keeps none.
      if (std::isnan(value) || std::isnan(row.counters[key])) {
        row.counters[key] = NAN;
        continue;
      }
      counters[key].push_back(value);
      row.counters[key] = median(counters[key]);
    }
  }
};

struct RowPair {
  std::array<Side*, 2> sides;
  double seconds = 0;

  bool has_times() const { return sides[0]->row.has_time() && sides[1]->row.has_time(); }

  bool is_finished(const Gate& gate, std::size_t rows, double budget_seconds) const {
    const std::size_t pairs = sides[0]->row.samples.size();
    if (!has_times() || pairs >= kLooks.back() || (pairs >= kLooks.front() && seconds >= budget_seconds)) return true;
    if (std::ranges::count(kLooks, pairs) == 0) return false;
    const RowChange row = compare_row(sides[0]->row, sides[1]->row, gate, {rows});
    const Interval interval = row.interval.value();
    return row.verdict == Verdict::same || interval.low > gate.threshold || interval.high < -gate.threshold;
  }
};

std::vector<Side> list_sides(const BenchmarkProgram& program, const std::string& filter) {
  std::vector<Side> sides;
  for (const ListedBenchmark& listed : program.list(filter)) sides.push_back({&program, listed});
  return sides;
}

Report report_of(const std::vector<Side>& sides) {
  Report report;
  for (const Side& side : sides) {
    if (side.is_benchmark) report.rows.push_back(side.row);
  }
  return report;
}

// A row that only one program has is run once, to show its time or its error.
std::vector<RowPair> pair_up(std::vector<Side>& before, std::vector<Side>& after) {
  std::map<std::string, Side*> unmatched;
  for (Side& side : after) unmatched[side.row.name] = &side;
  std::vector<RowPair> row_pairs;
  std::vector<Side*> alone;
  for (Side& side : before) {
    if (const auto match = unmatched.extract(side.row.name)) {
      row_pairs.push_back({{&side, match.mapped()}});
    } else {
      alone.push_back(&side);
    }
  }
  if (row_pairs.empty()) fail("the two programs have no benchmark in common that passes the filter");
  for (const auto& [name, side] : unmatched) alone.push_back(side);
  for (Side* side : alone) side->add_sample();
  return row_pairs;
}

}  // namespace

Comparison compare_programs(const BenchmarkProgram& before, const BenchmarkProgram& after, const std::string& filter,
                            Gate gate, double budget_seconds) {
  gate.paired = true;
  gate.looks = kLooks.size();
  std::vector<Side> old_sides = list_sides(before, filter);
  std::vector<Side> new_sides = list_sides(after, filter);
  NoiseWatch noise;
  std::vector<RowPair> open = pair_up(old_sides, new_sides);
  std::size_t rows = open.size();
  std::mt19937 random(std::random_device{}());
  for (int round = 1; !open.empty(); ++round) {
    show_progress(fmt::format("round {}: {} of {} rows are undecided", round, open.size(), rows));
    noise.sample_speed();
    std::ranges::shuffle(open, random);
    for (RowPair& row_pair : open) {
      const Stopwatch stopwatch;
      const std::size_t first = random() % 2;
      row_pair.sides[first]->add_sample();
      row_pair.sides[1 - first]->add_sample();
      row_pair.seconds += stopwatch.seconds();
    }
    std::erase_if(open, [&](const RowPair& row_pair) { return row_pair.is_finished(gate, rows, budget_seconds); });
    if (round == 1) rows = open.size();  // only those that have times can give a false alarm
  }
  clear_progress();

  Comparison result = compare_reports(report_of(old_sides), report_of(new_sides), gate);
  if (result.passed && !result.mean_change) {
    fail("no benchmark ran in both programs; {}: {}", result.rows[0].name, result.rows[0].remark);
  }
  if (const std::string warning = noise.finish().warning(); !warning.empty()) result.warnings.push_back(warning);
  return result;
}

}  // namespace ridge
