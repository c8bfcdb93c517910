// Local response normalisation across the channels of each pixel.
#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/common/lines.h"
#include "support/system/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/reduction/lrn.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {

// `padded` has room for a line's squares, with size / 2 zeros between pixels and at both ends.
void normalise_lines(const Lrn& lrn, const ImagePair& images, Range lines, float* padded) {
  const Index channels = images.in.channels;
  const Index width = images.in.width;
  const Index margin = lrn.size / 2;
  const Vector scale = splat(lrn.alpha / static_cast<float>(lrn.size));
  std::fill_n(padded, width * (channels + margin) + margin, 0.0F);
  for (Index line = lines.begin; line < lines.end; ++line) {
    const float* input = images.input.floats() + line * width * images.input.pixel_stride;
    for (Index x = 0; x < width; ++x) {
      for_vectors(channels, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
        const Vector value = access.load(input + x * images.input.pixel_stride + i);
        access.store(value * value, padded + x * (channels + margin) + margin + i);
      });
    }
    for (Index x = 0; x < width; ++x) {
      const float* pixel = input + x * images.input.pixel_stride;
      const float* squares = padded + x * (channels + margin);
      float* output = images.output.line(line) + x * images.output.pixel_stride;
      for_vectors(channels, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
        Vector sum = access.load(squares + i);
        for (Index near = 1; near < lrn.size; ++near) sum += access.load(squares + i + near);
        const Vector base = hn::MulAdd(sum, scale, splat(lrn.bias));
        Vector power;
        if (lrn.beta == 0.75F) {
          const Vector root = hn::Sqrt(base);
          power = root * hn::Sqrt(root);
        } else {
          power = exponential(hn::Log(Floats(), base) * splat(lrn.beta));
        }
        access.store(access.load(pixel + i) / power, output + i);
      });
    }
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(normalise_lines);

KernelPtr prepare(const Lrn& lrn, const Request& request) {
  const ImageShape shape(request.problem.output);
  const Index pieces = std::min(request.threads.count(), shape.batch * shape.height);
  const Index room = round_up((shape.width + 1) * (shape.channels + lrn.size / 2), kCacheLine);
  KernelTraits traits = strided_traits("across_channels", request.problem);
  traits.scratch_bytes = pieces * room * kFloatBytes;
  traits.in_place = 0;
  return make_kernel(traits, [=, problem = request.problem, &threads = request.threads](const Binding& buffers) {
    const ImagePair images(problem, buffers);
    threads.for_each(pieces, [&](Index piece) {
      float* padded = buffers.scratch.floats() + piece * room;
      HWY_DYNAMIC_DISPATCH(normalise_lines)(lrn, images, Range{0, images.lines()}.piece(piece, pieces), padded);
    });
  });
}

}  // namespace ridge::simd
#endif
