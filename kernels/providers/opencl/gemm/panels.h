#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "kernels/core/integer.h"
#include "kernels/providers/opencl/gemm/tiling.h"
#include "kernels/providers/opencl/session.h"

// A GEMM's weights, as cl/common/panels.cl describes them.
namespace ridge::opencl {

// The panels that one buffer holds.
struct Panels {
  Range range;
  std::shared_ptr<Memory> memory;
};

Index panel_bytes(const GemmShape& shape, const Tiling& tiling);

struct IntegerScales {
  const Requantization& requantization;
  int input_zero;
};

// Packs the weights and the bias, in as few buffers as the device allows.
std::vector<Panels> upload_panels(Session& session, const GemmShape& shape, const Tiling& tiling,
                                  const Parameters& parameters, const std::optional<IntegerScales>& scales = {});

}  // namespace ridge::opencl
