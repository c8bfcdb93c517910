#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/common/lines.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/elementwise/resize.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

// The two input positions around an output's, and the share of the second.
struct Neighbours {
  Neighbours(const Resize& resize, int axis, Index output, Index size) {
    const double position = resize.source(axis, output, size);
    low = static_cast<Index>(position);
    high = std::min(low + 1, size - 1);
    share = static_cast<float>(position - static_cast<double>(low));
  }

  Index low;
  Index high;
  float share;
};

HWY_INLINE Vector blend(Vector low, Vector high, float share) { return hn::MulAdd(high - low, splat(share), low); }

}  // namespace

void resize_lines(const Resize& resize, const ImagePair& images, Range lines) {
  const Index stride = images.input.pixel_stride;
  for (Index line = lines.begin; line < lines.end; ++line) {
    const Neighbours y(resize, 0, line % images.out.height, images.in.height);
    const float* upper = source_image(images, line) + y.low * images.in.width * stride;
    const float* lower = source_image(images, line) + y.high * images.in.width * stride;
    float* output = images.output.line(line);
    for (Index column = 0; column < images.out.width; ++column, output += images.output.pixel_stride) {
      const Neighbours x(resize, 1, column, images.in.width);
      for_vectors(images.in.channels, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
        Vector value = access.load(upper + x.low * stride + i);
        if (resize.kind == Resize::linear) {
          const Vector above = blend(value, access.load(upper + x.high * stride + i), x.share);
          const Vector below =
              blend(access.load(lower + x.low * stride + i), access.load(lower + x.high * stride + i), x.share);
          value = blend(above, below, y.share);
        }
        access.store(value, output + i);
      });
    }
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(resize_lines);

KernelPtr prepare(const Resize& resize, const Request& request) {
  return make_line_kernel(strided_traits("sample", request.problem), request, std::nullopt,
                          [resize](const ImagePair& images, const Binding&, Range lines) {
                            HWY_DYNAMIC_DISPATCH(resize_lines)(resize, images, lines);
                          });
}

}  // namespace ridge::simd
#endif
