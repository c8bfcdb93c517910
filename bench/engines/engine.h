#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/engines/framework.h"
#include "graphs/precision/quantizer.h"
#include "kernels/provider.h"
#include "models/model.h"

namespace ridge {

// Something that runs a whole network, in a worker process: a provider, auto, or a framework. auto is simd,
// but for the layers that have tuning records.
struct Engine {
  std::string name;
  std::optional<std::string> version;  // empty if the engine is not here
  const Provider* provider = nullptr;
  const Framework* framework = nullptr;
  bool follows_records = false;  // those of the tuner

  bool available() const { return version.has_value(); }
  // Throws Unsupported if it is not available, or lacks the precision.
  void require(Precision precision) const;
  std::vector<std::string> worker_command() const;

  // Those that its files must follow.
  IntegerRules integer_rules(Precision precision) const;
  // In f32 a framework may be given the user's own file, which has no more outputs than it has.
  bool gives_logits(Precision precision) const { return framework == nullptr || precision != Precision::f32; }
  // The model as it is to be run. A framework makes its own f16.
  Model prepared(Model model, Precision precision, const Ranges& ranges) const;
};

inline bool races(const Engine& engine) { return engine.provider == nullptr || engine.provider->races; }

// A row for each provider, auto, then the frameworks.
const std::vector<Engine>& engines();

}  // namespace ridge
