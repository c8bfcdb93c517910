#pragma once

#include "common.h"

// A dense tensor as `count` lines along one axis, whose elements are `step` apart.
typedef struct {
  int32_t count, length, step;
} lines;

INLINED ptrdiff_t line_start(const lines* l, ptrdiff_t line) {
  return line / l->step * l->length * l->step + line % l->step;
}

// Kahan summation: what each addition rounds away is carried to the next, so a long f32 sum keeps its small terms.
typedef struct {
  float total, lost;
} careful_sum;

INLINED void add_term(careful_sum* sum, float term) {
  const float corrected = term - sum->lost;
  const float total = sum->total + corrected;
  sum->lost = isfinite(total) ? (total - sum->total) - corrected : 0;
  sum->total = total;
}
