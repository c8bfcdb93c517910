#include "routines.h"

// Eigen packs its operands on the stack up to this size. The provider's blocks stay under it, so a run never allocates.
#define EIGEN_STACK_ALLOCATION_LIMIT (2 << 20)
#include <Eigen/Core>

#define RIDGE_QUOTE(text) #text
#define RIDGE_VERSION(world, major, minor) RIDGE_QUOTE(world) "." RIDGE_QUOTE(major) "." RIDGE_QUOTE(minor)

namespace ridge::eigen {
namespace {

auto map(const Matrix& matrix) {
  using RowMajor = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  return Eigen::Map<RowMajor, Eigen::Unaligned, Eigen::OuterStride<>>(matrix.data, matrix.rows, matrix.columns,
                                                                      Eigen::OuterStride<>(matrix.stride));
}

// Row by row, Eigen vectorises even its broadcasts.
auto row(const Matrix& matrix, std::int64_t index) {
  return Eigen::Map<Eigen::ArrayXf>(matrix.data + index * matrix.stride, matrix.columns);
}

template <class Use>
void with_factor(const Factor& factor, const Use& use) {
  if (factor.transposed) {
    use(map(factor.stored).transpose());
  } else {
    use(map(factor.stored));
  }
}

void add_matmul(const Factor& left, const Factor& right, const Matrix& result) {
  with_factor(left, [&](const auto& x) { with_factor(right, [&](const auto& y) { map(result).noalias() += x * y; }); });
}

void start_rows(const float* values, const Matrix& addend, const Matrix& result) {
  const Eigen::Map<const Eigen::ArrayXf> start(values, result.columns);
  for (std::int64_t i = 0; i < result.rows; ++i) {
    if (addend.data != nullptr) {
      row(result, i) = start + row(addend, i);
    } else {
      row(result, i) = start;
    }
  }
}

void add_scaled(const Matrix& source, const float* factors, const Matrix& result) {
  const Eigen::Map<const Eigen::ArrayXf> scales(factors, result.columns);
  for (std::int64_t i = 0; i < result.rows; ++i) row(result, i) += row(source, i) * scales;
}

void add(const Matrix& source, const Matrix& result) { map(result) += map(source); }

void keep_larger(const Matrix& source, const Matrix& result) { map(result) = map(result).cwiseMax(map(source)); }

void scale(float factor, const Matrix& result) { map(result) *= factor; }

void clamp(float low, float high, const Matrix& result) { map(result) = map(result).cwiseMax(low).cwiseMin(high); }

}  // namespace

const Routines& RIDGE_EIGEN_ROUTINES() {
  static constexpr Routines kRoutines = {RIDGE_VERSION(EIGEN_WORLD_VERSION, EIGEN_MAJOR_VERSION, EIGEN_MINOR_VERSION),
                                         RIDGE_EIGEN_INSTRUCTION_SET,
                                         add_matmul,
                                         start_rows,
                                         add_scaled,
                                         add,
                                         keep_larger,
                                         scale,
                                         clamp};
  return kRoutines;
}

}  // namespace ridge::eigen
