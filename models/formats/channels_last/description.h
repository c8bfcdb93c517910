#pragma once

#include "models/formats/channels_last/layer.h"
#include "models/formats/common/scope.h"

namespace ridge::channels_last {

struct LayerRecord {
  LayerLinks links;  // with the type as the file names it
  std::string op;    // TensorFlow's name for it
  Settings settings;
  Shape results;  // which of the operator's results each output is; empty where they are all there, in order
};

// An input, a constant, or what a file says of a tensor that a layer makes.
struct TensorRecord {
  std::optional<Shape> shape;        // for an input, 0 is a dynamic dimension
  std::function<Constant()> values;  // of a constant; it may throw InputError
  std::optional<Quantization> quantization;
  DataType type = DataType::f32;  // as it is stored, and f32 for a type that Ridge does not have

  // The type that an operator is to give it: a quantised tensor stands for real numbers.
  DataType result_type() const { return quantization ? DataType::f32 : type; }
  // See Port::type.
  DataType port_type() const { return stored_size(type) == 1 ? type : result_type(); }
};

// A model as either reader describes it, in the operators that TensorFlow and TFLite share.
struct Description {
  std::vector<LayerRecord> layers;
  std::map<std::string, TensorRecord> tensors;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

// Throws InputError with the layer and the cause.
Model assemble(Description description, const ModelOptions& options);

// TensorFlow writes a dilated convolution as a plain one between SpaceToBatchND and BatchToSpaceND. The last of the
// three becomes the dilated one, and the others are no longer needed.
void restore_dilations(Description& description);

// Weights reach a branch through a Switch, and the body of a loop through an Enter. These become identities, so that a
// network can be cut out of the control flow around it.
void bypass_weight_gates(Description& description);

// What the layers downstream of an input imply about its layout and its channels.
struct InputUse {
  bool channels_last = true;
  Index channels = 0;  // that the first convolution takes, if it is known
};

std::map<std::string, InputUse> find_input_uses(const Description& description);

}  // namespace ridge::channels_last
