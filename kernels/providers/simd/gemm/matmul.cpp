// The product of two tensors, on the microkernel of GEMM. A task takes some rows of one matrix times a band of its
// columns. It packs that band straight from where it lies, so a transposed or broadcast operand is never written out.
#include <algorithm>

#include "kernels/providers/simd/common/blocking.h"
#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/common/workers.h"
#include "kernels/providers/simd/elementwise/copy.h"
#include "kernels/providers/simd/gemm/panels.h"

namespace ridge::simd {
namespace {

constexpr Index kTilesAtOnce = 8;  // of a transposed left operand, whose rows are gathered first

class MatMulKernel : public Kernel {
 public:
  MatMulKernel(const MatMul& op, const Request& request)
      : threads_(request.threads),
        op_(op),
        problem_(request.problem),
        rows_(problem_.output.end()[-2]),
        depth_(op.depth(problem_.inputs)),
        columns_(problem_.output.back()),
        matrices_(element_count(problem_.output) / (rows_ * columns_)),
        panels_(depth_, columns_, 1, kTallTile.vectors),
        zeros_(std::max(2 * depth_, panels_.packed_columns) * kFloatBytes),
        segment_{0, static_cast<std::int32_t>(depth_), 0, (1U << kTileRows) - 1} {
    const Index tiles = divide_up(rows_, kTallTile.rows);
    for (Index row = 0; row < rows_; row += tiles_.back().rows) {
      const Index height = divide_up(rows_ - row, tiles - std::ssize(tiles_));
      Tile& tile = tiles_.emplace_back(Tile{{}, row, static_cast<std::int32_t>(height)});
      for (Index i = 0; i < height; ++i) tile.origins[i] = (row + i) * depth_;
    }
    const Index panels = std::ssize(panels_.list);
    const Index panel_floats = depth_ * kTallTile.vectors * vector_lanes();
    const Index wanted = divide_up(4 * threads_.count() - 3, matrices_);
    bands_ = std::min(divide_up(panels * panel_floats, l2_floats() / 2), panels);
    if (columns_ > rows_) bands_ = std::clamp(wanted, bands_, panels);
    blocks_ = std::min(divide_up(wanted, bands_), divide_up(tiles, kTilesAtOnce));
    band_floats_ = divide_up(panels, bands_) * panel_floats;
    const Index left_floats = op.transposes_left ? kTilesAtOnce * kTallTile.rows * depth_ : 0;
    thread_scratch_bytes_ = round_up((band_floats_ + left_floats) * kFloatBytes, kCacheLine);
    traits_ = uniform_traits("direct", problem_, Layout::channels_first);
    traits_.scratch_bytes = std::min(threads_.count(), tasks()) * thread_scratch_bytes_;
  }

  void run() override {
    for_each_with_scratch(threads_, tasks(), binding_.scratch, thread_scratch_bytes_, [&](Index task, std::byte* own) {
      const Range tiles = Range{0, std::ssize(tiles_)}.piece(task % blocks_, blocks_);
      const Range panels = Range{0, std::ssize(panels_.list)}.piece(task / blocks_ % bands_, bands_);
      run_task(task / blocks_ / bands_, std::span(tiles_).subspan(tiles.begin, tiles.size()),
               std::span(panels_.list).subspan(panels.begin, panels.size()), reinterpret_cast<float*>(own));
    });
  }

 private:
  Index tasks() const { return matrices_ * bands_ * blocks_; }

  // The matrix of an input that goes with one of the output's.
  MatrixSource operand(std::size_t input, Index matrix, bool transposed) const {
    const Shape& shape = problem_.inputs[input];
    MatrixSource source{binding_.inputs[input].floats(), shape.back()};
    Index stride = shape.back() * shape.end()[-2];
    for (Index axis = std::ssize(shape) - 3; axis >= 0; stride *= shape[axis], matrix /= problem_.output[axis--]) {
      source.first += matrix % problem_.output[axis] % shape[axis] * stride;
    }
    return transposed ? source.transposed() : source;
  }

  void pack(const MatrixSource& right, std::span<const Panel> panels, float* to) const {
    for (const Panel& panel : panels) {
      const Index width = round_up(panel.width, vector_lanes());
      if (panel.width < width) std::fill_n(to, depth_ * width, 0.0F);
      copy_matrix(right.from(0, panel.column), depth_, panel.width, to, width);
      to += depth_ * width;
    }
  }

  void run_task(Index matrix, std::span<const Tile> tiles, std::span<const Panel> panels, float* scratch) const {
    pack(operand(1, matrix, op_.transposes_right), panels, scratch);
    const MatrixSource left = operand(0, matrix, op_.transposes_left);
    const std::span<const Segment> pattern(&segment_, 1);
    TilePass pass{.tiles = tiles,
                  .panels = panels,
                  .segments = std::span(&pattern, 1),
                  .input = left.first,
                  .zeros = zeros_.floats(),
                  .weights = scratch,
                  .depth = depth_,
                  .bias = zeros_.floats(),
                  .output = binding_.output.floats() + matrix * rows_ * columns_,
                  .output_stride = columns_};
    if (!op_.transposes_left) return multiply_tiles(pass);
    for (; !tiles.empty(); tiles = tiles.subspan(pass.tiles.size())) {
      pass.tiles = tiles.first(std::min(std::ssize(tiles), kTilesAtOnce));
      const Range rows{pass.tiles.front().first_row, pass.tiles.back().first_row + pass.tiles.back().rows};
      copy_matrix(left.from(rows.begin, 0), rows.size(), depth_, scratch + band_floats_, depth_);
      pass.input = scratch + band_floats_ - rows.begin * depth_;
      multiply_tiles(pass);
    }
  }

  const Threads& threads_;
  MatMul op_;
  Problem problem_;
  Index rows_;
  Index depth_;
  Index columns_;
  Index matrices_;
  Panels panels_;
  AlignedMemory zeros_;
  Segment segment_;
  std::vector<Tile> tiles_;
  Index bands_ = 1;   // of panels
  Index blocks_ = 1;  // of tiles
  Index band_floats_ = 0;
  Index thread_scratch_bytes_ = 0;
};

}  // namespace

KernelPtr prepare(const MatMul& matmul, const Request& request) {
  return std::make_unique<MatMulKernel>(matmul, request);
}

}  // namespace ridge::simd
