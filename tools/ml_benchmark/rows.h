#pragma once

#include "bench/harness/harness.h"
#include "tools/ml_benchmark/options.h"

namespace ridge::ml_benchmark {

struct Sweep {
  std::vector<Row> rows;
  Model model;  // for one item, at the size of the last row
};

// Fetches the model, and makes the rows of the bench type. Throws InputError if the model does not load.
Sweep make_sweep(const Options& options);

}  // namespace ridge::ml_benchmark
