// Convolution and GEMM as one loop nest around the microkernel of gemm/tile.h. A block is a range of register tiles
// (output pixels), and a band is a range of panels (output channels).
//
//   for each block of tiles          a task; its input stays in L2
//     for each band of panels        a task
//       for each slice of the depth  a pass; its weights stay in L2 while the next pass's are prefetched
//         for each tile              its input stays in L1
//           for each panel           the microkernel
//       the extra post-ops, if any
#include <algorithm>

#include "kernels/providers/simd/conv/direct.h"
#include "kernels/providers/simd/conv/tiling.h"
#include "kernels/providers/simd/elementwise/post_ops.h"
#include "kernels/providers/simd/gemm/panels.h"
#include "support/system/memory.h"

namespace ridge::simd {
namespace {

class DirectKernel : public Kernel, public Lookahead {
 public:
  DirectKernel(const Request& request, const Conv& conv, const Shape& input, Layout layout, TileShape tile,
               BlockSize size)
      : threads_(request.threads),
        conv_(conv),
        input_(input),
        epilogue_(request.problem.basic_epilogue()),
        extra_post_ops_(request.problem),
        depth_(element_count(conv.weight_shape(input)) / conv.channels),
        lanes_(vector_lanes()),
        tile_(tile),
        prefetches_(request.optimisations.has(Optimisation::prefetch)),
        panels_(input_.channels, conv.channels, conv.groups, tile_.vectors) {
    traits_ = strided_traits("direct", request.problem, layout);
    if (epilogue_.residual) traits_.in_place = 1;
    choose_blocks(element_count(request.problem.output) / conv.channels, scaled(l2_floats(), size));
    pack(request.parameters);
    const ByteSpan first = std::as_bytes(pass_weights(0, 0));
    first_weights_ = first.first(std::min(std::ssize(first), l2_floats() * kFloatBytes / 4));
  }

  void run() override {
    const Index bands = std::ssize(bands_);
    threads_.for_each(blocks_ * bands, [&](Index task) {
      if (share_out_bands_) {
        run_task(task % blocks_, task / blocks_);
      } else {
        run_task(task / bands, task % bands);
      }
    });
  }

 private:
  // Half of the cache is for a block's input. A pass's weights are few, since the first must arrive before it can
  // start.
  void choose_blocks(Index rows, Index cache_floats) {
    // A single row reuses nothing, and reads its weights fastest in long runs.
    const Index slices = rows == 1 && conv_.window == Window{} ? 1 : divide_up(depth_, kMaxSegments);
    const Index slice_depth = round_up(divide_up(depth_, slices), 16);
    for (Index k = 0; k < depth_; k += slice_depth) slices_.push_back({k, std::min(k + slice_depth, depth_)});

    // Each block reads all the weights, so it must have enough tiles to hide their fetching.
    constexpr Index kLeastTiles = 8;
    const Index tiles = divide_up(rows, tile_.rows);
    const Index input_read = std::min(input_.pixels() * input_.channels, rows * depth_ * conv_.groups);
    blocks_ = std::clamp(divide_up(input_read, cache_floats / 2), Index{1}, divide_up(tiles, kLeastTiles));
    const Index panels = std::ssize(panels_.list);
    const Index panel_weights = slices_[0].size() * tile_.vectors * lanes_;
    Index bands = divide_up(panels, std::max(cache_floats / 16 / panel_weights, Index{1}));
    if (!extra_post_ops_.empty()) {  // they read a task's output again, so that must stay in the cache too
      const Index wanted = divide_up(rows * conv_.channels / bands, cache_floats / 2);
      blocks_ = std::clamp(wanted, blocks_, divide_up(tiles, kLeastTiles));
    }

    // Threads divide the larger operand, so that each fetches only its share of it.
    if (const Index threads = threads_.count(); threads > 1) {
      const Index wanted = 4 * threads;
      share_out_bands_ = depth_ * panels_.packed_columns > input_read && panels >= threads;
      if (share_out_bands_) {
        bands = std::min(round_up(std::max(bands, divide_up(wanted, blocks_)), threads), panels);
      }
      blocks_ = std::max(blocks_, divide_up(wanted, bands));
      blocks_ = std::min(share_out_bands_ ? blocks_ : round_up(blocks_, threads), tiles);
    }
    for (Index band = 0; band < bands; ++band) bands_.push_back(Range{0, panels}.piece(band, bands));
  }

  Index packed_column(Index panel) const {
    return panel < std::ssize(panels_.list) ? panels_.list[panel].packed_column : panels_.packed_columns;
  }

  // Weights lie in the order of their use: by band, then slice, then panel.
  std::span<float> pass_weights(Index band, Index slice) const {
    const Index first = packed_column(bands_[band].begin);
    const Index columns = packed_column(bands_[band].end) - first;
    return {weights_.floats() + first * depth_ + slices_[slice].begin * columns,
            static_cast<std::size_t>(slices_[slice].size() * columns)};
  }

  void pack(const Parameters& parameters) {
    weights_ = AlignedMemory(depth_ * panels_.packed_columns * kFloatBytes);
    zeros_ = AlignedMemory(std::max(slices_[0].size() + input_.channels, panels_.packed_columns) * kFloatBytes);
    bias_.resize(panels_.packed_columns);
    std::vector<float> filters;
    for (Index band = 0; band < std::ssize(bands_); ++band) {
      for (Index i = bands_[band].begin; i < bands_[band].end; ++i) {
        const Panel& panel = panels_.list[i];
        filters.resize(panel.width * depth_);
        parameters.weights.value().read(panel.column * depth_, filters);
        pack_panel(band, panel, filters);
        if (parameters.bias)
          parameters.bias->read(panel.column, std::span(bias_).subspan(panel.packed_column, panel.width));
      }
    }
  }

  void pack_panel(Index band, const Panel& panel, const std::vector<float>& filters) {
    const Index channels = input_.channels / conv_.groups;
    const Index taps = depth_ / channels;
    const Index columns_before = panel.packed_column - packed_column(bands_[band].begin);
    for (Index slice = 0; slice < std::ssize(slices_); ++slice) {
      float* row = pass_weights(band, slice).data() + columns_before * slices_[slice].size();
      for (Index k = slices_[slice].begin; k < slices_[slice].end; ++k, row += round_up(panel.width, lanes_)) {
        const float* source = &filters[k % channels * taps + k / channels];
        for (Index column = 0; column < panel.width; ++column) row[column] = source[column * depth_];
      }
    }
  }

  // Those of the pass after this one. A layer's last passes share out the first weights of the next layer.
  ByteSpan weights_after(Index block, Index band, Index slice) const {
    if (!prefetches_) return {};
    if (slice + 1 < std::ssize(slices_)) return std::as_bytes(pass_weights(band, slice + 1));
    if (band + 1 < std::ssize(bands_)) return std::as_bytes(pass_weights(band + 1, 0));
    return share_of(next_weights_, {block, block + 1}, blocks_);
  }

  // The rows of a GEMM are dense; those of a convolution are pixels.
  Index row_stride(const Buffer& buffer, Index columns) const {
    return traits_.output == Layout::channels_first ? columns : buffer.pixel_stride;
  }

  void on_bind() override {
    tiling_ = Tiling(conv_, input_, row_stride(binding_.inputs[0], input_.channels), tile_.rows, slices_);
  }

  void run_task(Index block, Index band) const {
    const Range tiles = Range{0, std::ssize(tiling_.tiles())}.piece(block, blocks_);
    const Index slices = std::ssize(slices_);
    for (Index slice = 0; slice < slices; ++slice) {
      const bool first = slice == 0;
      const bool last = slice == slices - 1;
      // The residual goes in first, before the output, which may be the same memory, holds partial results.
      const Buffer addend = first ? (epilogue_.residual ? binding_.inputs[1] : Buffer{}) : binding_.output;
      multiply_tiles({
          .tiles = tiling_.tiles().subspan(tiles.begin, tiles.size()),
          .panels = std::span(panels_.list).subspan(bands_[band].begin, bands_[band].size()),
          .segments = tiling_.segments(slice),
          .input = binding_.inputs[0].floats(),
          .zeros = zeros_.floats(),
          .weights = pass_weights(band, slice).data(),
          .depth = slices_[slice].size(),
          .bias = first ? bias_.data() : zeros_.floats(),
          .addend = addend.floats(),
          .addend_stride = addend.data != nullptr ? row_stride(addend, conv_.channels) : 0,
          .output = binding_.output.floats(),
          .output_stride = row_stride(binding_.output, conv_.channels),
          .activation = last ? epilogue_.activation : Activation{},
          .next_weights = weights_after(block, band, slice),
      });
    }
    if (!extra_post_ops_.empty()) apply_extra_post_ops(tiles, bands_[band]);
  }

  void apply_extra_post_ops(Range tiles, Range panels) const {
    const Index first_row = tiling_.tiles()[tiles.begin].first_row;
    const Tile& last_tile = tiling_.tiles()[tiles.end - 1];
    const Panel& last_panel = panels_.list[panels.end - 1];
    extra_post_ops_.apply(binding_, {first_row, last_tile.first_row + last_tile.rows - first_row},
                          {panels_.list[panels.begin].column, last_panel.column + last_panel.width});
  }

  const Threads& threads_;
  Conv conv_;
  ImageShape input_;
  BasicEpilogue epilogue_;
  ExtraPostOps extra_post_ops_;
  Index depth_;
  Index lanes_;
  TileShape tile_;
  bool prefetches_;

  Panels panels_;
  std::vector<Range> bands_;   // of panels
  std::vector<Range> slices_;  // of the depth
  Index blocks_ = 1;           // of tiles
  bool share_out_bands_ = false;

  AlignedMemory weights_;
  AlignedMemory zeros_;
  std::vector<float> bias_;
  Tiling tiling_;
};

}  // namespace

KernelPtr prepare_direct(const Request& request, TileShape tile, BlockSize size) {
  const EquivalentConv equivalent = as_convolution(request.problem);
  return std::make_unique<DirectKernel>(request, equivalent.conv, equivalent.input, equivalent.layout, tile, size);
}

}  // namespace ridge::simd
