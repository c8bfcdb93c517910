#pragma once

#include "models/formats/common/format.h"

namespace ridge::ncnn {

// A .param and its .bin.
Written write(const Graph& graph, const Path& name);

}  // namespace ridge::ncnn
