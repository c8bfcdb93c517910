#pragma once

#include "models/formats/common/format.h"

// These are defined in writer/.
namespace ridge::onnx_format {

// One file, of operator set 17, or of the first later one that has all its operators. Ports keep their types, unless
// they are quantised, and every real tensor between them is f32.
Written write(const Graph& graph, const Path& name);

// Attention and rotary embedding are written spelled out, as exporters do. Of the frameworks that read these files, TVM
// has neither operator, OpenCV fails on the second, and none runs the first faster.
bool keeps_whole(const Graph& graph, const Node& node);

}  // namespace ridge::onnx_format
