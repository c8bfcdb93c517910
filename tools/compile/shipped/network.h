#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
  void* data;
  int32_t size;
  int is_int8;
  float scale;  // these four are for int8
  int zero, lowest, highest;
} tensor;

typedef struct {
  tensor values;
  int positive;  // whether the network needs that, as for a square root
  // For whole numbers, (-1, 1) is cut into `steps` equal parts, which count up from `lowest` and stop at `highest`.
  int32_t steps, lowest, highest;
  const int32_t* pattern;  // if there is one, as for a mask, the input repeats it
  int32_t pattern_size;
} input;

typedef struct {
  const input* inputs;
  int input_count;
  int overwrites_inputs;
  int (*run)(void);
} network;

// The finaliser of SplitMix64.
static uint64_t scramble(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
  return bits ^ (bits >> 31);
}

// The values that Ridge's own benchmarks use. They start as uniform in (-1, 1).
static void fill_inputs(const network* net) {
  const uint64_t golden_ratio = 0x9e3779b97f4a7c15ULL;
  for (int index = 0; index < net->input_count; ++index) {
    const input* in = &net->inputs[index];
    const tensor* t = &in->values;
    uint64_t state = scramble((uint64_t)index + golden_ratio);
    for (int32_t i = 0; i < t->size; ++i) {
      state += golden_ratio;
      float value = (float)(((int32_t)(scramble(state) >> 40) | 1) - 8388608) / 8388608.0f;
      if (in->positive) value = fabsf(value);
      if (in->steps > 0) {
        const int32_t whole = in->lowest + (int32_t)((value + 1) / 2 * (float)in->steps);
        value = (float)(whole < in->highest ? whole : in->highest);
      }
      if (in->pattern_size > 0) value = (float)in->pattern[i % in->pattern_size];
      if (t->is_int8) {
        const float steps = fminf(fmaxf(value / t->scale, (float)(t->lowest - t->zero)), (float)(t->highest - t->zero));
        ((int8_t*)t->data)[i] = (int8_t)((int)rintf(steps) + t->zero);
      } else {
        ((float*)t->data)[i] = value;
      }
    }
  }
}
