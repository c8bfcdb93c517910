#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// The matrix products of a language model, with what comes just before and after them. The rows of x, which is
// [tokens, k], are multiplied by one or more matrices of [columns, k], transposed, and the results lie side by side.
//
// The inputs are x, the matrices, and then whichever of these it has: a bias for each matrix, the scale of the norm as
// [1, k], and the residual. All but x and the residual are constants.
struct Projection {
  static constexpr std::string_view kName = "projection";
  static constexpr bool kComposite = true;
  Index matrices = 1;
  bool has_biases = false;
  bool normalizes = false;  // whether an RmsNorm of x comes first
  float epsilon = 0;
  bool gated = false;  // whether its two results become swish(first) * second
  bool adds_residual = false;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  Index macs(Shapes inputs, const Shape& output) const;
  std::optional<Term> decompose(Terms inputs) const;

  // Positions among the inputs.
  static std::size_t matrix_input(Index matrix) { return 1 + matrix; }
  std::size_t bias_input(Index matrix) const { return 1 + matrices + matrix; }
  std::size_t scale_input() const { return bias_input(has_biases ? matrices : 0); }
  std::size_t residual_input() const { return scale_input() + (normalizes ? 1 : 0); }
};

// The rows of a constant table of [vocabulary, features] that a vector of token numbers names. It is a Gather whose
// table a kernel may keep as it keeps a Projection's matrix, and share with that.
struct Embedding {
  static constexpr std::string_view kName = "embedding";
  static constexpr bool kComposite = true;
  static constexpr std::size_t kIndexInput = 1;

  static Shape output_shape(Shapes inputs);
  static std::string attributes() { return ""; }
  static DataType output_type(Types inputs);
  static std::optional<Term> decompose(Terms inputs);
};

}  // namespace ridge
