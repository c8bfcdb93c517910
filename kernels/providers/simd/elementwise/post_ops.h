#pragma once

#include <optional>
#include <vector>

#include "kernels/core/kernel.h"

namespace ridge::simd {

// The post-ops of a Conv or a Gemm, plain or dynamic, that follow its basic epilogue. A kernel applies them in place to
// each finished block of its output, while that is still in the cache. They read their operands after the output has
// been written, so none of those may be the kernel's KernelTraits::in_place. The basic epilogue's residual still may.
class ExtraPostOps {
 public:
  // Evenly spaced rows of a Gemm's output, or pixels of a Conv's.
  struct Rows {
    Index first;
    Index count;
    Index step = 1;
  };

  static bool can_fuse(const Problem& problem);

  explicit ExtraPostOps(const Problem& problem);

  bool empty() const { return passes_.empty(); }
  void apply(const Binding& buffers, const Rows& rows, Range columns) const;
  // For an output that is not where `buffers` has it. `output` is the first of the rows, at its column 0.
  void apply(const Binding& buffers, const Rows& rows, Range columns, float* output, Index output_stride) const;

 private:
  // One pass over the block: an add or a multiply, if it has an operand, and then an activation. Or else a function.
  struct Pass {
    std::optional<std::size_t> operand;
    Binary::Kind kind = Binary::add;
    Activation activation;
    std::optional<Unary> function;
  };

  Index row_stride(const Buffer& buffer) const { return row_length_ > 0 ? row_length_ : buffer.pixel_stride; }

  std::vector<Pass> passes_;
  Index row_length_;  // of a Gemm, or else 0
};

}  // namespace ridge::simd
