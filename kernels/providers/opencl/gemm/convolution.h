#pragma once

#include <vector>

#include "kernels/core/provider.h"
#include "kernels/providers/opencl/launch.h"
#include "kernels/providers/opencl/variant.h"

// A Gemm, or a Conv that is not depthwise.
namespace ridge::opencl {

KernelPlan plan_gemm(const Request& request, const KernelVariant& variant);

// Each algorithm with each of its tilings, for a problem in f32. The names lack the variant's own.
std::vector<Variant> list_gemm_variants(const Problem& problem, const KernelVariant& variant, const DeviceInfo& device);

}  // namespace ridge::opencl
