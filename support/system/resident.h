#pragma once

#include "support/numeric/tensor.h"

namespace ridge {

// This process's resident memory in bytes: now, and at its highest.
Index resident_bytes();
Index peak_resident_bytes();

}  // namespace ridge
