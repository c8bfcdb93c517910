#include "kernels/providers/simd/quantized/depthwise_rings.h"

#include <numeric>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/quantized/depthwise_rings.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/quantized/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

// The sizes and distances that the loops need, in a local: vector stores may alias anything else.
struct Steps {
  HWY_INLINE explicit Steps(const RingPass& pass)
      : across(pass.geometry.window[1]),
        width(pass.geometry.in.width),
        stride(pass.pixel_stride),
        spacing(pass.geometry.spacing),
        pixels(pass.geometry.line_pixels),
        line(pixels * kPairLanes),
        output(across.stride * pass.geometry.phases / spacing * kPairLanes),
        word(pass.geometry.word_taps * across.dilation / spacing * kPairLanes) {
    // A quad's first two taps are the last two of the quad before, so only its second half is loaded.
    const Index lead = pass.geometry.quads ? 2 : 0;
    inner.begin = std::min(divide_up(std::max(across.pad_before - lead, Index{0}), spacing), pixels);
    const Index reach = std::max(across.pad_before + width - across.dilation - lead, Index{0});
    inner.end = std::clamp(divide_up(reach, spacing), inner.begin, pixels);
  }

  Slide across;
  Index width;  // these three are of the input
  Index stride;
  Index spacing;
  Index pixels;
  Index line;  // these three are distances in the ring
  Index output;
  Index word;
  Range inner;  // the staged pixels that meet no padding
};

// Copies one input row into the ring, as words. `line` is null for a row of padding.
template <bool kQuads>
HWY_INLINE void stage_line(const Steps& steps, const std::int8_t* line, const std::int8_t* padding, Index count,
                           std::int32_t* to) {
  const auto at = [&](Index x) RIDGE_INLINE_LAMBDA {
    return line != nullptr && Range{0, steps.width}.contains(x) ? line + x * steps.stride : padding;
  };
  const auto load = [&](const std::int8_t* pixel) RIDGE_INLINE_LAMBDA { return load_channels(pixel, count); };
  Channels earlier = as_quad_bytes(load(at(-steps.across.pad_before)), load(at(1 - steps.across.pad_before)));
  const auto stage = [&](Index i, const std::int8_t* first, const std::int8_t* second) RIDGE_INLINE_LAMBDA {
    const Channels later = as_quad_bytes(load(first), load(second));
    const Pair words = kQuads ? zip(std::exchange(earlier, later), later) : zip(load(first), load(second));
    hn::Store(words.half[0], Integers(), to + i * kPairLanes);
    hn::Store(words.half[1], Integers(), to + i * kPairLanes + kLanes);
  };
  const auto source = [&](Index i) RIDGE_INLINE_LAMBDA {
    return i * steps.spacing - steps.across.pad_before + (kQuads ? 2 : 0);
  };
  const auto stage_checked = [&](Range pixels) RIDGE_INLINE_LAMBDA {
    for (Index i = pixels.begin; i < pixels.end; ++i) stage(i, at(source(i)), at(source(i) + steps.across.dilation));
  };
  if (line == nullptr) return stage_checked({0, steps.pixels});
  stage_checked({0, steps.inner.begin});
  const Index second = steps.across.dilation * steps.stride;
  Index from = source(steps.inner.begin) * steps.stride;
  for (Index i = steps.inner.begin; i < steps.inner.end; ++i, from += steps.spacing * steps.stride) {
    stage(i, line + from, line + from + second);
  }
  stage_checked({steps.inner.end, steps.pixels});
}

template <bool kQuads, int kPhases, int kPixels>
HWY_INLINE void add_word(const std::int32_t* input, Index step, const std::int32_t* weights,
                         Int32Vector (&accumulators)[kPixels][2]) {
  RIDGE_UNROLL
  for (int i = 0; i < 2 * kPixels; ++i) {
    const int v = i / kPixels;
    const int p = i % kPixels;
    (kQuads ? add_quad_dots : add_pair_products)(accumulators[p][v],
                                                 hn::Load(Integers(), input + p / kPhases * step + v * kLanes),
                                                 hn::Load(Integers(), weights + p % kPhases * kPairLanes + v * kLanes));
  }
}

// A kUsual of 1 or 2 is the fast path for that stride: a 3x3 window, no dilation, whole panels, and outputs that
// `can_clamp_last`. A kUsual of 0 is the general case.
template <bool kQuads, int kPhases, int kUsual, class Output>
HWY_NOINLINE void convolve(const RingPass pass) {
  const Steps steps(pass);
  const Slide down = pass.geometry.window[0];
  const Index lines = kUsual > 0 ? 3 : down.kernel;
  const Index line_words = kUsual > 0 ? (kQuads ? 1 : 2) : pass.geometry.line_words;
  const Index output_step = kUsual > 0 ? kPairLanes : steps.output;
  const Index word_step = kUsual > 0 ? (kUsual == 1 ? 2 : 1) * kPairLanes : steps.word;
  const Index height = pass.geometry.in.height;
  const Index width = pass.geometry.out.width;
  const Index ring_size = down.span() * steps.line;
  const auto later = [&](Index place, Index distance) RIDGE_INLINE_LAMBDA {
    return place + distance < ring_size ? place + distance : place + distance - ring_size;
  };
  const std::int32_t* panel_weights = pass.weights;
  for (const Panel& panel : pass.panels) {
    const Index count = kUsual > 0 ? kPairLanes : std::min(pass.geometry.in.channels, kPairLanes);
    const std::int32_t* compensation = pass.outputs.compensation + panel.packed_column;
    Index unstaged = down.source(pass.lines.begin);
    Index oldest = 0;
    for (Index y = pass.lines.begin; y < pass.lines.end; ++y) {
      for (unstaged = std::max(unstaged, down.source(y)); unstaged < down.source(y) + down.span(); ++unstaged) {
        const bool inside = Range{0, height}.contains(unstaged);
        stage_line<kQuads>(steps, inside ? pass.image + unstaged * steps.width * steps.stride + panel.column : nullptr,
                           pass.padding, count, pass.ring + oldest);
        oldest = later(oldest, steps.line);
      }
      Output* output = static_cast<Output*>(pass.outputs.data) + y * width * pass.outputs.stride + panel.column;
      const auto convolve_pixels = [&]<int kPixels>(Index x, std::integral_constant<int, kPixels>) RIDGE_INLINE_LAMBDA {
        Int32Vector accumulators[kPixels][2];
        RIDGE_UNROLL
        for (int i = 0; i < 2 * kPixels; ++i)
          accumulators[i / 2][i % 2] = hn::LoadU(Integers(), compensation + i % 2 * kLanes);
        const std::int32_t* weights = panel_weights;
        for (Index ky = 0, place = oldest; ky < lines; ++ky, place = later(place, down.dilation * steps.line)) {
          const std::int32_t* input = pass.ring + place + (x >> (kPhases - 1)) * output_step;
          for (Index kx = 0; kx < line_words; ++kx, weights += kPhases * kPairLanes) {
            add_word<kQuads, kPhases>(input + kx * word_step, output_step, weights, accumulators);
          }
        }
        const Requantizer<2> requantizer(pass.outputs, panel.packed_column);
        if constexpr (kUsual > 0) {
          requantizer.store_rows(accumulators, output, pass.outputs.stride);
        } else {
          RIDGE_UNROLL
          for (int p = 0; p < kPixels; ++p) requantizer.store(accumulators[p], output + p * pass.outputs.stride, count);
        }
        output += kPixels * pass.outputs.stride;
      };
      Index x = 0;
      for (; x + kRingPixels <= width; x += kRingPixels) convolve_pixels(x, std::integral_constant<int, kRingPixels>());
      if (x + 2 <= width) convolve_pixels(std::exchange(x, x + 2), std::integral_constant<int, 2>());
      if (x < width) convolve_pixels(x, std::integral_constant<int, 1>());
    }
    panel_weights += lines * line_words * kPhases * kPairLanes;
  }
}

// Quads need the stride to be kStride. Pairs take any, and use the fast path at kStride.
template <bool kQuads, int kStride>
void convolve_with(const RingPass& pass) {
  constexpr int kPhases = kQuads && kStride == 1 ? 2 : 1;
  const auto& [down, across] = pass.geometry.window;
  if (pass.outputs.type == DataType::f32) return convolve<kQuads, kPhases, 0, float>(pass);
  const bool usual = down.kernel == 3 && across.kernel == 3 && across.dilation == 1 && across.stride == kStride &&
                     pass.geometry.in.channels >= kPairLanes && pass.outputs.can_clamp_last;
  (usual ? convolve<kQuads, kPhases, kStride, std::int8_t> : convolve<kQuads, kPhases, 0, std::int8_t>)(pass);
}

}  // namespace

void convolve_any_rings(const RingPass& pass) {
  const bool unit_stride = pass.geometry.window[1].stride == 1;
  if (!pass.geometry.quads) return (unit_stride ? convolve_with<false, 1> : convolve_with<false, 2>)(pass);
  if constexpr (kMayHaveDotProducts) (unit_stride ? convolve_with<true, 1> : convolve_with<true, 2>)(pass);
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(convolve_any_rings);

RingGeometry::RingGeometry(const Window& given, const ImageShape& input, const ImageShape& output, bool may_use_quads)
    : window(given), in(input), out(output) {
  const Slide& across = given[1];
  quads = may_use_quads && across.dilation == 1 && across.stride <= 2;
  word_taps = quads ? 4 : 2;
  phases = quads && across.stride == 1 ? 2 : 1;
  line_words = divide_up(across.kernel + phases - 1, word_taps);
  spacing = quads ? 2 : std::gcd(across.stride, 2 * across.dilation);
  line_pixels = ((out.width - 1) * across.stride + (line_words - 1) * word_taps * across.dilation) / spacing + 1;
}

void convolve_rings(const RingPass& pass) { HWY_DYNAMIC_DISPATCH(convolve_any_rings)(pass); }

}  // namespace ridge::simd
#endif
