#pragma once

#include "kernels/core/provider.h"

namespace ridge::acl {

// The NEON functions of the Arm Compute Library, on channels-last images and on its own threads.
Provider provider();

}  // namespace ridge::acl
