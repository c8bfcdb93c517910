#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/common/lines.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/reduction/pool.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

// The part of one pixel's window that is inside the image.
struct Patch {
  const float* first;
  Index rows;
  Index row_step;
  Index columns;
  Index column_step;
  float scale;
};

// `kSide` is the size of a square patch, or 0 for any patch.
template <Pool::Kind kKind, int kSide, int kVectors, class Access>
HWY_INLINE void pool_channels(const Patch& patch, Index channel, float* output, Access access) {
  Vector results[kVectors];
  RIDGE_UNROLL
  for (Vector& result : results) result = splat(kKind == Pool::max ? -Activation::kUnbounded : 0);
  for (Index row = 0; row < (kSide > 0 ? kSide : patch.rows); ++row) {
    for (Index column = 0; column < (kSide > 0 ? kSide : patch.columns); ++column) {
      const float* pixel = patch.first + row * patch.row_step + column * patch.column_step + channel;
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Vector value = access.load(pixel + v * kLanes);
        results[v] = kKind == Pool::max ? hn::Max(results[v], value) : results[v] + value;
      }
    }
  }
  RIDGE_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    access.store(kKind == Pool::max ? results[v] : results[v] * splat(patch.scale), output + channel + v * kLanes);
  }
}

template <Pool::Kind kKind, int kSide>
HWY_INLINE void pool_pixel(const Patch& patch, Index channels, float* output) {
  constexpr int kVectors = 4;
  Index first = 0;
  for (; first + kVectors * kLanes <= channels; first += kVectors * kLanes) {
    pool_channels<kKind, kSide, kVectors>(patch, first, output, Whole());
  }
  for_vectors(channels - first, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
    pool_channels<kKind, kSide, 1>(patch, first + i, output, access);
  });
}

template <Pool::Kind kKind>
void pool_line(const Pool& pool, const ImagePair& images, Index line) {
  const auto [down, across] = pool.window;
  const ImageShape in = images.in;
  const Index stride = images.input.pixel_stride;
  const Index y = line % images.out.height;
  const Range rows = down.taps_within(y, {0, in.height});
  const float* top = images.image(line) + down.source(y, rows.begin) * in.width * stride;
  float* output = images.output_line(line);
  for (Index x = 0; x < images.out.width; ++x, output += images.output.pixel_stride) {
    const Range columns = across.taps_within(x, {0, in.width});
    const Index divisor = kKind == Pool::max ? 1 : pool.divisor(0, y, in.height) * pool.divisor(1, x, in.width);
    const Patch patch{top + across.source(x, columns.begin) * stride,
                      rows.size(),
                      down.dilation * in.width * stride,
                      columns.size(),
                      across.dilation * stride,
                      1 / static_cast<float>(divisor)};
    if (patch.rows == 3 && patch.columns == 3) {
      pool_pixel<kKind, 3>(patch, in.channels, output);
    } else if (patch.rows == 2 && patch.columns == 2) {
      pool_pixel<kKind, 2>(patch, in.channels, output);
    } else {
      pool_pixel<kKind, 0>(patch, in.channels, output);
    }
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
  return make_line_kernel(strided_traits("window", request.problem), request,
                          [pool](const ImagePair& images, const Binding&, Range lines) {
                            HWY_DYNAMIC_DISPATCH(pool_lines)(pool, images, lines);
                          });
}

}  // namespace ridge::simd
#endif
