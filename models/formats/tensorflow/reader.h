#pragma once

#include "models/formats/common/format.h"

namespace ridge::tensorflow {

Format format();

}  // namespace ridge::tensorflow
