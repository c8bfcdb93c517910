#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "kernels/providers/opencl/gemm/tiling.h"
#include "kernels/providers/opencl/launch.h"

namespace ridge::opencl {

// Winograd's algorithm in three launches: a transform of the input's tiles, a GEMM for each point of a tile, and a
// transform back. What passes between them is in f32, in any precision. So that this stays small, a large layer
// takes its tiles in several rounds.
class Winograd {
 public:
  // Empty unless `algorithm` is one of kAlgorithms that suits the convolution.
  static std::optional<Winograd> of(const GemmShape& conv, std::string_view algorithm, const KernelVariant& variant,
                                    const DeviceInfo& device);

  const GemmShape& gemm() const { return gemm_; }  // of one round
  double cost(const Tiling& tiling, const Costs& costs) const;
  KernelPlan plan(const Request& request, const KernelVariant& variant, const Tiling& tiling) const;

 private:
  Winograd(const GemmShape& conv, std::array<Index, 2> points, Index most_bytes);

  Index outputs(int axis) const { return points_[axis] - conv_.window[axis].kernel + 1; }
  Index tiles(int axis) const { return divide_up(axis == 0 ? conv_.out.height : conv_.out.width, outputs(axis)); }
  Index all_tiles() const { return conv_.in.batch * tiles(0) * tiles(1); }
  Index rounds() const { return divide_up(all_tiles(), gemm_.rows()); }
  Index point_step(Index channels) const;
  Index transformed_floats(Index channels) const { return gemm_.groups * point_step(channels); }
  Constant transformed_weights(const Constant& weights) const;

  GemmShape conv_;
  std::array<Index, 2> points_;
  GemmShape gemm_;
};

}  // namespace ridge::opencl
