#include "kernels/core/integer.h"
#include "kernels/providers/simd/common/lines.h"
#include "kernels/providers/simd/quantized/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/quantized/pool.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/quantized/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

// The taps of one output that lie inside the input.
struct Taps {
  const std::int8_t* first;
  Index lines;
  Index line_step;
  Index columns;
  Index column_step;

  template <class Body>
  HWY_INLINE void for_each(const Body& body) const {
    for (Index y = 0; y < lines; ++y) {
      for (Index x = 0; x < columns; ++x) body(first + y * line_step + x * column_step);
    }
  }
};

template <class Bytes>
HWY_INLINE void store_largest(const Taps taps, Index channels, std::int8_t* output) {
  for_overlapping<hn::MaxLanes(Bytes())>(channels, [&](Index i, Index count) RIDGE_INLINE_LAMBDA {
    auto largest = hn::Set(Bytes(), INT8_MIN);
    taps.for_each([&](const std::int8_t* tap)
                      RIDGE_INLINE_LAMBDA { largest = hn::Max(largest, load_first(Bytes(), tap + i, count)); });
    store_first(largest, Bytes(), output + i, count);
  });
}

HWY_INLINE void store_mean(const Taps taps, Index channels, const Requantization& rule, int zero, Index divisor,
                           std::int8_t* output) {
  for_overlapping<kLanes>(channels, [&](Index i, Index count) RIDGE_INLINE_LAMBDA {
    Int32Vector sum = hn::Set(Integers(), static_cast<std::int32_t>(-zero * taps.lines * taps.columns));
    taps.for_each([&](const std::int8_t* tap) RIDGE_INLINE_LAMBDA { sum += load_int8(tap + i, count); });
    const Vector mean = hn::ConvertTo(Floats(), sum) / splat(static_cast<float>(divisor));
    store_int8(nearest_within(mean * splat(rule.multipliers[0]) + splat(rule.offsets[0]), rule.low, rule.high),
               output + i, count);
  });
}

}  // namespace

void pool_int8_lines(const Pool pool, const Requantization& rule, int zero, const ImagePair images, Range lines) {
  using Bytes = hn::ScalableTag<std::int8_t>;
  const ImageShape& in = images.in;
  const Index stride = images.input.pixel_stride;
  const Slide& down = pool.window[0];
  const Slide& across = pool.window[1];
  for (Index line = lines.begin; line < lines.end; ++line) {
    const Index y = line % images.out.height;
    const Range rows = down.taps_within(y, {0, in.height});
    const Index top = line / images.out.height * in.height + down.source(y, rows.begin);
    for (Index x = 0; x < images.out.width; ++x) {
      const Range columns = across.taps_within(x, {0, in.width});
      const Taps taps{images.input.as<std::int8_t>() + (top * in.width + across.source(x, columns.begin)) * stride,
                      rows.size(), down.dilation * in.width * stride, columns.size(), across.dilation * stride};
      std::int8_t* output =
          images.output.as<std::int8_t>() + (line * images.out.width + x) * images.output.pixel_stride;
      if (pool.kind == Pool::average) {
        store_mean(taps, in.channels, rule, zero, pool.divisor(0, y, in.height) * pool.divisor(1, x, in.width), output);
      } else if (in.channels >= Index{hn::MaxLanes(Bytes())}) {
        store_largest<Bytes>(taps, in.channels, output);
      } else {
        store_largest<hn::CappedTag<std::int8_t, 8>>(taps, in.channels, output);
      }
    }
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(pool_int8_lines);

KernelPtr quantized::prepare_pool(const Request& request) {
  const Problem& problem = request.problem;
  return make_line_kernel(
      strided_traits("lines", problem), request, std::nullopt,
      [pool = std::get<Pool>(problem.op), rule = Requantization(problem, {}), zero = problem.input_encoding(0).zero](
          const ImagePair& images, const Binding&, Range lines) {
        HWY_DYNAMIC_DISPATCH(pool_int8_lines)(pool, rule, zero, images, lines);
      });
}

}  // namespace ridge::simd
#endif
