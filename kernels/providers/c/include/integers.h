#pragma once

#include "common.h"

// Requantises an accumulator to the output's scale and zero point.
typedef struct {
  float multiplier, offset;
} scaling;

// Rounds to nearest, ties to even: adding 1.5 * 2^23 leaves no bits for a fraction.
INLINED int32_t nearest_whole(float value) {
  const float shifted = value + 12582912.0f;
  return (int32_t)shifted - 12582912;
}

INLINED float scaled(float acc, const scaling* rule, const bounds* limits) {
  const float product = acc * rule->multiplier;
  return clamped(product + rule->offset, limits->low, limits->high);
}

INLINED void store_result(void* out, ptrdiff_t position, float value, int32_t real) {
  if (real) {
    ((float*)out)[position] = value;
  } else {
    ((int8_t*)out)[position] = (int8_t)nearest_whole(value);
  }
}
