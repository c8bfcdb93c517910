#pragma once

#include "kernels/core/provider.h"

// Which algorithm, tile and blocks a convolution or a GEMM gets. Depthwise convolution has its own.
namespace ridge::simd {

// Those that a user may ask for.
std::vector<std::string> product_algorithms();

// The rule's choice first.
std::vector<Variant> product_variants(const Problem& problem, Index threads);

// The variant that the request names, or the best of the algorithm that it names, or else the rule's choice.
KernelPtr prepare_product(const Request& request);

}  // namespace ridge::simd
