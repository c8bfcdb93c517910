// A block is a few neighbouring pixels of one or two output lines, for one vector of channels. Its accumulators and the
// weights of one row of the window stay in registers, and each input is loaded once for all the outputs that use it.
#include "kernels/providers/simd/depthwise/depthwise.h"

#include <memory>

#include "kernels/providers/simd/common/blocking.h"
#include "kernels/providers/simd/common/lanes.h"
#include "kernels/providers/simd/common/lines.h"
#include "support/error.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/depthwise/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

constexpr int kWide = 7;    // the pixels of a block
constexpr int kNarrow = 4;  // those of one that finishes a line, or that has few registers

// An input line under a block, and the rows of the window that its two output lines apply to it.
struct Row {
  const float* input;
  Index weights[2];  // their offsets among a vector's packed weights; 0, which is the bias's, for none
};

// One or two lines of the output.
struct Band {
  std::span<const Row> rows;
  Index input_width;
  Index input_stride;
  Slide across;
  Index channels;
  const float* packed;
  Index packed_step;      // from a vector of channels to the next
  const float* residual;  // this and the outputs are null for none
  Index residual_stride;
  float* outputs[2];
  Index output_stride;
  Index width;
  Activation activation;
  Index rows_to_fetch;  // the last of `rows`, which are not in the cache yet
};

// A usual block has whole vectors and all its pixels, and at most half a window of padding on either side. Any other
// takes Part access, and checks every column and pixel.
template <class Access>
constexpr bool kIsUsual = std::is_same_v<Access, Whole>;

// Accumulates one input line for the output lines from kFirst to kLast. `live` is the columns that are in the image.
template <int kTaps, int kStride, int kFirst, int kLast, int kLines, int kPixels, class Access>
HWY_INLINE void add_row(const float* pixel, Index stride, Range live, const float* packed, const Row& row,
                        Access access, Vector (&accumulators)[kLines][kPixels]) {
  Vector weights[kLines][kTaps];
  RIDGE_UNROLL
  for (int i = kFirst * kTaps; i < (kLast + 1) * kTaps; ++i)
    weights[i / kTaps][i % kTaps] = hn::Load(Floats(), packed + row.weights[i / kTaps] + i % kTaps * kLanes);
  constexpr int kColumns = (kPixels - 1) * kStride + kTaps;
  RIDGE_UNROLL
  for (int column = 0; column < kColumns; ++column, pixel = opaque(pixel + stride)) {
    if ((!kIsUsual<Access> || column < kTaps / 2) && column < live.begin) continue;
    if ((!kIsUsual<Access> || column >= kColumns - kTaps / 2) && column >= live.end) break;
    const Vector input = access.load(pixel);
    RIDGE_UNROLL
    for (int i = kFirst * kPixels; i < (kLast + 1) * kPixels; ++i) {
      if (const int tap = column - i % kPixels * kStride; tap >= 0 && tap < kTaps)
        add_product(accumulators[i / kPixels][i % kPixels], input, weights[i / kPixels][tap]);
    }
  }
}

// The same for one output line, and any window.
template <int kPixels, class Access>
HWY_INLINE void add_any_row(const Band& band, const float* line, Index x, const float* weights, Access access,
                            Vector (&accumulators)[kPixels]) {
  for (Index tap = 0; tap < band.across.kernel; ++tap, weights += kLanes) {
    RIDGE_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      const Index column = band.across.source(x + p, tap);
      if (!Range{0, band.input_width}.contains(column)) continue;
      add_product(accumulators[p], access.load(line + column * band.input_stride), hn::Load(Floats(), weights));
    }
  }
}

template <int kLines, int kPixels, class Access>
HWY_INLINE void finish(const Band& band, Index x, Index channel, Access access,
                       Vector (&accumulators)[kLines][kPixels]) {
  const Index pixels = kIsUsual<Access> ? kPixels : band.width - x;
  if (band.residual != nullptr) {
    RIDGE_UNROLL
    for (int line = 0; line < kLines; ++line) {
      if (band.outputs[line] == nullptr) break;
      const float* residual = band.residual + (line * band.width + x) * band.residual_stride + channel;
      RIDGE_UNROLL
      for (int p = 0; p < kPixels; ++p, residual = opaque(residual + band.residual_stride)) {
        if (p >= pixels) break;
        accumulators[line][p] += access.load(residual);
      }
    }
  }
  activate_in_registers(band.activation, accumulators);
  RIDGE_UNROLL
  for (int line = 0; line < kLines; ++line) {
    if (band.outputs[line] == nullptr) break;
    float* output = band.outputs[line] + x * band.output_stride + channel;
    RIDGE_UNROLL
    for (int p = 0; p < kPixels; ++p, output = opaque(output + band.output_stride)) {
      if (p >= pixels) break;
      access.store(accumulators[line][p], output);
    }
  }
}

// The blocks of these pixels, through all their channels. The last vector, and the last usual block, overlap the one
// before.
// `kTaps` and `kStride` are those across the width, or 0 for any.
template <int kTaps, int kStride, int kLines, int kPixels, class Access>
HWY_NOINLINE void convolve_blocks(const Band& shared, Range pixels, Access access) {
  constexpr Index kColumns = (kPixels - 1) * kStride + kTaps;
  const Band band = shared;  // vector stores may alias anything, but not a local
  const Index stride = band.input_stride;
  const Index last_channel = std::max(band.channels - kLanes, Index{0});
  for (Index next = pixels.begin; next < pixels.end; next += kPixels) {
    const Index x = kIsUsual<Access> ? std::min(next, pixels.end - kPixels) : next;
    const Index first_column = band.across.source(x);
    const Range live{-first_column, band.input_width - first_column};
    const float* packed = band.packed;
    for (Index first = 0; first < band.channels; first += kLanes, packed += band.packed_step) {
      const Index channel = std::min(first, last_channel);
      Vector accumulators[kLines][kPixels];
      const Vector bias = hn::Load(Floats(), packed);
      RIDGE_UNROLL
      for (int i = 0; i < kLines * kPixels; ++i) accumulators[i / kPixels][i % kPixels] = bias;
      for (const Row& row : band.rows) {
        const float* pixel = row.input + first_column * stride + channel;
        if constexpr (kTaps == 0) {
          add_any_row(band, row.input + channel, x, packed + row.weights[0], access, accumulators[0]);
        } else if (kLines == 1 || row.weights[1] == 0) {
          add_row<kTaps, kStride, 0, 0>(pixel, stride, live, packed, row, access, accumulators);
        } else if (row.weights[0] == 0) {
          add_row<kTaps, kStride, kLines - 1, kLines - 1>(pixel, stride, live, packed, row, access, accumulators);
        } else {
          add_row<kTaps, kStride, 0, kLines - 1>(pixel, stride, live, packed, row, access, accumulators);
        }
      }
      if (band.rows_to_fetch > 0) {
        // Hardware prefetchers miss a block's strided accesses. So each vector prefetches, in order, its share of the
        // next block's new input and of its output.
        constexpr int kLine = kCacheLine / kFloatBytes;
        const Index ahead = (first_column + kColumns) * stride + first * kPixels * kStride;
        for (const Row& row : band.rows.last(band.rows_to_fetch)) {
          RIDGE_UNROLL
          for (int i = 0; i < kPixels * kStride * kLanes; i += kLine) __builtin_prefetch(row.input + ahead + i, 0, 2);
        }
        const float* output = band.outputs[0] + (x + kPixels) * band.output_stride + first * kPixels;
        RIDGE_UNROLL
        for (int i = 0; i < kPixels * kLanes; i += kLine) __builtin_prefetch(output + i, 0, 2);
      }
      finish(band, x, channel, access, accumulators);
    }
  }
}

// Two lines need registers for two rows of weights.
constexpr int block_lines(int taps) { return taps > 0 && (kHas32Registers || taps == 3) ? 2 : 1; }

template <int kTaps, int kStride>
void convolve_band(const Band& band) {
  constexpr int kLines = block_lines(kTaps);
  const Slide& across = band.across;
  const Index overhang = across.source(band.width - 1) + across.span() - band.input_width;
  const bool has_usual_padding = kTaps == 0 || std::max(across.pad_before, overhang) <= kTaps / 2;
  if (band.channels < kLanes || band.width < kNarrow || !has_usual_padding) {
    const Part access{std::min(band.channels, kLanes)};
    return convolve_blocks<kTaps, kStride, kLines, kNarrow>(band, {0, band.width}, access);
  }
  Index wide = 0;
  if constexpr (kTaps > 0 && (kHas32Registers || kLines == 1)) {
    // Narrow blocks finish the line where they waste less.
    const Index rest = band.width % kWide;
    if (band.width >= kWide)
      wide = rest == 0 || rest > kNarrow ? band.width : band.width - rest - (rest == 1 ? kWide : 0);
    convolve_blocks<kTaps, kStride, kLines, kWide>(band, {0, wide}, Whole());
  }
  convolve_blocks<kTaps, kStride, kLines, kNarrow>(band, {wide, band.width}, Whole());
}

struct BandFunction {
  void (*convolve)(const Band& band);
  Index lines;
};

BandFunction choose_function(const Slide& across) {
  constexpr std::array kByWindow = {convolve_band<3, 1>, convolve_band<3, 2>, convolve_band<5, 1>,
                                    convolve_band<5, 2>, convolve_band<7, 1>, convolve_band<7, 2>};
  const bool usual = across.kernel == 3 || across.kernel == 5 || across.kernel == 7;
  if (!usual || across.dilation > 1 || across.stride > 2) return {convolve_band<0, 0>, 1};
  return {kByWindow[across.kernel - 3 + across.stride - 1], block_lines(static_cast<int>(across.kernel))};
}

}  // namespace

void convolve_depthwise(const Window& window, const float* packed, const Activation& activation, bool fetches,
                        const ImagePair& images, const Buffer& residual, Range lines) {
  const auto& [down, across] = window;
  const BandFunction function = choose_function(across);
  Band band{.input_width = images.in.width,
            .input_stride = images.input.pixel_stride,
            .across = across,
            .channels = images.out.channels,
            .packed = packed,
            .packed_step = (1 + down.kernel * across.kernel) * kLanes,
            .residual_stride = residual.pixel_stride,
            .output_stride = images.output.pixel_stride,
            .width = images.out.width,
            .activation = activation};
  Row rows[2 * kMostDepthwiseRows];
  for (Index index = lines.begin, count = 0; index < lines.end; index += count) {
    const Index y = index % images.out.height;
    // From beyond L2, fewer streams gain more than fewer loads would.
    count = std::min({fetches ? 1 : function.lines, lines.end - index, images.out.height - y});
    Row* end = rows;
    for (Index line = 0; line < count; ++line) {
      const Range taps = down.taps_within(y + line, {0, images.in.height});
      for (Index tap = taps.begin; tap < taps.end; ++tap) {
        const float* input = images.input.line(images.image_start(index) + down.source(y + line, tap));
        Row* row = line == 0 ? end : std::ranges::find(rows, end, input, &Row::input);
        if (row == end) *end++ = {input, {0, 0}};
        row->weights[line] = (1 + tap * across.kernel) * kLanes;
      }
    }
    band.rows = {rows, end};
    band.rows_to_fetch = fetches ? std::min(count * down.stride, end - rows) : 0;
    band.residual = residual.floats() + index * band.width * residual.pixel_stride;
    for (Index line = 0; line < 2; ++line)
      band.outputs[line] = line < count ? images.output.line(index + line) : nullptr;
    function.convolve(band);
    for (Index line = 0; line < count && !fits_in_registers(activation); ++line)
      activate_rows(activation, band.outputs[line], band.width, band.output_stride, band.channels);
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {
namespace {

HWY_EXPORT(convolve_depthwise);

// For each vector of channels: their bias, then their weights tap by tap. The last overlaps the one before.
AlignedMemory pack_depthwise(const Parameters& parameters) {
  const std::vector<float> weights = parameters.weights.value().values();
  const std::vector<float> bias = parameters.bias_values();
  const Index channels = std::ssize(bias);
  const Index taps = std::ssize(weights) / channels;
  const Index lanes = vector_lanes();
  AlignedMemory packed(round_up(channels, lanes) * (1 + taps) * kFloatBytes);
  for (Index first = 0; first < channels; first += lanes) {
    for (Index lane = 0; lane < std::min(lanes, channels); ++lane) {
      const Index channel = std::clamp(channels - lanes, Index{0}, first) + lane;
      float* column = packed.floats() + first * (1 + taps) + lane;
      column[0] = bias[channel];
      for (Index tap = 0; tap < taps; ++tap) column[(1 + tap) * lanes] = weights[channel * taps + tap];
    }
  }
  return packed;
}

}  // namespace

KernelPtr prepare_depthwise(const Request& request) {
  const Window window = std::get<Conv>(request.problem.op).window;
  if (window[0].kernel > kMostDepthwiseRows) fail<Unsupported>("its window is over {} rows tall", kMostDepthwiseRows);
  const BasicEpilogue epilogue = request.problem.basic_epilogue();
  const auto packed = std::make_shared<const AlignedMemory>(pack_depthwise(request.parameters));
  const bool is_large = element_count(request.problem.inputs[0]) > l2_floats() / 2;
  return make_line_kernel(strided_traits("depthwise", request.problem), request, LineKernel::LineTraits{window[0]},
                          [=](const ImagePair& images, const Binding& buffers, Range lines) {
                            const bool is_ring = images.input.capacity < images.in.batch * images.in.height;
                            HWY_DYNAMIC_DISPATCH(convolve_depthwise)
                            (window, packed->floats(), epilogue.activation, is_large && !is_ring, images,
                             epilogue.residual ? buffers.inputs[1] : Buffer{}, lines);
                          });
}

}  // namespace ridge::simd
#endif
