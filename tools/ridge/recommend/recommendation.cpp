#include "tools/ridge/recommend/recommendation.h"

#include <algorithm>
#include <functional>

#include "kernels/validation/tolerance.h"

namespace ridge {
namespace {

using Filter = std::function<bool(const Candidate&)>;

Candidates those_that(Candidates ranked, const Filter& filter) {
  std::erase_if(ranked, [&](const Candidate* one) { return !filter(*one); });
  return ranked;
}

// A tie with the fastest goes to the more accurate, and then to fewer threads.
const Candidate* best_of(const Candidates& ranked) {
  constexpr double kWidestTie = 1.03;  // on a noisy machine much is a tie, and the medians are still the best guess
  if (ranked.empty()) return nullptr;
  const TypicalTime fastest = ranked[0]->time();
  const Candidate* best = ranked[0];
  for (const Candidate* one : ranked) {
    if (!one->time().ties_with(fastest) || one->time().seconds > kWidestTie * fastest.seconds) continue;
    const bool is_lighter = one->job.threads < best->job.threads && !is_clearly_less_error(best->error, one->error);
    if (is_clearly_less_error(one->error, best->error) || is_lighter) best = one;
  }
  return best;
}

// One that misses only the time comes before one whose answers will not do.
const Candidate* closest_of(const Candidates& ranked, const Budget& budget) {
  const auto overshoot = [&](const Candidate* one) {
    const auto past = [](double value, std::optional<double> limit) { return limit && value > *limit ? value : 0; };
    return std::tuple(!one->flaw.empty(), past(one->error, budget.error), past(one->megabytes, budget.megabytes));
  };
  return ranked.empty() ? nullptr : std::ranges::min(ranked, {}, overshoot);
}

}  // namespace

bool is_clearly_less_error(double error, double other) { return other > kKernelTolerance && error < other / 2; }

Recommendation::Recommendation(const std::deque<Candidate>& all, const Budget& budget) {
  for (const Candidate& one : all) ranked.push_back(&one);
  std::ranges::stable_sort(ranked, {}, [](const Candidate* one) { return one->time().seconds; });
  const Candidates fitting = those_that(ranked, [&](const Candidate& one) { return one.fits(budget); });
  choice = best_of(fitting);
  if (choice == nullptr) {
    closest = closest_of(ranked, budget);
  } else {
    const NetworkJob& job = choice->job;
    runner_up = best_of(those_that(fitting, [&](const Candidate& one) { return one.job.engine != job.engine; }));
    if (runner_up == nullptr)
      runner_up = best_of(those_that(fitting, [&](const Candidate& one) { return &one != choice; }));
  }
  best_framework = best_of(those_that(fitting, &Candidate::is_framework));
  if (best_framework == nullptr) best_framework = closest_of(those_that(ranked, &Candidate::is_framework), budget);
  for (const Candidate* one : those_that(ranked, [](const Candidate& other) { return other.flaw.empty(); })) {
    if (trade_off.empty() || is_clearly_less_error(one->error, trade_off.back()->error)) trade_off.push_back(one);
  }
}

}  // namespace ridge
