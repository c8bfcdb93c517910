// Depthwise convolution, one line (row of output pixels) at a time. A block is four neighbouring pixels by two vectors
// of channels, so that each input is loaded once for all the outputs of the block that use it, and whole cache lines
// are used at a time.
#include <memory>

#include "kernels/providers/simd/common/lines.h"
#include "kernels/providers/simd/depthwise/depthwise.h"
#include "kernels/providers/simd/gemm/tile.h"
#include "support/system/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/depthwise/by_lines.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

constexpr int kPixels = 4;
constexpr Index kPackedWidth = 2 * kLanes;
// Prefetching pays where the lines under a window outgrow L1, while two blocks' pixels still fit in it.
constexpr Index kLeastLineToFetch = 4096;
constexpr Index kMostChannelsToFetch = 192;

// One line of the output.
struct Line {
  const float* input;  // the first input line that the window has inside the image
  Index input_step;    // to the next that it uses
  Index input_lines;
  Index input_width;
  Index input_stride;
  bool fetch_ahead;
  Slide across;
  Index channels;
  const float* packed;
  Index packed_step;      // from two vectors of channels to the next two
  Index skipped_weights;  // the bias, and the kernel rows that are in padding
  const float* residual;
  Index residual_stride;
  float* output;
  Index output_stride;
  Index width;
  Activation activation;
};

// `kTaps` and `kStride` are those across the width, or 0 for any. A `kEdge` block may reach outside the image.
template <int kTaps, int kStride, bool kEdge, int kVectors, class Access>
HWY_INLINE void convolve_block(const Line& line, Index x, Index channel, const float* packed, Access access) {
  Vector accumulators[kPixels][kVectors];
  RIDGE_UNROLL
  for (int i = 0; i < kPixels * kVectors; ++i) {
    accumulators[i / kVectors][i % kVectors] = hn::Load(Floats(), packed + i % kVectors * kLanes);
  }
  const Index first_column = x * (kTaps > 0 ? kStride : line.across.stride) - line.across.pad_before;
  const auto outside = [&](Index column) RIDGE_INLINE_LAMBDA {
    return kEdge && static_cast<std::size_t>(first_column + column) >= static_cast<std::size_t>(line.input_width);
  };

  const Index stride = line.input_stride;
  const float* weights = packed + line.skipped_weights;
  const float* start = line.input + first_column * stride + channel;
  for (Index ky = 0; ky < line.input_lines; ++ky, start += line.input_step) {
    if constexpr (kTaps > 0) {
      const float* pixel = start;
      RIDGE_UNROLL
      for (int column = 0; column < (kPixels - 1) * kStride + kTaps; ++column, pixel = opaque(pixel + stride)) {
        if (outside(column)) continue;
        RIDGE_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const Vector input = access.load(pixel + v * kLanes);
          RIDGE_UNROLL
          for (int p = 0; p < kPixels; ++p) {
            const int tap = column - p * kStride;
            if (tap < 0 || tap >= kTaps) continue;
            add_product(accumulators[p][v], input, hn::Load(Floats(), weights + tap * kPackedWidth + v * kLanes));
          }
        }
      }
      weights += kTaps * kPackedWidth;
    } else {
      for (Index tap = 0; tap < line.across.kernel; ++tap, weights += kPackedWidth) {
        RIDGE_UNROLL
        for (int p = 0; p < kPixels; ++p) {
          const Index column = p * line.across.stride + tap * line.across.dilation;
          if (outside(column)) continue;
          RIDGE_UNROLL
          for (int v = 0; v < kVectors; ++v) {
            const Vector input = access.load(start + column * stride + v * kLanes);
            add_product(accumulators[p][v], input, hn::Load(Floats(), weights + v * kLanes));
          }
        }
      }
    }
  }
  if (kVectors == 2 && line.fetch_ahead) {
    // Hardware prefetchers miss a block's strided accesses. So each block prefetches, in order, its share of what the
    // next pixels need and is not yet in cache: their output, and the input lines that no output above has read.
    const float* next_input = start - channel + (stride + channel) * kPixels * kStride;
    const float* next_output = line.output + (x + kPixels) * line.output_stride + channel * kPixels;
    RIDGE_UNROLL
    for (int i = 0; i < kPixels * kStride; ++i) {
      __builtin_prefetch(next_input - line.input_step + i * kPackedWidth);
      if (kStride == 2) __builtin_prefetch(next_input - 2 * line.input_step + i * kPackedWidth);
    }
    RIDGE_UNROLL
    for (int i = 0; i < kPixels; ++i) __builtin_prefetch(next_output + i * kPackedWidth);
  }

  const Index pixels = kEdge ? line.width - x : kPixels;
  if (line.residual != nullptr) {
    const float* residual = line.residual + x * line.residual_stride + channel;
    RIDGE_UNROLL
    for (int p = 0; p < kPixels; ++p, residual = opaque(residual + line.residual_stride)) {
      if (kEdge && p >= pixels) continue;
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) accumulators[p][v] += access.load(residual + v * kLanes);
    }
  }
  activate_in_registers(line.activation, accumulators);
  const Index output_stride = line.output_stride;
  float* output = line.output + x * output_stride + channel;
  RIDGE_UNROLL
  for (int p = 0; p < kPixels; ++p, output = opaque(output + output_stride)) {
    if (kEdge && p >= pixels) continue;
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) access.store(accumulators[p][v], output + v * kLanes);
  }
}

// The blocks that start at these pixels, through all their channels.
template <int kTaps, int kStride, bool kEdge>
HWY_NOINLINE void convolve_blocks(const Line& shared, Range pixels) {
  const Line line = shared;  // vector stores may alias anything, but not a local
  for (Index x = pixels.begin; x < pixels.end; x += kPixels) {
    const float* packed = line.packed;
    Index channel = 0;
    for (; channel + kPackedWidth <= line.channels; channel += kPackedWidth, packed += line.packed_step) {
      convolve_block<kTaps, kStride, kEdge, 2>(line, x, channel, packed, Whole());
    }
    for (; channel < line.channels; channel += kLanes, packed += kLanes) {
      convolve_block<kTaps, kStride, kEdge, 1>(line, x, channel, packed,
                                               Part{std::min(kLanes, line.channels - channel)});
    }
  }
}

template <bool kEdge>
auto choose_blocks_function(const Slide& across) {
  if (across.dilation == 1 && across.kernel == 3 && across.stride == 1) return convolve_blocks<3, 1, kEdge>;
  if (across.dilation == 1 && across.kernel == 3 && across.stride == 2) return convolve_blocks<3, 2, kEdge>;
  if (across.dilation == 1 && across.kernel == 5 && across.stride == 1) return convolve_blocks<5, 1, kEdge>;
  if (across.dilation == 1 && across.kernel == 5 && across.stride == 2) return convolve_blocks<5, 2, kEdge>;
  if (across.dilation == 1 && across.kernel == 7 && across.stride == 1) return convolve_blocks<7, 1, kEdge>;
  if (across.dilation == 1 && across.kernel == 7 && across.stride == 2) return convolve_blocks<7, 2, kEdge>;
  return convolve_blocks<0, 0, kEdge>;
}

// The pixels of the blocks whose windows are all inside the image.
Range inner_pixels(const Slide& across, Index input_width, Index width) {
  const Index begin = std::min(round_up(divide_up(across.pad_before, across.stride), kPixels), width);
  Index end = begin;
  while (across.source(end + kPixels - 1, across.kernel - 1) < input_width) end += kPixels;
  return {begin, end};
}

}  // namespace

void convolve_depthwise(const Window& window, const float* packed, const Activation& activation,
                        const ImagePair& images, const Buffer& residual, Range lines) {
  const auto& [down, across] = window;
  const auto inner = choose_blocks_function<false>(across);
  const auto edge = choose_blocks_function<true>(across);
  const Range inside = inner_pixels(across, images.in.width, images.out.width);
  const Index line_stride = images.in.width * images.input.pixel_stride;
  Line line{.input_step = down.dilation * line_stride,
            .input_width = images.in.width,
            .input_stride = images.input.pixel_stride,
            .fetch_ahead = images.in.channels <= kMostChannelsToFetch && line_stride >= kLeastLineToFetch,
            .across = across,
            .channels = images.out.channels,
            .packed = packed,
            .packed_step = (1 + down.kernel * across.kernel) * kPackedWidth,
            .residual_stride = residual.pixel_stride,
            .output_stride = images.output.pixel_stride,
            .width = images.out.width,
            .activation = activation};

  for (Index index = lines.begin; index < lines.end; ++index) {
    const Index y = index % images.out.height;
    const Range taps = down.taps_within(y, {0, images.in.height});
    line.input_lines = taps.size();
    line.input = images.image(index) + (taps.size() > 0 ? down.source(y, taps.begin) * line_stride : 0);
    line.skipped_weights = (1 + taps.begin * across.kernel) * kPackedWidth;
    line.residual = residual.floats() + index * line.width * residual.pixel_stride;
    line.output = images.output_line(index);
    edge(line, {0, inside.begin});
    inner(line, inside);
    edge(line, {inside.end, line.width});
    if (!fits_in_registers(activation)) {
      activate_rows(activation, line.output, line.width, line.output_stride, line.channels);
    }
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(convolve_depthwise);

KernelPtr prepare_depthwise_lines(const Conv& conv, const Request& request) {
  const BasicEpilogue epilogue = request.problem.basic_epilogue();
  KernelTraits traits = strided_traits("depthwise", request.problem);
  if (epilogue.residual) traits.in_place = 1;
  const auto packed = std::make_shared<const AlignedMemory>(pack_depthwise(request.parameters, 2 * vector_lanes()));
  return make_line_kernel(traits, request, [=](const ImagePair& images, const Binding& buffers, Range lines) {
    const Buffer residual = epilogue.residual ? buffers.inputs[1] : Buffer{};
    HWY_DYNAMIC_DISPATCH(convolve_depthwise)
    (conv.window, packed->floats(), epilogue.activation, images, residual, lines);
  });
}

}  // namespace ridge::simd
#endif
