#pragma once

#include "kernels/providers/simd/quantized/octets.h"
#include "kernels/providers/simd/quantized/outputs.h"

// The microkernel of int8, f16 and bf16 GEMM. Its register tile is up to six rows by two vectors of accumulators. Rows,
// segments and panels are as in gemm/tile.h.
//
// It reads its input in words. A word is what one lane multiplies in one step, usually 32 bits: four bytes (a quad),
// two int16 or bf16 (a pair) or one f32. So the caller first copies its input into a buffer of words, which is called
// staging. A step of the microkernel broadcasts one word of each row and multiplies it by a word of weights for each
// column.
//
// No step can saturate. AVX2's multiplication of bytes might, so without a dot-product instruction the bytes are
// extended to int16, unless the weights are small (octets.h).
namespace ridge::simd {

// What a word of input and a word of weights hold.
enum class WordFormat {
  pairs,           // two int16 of input and of weights
  dot_pairs,       // the same, by a dot-product instruction
  byte_pairs,      // pairs with weights stored as int8, for GEMMs of few rows, which are memory-bound
  quads,           // four bytes of input, with quad_offset(), and four int8 of weights
  f16_weights,     // one f32 of input and an f16 weight
  f16_arithmetic,  // one f16 of each (a word of only 16 bits), accumulated in f16 over short runs
  bf16_weights,    // one f32 of input and a bf16 weight
  bf16_pairs,      // two bf16 of each, by a dot-product instruction that accumulates in f32
  octets,          // two quads of each (a word of 64 bits), without a dot-product instruction
};

inline constexpr Index kWordBytes = 4;
inline constexpr int kWordTileRows = 6;
inline constexpr int kWordTileVectors = 2;

constexpr bool is_f16(WordFormat format) {
  return format == WordFormat::f16_weights || format == WordFormat::f16_arithmetic;
}
constexpr bool is_bf16(WordFormat format) {
  return format == WordFormat::bf16_weights || format == WordFormat::bf16_pairs;
}
constexpr bool is_float(WordFormat format) { return is_f16(format) || is_bf16(format); }
constexpr bool has_quads(WordFormat format) { return format == WordFormat::quads || format == WordFormat::octets; }

// How many values along the depth (GEMM's K) a word holds.
constexpr Index word_depth(WordFormat format) {
  if (has_quads(format)) return format == WordFormat::octets ? kOctet : 4;
  return is_f16(format) || format == WordFormat::bf16_weights ? 1 : 2;
}
constexpr Index input_word_bytes(WordFormat format) {
  return format == WordFormat::f16_arithmetic ? 2 : std::max(kWordBytes, word_depth(format));
}
// The bytes of one column's weights for one word of input.
constexpr Index weight_word_bytes(WordFormat format) {
  return word_depth(format) * (has_quads(format) || format == WordFormat::byte_pairs ? 1 : 2);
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
  const ExtraOctets* extra_octets;  // for each panel, if the format is octets
};

// Whether the instruction set in use has dot-product instructions for quads: VNNI on x86, or SDOT on Arm.
bool has_dot_products(Optimisations optimisations);
// What staging adds to each int8 input in a quad: 128 where the instruction needs unsigned bytes, and otherwise 0.
int quad_offset();
WordFormat quickest_pairs(Optimisations optimisations);
WordFormat quickest_halves();
// Whether it has dot-product instructions for pairs of bf16: AVX512-BF16's, or BFDOT on Arm.
bool has_bf16_dot_products(Optimisations optimisations);
// Whether it has the instructions for octets, as x86 does.
bool has_octets();

void multiply_words(const WordPass& pass);

// Converts `runs` runs of `count` values, which start `stride` values apart, to words that lie end to end at `to`.
void stage_words(WordFormat format, const void* from, Index runs, Index stride, Index count, std::byte* to);

}  // namespace ridge::simd
