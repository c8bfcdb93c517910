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
  return tensor.constant && tensor.quantization && !has_symmetric_weights({.quantization = tensor.quantization});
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
      if (step.op == "Identity" && is_quantized(step.output())) {
        model_.steps.push_back({"Quantize", step.inputs, step.outputs});
      } else if (has_integer_kernel(step)) {
        add_integer_step(std::move(step));
      } else {
        add_real_step(std::move(step));
      }
    }
    for (TensorId& input : model_.inputs) {
      if (model_.quantized_ports.contains(input)) replace_port(input, quantized_port(input, true));
    }
    for (TensorId& output : model_.outputs) {
      replace_port(output, model_.quantized_ports.contains(output) ? quantized_port(output, false) : as_real(output));
    }
    return std::move(model_);
  }

 private:
  bool is_quantized(TensorId tensor) const { return model_.tensors[tensor].quantization.has_value(); }

  void replace_port(TensorId& port, TensorId other) {
    std::swap(model_.tensors[port].name, model_.tensors[other].name);
    port = other;
  }

  // The tensor that holds a port's values in the port's own type. Only a Quantize changes between int8 and uint8.
  TensorId quantized_port(TensorId tensor, bool is_input) {
    const bool is_unsigned = model_.quantized_ports.at(tensor) == DataType::u8;
    if (is_unsigned == unsigned_) return tensor;
    const bool takes_either_type = std::ranges::all_of(model_.steps, [&](const LoweredModel::Step& step) {
      return step.op == "Quantize" || step.op == "Dequantize" ||
             std::ranges::count(step.inputs, tensor) + std::ranges::count(step.outputs, tensor) == 0;
    });
    const Quantization stored = model_.tensors[tensor].quantization.value();
    const TensorId port = takes_either_type ? tensor : add_real_twin(tensor);
    model_.tensors[port].quantization = is_unsigned ? stored.as_unsigned() : stored.as_signed();
    if (port == tensor) return port;
    if (is_input) {
      model_.steps.insert(model_.steps.begin(), {"Quantize", {port}, {tensor}});
    } else {
      model_.steps.push_back({"Quantize", {tensor}, {port}});
    }
    return port;
  }

  static bool is_weighted_layer(const LoweredModel::Step& step) {
    return step.op == "Conv2D" || step.op == "DepthwiseConv2dNative" || step.op == "FullyConnected";
  }

  bool has_integer_kernel(const LoweredModel::Step& step) const {
    static const std::set<std::string> rescaling = {"Add", "Mean", "Mul", "Relu", "Relu6", "Sub"};
    static const std::set<std::string> keeping_scale = {
        "AvgPool", "ConcatV2",     "DepthToSpace", "Gather", "MaxPool", "Pad", "Reshape", "ResizeNearestNeighbor",
        "Slice",   "StridedSlice", "Transpose"};
    if (!is_quantized(step.output())) return false;
    if (is_weighted_layer(step)) return is_quantized(step.inputs[0]) && is_quantized(step.inputs[1]);
    const std::optional<Quantization>& result = model_.tensors[step.output()].quantization;
    if (step.op == "Softmax") {
      const Quantization shares{{1.0F / 256}, {INT8_MIN}};  // the only one that its kernels give
      return is_quantized(step.inputs[0]) && result == (unsigned_ ? shares.as_unsigned() : shares);
    }
    if (!rescaling.contains(step.op) && !keeping_scale.contains(step.op)) return false;
    return std::ranges::all_of(step.inputs, [&](TensorId input) {
      const LoweredModel::Tensor& tensor = model_.tensors[input];
      if (is_integral(tensor.type)) return true;
      return rescaling.contains(step.op) ? is_quantized(input) : tensor.quantization == result;
    });
  }

  void add_integer_step(LoweredModel::Step step) {
    if (is_weighted_layer(step)) {
      const LoweredModel::Tensor& weights = model_.tensors[step.inputs[1]];
      LoweredModel::Tensor& bias = model_.tensors[step.inputs[2]];
      IntegerBias quantized({weights.constant, bias.constant, weights.quantization},
                            model_.tensors[step.inputs[0]].quantization.value().scales[0]);
      quantized.scales.resize(weights.quantization.value().scales.size());
      const Shape steps(quantized.steps.begin(), quantized.steps.end());
      bias = {bias.name, bias.shape, DataType::i32, Constant(Tensor::of_integers(bias.shape, DataType::i32, steps)),
              Quantization{quantized.scales, Shape(quantized.scales.size())}};
    }
    model_.steps.push_back(std::move(step));
  }

  void add_real_step(LoweredModel::Step step) {
    const bool keeps_weights =
        model_.has_dynamic_range && !unsigned_ && (step.op == "Conv2D" || step.op == "FullyConnected");
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i] != LoweredModel::kAbsent && !(i == 1 && keeps_weights))
        step.inputs[i] = as_real(step.inputs[i]);
    }
    const TensorId stored = step.output();
    if (is_quantized(stored)) step.outputs[0] = add_real_twin(stored);
    model_.steps.push_back(step);
    if (step.output() != stored) model_.steps.push_back({"Quantize", {step.output()}, {stored}});
  }

  TensorId as_real(TensorId tensor) {
    if (model_.tensors[tensor].constant) model_.tensors[tensor].quantization.reset();
    if (!is_quantized(tensor)) return tensor;
    if (!reals_.contains(tensor))
      model_.steps.push_back({"Dequantize", {tensor}, {reals_[tensor] = add_real_twin(tensor)}});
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
