// Matmul of two run-time inputs, on the microkernel of tile.h. Each run packs the right-hand matrices like weights.
#include <algorithm>

#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/gemm/tile.h"
#include "support/system/memory.h"

namespace ridge::simd {
namespace {

class MatMulKernel : public Kernel {
 public:
  explicit MatMulKernel(const Request& request)
      : threads_(request.threads),
        rows_(request.problem.output.end()[-2]),
        depth_(request.problem.inputs[0].back()),
        columns_(request.problem.output.back()),
        matrices_(element_count(request.problem.output) / (rows_ * columns_)),
        packed_columns_(round_up(columns_, vector_lanes())),
        zeros_(std::max(2 * depth_, packed_columns_) * kFloatBytes),
        segment_{0, static_cast<std::int32_t>(depth_), 0, (1U << kTileRows) - 1} {
    traits_ = uniform_traits("direct", request.problem, Layout::channels_first);
    traits_.scratch_bytes = matrices_ * depth_ * packed_columns_ * kFloatBytes;
    const Index width = kTallTile.vectors * vector_lanes();
    for (Index column = 0; column < columns_; column += width) {
      panels_.push_back({0, column, column, std::min(width, columns_ - column)});
    }
    for (Index row = 0; row < rows_; row += kTallTile.rows) {
      Tile& tile =
          tiles_.emplace_back(Tile{{}, row, static_cast<std::int32_t>(std::min<Index>(kTallTile.rows, rows_ - row))});
      for (Index i = 0; i < tile.rows; ++i) tile.origins[i] = (row + i) * depth_;
    }
  }

  void run() override {
    const Index panels = std::ssize(panels_);
    threads_.for_ranges(matrices_ * panels, depth_ * panels_[0].width, [&](Range range) {
      for (Index i = range.begin; i < range.end; ++i) pack(i / panels, panels_[i % panels]);
    });
    const Index tiles = std::ssize(tiles_);
    threads_.for_ranges(matrices_ * tiles, depth_ * columns_, [&](Range range) {
      for (Index i = range.begin; i < range.end;) {
        const Index count = std::min(tiles - i % tiles, range.end - i);
        multiply(i / tiles, std::span(tiles_).subspan(i % tiles, count));
        i += count;
      }
    });
  }

 private:
  float* packed(Index matrix) const { return binding_.scratch.floats() + matrix * depth_ * packed_columns_; }

  void pack(Index matrix, const Panel& panel) const {
    const Index width = std::min(kTallTile.vectors * vector_lanes(), packed_columns_ - panel.column);
    const float* from = binding_.inputs[1].floats() + matrix * depth_ * columns_ + panel.column;
    float* to = packed(matrix) + panel.column * depth_;
    for (Index k = 0; k < depth_; ++k, from += columns_, to += width) {
      std::fill(std::copy_n(from, panel.width, to), to + width, 0.0F);
    }
  }

  void multiply(Index matrix, std::span<const Tile> tiles) const {
    const std::span<const Segment> pattern(&segment_, 1);
    multiply_tiles({.tiles = tiles,
                    .panels = panels_,
                    .segments = std::span(&pattern, 1),
                    .input = binding_.inputs[0].floats() + matrix * rows_ * depth_,
                    .zeros = zeros_.floats(),
                    .weights = packed(matrix),
                    .depth = depth_,
                    .bias = zeros_.floats(),
                    .output = binding_.output.floats() + matrix * rows_ * columns_,
                    .output_stride = columns_});
  }

  const Threads& threads_;
  Index rows_;
  Index depth_;
  Index columns_;
  Index matrices_;
  Index packed_columns_;
  AlignedMemory zeros_;
  Segment segment_;
  std::vector<Panel> panels_;
  std::vector<Tile> tiles_;
};

}  // namespace

KernelPtr prepare(const MatMul& /*matmul*/, const Request& request) { return std::make_unique<MatMulKernel>(request); }

}  // namespace ridge::simd
