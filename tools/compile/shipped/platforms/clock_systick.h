#pragma once

#define CLOCK_REMARK " (emulated: these are not a board's times)"

double systick_seconds(void);  // in startup.c

static inline double wall_seconds(void) { return systick_seconds(); }
static inline double cpu_seconds(void) { return systick_seconds(); }
