#pragma once

#include <string>

#include "models/formats/common/nearest_resize.h"

namespace ridge::onnx_format {

// ONNX Runtime's nearest-neighbour indices for a Resize to given sizes, by its coordinate_transformation_mode and its
// nearest_mode.
NearestRule onnxruntime_nearest_rule(const std::string& coordinates, const std::string& rounding);

}  // namespace ridge::onnx_format
