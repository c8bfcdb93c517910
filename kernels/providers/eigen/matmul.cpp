// Each product is cut into blocks of its result, and Eigen reads both operands where they lie.
#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/providers/eigen/kernels.h"

namespace ridge::eigen {
namespace {

class MatMulKernel : public Kernel {
 public:
  MatMulKernel(const MatMul& matmul, const Request& request)
      : threads_(request.threads),
        matmul_(matmul),
        problem_(request.problem),
        rows_(problem_.output.end()[-2]),
        columns_(problem_.output.back()),
        depth_(matmul.depth(problem_.inputs)),
        products_(element_count(problem_.output) / (rows_ * columns_)),
        row_blocks_(divide_up(rows_, kMaxBlockSide)),
        column_blocks_(divide_up(columns_, kMaxBlockSide)) {
    // Where whole products do not share out evenly, threads divide the longer side of each.
    Index& blocks = rows_ >= columns_ ? row_blocks_ : column_blocks_;
    blocks =
        std::min(round_up(blocks, threads_.count() / std::gcd(threads_.count(), products_)), std::max(rows_, columns_));
    traits_ = uniform_traits("gemm", problem_, Layout::channels_first);
  }

  void run() override {
    threads_.for_each(products_ * row_blocks_ * column_blocks_, [&](Index block) { multiply_block(block); });
  }

 private:
  // The part of an operand that one product reads, in the rows and columns of the matrix that is multiplied.
  Factor factor(std::size_t input, bool transposed, Index product, Range rows, Range columns) const {
    const Shape& shape = problem_.inputs[input];
    float* matrix = binding_.inputs[input].floats();
    Index stride = shape.end()[-2] * shape.back();
    for (Index axis = std::ssize(shape) - 3; axis >= 0; --axis) {
      if (shape[axis] > 1) matrix += product % shape[axis] * stride;
      product /= problem_.output[axis];
      stride *= shape[axis];
    }
    if (transposed) std::swap(rows, columns);
    return {{matrix + rows.begin * shape.back() + columns.begin, rows.size(), columns.size(), shape.back()},
            transposed};
  }

  void multiply_block(Index block) const {
    const Index product = block / column_blocks_ / row_blocks_;
    const Range rows = Range{0, rows_}.piece(block / column_blocks_ % row_blocks_, row_blocks_);
    const Range columns = Range{0, columns_}.piece(block % column_blocks_, column_blocks_);
    float* const first = binding_.output.floats() + (product * rows_ + rows.begin) * columns_ + columns.begin;
    for (Index row = 0; row < rows.size(); ++row) std::fill_n(first + row * columns_, columns.size(), 0.0F);
    routines().add_matmul(factor(0, matmul_.transposes_left, product, rows, {0, depth_}),
                          factor(1, matmul_.transposes_right, product, {0, depth_}, columns),
                          {first, rows.size(), columns.size(), columns_});
  }

  const Threads& threads_;
  MatMul matmul_;
  Problem problem_;
  Index rows_;
  Index columns_;
  Index depth_;
  Index products_;
  Index row_blocks_;
  Index column_blocks_;
};

}  // namespace

KernelPtr prepare_matmul(const MatMul& matmul, const Request& request) {
  return std::make_unique<MatMulKernel>(matmul, request);
}

}  // namespace ridge::eigen
