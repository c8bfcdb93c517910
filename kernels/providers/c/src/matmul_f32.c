#include "common.h"

typedef struct {
  int32_t batch, rows, depth, columns;
} matrices;

KERNEL void matmul_f32(const matrices* m, float* out, const float* left, const float* right) {
  const ptrdiff_t columns = m->columns;
  for (ptrdiff_t row = 0; row < m->batch * m->rows; ++row, left += m->depth, out += columns) {
    const float* matrix = right + row / m->rows * m->depth * columns;
    for (ptrdiff_t j = 0; j < columns; ++j) out[j] = 0;
    for (ptrdiff_t k = 0; k < m->depth; ++k) {
      const float value = left[k];
      for (ptrdiff_t j = 0; j < columns; ++j) out[j] += value * matrix[k * columns + j];
    }
  }
}
