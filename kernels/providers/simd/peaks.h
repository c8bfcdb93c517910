#pragma once

#include <string_view>

#include "kernels/runtime/threads.h"
#include "kernels/types/layout.h"

// How fast this machine can go, measured with the instruction set that the kernels use. Each is the best of many
// short tries, since a neighbour can only slow one down.
namespace ridge::simd {

// Highway's name for it, such as "AVX2".
std::string_view instruction_set();

inline constexpr double kPeakSeconds = 0.25;

// Multiply-adds on registers, for this long or for three tries. Those of int8 cannot saturate; f16 has those of f32.
double measure_peak_gflops(const Threads& threads, Precision precision, double budget_seconds = kPeakSeconds);

// Reading a buffer of this size over and over.
double measure_read_gbps(const Threads& threads, Index bytes, double budget_seconds = kPeakSeconds);

// Pushes other data out of the caches: each thread reads its share of `bytes` from the start of a cache line.
void evict_by_reading(const Threads& threads, const float* values, Index bytes);

}  // namespace ridge::simd
