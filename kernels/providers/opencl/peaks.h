#pragma once

#include <functional>

#include "kernels/providers/opencl/session.h"

// A device's peak rates, timed by its own clock. These programs stay out of the program cache, which users ship.
namespace ridge::opencl {

// Multiply-adds on registers.
double measure_peak_gflops(Session& session);

// Reading a buffer many times the size of the device's cache.
double measure_read_gbps(Session& session);

// A function that reads enough to empty the device's caches, and waits for that.
std::function<void()> make_cache_flusher(Session& session);

}  // namespace ridge::opencl
