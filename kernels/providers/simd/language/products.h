#pragma once

#include "kernels/providers/simd/language/packed_matrix.h"

// The arithmetic on a PackedMatrix. For weights in blocks, a token's values are first quantised to 8 bits in groups as
// long as the weights', so that each group is one integer dot product.
namespace ridge::simd::language {

// Where the sums of some panels go. The pointers are to the first row's first column.
struct Results {
  float* output;
  Index stride;  // of the output and of the residual
  Index rows;
  Index columns;
  const float* bias;      // these two may be null
  const float* residual;  // which may be the output
  bool gates;             // whether the output holds a gate, by whose swish the sums are multiplied
};

// The functions for one type of weights.
struct Products {
  Index group;        // how many values of a token share a scale, or 1 where they stay f32
  Index token_bytes;  // of each group
  void (*quantize)(const float* values, Index groups, std::byte* to);  // null where they stay f32

  // For one token, straight from the packed weights. It is bound by the speed of memory.
  void (*multiply_token)(const Panels& panels, const std::byte* token, const Results& results);

  // For many, the panels are first widened to whole bytes and f32 scales, in the cache. A tile is some tokens, one
  // after another, by all those panels.
  Index wide_bytes;  // of each group of a panel
  void (*widen)(const Panels& panels, std::byte* wide);
  Index tile_rows;
  void (*multiply_tile)(const Panels& wide, const std::byte* tokens, const Results& results);

  // Dequantises the weights of one column of a panel.
  void (*read_column)(const Panels& panel, Index column, float* to);
};

Products products_of(DataType weights, bool uses_dot_products);

// An RmsNorm of one row.
void normalize_token(const float* values, Index count, const float* scale, float epsilon, float* to);

}  // namespace ridge::simd::language
