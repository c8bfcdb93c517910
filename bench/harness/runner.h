#pragma once

#include <map>
#include <memory>
#include <set>
#include <utility>

#include "bench/harness/noise.h"
#include "bench/harness/run_context.h"
#include "bench/harness/standings.h"
#include "support/cli/console.h"

namespace ridge {

// Google Benchmark calls a row with more and more iterations until it has enough, and then with that many for each
// further repetition. Each repetition has a PreparedRow of its own. Only one exists at a time, so no row runs beside
// another's threads or memory.
class Runner {
 public:
  // `repetitions` is that of all the rows together. If it `warms_up`, Google Benchmark runs each row once more first.
  Runner(Standings& standings, RunContext& context, Index repetitions, bool warms_up, double cooling_seconds)
      : standings_(standings),
        context_(context),
        warms_up_(warms_up),
        cooling_seconds_(cooling_seconds),
        pace_(repetitions) {}

  void run(const Row& row, benchmark::State& state);
  Noise finish();
  bool any_failed() const { return any_failed_; }

 private:
  void try_to_measure(const Row& row, benchmark::State& state);
  void start_repetition(const Row& row, bool again);
  void show(const std::string& activity);
  void warn_if_crowded(const Row& row);

  Standings& standings_;
  RunContext& context_;
  bool warms_up_;
  double cooling_seconds_;
  std::set<const Row*> warm_;
  const Row* current_ = nullptr;
  std::unique_ptr<PreparedRow> prepared_;
  std::map<const Row*, Index> iterations_;  // of the last call
  NoiseWatch noise_;
  std::set<std::pair<Index, Index>> crowded_;
  bool any_failed_ = false;

  Pace pace_;
  Stopwatch stopwatch_;
  Index started_ = 0;  // repetitions
  const Row* last_timed_ = nullptr;
  std::string leader_so_far_;  // these two are of that row's race
  std::string results_so_far_;
  bool has_shown_a_result_ = false;
};

}  // namespace ridge
