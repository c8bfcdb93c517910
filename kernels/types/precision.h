#pragma once

#include <string_view>
#include <vector>

#include "support/numeric/data_type.h"

namespace ridge {

// The mode of a run, as --precision names it, from the most precise to the least. Up to int8 it is a policy on the real
// tensors of a graph, which in_precision applies. From then on each tensor has its own type.
//
// The rest store only weights, in blocks. Those that end in _m or _s are llama.cpp's mixes of several types.
enum class Precision {
  f32,
  f16,
  bf16,
  int8,
  q8_0,
  q6_k,
  q5_k_m,
  q5_k_s,
  q5_k,
  q5_1,
  q5_0,
  q4_k_m,
  q4_k_s,
  q4_k,
  q4_1,
  q4_0
};

std::string_view precision_name(Precision precision);
Precision parse_precision(std::string_view name);
bool is_precision_name(std::string_view name);

// Whether it is f16 or bf16, which differ only in how they round.
inline bool is_16_bit(Precision precision) { return precision == Precision::f16 || precision == Precision::bf16; }
inline bool is_in_blocks(Precision precision) { return precision > Precision::int8; }
std::vector<Precision> block_precisions();
// The precision of its multiplications, and so of the peak that it is set against.
inline Precision arithmetic_of(Precision precision) { return is_in_blocks(precision) ? Precision::int8 : precision; }

// The type in which the policy stores a real tensor or, in blocks, most weights.
DataType storage_type(Precision precision);
// The policy that stores tensors in this type alone. It is f32 for a type that none does, such as an integer.
Precision precision_of(DataType type);

}  // namespace ridge
