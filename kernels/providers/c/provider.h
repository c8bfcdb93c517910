#pragma once

#include "kernels/core/provider.h"

namespace ridge::c {

// The plain C99 kernels of src/, which 'ridge compile' ships. They use one thread. Images are channels-last.
Provider provider();

}  // namespace ridge::c
