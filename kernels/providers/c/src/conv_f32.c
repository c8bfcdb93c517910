#include "convolution.h"

// A tile's accumulators stay in registers. The weights are packed in panels: the bias of TILE_COLUMNS outputs, then
// their taps.
#define TILE_COLUMNS 16
#ifdef __AVX__
#define TILE_ROWS 6
#else
#define TILE_ROWS 4
#endif

INLINED void sum_tile(const convolution* c, const patch* at, int rows, const float* in, const float* panel,
                      const float* zeros, float result[][TILE_COLUMNS]) {
  float acc[TILE_ROWS][TILE_COLUMNS];
  UNROLLED for (int r = 0; r < rows; ++r) { ROLLED for (int j = 0; j < TILE_COLUMNS; ++j) acc[r][j] = panel[j]; }
  for (int32_t ky = 0; ky < c->w.down.kernel; ++ky) {
    for (int32_t kx = 0; kx < c->w.across.kernel; ++kx) {
      const float* pixels[TILE_ROWS];
      UNROLLED for (int r = 0; r < rows; ++r) {
        const int inside = zeros == NULL || (ky >= at[r].rows.begin && ky < at[r].rows.end &&
                                             kx >= at[r].columns.begin && kx < at[r].columns.end);
        pixels[r] = inside ? in + tap_offset(&c->w, &at[r], ky, kx) : zeros;
      }
      for (int32_t k = 0; k < c->inputs; ++k) {
        panel += TILE_COLUMNS;
        UNROLLED for (int r = 0; r < rows; ++r) {
          const float value = pixels[r][k];
          ROLLED for (int j = 0; j < TILE_COLUMNS; ++j) acc[r][j] += value * panel[j];
        }
      }
    }
  }
  UNROLLED for (int r = 0; r < rows; ++r) { ROLLED for (int j = 0; j < TILE_COLUMNS; ++j) result[r][j] = acc[r][j]; }
}

INLINED void finish_row(float* out, const float* acc, const float* residual, int32_t count, bounds limits) {
  if (residual == NULL) {
    ROLLED for (int32_t j = 0; j < count; ++j) out[j] = clamped(acc[j], limits.low, limits.high);
  } else {
    ROLLED for (int32_t j = 0; j < count; ++j) out[j] = clamped(acc[j] + residual[j], limits.low, limits.high);
  }
}

// `residual` may be null. `zeros` is one pixel of zeros if the input is padded, and otherwise null.
KERNEL void conv_f32(const convolution* c, float* out, const float* in, const float* residual, const float* weights,
                     const float* zeros) {
  const int32_t pixels = count_pixels(&c->w);
  const ptrdiff_t panel_size = ((ptrdiff_t)c->w.down.kernel * c->w.across.kernel * c->inputs + 1) * TILE_COLUMNS;
  for (int32_t first = 0; first < pixels; first += TILE_ROWS) {
    const int32_t rows = lesser(TILE_ROWS, pixels - first);
    patch at[TILE_ROWS];
    for (int32_t r = 0; r < TILE_ROWS; ++r) find_patch(&c->w, first + lesser(r, rows - 1), &at[r]);
    const float* panel = weights;
    for (int32_t group = 0; group < c->groups; ++group) {
      for (int32_t column = 0; column < c->outputs; column += TILE_COLUMNS, panel += panel_size) {
        float acc[TILE_ROWS][TILE_COLUMNS];
        if (rows == 1) {
          sum_tile(c, at, 1, in + group * c->inputs, panel, zeros, acc);
        } else {
          sum_tile(c, at, TILE_ROWS, in + group * c->inputs, panel, zeros, acc);
        }
        const int32_t channel = group * c->outputs + column;
        for (ptrdiff_t r = 0; r < rows; ++r) {
          float* target = out + (first + r) * c->w.out_step + channel;
          const float* added = residual == NULL ? NULL : residual + (first + r) * c->residual_step + channel;
          if (c->outputs - column >= TILE_COLUMNS) {
            finish_row(target, acc[r], added, TILE_COLUMNS, c->limits);
          } else {
            finish_row(target, acc[r], added, c->outputs - column, c->limits);
          }
        }
      }
    }
  }
}
