#pragma once

#include "kernels/providers/simd/elementwise/loop_nest.h"

namespace ridge::simd {

// Copies the plane's first source to its target, with vectors wherever the strides allow.
void copy_plane(const Plane& plane);

// A matrix in memory, by the distances between its rows and between its columns.
struct MatrixSource {
  const float* first;
  Index row_step;
  Index column_step = 1;

  MatrixSource transposed() const { return {first, column_step, row_step}; }
  MatrixSource from(Index row, Index column) const {
    return {first + row * row_step + column * column_step, row_step, column_step};
  }
};

inline void copy_matrix(const MatrixSource& source, Index rows, Index columns, float* target, Index target_stride) {
  copy_plane({{rows, target_stride, source.row_step}, {columns, 1, source.column_step}, target, source.first});
}

}  // namespace ridge::simd
