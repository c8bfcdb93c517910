#include "models/formats/tflite/integers.h"

#include <algorithm>
#include <set>
#include <utility>

#include "kernels/core/integer.h"

namespace ridge::tflite {
namespace {

using channels_last::LoweredModel;
using TensorId = LoweredModel::TensorId;

bool has_asymmetric_weights(const LoweredModel::Tensor& tensor) {
  return tensor.floats && tensor.quantization && !has_symmetric_weights({.quantization = tensor.quantization});
}

class StepConverter {
 public:
  explicit StepConverter(LoweredModel model) : model_(std::move(model)) {
    for (const LoweredModel::Tensor& tensor : model_.tensors) {
      names_.insert(tensor.name);
      unsigned_ = unsigned_ || (has_asymmetric_weights(tensor) && tensor.quantization.value().scales.size() == 1);
    }
    for (LoweredModel::Tensor& tensor : model_.tensors) {
      std::optional<Quantization>& quantization = tensor.quantization;
      if (quantization) quantization = unsigned_ ? quantization->as_unsigned() : quantization->as_signed();
      // Only int8 has a scale for each channel, and only without zero points.
      if (quantization && quantization->scales.size() > 1 && (unsigned_ || has_asymmetric_weights(tensor)))
        quantization.reset();
    }
  }

  LoweredModel convert() {
    for (LoweredModel::Step& step : std::exchange(model_.steps, {})) {
      if (step.op == "Identity" && is_integer(step.output)) {
        model_.steps.push_back({"Quantize", step.inputs, step.output});
      } else if (has_integer_kernel(step)) {
        add_integer_step(std::move(step));
      } else {
        add_real_step(std::move(step));
      }
    }
    for (TensorId& output : model_.outputs) {
      const TensorId stored = std::exchange(output, as_real(output));
      std::swap(model_.tensors[stored].name, model_.tensors[output].name);
    }
    return std::move(model_);
  }

 private:
  bool is_integer(TensorId tensor) const { return model_.tensors[tensor].quantization.has_value(); }

  static bool is_weighted_layer(const LoweredModel::Step& step) {
    return step.op == "Conv2D" || step.op == "DepthwiseConv2dNative" || step.op == "FullyConnected";
  }

  bool has_integer_kernel(const LoweredModel::Step& step) const {
    static const std::set<std::string> rescaling = {"Add", "Mean", "Mul", "Relu", "Relu6", "Sub"};
    static const std::set<std::string> keeping_scale = {
        "AvgPool", "ConcatV2",     "DepthToSpace", "Gather", "MaxPool", "Pad", "Reshape", "ResizeNearestNeighbor",
        "Slice",   "StridedSlice", "Transpose"};
    if (!is_integer(step.output)) return false;
    if (is_weighted_layer(step)) return is_integer(step.inputs[0]) && is_integer(step.inputs[1]);
    return std::ranges::all_of(step.inputs, [&](TensorId input) {
      const LoweredModel::Tensor& tensor = model_.tensors[input];
      if (tensor.integers) return true;
      if (rescaling.contains(step.op)) return is_integer(input);
      return keeping_scale.contains(step.op) && tensor.quantization == model_.tensors[step.output].quantization;
    });
  }

  void add_integer_step(LoweredModel::Step step) {
    if (is_weighted_layer(step)) {
      const LoweredModel::Tensor& weights = model_.tensors[step.inputs[1]];
      LoweredModel::Tensor& bias = model_.tensors[step.inputs[2]];
      IntegerBias quantized({weights.floats, bias.floats, weights.quantization},
                            model_.tensors[step.inputs[0]].quantization.value().scales[0]);
      quantized.scales.resize(weights.quantization.value().scales.size());
      bias = {bias.name,
              bias.shape,
              {},
              Shape(quantized.steps.begin(), quantized.steps.end()),
              Quantization{quantized.scales, Shape(quantized.scales.size())}};
    }
    model_.steps.push_back(std::move(step));
  }

  void add_real_step(LoweredModel::Step step) {
    for (TensorId& input : step.inputs) input = as_real(input);
    const TensorId stored = step.output;
    if (is_integer(stored)) step.output = add_real_twin(stored);
    model_.steps.push_back(step);
    if (step.output != stored) model_.steps.push_back({"Quantize", {step.output}, stored});
  }

  TensorId as_real(TensorId tensor) {
    if (model_.tensors[tensor].floats) model_.tensors[tensor].quantization.reset();
    if (!is_integer(tensor)) return tensor;
    if (!reals_.contains(tensor))
      model_.steps.push_back({"Dequantize", {tensor}, reals_[tensor] = add_real_twin(tensor)});
    return reals_[tensor];
  }

  TensorId add_real_twin(TensorId tensor) {
    LoweredModel::Tensor twin{model_.tensors[tensor].name, model_.tensors[tensor].shape};
    while (!names_.insert(twin.name).second) twin.name += "_twin";
    model_.tensors.push_back(twin);
    return model_.tensors.size() - 1;
  }

  LoweredModel model_;
  bool unsigned_ = false;
  std::set<std::string> names_;
  std::map<TensorId, TensorId> reals_;
};

}  // namespace

LoweredModel with_int8_steps(LoweredModel model) { return StepConverter(std::move(model)).convert(); }

}  // namespace ridge::tflite
