#pragma once

#include "models/formats/common/format.h"

// Darknet's .cfg, with its .weights if there is one. The input is "input", and layer number i makes "layer<i>".
namespace ridge::darknet {

Format format();

}  // namespace ridge::darknet
