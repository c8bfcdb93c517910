#pragma once

#include "models/formats/common/format.h"

// The namespace `onnx` belongs to ONNX's own schema.
namespace ridge::onnx_format {

Format format();

}  // namespace ridge::onnx_format
