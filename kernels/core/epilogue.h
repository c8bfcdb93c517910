#pragma once

#include <algorithm>
#include <vector>

#include "kernels/ops/elementwise/activation.h"
#include "kernels/ops/elementwise/unary.h"

namespace ridge {

// One step that a kernel applies to its result before storing it. An add or a multiply takes one more input of the
// problem, which is broadcast to the output: a residual, a gate, or a bias or a scale for each channel.
struct PostOp {
  enum Kind { activate, add, multiply, apply };
  Kind kind = activate;
  Activation activation;
  Unary function;  // what `apply` applies, such as GELU

  bool has_operand() const { return kind == add || kind == multiply; }
};

// The post-ops, in order. Their operands are the last inputs, in the same order. After them, the result is requantised
// to the output's encoding.
using Epilogue = std::vector<PostOp>;

inline constexpr std::size_t kMaxPostOps = 6;

inline std::size_t operand_count(const Epilogue& epilogue) {
  return std::ranges::count_if(epilogue, &PostOp::has_operand);
}

// The post-ops that kernels apply in registers, as the start of an epilogue: activation(result + residual).
struct BasicEpilogue {
  bool residual = false;  // the second input, of the output's shape
  Activation activation;

  Epilogue list() const {
    Epilogue post_ops;
    if (residual) post_ops.push_back({PostOp::add});
    if (activation.kind != Activation::none) post_ops.push_back({PostOp::activate, activation});
    return post_ops;
  }
};

}  // namespace ridge
