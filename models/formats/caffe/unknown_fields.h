#pragma once

#include <string>
#include <vector>

#include "support/io/files.h"

namespace google::protobuf {
class Message;
}

// Ridge's schemas of Caffe and Caffe2 declare the fields that are used, and reserve those that are harmless. Any other
// is unknown, and may be something that a fork has added to change the result.
namespace ridge::caffe {

// An unknown field is named as "convolution_param.hole", or in a binary file as "convolution_param.#20".
struct FieldSurvey {
  struct Layer {
    int line = 0;         // 0 in a binary file
    std::string unknown;  // the first, if there is any
  };
  std::vector<Layer> layers;
  std::string unknown;  // the first outside the layers
};

// `net` was read from `file`, and has its layers in the repeated field `layer_field`.
FieldSurvey survey_fields(const Path& file, const google::protobuf::Message& net, const std::string& layer_field);

}  // namespace ridge::caffe
