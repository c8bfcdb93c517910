#pragma once

#include "models/data/seeded_inputs.h"
#include "tools/compile/backend.h"
#include "tools/compile/platform.h"
#include "tools/compile/ports.h"

// main.c, for the features selftest, benchmark and profile.
namespace ridge::compile {

// What a self-test checks an output against.
struct Expectation {
  enum Rule { distance, probabilities, direction };  // as in shipped/selftest.h
  Tensor values;
  Rule rule = distance;
  float limit = 0;
  std::vector<float> scales;  // what each value's error is divided by; empty for 1
};

// From the reference provider, for the inputs that main.c makes. `source` is the graph before any pass, with its
// integers and booleans.
std::vector<Expectation> expect_outputs(const Graph& source, const Graph& optimised);

struct Harness {
  const Job& job;
  const Platform& platform;
  const Ports& ports;
  std::string benchmark_name;
  std::vector<InputDistribution> distributions;
  std::vector<Expectation> expected;
  std::vector<std::string> counters;
  bool overwrites_inputs;
};

Artifact main_source(const Harness& harness);

}  // namespace ridge::compile
