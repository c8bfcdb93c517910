#pragma once

#include "models/formats/common/format.h"

namespace ridge::onnx_format {

// One file, of operator set 17, or 20 where it needs Gelu or Mish. Ports keep their types, unless they are
// quantised, and every real tensor between them is f32.
Written write(const Graph& graph, const Path& name);

}  // namespace ridge::onnx_format
