#pragma once

#include <esp_timer.h>

#define CLOCK_REMARK ""

static inline double wall_seconds(void) { return 1e-6 * (double)esp_timer_get_time(); }
static inline double cpu_seconds(void) { return wall_seconds(); }
