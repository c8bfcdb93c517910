#pragma once

#include "models/formats/common/format.h"

namespace ridge::caffe {

// A .prototxt and its .caffemodel, in the layers of Caffe 1.0 alone.
Written write(const Graph& graph, const Path& name);

}  // namespace ridge::caffe
