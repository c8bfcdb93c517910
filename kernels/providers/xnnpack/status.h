#pragma once

#include <xnnpack.h>

#include "kernels/ops/ops.h"
#include "support/error.h"

namespace ridge::xnnpack {

inline void check(xnn_status status) {
  if (status == xnn_status_out_of_memory) throw std::bad_alloc();
  if (status != xnn_status_success)
    fail<Unsupported>("XNNPACK refuses this problem (status {})", static_cast<int>(status));
}

// Throws Unsupported for a pooling that XNNPACK would compute differently. Not for a global average.
inline void check_pooling(const Pool& pool, const Shape& input) {
  const auto& [y, x] = pool.window;
  if (y.kernel * x.kernel == 1) fail<Unsupported>("XNNPACK has no pooling over one pixel");
  // Its max pooling reads the edge in place of the padding, which a dilated window may not otherwise touch.
  if (y.dilation * x.dilation > 1) fail<Unsupported>("XNNPACK pads dilated pooling differently");
  if (pool.divides_by_padding(input)) fail<Unsupported>("XNNPACK's averages never count padding");
}

}  // namespace ridge::xnnpack
