#include "kernels/providers/onednn/provider.h"

#include <algorithm>
#include <functional>
#include <span>
#include <utility>

#include "kernels/core/integer.h"
#include "kernels/core/loops.h"
#include "kernels/core/softmax_rows.h"
#include "kernels/providers/onednn/attention.h"
#include "kernels/providers/onednn/faults.h"
#include "kernels/providers/onednn/integer_gemm.h"
#include "kernels/providers/onednn/primitive.h"
#include "kernels/providers/onednn/race.h"
#include "kernels/providers/simd/quantized/kernels.h"
#include "kernels/runtime/runtime.h"
#include "support/error.h"

namespace ridge::onednn {
namespace {

// Variants.
constexpr const char* kUsual = "usual";  // direct convolution, channels-last deconvolution, pooling as it arrives
constexpr const char* kWinograd = "winograd";
constexpr const char* kBlocked = "blocked";
constexpr const char* kChannelsFirst = "channels_first";

// A kernel with one source, whose output has the same layout.
KernelPtr make_unary(const Request& request, const dnnl::primitive_desc_base& descriptor, Layout layout,
                     std::optional<Index> in_place = std::nullopt) {
  KernelTraits traits = uniform_traits("", request.problem, layout);
  traits.in_place = in_place;
  return std::make_unique<PrimitiveKernel>(
      request, descriptor, std::vector<PrimitiveKernel::Argument>{{DNNL_ARG_SRC, descriptor.src_desc(0)}}, traits);
}

// `plain` describes the weights in the order that Ridge has them.
KernelPtr make_weighted(const Request& request, const dnnl::primitive_desc_base& descriptor, const Description& plain,
                        Layout from, Layout to, std::optional<KernelTraits::Transformed> transformed = std::nullopt) {
  KernelTraits traits = uniform_traits("", request.problem, to);
  traits.inputs[0] = from;
  traits.transformed = transformed;
  auto kernel = std::make_unique<PrimitiveKernel>(
      request, descriptor, std::vector<PrimitiveKernel::Argument>{{DNNL_ARG_SRC, descriptor.src_desc(0)}}, traits);
  const Parameters& parameters = request.parameters;
  kernel->hold(DNNL_ARG_WEIGHTS, parameters.weights.value(), plain, descriptor.weights_desc(0));
  const Description bias = descriptor.weights_desc(1);
  if (parameters.bias) kernel->hold(DNNL_ARG_BIAS, *parameters.bias, bias, bias);
  return kernel;
}

bool has_known_layouts(const dnnl::primitive_desc_base& descriptor, const Problem& problem) {
  return layout_of(descriptor.src_desc(0), problem.inputs[0], element_type(problem)) &&
         layout_of(descriptor.dst_desc(0), problem.output, element_type(problem));
}

// A convolution or a deconvolution, in the known layouts of its descriptor.
KernelPtr make_sliding(const Request& request, const dnnl::primitive_desc_base& descriptor, const Shape& weights) {
  const Problem& problem = request.problem;
  return make_weighted(request, descriptor, describe(weights, Layout::channels_first),
                       layout_of(descriptor.src_desc(0), problem.inputs[0], element_type(problem)).value(),
                       layout_of(descriptor.dst_desc(0), problem.output, element_type(problem)).value());
}

Description describe_bias(const Request& request, const Shape& shape) {
  return request.parameters.bias ? describe(shape, Layout::channels_first) : Description();
}

// The layout for a primitive that cannot choose one: that of its input, except for a channels-first image, for which
// oneDNN has only slow code.
Layout image_layout(const Request& request) {
  if (request.arriving[0] != Layout::channels_first || request.problem.inputs[0].size() != 4)
    return request.arriving[0];
  return Layout::channels_last;
}

dnnl::convolution_forward::primitive_desc describe_convolution(const Conv& conv, const Problem& problem,
                                                               dnnl::algorithm algorithm, const Description& input,
                                                               const Description& bias, const Description& output,
                                                               bool brgemm = true) {
  const WindowArguments window(conv.window);
  const auto is_passed_over = [&](const dnnl::primitive_desc_base& code) {
    return (!brgemm && is_brgemm(code)) || is_risky_convolution(conv, problem.inputs[0], code);
  };
  return describe_sound_primitive<dnnl::convolution_forward>(
      is_passed_over, make_attributes(problem.epilogue), kInference, algorithm, input,
      describe_any(grouped_weight_shape(conv, problem.inputs[0]), element_type(problem)), bias, output, window.stride,
      window.dilation, window.before, window.after);
}

// oneDNN 2 has Winograd for 3x3 windows on AVX-512, and uses it only when asked. Version 3 has none on x86.
// Throws dnnl::error where there is none.
dnnl::convolution_forward::primitive_desc describe_winograd(const Conv& conv, const Problem& problem,
                                                            const Description& bias) {
  return describe_convolution(conv, problem, dnnl::algorithm::convolution_winograd,
                              describe(problem.inputs[0], Layout::blocked16), bias,
                              describe(problem.output, Layout::blocked16));
}

KernelPtr prepare_winograd(const Conv& conv, const Request& request) {
  const Problem& problem = request.problem;
  const auto descriptor = describe_winograd(conv, problem, describe_bias(request, {conv.channels}));
  const Index tile = std::string_view(descriptor.impl_info_str()).find("2x3") != std::string_view::npos ? 2 : 4;
  const Index weights = (tile + 2) * (tile + 2) * conv.channels * problem.inputs[0][1];
  const Index tiles = problem.output[0] * divide_up(problem.output[2], tile) * divide_up(problem.output[3], tile);
  return make_weighted(request, descriptor, describe(conv.weight_shape(problem.inputs[0]), Layout::channels_first),
                       Layout::blocked16, Layout::blocked16, {{tiles * weights, weights}});
}

KernelPtr prepare(const Conv& conv, const Request& request) {
  if (request.algorithm == kWinograd) return prepare_winograd(conv, request);
  const Problem& problem = request.problem;
  const Shape weights = grouped_weight_shape(conv, problem.inputs[0]);
  const auto describe_with = [&](const Description& input, const Description& output, bool brgemm = true) {
    return describe_convolution(conv, problem, dnnl::algorithm::convolution_direct, input,
                                describe_bias(request, {conv.channels}), output, brgemm);
  };
  const DnnlType type = element_type(problem);
  auto chosen = describe_with(describe_any(problem.inputs[0], type), describe_any(problem.output, type));
  const bool known = has_known_layouts(chosen, problem);
  const bool jit = request.algorithm == kJit;
  if (jit || !known || !is_specialised(chosen)) {
    // Groups that do not fill a block of channels may still get generated code in channels-last.
    const auto other = describe_with(describe(problem.inputs[0], Layout::channels_last, type),
                                     describe(problem.output, Layout::channels_last, type), !jit);
    if (!known || is_specialised(other)) chosen = other;
  }
  if (needs_channels_first(conv, problem, chosen)) {
    chosen = describe_with(describe(problem.inputs[0], Layout::channels_first, type),
                           describe(problem.output, Layout::channels_first, type));
  }
  return make_sliding(request, chosen, weights);
}

KernelPtr prepare(const Deconv& deconv, const Request& request) {
  const Problem& problem = request.problem;
  // oneDNN 2 applies a deconvolution's post-ops with its reference code, so they are quicker as steps of their own.
  if (kIsVersion2 && !problem.epilogue.empty()) decline_operator(problem);
  const Shape weights = grouped_weight_shape({deconv.channels, deconv.window, deconv.groups}, problem.inputs[0]);
  WindowArguments window(deconv.window);
  for (const int axis : {0, 1}) window.after[axis] -= deconv.extra[axis];
  const auto describe_with = [&](const Description& input, const Description& output) {
    return describe_primitive<dnnl::deconvolution_forward>(
        make_attributes(problem.epilogue), kInference, dnnl::algorithm::deconvolution_direct, input,
        describe_any(weights), describe_bias(request, {deconv.channels}), output, window.stride, window.dilation,
        window.before, window.after);
  };
  if (request.algorithm == kBlocked) {
    const auto chosen = describe_with(describe_any(problem.inputs[0]), describe_any(problem.output));
    if (has_known_layouts(chosen, problem)) return make_sliding(request, chosen, weights);
  }
  const Layout layout = request.algorithm == kChannelsFirst ? Layout::channels_first : Layout::channels_last;
  return make_sliding(request, describe_with(describe(problem.inputs[0], layout), describe(problem.output, layout)),
                      weights);
}

KernelPtr prepare(const Gemm& gemm, const Request& request) {
  const Problem& problem = request.problem;
  const Index rows = element_count(problem.output) / gemm.columns;
  const Index depth = problem.inputs[0].back();
  const DnnlType type = element_type(problem);
  const Description input = describe({rows, depth}, Layout::channels_first, type);
  const Description output = describe({rows, gemm.columns}, Layout::channels_first, type);
  const dnnl::primitive_attr attributes = make_attributes(problem.epilogue);
  if (rows == 1) {
    const Shape weights = {gemm.columns, depth};
    const auto descriptor = describe_primitive<dnnl::inner_product_forward>(
        attributes, kInference, input, describe_any(weights, type), describe_bias(request, {gemm.columns}), output);
    return make_weighted(request, descriptor, describe(weights, Layout::channels_first), Layout::channels_first,
                         Layout::channels_first);
  }
  // oneDNN 2 reads f32 weights where they lie. Rows a power of two apart would share a few sets of the cache and halve
  // its speed, so they are padded; oneDNN 3 packs them itself.
  constexpr auto kF32 = DnnlType::f32;
  const Shape matrix = {depth, gemm.columns};
  const Index stride = gemm.columns + (gemm.columns % 128 == 0 ? kCacheLine / kFloatBytes : 0);
  const Description weights =
      !kIsVersion2 || type != kF32 ? describe_any(matrix, type) : Description(matrix, kF32, Shape{stride, 1});
  const auto descriptor =
      describe_primitive<dnnl::matmul>(attributes, input, weights, describe_bias(request, {1, gemm.columns}), output);
  return make_weighted(request, descriptor, Description(matrix, kF32, Shape{1, depth}), Layout::channels_first,
                       Layout::channels_first);
}

KernelPtr prepare(const MatMul& matmul, const Request& request) {
  const Problem& problem = request.problem;
  const DnnlType type = element_type(problem);
  const auto describe_operand = [&](Shape shape, bool transposed) {
    Shape strides = dense_strides(shape);
    if (transposed) {
      std::iter_swap(shape.end() - 1, shape.end() - 2);
      std::iter_swap(strides.end() - 1, strides.end() - 2);
    }
    return Description(shape, type, strides);
  };
  const Description left = describe_operand(problem.inputs[0], matmul.transposes_left);
  const Description right = describe_operand(problem.inputs[1], matmul.transposes_right);
  const auto descriptor =
      describe_sound_primitive<dnnl::matmul>(std::bind_front(is_risky_matmul, matmul, problem), make_attributes({}),
                                             left, right, describe(problem.output, Layout::channels_first, type));
  return std::make_unique<PrimitiveKernel>(
      request, descriptor, std::vector<PrimitiveKernel::Argument>{{DNNL_ARG_SRC, left}, {DNNL_ARG_WEIGHTS, right}},
      uniform_traits("", problem, Layout::channels_first));
}

KernelPtr prepare(const Attention& attention, const Request& request) { return prepare_attention(attention, request); }

// oneDNN's pooling has code for one size of block, which goes with its instruction set.
Layout blocked_layout() { return uses_isa(dnnl::cpu_isa::avx512_core) ? Layout::blocked16 : Layout::blocked8; }

KernelPtr prepare(const Pool& pool, const Request& request) {
  const Problem& problem = request.problem;
  auto algorithm = pool.kind == Pool::max ? dnnl::algorithm::pooling_max : dnnl::algorithm::pooling_avg_exclude_padding;
  if (pool.divides_by_padding(problem.inputs[0])) {
    if (pool.overhang != std::array<Index, 2>{}) fail<Unsupported>("oneDNN counts all of the padding or none");
    algorithm = dnnl::algorithm::pooling_avg_include_padding;
  }
  const Layout layout = request.algorithm == kBlocked ? blocked_layout() : image_layout(request);
  const WindowArguments window(pool.window);
  const DnnlType type = element_type(problem);
  const auto descriptor =
      describe_primitive<Pooling>(make_attributes({}), kInference, algorithm, describe(problem.inputs[0], layout, type),
                                  describe(problem.output, layout, type), window.stride, window.kernel, window.dilation,
                                  window.before, window.after);
  return make_unary(request, descriptor, layout);
}

KernelPtr prepare(const Activation& activation, const Request& request) {
  const Eltwise eltwise = as_eltwise(activation);
  const Description data = describe(request.problem.output, request.arriving[0], element_type(request.problem));
  const auto descriptor =
      describe_map<dnnl::eltwise_forward>(make_attributes({}), eltwise.algorithm, data, eltwise.alpha, eltwise.beta);
  return make_unary(request, descriptor, request.arriving[0], 0);
}

KernelPtr prepare(const Lrn& lrn, const Request& request) {
  const Layout layout = image_layout(request);
  const Description data = describe(request.problem.output, layout);
  const auto descriptor = describe_map<dnnl::lrn_forward>(make_attributes({}), dnnl::algorithm::lrn_across_channels,
                                                          data, lrn.size, lrn.alpha, lrn.beta, lrn.bias);
  if (!is_specialised(descriptor)) decline_operator(request.problem);
  return make_unary(request, descriptor, layout);
}

KernelPtr prepare(const Softmax& /*softmax*/, const Request& request) {
  const SoftmaxRows rows(request.problem);
  return make_unary(request, describe_softmax(rows.matrix, element_type(request.problem)), rows.layout, 0);
}

// A norm, with a scale and a shift if the problem has them as further inputs. Those must have the shape `each`.
template <class Describe>
KernelPtr make_norm(const Request& request, const Description& data, Layout layout, const Shape& each,
                    const Describe& describe_with) {
  using Flags = dnnl::normalization_flags;
  std::vector<PrimitiveKernel::Argument> sources = {{DNNL_ARG_SRC, data}};
  Flags flags = Flags::none;
  for (const Shape& operand : Shapes(request.problem.inputs).subspan(1)) {
    if (operand != each) fail<Unsupported>("oneDNN's norms need a scale and a shift for each feature");
    const bool is_scale = sources.size() == 1;
    flags |= is_scale ? Flags::use_scale : Flags::use_shift;
    sources.push_back(
        {is_scale ? DNNL_ARG_SCALE : DNNL_ARG_SHIFT, describe({element_count(each)}, Layout::channels_first)});
  }
  KernelTraits traits = uniform_traits("", request.problem, layout);
  traits.in_place = 0;
  return std::make_unique<PrimitiveKernel>(request, describe_with(flags), std::move(sources), std::move(traits));
}

KernelPtr make_layer_norm(const Request& request, Index axis, float epsilon, dnnl::normalization_flags kind) {
  const Problem& problem = request.problem;
  Shape each = problem.output;
  std::fill_n(each.begin(), axis, 1);
  const Index features = element_count(each);
  const Description data =
      describe({element_count(problem.output) / features, features}, Layout::channels_first, element_type(problem));
  return make_norm(request, data, Layout::channels_first, each, [&](dnnl::normalization_flags flags) {
    return describe_layer_norm(make_attributes({}), data, epsilon, flags | kind);
  });
}

KernelPtr prepare(const Normalize& norm, const Request& request) {
  return make_layer_norm(request, norm.axis, norm.epsilon, dnnl::normalization_flags::none);
}

KernelPtr prepare(const LayerNorm& norm, const Request& request) {
  return make_layer_norm(request, norm.axis, norm.epsilon, dnnl::normalization_flags::none);
}

KernelPtr prepare(const RmsNorm& norm, const Request& request) {
  return make_layer_norm(request, norm.axis, norm.epsilon, rms_norm_flag());
}

// oneDNN generates code only for channels-last, and only for some sizes of group. The others are quicker in parts.
KernelPtr prepare(const GroupNorm& norm, const Request& request) {
  const Problem& problem = request.problem;
  if (problem.output.size() != 4) decline_operator(problem);
  const Description data = describe(problem.output, Layout::channels_last);
  return make_norm(request, data, Layout::channels_last, {1, problem.output[1], 1, 1},
                   [&](dnnl::normalization_flags flags) {
                     auto descriptor = describe_group_norm(make_attributes({}), data, norm.groups, norm.epsilon, flags);
                     if (!is_specialised(descriptor)) decline_operator(problem);
                     return descriptor;
                   });
}

// A kernel whose sources and output all have `layout`.
template <class Describe>
KernelPtr make_joining(const Request& request, Layout layout, int first_id, const Describe& describe_operation) {
  std::vector<Description> inputs;
  std::vector<PrimitiveKernel::Argument> sources;
  for (const Shape& shape : request.problem.inputs) {
    sources.push_back({first_id + static_cast<int>(inputs.size()), describe(shape, layout)});
    inputs.push_back(sources.back().description);
  }
  return std::make_unique<PrimitiveKernel>(request,
                                           describe_operation(inputs, describe(request.problem.output, layout)),
                                           sources, uniform_traits("", request.problem, layout));
}

KernelPtr prepare(const Binary& binary, const Request& request) {
  using Algorithm = dnnl::algorithm;
  constexpr std::array kAlgorithms = {Algorithm::binary_add, Algorithm::binary_sub, Algorithm::binary_mul,
                                      Algorithm::binary_div, Algorithm::binary_max, Algorithm::binary_min};
  const Problem& problem = request.problem;
  if (binary.kind == Binary::prelu || problem.inputs[0] != problem.output) decline_operator(problem);
  if (is_risky_binary(request.arriving[0])) decline_operator(problem);
  return make_joining(request, request.arriving[0], DNNL_ARG_SRC_0, [&](const auto& inputs, const Description& output) {
    auto descriptor = describe_primitive<dnnl::binary>(make_attributes(problem.epilogue), kAlgorithms.at(binary.kind),
                                                       inputs[0], inputs[1], output);
    if (!is_specialised(descriptor)) decline_operator(problem);
    return descriptor;
  });
}

KernelPtr prepare(const Concat& concat, const Request& request) {
  const Layout layout = request.arriving[0];
  const auto whole_blocks = [&](const Shape& shape) { return shape[1] % channel_block(layout) == 0; };
  if (channel_block(layout) == 1 || !std::ranges::all_of(request.problem.inputs, whole_blocks)) {
    decline_operator(request.problem);
  }
  return make_joining(request, layout, DNNL_ARG_MULTIPLE_SRC, [&](const auto& inputs, const Description& output) {
    return describe_concat(make_attributes({}), output, static_cast<int>(concat.axis), inputs);
  });
}

KernelPtr prepare(const Convert& change, const Request& request) {
  const Description from = describe(request.problem.output, change.from);
  const Description to = describe(request.problem.output, change.to);
  return std::make_unique<PrimitiveKernel>(
      request, dnnl::reorder::primitive_desc(cpu_engine(), from, cpu_engine(), to, make_attributes({})),
      std::vector<PrimitiveKernel::Argument>{{DNNL_ARG_SRC, from}},
      KernelTraits{.inputs = {change.from}, .output = change.to});
}

template <class Other>
KernelPtr prepare(const Other& /*op*/, const Request& request) {
  decline_operator(request.problem);
}

bool has_winograd(const Conv& conv, const Problem& problem) {
  try {
    return conv.groups == 1 &&
           is_specialised(describe_winograd(conv, problem, describe({conv.channels}, Layout::channels_first)));
  } catch (const dnnl::error&) {
    return false;
  }
}

std::vector<Variant> list_variants(const Problem& problem) {
  const double cost = static_cast<double>(problem.operations()) / 2;
  std::vector<Variant> variants = {{kUsual, cost}};
  const auto* conv = std::get_if<Conv>(&problem.op);
  const bool has_brgemm = uses_isa(kIsVersion2 ? dnnl::cpu_isa::avx512_core : dnnl::cpu_isa::avx2);
  if (conv != nullptr && has_brgemm && problem.precision != Precision::f16) variants.push_back({kJit, cost});
  if (problem.precision != Precision::f32) return variants;
  if (conv != nullptr && has_winograd(*conv, problem)) variants.push_back({kWinograd, cost / 2});
  // With AVX2, pooling can be up to a third faster in the blocked layout.
  if (std::holds_alternative<Pool>(problem.op)) variants.push_back({kBlocked, cost});
  // Each of the three layouts is the fastest for some deconvolutions.
  if (std::holds_alternative<Deconv>(problem.op))
    variants.insert(variants.end(), {{kBlocked, cost}, {kChannelsFirst, cost}});
  return variants;
}

KernelPtr prepare_any(const Request& request);

// Whether oneDNN gets the problem's tensors as they are stored. It has no f16 arithmetic on most CPUs.
bool has_own_arithmetic(const Problem& problem) {
  const auto has_bf16 = []<class Operator>(const Operator&) {
    return AnyOf<Operator, Conv, Gemm, MatMul, Pool, Activation, Softmax, Normalize>;
  };
  return problem.precision == Precision::f32 ||
         (problem.precision == Precision::bf16 && problem.has_one_encoding() && std::visit(has_bf16, problem.op));
}

// Only oneDNN can convert its blocked layouts.
KernelPtr prepare_low_precision(const Request& request) {
  const Problem& problem = request.problem;
  const auto* change = std::get_if<Convert>(&problem.op);
  const bool blocked = change != nullptr && channel_block(change->from) * channel_block(change->to) > 1;
  if (is_reencoding(problem) || (change != nullptr && !blocked)) decline_operator(problem);
  if (is_16_bit(problem.precision) || blocked)
    return prepare_f32_fallback(request, prepare_any, simd::quantized::prepare_reencoding);
  // Pooling the quantised values directly is right as long as no average counts padding.
  if (const auto* pool = std::get_if<Pool>(&problem.op);
      pool != nullptr && problem.has_one_encoding() && !pool->divides_by_padding(problem.inputs[0])) {
    return prepare(*pool, request);
  }
  if (!is_integer(problem, request.parameters) || !request.parameters.weights) decline_operator(problem);
  return prepare_integer_gemm(request);
}

KernelPtr prepare_any(const Request& request) {
  use_threads(request.threads.count());
  try {
    std::vector<Variant> variants = list_variants(request.problem);
    if (std::holds_alternative<Pool>(request.problem.op) && request.arriving[0] == blocked_layout())
      std::erase_if(variants, [](const Variant& one) { return one.name == kBlocked; });
    Request settled = request;
    if (std::ranges::count(variants, request.algorithm, &Variant::name) == 0) {
      settled.algorithm = fastest_variant(provider(), request, variants);
      use_threads(request.threads.count());  // timing the variants ends by stopping OpenMP's threads
    }
    if (!has_own_arithmetic(request.problem)) return prepare_low_precision(settled);
    return std::visit([&](const auto& op) { return prepare(op, settled); }, request.problem.op);
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_out_of_memory) throw std::bad_alloc();
    fail<Unsupported>("oneDNN {}", error.what());
  }
}

// Without instructions for bf16, oneDNN emulates them or has no kernel at all.
std::vector<Precision> native_precisions() {
  std::vector<Precision> precisions = all_precisions();
  if (!uses_isa(dnnl::cpu_isa::avx512_core_bf16)) std::erase(precisions, Precision::bf16);
  return precisions;
}

}  // namespace

Provider provider() {
  const dnnl::version_t& version = *dnnl::version();
  return {.name = "onednn",
          .version = fmt::format("{}.{}.{}", version.major, version.minor, version.patch),
          .factory = prepare_any,
          .precisions = native_precisions(),
          .make_thread_pool = make_openmp_pool,
          .list_variants = [](const Problem& problem, const Runtime& /*runtime*/) { return list_variants(problem); },
          .weight_bits = weight_bits(),
          .symmetric_weights = true,
          .fuses = ends_with_gelu};
}

}  // namespace ridge::onednn
