#include "nest.h"

KERNEL void copy_f32(const loop* loops, float* out, const float* in) { EACH_ELEMENT(loops, out[target] = in[first]); }

KERNEL void copy_int8(const loop* loops, int8_t* out, const int8_t* in) {
  EACH_ELEMENT(loops, out[target] = in[first]);
}

// Any function of one byte, as a table of its 256 results.
KERNEL void lookup_int8(const loop* loops, int8_t* out, const int8_t* in, const int8_t* results) {
  EACH_ELEMENT(loops, out[target] = results[in[first] + 128]);
}
