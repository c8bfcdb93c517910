#pragma once

#include <optional>

#include "kernels/providers/simd/winograd/transformed_kernel.h"

namespace ridge::simd {

inline constexpr const char* kStrassen = "strassen";
inline constexpr int kStrassenGemms = 7;

// Empty unless it is a pointwise convolution of one group, whose channels halve into whole cache lines.
std::optional<PointSizes> strassen_sizes(const Problem& problem);

KernelPtr prepare_strassen(const Request& request, BlockSize size);

}  // namespace ridge::simd
