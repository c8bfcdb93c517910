#pragma once

#include "kernels/providers/simd/quantized/words.h"

// int8 and bf16 GEMM on Intel's matrix unit, AMX. It takes the same staged input (in quads, or in pairs of bf16) and
// the same panels of weights as the microkernel of words.h. The unit's tile registers are called matrices here.
//
// One instruction multiplies sixteen evenly spaced input rows, of up to sixteen words each, by one vector's worth of
// columns. The windows of a convolution are evenly spaced except for a gap at the end of each image row, so the gap is
// multiplied too, and its results are dropped.
namespace ridge::simd {

inline constexpr Index kAmxRows = 16;
inline constexpr Index kAmxWords = 16;

// Whether the CPU has the unit for this format, the system lets us use it, and the instruction set in use is AVX-512.
bool has_amx(WordFormat format, Optimisations optimisations);

// An instruction takes as long for a few rows or words as for sixteen of each. A GEMM of small depth is mostly its
// epilogue, which on AMX has to read the accumulators back from memory.
inline bool suits_amx(Index rows, Index segments, Index segment_words) {
  constexpr Index kLeastWork = 40;
  return segments * segment_words >= kAmxWords &&
         std::min(rows, kAmxRows) * std::min(segment_words, kAmxWords) >= kLeastWork;
}

// The instructions that a segment takes. They all have the same depth, so the segment is padded to a multiple of this.
constexpr Index amx_steps(Index segment_words) { return divide_up(segment_words, kAmxWords); }

// Assigns the rows of a pass to pairs of matrices. It also serves a shorter pass over the first of those rows.
struct AmxRows {
  struct Pair {
    std::array<Index, 2> origins;
    Range rows;
    Index second_row;  // the first row of the second matrix
  };

  // `origins` ascend, mostly by `step`.
  AmxRows(std::span<const Index> origins, Index step);

  // How far past the last row's own input the unit may read.
  Index overreach() const { return (kAmxRows - 1) * step; }

  Index step;
  std::vector<Pair> pairs;
  std::vector<std::uint8_t> slots;  // each row's position among the 2 * kAmxRows of its pair
};

void multiply_on_amx(const WordPass& pass, const AmxRows& rows);

// Multiplies registers only, to measure the peak. Returns the number of arithmetic operations that it did.
Index spin_amx(WordFormat format, Index rounds);

}  // namespace ridge::simd
