// Each transform is two passes over a patch, down and then across, so its code is written for one axis. A pass takes
// one line of the patch at a time through all its channels, which reads and writes memory in long runs.
#include "kernels/providers/simd/winograd/transforms.h"

#include "kernels/core/winograd_points.h"
#include "support/system/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/winograd/transforms.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

// Some lines of a patch, in an image or in a transformed tile.
struct Lines {
  float* first;
  Index point_step;
  Index line_step;

  float* at(Index line) const { return first + line * line_step; }
};

// `factor` is known when compiling, so that a factor of 1 costs no register.
HWY_INLINE Vector plus_times(Vector sum, double factor, Vector x) {
  if (factor == 1) return sum + x;
  if (factor == -1) return sum - x;
  return hn::MulAdd(splat(static_cast<float>(factor)), x, sum);
}

// The sum of factors[i] * x[2 i], where the last factor is 1.
template <int kTerms>
HWY_INLINE Vector every_other(const std::array<double, kMostPoints / 2>& factors, const Vector* x) {
  Vector sum = x[2 * kTerms - 2];
  RIDGE_UNROLL
  for (int i = kTerms - 2; i >= 0; --i) sum = plus_times(sum, factors[i], x[2 * i]);
  return sum;
}

// The two points of a pair share their even and their odd terms.
template <int kPoints, int kPair = 0>
HWY_INLINE void store_points(const Vector (&x)[kPoints], float* to, Index step) {
  constexpr int kPairs = pair_count(kPoints);
  if constexpr (kPair < kPairs) {
    constexpr auto kFactors = pair_polynomial(kPoints, kPair);
    constexpr double kPoint = pair_point(kPoints, kPair);
    const Vector even = every_other<kPairs>(kFactors, x + 2);
    const Vector odd = every_other<kPairs>(kFactors, x + 1);
    Whole().store(plus_times(even, kPoint, odd), to + (2 * kPair + 1) * step);
    Whole().store(plus_times(even, -kPoint, odd), to + (2 * kPair + 2) * step);
    store_points<kPoints, kPair + 1>(x, to, step);
  } else {
    constexpr auto kFactors = pair_polynomial(kPoints);
    Whole().store(every_other<kPairs + 1>(kFactors, x), to);
    if constexpr (kPoints > 1) Whole().store(every_other<kPairs + 1>(kFactors, x + 1), to + (kPoints - 1) * step);
  }
}

// The points and lines of a pass that exist in the image. The rest are zero.
struct Inside {
  Range points;
  Range lines;
};

// One pass of the input transform. A `kEdge` patch may reach outside the image.
template <int kPoints, bool kEdge>
HWY_NOINLINE void input_pass(Lines from, Lines to, Index lines, Index channels, Inside inside) {
  for (Index line = 0; line < lines; ++line) {
    const Range points = inside.lines.contains(line) ? inside.points : Range{};
    const unsigned live = (1U << points.end) - (1U << points.begin);
    const float* source = from.at(line);
    float* target = to.at(line);
    for_vectors(channels, [&](Index channel, auto access) RIDGE_INLINE_LAMBDA {
      Vector x[kPoints];
      const float* point = opaque(source + channel);
      RIDGE_UNROLL
      for (int i = 0; i < kPoints; ++i) {
        x[i] = !kEdge || (opaque(live) >> i & 1) != 0 ? access.load(point + i * from.point_step) : splat(0);
      }
      store_points(x, opaque(target + channel), to.point_step);
    });
  }
}

template <bool kEdge>
auto choose_input_pass(int points) {
  return points == 1 ? input_pass<1, kEdge>
                     : std::array{input_pass<4, kEdge>, input_pass<6, kEdge>, input_pass<8, kEdge>}[points / 2 - 2];
}

// Adds a pair's share to each output: the sum of its points to the even ones, and their difference to the odd ones.
template <int kPoints, int kPair = 0, int kOutputs>
HWY_INLINE void add_pairs(const float* from, Index step, Vector (&y)[kOutputs]) {
  if constexpr (kPair < pair_count(kPoints)) {
    constexpr double kPoint = pair_point(kPoints, kPair);
    const Vector positive = Whole().load(from + (2 * kPair + 1) * step);
    const Vector negative = Whole().load(from + (2 * kPair + 2) * step);
    const Vector halves[] = {positive + negative, positive - negative};
    double factor = 1;
    RIDGE_UNROLL
    for (int i = 0; i < kOutputs; ++i, factor *= kPoint) y[i] = plus_times(y[i], factor, halves[i % 2]);
    add_pairs<kPoints, kPair + 1>(from, step, y);
  }
}

template <int kPoints, int kOutputs>
HWY_INLINE void interpolate(const float* from, Index step, Vector start, Vector (&y)[kOutputs]) {
  RIDGE_UNROLL
  for (Vector& output : y) output = start;
  y[0] += Whole().load(from);
  if constexpr (kPoints > 1) y[kOutputs - 1] += Whole().load(from + (kPoints - 1) * step);
  add_pairs<kPoints>(from, step, y);
}

// The first pass of the output transform, in place.
template <int kPoints, int kOutputs>
HWY_NOINLINE void first_output_pass(Lines transformed_tile, Index lines, Index channels) {
  for (Index line = 0; line < lines; ++line) {
    for (Index channel = 0; channel < channels; channel += kLanes) {
      float* point = opaque(transformed_tile.at(line) + channel);
      Vector y[kOutputs];
      interpolate<kPoints>(point, transformed_tile.point_step, splat(-0.0F), y);  // adding -0 compiles to nothing
      RIDGE_UNROLL
      for (int i = 0; i < kOutputs; ++i) Whole().store(y[i], point + i * transformed_tile.point_step);
    }
  }
}

struct SecondPassJob {
  Lines transformed_tile;
  Lines residual;
  Lines output;
  Index lines;
  Index outputs;  // on each line
  Index channels;
  const float* bias;
  Activation activation;
};

// The second pass, with the epilogue.
template <int kPoints, int kOutputs>
HWY_NOINLINE void second_output_pass(const SecondPassJob& shared) {
  const SecondPassJob job = shared;  // vector stores may alias anything, but not a local
  for (Index line = 0; line < job.lines; ++line) {
    for_vectors(job.channels, [&](Index channel, auto access) RIDGE_INLINE_LAMBDA {
      Vector y[1][kOutputs];
      interpolate<kPoints>(opaque(job.transformed_tile.at(line) + channel), job.transformed_tile.point_step,
                           Whole().load(job.bias + channel), y[0]);
      if (job.residual.first != nullptr) {
        const float* pixel = opaque(job.residual.at(line) + channel);
        RIDGE_UNROLL
        for (int i = 0; i < kOutputs; ++i) {
          if (i < job.outputs) y[0][i] += access.load(pixel + i * job.residual.point_step);
        }
      }
      activate_in_registers(job.activation, y);
      float* pixel = opaque(job.output.at(line) + channel);
      if (channel % (kCacheLine / kFloatBytes) == 0) {  // hardware prefetchers miss the next patch's output
        RIDGE_UNROLL
        for (int i = kOutputs; i < 2 * kOutputs; ++i) __builtin_prefetch(pixel + i * job.output.point_step, 1, 2);
      }
      RIDGE_UNROLL
      for (int i = 0; i < kOutputs; ++i) {
        if (i < job.outputs) access.store(y[0][i], pixel + i * job.output.point_step);
      }
    });
  }
}

struct OutputPasses {
  void (*first)(Lines transformed_tile, Index lines, Index channels);
  void (*second)(const SecondPassJob& job);
};

// Picks the instances of the two passes for an axis.
template <int kPoints = kMostPoints, int kOutputs = kPoints - 1>
OutputPasses choose_output_passes(const WinogradAxis& axis) {
  if (axis.points == 1) return {first_output_pass<1, 1>, second_output_pass<1, 1>};
  if constexpr (kPoints > 4) {
    if (axis.points < kPoints) return choose_output_passes<kPoints - 2>(axis);
  }
  if constexpr (kOutputs > 2) {
    if (axis.outputs() < kOutputs) return choose_output_passes<kPoints, kOutputs - 1>(axis);
  }
  return {first_output_pass<kPoints, kOutputs>, second_output_pass<kPoints, kOutputs>};
}

// The rows of a patch whose first pixel is at (y, x).
Lines rows_of(const WinogradGeometry& geometry, const Buffer& buffer, const ImageShape& shape, Index item, Index y,
              Index x) {
  if (buffer.data == nullptr) return {};
  return {buffer.floats() + ((item * shape.height + y) * shape.width + x) * buffer.pixel_stride,
          geometry.axes[1].dilation * buffer.pixel_stride,
          geometry.axes[0].dilation * shape.width * buffer.pixel_stride};
}

Lines rows_of(const WinogradGeometry& geometry, const TransformedTiles& transformed, Index index) {
  return {transformed.first + index * transformed.stride, transformed.slot, geometry.axes[1].points * transformed.slot};
}

Lines transposed(const Lines& lines) { return {lines.first, lines.line_step, lines.point_step}; }

}  // namespace

void transform_input_patches(const WinogradGeometry& geometry, Range patches, const Buffer& input,
                             const TransformedTiles& transformed) {
  const auto& [down, across] = geometry.axes;
  const Index channels = geometry.input.channels;
  const auto inner = choose_input_pass<false>(down.points);
  const auto edge = choose_input_pass<true>(down.points);
  const auto second = choose_input_pass<false>(across.points);
  for (Index i = 0; i < patches.size(); ++i) {
    const Patch patch = geometry.patch(patches.begin + i);
    const Lines image =
        rows_of(geometry, input, geometry.input, patch.item, patch.down.first_input, patch.across.first_input);
    const Lines transformed_tile = rows_of(geometry, transformed, i);
    const Inside inside{patch.down.inside, patch.across.inside};
    const auto first = inside.points.size() * inside.lines.size() == geometry.points() ? inner : edge;
    first(transposed(image), transposed(transformed_tile), across.points, channels, inside);
    if (across.points > 1) second(transformed_tile, transformed_tile, down.points, round_up(channels, kLanes), {});
  }
}

void transform_output_patches(const WinogradGeometry& geometry, Range patches, const TransformedTiles& transformed,
                              const OutputEpilogue& epilogue, const Buffer& output) {
  const auto& [down, across] = geometry.axes;
  const Index channels = geometry.output.channels;
  const auto first = choose_output_passes(down).first;
  const auto second = choose_output_passes(across).second;
  for (Index i = 0; i < patches.size(); ++i) {
    const Patch patch = geometry.patch(patches.begin + i);
    const auto rows_in = [&](const Buffer& buffer) {
      return rows_of(geometry, buffer, geometry.output, patch.item, patch.down.first_output, patch.across.first_output);
    };
    const Lines transformed_tile = rows_of(geometry, transformed, i);
    const Lines image = rows_in(output);
    if (down.points > 1) first(transposed(transformed_tile), across.points, channels);
    second({transformed_tile, rows_in(epilogue.residual), image, patch.down.outputs, patch.across.outputs, channels,
            epilogue.bias, epilogue.activation});
    for (Index y = 0; y < patch.down.outputs && !fits_in_registers(epilogue.activation); ++y) {
      activate_rows(epilogue.activation, image.at(y), patch.across.outputs, image.point_step, channels);
    }
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(transform_input_patches);
HWY_EXPORT(transform_output_patches);

void transform_inputs(const WinogradGeometry& geometry, Range patches, const Buffer& input,
                      const TransformedTiles& transformed) {
  HWY_DYNAMIC_DISPATCH(transform_input_patches)(geometry, patches, input, transformed);
}

void transform_outputs(const WinogradGeometry& geometry, Range patches, const TransformedTiles& transformed,
                       const OutputEpilogue& epilogue, const Buffer& output) {
  HWY_DYNAMIC_DISPATCH(transform_output_patches)(geometry, patches, transformed, epilogue, output);
}

}  // namespace ridge::simd
#endif
