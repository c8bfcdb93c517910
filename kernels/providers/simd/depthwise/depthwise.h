#pragma once

#include <vector>

#include "kernels/core/provider.h"
#include "support/system/memory.h"

// Depthwise convolution, which goes through an image either by lines or by planes.
namespace ridge::simd {

// The rule's choice first.
std::vector<Variant> depthwise_variants(const Problem& problem);

// The variant that the request names, or else the rule's choice.
KernelPtr prepare_depthwise(const Request& request);

// For each `width` channels: their bias, then their weights tap by tap.
AlignedMemory pack_depthwise(const Parameters& parameters, Index width);

KernelPtr prepare_depthwise_lines(const Conv& conv, const Request& request);

}  // namespace ridge::simd
