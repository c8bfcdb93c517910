#pragma once

#include "kernels/core/provider.h"

namespace ridge::reference {

// Plain loops that accumulate in double and share no code with a fast path. Every result is checked against them.
Provider provider();

}  // namespace ridge::reference
