#include "kernels/providers/simd/winograd/transformed_kernel.h"

#include <numeric>

#include "kernels/providers/simd/gemm/batched_gemm.h"
#include "kernels/runtime/workers.h"

namespace ridge::simd {
namespace {

// An odd number of cache lines, so that a patch's points fall in different sets of the cache.
Index slot_floats(const PointSizes& sizes) {
  constexpr Index kLine = kCacheLine / kFloatBytes;
  const Index group_width = sizes.outputs / sizes.groups;
  const Index stored = sizes.outputs - group_width + round_up(group_width, vector_lanes());
  return (divide_up(std::max(sizes.inputs, stored), kLine) | 1) * kLine;
}

}  // namespace

TransformedKernel::TransformedKernel(const Request& request, const std::string& algorithm, const PointSizes& sizes,
                                     BlockSize size)
    : threads_(request.threads),
      panels_(sizes.inputs, sizes.outputs, sizes.groups, kTallTile.vectors),
      extra_post_ops_(request.problem),
      sizes_(sizes),
      epilogue_(request.problem.basic_epilogue()),
      bias_(request.parameters.bias_values()),
      slot_(slot_floats(sizes)),
      prefetches_(request.optimisations.has(Optimisation::prefetch)) {
  bias_.resize(round_up(std::ssize(bias_), vector_lanes()));
  choose_blocks(size);
  traits_ = strided_traits(algorithm, request.problem, as_convolution(request.problem).layout);
  if (epilogue_.residual) traits_.in_place = 1;
  const Index weights = weight_count();
  traits_.transformed = {weights * sizes.patches, weights};
  traits_.scratch_bytes = workers() * block_floats() * kFloatBytes;
}

void TransformedKernel::set_weights(AlignedMemory weights) {
  weights_ = std::move(weights);
  const Index floats = std::min(sizes_.inputs / sizes_.groups * panels_.packed_columns, l2_floats() / 16);
  first_weights_ = std::as_bytes(std::span(weights_.floats(), floats));
}

void TransformedKernel::choose_blocks(BlockSize size) {
  const Index l2 = l2_floats();
  const Index threads = threads_.count();
  const Index weights = weight_count();
  // Small blocks keep the transformed tiles in L2, but every block reads all the weights.
  const Index least = weights < l2 / 2 ? 12 : (weights < 16 * l2 ? 18 : 36);
  const Index wanted = scaled(std::max(least, l2 / 4 / (sizes_.points * slot_)), size);
  blocks_ = std::max(register_tiles() / divide_up(wanted, kTallTile.rows), Index{1});
  shared_ = threads > 1 && blocks_ < 2 * threads && weights > l2;
  // Strassen's seven points do not divide evenly among threads, so each is cut into bands of panels.
  // Groups are not: the last vector of one may be stored over the start of the next, which must be written later.
  if (shared_ && sizes_.groups == 1)
    bands_ = std::min(2 * threads / std::gcd(sizes_.points, 2 * threads), std::ssize(panels_.list));
  if (!shared_) blocks_ = std::min(round_up(blocks_, threads), register_tiles());
}

Index TransformedKernel::block_floats() const {
  return std::min(divide_up(register_tiles(), blocks_) * kTallTile.rows, sizes_.patches) * transformed_tile_floats();
}

void TransformedKernel::run() {
  if (shared_) {
    for (Index block = 0; block < blocks_; ++block) run_block(block, binding_.scratch.floats());
    return;
  }
  for_each_with_worker(threads_, blocks_, [&](Index block, Index worker) {
    run_block(block, binding_.scratch.floats() + worker * block_floats());
  });
}

template <class Task>
void TransformedKernel::step(Index items, const Task& task) const {
  if (!shared_) return task(Range{0, items});
  const Index pieces = std::min(items, 2 * threads_.count());
  threads_.for_each(pieces, [&](Index piece) { task(Range{0, items}.piece(piece, pieces)); });
}

void TransformedKernel::run_block(Index block, float* gemm_outputs) const {
  const Range own_register_tiles = Range{0, register_tiles()}.piece(block, blocks_);
  const Range patches{own_register_tiles.begin * kTallTile.rows,
                      std::min(own_register_tiles.end * kTallTile.rows, sizes_.patches)};
  const Index row_stride = transformed_tile_floats();
  float* gemm_inputs = gemm_outputs + (shared_ ? sizes_.points : 1) * slot_;
  const auto in_image = [&](Range own) { return Range{patches.begin + own.begin, patches.begin + own.end}; };
  step(patches.size(), [&](Range own) {
    transform_input_tiles(in_image(own), {gemm_inputs + own.begin * row_stride, slot_, row_stride});
  });
  const auto multiply = [&](Range points, Range band) {
    const Index depth = sizes_.inputs / sizes_.groups;
    const Index first_column = points.begin * panels_.packed_columns + panels_.list[band.begin].packed_column;
    const bool is_last = block + 1 == blocks_ && points.end == sizes_.points && band.end == std::ssize(panels_.list);
    multiply_batch({.points = points.size(),
                    .rows = patches.size(),
                    .depth = depth,
                    .panels = std::span(panels_.list).subspan(band.begin, band.size()),
                    .weights = weights_.floats() + first_column * depth,
                    .input = gemm_inputs + points.begin * slot_,
                    .output = gemm_outputs + points.begin * slot_,
                    .point_step = slot_,
                    .row_step = row_stride,
                    .fetch_ahead = prefetches_,
                    .next_weights = prefetches_ && is_last ? next_weights_ : ByteSpan()});
  };
  step(sizes_.points * bands_, [&](Range own) {
    const Range panels{0, std::ssize(panels_.list)};
    if (bands_ == 1) return multiply(own, panels);
    for (Index i = own.begin; i < own.end; ++i)
      multiply({i / bands_, i / bands_ + 1}, panels.piece(i % bands_, bands_));
  });
  const OutputEpilogue epilogue{bias_.data(), epilogue_.residual ? binding_.inputs[1] : Buffer{}, epilogue_.activation};
  step(patches.size(), [&](Range own) {
    transform_output_tiles(in_image(own), {gemm_outputs + own.begin * row_stride, slot_, row_stride}, epilogue);
    if (!extra_post_ops_.empty()) apply_extra_post_ops(in_image(own));
  });
}

}  // namespace ridge::simd
