// Pointwise convolution by one level of Strassen's algorithm, in the loop nest of transformed_kernel.h. A patch is two
// neighbouring pixels, and the channels are cut in halves, so seven GEMMs do the work of eight of the same size.
//
// The transforms add different channels together, and a small one would be lost in the rounding of a large one. So the
// weights are scaled by a power of two for each input and output channel, and the transforms undo that scaling.
#include "kernels/providers/simd/winograd/strassen.h"

#include <bit>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/winograd/strassen.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {

// a and b are the two halves of the first pixel's channels, and c and d those of the second pixel's.
void strassen_input_transform(const float* first, const float* second, const float* scales, Index half,
                              float* transformed_tile, Index slot) {
  for (Index i = 0; i < half; i += kLanes) {
    const auto scaled_at = [&](const float* pixel, Index channel) RIDGE_INLINE_LAMBDA {
      return Whole().load(pixel + channel) * Whole().load(scales + channel);
    };
    const Vector a = scaled_at(first, i);
    const Vector b = scaled_at(first, half + i);
    const Vector c = scaled_at(second, i);
    const Vector d = scaled_at(second, half + i);
    const Vector factors[kStrassenGemms] = {a + d, c + d, a, d, a + b, c - a, b - d};
    RIDGE_UNROLL
    for (int point = 0; point < kStrassenGemms; ++point)
      Whole().store(factors[point], transformed_tile + point * slot + i);
  }
}

// m(1) to m(7) are the results of the seven GEMMs. `residual` and `output` point to the first pixel.
void strassen_output_transform(const float* transformed_tile, Index slot, const float* scales, Index half, Index pixels,
                               const OutputEpilogue& shared, const float* residual, float* output,
                               Index output_stride) {
  const OutputEpilogue epilogue = shared;  // vector stores may alias anything, but not a local
  for (Index i = 0; i < half; i += kLanes) {
    const auto m = [&](int number)
                       RIDGE_INLINE_LAMBDA { return Whole().load(transformed_tile + (number - 1) * slot + i); };
    Vector results[2][2] = {{m(1) + m(4) - m(5) + m(7), m(3) + m(5)}, {m(2) + m(4), m(1) - m(2) + m(3) + m(6)}};
    RIDGE_UNROLL
    for (int quarter = 0; quarter < 4; ++quarter) {
      const Index channel = quarter % 2 * half + i;
      Vector& result = results[quarter / 2][quarter % 2];
      result = hn::MulAdd(result, Whole().load(scales + channel), Whole().load(epilogue.bias + channel));
      if (residual != nullptr && quarter / 2 < pixels) {
        result += Whole().load(residual + quarter / 2 * epilogue.residual.pixel_stride + channel);
      }
    }
    activate_in_registers(epilogue.activation, results);
    RIDGE_UNROLL
    for (int quarter = 0; quarter < 4; ++quarter) {
      if (quarter / 2 >= pixels) break;
      Whole().store(results[quarter / 2][quarter % 2], output + quarter / 2 * output_stride + quarter % 2 * half + i);
    }
  }
  if (!fits_in_registers(epilogue.activation))
    activate_rows(epilogue.activation, output, pixels, output_stride, 2 * half);
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {
namespace {

HWY_EXPORT(strassen_input_transform);
HWY_EXPORT(strassen_output_transform);

constexpr float kLeastScale = 0x1p-60F;  // for a channel without weights

// The larger of `scale`, a power of two, and the weight's magnitude rounded down to a power of two. It compares the
// bits as integers, which the compiler can vectorise.
float raised(float scale, float weight) {
  constexpr std::int32_t kExponentBits = 0x7f800000;
  return std::bit_cast<float>(
      std::max(std::bit_cast<std::int32_t>(scale), std::bit_cast<std::int32_t>(weight) & kExponentBits));
}

// A Gemm's tensors are taken as images with a pixel for each token.
ImageShape image_of(const Problem& problem, const Shape& shape) {
  if (std::holds_alternative<Conv>(problem.op)) return ImageShape(shape);
  const Index batch = shape.size() > 1 ? shape[0] : 1;
  return ImageShape({batch, shape.back(), 1, element_count(shape) / batch / shape.back()});
}

PointSizes sizes_of(const ImageShape& in, const ImageShape& out) {
  return {out.batch * divide_up(out.height * out.width, 2), kStrassenGemms, in.channels / 2, out.channels / 2, 1};
}

class StrassenKernel : public TransformedKernel {
 public:
  StrassenKernel(const Request& request, const ImageShape& in, const ImageShape& out, BlockSize size)
      : TransformedKernel(request, kStrassen, sizes_of(in, out), size),
        window_(as_convolution(request.problem).conv.window),
        in_(in),
        out_(out) {
    const std::vector<float> filters = request.parameters.weights.value().values();
    find_scales(filters);
    AlignedMemory weights(kStrassenGemms * std::ssize(filters) / 4 * kFloatBytes);
    for (const Panel& panel : panels_.list) pack(panel, filters, weights.floats());
    set_weights(std::move(weights));
  }

 private:
  // The rows of a Gemm are dense.
  void on_bind() override {
    if (traits_.output == Layout::channels_last) return;
    for (Buffer& input : binding_.inputs) input.pixel_stride = out_.channels;
    binding_.inputs[0].pixel_stride = in_.channels;
    binding_.output.pixel_stride = out_.channels;
  }

  void find_scales(const std::vector<float>& filters) {
    input_scales_.assign(in_.channels, kLeastScale);
    for (auto filter = filters.begin(); filter != filters.end(); filter += in_.channels) {
      const float scale = std::accumulate(filter, filter + in_.channels, kLeastScale, raised);
      output_scales_.push_back(scale);
      std::transform(filter, filter + in_.channels, input_scales_.begin(), input_scales_.begin(),
                     [inverse = 1 / scale](float weight, float so_far) { return raised(so_far, weight * inverse); });
    }
  }

  // Some filters, scaled, as the columns of a matrix with a row for each input channel.
  std::vector<float> columns_of(const std::vector<float>& filters, Index first, Index width) const {
    std::vector<float> columns(in_.channels * width);
    for (Index column = 0; column < width; ++column) {
      const float* filter = &filters[(first + column) * in_.channels];
      const float inverse = 1 / output_scales_[first + column];
      for (Index k = 0; k < in_.channels; ++k) columns[k * width + column] = filter[k] * inverse / input_scales_[k];
    }
    return columns;
  }

  // e and f take the first half of the inputs to the two halves of the outputs, and g and h take the second.
  void pack(const Panel& panel, const std::vector<float>& filters, float* weights) const {
    const std::vector<float> left = columns_of(filters, panel.column, panel.width);
    const std::vector<float> right = columns_of(filters, out_.channels / 2 + panel.column, panel.width);
    const Index count = std::ssize(left) / 2;
    float* target = weights + panel.column * in_.channels / 2;
    const auto add_point = [&](const auto& factor) {
      for (Index i = 0; i < count; ++i) target[i] = factor(left[i], right[i], left[count + i], right[count + i]);
      target += filters.size() / 4;
    };
    add_point([](float e, float, float, float h) { return e + h; });
    add_point([](float e, float, float, float) { return e; });
    add_point([](float, float f, float, float h) { return f - h; });
    add_point([](float e, float, float g, float) { return g - e; });
    add_point([](float, float, float, float h) { return h; });
    add_point([](float e, float f, float, float) { return e + f; });
    add_point([](float, float, float g, float h) { return g + h; });
  }

  // The output pixels of a patch. It never spans two items of a batch, so an image's last may have only one.
  Range pixels_of(Index patch) const {
    const Index image = out_.height * out_.width;
    const Index item = patch / divide_up(image, 2);
    const Index first = 2 * patch - item * (image % 2);
    return {first, std::min(first + 2, (item + 1) * image)};
  }

  const float* input_of(Index pixel) const {
    const Index line = pixel / out_.width;
    const Index row = line / out_.height * in_.height + window_[0].source(line % out_.height);
    const Buffer& input = binding_.inputs[0];
    return input.floats() + (row * in_.width + window_[1].source(pixel % out_.width)) * input.pixel_stride;
  }

  void transform_input_tiles(Range patches, const TransformedTiles& transformed) const override {
    for (Index i = 0; i < patches.size(); ++i) {
      const Range pixels = pixels_of(patches.begin + i);
      HWY_DYNAMIC_DISPATCH(strassen_input_transform)
      (input_of(pixels.begin), input_of(pixels.end - 1), input_scales_.data(), in_.channels / 2,
       transformed.first + i * transformed.stride, transformed.slot);
    }
  }

  void transform_output_tiles(Range patches, const TransformedTiles& transformed,
                              const OutputEpilogue& epilogue) const override {
    for (Index i = 0; i < patches.size(); ++i) {
      const Range pixels = pixels_of(patches.begin + i);
      const auto first_of = [&](const Buffer& buffer) { return buffer.floats() + pixels.begin * buffer.pixel_stride; };
      HWY_DYNAMIC_DISPATCH(strassen_output_transform)
      (transformed.first + i * transformed.stride, transformed.slot, output_scales_.data(), out_.channels / 2,
       pixels.size(), epilogue, first_of(epilogue.residual), first_of(binding_.output), binding_.output.pixel_stride);
    }
  }

  void apply_extra_post_ops(Range patches) const override {
    const Index first = pixels_of(patches.begin).begin;
    extra_post_ops_.apply(binding_, {first, pixels_of(patches.end - 1).end - first}, {0, out_.channels});
  }

  Window window_;
  ImageShape in_;
  ImageShape out_;
  std::vector<float> input_scales_;
  std::vector<float> output_scales_;
};

}  // namespace

std::optional<PointSizes> strassen_sizes(const Problem& problem) {
  constexpr Index kTwoLines = 2 * kCacheLine / kFloatBytes;
  const Conv conv = as_convolution(problem).conv;
  if (conv.groups > 1) return std::nullopt;
  for (const Slide& slide : conv.window) {
    if (slide.kernel > 1 || slide.pad_before != 0 || slide.pad_after > 0) return std::nullopt;
  }
  const ImageShape in = image_of(problem, problem.inputs[0]);
  const ImageShape out = image_of(problem, problem.output);
  if (std::holds_alternative<Gemm>(problem.op) && out.width == 1) return std::nullopt;
  if (in.channels % kTwoLines != 0 || out.channels % kTwoLines != 0) return std::nullopt;
  return sizes_of(in, out);
}

KernelPtr prepare_strassen(const Request& request, BlockSize size) {
  const Problem& problem = request.problem;
  return std::make_unique<StrassenKernel>(request, image_of(problem, problem.inputs[0]),
                                          image_of(problem, problem.output), size);
}

}  // namespace ridge::simd
#endif
