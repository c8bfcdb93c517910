#pragma once

#include "models/formats/caffe2/files.h"
#include "models/formats/common/scope.h"

namespace ridge::caffe2 {

struct Input {
  std::string name;
  Shape declared;  // with 0 for what no file gives
  bool channels_last = false;
};

// An operator, and its file.
struct Step {
  const NetFile* file;
  const schema::Operator* message;
};

// Both nets as one list: the inputs, then what init_net does, then what predict_net does.
struct Program {
  std::vector<Input> inputs;
  std::vector<Step> steps;
  std::vector<LayerLinks> links;  // of the inputs, and then of the steps
  std::vector<std::string> outputs;
  std::set<std::string> missing;  // read, and neither made nor an input
};

// Caffe2 lists weights and inputs alike, and often fills its input with a dummy, so this tells them apart by their use.
Program link_nets(const ModelFiles& files, const InputSizes& sizes);

}  // namespace ridge::caffe2
