#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "support/clock.h"
#include "tools/ridge/recommend/recommendation.h"

namespace ridge {

struct Omission {
  std::string engine;
  std::string precision;  // empty for all of them
  std::string reason;
  bool failed = false;  // it crashed, hung or gave a wrong answer
};

struct SearchSettings {
  std::vector<NetworkJob> jobs;      // one for each engine and precision, the likely winners first
  std::vector<Index> thread_counts;  // the most first
  Budget budget;
  double seconds;  // after which close candidates get no further rounds
  // The error on the user's data. If it is empty, the error is the distance from f32 on the seeded input.
  std::function<double(const NetworkJob&)> error_on_data;
};

// Looks once at every engine and precision, tries other thread counts for those that are close, and then races the
// closest in rounds. Each measurement is checked and has a fresh worker, as a benchmark's repetition has.
class Search {
 public:
  explicit Search(SearchSettings settings);

  const std::deque<Candidate>& candidates() const { return candidates_; }
  const std::vector<Omission>& omissions() const { return omissions_; }
  Recommendation recommendation() const { return {candidates_, settings_.budget}; }

 private:
  void look_at_each();
  void try_thread_counts();
  void race();
  void complete_percentiles();

  // Adds a repetition. If the engine refuses or fails, that is an omission, and it returns false.
  bool measure(Candidate& candidate, double seconds, Index least_runs, const std::string& stage);
  void measure_again(const Candidate* candidate, double seconds, Index least_runs, const std::string& stage);
  // How far behind a candidate may be at its first look, and still be tried further.
  double first_margin() const;
  bool is_beaten(const Candidate& candidate, double margin, bool by_as_accurate) const;
  Candidates still_in_the_race(int round) const;

  SearchSettings settings_;
  std::deque<Candidate> candidates_;
  std::vector<Omission> omissions_;
  Stopwatch stopwatch_;
  bool has_shown_a_result_ = false;
};

}  // namespace ridge
