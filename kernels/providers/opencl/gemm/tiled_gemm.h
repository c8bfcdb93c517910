#pragma once

#include <memory>
#include <vector>

#include "kernels/providers/opencl/formats.h"
#include "kernels/providers/opencl/gemm/panels.h"
#include "kernels/providers/opencl/launch.h"

namespace ridge::opencl {

// The programs and the launches of a GEMM, which direct convolution, Winograd's algorithm and matmul all come down to.
class TiledGemm {
 public:
  struct Ends {
    Format output;
    Format input;
    Format residual;
    PostOps post_ops = {Index{kIdentity}};
  };
  // Where one group's output and input start, and its first panel of weights.
  using Group = Steps;
  // A buffer without a pixel stride has dense rows.
  struct Buffers {
    Buffer output;
    Buffer input;
    Buffer residual;
    Buffer scratch;
  };

  TiledGemm(Session& session, const GemmShape& shape, Tiling tiling, const Ends& ends,
            const std::vector<Group>& groups);

  // Groups that lie these steps apart, and each have weights of their own.
  static std::vector<Group> regular_groups(const GemmShape& shape, const Tiling& tiling, Index output_step,
                                           Index input_step);

  Index scratch_bytes() const;
  void add_launches(Launches& launches, const Buffers& buffers, const std::vector<Panels>& weights) const;
  // For the panels in `range`, the first of which starts `weights`.
  void add_launches(Launches& launches, const Buffers& buffers, const Buffer& weights, Range range) const;

 private:
  Session& session_;
  GemmShape shape_;
  Tiling tiling_;
  Ends ends_;
  Format weights_;
  std::shared_ptr<Memory> groups_;
  Index last_input_ = 0;  // where the last group's starts
  Program* program_;
  Program* summation_ = nullptr;
};

}  // namespace ridge::opencl
