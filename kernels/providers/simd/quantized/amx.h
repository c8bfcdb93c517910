#pragma once

#include "kernels/providers/simd/quantized/words.h"

// Products of quads on Intel's matrix unit, from the same staged lines and panels as the tile of words.h.
//
// One instruction multiplies sixteen evenly spaced rows by up to sixteen words of a vector's columns. The windows of a
// convolution are evenly spaced but for a gap at the end of each line, so the gap is multiplied too, and dropped.
namespace ridge::simd {

inline constexpr Index kAmxRows = 16;
inline constexpr Index kAmxWords = 16;

// Whether the CPU has the unit, the system lets us use it, and the instruction set in use is AVX-512.
bool has_amx(Optimisations optimisations);

// An instruction takes as long for a few rows or words as for sixteen of each. A shallow product is mostly its
// epilogue, which here has to fetch the sums from memory.
inline bool suits_amx(Index rows, Index segments, Index segment_words) {
  constexpr Index kLeastWork = 40;
  return segments * segment_words >= kAmxWords &&
         std::min(rows, kAmxRows) * std::min(segment_words, kAmxWords) >= kLeastWork;
}

// A segment is taken in equal steps, so it is padded to a whole number of them.
constexpr Index amx_steps(Index segment_words) { return divide_up(segment_words, kAmxWords); }

// The rows of a pass, dealt into pairs of matrices. It also serves a pass of only the first of those rows.
struct AmxRows {
  struct Pair {
    std::array<Index, 2> origins;
    Range rows;
    Index second_row;  // the first in the second matrix
  };

  // `origins` ascend, mostly by `step`.
  AmxRows(std::span<const Index> origins, Index step);

  // How far past the last row's own input the unit may read.
  Index overreach() const { return (kAmxRows - 1) * step; }

  Index step;
  std::vector<Pair> pairs;
  std::vector<std::uint8_t> slots;  // of each row, in its pair
};

void multiply_on_amx(const WordPass& pass, const AmxRows& rows);

// Multiplies registers, for the ceiling. Returns the operations done.
Index spin_amx(Index rounds);

}  // namespace ridge::simd
