#include "kernels/simd/narrow/depthwise_rings.h"

#include <numeric>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/narrow/depthwise_rings.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/narrow/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

// What the loops need, worked out once. Vector stores may alias anything but a local.
struct Steps {
  HWY_INLINE explicit Steps(const RingPass& pass)
      : across(pass.form.window[1]),
        width(pass.form.in.width),
        stride(pass.pixel_stride),
        spacing(pass.form.spacing),
        pixels(pass.form.line_pixels),
        line(pixels * kPairLanes),
        output(across.stride / spacing * kPairLanes),
        taps(2 * across.dilation / spacing * kPairLanes) {
    inner.begin = std::min(divide_up(across.pad_before, spacing), pixels);
    const Index reach = std::max(across.pad_before + width - across.dilation, Index{0});
    inner.end = std::clamp(divide_up(reach, spacing), inner.begin, pixels);
  }

  Slide across;
  Index width;  // these three are of the input
  Index stride;
  Index spacing;
  Index pixels;
  Index line;  // these three are distances in the ring
  Index output;
  Index taps;
  Range inner;  // the staged pixels that meet no padding
};

HWY_INLINE void store_pair(const Pair& pair, std::int32_t* to) {
  hn::Store(pair.half[0], Integers(), to);
  hn::Store(pair.half[1], Integers(), to + kLanes);
}

// `line` is null for one of padding.
HWY_INLINE void stage_line(const Steps& steps, const std::int8_t* line, const std::int8_t* padding, Index count,
                           std::int32_t* to) {
  const auto stage_checked = [&](Range pixels) RIDGE_INLINE_LAMBDA {
    const auto at = [&](Index x) RIDGE_INLINE_LAMBDA {
      return line != nullptr && Range{0, steps.width}.contains(x) ? line + x * steps.stride : padding;
    };
    for (Index i = pixels.begin; i < pixels.end; ++i) {
      const Index x = i * steps.spacing - steps.across.pad_before;
      store_pair(zip(at(x), at(x + steps.across.dilation), count), to + i * kPairLanes);
    }
  };
  if (line == nullptr) return stage_checked({0, steps.pixels});
  stage_checked({0, steps.inner.begin});
  const Index second = steps.across.dilation * steps.stride;
  Index from = (steps.inner.begin * steps.spacing - steps.across.pad_before) * steps.stride;
  for (Index i = steps.inner.begin; i < steps.inner.end; ++i, from += steps.spacing * steps.stride) {
    store_pair(zip(line + from, line + from + second, count), to + i * kPairLanes);
  }
  stage_checked({steps.inner.end, steps.pixels});
}

template <int kPixels>
HWY_INLINE void add_taps(const std::int32_t* input, Index step, const std::int32_t* weights, Sums (&sums)[kPixels][2]) {
  RIDGE_UNROLL
  for (int v = 0; v < 2; ++v) {
    const Sums factors = hn::Load(Integers(), weights + v * kLanes);
    RIDGE_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      add_pair_products(sums[p][v], factors, hn::Load(Integers(), input + p * step + v * kLanes));
    }
  }
}

// kUsual is for a 3x3 window with a stride of 1 or 2, no dilation and whole panels, and gives that stride. Else it is
// 0.
template <int kUsual, class Output>
HWY_NOINLINE void convolve(const RingPass pass) {
  const Steps steps(pass);
  const Slide down = pass.form.window[0];
  const Index lines = kUsual > 0 ? 3 : down.kernel;
  const Index line_taps = kUsual > 0 ? 2 : pass.form.line_taps;
  const Index output_step = kUsual > 0 ? kPairLanes : steps.output;
  const Index taps_step = kUsual > 0 ? (kUsual == 1 ? 2 : 1) * kPairLanes : steps.taps;
  const Index height = pass.form.in.height;
  const Index width = pass.form.out.width;
  const Index ring_size = down.span() * steps.line;
  const auto later = [&](Index place, Index distance) RIDGE_INLINE_LAMBDA {
    return place + distance < ring_size ? place + distance : place + distance - ring_size;
  };
  const std::int32_t* panel_weights = pass.weights;
  for (const Panel& panel : pass.panels) {
    const Index count = kUsual > 0 ? kPairLanes : std::min(pass.form.in.channels, kPairLanes);
    const std::int32_t* starts = pass.outputs.starts + panel.packed_column;
    Index unstaged = down.source(pass.lines.begin);
    Index oldest = 0;
    for (Index y = pass.lines.begin; y < pass.lines.end; ++y) {
      for (unstaged = std::max(unstaged, down.source(y)); unstaged < down.source(y) + down.span(); ++unstaged) {
        const bool inside = Range{0, height}.contains(unstaged);
        stage_line(steps, inside ? pass.image + unstaged * steps.width * steps.stride + panel.column : nullptr,
                   pass.padding, count, pass.ring + oldest);
        oldest = later(oldest, steps.line);
      }
      Output* output = static_cast<Output*>(pass.outputs.data) + y * width * pass.outputs.stride + panel.column;
      const auto sum_pixels = [&]<int kPixels>(Index x, std::integral_constant<int, kPixels>) RIDGE_INLINE_LAMBDA {
        Sums sums[kPixels][2];
        RIDGE_UNROLL
        for (int i = 0; i < 2 * kPixels; ++i) sums[i / 2][i % 2] = hn::LoadU(Integers(), starts + i % 2 * kLanes);
        const std::int32_t* weights = panel_weights;
        for (Index ky = 0, place = oldest; ky < lines; ++ky, place = later(place, down.dilation * steps.line)) {
          const std::int32_t* input = pass.ring + place + x * output_step;
          for (Index kx = 0; kx < line_taps; ++kx, weights += kPairLanes) {
            add_taps(input + kx * taps_step, output_step, weights, sums);
          }
        }
        const Requantizer<2> requantizer(pass.outputs, panel.packed_column);
        RIDGE_UNROLL
        for (int p = 0; p < kPixels; ++p, output += pass.outputs.stride) requantizer.store(sums[p], output, count);
      };
      Index x = 0;
      for (; x + kRingPixels <= width; x += kRingPixels) sum_pixels(x, std::integral_constant<int, kRingPixels>());
      if (x + 2 <= width) sum_pixels(std::exchange(x, x + 2), std::integral_constant<int, 2>());
      if (x < width) sum_pixels(x, std::integral_constant<int, 1>());
    }
    panel_weights += lines * line_taps * kPairLanes;
  }
}

}  // namespace

void convolve_any_rings(const RingPass& pass) {
  if (pass.outputs.precision == Precision::f32) return convolve<0, float>(pass);
  const auto& [down, across] = pass.form.window;
  const bool usual =
      down.kernel == 3 && across.kernel == 3 && across.dilation == 1 && pass.form.in.channels >= kPairLanes;
  if (usual && across.stride == 1) return convolve<1, std::int8_t>(pass);
  if (usual && across.stride == 2) return convolve<2, std::int8_t>(pass);
  convolve<0, std::int8_t>(pass);
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(convolve_any_rings);

RingForm::RingForm(const Window& given, const ImageShape& input, const ImageShape& output)
    : window(given),
      in(input),
      out(output),
      line_taps(divide_up(given[1].kernel, 2)),
      spacing(std::gcd(given[1].stride, 2 * given[1].dilation)),
      line_pixels(((out.width - 1) * given[1].stride + (line_taps - 1) * 2 * given[1].dilation) / spacing + 1) {}

void convolve_rings(const RingPass& pass) { HWY_DYNAMIC_DISPATCH(convolve_any_rings)(pass); }

}  // namespace ridge::simd
#endif
