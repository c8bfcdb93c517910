#pragma once

#include <memory>
#include <optional>
#include <span>

#include "kernels/core/kernel.h"
#include "kernels/providers/simd/elementwise/post_ops.h"
#include "kernels/providers/simd/gemm/tile.h"

namespace ridge::simd::quantized {

// A Conv or a Gemm in low precision. One from int8 to f32 can also do the work of a layer in dynamic int8.
class WeightedKernel : public Kernel {
 public:
  // Changes the input's encoding for the runs that follow. The kernel must have been prepared for a scale of 1.
  virtual void set_input(float scale, int zero) = 0;

  // Has it apply the post-ops of another problem with the same output, and so expect their operands among its inputs.
  void adopt_post_ops(const Problem& problem) { post_ops_.emplace(problem); }

 protected:
  bool has_post_ops() const { return post_ops_ && !post_ops_->empty(); }
  void apply_post_ops(const ExtraPostOps::Rows& rows, Range columns) const {
    if (post_ops_) post_ops_->apply(binding_, rows, columns);
  }
  static Range columns_of(std::span<const Panel> band) {
    return {band.front().column, band.back().column + band.back().width};
  }

 private:
  std::optional<ExtraPostOps> post_ops_;
};

using WeightedKernelPtr = std::unique_ptr<WeightedKernel>;

}  // namespace ridge::simd::quantized
