#include "tools/ridge/recommend/candidate.h"

#include <fmt/core.h>

#include <algorithm>

#include "bench/harness/choices.h"
#include "support/cli/table.h"
#include "support/text.h"

namespace ridge {

std::string Candidate::engine_name() const { return job.engine->name + name_segments({.device = job.choices.device}); }

std::string Candidate::name() const {
  return fmt::format("{} in {} on {}", engine_name(), precision_name(job.precision), counted(job.threads, "thread"));
}

double Candidate::fastest_seconds() const { return std::ranges::min(latencies); }

std::string Candidate::why_unfit(const Budget& budget) const {
  if (!flaw.empty()) return flaw;
  if (budget.error && !(error <= *budget.error)) {
    return fmt::format("its error is {:.2g}, and --max-error is {:g}", error, *budget.error);
  }
  if (budget.megabytes && megabytes > *budget.megabytes) {
    return fmt::format("it takes {:.1f} MB, and --max-memory is {:g}", megabytes, *budget.megabytes);
  }
  const double slow = p99_seconds().value_or(std::ranges::max(latencies));
  if (!budget.seconds || slow <= *budget.seconds) return "";
  return fmt::format("its {} is {}, and --latency is {}", p99_seconds() ? "p99" : "slowest run", format_seconds(slow),
                     format_seconds(*budget.seconds));
}

bool Candidate::may_fit(const Budget& budget) const {
  return fits({std::nullopt, budget.error, budget.megabytes}) &&
         (!budget.seconds || fastest_seconds() <= *budget.seconds);
}

}  // namespace ridge
