#pragma once

#include <string_view>

#include "support/numeric/data_type.h"

namespace ridge {

// The mode of a run, as --precision names it, from the most precise to the least. It is a policy on the real tensors of
// a graph, which in_precision applies. From then on each tensor has its own type.
enum class Precision { f32, f16, bf16, int8 };

std::string_view precision_name(Precision precision);
Precision parse_precision(std::string_view name);

// Whether it is f16 or bf16, which differ only in how they round.
inline bool is_16_bit(Precision precision) { return precision == Precision::f16 || precision == Precision::bf16; }

// The type in which the policy stores a real tensor.
DataType storage_type(Precision precision);
// The policy that stores tensors in this type. It is f32 for a type that none does, such as an integer.
Precision precision_of(DataType type);

}  // namespace ridge
