// The channel shuffles that are a single interleave (zip) or de-interleave (unzip) of each pixel's channels. The
// general loop nest would spend more on a pixel than that.
#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/common/lanes.h"
#include "kernels/providers/simd/common/lines.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/elementwise/shuffle.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

// Calls body(from, to, i) for each pixel and each vector of a run of `count`. The last overlaps the one before.
template <class Body>
HWY_INLINE void for_pixels(const ImagePair images, Range lines, Index count, const Body& body) {
  for (Index line = lines.begin; line < lines.end; ++line) {
    const float* from = images.input.line(line);
    float* to = images.output.line(line);
    for (Index x = 0; x < images.in.width; ++x, from += images.input.pixel_stride, to += images.output.pixel_stride) {
      for (Index i = 0; i < count; i += kLanes) body(from, to, std::min(i, count - kLanes));
    }
  }
}

}  // namespace

void shuffle_lines(Index groups, const ImagePair& images, Range lines) {
  const Index size = images.in.channels / groups;
  const Whole whole;
  if (groups == 2) {
    for_pixels(images, lines, size, [=](const float* from, float* to, Index i) RIDGE_INLINE_LAMBDA {
      hn::StoreInterleaved2(whole.load(from + i), whole.load(from + size + i), Floats(), to + 2 * i);
    });
  } else if (groups == 3) {
    for_pixels(images, lines, size, [=](const float* from, float* to, Index i) RIDGE_INLINE_LAMBDA {
      hn::StoreInterleaved3(whole.load(from + i), whole.load(from + size + i), whole.load(from + 2 * size + i),
                            Floats(), to + 3 * i);
    });
  } else {
    for_pixels(images, lines, groups, [=](const float* from, float* to, Index i) RIDGE_INLINE_LAMBDA {
      Vector even;
      Vector odd;
      hn::LoadInterleaved2(Floats(), from + 2 * i, even, odd);
      whole.store(even, to + i);
      whole.store(odd, to + groups + i);
    });
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(shuffle_lines);

KernelPtr prepare(const Shuffle& shuffle, const Request& request) {
  const Index groups = shuffle.groups;
  const Index size = request.problem.output[1] / groups;
  const bool zips = (groups == 2 || groups == 3) && size >= vector_lanes();
  const bool unzips = size == 2 && groups >= vector_lanes();
  if (convenient_layout(request) == Layout::channels_first || !(zips || unzips)) return prepare_movement(request);
  return make_line_kernel(strided_traits("zip", request.problem), request, LineKernel::LineTraits{},
                          [groups](const ImagePair& images, const Binding&, Range lines) {
                            HWY_DYNAMIC_DISPATCH(shuffle_lines)(groups, images, lines);
                          });
}

}  // namespace ridge::simd
#endif
