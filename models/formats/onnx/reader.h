#pragma once

#include "models/model.h"

// The namespace `onnx` belongs to ONNX's own schema.
namespace ridge::onnx_format {

bool recognises(std::string_view head);
Model read(const Path& path, const ModelOptions& options);

}  // namespace ridge::onnx_format
