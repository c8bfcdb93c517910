#pragma once

#include <string>
#include <vector>

#include "bench/hardware/transcendentals.h"
#include "kernels/core/work.h"
#include "kernels/runtime/device.h"

namespace ridge {

// A level of cache, or the memory.
struct MemoryLevel {
  std::string name;
  Index bytes;  // 0 for the memory, which holds the rest
  double gbps;
};

// The least time that some work can take, if the arithmetic and the traffic overlap wholly.
struct RooflineBound {
  double compute_seconds;
  double memory_seconds;
  double transcendental_seconds = 0;  // a part of compute_seconds, since they take the same units as multiply-adds

  double seconds() const { return std::max(compute_seconds, memory_seconds); }
  bool by_compute() const { return compute_seconds >= memory_seconds; }
};

struct Roofline {
  double peak_gflops;
  std::vector<MemoryLevel> levels;                     // nearest first
  std::map<std::string, double> transcendental_rates;  // values a second, of the functions that were measured

  // A layer's tensors are taken to lie in the nearest caches that can hold them. Its weights share those with all the
  // network's.
  RooflineBound bound(const Work& work, Index network_weight_bytes, const Transcendentals& transcendentals = {}) const;
  // Keeps the higher of each peak, since noise can only lower one.
  void raise_to(const Roofline& other);
};

// Of the best `cpus` CPUs, or of a device that they drive.
Roofline measure_roofline(Index cpus, Precision precision, Device* device);

}  // namespace ridge
