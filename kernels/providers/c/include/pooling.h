#pragma once

#include "window.h"

typedef struct {
  window w;
  int32_t channels, average;
  range counted_rows, counted_columns;  // the input positions that an average divides by
} pooling;

INLINED float divisor_of(const pooling* p, const patch* at) {
  const range rows = taps_within(&p->w.down, at->top, p->counted_rows.begin, p->counted_rows.end);
  const range columns = taps_within(&p->w.across, at->left, p->counted_columns.begin, p->counted_columns.end);
  return (float)((rows.end - rows.begin) * (columns.end - columns.begin));
}
