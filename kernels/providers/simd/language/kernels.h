#pragma once

#include "kernels/core/kernel.h"

// The kernels of language models. Each computes only the rows that a run uses, so one plan serves every length.
namespace ridge::simd::language {

KernelPtr prepare(const Embedding& embedding, const Request& request);
KernelPtr prepare(const Projection& projection, const Request& request);
KernelPtr prepare(const CachedAttention& attention, const Request& request);
KernelPtr prepare(const LastToken& last, const Request& request);

// A Gemm whose precision is a type with blocks.
KernelPtr prepare_gemm_in_blocks(const Request& request);

}  // namespace ridge::simd::language
