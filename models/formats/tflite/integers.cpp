#include "models/formats/tflite/integers.h"

#include <algorithm>
#include <set>
#include <utility>

#include "kernels/core/integer.h"

namespace ridge::tflite {
namespace {

using channels_last::Script;
using TensorId = Script::TensorId;

bool is_lopsided(const Script::Tensor& tensor) {
  return tensor.floats && tensor.quantization && !has_symmetric_weights({.quantization = tensor.quantization});
}

class StepConverter {
 public:
  explicit StepConverter(Script script) : script_(std::move(script)) {
    for (const Script::Tensor& tensor : script_.tensors) {
      names_.insert(tensor.name);
      unsigned_ = unsigned_ || (is_lopsided(tensor) && tensor.quantization.value().scales.size() == 1);
    }
    for (Script::Tensor& tensor : script_.tensors) {
      std::optional<Quantization>& steps = tensor.quantization;
      if (steps) steps = unsigned_ ? steps->as_unsigned() : steps->as_signed();
      // Only int8 has a scale for each channel, and only without zero points.
      if (steps && steps->scales.size() > 1 && (unsigned_ || is_lopsided(tensor))) steps.reset();
    }
  }

  Script convert() {
    for (Script::Step& step : std::exchange(script_.steps, {})) {
      if (step.op == "Identity" && is_integer(step.output)) {
        script_.steps.push_back({"Quantize", step.inputs, step.output});
      } else if (has_integer_kernel(step)) {
        add_integer_step(std::move(step));
      } else {
        add_real_step(std::move(step));
      }
    }
    for (TensorId& output : script_.outputs) {
      const TensorId stored = std::exchange(output, as_real(output));
      std::swap(script_.tensors[stored].name, script_.tensors[output].name);
    }
    return std::move(script_);
  }

 private:
  bool is_integer(TensorId tensor) const { return script_.tensors[tensor].quantization.has_value(); }

  static bool is_product(const Script::Step& step) {
    return step.op == "Conv2D" || step.op == "DepthwiseConv2dNative" || step.op == "FullyConnected";
  }

  bool has_integer_kernel(const Script::Step& step) const {
    static const std::set<std::string> rescaling = {"Add", "Mean", "Mul", "Relu", "Relu6", "Sub"};
    static const std::set<std::string> keeping_scale = {
        "AvgPool", "ConcatV2",     "DepthToSpace", "Gather", "MaxPool", "Pad", "Reshape", "ResizeNearestNeighbor",
        "Slice",   "StridedSlice", "Transpose"};
    if (!is_integer(step.output)) return false;
    if (is_product(step)) return is_integer(step.inputs[0]) && is_integer(step.inputs[1]);
    return std::ranges::all_of(step.inputs, [&](TensorId input) {
      const Script::Tensor& tensor = script_.tensors[input];
      if (tensor.integers) return true;
      if (rescaling.contains(step.op)) return is_integer(input);
      return keeping_scale.contains(step.op) && tensor.quantization == script_.tensors[step.output].quantization;
    });
  }

  void add_integer_step(Script::Step step) {
    if (is_product(step)) {
      const Script::Tensor& weights = script_.tensors[step.inputs[1]];
      Script::Tensor& bias = script_.tensors[step.inputs[2]];
      IntegerBias steps({weights.floats, bias.floats, weights.quantization},
                        script_.tensors[step.inputs[0]].quantization.value().scales[0]);
      steps.scales.resize(weights.quantization.value().scales.size());
      bias = {bias.name,
              bias.shape,
              {},
              Shape(steps.steps.begin(), steps.steps.end()),
              Quantization{steps.scales, Shape(steps.scales.size())}};
    }
    script_.steps.push_back(std::move(step));
  }

  void add_real_step(Script::Step step) {
    for (TensorId& input : step.inputs) input = as_real(input);
    const TensorId stored = step.output;
    if (is_integer(stored)) step.output = add_real_twin(stored);
    script_.steps.push_back(step);
    if (step.output != stored) script_.steps.push_back({"Quantize", {step.output}, stored});
  }

  TensorId as_real(TensorId tensor) {
    if (script_.tensors[tensor].floats) script_.tensors[tensor].quantization.reset();
    if (!is_integer(tensor)) return tensor;
    if (!reals_.contains(tensor))
      script_.steps.push_back({"Dequantize", {tensor}, reals_[tensor] = add_real_twin(tensor)});
    return reals_[tensor];
  }

  TensorId add_real_twin(TensorId tensor) {
    Script::Tensor twin{script_.tensors[tensor].name, script_.tensors[tensor].shape};
    while (!names_.insert(twin.name).second) twin.name += "_twin";
    script_.tensors.push_back(twin);
    return script_.tensors.size() - 1;
  }

  Script script_;
  bool unsigned_ = false;
  std::set<std::string> names_;
  std::map<TensorId, TensorId> reals_;
};

}  // namespace

Script with_integer_steps(Script script) { return StepConverter(std::move(script)).convert(); }

}  // namespace ridge::tflite
