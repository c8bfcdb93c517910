#pragma once

#include <vector>

#include "models/formats/onnx/protobuf.h"

namespace ridge::onnx_format {

// The file's inputs, with what their use shows and ONNX has no mark for: which images are channels-last, and which
// inputs have the batch on their second axis.
std::vector<ModelInput> inputs_with_layouts(const File& file);

}  // namespace ridge::onnx_format
