#pragma once

#include "models/formats/common/format.h"

namespace ridge::nnef {

Format format();

}  // namespace ridge::nnef
