#pragma once

#include "tools/ab/program.h"
#include "tools/compare/comparison.h"

namespace ridge {

// Samples each row of two programs in pairs, in shuffled rounds, until its interval lies wholly on one side of the
// threshold or it has used `budget_seconds`. Throws InputError if they have no row in common that runs.
Comparison compare_programs(const BenchmarkProgram& before, const BenchmarkProgram& after, const std::string& filter,
                            Gate gate, double budget_seconds);

}  // namespace ridge
