// Depthwise convolution, one plane at a time. A plane is one cache line's worth of channels, over the whole image. With
// many channels, a wide window's pixels and all the weights outgrow L1. So each input row of a plane is copied once,
// with zeros for its padding, into a small ring buffer, and the windows are read from there.
#include "kernels/providers/simd/depthwise/by_planes.h"

#include <memory>

#include "kernels/providers/simd/common/lines.h"
#include "kernels/providers/simd/depthwise/depthwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/depthwise/by_planes.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

// Calls body(channel, access) for each vector of a plane.
template <class Access, class Body>
HWY_INLINE void for_plane_vectors(Index channels, const Body& body) {
  if constexpr (std::is_same_v<Access, Whole>) {
#pragma GCC unroll 2
    for (Index i = 0; i < kPlaneWidth; i += kLanes) body(i, Whole());
  } else {
    for (Index i = 0; i < channels; i += kLanes) body(i, Part{std::min(kLanes, channels - i)});
  }
}

// A ring buffer of the input rows that one output row reads. Each new row replaces the oldest.
class Ring {
 public:
  explicit Ring(const PlaneTask& task) : size_(task.window[0].kernel) {
    const Index floats = ring_width(task.window[1], task.in, task.out) * kPlaneWidth;
    const Index before = task.window[1].pad_before * kPlaneWidth;
    for (Index i = 0; i < size_; ++i) {
      float* row = rows_[i] = rows_[i + size_] = values_ + i * floats;
      std::fill_n(row, before, 0.0F);
      std::fill(row + before + task.in.width * kPlaneWidth, row + floats, 0.0F);
    }
  }

  // Pointers to the copies of this input row and of those after it.
  float* const* from(Index row) const { return rows_ + static_cast<unsigned>(row) % static_cast<unsigned>(size_); }

 private:
  HWY_ALIGN float values_[kRingPixels * kPlaneWidth];
  float* rows_[2 * kMostRingRows];  // listed twice, so that a window's rows never wrap around
  Index size_;
};

// Hardware prefetchers miss a plane's strided accesses, so each row prefetches the next, and the last row prefetches
// the first of the next plane.
HWY_INLINE Index distance_to_next(Index row, Index rows, Index row_stride) {
  return row + 1 < rows ? row_stride : (1 - rows) * row_stride + kPlaneWidth;
}

template <class Access>
HWY_INLINE void copy_row(const PlaneTask& task, Index row, float* to) {
  const Index stride = task.input_stride;
  const Index ahead = distance_to_next(row, task.in.height, task.in.width * stride);
  const float* from = task.input + row * task.in.width * stride;
  for (Index x = 0; x < task.in.width; ++x, to += kPlaneWidth, from += stride) {
    __builtin_prefetch(from + ahead);
    for_plane_vectors<Access>(
        task.channels, [&](Index i, auto access) RIDGE_INLINE_LAMBDA { Whole().store(access.load(from + i), to + i); });
  }
}

// Accumulates one kernel row for a block of output pixels and one vector of channels.
template <int kTaps, int kStride>
HWY_INLINE void add_row(const float* row, const float* weights, Vector (&accumulators)[kBlockPixels][1]) {
  Vector taps[kTaps];
  RIDGE_UNROLL
  for (int tap = 0; tap < kTaps; ++tap) taps[tap] = Whole().load(weights + tap * kPlaneWidth);
  RIDGE_UNROLL
  for (int column = 0; column < (kBlockPixels - 1) * kStride + kTaps; ++column) {
    const Vector input = Whole().load(row + column * kPlaneWidth);
    RIDGE_UNROLL
    for (int p = 0; p < kBlockPixels; ++p) {
      if (const int tap = column - p * kStride; tap >= 0 && tap < kTaps)
        add_product(accumulators[p][0], input, taps[tap]);
    }
  }
}

template <int kTaps, int kStride, class Access>
HWY_INLINE void convolve_row(const PlaneTask& task, Index y, Range taps, float* const* rows) {
  const Index stride = task.output_stride;
  const Index ahead = distance_to_next(y, task.out.height, task.out.width * stride);
  for (Index x = 0; x < task.out.width; x += kBlockPixels) {
    for_plane_vectors<Access>(task.channels, [&](Index channel, auto access) RIDGE_INLINE_LAMBDA {
      Vector accumulators[kBlockPixels][1];
      RIDGE_UNROLL
      for (auto& accumulator : accumulators) accumulator[0] = Whole().load(task.packed + channel);
      const float* weights = task.packed + (1 + taps.begin * kTaps) * kPlaneWidth + channel;
      for (Index i = 0; i < taps.size(); ++i, weights += kTaps * kPlaneWidth) {
        add_row<kTaps, kStride>(opaque(rows[i] + x * kStride * kPlaneWidth + channel), weights, accumulators);
      }
      activate_in_registers(task.activation, accumulators);
      float* output = task.output + (y * task.out.width + x) * stride + channel;
      RIDGE_UNROLL
      for (int p = 0; p < kBlockPixels; ++p, output = opaque(output + stride)) {
        if (x + p >= task.out.width) break;
        access.store(accumulators[p][0], output);
        if (channel == 0) __builtin_prefetch(output + ahead);
      }
    });
  }
}

template <int kTaps, int kStride, class Access>
HWY_NOINLINE void convolve_rows(const PlaneTask& shared) {
  const PlaneTask task = shared;  // vector stores may alias anything, but not a local
  const Slide& down = task.window[0];
  const Ring ring(task);
  for (Index y = 0, next = 0; y < task.out.height; ++y) {
    for (; next < std::min(down.source(y, down.kernel), task.in.height); ++next) {
      copy_row<Access>(task, next, *ring.from(next) + task.window[1].pad_before * kPlaneWidth);
    }
    const Range taps = down.taps_within(y, {0, task.in.height});
    convolve_row<kTaps, kStride, Access>(task, y, taps, ring.from(down.source(y, taps.begin)));
    if (!fits_in_registers(task.activation)) {
      activate_rows(task.activation, task.output + y * task.out.width * task.output_stride, task.out.width,
                    task.output_stride, task.channels);
    }
  }
}

template <int kTaps, int kStride>
void convolve_under(const PlaneTask& task) {
  (task.channels == kPlaneWidth ? convolve_rows<kTaps, kStride, Whole> : convolve_rows<kTaps, kStride, Part>)(task);
}

}  // namespace

void convolve_plane(const PlaneTask& task) {
  constexpr std::array kByWindow = {convolve_under<3, 1>, convolve_under<3, 2>, convolve_under<5, 1>,
                                    convolve_under<5, 2>, convolve_under<7, 1>, convolve_under<7, 2>};
  kByWindow[task.window[1].kernel - 3 + task.window[1].stride - 1](task);
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(convolve_plane);

bool fits_depthwise_planes(const Conv& conv, const Problem& problem) {
  const auto& [down, across] = conv.window;
  const Index width = ring_width(across, ImageShape(problem.inputs[0]), ImageShape(problem.output));
  return (across.kernel == 3 || across.kernel == 5 || across.kernel == 7) && across.stride <= 2 &&
         across.dilation == 1 && down.dilation == 1 && down.kernel <= kMostRingRows &&
         down.kernel * width <= kRingPixels && !problem.basic_epilogue().residual;
}

KernelPtr prepare_depthwise_planes(const Conv& conv, const Request& request) {
  const auto packed = std::make_shared<const AlignedMemory>(pack_depthwise(request.parameters, kPlaneWidth));
  const Activation activation = request.problem.basic_epilogue().activation;
  return make_kernel(strided_traits("depthwise", request.problem),
                     [=, problem = request.problem, &threads = request.threads](const Binding& buffers) {
                       const ImagePair images(problem, buffers);
                       const Index planes = divide_up(images.in.channels, kPlaneWidth);
                       const Index taps = conv.window[0].kernel * conv.window[1].kernel;
                       const Index cost = images.out.height * images.out.width * kPlaneWidth * conv.window[0].kernel;
                       threads.for_ranges(images.in.batch * planes, cost, [&](Range range) {
                         for (Index i = range.begin; i < range.end; ++i) {
                           const Index line = i / planes * images.out.height;
                           const Index channel = i % planes * kPlaneWidth;
                           HWY_DYNAMIC_DISPATCH(convolve_plane)
                           ({conv.window, images.in, images.out, images.image(line) + channel,
                             images.input.pixel_stride, images.output_line(line) + channel, images.output.pixel_stride,
                             std::min(kPlaneWidth, images.in.channels - channel),
                             packed->floats() + channel * (1 + taps), activation});
                         }
                       });
                     });
}

}  // namespace ridge::simd
#endif
