#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/engines/framework.h"
#include "bench/engines/model_file.h"
#include "graphs/precision/quantizer.h"
#include "kernels/core/provider.h"
#include "models/core/model.h"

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
  // Whether it runs any model in this precision.
  bool has(Precision precision) const;
  // Whether it is a framework that runs this very file, in this precision.
  bool takes(const ModelFile& file, Precision precision) const;
  // The one that was asked for; or else the file's, and f32 if the engine lacks that.
  Precision precision_for(const ModelFile& file, AskedPrecision asked) const;
  // Throws Unsupported if it is not available, or lacks the precision for this file.
  void require(Precision precision, const ModelFile& file = {}) const;
  std::vector<std::string> worker_command() const;

  // Those that the files which Ridge writes for it must follow.
  IntegerRules integer_rules(Precision precision) const;
  // A user's own file has no more outputs than it has.
  bool gives_logits(const ModelFile& file, Precision precision) const {
    return framework == nullptr || (precision != Precision::f32 && !takes(file, precision));
  }
  // The model as it is to be run. A framework makes its own f16.
  Model prepared(Model model, Precision precision, const Ranges& ranges) const;
};

inline bool races(const Engine& engine) { return engine.provider == nullptr || engine.provider->races; }

// A row for each provider, auto, then the frameworks.
const std::vector<Engine>& engines();

}  // namespace ridge
