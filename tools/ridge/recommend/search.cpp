#include "tools/ridge/recommend/search.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "bench/networks/network_timing.h"
#include "bench/validation/cross_check.h"
#include "bench/validation/usefulness.h"
#include "support/cli/console.h"
#include "support/cli/table.h"
#include "support/error.h"

namespace ridge {
namespace {

constexpr double kLookSeconds = 0.15;
constexpr double kRoundSeconds = 0.4;
constexpr Index kLeastRuns = 3;
// Each of these is how many times as slow as a rival a candidate may be, and still be tried further.
constexpr double kOtherPrecisionMargin = 6;  // int8 is at most about four times as fast as f32
constexpr double kOtherThreadsMargin = 1.6;
constexpr double kManyThreadsMargin = 4;  // on many threads, an engine may be much slower than on few
constexpr std::array kRoundMargins = {1.35, 1.25, 1.15, 1.12, 1.1, 1.08, 1.08, 1.08};

// A slow spell of the machine lengthens a whole measurement, but seldom its fastest run.
bool is_far_behind(const Candidate& candidate, const Candidate& rival, double margin) {
  return candidate.time().seconds > margin * rival.time().seconds &&
         candidate.fastest_seconds() > margin * rival.fastest_seconds();
}

// The first run tells little of how long the warm ones take.
Timings time_for(const Instance& instance, const NetworkJob& job, double seconds, Index least_runs) {
  constexpr double kMostRuns = 20'000;
  const auto time = [&](Index runs) { return time_instances({&instance, 1}, job, runs, [] {}); };
  const double runs = std::min(seconds / std::max(time(1).span_seconds, 1e-7), kMostRuns);
  return time(std::max(static_cast<Index>(runs), least_runs));
}

std::string flaw_of(const Instance& instance, bool has_data) {
  if (!instance.is_checked) return fmt::format("it is {}", kUnchecked);
  if (has_data || instance.precision_cosine >= kLeastUsefulCosine) return "";
  return fmt::format("its cosine against f32 is {:.2f}", instance.precision_cosine);
}

}  // namespace

Search::Search(SearchSettings settings) : settings_(std::move(settings)) {
  look_at_each();
  try_thread_counts();
  race();
  complete_percentiles();
  clear_progress();
}

bool Search::measure(Candidate& candidate, double seconds, Index least_runs, const std::string& stage) {
  constexpr double kWorthTelling = 2;
  const NetworkJob& job = candidate.job;
  const Candidate* leader = recommendation().choice;
  const std::string so_far =
      leader != nullptr ? fmt::format("; best so far: {}, {}", leader->name(), format_seconds(leader->time().seconds))
                        : "";
  const bool is_news =
      leader != nullptr && stopwatch_.seconds() > kWorthTelling && !std::exchange(has_shown_a_result_, true);
  (is_news ? show_news : show_progress)(fmt::format("{}: {}{}", stage, candidate.name(), so_far), "");
  try {
    const Instance instance(job);
    const Timings timed = time_for(instance, job, seconds, least_runs);
    candidate.repetitions.push_back(Quartiles::of(timed.latencies));
    candidate.latencies.insert(candidate.latencies.end(), timed.latencies.begin(), timed.latencies.end());
    const Index bytes = timed.peak_resident_bytes - instance.session->loaded.idle_resident_bytes;
    candidate.megabytes = std::max(candidate.megabytes, 1e-6 * static_cast<double>(bytes));
    candidate.settings = instance.description;
    candidate.runs_own_file = instance.runs_own_file;
    const bool has_data = settings_.error_on_data != nullptr;
    if (!has_data)
      candidate.error = std::max(instance.precision_error,
                                 job.precision == Precision::f32 || job.unread ? instance.accuracy.error : 0);
    candidate.flaw = flaw_of(instance, has_data);
    return true;
  } catch (const InputError&) {
    throw;
  } catch (const std::runtime_error& error) {
    const bool failed = dynamic_cast<const Unsupported*>(&error) == nullptr;
    omissions_.push_back({job.engine->name, std::string(precision_name(job.precision)), error.what(), failed});
    return false;
  }
}

void Search::measure_again(const Candidate* candidate, double seconds, Index least_runs, const std::string& stage) {
  Candidate& own = *std::ranges::find(candidates_, candidate, [](const Candidate& one) { return &one; });
  if (!measure(own, seconds, least_runs, stage)) own.flaw = "it failed when it was measured again";
}

double Search::first_margin() const {
  return settings_.thread_counts.at(0) > 2 ? kManyThreadsMargin : kOtherThreadsMargin;
}

// Only a framework beats a framework, since the best of those is wanted too.
bool Search::is_beaten(const Candidate& candidate, double margin, bool by_as_accurate) const {
  const Budget without_time{std::nullopt, settings_.budget.error, settings_.budget.megabytes};
  return std::ranges::any_of(candidates_, [&](const Candidate& rival) {
    return rival.fits(without_time) && (rival.is_framework() || !candidate.is_framework()) &&
           !(by_as_accurate && is_clearly_less_error(candidate.error, rival.error)) &&
           is_far_behind(candidate, rival, margin);
  });
}

void Search::look_at_each() {
  std::map<const Engine*, Candidate> firsts;
  const Pace pace(std::ssize(settings_.jobs));
  for (const NetworkJob& job : settings_.jobs) {
    const auto omit = [&](std::string reason, bool failed = false) {
      omissions_.push_back({job.engine->name, std::string(precision_name(job.precision)), std::move(reason), failed});
    };
    const auto first = firsts.find(job.engine);
    if (first != firsts.end() && is_beaten(first->second, kOtherPrecisionMargin, true)) {
      omit(fmt::format("it is too far behind in {}", precision_name(first->second.job.precision)));
      continue;
    }
    Candidate candidate{job};
    candidate.job.threads = settings_.thread_counts.at(0);
    if (!measure(candidate, kLookSeconds, kLeastRuns, "first look, " + pace.text(&job - settings_.jobs.data())))
      continue;
    firsts.emplace(job.engine, candidate);
    if (settings_.error_on_data) {
      // In f32, only the leaders are needed to show what the lower precisions lose.
      if (is_beaten(candidate, first_margin(), false)) {
        omit(fmt::format("at {}, it is too far behind to run on the data", format_seconds(candidate.time().seconds)));
        continue;
      }
      try {
        candidate.error = settings_.error_on_data(candidate.job);
      } catch (const InputError&) {
        throw;
      } catch (const std::runtime_error& error) {
        omit(error.what(), dynamic_cast<const Unsupported*>(&error) == nullptr);
        continue;
      }
    }
    candidates_.push_back(std::move(candidate));
  }
}

// Fewer and fewer, until the time has clearly grown. They may also take less memory.
void Search::try_thread_counts() {
  const Candidates looked_at = recommendation().ranked;
  const Pace pace(std::ssize(looked_at));
  for (const Candidate* const& first : looked_at) {
    const Candidate* previous = first;
    bool has_gained = false;
    for (const Index threads : std::span(settings_.thread_counts).subspan(1)) {
      const double margin = previous == first ? first_margin() : kOtherThreadsMargin;
      if (!previous->flaw.empty() || (!has_gained && is_beaten(*previous, margin, true))) break;
      Candidate candidate{.job = first->job, .error = first->error};
      candidate.job.threads = threads;
      if (!measure(candidate, kLookSeconds, kLeastRuns, "fewer threads, " + pace.text(&first - looked_at.data())))
        break;
      has_gained = candidate.time().seconds < previous->time().seconds;
      previous = &candidates_.emplace_back(std::move(candidate));
    }
  }
}

// The race for the choice goes on longest. Those for the runner-up and the best framework end sooner.
Candidates Search::still_in_the_race(int round) const {
  constexpr int kRoundsOfTheOthers = 2;
  const Recommendation now = recommendation();
  const auto is_close_to = [&](const Candidate& one, const Candidate* leader) {
    return leader != nullptr && !is_far_behind(one, *leader, kRoundMargins.at(round));
  };
  const Candidate* leader = now.choice != nullptr ? now.choice : now.closest;
  Candidates close;
  for (const Candidate* one : now.ranked) {
    if (!one->may_fit(settings_.budget)) continue;
    const bool may_place = is_close_to(*one, now.runner_up) && one->job.engine != leader->job.engine;
    const bool may_lead_frameworks = one->is_framework() && is_close_to(*one, now.best_framework);
    if (is_close_to(*one, leader) || (round < kRoundsOfTheOthers && (may_place || may_lead_frameworks)))
      close.push_back(one);
  }
  return close.size() == 1 && round >= kRoundsOfTheOthers ? Candidates() : close;
}

void Search::race() {
  for (int round = 0; round < std::ssize(kRoundMargins); ++round) {
    Candidates close = still_in_the_race(round);
    if (round % 2 == 1) std::ranges::reverse(close);  // so that a drift of the machine favours nobody
    for (const Candidate* one : close) {
      const double left = settings_.seconds - stopwatch_.seconds();
      if (left <= 0) return;
      measure_again(one, kRoundSeconds, kLeastRuns,
                    fmt::format("round {}, at most {:.0f} s left", round + 1, std::ceil(left)));
    }
  }
}

// A budget of time is judged by the p99, so the choice gets one however long that takes.
void Search::complete_percentiles() {
  constexpr double kCheapSeconds = 3;
  for (;;) {
    const Recommendation now = recommendation();
    const Candidates named = {now.choice, now.closest, now.runner_up, now.best_framework};
    const auto lacking = std::ranges::find_if(named, [&](const Candidate* one) {
      if (one == nullptr || one->p99_seconds() || !one->flaw.empty()) return false;
      const bool decides =
          settings_.budget.seconds && one->may_fit(settings_.budget) && (one == now.choice || one == now.closest);
      return decides || one->time().seconds * kLeastRunsForP99 <= kCheapSeconds;
    });
    if (lacking == named.end()) return;
    measure_again(*lacking, 0, static_cast<Index>(kLeastRunsForP99 - (*lacking)->latencies.size()),
                  "enough runs for a p99");
  }
}

}  // namespace ridge
