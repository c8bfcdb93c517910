#include "kernels/providers/onednn/integer_gemm.h"

#include <cmath>

#include "kernels/core/integer.h"
#include "kernels/providers/onednn/faults.h"
#include "kernels/providers/onednn/primitive.h"
#include "support/error.h"
#include "support/system/cpu_features.h"

namespace ridge::onednn {
namespace {

class IntegerGemmKernel : public PrimitiveKernel {
 public:
  IntegerGemmKernel(const Request& request, const dnnl::primitive_desc_base& descriptor, Layout layout)
      : PrimitiveKernel(request, descriptor, {{DNNL_ARG_SRC, descriptor.src_desc(0)}},
                        uniform_traits("", request.problem, layout)) {
    if (weight_bits() < 8) traits_.remark = "7-bit weights";
  }

  template <class Value>
  void hold_list(int id, const std::vector<Value>& values) {
    const Description list = describe({std::ssize(values)}, Layout::channels_first,
                                      std::is_integral_v<Value> ? DnnlType::s32 : DnnlType::f32);
    hold(id, values.data(), list, list);
  }
};

// All values are in units of the output's scale, so its zero point is folded into the bias.
dnnl::primitive_attr integer_attributes(const Requantization& rule, const Problem& problem, bool grouped) {
  const bool bytes = problem.output_encoding().is_quantized();
  const bool clamps = bytes ? rule.low > INT8_MIN || rule.high < INT8_MAX : !problem.epilogue.empty();
  dnnl::primitive_attr attributes =
      make_attributes(clamps ? Epilogue{{PostOp::activate, {Activation::clamp, rule.low, rule.high}}} : Epilogue());
  set_channel_scales(attributes, rule.multipliers, grouped);
  if (problem.input_encoding(0).zero != 0) expect_source_zero_point(attributes);
  return attributes;
}

}  // namespace

int weight_bits() {
  // ONEDNN_MAX_CPU_ISA can keep oneDNN from the dot-product instructions that the CPU has.
  using enum dnnl::cpu_isa;
  const dnnl::cpu_isa used = dnnl::get_effective_cpu_isa();
  return used == sse41 || used == avx || used == avx2 || used == avx512_core ? 7 : library_weight_bits();
}

KernelPtr prepare_integer_gemm(const Request& request) {
  const Problem& problem = request.problem;
  const auto [operation, input, layout] = as_convolution(problem);
  const Conv& conv = operation;  // clang 14 cannot capture a structured binding
  const Parameters parameters = with_weights_within(request.parameters, problem.input_encoding(0).scale, weight_bits());
  // Where oneDNN has room for only 7 bits, it halves the weights of a signed input itself. They are doubled first, so
  // that nothing is lost.
  const int factor = 1 << (8 - weight_bits());
  Requantization rule(problem, parameters);
  for (float& multiplier : rule.multipliers) multiplier /= static_cast<float>(factor);

  // The rows of a GEMM become one line of pixels.
  const Shape source = layout == Layout::channels_first ? Shape{1, input[1], 1, input[0]} : input;
  const Shape weights = grouped_weight_shape(conv, source);
  const WindowArguments window(conv.window);
  const DnnlType output_type = problem.output_encoding().is_quantized() ? DnnlType::s8 : DnnlType::f32;
  const auto describe_with = [&](bool brgemm) {
    const auto is_passed_over = [&](const dnnl::primitive_desc_base& code) {
      return (!brgemm && is_brgemm(code)) || is_risky_convolution(conv, source, code);
    };
    return describe_sound_primitive<dnnl::convolution_forward>(
        is_passed_over, integer_attributes(rule, problem, conv.groups > 1), kInference,
        dnnl::algorithm::convolution_direct, describe(source, Layout::channels_last, DnnlType::s8),
        describe_any(weights, DnnlType::s8), describe({conv.channels}, Layout::channels_first),
        describe(conv.output_shape(std::span(&source, 1)), Layout::channels_last, output_type), window.stride,
        window.dilation, window.before, window.after);
  };
  auto descriptor = describe_with(request.algorithm != kJit);
  if (!is_specialised(descriptor)) descriptor = describe_with(true);
  if (mishandles_zero_point(conv, problem, descriptor)) {
    fail<Unsupported>("oneDNN 2 gives wrong answers for this depthwise window with a zero point");
  }

  auto kernel = std::make_unique<IntegerGemmKernel>(request, descriptor, layout);
  std::vector<std::int16_t> steps(element_count(weights));
  read_quantized_weights(parameters, 0, steps);
  std::vector<std::int8_t> bytes(steps.size());
  std::ranges::transform(steps, bytes.begin(), [&](int step) { return static_cast<std::int8_t>(step * factor); });
  kernel->hold(DNNL_ARG_WEIGHTS, bytes.data(), describe(weights, Layout::channels_first, DnnlType::s8),
               descriptor.weights_desc());
  if (kChannelScalesArgument) kernel->hold_list(*kChannelScalesArgument, rule.multipliers);
  std::ranges::transform(rule.offsets, rule.multipliers, rule.offsets.begin(), bias_for);
  kernel->hold_list(DNNL_ARG_BIAS, rule.offsets);
  if (const int zero = problem.input_encoding(0).zero; zero != 0) {
    kernel->hold_list(DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC, std::vector{zero});
  }
  return kernel;
}

}  // namespace ridge::onednn
