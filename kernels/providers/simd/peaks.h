#pragma once

#include <string_view>

#include "kernels/runtime/threads.h"
#include "kernels/types/precision.h"

// The machine's peak arithmetic rate and memory bandwidth, measured with the instruction set that the kernels use. Each
// is the best of many short tries, since other work on the machine can only slow a try down.
namespace ridge::simd {

// Highway's name for it, such as "AVX2".
std::string_view instruction_set();

inline constexpr double kPeakSeconds = 0.25;

// Times multiply-adds on registers for `budget_seconds`, and at least three times. The peak of int8 is that of
// instructions that cannot saturate. The peak of f16 is that of f32, and so is bf16's on a CPU with no instructions for
// it.
double measure_peak_gflops(const Threads& threads, Precision precision, double budget_seconds = kPeakSeconds);

// The bandwidth of reading a buffer of this size over and over.
double measure_read_gbps(const Threads& threads, Index bytes, double budget_seconds = kPeakSeconds);

// Pushes other data out of the caches: each thread reads its share of `bytes` from the start of a cache line.
void evict_by_reading(const Threads& threads, const float* values, Index bytes);

}  // namespace ridge::simd
