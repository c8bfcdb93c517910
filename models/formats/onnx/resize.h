#pragma once

#include <string>

#include "models/formats/common/picks.h"

namespace ridge::onnx_format {

// ONNX Runtime's pick for a Resize to given sizes, by its coordinate_transformation_mode and its nearest_mode.
PickRule runtime_pick(const std::string& coordinates, const std::string& rounding);

}  // namespace ridge::onnx_format
