#pragma once

#include <memory>

#include "kernels/types/constant.h"
#include "kernels/types/window.h"
#include "support/numeric/blocks.h"

// Weights in the order in which a matrix-vector product reads them, and hardly larger than in their file.
//
// A panel interleaves the weights of as many outputs, or columns, as two vectors have floats. Each column then has a
// lane, and no sum is ever taken across a vector. A panel of f32, f16 or bf16 is a row of columns for each input.
// One in blocks has these for each block, where every item is a row with one entry for each column:
//
//   the block's scale, in f16, and any minimum
//   for each 32 weights:
//     if the type has group scales, two bytes: a scale and a minimum, or the scales of two groups
//     a 32-bit word for each bit of an integer
//
// Four neighbouring integers, a quad, are the four bytes of a word, as a dot-product instruction takes them. With eight
// bits, word i is quad i. With fewer, word i has the low four bits of quads i and i + 4 in the halves of its bytes, and
// the words after those have the higher bits, quad after quad from the low end of each byte.
namespace ridge::simd::language {

inline constexpr Index kQuadsInRun = 8;
inline constexpr Index kRunLength = 4 * kQuadsInRun;

// Neighbouring panels.
struct Panels {
  const std::byte* first;
  Index count;
  Index depth;
};

class PackedMatrix {
 public:
  // `weights` are [columns, depth]. Whoever asks for the same ones again, as tied embeddings do, shares the result.
  static std::shared_ptr<const PackedMatrix> of(const Constant& weights);
  explicit PackedMatrix(const Constant& weights);

  static Index panel_width();
  static Index bytes_of(const Constant& weights);

  Panels panels(Range range) const { return {memory_.get() + range.begin * panel_bytes_, range.size(), depth_}; }

 private:
  Constant weights_;
  Index depth_;
  Index panel_bytes_;
  std::shared_ptr<std::byte> memory_;
};

}  // namespace ridge::simd::language
