// Layers in dynamic int8. A run finds the range of its input, quantises it into scratch memory, and hands that and its
// encoding to the kernel that static int8 would use. That kernel writes f32, and applies the post-ops.
#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "kernels/core/integer.h"
#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/quantized/elementwise.h"
#include "kernels/providers/simd/quantized/kernels.h"
#include "support/error.h"
#include "support/system/memory.h"

namespace ridge::simd {
namespace {

// What DynamicQuantizeLinear chooses, shifted from uint8 to int8.
Encoding encoding_within(const Extremes& extremes) {
  constexpr float kSteps = UINT8_MAX;
  const float scale = extremes.high == extremes.low ? 1 : (extremes.high - extremes.low) / kSteps;
  const float zero = std::nearbyint(std::fmin(-extremes.low / scale, kSteps));
  return {DataType::qint8, scale, static_cast<int>(zero) + INT8_MIN};
}

class DynamicKernel : public Kernel {
 public:
  DynamicKernel(const Request& request, quantized::WeightedKernelPtr layer, const ImageShape& input)
      : threads_(request.threads), layer_(std::move(layer)), pixels_(input.pixels()), channels_(input.channels) {
    constexpr Index kLeastPiece = 8192;
    extremes_.resize(std::clamp(pixels_ * channels_ / kLeastPiece, Index{1}, std::min(threads_.count(), pixels_)));
    layer_->adopt_post_ops(request.problem);
    traits_ = layer_->traits();
    traits_.inputs.assign(request.problem.inputs.size(), traits_.output);
    traits_.remark = "int8 " + (traits_.remark.empty() ? "arithmetic" : traits_.remark);
    traits_.weight_bytes = traits_.weight_bytes.value_or(1);
    quantized_offset_ = round_up(traits_.scratch_bytes, kCacheLine);
    traits_.scratch_bytes = quantized_offset_ + pixels_ * channels_;
  }

  void run() override {
    std::ranges::fill(extremes_, Extremes());
    for_each_run([&](Index piece, float* values, Index count, std::int8_t* /*to*/) {
      extremes_[piece].include(find_extremes(values, count));
    });
    Extremes all;
    for (const Extremes& own : extremes_) all.include(own);
    const Encoding encoding = encoding_within(all);
    for_each_run(
        [&](Index /*piece*/, float* values, Index count, std::int8_t* to) { quantize(values, count, encoding, to); });
    layer_->set_input(encoding.scale, encoding.zero);
    layer_->run();
  }

 private:
  std::int8_t* quantized_input() const { return binding_.scratch.as<std::int8_t>() + quantized_offset_; }

  void on_bind() override {
    Binding buffers = binding_;
    buffers.inputs[0] = {quantized_input(), channels_};
    layer_->bind(std::move(buffers));
  }

  // Shares the input among the threads, and calls body(piece, values, count, their place when quantised) on each run of
  // adjacent values.
  template <class Body>
  void for_each_run(const Body& body) const {
    const Buffer& input = binding_.inputs[0];
    const Index stride = traits_.output == Layout::channels_last ? input.pixel_stride : channels_;
    threads_.for_each(std::ssize(extremes_), [&](Index piece) {
      const Range own = Range{0, pixels_}.piece(piece, std::ssize(extremes_));
      const Index step = stride == channels_ ? own.size() : 1;
      for (Index pixel = own.begin; pixel < own.end; pixel += step) {
        body(piece, input.floats() + pixel * stride, step * channels_, quantized_input() + pixel * channels_);
      }
    });
  }

  const Threads& threads_;
  quantized::WeightedKernelPtr layer_;
  Index pixels_;  // of the input; a Gemm has one for each row
  Index channels_;
  Index quantized_offset_ = 0;
  std::vector<Extremes> extremes_;  // of each piece of the input
};

KernelPtr prepare_dynamic(const Op& layer, const Request& request) {
  const Problem problem = make_problem(layer, {request.problem.inputs[0]}).with_encodings({{DataType::qint8}, {}});
  if (!is_integer(problem, request.parameters)) {
    fail<Unsupported>("{} needs weights of 8 bits, and at most {} of them for an output", request.problem.text(),
                      kMaxIntegerDepth);
  }
  const Request integers{problem,        request.parameters, request.threads,      request.arriving,
                         request.device, request.algorithm,  request.optimisations};
  return std::make_unique<DynamicKernel>(request, quantized::prepare_weighted(integers),
                                         ImageShape(as_convolution(problem).input));
}

}  // namespace

KernelPtr prepare(const DynamicGemm& dynamic, const Request& request) {
  return prepare_dynamic(dynamic.layer, request);
}

KernelPtr prepare(const DynamicConv& dynamic, const Request& request) {
  return prepare_dynamic(dynamic.layer, request);
}

}  // namespace ridge::simd
