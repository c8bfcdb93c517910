#include "kernels/providers/simd/common/blocking.h"

#include <algorithm>

#include "support/system/machine.h"

namespace ridge::simd {

Index l2_floats() { return std::clamp(machine().l2_bytes, Index{256} << 10, Index{2} << 20) / kFloatBytes; }

}  // namespace ridge::simd
