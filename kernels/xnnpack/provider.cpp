#include "kernels/xnnpack/provider.h"

#include <xnnpack.h>

#include <deque>

#include "support/error.h"

namespace ridge::xnnpack {
namespace {

constexpr float kUnbounded = Activation::kUnbounded;

void check(xnn_status status) {
  if (status == xnn_status_out_of_memory) throw std::bad_alloc();
  if (status != xnn_status_success)
    fail<Unsupported>("XNNPACK refuses this problem (status {})", static_cast<int>(status));
}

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

    const Activation& activation = problem_.epilogue.activation;
    if (activation.kind > Activation::clamp) decline_operator(problem_);
    const Result last =
        activation.kind == Activation::clamp ? Result{output, activation.a, activation.b} : Result{output};
    const Result own = problem_.epilogue.residual ? Result{define(problem_.output, XNN_INVALID_VALUE_ID, 0)} : last;
    std::visit([&](const auto& op) { add(op, own); }, problem_.op);
    if (problem_.epilogue.residual) check(xnn_define_add2(get(), last.low, last.high, own.id, 1, last.id, 0));
  }

  xnn_subgraph_t get() const { return subgraph_.get(); }
  Layout layout() const { return std::holds_alternative<Gemm>(problem_.op) ? Layout::planar : Layout::channels_last; }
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

  std::uint32_t define(const Shape& shape, std::uint32_t id, std::uint32_t flags) const {
    if (layout() == Layout::planar) {
      return define_value({element_count(shape) / shape.back(), shape.back()}, nullptr, id, flags);
    }
    if (shape.size() != 4) decline_operator(problem_);
    return define_value(channels_last(shape), nullptr, id, flags);
  }

  std::uint32_t define(const Constant& constant) {
    return define_value(constant.shape(), constants_.emplace_back(constant.values()).data(), XNN_INVALID_VALUE_ID, 0);
  }

  std::uint32_t define_bias() {
    const Parameters& parameters = request_.parameters;
    return define(parameters.bias.value_or(Constant::filled({parameters.weights.value().shape()[0]}, 0)));
  }

  void add(const Conv& conv, Result result) {
    const auto& [y, x] = conv.window;
    const Constant& weights = request_.parameters.weights.value();
    const Index channels = problem_.inputs[0][1];
    if (conv.groups == channels && channels > 1) {
      algorithm_ = "depthwise_convolution_2d";
      const std::uint32_t filter = define(weights.transposed().reshaped({1, y.kernel, x.kernel, conv.channels}));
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
                                    define(weights.channels_last()), define_bias(), result.id, 0));
  }

  void add(const Gemm& /*gemm*/, Result result) {
    algorithm_ = "fully_connected";
    check(xnn_define_fully_connected(get(), result.low, result.high, 0, define(request_.parameters.weights.value()),
                                     define_bias(), result.id, 0));
  }

  void add(const Pool& pool, Result result) {
    const auto& [y, x] = pool.window;
    const Shape& input = problem_.inputs[0];
    if (pool.kind == Pool::average && pool.is_global(input)) {
      algorithm_ = "global_average_pooling_2d";
      check(xnn_define_global_average_pooling_2d(get(), result.low, result.high, 0, result.id, 0));
      return;
    }
    if (y.kernel * x.kernel == 1) fail<Unsupported>("XNNPACK has no pooling over one pixel");
    // Its max pooling reads the edge in place of the padding, which a dilated window may not otherwise touch.
    if (y.dilation * x.dilation > 1) fail<Unsupported>("XNNPACK pads dilated pooling differently");
    if (pool.divides_by_padding(input)) fail<Unsupported>("XNNPACK's averages never count padding");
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
  std::deque<std::vector<float>> constants_;  // needed until the runtime has packed them
  std::string algorithm_;
};

class RuntimeKernel : public Kernel {
 public:
  explicit RuntimeKernel(const Request& request) {
    const Subgraph subgraph(request);
    traits_ = uniform_traits(subgraph.algorithm(), request.problem, subgraph.layout());
    xnn_runtime_t runtime = nullptr;
    check(xnn_create_runtime_v2(subgraph.get(), request.threads.pool(), 0, &runtime));
    runtime_.reset(runtime);
  }

  void run() override { check(xnn_invoke_runtime(runtime_.get())); }

 private:
  void on_bind() override {
    std::vector<xnn_external_value> values;
    for (const Buffer& input : binding_.inputs)
      values.push_back({static_cast<std::uint32_t>(values.size()), input.data});
    values.push_back({static_cast<std::uint32_t>(values.size()), binding_.output.data});
    check(xnn_setup_runtime(runtime_.get(), values.size(), values.data()));
  }

  std::unique_ptr<xnn_runtime, decltype(&xnn_delete_runtime)> runtime_{nullptr, xnn_delete_runtime};
};

}  // namespace

Provider provider() {
  return {"xnnpack", RIDGE_XNNPACK_VERSION,
          [](const Request& request) { return std::make_unique<RuntimeKernel>(request); }};
}

}  // namespace ridge::xnnpack
