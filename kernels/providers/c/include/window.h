#pragma once

#include "common.h"

// How a window moves along one axis.
typedef struct {
  int32_t inputs, outputs, kernel, stride, dilation, pad;
} slide;

// Images are channels-last. A step is the distance from one pixel to the next, in elements.
typedef struct {
  slide down, across;
  int32_t batch, in_step, out_step;
} window;

typedef struct {
  int32_t begin, end;
} range;

// The taps of one output that lie on the input, and where its tap (0, 0) would lie.
typedef struct {
  range rows, columns;
  int32_t top, left;
  ptrdiff_t corner;
} patch;

INLINED int32_t count_pixels(const window* w) { return w->batch * w->down.outputs * w->across.outputs; }

INLINED int32_t taps_before(const slide* axis, int32_t distance) {
  if (distance <= 0) return 0;
  return lesser(axis->dilation == 1 ? distance : (distance - 1) / axis->dilation + 1, axis->kernel);
}

INLINED range taps_within(const slide* axis, int32_t first_tap, int32_t begin, int32_t end) {
  const range taps = {taps_before(axis, begin - first_tap), taps_before(axis, end - first_tap)};
  return taps;
}

KERNEL void find_patch(const window* w, int32_t pixel, patch* found) {
  const int32_t line = pixel / w->across.outputs;
  const ptrdiff_t image = line / w->down.outputs;
  found->top = line % w->down.outputs * w->down.stride - w->down.pad;
  found->left = pixel % w->across.outputs * w->across.stride - w->across.pad;
  found->rows = taps_within(&w->down, found->top, 0, w->down.inputs);
  found->columns = taps_within(&w->across, found->left, 0, w->across.inputs);
  found->corner = ((image * w->down.inputs + found->top) * w->across.inputs + found->left) * w->in_step;
}

INLINED ptrdiff_t tap_offset(const window* w, const patch* at, int32_t row, int32_t column) {
  const ptrdiff_t pixels = (ptrdiff_t)row * w->down.dilation * w->across.inputs + column * w->across.dilation;
  return at->corner + pixels * w->in_step;
}
