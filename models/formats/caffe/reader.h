#pragma once

#include "models/formats/common/format.h"

namespace ridge::caffe {

Format format();

}  // namespace ridge::caffe
