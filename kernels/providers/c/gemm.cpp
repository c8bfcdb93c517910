// Convolution, GEMM and matmul, with weights packed in the order in which the routines in src/ read them.
#include <algorithm>

#include "kernels/core/integer.h"
#include "kernels/providers/c/kernels.h"

namespace ridge::c {
namespace {

constexpr Index kPanelColumns = 16;  // TILE_COLUMNS in conv_f32.c

// The filters as [outputs, height, width, inputs].
Constant filters_of(const Request& request, const EquivalentConv& equivalent) {
  return request.parameters.weights.value().reshaped(equivalent.conv.weight_shape(equivalent.input)).channels_last();
}

std::vector<float> pack_panels(const Constant& filters, const std::vector<float>& bias, Index groups) {
  const Index outputs = std::ssize(bias) / groups;
  const Index panels = divide_up(outputs, kPanelColumns);
  std::vector<float> filter(filters.size() / std::ssize(bias));
  const Index panel_size = (std::ssize(filter) + 1) * kPanelColumns;
  std::vector<float> packed(groups * panels * panel_size);
  for (Index channel = 0; channel < std::ssize(bias); ++channel) {
    const Index column = channel % outputs;
    float* target =
        &packed[(channel / outputs * panels + column / kPanelColumns) * panel_size + column % kPanelColumns];
    filters.read(channel * std::ssize(filter), filter);
    *target = bias[channel];
    for (const float weight : filter) *(target += kPanelColumns) = weight;
  }
  return packed;
}

// From [channels, taps] to [taps, channels].
template <class Element>
std::vector<Element> taps_first(const std::vector<Element>& filters, Index channels) {
  const Index taps = std::ssize(filters) / channels;
  std::vector<Element> packed(filters.size());
  for (Index i = 0; i < std::ssize(filters); ++i) packed[i % taps * channels + i / taps] = filters[i];
  return packed;
}

Argument convolution_of(const Problem& problem, const Binding& buffers, const StructValue& limits) {
  const EquivalentConv equivalent = as_convolution(problem);
  const Conv& conv = equivalent.conv;
  const auto step = [](const Buffer& buffer, Index channels) { return std::max(buffer.pixel_stride, channels); };
  const StructValue window =
      window_of(conv.window, equivalent.input, conv.output_shape(std::span(&equivalent.input, 1)),
                step(buffers.inputs[0], equivalent.input[1]), step(buffers.output, conv.channels));
  return make_data(
      "shape", "convolution",
      {StructValue()
           .set("w", window)
           .set("groups", conv.groups)
           .set("inputs", equivalent.input[1] / conv.groups)
           .set("outputs", conv.channels / conv.groups)
           .set("limits", limits)
           .set("residual_step", problem.basic_epilogue().residual ? step(buffers.inputs[1], conv.channels) : 0)
           .set("input_zero", problem.input_encoding(0).zero)
           .set("real_output", problem.output_encoding().type == DataType::f32 ? 1 : 0)});
}

KernelPtr prepare_f32_gemm(const Request& request, const EquivalentConv& equivalent, bool depthwise) {
  const Problem& problem = request.problem;
  const Conv& conv = equivalent.conv;
  std::vector<float> packed = request.parameters.bias_values();
  if (depthwise) {
    std::ranges::copy(taps_first(filters_of(request, equivalent).values(), conv.channels), std::back_inserter(packed));
  } else {
    packed = pack_panels(filters_of(request, equivalent), packed, conv.groups);
  }
  std::vector<Argument> constants = {make_data("weights", packed)};
  const bool padded =
      std::ranges::any_of(conv.window, [](const Slide& slide) { return slide.pad_before + slide.pad_after > 0; });
  if (!depthwise) {
    constants.push_back(padded ? make_data("zeros", std::vector<float>(equivalent.input[1] / conv.groups)) : nullptr);
  }
  KernelTraits traits = strided_traits(depthwise ? "depthwise" : "direct", problem, equivalent.layout);
  const BasicEpilogue epilogue = problem.basic_epilogue();
  if (epilogue.residual) traits.in_place = 1;
  return make_calling_kernel(traits, [=](const Binding& buffers) {
    Call call(depthwise ? "depthwise_f32" : "conv_f32",
              {convolution_of(problem, buffers, bounds_of(epilogue.activation)), buffers.output.data,
               buffers.inputs[0].data, epilogue.residual ? buffers.inputs[1].data : nullptr});
    std::ranges::copy(constants, std::back_inserter(call.arguments));
    return with_activation({call}, problem, equivalent.layout, buffers.output);
  });
}

KernelPtr prepare_integer_gemm(const Request& request, const EquivalentConv& equivalent, bool depthwise) {
  const Problem& problem = request.problem;
  const Quantization stored = request.parameters.quantization.value().as_signed();
  const Requantization rule(problem, request.parameters);
  std::vector<std::int8_t> zero_points;
  std::vector<StructValue> scalings;
  for (Index channel = 0; channel < equivalent.conv.channels; ++channel) {
    zero_points.push_back(static_cast<std::int8_t>(stored.zero_point(channel)));
    scalings.push_back(
        StructValue().set_real("multiplier", rule.multipliers[channel]).set_real("offset", rule.offsets[channel]));
  }
  const std::vector<std::int8_t> filters = stored_bytes(filters_of(request, equivalent), stored, 0);
  const Argument weights = make_data("weights", depthwise ? taps_first(filters, equivalent.conv.channels) : filters);
  const Argument zeros = has_symmetric_weights(request.parameters) ? nullptr : make_data("zeros", zero_points);
  const Argument rules = make_data("scales", "scaling", std::move(scalings));
  const KernelTraits traits = strided_traits(depthwise ? "depthwise" : "direct", problem, equivalent.layout);
  return make_calling_kernel(traits, [=, limits = bounds_of(rule.low, rule.high)](const Binding& buffers) -> Calls {
    return {{depthwise ? "depthwise_int8" : "conv_int8",
             {convolution_of(problem, buffers, limits), buffers.output.data, buffers.inputs[0].data, weights, zeros,
              rules}}};
  });
}

}  // namespace

KernelPtr prepare_gemm(const Request& request) {
  const EquivalentConv equivalent = as_convolution(request.problem);
  const bool depthwise = equivalent.conv.is_depthwise(equivalent.input);
  return request.problem.precision == Precision::f32 ? prepare_f32_gemm(request, equivalent, depthwise)
                                                     : prepare_integer_gemm(request, equivalent, depthwise);
}

KernelPtr prepare(const MatMul& matmul, const Request& request) {
  if (matmul.is_composite()) decline_operator(request.problem);
  const Shape& output = request.problem.output;
  const Index rows = output[output.size() - 2];
  const Argument shape = make_data("shape", "matrices",
                                   {StructValue()
                                        .set("batch", element_count(output) / rows / output.back())
                                        .set("rows", rows)
                                        .set("depth", request.problem.inputs[0].back())
                                        .set("columns", output.back())});
  return make_calling_kernel(
      uniform_traits("loops", request.problem, Layout::channels_first), [=](const Binding& buffers) -> Calls {
        return {{"matmul_f32", {shape, buffers.output.data, buffers.inputs[0].data, buffers.inputs[1].data}}};
      });
}

}  // namespace ridge::c
