#include "function.h"

#include <arm_compute/core/Version.h>
#include <arm_compute/runtime/NEON/NEScheduler.h>
#include <arm_compute/runtime/NEON/functions/NEActivationLayer.h>
#include <arm_compute/runtime/NEON/functions/NEArithmeticAddition.h>
#include <arm_compute/runtime/NEON/functions/NEConvolutionLayer.h>
#include <arm_compute/runtime/NEON/functions/NEDepthwiseConvolutionLayer.h>
#include <arm_compute/runtime/NEON/functions/NEFullyConnectedLayer.h>
#include <arm_compute/runtime/NEON/functions/NEPoolingLayer.h>
#include <arm_compute/runtime/NEON/functions/NESoftmaxLayer.h>
#include <arm_compute/runtime/Tensor.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace ridge::acl {
namespace {

namespace ac = arm_compute;

// A library tensor over dense memory. It uses that memory in place unless it needs padding or is one group of several.
class Operand {
 public:
  void describe(const ac::TensorShape& shape, ac::DataLayout layout, std::size_t groups = 1) {
    groups_ = groups;
    ac::TensorInfo info(shape, 1, ac::DataType::F32);
    info.set_data_layout(layout);
    tensor_.allocator()->init(info);
  }

  ac::Tensor* get() { return &tensor_; }
  ac::ITensorInfo* info() const { return tensor_.info(); }
  bool is_copied() const { return info()->has_padding() || groups_ > 1; }

  void bind(float* dense) {
    dense_ = dense;
    if (is_copied()) return tensor_.allocator()->allocate();
    tensor_.allocator()->import_memory(dense).throw_if_error();
  }

  void hold(const std::vector<float>& values) {
    if (values.empty()) return;
    tensor_.allocator()->allocate();
    for_each_line([&](float* own, std::size_t first, std::size_t count) { std::copy_n(&values[first], count, own); });
  }

  void copy_in() {
    if (dense_ == nullptr || !is_copied()) return;
    for_each_line(
        [&](float* own, std::size_t first, std::size_t count) { std::copy_n(dense_ + first * groups_, count, own); });
  }

  void copy_out() {
    if (!is_copied()) return;
    for_each_line(
        [&](float* own, std::size_t first, std::size_t count) { std::copy_n(own, count, dense_ + first * groups_); });
  }

 private:
  template <class Action>
  void for_each_line(const Action& action) {
    const ac::TensorShape& shape = info()->tensor_shape();
    for (std::size_t first = 0; first < shape.total_size(); first += shape[0]) {
      action(reinterpret_cast<float*>(tensor_.ptr_to_element(ac::index2coords(shape, static_cast<int>(first)))), first,
             shape[0]);
    }
  }

  ac::Tensor tensor_;
  float* dense_ = nullptr;
  std::size_t groups_ = 1;
};

ac::ActivationLayerInfo activation_of(const Layer& layer) {
  using Kind = ac::ActivationLayerInfo::ActivationFunction;
  switch (layer.last) {
    case Layer::clamp:
      if (layer.a != 0) return {Kind::LU_BOUNDED_RELU, layer.b, layer.a};
      return {std::isinf(layer.b) ? Kind::RELU : Kind::BOUNDED_RELU, layer.b};
    case Layer::leaky: return {Kind::LEAKY_RELU, layer.a};
    case Layer::sigmoid: return {Kind::LOGISTIC};
    case Layer::tanh: return {Kind::TANH, 1, 1};
    case Layer::hard_swish: return {Kind::HARD_SWISH};
    default: return {};
  }
}

void use_threads(unsigned count) {
  if (ac::NEScheduler::get().num_threads() != count) ac::NEScheduler::get().set_num_threads(count);
}

class Functions : public Function {
 public:
  explicit Functions(const Layer& layer) : threads_(layer.threads) {
    use_threads(threads_);
    const bool flat = layer.kind == Layer::dense || layer.kind == Layer::softmax;
    const auto describe = [&](Operand& operand, const Layer::Sizes& sizes) {
      ac::TensorShape shape(sizes[0], sizes[1], sizes[2], sizes[3]);
      // It drops trailing sizes of 1, and its depthwise kernel then misreads an image of one line.
      if (layer.kind == Layer::depthwise) shape.set_num_dimensions(sizes.size());
      operand.describe(shape, flat ? ac::DataLayout::NCHW : ac::DataLayout::NHWC, layer.groups);
    };
    describe(input_, layer.input);
    describe(output_, layer.output);
    describe(second_, layer.output);
    bias_.describe(ac::TensorShape(layer.output[0]), ac::DataLayout::NCHW);

    // Its convolutions fuse a clamp. The rest of an epilogue works in place on the output.
    const bool fuses = layer.kind <= Layer::depthwise && !layer.residual && layer.last == Layer::clamp;
    add_operator(layer, fuses ? activation_of(layer) : ac::ActivationLayerInfo());
    if (layer.residual) add_sum(output_);
    if (!fuses && layer.last != Layer::none) {
      Operand& source = layer.kind == Layer::activation ? input_ : output_;
      ac::NEActivationLayer::validate(source.info(), output_.info(), activation_of(layer)).throw_if_error();
      add<ac::NEActivationLayer>(source.get(), &source == &output_ ? nullptr : output_.get(), activation_of(layer));
    }
    weights_.hold(layer.weights);
    bias_.hold(layer.bias);
  }

  std::string algorithm() const override { return algorithm_; }
  bool copies() const override { return input_.is_copied() || second_.is_copied() || output_.is_copied(); }

  void bind(const std::vector<float*>& inputs, float* output) override {
    use_threads(threads_);
    input_.bind(inputs[0]);
    if (inputs.size() > 1) second_.bind(inputs[1]);
    output_.bind(output);
    for (const auto& function : functions_) function->prepare();
    if (!weights_.get()->is_used()) weights_.get()->allocator()->free();
  }

  void run() override {
    use_threads(threads_);
    input_.copy_in();
    second_.copy_in();
    for (const auto& function : functions_) function->run();
    output_.copy_out();
  }

 private:
  template <class Kind, class... Arguments>
  void add(const Arguments&... arguments) {
    auto function = std::make_unique<Kind>();
    function->configure(arguments...);
    functions_.push_back(std::move(function));
  }

  // The library's functions with weights all take the input, the weights, the bias and the output first.
  template <class Kind, class... Settings>
  void add_weighted(const ac::TensorShape& weights, const Settings&... settings) {
    weights_.describe(weights, input_.info()->data_layout());
    Kind::validate(input_.info(), weights_.info(), bias_.info(), output_.info(), settings...).throw_if_error();
    add<Kind>(input_.get(), weights_.get(), bias_.get(), output_.get(), settings...);
  }

  void add_sum(Operand& first) {
    constexpr ac::ConvertPolicy kPolicy = ac::ConvertPolicy::SATURATE;
    ac::NEArithmeticAddition::validate(first.info(), second_.info(), output_.info(), kPolicy).throw_if_error();
    add<ac::NEArithmeticAddition>(first.get(), second_.get(), output_.get(), kPolicy);
  }

  void add_operator(const Layer& layer, const ac::ActivationLayerInfo& fused) {
    const Layer::Axis& y = layer.down;
    const Layer::Axis& x = layer.across;
    const ac::PadStrideInfo steps(x.stride, y.stride, x.before, x.after, y.before, y.after,
                                  ac::DimensionRoundingType::FLOOR);
    const ac::Size2D dilation(x.dilation, y.dilation);
    switch (layer.kind) {
      case Layer::convolution: {
        constexpr bool kFastMath = true;  // it allows Winograd for more windows
        add_weighted<ac::NEConvolutionLayer>({layer.input[0], x.kernel, y.kernel, layer.output[0]}, steps,
                                             ac::WeightsInfo(), dilation, fused, kFastMath);
        const ac::ConvolutionMethod method = ac::NEConvolutionLayer::get_convolution_method(
            input_.info(), weights_.info(), output_.info(), steps, {}, dilation, fused, kFastMath);
        algorithm_ = std::array{"gemm", "direct", "winograd", "fft"}.at(static_cast<int>(method));
        break;
      }
      case Layer::depthwise:
        algorithm_ = "depthwise";
        add_weighted<ac::NEDepthwiseConvolutionLayer>({layer.output[0], x.kernel, y.kernel}, steps, 1U, fused,
                                                      dilation);
        break;
      case Layer::dense:
        algorithm_ = "fully_connected";
        add_weighted<ac::NEFullyConnectedLayer>({layer.input[0], layer.output[0]});
        break;
      case Layer::max_pool:
      case Layer::average_pool: {
        algorithm_ = "pooling";
        const ac::PoolingLayerInfo pool(layer.kind == Layer::max_pool ? ac::PoolingType::MAX : ac::PoolingType::AVG,
                                        ac::Size2D(x.kernel, y.kernel), ac::DataLayout::NHWC, steps,
                                        !layer.counts_padding);
        ac::NEPoolingLayer::validate(input_.info(), output_.info(), pool).throw_if_error();
        add<ac::NEPoolingLayer>(input_.get(), output_.get(), pool);
        break;
      }
      case Layer::softmax:
        algorithm_ = "softmax";
        ac::NESoftmaxLayer::validate(input_.info(), output_.info()).throw_if_error();
        add<ac::NESoftmaxLayer>(input_.get(), output_.get());
        break;
      case Layer::addition:
        algorithm_ = "addition";
        add_sum(input_);
        break;
      case Layer::activation: algorithm_ = "activation";
    }
  }

  unsigned threads_;
  Operand input_;
  Operand second_;  // a residual, or what is added
  Operand output_;
  Operand weights_;
  Operand bias_;
  std::vector<std::unique_ptr<ac::IFunction>> functions_;
  std::string algorithm_;
};

}  // namespace

std::unique_ptr<Function> make_function(const Layer& layer) { return std::make_unique<Functions>(layer); }

// The text is "arm_compute_version=v20.08 Build options: ...".
std::string library_version() {
  const std::string text = ac::build_information();
  const std::size_t start = text.find("=v") + 2;
  return text.substr(start, text.find(' ') - start);
}

}  // namespace ridge::acl
