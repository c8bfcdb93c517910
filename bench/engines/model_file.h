#pragma once

#include <optional>
#include <string>

#include "models/core/model.h"

namespace ridge {

// A precision as a user asks for it. Empty is "file": whatever the model's file holds.
using AskedPrecision = std::optional<Precision>;
inline constexpr const char* kFilePrecision = "file";
inline constexpr const char* kPrecisionHelp = "f32, f16, int8, or file: whatever the model's file holds";
// Throws InputError with the nearest name.
AskedPrecision parse_asked_precision(std::string_view name);

// What decides how an engine can run a model's file. It keeps none of the weights.
struct ModelFile {
  ModelFile() = default;
  explicit ModelFile(const Model& model);

  // How near Ridge's own engines come to running the file in a precision. Without scales for its tensors, a quantised
  // file is read as f32.
  Precision repeatable(Precision wanted) const {
    return has_scales || wanted != Precision::int8 ? wanted : Precision::f32;
  }

  std::string format;
  Precision precision = Precision::f32;
  bool has_scales = false;
  bool fixes_other_sizes = false;
  std::string difference;  // why the file would not be the same work at any precision; empty if it would
};

}  // namespace ridge
