#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/core/input_sizes.h"
#include "models/formats/common/format.h"

namespace ridge {

// What a file declares, which can be told even where its reader refuses it.
struct Outline {
  std::vector<ModelInput> inputs;
  std::map<std::string, DataType> input_types;  // for ONNX, whose frameworks cannot all tell them
  std::vector<std::string> outputs;
  Precision precision = Precision::f32;  // as Model::precision
  bool has_random_operators = false;
  Index vocabulary = 0;        // these two are for a language model
  std::string precision_name;  // where Ridge has no such precision, and `precision` only has the same arithmetic
};

// Empty for any format but ONNX, TFLite and GGUF. It opens the files of weights too, and throws InputError if one is
// missing or the model is damaged.
std::optional<Outline> read_outline(const Path& file, const Format& format);

}  // namespace ridge
