#pragma once

#include <memory>

#include "formats/caffe2/schema.pb.h"
#include "models/core/model.h"

namespace ridge::caffe2 {

struct NetFile {
  Path path;
  std::shared_ptr<const schema::Net> net;
  std::map<const schema::Operator*, std::string> unknown_fields;  // one for each operator that has any
};

// All the files of one model.
struct ModelFiles {
  NetFile predict;
  std::optional<NetFile> init;
  std::map<std::string, Shape> input_shapes;  // from value_info.json
};

// `file` is either of the nets.
ModelFiles read_files(const Path& file, const ModelOptions& options);

// The name under which the init_net of a predict_net is looked for first.
Path init_net_name(const Path& predict_net);

inline constexpr std::string_view kValueInfo = "value_info.json";
std::string value_info_text(const std::map<std::string, Shape>& input_shapes);

// The names that the model's other files may have.
std::vector<std::string> companions(const Path& file);

}  // namespace ridge::caffe2
