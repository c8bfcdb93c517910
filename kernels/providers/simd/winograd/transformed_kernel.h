#pragma once

#include <vector>

#include "kernels/providers/simd/common/blocking.h"
#include "kernels/providers/simd/elementwise/post_ops.h"
#include "kernels/providers/simd/gemm/panels.h"
#include "kernels/providers/simd/winograd/transformed_tiles.h"

namespace ridge::simd {

// The sizes of a convolution that is computed as one GEMM for each point, with a row for each patch of the image.
struct PointSizes {
  Index patches;
  Index points;
  Index inputs;  // the channels of a slot
  Index outputs;
  Index groups;
};

// The loop nest that Winograd's and Strassen's algorithms share. It takes a block of patches at a time:
//
//   transform the inputs    into a transformed tile for each patch
//   multiply                the block's transformed tiles by the weights, one GEMM for each point
//   transform the outputs   with the basic epilogue, and then any extra post-ops
//
// Where there are enough blocks, each thread takes its own, and a point's GEMM writes over the slot of the point
// before, which is no longer needed and still in cache. Otherwise threads share each step, and so divide the weights.
class TransformedKernel : public Kernel, public Lookahead {
 public:
  void run() override;

 protected:
  TransformedKernel(const Request& request, const std::string& algorithm, const PointSizes& sizes, BlockSize size);

  // Patch i of `patches` has transformed tile i.
  virtual void transform_input_tiles(Range patches, const TransformedTiles& transformed) const = 0;
  virtual void transform_output_tiles(Range patches, const TransformedTiles& transformed,
                                      const OutputEpilogue& epilogue) const = 0;
  // To the output pixels of these patches.
  virtual void apply_extra_post_ops(Range patches) const = 0;

  // They lie by point, and then by panel.
  void set_weights(AlignedMemory weights);

  const Threads& threads_;
  Panels panels_;
  ExtraPostOps extra_post_ops_;

 private:
  void choose_blocks(BlockSize size);
  Index weight_count() const { return sizes_.points * sizes_.inputs * sizes_.outputs / sizes_.groups; }
  Index register_tiles() const { return divide_up(sizes_.patches, kTallTile.rows); }
  Index workers() const { return shared_ ? 1 : std::min(threads_.count(), blocks_); }
  Index transformed_tile_floats() const { return slot_ * ((shared_ ? 2 : 1) * sizes_.points + 1); }
  Index block_floats() const;
  template <class Task>
  void step(Index items, const Task& task) const;
  void run_block(Index block, float* gemm_outputs) const;

  AlignedMemory weights_;
  PointSizes sizes_;
  BasicEpilogue epilogue_;
  std::vector<float> bias_;
  Index slot_;
  bool prefetches_;
  Index blocks_ = 1;     // all but the last are whole register tiles of the GEMMs
  Index bands_ = 1;      // of panels, in each point
  bool shared_ = false;  // whether the threads work on one block together
};

}  // namespace ridge::simd
