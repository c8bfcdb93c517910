#pragma once

#include "common.h"

// Nested loops, innermost first, up to one whose count is 0. Each has its step through a target and two sources.
typedef struct {
  int32_t count, target, first, second;
} loop;

// Where a run of the innermost loop starts.
typedef struct {
  int32_t line;
  ptrdiff_t target, first, second;
} cursor;

// Returns 0 after the last.
KERNEL int next_line(const loop* loops, cursor* at) {
  int32_t rest = ++at->line;
  at->target = at->first = at->second = 0;
  for (++loops; loops->count > 0; ++loops) {
    const ptrdiff_t position = rest % loops->count;
    rest /= loops->count;
    at->target += position * loops->target;
    at->first += position * loops->first;
    at->second += position * loops->second;
  }
  return rest == 0;
}

// Runs a statement for each element, whose positions are `target`, `first` and `second`.
#define EACH_ELEMENT(loops, ...)                                \
  const loop inner = (loops)[0];                                \
  cursor at = {0, 0, 0, 0};                                     \
  do {                                                          \
    const cursor start = at;                                    \
    for (ptrdiff_t i = 0; i < inner.count; ++i) {               \
      const ptrdiff_t target = start.target + i * inner.target; \
      const ptrdiff_t first = start.first + i * inner.first;    \
      const ptrdiff_t second = start.second + i * inner.second; \
      (void)second;                                             \
      __VA_ARGS__;                                              \
    }                                                           \
  } while (next_line(loops, &at))
