#pragma once

#include <functional>
#include <set>

#include "graphs/execution/lowering.h"
#include "tools/compile/artifacts.h"
#include "tools/compile/settings.h"

namespace ridge::compile {

// What a backend is given beside the plan.
struct Job {
  std::string model_name;
  std::string prefix;  // of the symbols
  std::set<std::string> features;
  Settings settings;

  bool has(const std::string& feature) const { return features.contains(feature); }
};

// What a backend makes of a plan: an implementation of model.h.
struct Generated {
  Artifacts artifacts;
  std::vector<std::string> sources;  // those of the artifacts that form the library
  std::string cmake;                 // what else the library needs on the host, where it is ${library}
  // In bytes.
  Index ram = 0;
  Index constants = 0;
  std::optional<Index> code;  // where it is known beforehand
  std::vector<Index> step_constants;
  // Each is a function of the model that returns an int, and a counter of its benchmark.
  std::vector<std::string> counters;
};

// How a backend's plan is to be made.
struct Planning {
  Index threads = 1;
  Choices choices;
  PlanRules rules;
};

// A code generator, which turns a plan into source code. Each is defined in NAME_backend.cpp.
struct Backend {
  std::string name;  // also that of the provider whose kernels it ships
  std::string summary;
  std::vector<std::string> features;
  std::vector<std::string> platforms;
  std::vector<Key> own_keys;
  // Throws InputError for a bad value.
  std::function<Planning(const Settings&)> planning;
  std::function<Generated(const Job&, Plan)> generate;
  Index most_weights = Index{500} << 20;  // in f32, they fill the largest file that Ridge reads back

  // `own_keys`, and the keys that every backend has.
  std::vector<Key> keys() const;
};

Backend c_backend();
Backend simd_backend();
Backend opencl_backend();

const std::vector<Backend>& backends();

// The features that -f names, with autotuned if there are records. Throws InputError for one that is unknown, that the
// backend lacks, or that does not go with another.
std::set<std::string> choose_features(const Backend& backend, const std::vector<std::string>& given, bool has_records);

// Every feature, platform and backend, with its keys and their defaults.
std::string describe_backends();

}  // namespace ridge::compile
