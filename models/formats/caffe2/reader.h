#pragma once

#include "models/formats/common/format.h"

namespace ridge::caffe2 {

Format format();

}  // namespace ridge::caffe2
