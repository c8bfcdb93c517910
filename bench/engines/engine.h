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
  const Provider* provider = nullptr;
  const Framework* framework = nullptr;
  bool uses_tuning_records = false;

  // Empty if the engine is not here. For a framework in the user's own Python, the first call starts that.
  std::optional<std::string> version() const;
  bool available() const { return version().has_value(); }
  bool has_own_python() const;
  // Whether it runs any model in this precision.
  bool has(Precision precision) const;
  bool runs_language_models() const { return provider != nullptr || framework->has_language_models(); }
  // Whether it is a framework that runs this file unconverted, in this precision.
  bool runs_file_as_it_is(const ModelFile& file, Precision precision) const;
  // The precision that was asked for, if any. Otherwise the file's, or f32 if the engine lacks that.
  Precision precision_for(const ModelFile& file, AskedPrecision asked) const;
  // Throws Unsupported if it is not available, or lacks the precision for this file.
  void require(Precision precision, const ModelFile& file = {}) const;
  std::vector<std::string> worker_command() const;

  // The limits on int8 quantisation that a model must follow for this engine to run it.
  IntegerRules integer_rules(Precision precision) const;
  // Whether the logits of a final softmax can be added to the outputs. They cannot be added to a user's own file.
  bool gives_logits(const ModelFile& file, Precision precision) const {
    return framework == nullptr || (precision != Precision::f32 && !runs_file_as_it_is(file, precision));
  }
  // The model in the precision of the run. A framework gets f32 for 16 bits, and converts that itself.
  Model prepared(Model model, Precision precision, const Ranges& ranges) const;
};

// One that lacks its module in the user's own Python is a part, so that its rows say so.
inline bool is_part_of_all(const Engine& engine) {
  return engine.has_own_python() || (engine.available() && (engine.provider == nullptr || engine.provider->races));
}

// A row for each provider, auto, then the frameworks.
const std::vector<Engine>& engines();

// The names of the engines that follow tuning records, for a message.
std::string tunable_engines_text();

}  // namespace ridge
