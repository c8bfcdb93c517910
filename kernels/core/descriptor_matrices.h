#pragma once

#include <string>
#include <string_view>

#include "kernels/core/descriptor_entries.h"

// The descriptors of problems on matrices and their rows.
//
// An attention has h heads, kv heads of keys and values (or as many), q queries, k keys, d features, and dv features in
// a value (or as many). Then may come _causal, and _mask for a mask with a value for each key, or _qmask, _hmask or
// _hqmask for one that also differs between queries or heads.
namespace ridge {

std::string spelling(const Gemm& gemm, const Problem& problem);
std::string spelling(const MatMul& matmul, const Problem& problem);
std::string spelling(const Attention& attention, const Problem& problem);
std::string spelling(const LayerNorm& norm, const Problem& problem);
std::string spelling(const Normalize& norm, const Problem& problem);
std::string spelling(const RmsNorm& norm, const Problem& problem);
std::string spelling(const Softmax& softmax, const Problem& problem);

Problem take_gemm(Entries& entries);
Problem take_attention(Entries& entries);
Problem take_matmul(std::string_view& text);  // removes what it reads
// These work along the last axis, unless a softmax is given another.
Problem layer_norm_problem(const Shape& input);
Problem rms_norm_problem(const Shape& input);
Problem take_softmax(Entries& entries, const Shape& input);

}  // namespace ridge
