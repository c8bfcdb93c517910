#pragma once

#include <deque>
#include <vector>

#include "tools/ridge/recommend/candidate.h"

namespace ridge {

using Candidates = std::vector<const Candidate*>;

// The candidates as they stand. Any of the pointers may be null.
struct Recommendation {
  Recommendation(const std::deque<Candidate>& all, const Budget& budget);

  Candidates ranked;                          // the fastest first
  const Candidate* choice = nullptr;          // the fastest that fits, unless a better one is as fast
  const Candidate* runner_up = nullptr;       // the same among the other engines, or else among all the others
  const Candidate* best_framework = nullptr;  // the same among the frameworks, or else the one that comes closest
  const Candidate* closest = nullptr;         // to fitting, where nothing does
  Candidates trade_off;                       // those that no other beats in both time and error
};

// Errors that differ by less are alike: those of two engines in one precision, or of any in f32.
bool is_clearly_less_error(double error, double other);

}  // namespace ridge
