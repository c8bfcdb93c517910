// Depthwise convolution, pooling, LRN and resizing, which walk channels-last images one output line at a time.
#include <algorithm>
#include <optional>
#include <utility>

#include "kernels/core/f32_fallback.h"
#include "kernels/providers/opencl/formats.h"
#include "kernels/providers/opencl/kernels.h"
#include "support/system/machine.h"
#include "support/system/memory.h"

namespace ridge::opencl {
namespace {

struct TaskSize {
  Index pixels;
  Index vectors;
  Index lines = 1;  // only the depthwise kernel takes more
};

// On a GPU a task is one pixel of one vector of channels. On a CPU it is a whole line, which it walks in order.
TaskSize usual_task(const Problem& problem, const KernelVariant& variant) {
  const ImageShape out(problem.output);
  return variant.gpu ? TaskSize{1, 1}
                     : TaskSize{out.width, divide_up(out.channels, variant.width_within(out.channels))};
}

// An image that lies in L2 is walked down in bands of channels, so that the lines which windows share stay in L1. A
// larger one is read in order, which the prefetchers need.
TaskSize cpu_depthwise_task(const Conv& conv, const Request& request, const KernelVariant& variant) {
  const ImageShape in(request.problem.inputs[0]);
  const ImageShape out(request.problem.output);
  const Index element_bytes = request.problem.input_encoding(0).bytes();
  TaskSize task = usual_task(request.problem, variant);
  if (in.pixels() * in.channels * element_bytes > machine().l2_bytes / 2) return task;
  const Index channel_bytes = (conv.window[0].span() * in.width + out.width) * element_bytes +
                              conv.window[0].kernel * conv.window[1].kernel * kFloatBytes;
  const Index band = round_up(std::max(machine().l1_bytes / 3 / channel_bytes, Index{1}), kCacheLine / element_bytes);
  task.vectors = std::min(task.vectors, band / variant.width_within(out.channels));
  const Index units = request.device->info().compute_units;
  const Index strips = units > 1 ? divide_up(4 * units, out.batch * divide_up(out.channels, band)) : 1;
  task.lines = divide_up(out.height, strips);
  return task;
}

// How such an operator is cut into tasks, and its program.
class LineWork {
 public:
  LineWork(const Request& request, const KernelVariant& variant, ProgramSpec spec, const Window& window = {},
           std::optional<TaskSize> own_task = {})
      : session_(session_of(request)), formats_(request) {
    const ImageShape in(request.problem.inputs[0]);
    const ImageShape out(request.problem.output);
    width_ = variant.width_within(out.channels);
    spec.group = variant.group();
    spec.width = width_;
    program_ =
        &session_.programs().get(with_tensors(spec, {{"output", formats_.output}, {"input", formats_.input(0)}}));
    const TaskSize task = own_task.value_or(usual_task(request.problem, variant));
    tasks_ = out.batch * divide_up(out.height, task.lines) * divide_up(out.width, task.pixels) *
             divide_up(out.channels, task.vectors * width_);
    lines_ = {axis_of(window[0], in.height, out.height),
              axis_of(window[1], in.width, out.width),
              out.channels,
              task.pixels,
              task.vectors,
              task.lines};
  }

  Index width() const { return width_; }

  // Every kernel takes its output, its input and the lines, and then `more`.
  template <class... More>
  Launches launch(const Binding& buffers, const More&... more) const {
    return one_launch(session_, *program_, tasks_, formats_.output.at(buffers.output), formats_.input_at(buffers, 0),
                      lines_, more...);
  }

 private:
  Session& session_;
  Formats formats_;
  Program* program_;
  Index width_;
  Index tasks_;
  Lines lines_;
};

// A row for each channel, of its offset, its multiplier and its taps.
std::vector<float> depthwise_rows(const Request& request, const std::optional<Requantization>& requantization) {
  const Precision precision = request.problem.precision;
  const Parameters parameters =
      is_16_bit(precision) ? with_rounded_weights(request.parameters, storage_type(precision)) : request.parameters;
  const std::vector<float> offsets = requantization ? requantization->offsets : parameters.bias_values();
  std::vector<float> filters = parameters.weights.value().values();
  if (requantization) {
    std::vector<std::int16_t> steps(filters.size());
    read_quantized_weights(parameters, 0, steps);
    filters.assign(steps.begin(), steps.end());
  }
  const Index taps = std::ssize(filters) / std::ssize(offsets);
  std::vector<float> rows;
  for (Index channel = 0; channel < std::ssize(offsets); ++channel) {
    rows.insert(rows.end(), {offsets[channel], requantization ? requantization->multipliers[channel] : 1});
    rows.insert(rows.end(), filters.begin() + channel * taps, filters.begin() + (channel + 1) * taps);
  }
  return rows;
}

// Interleaves the rows of each vector of channels, as find_channels places it.
std::vector<float> in_vectors(const std::vector<float>& rows, Index channels, Index width) {
  const Index length = std::ssize(rows) / channels;
  std::vector<float> packed;
  for (Index start = 0; start < channels; start += width) {
    const Index first = std::min(start, channels - width);
    for (Index i = 0; i < length; ++i) {
      for (Index channel = first; channel < first + width; ++channel) packed.push_back(rows[channel * length + i]);
    }
  }
  return packed;
}

// With one output for each image, a task for each would leave a GPU nearly idle.
KernelPtr prepare_global_pool(const Request& request, const KernelVariant& variant, ProgramSpec spec) {
  constexpr Index kLeastTeams = 4;  // in a work-group, so that neighbouring items read whole sectors of memory
  const ImageShape in(request.problem.inputs[0]);
  const Formats formats(request);
  spec.name = "global_pool";
  spec.group = variant.most_items;
  spec.width = variant.width_within(in.channels);
  Session& session = session_of(request);
  Program& program =
      session.programs().get(with_tensors(spec, {{"output", formats.output}, {"input", formats.input(0)}}));
  const Index teams = in.batch * divide_up(in.channels, spec.width);
  const Index pixels = in.height * in.width;
  const Index team = choose_team(session.info(), teams, pixels, {1, std::max(spec.group / kLeastTeams, Index{1})});
  return make_queued_kernel(request, strided_traits(variant.name() + " global", request.problem),
                            [=, &session, &program](const Binding& buffers) {
                              return one_launch(session, program, teams * team, formats.output.at(buffers.output),
                                                formats.input_at(buffers, 0), AxisLines{pixels, in.channels, team});
                            });
}

}  // namespace

KernelPtr prepare_depthwise(const Conv& conv, const Request& request, const KernelVariant& variant) {
  const Problem& problem = request.problem;
  const Formats formats(request);
  const Slide& across = conv.window[1];
  // A GPU loads all the inputs of a line at once, and has the registers for only so many.
  const Index most_columns = problem.precision == Precision::int8 ? 7 : 9;
  Index pixels = variant.gpu ? 4 : 7;
  while (variant.gpu && pixels > 1 && across.kernel + (pixels - 1) * across.stride > most_columns) pixels /= 2;
  ProgramSpec spec{.name = "depthwise",
                   .defines = {{"PIXELS", pixels},
                               {"INTEGERS", formats.requantization ? 1 : 0},
                               {"ACTIVATION", activation_option(formats.post_ops, request.device->info())}}};
  // Specialising the usual windows makes them up to one and a half times as fast on a CPU.
  const bool usual = across.kernel == 3 || across.kernel == 5 || (across.kernel == 7 && across.stride == 1);
  if (usual && across.stride <= 2 && across.dilation == 1 && problem.output[1] >= variant.stream_width()) {
    spec.defines.insert({{"KERNEL_WIDTH", across.kernel}, {"STRIDE", across.stride}});
  }
  const LineWork work(request, variant, with_tensors(spec, {{"residual", formats.input(1)}}), conv.window,
                      variant.gpu ? TaskSize{pixels, 1} : cpu_depthwise_task(conv, request, variant));
  const std::vector<float> packed =
      in_vectors(depthwise_rows(request, formats.requantization), problem.output[1], work.width());
  const auto weights = session_of(request).make_constant(std::as_bytes(std::span(packed)));
  KernelTraits traits = strided_traits(variant.name() + " depthwise", problem);
  traits.weight_bytes = sizeof(float);
  if (problem.basic_epilogue().residual) traits.in_place = 1;
  return make_queued_kernel(request, traits, [=](const Binding& buffers) {
    return work.launch(buffers, formats.input_at(buffers, 1), *weights, formats.post_ops);
  });
}

KernelPtr prepare(const Pool& pool, const Request& request, const KernelVariant& variant) {
  const Shape& input = request.problem.inputs[0];
  const bool average = pool.kind == Pool::average;
  const ProgramSpec spec{.name = "pool", .defines = {{"AVERAGE", average ? 1 : 0}}, .exact = average};
  if (variant.gpu && pool.is_global(input)) return prepare_global_pool(request, variant, spec);
  const LineWork work(request, variant, spec, pool.window);
  const Range rows = pool.counted_positions(0, input[2]);
  const Range columns = pool.counted_positions(1, input[3]);
  const Pooling pooling{rows.begin, rows.end, columns.begin, columns.end};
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
