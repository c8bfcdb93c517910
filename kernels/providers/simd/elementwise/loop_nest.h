#pragma once

#include <array>
#include <functional>
#include <vector>

#include "kernels/core/loops.h"

// Runs the loops of element-wise operators and copies on threads, around a vector function.
namespace ridge::simd {

// The two innermost loops, which a vector function runs.
struct Plane {
  Loop outer;
  Loop inner;
  float* target;
  const float* first;
  const float* second;
};

using PlaneFunction = std::function<void(const Plane&)>;

class LoopNest {
 public:
  LoopNest(std::vector<Loop> loops, float* target, const float* first, const float* second = nullptr);

  // Makes the inner loop step by one float, or stand still, in every tensor.
  LoopNest& with_adjacent_inner();
  // Brings a loop that reads adjacent floats into the plane, so that a copy can transpose in registers.
  LoopNest& with_adjacent_reads();

  void run(const Threads& threads, const PlaneFunction& function) const;

 private:
  void run_from(std::size_t level, Plane plane, const std::array<Index, kMaxRank + 2>& counts,
                const PlaneFunction& function) const;

  std::vector<Loop> loops_;  // outermost first; at least two
  Plane start_;
};

// A kernel that runs `function` over the nests that `lay_out` makes of its buffers.
KernelPtr make_nest_kernel(KernelTraits traits, const Threads& threads, PlaneFunction function,
                           std::function<std::vector<LoopNest>(const Binding&)> lay_out);

// The same for an operator on each element of its broadcast inputs.
KernelPtr make_elementwise(const Request& request, PlaneFunction function);

}  // namespace ridge::simd
