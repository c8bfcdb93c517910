#include "models/formats/caffe2/files.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "graphs/ir/builder.h"
#include "models/formats/caffe/unknown_fields.h"
#include "models/formats/common/format.h"
#include "models/formats/common/protobuf.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::caffe2 {
namespace {

// Nets are paired as X_predict_net and X_init_net, or by Detectron as X and X_init.
std::vector<std::string> partner_names(const Path& file, bool is_init) {
  const std::string own = is_init ? "init" : "predict";
  const std::string other = is_init ? "predict" : "init";
  const std::string stem = file.stem().string();
  const std::size_t at = lower_case(stem).rfind(own);
  std::vector<std::string> stems;
  if (at != std::string::npos) stems.push_back(std::string(stem).replace(at, own.size(), other));
  if (is_init && stem.ends_with("_init")) stems.push_back(stem.substr(0, stem.rfind('_')));
  if (at == std::string::npos && !is_init) stems.push_back(stem + "_init");
  if (at == std::string::npos) stems.push_back(other + "_net");
  std::vector<std::string> names;
  for (const std::string& one : stems) names.insert(names.end(), {one + ".pb", one + ".pbtxt"});
  return names;
}

std::optional<Path> find_partner(const Path& file, bool is_init) {
  for (const std::string& name : partner_names(file, is_init)) {
    if (std::optional<Path> found = find_beside(file, name)) return found;
  }
  return std::nullopt;
}

NetFile read_net(const Path& path) {
  check_downloaded(path);
  const auto net = std::make_shared<schema::Net>();
  std::map<const schema::Operator*, std::string> unknown_fields;
  within(path.string(), [&] {
    read_message(path, *net, "a Caffe2 network");
    if (net->op().empty()) fail("it has no operators, so it is not a Caffe2 network");
    if (net->op_size() > kMaxLayers) fail("the network passes the limit of {} layers", kMaxLayers);
    const caffe::FieldSurvey survey = caffe::survey_fields(path, *net, "op");
    if (!survey.unknown.empty()) fail("its field {} is not supported", survey.unknown);
    for (int i = 0; i < net->op_size(); ++i) {
      if (!survey.layers[i].unknown.empty()) unknown_fields[&net->op(i)] = survey.layers[i].unknown;
    }
  });
  return {path, net, unknown_fields};
}

// {"data": [1, [1, 3, 224, 224]]}, where the first number is the type.
std::map<std::string, Shape> read_value_info(const Path& path) {
  check_downloaded(path);
  const nlohmann::json root = nlohmann::json::parse(read_text(path), nullptr, false);
  if (!root.is_object()) fail("{}: it is not a JSON object", path.string());
  const auto is_size = [](const nlohmann::json& size) { return size.is_number_integer(); };
  std::map<std::string, Shape> shapes;
  for (const auto& [name, entry] : root.items()) {
    if (!entry.is_array() || entry.size() != 2 || !entry[1].is_array() || entry[1].empty() ||
        !std::all_of(entry[1].begin(), entry[1].end(), is_size)) {
      fail("{}: the entry '{}' is not a type and a shape", path.string(), name);
    }
    shapes[name] = entry[1].get<Shape>();
  }
  return shapes;
}

}  // namespace

ModelFiles read_files(const Path& file, const ModelOptions& options) {
  ModelFiles files{read_net(file)};
  if (std::ranges::all_of(files.predict.net->op(), [](const schema::Operator& op) { return op.input().empty(); })) {
    const std::optional<Path> predict = find_partner(file, true);
    if (!predict) fail("{}: it is an init_net; give its predict_net, with this file as --weights", file.string());
    files.init = std::exchange(files.predict, read_net(*predict));
  }
  if (options.weights) {
    files.init = read_net(*options.weights);
  } else if (const std::optional<Path> init = files.init ? std::nullopt : find_partner(file, false)) {
    files.init = read_net(*init);
  }
  if (const std::optional<Path> info = find_beside(file, kValueInfo)) files.input_shapes = read_value_info(*info);
  return files;
}

Path init_net_name(const Path& predict_net) { return partner_names(predict_net, false).at(0); }

std::string value_info_text(const std::map<std::string, Shape>& input_shapes) {
  nlohmann::json root;
  for (const auto& [name, shape] : input_shapes) root[name] = {1, shape};
  return root.dump() + "\n";
}

std::vector<std::string> companions(const Path& file) {
  const std::string stem = lower_case(file.stem().string());
  const bool is_init = stem.find("init") != std::string::npos && stem.find("predict") == std::string::npos;
  std::vector<std::string> names = partner_names(file, is_init);
  names.emplace_back(kValueInfo);
  return names;
}

}  // namespace ridge::caffe2
