#include "test/helpers/acceptance.h"

#include <hwy/base.h>

#include <algorithm>

#include "kernels/core/integer.h"
#include "kernels/core/loops.h"
#include "support/system/cpu_features.h"
#include "support/text.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

bool is_conv_or_gemm(const Problem& problem) {
  return std::holds_alternative<Conv>(problem.op) || std::holds_alternative<Gemm>(problem.op);
}

bool is_clamp_or_none(const Activation& activation) { return activation.kind <= Activation::clamp; }

Index taps_of(const Window& window) { return window[0].kernel * window[1].kernel; }

bool is_standard_hard_swish(const Activation& activation) {
  return activation == Activation{Activation::hard_swish, 1.0F / 6, 0.5F};
}

bool has_computed_indices(const KernelCase& work) {
  return std::holds_alternative<Gather>(work.problem.op) &&
         !work.parameters.constant_inputs.contains(Gather::kIndexInput);
}

bool is_usual_operator(const Op& op) {
  const auto is_arithmetic = []<class Operator>(const Operator&) {
    return AnyOf<Operator, Conv, Pool, Lrn, Resize, Gemm, MatMul, Activation, Unary, Binary, Reduce, Softmax,
                 Normalize>;
  };
  return moves_values(op) || std::visit(is_arithmetic, op);
}

bool reference_must_accept(const Problem& problem) {
  if (is_composite(problem.op)) return problem.epilogue.empty();
  return problem.has_basic_epilogue() || has_weights(problem.op) || std::holds_alternative<MatMul>(problem.op) ||
         std::holds_alternative<Binary>(problem.op);
}

// A plan decomposes the other composites and a Deconv, and makes a Reshape into a view.
bool simd_must_accept(const Problem& problem) {
  if (!problem.has_basic_epilogue()) {
    const auto is_whole = [&](const Shape& operand) { return operand == problem.output; };
    return uses_gemm(problem) && problem.precision == Precision::f32 &&
           std::ranges::all_of(Shapes(problem.inputs).subspan(1), is_whole);
  }
  const auto is_always_whole = []<class Operator>(const Operator&) {
    return AnyOf<Operator, MatMul, Attention, CumSum>;
  };
  return (!is_composite(problem.op) || std::visit(is_always_whole, problem.op)) &&
         !std::holds_alternative<Deconv>(problem.op) && !std::holds_alternative<Reshape>(problem.op);
}

bool eigen_must_accept(const Problem& problem) {
  if (std::holds_alternative<MatMul>(problem.op)) return true;
  return is_clamp_or_none(problem.basic_epilogue().activation) &&
         (is_conv_or_gemm(problem) || std::holds_alternative<Pool>(problem.op));
}

bool clblast_must_accept(const Problem& problem) {
  const auto* conv = std::get_if<Conv>(&problem.op);
  const bool depthwise = conv != nullptr && conv->groups > 1 && conv->groups == problem.inputs[0][1];
  return is_conv_or_gemm(problem) && !depthwise;
}

bool xnnpack_has_f16() {
#if HWY_ARCH_X86
  return __builtin_cpu_supports("avx2") != 0;
#else
  return has_neon_halves();
#endif
}

bool xnnpack_must_accept_pool(const Pool& pool, const Problem& problem) {
  const Shape& input = problem.inputs[0];
  if (pool.kind == Pool::average && pool.is_global(input)) return true;
  if (pool.kind == Pool::average && problem.precision != Precision::f32) return false;
  const bool dilated = pool.window[0].dilation * pool.window[1].dilation > 1;
  return taps_of(pool.window) > 1 && !dilated && !pool.divides_by_padding(input);
}

bool xnnpack_must_accept_int8(const KernelCase& work) {
  const Problem& problem = work.problem;
  const Encoding output = problem.output_encoding();
  if (!is_integer(problem, work.parameters) || !output.is_quantized()) return false;
  // It refuses a clamp that leaves one value, as a ReLU does with a zero point of 127.
  const Activation& clamp = problem.basic_epilogue().activation;
  if (clamp.kind == Activation::clamp && output.step_of(clamp.a) == output.step_of(clamp.b)) return false;
  if (!is_conv_or_gemm(problem)) return true;
  // On Arm, only the kernels with dot products have room for a weight of -128.
  const bool has_room = !HWY_ARCH_ARM_A64 || (uses_gemm(problem) && has_neon_dot_products());
  return has_symmetric_weights(work.parameters) && (has_room || work.parameters.quantization.value().lowest > -128);
}

bool xnnpack_must_accept(const KernelCase& work) {
  constexpr Index kDeepestF16Reduction = 2560;
  const Problem& problem = work.problem;
  if (!is_clamp_or_none(problem.basic_epilogue().activation)) return false;
  if (problem.precision == Precision::f16 && !(xnnpack_has_f16() && problem.has_one_encoding())) return false;
  if (const auto* pool = std::get_if<Pool>(&problem.op)) {
    return problem.has_one_encoding() && xnnpack_must_accept_pool(*pool, problem);
  }
  if (problem.precision == Precision::int8) return xnnpack_must_accept_int8(work);
  return is_conv_or_gemm(problem) && (problem.precision == Precision::f32 ||
                                      problem.macs() / element_count(problem.output) <= kDeepestF16Reduction);
}

bool onednn_has(const Activation& activation) {
  return activation.kind != Activation::hard_sigmoid &&
         (activation.kind != Activation::hard_swish || is_standard_hard_swish(activation));
}

bool onednn_must_accept_int8(const KernelCase& work) {
  const Problem& problem = work.problem;
  const Shape& input = problem.inputs[0];
  if (const auto* pool = std::get_if<Pool>(&problem.op)) {
    return problem.has_one_encoding() && !pool->divides_by_padding(input);
  }
  if (!is_conv_or_gemm(problem) || !is_integer(problem, work.parameters)) return false;
  // Below AVX-512, oneDNN 2 handles an input's zero point only in depthwise windows that are three taps wide.
  const auto* conv = std::get_if<Conv>(&problem.op);
  if (conv == nullptr || conv->groups == 1 || !conv->is_depthwise(input)) return true;
  const Slide& across = conv->window[1];
  return problem.input_encoding(0).zero == 0 || (across.kernel == 3 && across.dilation == 1 && across.stride <= 2);
}

// LRN, and binary operators that broadcast or have post-ops, are accepted only where oneDNN has a JIT kernel for them.
bool onednn_must_accept(const KernelCase& work, Layout arriving) {
  const Problem& problem = work.problem;
  if (problem.precision == Precision::int8) return onednn_must_accept_int8(work);
  if (std::holds_alternative<MatMul>(problem.op) || std::holds_alternative<Normalize>(problem.op)) return true;
  if (is_conv_or_gemm(problem)) return onednn_has(problem.basic_epilogue().activation);
  if (const auto* pool = std::get_if<Pool>(&problem.op)) {
    return pool->overhang[0] + pool->overhang[1] == 0 || !pool->divides_by_padding(problem.inputs[0]);
  }
  if (const auto* activation = std::get_if<Activation>(&problem.op)) {
    return activation->kind != Activation::none && onednn_has(*activation);
  }
  const Index block = problem.output.size() == 4 ? channel_block(arriving) : 1;
  if (const auto* binary = std::get_if<Binary>(&problem.op)) {
    const bool simple = problem.inputs[0] == problem.inputs[1] && problem.epilogue.empty() && block == 1;
    return simple && binary->kind != Binary::prelu && HWY_ARCH_X86 != 0;
  }
  if (std::holds_alternative<Concat>(problem.op)) {
    return block > 1 && std::ranges::all_of(problem.inputs, [&](const Shape& shape) { return shape[1] % block == 0; });
  }
  return std::holds_alternative<Convert>(problem.op) && problem.precision == Precision::f32;
}

bool acl_has(const Activation& activation) {
  return activation.kind <= Activation::leaky || activation.kind == Activation::sigmoid ||
         activation.kind == Activation::tanh || is_standard_hard_swish(activation);
}

// Of the poolings, the library refuses many unusual windows. providers_test.cpp names those that it must accept.
bool acl_must_accept(const Problem& problem) {
  if (!acl_has(problem.basic_epilogue().activation)) return false;
  if (const auto* conv = std::get_if<Conv>(&problem.op)) return taps_of(conv->window) > 1 || conv->window == Window{};
  if (const auto* activation = std::get_if<Activation>(&problem.op)) {
    return activation->kind != Activation::none && acl_has(*activation);
  }
  if (const auto* binary = std::get_if<Binary>(&problem.op)) {
    return binary->kind == Binary::add && problem.inputs[0] == problem.inputs[1];
  }
  if (const auto* softmax = std::get_if<Softmax>(&problem.op)) return softmax->axis + 1 == std::ssize(problem.output);
  return std::holds_alternative<Gemm>(problem.op);
}

// Each line of `lines` that `others` lacks, with a line break after it.
std::string lines_only_in(const std::set<std::string>& lines, const std::set<std::string>& others) {
  std::string text;
  for (const std::string& line : lines) {
    if (!others.contains(line)) text += line + '\n';
  }
  return text;
}

}  // namespace

bool must_accept(const Provider& provider, const KernelCase& work, Layout arriving) {
  if (provider.name == "reference") return reference_must_accept(work.problem);
  if (provider.name == "simd") return simd_must_accept(work.problem);
  if (!is_usual_operator(work.problem.op) || !work.problem.has_basic_epilogue() ||
      work.problem.has_integral_tensors() || has_computed_indices(work)) {
    return false;
  }
  if (provider.name == "eigen") return eigen_must_accept(work.problem);
  if (provider.name == "clblast") return clblast_must_accept(work.problem);
  if (provider.name == "xnnpack") return xnnpack_must_accept(work);
  if (provider.name == "onednn") return onednn_must_accept(work, arriving);
  if (provider.name == "c") return !is_composite(work.problem.op);
  if (provider.name == "acl") return acl_must_accept(work.problem);
  return true;
}

void expect_listed_refusals(const std::set<std::string>& refusals, const std::string& list, const std::string& prefix) {
  const std::string text = read_text(repository_root() / list);
  std::set<std::string> listed;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.empty() && !line.starts_with('#') && line.starts_with(prefix)) listed.emplace(line);
  }
  if (const std::string added = lines_only_in(refusals, listed); !added.empty()) {
    ADD_FAILURE() << "These refusals are new. If they are intended, add these lines to " << list << ":\n" << added;
  }
  if (const std::string removed = lines_only_in(listed, refusals); !removed.empty()) {
    ADD_FAILURE() << "These are no longer refused. Remove these lines from " << list << ":\n" << removed;
  }
}

}  // namespace ridge
