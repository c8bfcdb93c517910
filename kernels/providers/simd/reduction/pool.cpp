#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/common/lines.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/reduction/pool.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

// The part of a window that is inside the image, for some neighbouring pixels that all have as much of it.
struct Patch {
  const float* first;
  Index rows;
  Index row_step;
  Index rows_before_wrap;  // a ring goes back by `wrap` after these
  Index wrap;
  Index columns;
  Index column_step;
  float scale;
};

// `kSide` is the size of a square patch, or 0 for any patch.
template <Pool::Kind kKind, int kSide, int kVectors, class Access>
HWY_INLINE void pool_channels(const Patch& patch, const float* first, float* output, Access access) {
  Vector results[kVectors];
  RIDGE_UNROLL
  for (Vector& result : results) result = splat(kKind == Pool::max ? -Activation::kUnbounded : 0);
  for (Index row = 0; row < (kSide > 0 ? kSide : patch.rows); ++row) {
    const float* pixel = first + (row * patch.row_step - (row < patch.rows_before_wrap ? 0 : patch.wrap));
    for (Index column = 0; column < (kSide > 0 ? kSide : patch.columns); ++column, pixel += patch.column_step) {
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Vector value = access.load(pixel + v * kLanes);
        results[v] = kKind == Pool::max ? hn::Max(results[v], value) : results[v] + value;
      }
    }
  }
  RIDGE_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    access.store(kKind == Pool::max ? results[v] : results[v] * splat(patch.scale), output + v * kLanes);
  }
}

template <Pool::Kind kKind, int kSide>
HWY_NOINLINE void pool_pixels(const Patch patch, Index pixels, Index input_step, Index channels, float* output,
                              Index output_step) {
  constexpr int kVectors = 4;
  for (const float* input = patch.first; pixels > 0; --pixels, input += input_step, output += output_step) {
    Index first = 0;
    for (; first + kVectors * kLanes <= channels; first += kVectors * kLanes) {
      pool_channels<kKind, kSide, kVectors>(patch, input + first, output + first, Whole());
    }
    for_vectors(channels - first, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
      pool_channels<kKind, kSide, 1>(patch, input + first + i, output + first + i, access);
    });
  }
}

template <Pool::Kind kKind>
void pool_line(const Pool& pool, const ImagePair& images, Index line) {
  const auto [down, across] = pool.window;
  const ImageShape in = images.in;
  const Index stride = images.input.pixel_stride;
  const Index y = line % images.out.height;
  const Range rows = down.taps_within(y, {0, in.height});
  const Index top = rows.size() > 0 ? images.image_start(line) + down.source(y, rows.begin) : images.input.first_line;
  // The windows of the pixels before this one end inside the image.
  const Index inner_end =
      divide_up(std::max(in.width + across.pad_before - across.span() + 1, Index{0}), across.stride);
  for (Index x = 0, pixels = 0; x < images.out.width; x += pixels) {
    pixels = across.source(x) >= 0 && x < inner_end ? std::min(inner_end, images.out.width) - x : 1;
    const Range columns = across.taps_within(x, {0, in.width});
    const Index divisor = kKind == Pool::max ? 1 : pool.divisor(0, y, in.height) * pool.divisor(1, x, in.width);
    const Patch patch{.first = images.input.line(top) + across.source(x, columns.begin) * stride,
                      .rows = rows.size(),
                      .row_step = down.dilation * in.width * stride,
                      .rows_before_wrap = divide_up(images.input.unbroken_from(top), down.dilation),
                      .wrap = images.input.capacity * in.width * stride,
                      .columns = columns.size(),
                      .column_step = across.dilation * stride,
                      .scale = 1 / static_cast<float>(divisor)};
    const Index side = patch.rows == patch.columns ? patch.rows : 0;
    (side == 3 ? pool_pixels<kKind, 3> : (side == 2 ? pool_pixels<kKind, 2> : pool_pixels<kKind, 0>))(
        patch, pixels, across.stride * stride, in.channels, images.output.line(line) + x * images.output.pixel_stride,
        images.output.pixel_stride);
  }
}

}  // namespace

void pool_lines(const Pool& pool, const ImagePair& images, Range lines) {
  for (Index line = lines.begin; line < lines.end; ++line) {
    (pool.kind == Pool::max ? pool_line<Pool::max> : pool_line<Pool::average>)(pool, images, line);
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(pool_lines);

KernelPtr prepare(const Pool& pool, const Request& request) {
  return make_line_kernel(strided_traits("window", request.problem), request, LineKernel::LineTraits{pool.window[0]},
                          [pool](const ImagePair& images, const Binding&, Range lines) {
                            HWY_DYNAMIC_DISPATCH(pool_lines)(pool, images, lines);
                          });
}

}  // namespace ridge::simd
#endif
