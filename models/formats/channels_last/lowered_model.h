#pragma once

#include "models/formats/channels_last/layer.h"
#include "models/formats/common/format.h"

namespace ridge::channels_last {

// A graph lowered to the operators that TensorFlow and TFLite share, ready for either writer to serialise. It follows
// the conventions that their readers give to Layer, so filters are OHWI, and a bias and a `fused_activation` belong to
// the step before them.
struct LoweredModel {
  using TensorId = std::size_t;

  struct Tensor {
    std::string name;
    Shape shape;
    std::optional<Constant> floats;
    std::optional<Shape> integers;
    // Of an int8 value, or of weights that multiply one. Those of weights go along `channel_axis`.
    std::optional<Quantization> quantization;
    std::size_t channel_axis = 0;
  };
  struct Step {
    std::string op;  // TensorFlow's name for it
    std::vector<TensorId> inputs;
    TensorId output;
    Settings settings;
  };

  std::vector<Tensor> tensors;
  std::vector<Step> steps;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  Written ports;
};

enum class Target { tensorflow, tflite };

// Images become channels-last at the ports too, and are transposed only where the graph's meaning needs it.
LoweredModel lower_model(const Graph& graph, Target target);

}  // namespace ridge::channels_last
