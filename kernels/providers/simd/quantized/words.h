#pragma once

#include "kernels/providers/simd/quantized/outputs.h"

// The microkernel of int8 and f16 GEMM. Its register tile is six rows by two vectors of accumulators. Rows, segments
// and panels are as in gemm/tile.h.
//
// It reads its input in words. A word is the 32 bits that one lane multiplies in one instruction: four bytes (a quad),
// two int16 (a pair) or one f32. So the caller first copies its input into a buffer of words, which is called staging.
// A step of the microkernel broadcasts one word of each row and multiplies it by a word of weights for each column.
//
// No step can saturate. AVX2's multiplication of bytes would, so without a dot-product instruction the bytes are
// extended to int16.
namespace ridge::simd {

// What a word of input and a word of weights hold.
enum class WordFormat {
  pairs,           // two int16 of input and of weights
  dot_pairs,       // the same, by a dot-product instruction
  byte_pairs,      // pairs with weights stored as int8, for GEMMs of few rows, which are memory-bound
  quads,           // four bytes of input, with quad_offset(), and four int8 of weights
  f16_weights,     // one f32 of input and an f16 weight
  f16_arithmetic,  // one f16 of each (a word of only 16 bits), accumulated in f16 over short runs
};

inline constexpr Index kWordBytes = 4;
inline constexpr int kWordTileRows = 6;
inline constexpr int kWordTileVectors = 2;

constexpr bool is_float(WordFormat format) {
  return format == WordFormat::f16_weights || format == WordFormat::f16_arithmetic;
}
// How many values along the depth (GEMM's K) a word holds.
constexpr Index word_depth(WordFormat format) { return format == WordFormat::quads ? 4 : (is_float(format) ? 1 : 2); }
constexpr Index input_word_bytes(WordFormat format) { return format == WordFormat::f16_arithmetic ? 2 : kWordBytes; }
// The bytes of one column's weights for one word of input.
constexpr Index weight_word_bytes(WordFormat format) {
  return format == WordFormat::byte_pairs || is_float(format) ? 2 : 4;
}

// One call of the microkernel's loops: some rows times some panels. Input offsets, the panels' too, are in bytes.
struct WordPass {
  WordFormat format;
  const std::byte* input;
  std::span<const Index> origins;   // where each row starts in the input
  std::span<const Index> segments;  // where each run of adjacent words starts, from a row's origin
  Index segment_words;
  std::span<const Panel> panels;
  const std::byte* weights;  // the panels, one after another
  // If its `compensation` is null, its `data` gets the raw int32 accumulators, by packed column.
  Outputs outputs;
};

// Whether the instruction set in use has dot-product instructions for quads: VNNI on x86, or SDOT on Arm.
bool has_dot_products(Optimisations optimisations);
// What staging adds to each int8 input in a quad: 128 where the instruction needs unsigned bytes, and otherwise 0.
int quad_offset();
WordFormat quickest_pairs(Optimisations optimisations);
WordFormat quickest_halves();

void multiply_words(const WordPass& pass);

// Converts `runs` runs of `count` values, which start `stride` values apart, to words that lie end to end at `to`.
void stage_words(WordFormat format, const void* from, Index runs, Index stride, Index count, std::byte* to);

}  // namespace ridge::simd
