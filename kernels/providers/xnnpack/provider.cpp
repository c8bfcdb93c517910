#include "kernels/providers/xnnpack/provider.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/core/integer.h"
#include "kernels/core/softmax_rows.h"
#include "kernels/providers/xnnpack/half.h"
#include "kernels/providers/xnnpack/status.h"
#include "kernels/providers/xnnpack/threads.h"
#include "kernels/runtime/runtime.h"
#include "support/system/cpu_features.h"

namespace ridge::xnnpack {
namespace {

constexpr float kUnbounded = Activation::kUnbounded;

Shape channels_last(const Shape& shape) { return {shape[0], shape[2], shape[3], shape[1]}; }

// Builds the subgraph of one problem. Its inputs, then its output, are the external values.
class Subgraph {
 public:
  explicit Subgraph(const Request& request) : request_(request), problem_(request.problem) {
    check(xnn_initialize(nullptr));
    xnn_subgraph_t subgraph = nullptr;
    check(xnn_create_subgraph(problem_.inputs.size() + 1, 0, &subgraph));
    subgraph_.reset(subgraph);
    for (std::uint32_t id = 0; id < problem_.inputs.size(); ++id) {
      define(problem_.inputs[id], id, XNN_VALUE_FLAG_EXTERNAL_INPUT);
    }
    const std::uint32_t output = define(problem_.output, problem_.inputs.size(), XNN_VALUE_FLAG_EXTERNAL_OUTPUT);

    const BasicEpilogue epilogue = problem_.basic_epilogue();
    const Activation& activation = epilogue.activation;
    if (activation.kind > Activation::clamp) decline_operator(problem_);
    Result last = activation.kind == Activation::clamp ? Result{output, activation.a, activation.b} : Result{output};
    if (const Encoding steps = problem_.output_encoding(); steps.is_quantized()) {
      last = {output, steps.rounded(last.low), steps.rounded(last.high)};
    }
    const Result own = epilogue.residual ? Result{define(problem_.output, XNN_INVALID_VALUE_ID, 0)} : last;
    std::visit([&](const auto& op) { add(op, own); }, problem_.op);
    if (epilogue.residual) check(xnn_define_add2(get(), last.low, last.high, own.id, 1, last.id, 0));
  }

  xnn_subgraph_t get() const { return subgraph_.get(); }
  Layout layout() const {
    if (is_softmax()) return SoftmaxRows(problem_).layout;
    return std::holds_alternative<Gemm>(problem_.op) ? Layout::channels_first : Layout::channels_last;
  }
  const std::string& algorithm() const { return algorithm_; }

 private:
  // Where a node writes, and what it clamps to.
  struct Result {
    std::uint32_t id;
    float low = -kUnbounded;
    float high = kUnbounded;
  };

  std::uint32_t define_value(const Shape& shape, const float* data, std::uint32_t id, std::uint32_t flags) const {
    const std::vector<std::size_t> dimensions(shape.begin(), shape.end());
    check(
        xnn_define_tensor_value(get(), xnn_datatype_fp32, dimensions.size(), dimensions.data(), data, id, flags, &id));
    return id;
  }

  bool is_softmax() const { return std::holds_alternative<Softmax>(problem_.op); }
  bool is_int8() const { return problem_.precision == Precision::int8; }

  // In int8 a GEMM is a convolution, which alone takes a scale for each channel.
  std::uint32_t define(const Shape& shape, std::uint32_t id, std::uint32_t flags) const {
    if (is_softmax()) return define_value(SoftmaxRows(problem_).matrix, nullptr, id, flags);
    if (layout() == Layout::channels_last && shape.size() != 4) decline_operator(problem_);
    const Index rows = element_count(shape) / shape.back();
    const Shape stored = layout() == Layout::channels_first ? Shape{rows, shape.back()} : channels_last(shape);
    if (!is_int8()) return define_value(stored, nullptr, id, flags);
    std::vector<std::size_t> dimensions(stored.begin(), stored.end());
    dimensions.insert(dimensions.begin(), 4 - dimensions.size(), 1);
    const Encoding& encoding = problem_.encodings[id];
    check(xnn_define_quantized_tensor_value(get(), xnn_datatype_qint8, encoding.zero, encoding.scale, dimensions.size(),
                                            dimensions.data(), nullptr, id, flags, &id));
    return id;
  }

  template <class Value>
  const Value* keep(std::vector<Value> values) {
    const auto kept = std::make_shared<std::vector<Value>>(std::move(values));
    constants_.push_back(kept);
    return kept->data();
  }

  std::uint32_t define_by_channel(xnn_datatype type, const Shape& shape, std::size_t axis, std::vector<float> scales,
                                  const void* data) {
    const std::vector<std::size_t> dimensions(shape.begin(), shape.end());
    std::uint32_t id = XNN_INVALID_VALUE_ID;
    check(xnn_define_channelwise_quantized_tensor_value(get(), type, keep(std::move(scales)), dimensions.size(), axis,
                                                        dimensions.data(), data, id, 0, &id));
    return id;
  }

  // `axis` is that of the output channels.
  std::uint32_t define_weights(const Constant& weights, std::size_t axis = 0) {
    if (!is_int8()) return define_value(weights.shape(), keep(weights.values()), XNN_INVALID_VALUE_ID, 0);
    const Quantization& quantization = request_.parameters.quantization.value();
    return define_by_channel(xnn_datatype_qcint8, weights.shape(), axis,
                             channel_scales(quantization, weights.shape()[axis]),
                             keep(stored_bytes(weights, quantization.as_signed(), axis)));
  }

  std::uint32_t define_bias() {
    const Parameters& parameters = request_.parameters;
    const Shape shape = {parameters.weights.value().shape()[0]};
    if (!is_int8()) return define_value(shape, keep(parameters.bias_values()), XNN_INVALID_VALUE_ID, 0);
    const IntegerBias bias(parameters, problem_.input_encoding(0).scale);
    return define_by_channel(xnn_datatype_qcint32, shape, 0, bias.scales, keep(bias.steps));
  }

  void add(const Conv& conv, Result result) {
    const auto& [y, x] = conv.window;
    const Shape input = as_convolution(problem_).input;
    const Constant weights = request_.parameters.weights.value().reshaped(conv.weight_shape(input));
    const Index channels = input[1];
    if (conv.groups == channels && channels > 1) {
      algorithm_ = "depthwise_convolution_2d";
      const std::uint32_t filter =
          define_weights(weights.transposed().reshaped({1, y.kernel, x.kernel, conv.channels}), 3);
      check(xnn_define_depthwise_convolution_2d(get(), y.pad_before, x.pad_after, y.pad_after, x.pad_before, y.kernel,
                                                x.kernel, y.stride, x.stride, y.dilation, x.dilation,
                                                conv.channels / channels, channels, result.low, result.high, 0, filter,
                                                define_bias(), result.id, 0));
      return;
    }
    algorithm_ = "convolution_2d";
    check(xnn_define_convolution_2d(get(), y.pad_before, x.pad_after, y.pad_after, x.pad_before, y.kernel, x.kernel,
                                    y.stride, x.stride, y.dilation, x.dilation, conv.groups, channels / conv.groups,
                                    conv.channels / conv.groups, result.low, result.high, 0,
                                    define_weights(weights.channels_last()), define_bias(), result.id, 0));
  }

  void add(const Deconv& deconv, Result result) {
    // XNNPACK's adjustment adds outputs that its padding has not cut.
    Window window = deconv.window;
    std::array<Index, 2> adjustment{};
    for (const int axis : {0, 1}) {
      Slide& slide = window[axis];
      adjustment[axis] = std::max(deconv.extra[axis] - slide.pad_after, Index{0});
      slide.pad_after += adjustment[axis] - deconv.extra[axis];
      if (adjustment[axis] >= slide.stride) fail<Unsupported>("XNNPACK's output padding is less than a stride");
      if (problem_.output[2 + axis] < slide.stride) fail<Unsupported>("XNNPACK crashes on an output under a stride");
    }
    const auto& [y, x] = window;
    algorithm_ = "deconvolution_2d";
    check(xnn_define_deconvolution_2d(
        get(), y.pad_before, x.pad_after, y.pad_after, x.pad_before, adjustment[0], adjustment[1], y.kernel, x.kernel,
        y.stride, x.stride, y.dilation, x.dilation, deconv.groups, problem_.inputs[0][1] / deconv.groups,
        deconv.channels / deconv.groups, result.low, result.high, 0,
        define_weights(request_.parameters.weights.value().channels_last()), define_bias(), result.id, 0));
  }

  void add(const Softmax& /*softmax*/, Result result) {
    algorithm_ = "softmax";
    check(xnn_define_softmax(get(), 0, result.id, 0));
  }

  void add(const Binary& /*addition*/, Result result) {
    if (!is_int8()) decline_operator(problem_);
    algorithm_ = "add2";
    check(xnn_define_add2(get(), result.low, result.high, 0, 1, result.id, 0));
  }

  void add(const Gemm& gemm, Result result) {
    if (is_int8()) return add(Conv{gemm.columns}, result);
    algorithm_ = "fully_connected";
    check(xnn_define_fully_connected(get(), result.low, result.high, 0,
                                     define_weights(request_.parameters.weights.value()), define_bias(), result.id, 0));
  }

  void add(const Pool& pool, Result result) {
    const auto& [y, x] = pool.window;
    const Shape& input = problem_.inputs[0];
    if (pool.kind == Pool::average && pool.is_global(input)) {
      algorithm_ = "global_average_pooling_2d";
      check(xnn_define_global_average_pooling_2d(get(), result.low, result.high, 0, result.id, 0));
      return;
    }
    check_pooling(pool, input);
    if (pool.kind == Pool::max) {
      algorithm_ = "max_pooling_2d";
      check(xnn_define_max_pooling_2d(get(), y.pad_before, x.pad_after, y.pad_after, x.pad_before, y.kernel, x.kernel,
                                      y.stride, x.stride, 1, 1, result.low, result.high, 0, result.id, 0));
    } else {
      algorithm_ = "average_pooling_2d";
      check(xnn_define_average_pooling_2d(get(), y.pad_before, x.pad_after, y.pad_after, x.pad_before, y.kernel,
                                          x.kernel, y.stride, x.stride, result.low, result.high, 0, result.id, 0));
    }
  }

  template <class Other>
  void add(const Other& /*op*/, Result /*result*/) {
    decline_operator(problem_);
  }

  const Request& request_;
  const Problem& problem_;
  std::unique_ptr<xnn_subgraph, decltype(&xnn_delete_subgraph)> subgraph_{nullptr, xnn_delete_subgraph};
  std::vector<std::shared_ptr<void>> constants_;  // needed until the runtime has packed them
  std::string algorithm_;
};

class RuntimeKernel : public Kernel {
 public:
  explicit RuntimeKernel(const Request& request) {
    const Subgraph subgraph(request);
    traits_ = uniform_traits(subgraph.algorithm(), request.problem, subgraph.layout());
    traits_.remark = remark_on(request.threads);
    xnn_runtime_t runtime = nullptr;
    check(xnn_create_runtime_v2(subgraph.get(), pthreadpool_of(request.threads), 0, &runtime));
    runtime_.reset(runtime);
    if (std::holds_alternative<Softmax>(request.problem.op)) softmax_matrix_ = SoftmaxRows(request.problem).matrix;
  }

  void run() override {
    check(xnn_invoke_runtime(runtime_.get()));
    if (!softmax_matrix_.empty()) restore_nans();
  }

 private:
  // XNNPACK's clamp turns the NaNs of a wholly masked row into minus infinity, which a network's guard would miss.
  void restore_nans() const {
    const Index length = softmax_matrix_[1];
    for (Index row = 0; row < softmax_matrix_[0]; ++row) {
      float* const shares = binding_.output.floats() + row * length;
      if (*shares < 0) std::fill_n(shares, length, NAN);
    }
  }

  void on_bind() override {
    std::vector<xnn_external_value> values;
    for (const Buffer& input : binding_.inputs)
      values.push_back({static_cast<std::uint32_t>(values.size()), input.data});
    values.push_back({static_cast<std::uint32_t>(values.size()), binding_.output.data});
    check(xnn_setup_runtime(runtime_.get(), values.size(), values.data()));
  }

  std::unique_ptr<xnn_runtime, decltype(&xnn_delete_runtime)> runtime_{nullptr, xnn_delete_runtime};
  Shape softmax_matrix_;  // empty for any other operator
};

// On Arm its kernels add two products in 16 bits, unless they use dot products. Two of -128 by -128 do not fit.
bool may_overflow([[maybe_unused]] const Problem& problem, [[maybe_unused]] const Parameters& parameters) {
#if defined(__aarch64__)
  if (uses_gemm(problem) && has_neon_dot_products()) return false;
  return std::ranges::count(stored_bytes(*parameters.weights, parameters.quantization->as_signed(), 0), INT8_MIN) > 0;
#else
  return false;
#endif
}

bool has_int8_node(const Problem& problem, const Parameters& parameters) {
  if (std::holds_alternative<Pool>(problem.op) && problem.has_one_encoding()) return true;
  return is_integer(problem, parameters) && problem.output_encoding().is_quantized() &&
         (!parameters.weights || (has_symmetric_weights(parameters) && !may_overflow(problem, parameters)));
}

KernelPtr prepare(const Request& request) {
  const Problem& problem = request.problem;
  if (problem.precision == Precision::f16) return prepare_half(request);
  if (problem.precision == Precision::int8 && !has_int8_node(problem, request.parameters)) decline_operator(problem);
  return std::make_unique<RuntimeKernel>(request);
}

}  // namespace

Provider provider() {
  return {
      "xnnpack", RIDGE_XNNPACK_VERSION, prepare, {Precision::f32, Precision::f16, Precision::int8}, make_pthreadpool};
}

}  // namespace ridge::xnnpack
