#pragma once

#include "models/formats/common/format.h"

namespace ridge::caffe2 {

// A predict_net and its init_net. A name without an extension is their folder.
Written write(const Graph& graph, const Path& name);

}  // namespace ridge::caffe2
