#pragma once

#include <cstdint>

#include "models/formats/channels_last/layer.h"
#include "models/formats/common/format.h"

namespace ridge::channels_last {

// A graph lowered to the operators that TensorFlow and TFLite share, ready for either writer to serialise. It follows
// the conventions that their readers give to Layer, so filters are OHWI, and a bias and a `fused_activation` belong to
// the step before them.
struct LoweredModel {
  using TensorId = std::size_t;
  static constexpr TensorId kAbsent = SIZE_MAX;  // for an optional input

  struct Tensor {
    std::string name;
    Shape shape;
    DataType type = DataType::f32;  // a quantised real number is f32 here
    std::optional<Constant> constant;
    // Of an int8 value, or of weights that multiply one. Those of weights go along `channel_axis`.
    std::optional<Quantization> quantization;
    std::size_t channel_axis = 0;
    bool is_variable = false;  // the state of a recurrent step, which starts as zeros and outlives a run
  };
  struct Step {
    std::string op;  // TensorFlow's name for it
    std::vector<TensorId> inputs;
    std::vector<TensorId> outputs;
    Settings settings;

    TensorId output() const { return outputs[0]; }
  };

  std::vector<Tensor> tensors;
  std::vector<Step> steps;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  // The inputs and outputs that stay quantised, each with the type that it is to have: i8 or u8.
  std::map<TensorId, DataType> quantized_ports;
  // Whether a layer with int8 weights and a real input quantises that input in each run.
  bool has_dynamic_range = false;
  Written ports;
};

// A constant's elements in its own type, as both formats store them.
std::string packed_bytes(const Constant& constant);

enum class Target { tensorflow, tflite };

// Images become channels-last at the ports too, and are transposed only where the graph's meaning needs it.
LoweredModel lower_model(const Graph& graph, Target target);

}  // namespace ridge::channels_last
