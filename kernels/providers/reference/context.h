#pragma once

#include <vector>

#include "kernels/core/kernel.h"

namespace ridge::reference {

// What a reference kernel keeps between runs.
struct Context {
  Problem problem;
  const Threads& threads;
  std::vector<float> weights;
  std::vector<float> bias;
  // In the place of `weights`, for a Gemm. A language model's might not fit in memory as f32.
  std::vector<std::byte> stored_weights;
  DataType stored_type = DataType::f32;
};

// Splits the index `flat` of a dense row-major tensor into coordinates, and sums map(axis, coordinate) over its axes.
template <class Map>
Index map_position(Index flat, const Shape& from, const Map& map) {
  Index position = 0;
  for (Index axis = std::ssize(from) - 1; axis >= 0; --axis) {
    position += map(axis, flat % from[axis]);
    flat /= from[axis];
  }
  return position;
}

// The distance between neighbours along one axis of a dense row-major tensor.
inline Index stride_of(const Shape& shape, Index axis) { return element_count(std::span(shape).subspan(axis + 1)); }

// The position in an input that is broadcast to position `flat` of the output.
inline Index broadcast_position(const Problem& problem, std::size_t input, Index flat) {
  const Shape& shape = problem.inputs[input];
  if (shape == problem.output) return flat;
  return map_position(flat, problem.output,
                      [&](Index axis, Index at) { return shape[axis] == 1 ? 0 : at * stride_of(shape, axis); });
}

}  // namespace ridge::reference
