#pragma once

#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif
#include <time.h>

#define CLOCK_REMARK ""

static inline double seconds_on(clockid_t which) {
  struct timespec now;
  clock_gettime(which, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline double wall_seconds(void) { return seconds_on(CLOCK_MONOTONIC); }
static inline double cpu_seconds(void) { return seconds_on(CLOCK_PROCESS_CPUTIME_ID); }
