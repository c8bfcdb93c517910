#include "kernels/providers/simd/winograd/filters.h"

#include "kernels/core/winograd_points.h"
#include "kernels/runtime/threads.h"

namespace ridge::simd {
namespace {

// A panel's filters as [row of taps][tap][input channel][column], with a stride's phases among the channels as
// Phases::gather puts them. The taps that a phase lacks are zero.
void arrange_taps(const WinogradGeometry& geometry, const Window& window, const std::vector<float>& filters,
                  Index columns, Index packed_width, std::vector<float>& taps) {
  const auto& [down, across] = window;
  const Index depth = geometry.input.channels / geometry.groups;
  const Index channels = depth / (down.stride * across.stride);
  const Index area = down.kernel * across.kernel;
  taps.assign(geometry.axes[0].taps * geometry.axes[1].taps * depth * packed_width, 0);
  for (Index y = 0; y < down.kernel; ++y) {
    for (Index x = 0; x < across.kernel; ++x) {
      const Index tap = y / down.stride * geometry.axes[1].taps + x / across.stride;
      const Index phase = y % down.stride * across.stride + x % across.stride;
      for (Index channel = 0; channel < channels; ++channel) {
        const float* source = &filters[channel * area + y * across.kernel + x];
        float* row = &taps[(tap * depth + phase * channels + channel) * packed_width];
        for (Index column = 0; column < columns; ++column) row[column] = source[column * channels * area];
      }
    }
  }
}

// The filter transform along one axis, for one point. `taps` has `count` floats per tap. `target` starts as zeros.
void evaluate_at(const WinogradAxis& axis, int point, const float* taps, Index count, float* target) {
  for (int tap = 0; tap < axis.taps; ++tap, taps += count) {
    const auto factor = static_cast<float>(filter_factor(axis.points, axis.taps, point, tap));
    for (Index i = 0; i < count && factor != 0; ++i) target[i] += factor * taps[i];
  }
}

}  // namespace

AlignedMemory transform_filters(const WinogradGeometry& geometry, const Window& window, const Constant& weights,
                                const Panels& panels) {
  const FlushedDenormals flushed;
  const auto& [down, across] = geometry.axes;
  const Index depth = geometry.input.channels / geometry.groups;
  const Index filter_size = weights.size() / geometry.output.channels;
  const Index point_size = depth * panels.packed_columns;
  AlignedMemory packed(geometry.points() * point_size * kFloatBytes);
  std::vector<float> filters;
  std::vector<float> taps;
  std::vector<float> row;
  for (const Panel& panel : panels.list) {
    const Index packed_width = round_up(panel.width, vector_lanes());
    const Index count = depth * packed_width;
    filters.resize(panel.width * filter_size);
    weights.read(panel.column * filter_size, filters);
    arrange_taps(geometry, window, filters, panel.width, packed_width, taps);
    float* target = packed.floats() + panel.packed_column * depth;
    for (int y = 0; y < down.points; ++y) {
      row.assign(across.taps * count, 0);
      evaluate_at(down, y, taps.data(), std::ssize(row), row.data());
      for (int x = 0; x < across.points; ++x, target += point_size) evaluate_at(across, x, row.data(), count, target);
    }
  }
  return packed;
}

}  // namespace ridge::simd
