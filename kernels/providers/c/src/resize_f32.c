#include "window.h"

typedef struct {
  window w;
  int32_t channels;
} resizing;

// An output lies this fraction of the way from one input to the next.
typedef struct {
  int32_t low;
  float fraction;
} sample;

INLINED float between(const float* low, ptrdiff_t step, float fraction) {
  return fraction == 0 ? low[0] : low[0] + (low[step] - low[0]) * fraction;
}

KERNEL void resize_f32(const resizing* r, float* out, const float* in, const sample* rows, const sample* columns) {
  const window* w = &r->w;
  const ptrdiff_t line_step = (ptrdiff_t)w->across.inputs * w->in_step;
  for (ptrdiff_t line = 0; line < w->batch * w->down.outputs; ++line) {
    const sample row = rows[line % w->down.outputs];
    const float* upper = in + (line / w->down.outputs * w->down.inputs + row.low) * line_step;
    for (int32_t x = 0; x < w->across.outputs; ++x) {
      const float* values = upper + (ptrdiff_t)columns[x].low * w->in_step;
      float* target = out + (line * w->across.outputs + x) * w->out_step;
      for (int32_t j = 0; j < r->channels; ++j) {
        float pair[2] = {between(values + j, w->in_step, columns[x].fraction), 0};
        if (row.fraction != 0) pair[1] = between(values + line_step + j, w->in_step, columns[x].fraction);
        target[j] = between(pair, 1, row.fraction);
      }
    }
  }
}
