#pragma once

#include <vector>

#include "kernels/core/provider.h"
#include "support/system/memory.h"

// Depthwise convolution in f32. It goes through an image either by lines (all channels of one output row at a time) or
// by planes (a few channels of all rows at a time).
namespace ridge::simd {

// The first is the default.
std::vector<Variant> depthwise_variants(const Problem& problem);

// The variant that the request names, or else the default.
KernelPtr prepare_depthwise(const Request& request);

// For each `width` channels: their bias, then their weights tap by tap.
AlignedMemory pack_depthwise(const Parameters& parameters, Index width);

KernelPtr prepare_depthwise_lines(const Conv& conv, const Request& request);

}  // namespace ridge::simd
