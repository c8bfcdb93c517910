#pragma once

#include <functional>

#include "kernels/providers/opencl/launch.h"
#include "kernels/providers/opencl/variant.h"

namespace ridge::opencl {

// What make_queued_kernel takes for a Conv or a Gemm, so that a larger kernel can have one as a part.
struct GemmWork {
  KernelTraits traits;
  std::function<Launches(const Binding&)> lay_out;
};

GemmWork plan_gemm(const Request& request, const KernelVariant& variant);

}  // namespace ridge::opencl
