// The operators without weights that walk channels-last images pixel by pixel.
#include "kernels/core/integer.h"
#include "kernels/providers/c/kernels.h"

namespace ridge::c {
namespace {

StructValue slide_of(const Slide& slide, Index inputs, Index outputs) {
  return StructValue()
      .set("inputs", inputs)
      .set("outputs", outputs)
      .set("kernel", slide.kernel)
      .set("stride", slide.stride)
      .set("dilation", slide.dilation)
      .set("pad", slide.pad_before);
}

// Each such routine takes a struct that starts with the window and the channels, the output, the input, then `more`.
KernelPtr make_window_kernel(const Problem& problem, const char* routine, const char* type, const Window& window,
                             const std::function<void(StructValue&)>& complete,
                             const std::vector<Argument>& more = {}) {
  return make_calling_kernel(strided_traits("window", problem), [=](const Binding& buffers) -> Calls {
    StructValue shape;
    shape.set("w", window_of(window, problem.inputs[0], problem.output, buffers.inputs[0].pixel_stride,
                             buffers.output.pixel_stride));
    complete(shape.set("channels", problem.output[1]));
    Call call(routine, {make_data("shape", type, {shape}), buffers.output.data, buffers.inputs[0].data});
    call.arguments.insert(call.arguments.end(), more.begin(), more.end());
    return {call};
  });
}

Argument averaging_of(const Problem& problem) {
  const Requantization rule(problem, {});
  return make_data("scales", "averaging",
                   {StructValue()
                        .set("input_zero", problem.input_encoding(0).zero)
                        .set_real("rule.multiplier", rule.multipliers[0])
                        .set_real("rule.offset", rule.offsets[0])
                        .set("limits", bounds_of(rule.low, rule.high))});
}

Argument samples_of(const Resize& resize, int axis, Index input_size) {
  std::vector<StructValue> samples;
  for (Index output = 0; output < resize.axes[axis].size; ++output) {
    const double position = resize.source(axis, output, input_size);
    const auto low = static_cast<Index>(position);
    samples.push_back(
        StructValue().set("low", low).set_real("fraction", static_cast<float>(position - static_cast<double>(low))));
  }
  return make_data(axis == 0 ? "rows" : "columns", "sample", std::move(samples));
}

}  // namespace

StructValue window_of(const Window& window, const Shape& input, const Shape& output, Index in_step, Index out_step) {
  return StructValue()
      .set("down", slide_of(window[0], input[2], output[2]))
      .set("across", slide_of(window[1], input[3], output[3]))
      .set("batch", input[0])
      .set("in_step", in_step)
      .set("out_step", out_step);
}

KernelPtr prepare(const Pool& pool, const Request& request) {
  const Problem& problem = request.problem;
  const auto complete = [pool, input = problem.inputs[0]](StructValue& shape) {
    shape.set("average", pool.kind == Pool::average ? 1 : 0);
    for (const int axis : {0, 1}) {
      const Range counted = pool.counted_positions(axis, input[2 + axis]);
      shape.set(axis == 0 ? "counted_rows" : "counted_columns",
                StructValue().set("begin", counted.begin).set("end", counted.end));
    }
  };
  if (problem.precision == Precision::f32)
    return make_window_kernel(problem, "pool_f32", "pooling", pool.window, complete);
  return make_window_kernel(problem, "pool_int8", "pooling", pool.window, complete,
                            {pool.kind == Pool::average ? averaging_of(problem) : nullptr});
}

KernelPtr prepare(const Lrn& lrn, const Request& request) {
  const Index reach = std::min(lrn.size / 2, request.problem.output[1]);
  return make_window_kernel(request.problem, "lrn_f32", "local_response", {}, [=](StructValue& shape) {
    shape.set("reach", reach).set_real("factor", lrn.alpha / static_cast<float>(lrn.size));
    shape.set_real("bias", lrn.bias).set_real("beta", lrn.beta);
  });
}

KernelPtr prepare(const Resize& resize, const Request& request) {
  const ImageShape in(request.problem.inputs[0]);
  return make_window_kernel(request.problem, "resize_f32", "resizing", {}, [](StructValue& /*shape*/) {},
                            {samples_of(resize, 0, in.height), samples_of(resize, 1, in.width)});
}

}  // namespace ridge::c
