#include "kernels/providers/acl/provider.h"

#include "kernels/providers/acl/function.h"
#include "support/error.h"

namespace ridge::acl {
namespace {

Layer::Sizes image_sizes(const Shape& shape) {
  const auto size = [&](int axis) { return static_cast<std::size_t>(shape[axis]); };
  return {size(1), size(3), size(2), size(0)};
}

Layer::Sizes row_sizes(const Shape& shape) {
  return image_sizes({1, shape.back(), 1, element_count(shape) / shape.back()});
}

Layer::Axis axis_of(const Slide& slide) {
  const auto as_unsigned = [](Index value) { return static_cast<unsigned>(value); };
  return {as_unsigned(slide.kernel), as_unsigned(slide.stride), as_unsigned(slide.dilation),
          as_unsigned(slide.pad_before), as_unsigned(slide.pad_after)};
}

void set_window(Layer& layer, const Window& window) {
  layer.down = axis_of(window[0]);
  layer.across = axis_of(window[1]);
}

void set_activation(Layer& layer, const Activation& activation, const Problem& problem) {
  switch (activation.kind) {
    case Activation::none: layer.last = Layer::none; break;
    case Activation::clamp: layer.last = Layer::clamp; break;
    case Activation::leaky: layer.last = Layer::leaky; break;
    case Activation::sigmoid: layer.last = Layer::sigmoid; break;
    case Activation::tanh: layer.last = Layer::tanh; break;
    default:
      if (activation != Activation{Activation::hard_swish, 1.0F / 6, 0.5F}) decline_operator(problem);
      layer.last = Layer::hard_swish;
  }
  layer.a = activation.a;
  layer.b = activation.b;
}

// Each of these returns whether the library has the operator.
bool describe(const Conv& conv, const Request& request, Layer& layer) {
  const Constant& weights = request.parameters.weights.value();
  // The library's depth multiplier is wrong for some windows.
  const bool depthwise = conv.groups > 1 && conv.is_depthwise(request.problem.inputs[0]);
  layer.groups = depthwise ? 1 : conv.groups;
  layer.kind = depthwise ? Layer::depthwise : Layer::convolution;
  layer.weights = (depthwise ? weights.transposed() : weights.channels_last()).values();
  layer.bias = request.parameters.bias_values();
  set_window(layer, conv.window);
  return true;
}

bool describe(const Gemm& /*gemm*/, const Request& request, Layer& layer) {
  layer.kind = Layer::dense;
  layer.weights = request.parameters.weights.value().values();
  layer.bias = request.parameters.bias_values();
  return true;
}

bool describe(const Pool& pool, const Request& /*request*/, Layer& layer) {
  layer.kind = pool.kind == Pool::max ? Layer::max_pool : Layer::average_pool;
  layer.counts_padding = pool.kind == Pool::average && pool.count_padding;
  set_window(layer, pool.window);
  const bool overhangs = pool.overhang[0] + pool.overhang[1] > 0;
  return layer.down.dilation == 1 && layer.across.dilation == 1 && !(layer.counts_padding && overhangs);
}

bool describe(const Binary& binary, const Request& request, Layer& layer) {
  layer.kind = Layer::addition;
  return binary.kind == Binary::add && request.problem.inputs[0] == request.problem.inputs[1];
}

bool describe(const Activation& activation, const Request& request, Layer& layer) {
  layer.kind = Layer::activation;
  set_activation(layer, activation, request.problem);
  return activation.kind != Activation::none;
}

bool describe(const Softmax& softmax, const Request& request, Layer& layer) {
  layer.kind = Layer::softmax;
  return softmax.axis + 1 == std::ssize(request.problem.output);
}

template <class Other>
bool describe(const Other& /*op*/, const Request& /*request*/, Layer& /*layer*/) {
  return false;
}

// The library has no groups, so each is a function of its own, as in its graph interface.
Layer group_of(const Layer& whole, std::size_t group) {
  const auto share = [&](const std::vector<float>& values) {
    const std::span part =
        std::span(values).subspan(values.size() / whole.groups * group, values.size() / whole.groups);
    return std::vector(part.begin(), part.end());
  };
  Layer layer = whole;
  layer.input[0] /= whole.groups;
  layer.output[0] /= whole.groups;
  layer.weights = share(whole.weights);
  layer.bias = share(whole.bias);
  return layer;
}

class LibraryKernel : public Kernel {
 public:
  LibraryKernel(const Layer& layer, const Problem& problem, Layout layout)
      : group_inputs_(layer.input[0] / layer.groups), group_outputs_(layer.output[0] / layer.groups) {
    for (std::size_t group = 0; group < layer.groups; ++group)
      functions_.push_back(make_function(group_of(layer, group)));
    traits_ = uniform_traits(functions_[0]->algorithm(), problem, layout);
    if (functions_[0]->copies()) traits_.remark = "with copies for its padding or for groups";
  }

  void run() override {
    for (const auto& function : functions_) function->run();
  }

 private:
  void on_bind() override {
    for (std::size_t group = 0; group < functions_.size(); ++group) {
      std::vector inputs = {binding_.inputs[0].floats() + group * group_inputs_};
      if (binding_.inputs.size() > 1) inputs.push_back(binding_.inputs[1].floats() + group * group_outputs_);
      functions_[group]->bind(inputs, binding_.output.floats() + group * group_outputs_);
    }
  }

  std::size_t group_inputs_;
  std::size_t group_outputs_;
  std::vector<std::unique_ptr<Function>> functions_;
};

KernelPtr prepare(const Request& request) {
  const Problem& problem = request.problem;
  Layer layer{.residual = problem.basic_epilogue().residual, .threads = static_cast<unsigned>(request.threads.count())};
  set_activation(layer, problem.basic_epilogue().activation, problem);
  if (!std::visit([&](const auto& op) { return describe(op, request, layer); }, problem.op)) decline_operator(problem);
  const bool image = problem.output.size() == 4 && layer.kind != Layer::dense && layer.kind != Layer::softmax;
  layer.input = (image ? image_sizes : row_sizes)(problem.inputs[0]);
  layer.output = (image ? image_sizes : row_sizes)(problem.output);
  const FlushedDenormals flushed;  // for the threads that it starts
  try {
    return std::make_unique<LibraryKernel>(layer, problem, image ? Layout::channels_last : Layout::channels_first);
  } catch (const std::runtime_error& refusal) {
    fail<Unsupported>("the Arm Compute Library refuses {}: {}", problem.text(), refusal.what());
  }
}

}  // namespace

Provider provider() { return {"acl", library_version(), prepare}; }

}  // namespace ridge::acl
