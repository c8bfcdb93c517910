// Depthwise convolution, pooling, LRN and resizing, which walk channels-last images one output line at a time.
#include <algorithm>

#include "kernels/providers/opencl/arguments.h"
#include "kernels/providers/opencl/kernels.h"

namespace ridge::opencl {
namespace {

// How such an operator is cut into tasks, and its program.
class LineWork {
 public:
  // `gpu_pixels` is the length of a task on a GPU; on a CPU it is a line.
  LineWork(const Request& request, const KernelVariant& variant, ProgramSpec spec, const Window& window = {},
           Index gpu_pixels = 1)
      : session_(session_of(request)) {
    const ImageShape in(request.problem.inputs[0]);
    const ImageShape out(request.problem.output);
    width_ = variant.width_within(out.channels);
    spec.group = variant.group();
    spec.width = width_;
    program_ = &session_.programs().get(spec);
    const Index task_pixels = variant.gpu ? gpu_pixels : out.width;
    tasks_ = out.batch * out.height * divide_up(out.width, task_pixels) * divide_up(out.channels, width_);
    lines_ = {.down = axis_of(window[0], in.height, out.height),
              .across = axis_of(window[1], in.width, out.width),
              .channels = out.channels,
              .task_pixels = task_pixels};
  }

  Index width() const { return width_; }

  // Every kernel takes its output, its input and the lines, and then `more`.
  template <class... More>
  Launches launch(const Binding& buffers, const More&... more) const {
    Lines lines = lines_;
    lines.input = place_of(buffers.inputs[0]);
    lines.output = place_of(buffers.output);
    return one_launch(session_, *program_, tasks_, buffers.output, buffers.inputs[0], lines, more...);
  }

 private:
  Session& session_;
  Program* program_;
  Index width_;
  Index tasks_;
  Lines lines_;
};

// For each vector of channels as find_stretch places it: the bias, then the taps.
std::vector<float> pack_depthwise(const Parameters& parameters, Index width) {
  const std::vector<float> bias = parameters.bias_values();
  const std::vector<float> filters = parameters.weights->values();
  const Index channels = std::ssize(bias);
  const Index taps = std::ssize(filters) / channels;
  std::vector<float> packed;
  for (Index start = 0; start < channels; start += width) {
    const Index first = std::min(start, channels - width);
    packed.insert(packed.end(), &bias[first], &bias[first] + width);
    for (Index tap = 0; tap < taps; ++tap) {
      for (Index channel = first; channel < first + width; ++channel) packed.push_back(filters[channel * taps + tap]);
    }
  }
  return packed;
}

}  // namespace

KernelPtr prepare_depthwise(const Conv& conv, const Request& request, const KernelVariant& variant) {
  constexpr Index kPixels = 4;
  ProgramSpec spec{.name = "depthwise", .defines = {{"PIXELS", kPixels}}};
  const Slide& across = conv.window[1];
  // Specialising the usual windows makes them up to one and a half times as fast on a CPU.
  if (across.kernel == 3 && across.stride <= 2 && across.dilation == 1) {
    spec.defines.insert({{"KERNEL_WIDTH", across.kernel}, {"STRIDE", across.stride}});
  }
  const LineWork work(request, variant, spec, conv.window, kPixels);
  const std::vector<float> packed = pack_depthwise(request.parameters, work.width());
  const auto weights = session_of(request).make_constant(std::as_bytes(std::span(packed)));
  const BasicEpilogue epilogue = request.problem.basic_epilogue();
  KernelTraits traits = strided_traits(variant.name() + " depthwise", request.problem);
  if (epilogue.residual) traits.in_place = 1;
  return make_queued_kernel(request, traits, [=](const Binding& buffers) {
    const Buffer& residual = buffers.inputs.back();
    return work.launch(buffers, residual, *weights, post_ops_of(epilogue, place_of(residual)));
  });
}

KernelPtr prepare(const Pool& pool, const Request& request, const KernelVariant& variant) {
  const LineWork work(request, variant, {"pool"}, pool.window);
  const Range rows = pool.counted_positions(0, request.problem.inputs[0][2]);
  const Range columns = pool.counted_positions(1, request.problem.inputs[0][3]);
  const Pooling pooling{pool.kind == Pool::average ? 1 : 0, rows.begin, rows.end, columns.begin, columns.end};
  return make_queued_kernel(request, strided_traits(variant.name() + " window", request.problem),
                            [=](const Binding& buffers) { return work.launch(buffers, pooling); });
}

KernelPtr prepare(const Lrn& lrn, const Request& request, const KernelVariant& variant) {
  const LineWork work(request, variant, {"lrn"});
  const Normalisation norm{std::min(lrn.size / 2, request.problem.output[1]), lrn.alpha / static_cast<float>(lrn.size),
                           lrn.bias, lrn.beta};
  return make_queued_kernel(request, strided_traits("window", request.problem),
                            [=](const Binding& buffers) { return work.launch(buffers, norm); });
}

KernelPtr prepare(const Resize& resize, const Request& request, const KernelVariant& variant) {
  const LineWork work(request, variant, {"resize"});
  std::vector<Neighbours> table;
  for (const int axis : {0, 1}) {
    const Index size = request.problem.inputs[0][2 + axis];
    for (Index output = 0; output < resize.axes[axis].size; ++output) {
      const double position = resize.source(axis, output, size);
      const auto low = static_cast<Index>(position);
      table.push_back({low, std::min(low + 1, size - 1), static_cast<float>(position - static_cast<double>(low))});
    }
  }
  const auto neighbours = session_of(request).make_constant(std::as_bytes(std::span(table)));
  return make_queued_kernel(request, strided_traits("sample", request.problem),
                            [=](const Binding& buffers) { return work.launch(buffers, *neighbours); });
}

}  // namespace ridge::opencl
