#pragma once

#include "kernels/core/provider.h"

// Chooses the algorithm, register tile and cache blocks of a convolution or a GEMM. Depthwise has its own choice.
namespace ridge::simd {

// The algorithms that a user may ask for.
std::vector<std::string> conv_algorithms();

// Ordered by estimated cost, so the first is the default.
std::vector<Variant> conv_variants(const Problem& problem, Index threads, Optimisations optimisations);

// The variant that the request names, or the best variant of the algorithm that it names, or else the default.
KernelPtr prepare_conv(const Request& request);

}  // namespace ridge::simd
