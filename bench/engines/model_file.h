#pragma once

#include <optional>
#include <set>
#include <string>

#include "models/core/model.h"

namespace ridge {

// A precision as a user asks for it. Empty is "file": whatever the model's file holds.
using AskedPrecision = std::optional<Precision>;
inline constexpr const char* kFilePrecision = "file";
inline constexpr const char* kPrecisionHelp =
    "f32, f16, bf16, int8, a language model's type such as q4_0, or file: whatever the model's file holds";
// Throws InputError with the nearest name.
AskedPrecision parse_asked_precision(std::string_view name);

// What decides how an engine can run a model's file. It keeps none of the weights.
struct ModelFile {
  ModelFile() = default;
  explicit ModelFile(const Model& model);

  // The precision in which Ridge's own engines can reproduce a run of the file in `wanted`. A quantised file that has
  // no scales for its tensors is read as f32.
  Precision reproducible_precision(Precision wanted) const {
    return has_scales || wanted != Precision::int8 ? wanted : Precision::f32;
  }

  bool is_language_model() const { return language_weights > 0; }

  std::string format;
  Precision precision = Precision::f32;
  bool has_scales = false;  // its own, or those that its layers find as they run, so int8 needs no calibration
  bool is_dynamic = false;  // whether it has layers in dynamic int8
  std::set<std::string> formats_without_its_int8;  // those that lack such layers
  bool fixes_other_sizes = false;
  Index language_weights = 0;  // how many it has, if it is a language model
  std::string rewrite_reason;  // why a framework cannot be given the file itself in any precision; empty if it can
};

}  // namespace ridge
