#pragma once

#include "models/formats/common/format.h"

namespace ridge::tflite {

Format format();

}  // namespace ridge::tflite
