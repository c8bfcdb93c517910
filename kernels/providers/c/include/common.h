#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>

// There is one copy of a KERNEL, however many layers call it, so that the size of the code is known beforehand.
// An EXACT one uses no fused multiply-add, and so gives the same bits on every processor.
#if defined(__clang__)
#define KERNEL static __attribute__((noinline, unused))
#define EXACT
#define INLINED static inline __attribute__((always_inline, unused))
#define ROLLED
#define UNROLLED _Pragma("unroll")
#elif defined(__GNUC__) && __GNUC__ >= 8
#define KERNEL static __attribute__((noipa, unused))
#define EXACT __attribute__((optimize("fp-contract=off")))
#define INLINED static inline __attribute__((always_inline))
#define ROLLED _Pragma("GCC unroll 1")
#define UNROLLED _Pragma("GCC unroll 16")
#else
#define KERNEL static
#define EXACT
#define INLINED static inline
#define ROLLED
#define UNROLLED
#endif

typedef struct {
  float low, high;
} bounds;

// A NaN stays a NaN.
INLINED float clamped(float value, float low, float high) {
  value = value < low ? low : value;
  return value > high ? high : value;
}

INLINED int32_t lesser(int32_t first, int32_t second) { return first < second ? first : second; }
