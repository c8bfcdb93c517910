#pragma once

#include "kernels/core/provider.h"

// Which algorithm, tile and blocks a convolution or a GEMM gets. Depthwise convolution has its own.
namespace ridge::simd {

// Those that a user may ask for.
std::vector<std::string> conv_algorithms();

// The rule's choice first.
std::vector<Variant> conv_variants(const Problem& problem, Index threads, Optimisations optimisations);

// The variant that the request names, or the best of the algorithm that it names, or else the rule's choice.
KernelPtr prepare_conv(const Request& request);

}  // namespace ridge::simd
