#include "tools/compare/comparison.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "bench/reports/context.h"
#include "bench/reports/stored_fingerprints.h"
#include "support/error.h"
#include "support/numeric/statistics.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr double kRisk = 0.05;      // that an interval misses the true change
constexpr double kRounding = 1e-9;  // so that a change of exactly the threshold is within it

std::optional<double> median_of(const ReportRow& row) {
  return row.has_time() ? std::optional(median(row.samples)) : std::nullopt;
}

Change estimate_change(std::vector<double> before, std::vector<double> after, bool paired) {
  for (double& sample : before) sample = std::log(sample);
  for (double& sample : after) sample = std::log(sample);
  if (paired) {
    std::ranges::transform(after, before, after.begin(), std::minus());
    const Estimate ratio = estimate_centre(after);
    return {ratio, ratio.freedom, 1 / static_cast<double>(after.size())};
  }
  const Estimate was = estimate_centre(before);
  const Estimate now = estimate_centre(after);
  return {difference(was, now), 2 * std::min(was.freedom, now.freedom),
          1 / static_cast<double>(before.size()) + 1 / static_cast<double>(after.size())};
}

bool can_be_tested(const ReportRow& before, const ReportRow& after) {
  return std::min(before.samples.size(), after.samples.size()) > 1;
}

// A handful of samples give so wide an interval that a doubled time would pass.
bool are_few_and_far_apart(const std::vector<double>& before, const std::vector<double>& after) {
  constexpr double kFar = 1.5;
  const auto [old_least, old_most] = std::ranges::minmax(before);
  const auto [new_least, new_most] = std::ranges::minmax(after);
  return std::min(before.size(), after.size()) < 5 && (new_least > kFar * old_most || old_least > kFar * new_most);
}

Verdict side_of(double change) { return change > 0 ? Verdict::slower : Verdict::faster; }

// Every row is one more chance of a false alarm, so "faster" and "slower" need an interval with a Bonferroni correction
// for the number of rows. "Same" is a claim about one row, and needs none.
void test_times(const ReportRow& before, const ReportRow& after, const Gate& gate, const Peers& peers, RowChange& row) {
  const Change measured = estimate_change(before.samples, after.samples, gate.paired);
  const Estimate& estimate = measured.estimate;
  const double change = gate.paired ? std::expm1(estimate.centre) : row.change.value();
  const auto interval_of = [&](double margin) {
    return Interval{std::min(std::expm1(estimate.centre - margin), change),
                    std::max(std::expm1(estimate.centre + margin), change)};
  };
  const double threshold = gate.threshold + kRounding;
  const auto is_within = [&](const Interval& one) { return one.low >= -threshold && one.high <= threshold; };
  const double risk = kRisk / gate.looks;
  Interval interval = interval_of(estimate.margin(risk));
  if (!is_within(interval)) {
    interval =
        interval_of(std::min(estimate.margin(risk / static_cast<double>(peers.rows)), peers.pooled.margin(measured)));
  }
  const bool same = is_within(interval);
  const bool far_apart = are_few_and_far_apart(before.samples, after.samples);
  const bool changed = std::abs(change) > threshold && (interval.low > 0 || interval.high < 0 || far_apart);
  row.change = change;
  row.interval = interval;
  row.verdict = changed ? side_of(change) : (same ? Verdict::same : Verdict::noisy);
  if (gate.paired) {
    row.remark = fmt::format("{} pairs", after.samples.size());
    return;
  }
  if (gate.with_p_values) row.p_value = rank_test(before.samples, after.samples);
  row.remark = fmt::format("{} against {} samples{}", before.samples.size(), after.samples.size(),
                           far_apart ? ", far apart" : "");
}

// Where no test is possible, the threshold alone decides.
void judge_times(const ReportRow& before, const ReportRow& after, const Gate& gate, const Peers& peers,
                 RowChange& row) {
  const double change = median(after.samples) / median(before.samples) - 1;
  row.change = std::abs(change) < kRounding ? 0 : change;
  if (can_be_tested(before, after)) return test_times(before, after, gate, peers, row);
  row.verdict = std::abs(change) > gate.threshold + kRounding ? side_of(change) : Verdict::same;
  if (!gate.counts) row.remark = before.aggregate || after.aggregate ? "aggregates only" : "one sample";
}

std::vector<std::string> find_growths(const ReportRow& before, const ReportRow& after, const Gate& gate) {
  std::vector<std::string> growths;
  const auto check = [&](const char* key, const auto& limit) {
    if (!before.counters.contains(key) || !after.counters.contains(key)) return;
    const double was = before.counters.at(key);
    const double now = after.counters.at(key);
    if (std::isnan(was) || now <= limit(was) * (1 + kRounding)) return;
    growths.push_back(fmt::format("{} went from {:.4g} to {:.4g}", key, was, now));
  };
  constexpr double kWanderingMegabytes = 2;  // resident memory moves by a huge page from run to run
  constexpr double kPlainRounding = 1e-6;
  const auto grown = [&](double was) { return was * (1 + gate.memory_threshold); };
  for (const char* key : {"peak_rss_mb", "model_rss_mb"}) {
    check(key, [&](double was) { return std::max(grown(was), was + kWanderingMegabytes); });
  }
  for (const char* key : {"arena_mb", "max_bytes_used"}) check(key, grown);
  check("max_error", [&](double was) { return std::max(was, kPlainRounding) * gate.error_factor; });
  return growths;
}

std::vector<std::string> context_warnings(const Report& before, const Report& after, const Gate& gate) {
  constexpr std::array<std::pair<const char*, const char*>, 18> kKeys = {{
      {kInstructionsFromKey, "counter of instructions"},
      {"cpu_model", "CPU"},
      {"num_cpus", "number of CPUs"},
      {"mhz_per_cpu", "CPU clock"},
      {"caches", "CPU caches"},
      {"instruction_set", "instruction set"},
      {"cpu_quota", "CPU quota"},
      {"governor", "governor"},
      {"cpu_scaling_enabled", "frequency scaling"},
      {"build_type", "build type"},
      {"library_build_type", "build type of Google Benchmark"},
      {"compiler", "compiler"},
      {"opencl_device", "OpenCL device"},
      {"opencl_driver", "OpenCL driver"},
      {"vulkan_device", "Vulkan device"},
      {"vulkan_driver", "Vulkan driver"},
      {"cuda_device", "CUDA device"},
      {"cuda_driver", "CUDA driver"},
  }};
  std::vector<std::string> warnings;
  for (const auto& [key, meaning] : kKeys) {
    if (!before.context.contains(key) || !after.context.contains(key)) continue;
    const std::string& was = before.context.at(key);
    const std::string& now = after.context.at(key);
    // The clock rate is a reading, which wanders a little.
    const bool close =
        std::string_view(key) == "mhz_per_cpu" &&
        std::abs(parse_number<double>(now).value_or(0) / parse_number<double>(was).value_or(1) - 1) < 0.02;
    if (was != now && !close)
      warnings.push_back(fmt::format("the {} differs ({}): {} against {}", meaning, key, was, now));
  }
  for (const auto& [key, was] : before.context) {
    if (!is_same_on_every_machine(key) || !after.context.contains(key) || after.context_value(key) == was) continue;
    warnings.push_back(fmt::format("{} is not the same in both reports", fingerprint_subject(key)));
  }
  if (gate.counts) return warnings;
  for (const auto& [age, report] : {std::pair("old", &before), {"new", &after}}) {
    if (const std::string noise = report->context_value("noise"); !noise.empty() && noise != "none") {
      warnings.push_back(fmt::format("the {} report's machine was noisy: {}", age, noise));
    }
    if (const std::string emulator = report->context_value(kEmulatorKey); !emulator.empty()) {
      warnings.push_back(fmt::format("the {} report ran under {}, so its times say nothing of speed", age, emulator));
    }
  }
  return warnings;
}

}  // namespace

std::string_view verdict_name(Verdict verdict) {
  constexpr std::array kNames = {"same", "faster", "slower", "noisy", "missing", "added", "failed", "fixed", "not_run"};
  return kNames.at(static_cast<int>(verdict));
}

RowChange compare_row(const ReportRow& before, const ReportRow& after, const Gate& gate, const Peers& peers) {
  RowChange row{before.name, Verdict::same, median_of(before), median_of(after)};
  if (!row.new_seconds) {
    const bool as_before = !row.old_seconds && (after.skipped || !before.skipped);
    row.verdict = as_before ? Verdict::not_run : Verdict::failed;
    row.remark = after.error;
  } else if (!row.old_seconds) {
    row.verdict = Verdict::fixed;
    row.remark = "was: " + before.error;
  } else {
    judge_times(before, after, gate, peers, row);
    row.growths = find_growths(before, after, gate);
  }
  return row;
}

Comparison compare_reports(const Report& before, const Report& after, const Gate& gate) {
  const auto is_fresh = [](const Report& report) {
    return report.context_value("repetitions_in") == "fresh processes";
  };
  Comparison result{.warnings = context_warnings(before, after, gate),
                    .independent = gate.paired || (is_fresh(before) && is_fresh(after))};
  std::map<std::string_view, const ReportRow*> unmatched;
  for (const ReportRow& row : after.rows) unmatched[row.name] = &row;
  Peers peers;
  std::vector<Change> changes;
  for (const ReportRow& row : before.rows) {
    const auto match = unmatched.find(row.name);
    if (!row.has_time() || match == unmatched.end() || !match->second->has_time()) continue;
    ++peers.rows;
    // Paired rows are sampled until they are decided, so they need no pooled variance.
    if (gate.paired || !can_be_tested(row, *match->second)) continue;
    changes.push_back(estimate_change(row.samples, match->second->samples, false));
  }
  if (!changes.empty()) peers.pooled = PooledVariance(changes, kRisk / static_cast<double>(peers.rows));
  for (const ReportRow& row : before.rows) {
    const auto match = unmatched.extract(row.name);
    result.rows.push_back(match ? compare_row(row, *match.mapped(), gate, peers)
                                : RowChange{row.name, Verdict::missing, median_of(row)});
  }
  if (unmatched.size() == after.rows.size()) fail("the two reports have no benchmark in common");
  for (const ReportRow& row : after.rows) {
    if (!unmatched.contains(row.name)) continue;
    const Verdict verdict = row.error.empty() || row.skipped ? Verdict::added : Verdict::failed;
    result.rows.push_back({.name = row.name, .verdict = verdict, .new_seconds = median_of(row), .remark = row.error});
  }

  std::vector<double> ratios;
  for (const RowChange& row : result.rows) {
    if (row.change) ratios.push_back(1 + *row.change);
    const bool lost = row.verdict == Verdict::missing && !gate.allow_missing;
    if (row.verdict == Verdict::slower || row.verdict == Verdict::failed || lost || !row.growths.empty())
      result.passed = false;
  }
  if (!ratios.empty()) {
    const double change = geometric_mean(ratios) - 1;
    result.mean_change = std::abs(change) < kRounding ? 0 : change;
  }
  return result;
}

std::string change_text(std::optional<double> change) { return change ? fmt::format("{:+.1f}%", 100 * *change) : ""; }

std::string interval_text(const std::optional<Interval>& interval) {
  constexpr double kAsGoodAsEndless = 10;
  if (!interval) return "";
  return change_text(interval->low) +
         (interval->high < kAsGoodAsEndless ? " to " + change_text(interval->high) : " or more");
}

}  // namespace ridge
