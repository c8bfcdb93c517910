#pragma once

#include "kernels/providers/simd/quantized/outputs.h"

// The microkernel of int8 and f16 products: six rows by two vectors, summed in registers.
//
// Inputs are first staged as 32-bit words. A step broadcasts one word of each row and multiplies it by a word for each
// column. No step can saturate: AVX2's product of bytes would, so without a dot-product instruction they are widened.
namespace ridge::simd {

enum class Words {
  pairs,       // two int16 of input and of weights
  dot_pairs,   // the same, by a dot-product instruction
  byte_pairs,  // pairs with weights held as int8, for few rows, where reading the weights sets the pace
  quads,       // four bytes of input, with quad_offset(), and four int8 of weights
  halves,      // one f32 of input and an f16 weight
  half_sums,   // one f16 of each, multiplied and summed in f16 over short runs
};

inline constexpr Index kWordBytes = 4;
inline constexpr int kWordTileRows = 6;
inline constexpr int kWordTileVectors = 2;

constexpr bool is_real(Words words) { return words == Words::halves || words == Words::half_sums; }
// The steps of the depth in a word.
constexpr Index word_depth(Words words) { return words == Words::quads ? 4 : (is_real(words) ? 1 : 2); }
constexpr Index input_word_bytes(Words words) { return words == Words::half_sums ? 2 : kWordBytes; }
// What a column's weights for a word take.
constexpr Index weight_word_bytes(Words words) { return words == Words::byte_pairs || is_real(words) ? 2 : 4; }

// Some rows against some panels. Offsets into the input, and the panels' too, are in bytes.
struct WordPass {
  Words words;
  const std::byte* input;
  std::span<const Index> origins;   // of each row
  std::span<const Index> segments;  // where each run of adjacent words starts, from a row's origin
  Index segment_words;
  std::span<const Panel> panels;
  const std::byte* weights;  // the panels, one after another
  // Without starts, `data` gets the bare sums, by packed column.
  Outputs outputs;
};

// Whether the instruction set in use has them for quads.
bool has_dot_products(Optimisations optimisations);
int quad_offset();
Words quickest_pairs(Optimisations optimisations);
Words quickest_halves();

void multiply_words(const WordPass& pass);

// Stages `runs` runs of `count` values, which start `stride` values apart, end to end.
void stage_words(Words words, const void* from, Index runs, Index stride, Index count, std::byte* to);

}  // namespace ridge::simd
