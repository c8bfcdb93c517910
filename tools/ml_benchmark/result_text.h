#pragma once

#include "bench/harness/reporter.h"
#include "tools/ml_benchmark/options.h"

// The three parts of what is printed and saved.
namespace ridge::ml_benchmark {

std::string describe_machine_and_options(const Options& options);
// Weights and MACs for each layer that has any, and in all.
std::string describe_layers(const Model& model);
std::string describe_run(const Run& run);

}  // namespace ridge::ml_benchmark
