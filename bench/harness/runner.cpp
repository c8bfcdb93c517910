#include "bench/harness/runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>

#include "bench/hardware/heat.h"
#include "bench/harness/reporter.h"
#include "bench/harness/results_table.h"
#include "support/cli/table.h"
#include "support/error.h"
#include "support/system/machine.h"
#include "support/text.h"

namespace ridge {

void Runner::run(const Row& row, benchmark::State& state) {
  if (standings_.of(row).error.empty()) {
    try_to_measure(row, state);
  } else {
    ++started_;
  }
  clear_progress();
  const std::string& error = standings_.of(row).error;
  if (error.empty()) return;
  // Google Benchmark insists that a failed repetition counts as many iterations as the others.
  if (state.iterations() == 0) state.KeepRunningBatch(state.max_iterations);
  state.SkipWithError(error.c_str());
}

Noise Runner::finish() {
  prepared_.reset();
  return noise_.finish();
}

void Runner::try_to_measure(const Row& row, benchmark::State& state) {
  RowResult& result = standings_.of(row);
  try {
    const Index before = std::exchange(iterations_[&row], state.max_iterations);
    const bool is_new = &row != current_ || state.max_iterations <= before;
    if (is_new && before > 0 && warms_up_ && warm_.insert(&row).second) {
      result.repetitions.clear();
      --started_;
    }
    if (is_new) start_repetition(row, before > 0);
    show("timing " + row.name());
    Measurement measured = prepared_->measure(state);
    state.counters.insert(measured.counters.begin(), measured.counters.end());
    state.SetLabel(printable(measured.label));
    context_.add(measured.context);
    if (!is_new) result.repetitions.pop_back();
    set_own_counters(state, measured, result.repetitions.size());
    result.repetitions.push_back(std::move(measured));
    last_timed_ = &row;
  } catch (const Unsupported& reason) {
    result.error = printable(fmt::format("{}{}", kSkipped, reason.what()));
  } catch (const std::exception& error) {
    result.error = dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : printable(error.what());
    any_failed_ = true;
    prepared_.reset();
  }
}

void Runner::start_repetition(const Row& row, bool again) {
  prepared_.reset();
  noise_.sample_speed();
  // A row that was skipped has warmed nothing.
  if (cooling_seconds_ > 0 && current_ != nullptr && current_ == last_timed_) {
    show("cooling");
    cool_down(noise_.first_celsius(), cooling_seconds_);
  }
  current_ = &row;
  ++started_;
  if (const Race race = last_timed_ != nullptr ? standings_.race_of(*last_timed_) : Race(); !race.empty()) {
    const RowResult& leader = standings_.of(*race[0]);
    if (leader.competes()) {
      leader_so_far_ = fmt::format("; fastest so far on {}: {}, {}", RowName(race[0]->name()).subject,
                                   contender_of(*race[0]), format_seconds(leader.time().seconds));
    }
    results_so_far_ = results_table(standings_, {race}, output_width() - 1);
  }
  warn_if_crowded(row);
  show("checking " + row.name());
  context_.add_device_of(row);
  prepared_ = row.prepare(again);
}

void Runner::show(const std::string& activity) {
  constexpr double kWorthTelling = 2;  // a shorter sweep has its table soon enough
  const std::string message = fmt::format("{}: {}{}", pace_.text(started_ - 1), activity, leader_so_far_);
  const bool is_news =
      !leader_so_far_.empty() && stopwatch_.seconds() > kWorthTelling && !std::exchange(has_shown_a_result_, true);
  (is_news ? show_news : show_progress)(message, results_so_far_);
}

void Runner::warn_if_crowded(const Row& row) {
  const Index cpus = std::min(row.cores, machine().usable_cpus());
  if (row.threads <= cpus || !crowded_.emplace(row.threads, cpus).second) return;
  warn(fmt::format("{} threads share {}, so their times include waiting for one", row.threads, counted(cpus, "CPU")));
}

}  // namespace ridge
