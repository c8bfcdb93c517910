#include "models/formats/caffe/network.h"

#include <algorithm>

#include "graphs/ir/builder.h"
#include "models/formats/caffe/unknown_fields.h"
#include "models/formats/common/format.h"
#include "models/formats/common/protobuf.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::caffe {
namespace {

namespace pb = google::protobuf;

// The oldest data layers prepare their images by settings of their own.
template <class Source>
void move_to_transform(const Source& source, schema::Layer& layer) {
  if (source.has_scale()) layer.mutable_transform_param()->set_scale(source.scale());
  if (source.has_mean_file()) layer.mutable_transform_param()->set_mean_file(source.mean_file());
  if (source.has_crop_size()) layer.mutable_transform_param()->set_crop_size(source.crop_size());
}

schema::Layer upgraded(schema::OldLayer& old) {
  if (old.has_layer()) fail("it has Caffe's first syntax, of 2013; convert it with Caffe's upgrade_net_proto tools");
  schema::Layer layer;
  layer.set_name(old.name());
  layer.set_type(schema::OldLayer::Type_Name(old.type()));
  layer.mutable_bottom()->Swap(old.mutable_bottom());
  layer.mutable_top()->Swap(old.mutable_top());
  layer.mutable_blobs()->Swap(old.mutable_blobs());
  layer.mutable_include()->Swap(old.mutable_include());
  layer.mutable_exclude()->Swap(old.mutable_exclude());
  std::vector<const pb::FieldDescriptor*> fields;
  schema::OldLayer::GetReflection()->ListFields(old, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    if (!field->name().ends_with("_param")) continue;
    schema::Layer::GetReflection()
        ->MutableMessage(&layer, schema::Layer::descriptor()->FindFieldByName(field->name()))
        ->CopyFrom(schema::OldLayer::GetReflection()->GetMessage(old, field));
  }
  move_to_transform(old.data_param(), layer);
  move_to_transform(old.image_data_param(), layer);
  move_to_transform(old.window_data_param(), layer);
  return layer;
}

schema::Layer input_layer(const schema::Net& net, int index) {
  constexpr int kRank = 4;
  schema::Layer layer;
  layer.set_name(net.input(index));
  layer.set_type("Input");
  layer.add_top(net.input(index));
  if (net.input_shape_size() == net.input_size()) {
    *layer.mutable_input_param()->add_shape() = net.input_shape(index);
  } else if (net.input_dim_size() == Index{kRank} * net.input_size()) {
    schema::Dims& shape = *layer.mutable_input_param()->add_shape();
    for (int axis = 0; axis < kRank; ++axis) shape.add_dim(net.input_dim(index * kRank + axis));
  } else if (net.input_shape_size() + net.input_dim_size() > 0) {
    fail("each input needs one input_shape, or four input_dim");
  }
  return layer;
}

Network parse(const Path& path) {
  schema::Net net;
  read_message(path, net, "a Caffe network");
  if (net.layer().empty() && net.layers().empty()) fail("it has no layers, so it is not a Caffe network");
  if (!net.layer().empty() && !net.layers().empty()) fail("it has both 'layer' and the older 'layers'");
  if (Index{net.layer_size()} + net.layers_size() + net.input_size() > kMaxLayers) {
    fail("the network passes the limit of {} layers", kMaxLayers);
  }
  const FieldSurvey survey = survey_fields(path, net, net.layers().empty() ? "layer" : "layers");
  Network network{
      path, is_text_file(path), {}, {net.state().stage().begin(), net.state().stage().end()}, survey.unknown};
  const auto add = [&](schema::Layer layer) {
    const auto& [line, unknown] = survey.layers[network.layers.size()];
    network.layers.push_back({std::move(layer), line, unknown});
  };
  for (schema::Layer& layer : *net.mutable_layer()) add(std::move(layer));
  for (schema::OldLayer& layer : *net.mutable_layers()) add(upgraded(layer));
  for (int i = net.input_size(); i-- > 0;) network.layers.push_front({input_layer(net, i)});
  return network;
}

bool is_in_test_phase(const schema::Layer& layer, const std::set<std::string>& stages) {
  const auto is_stage = [&](const std::string& stage) { return stages.contains(stage); };
  const auto holds = [&](const schema::Rule& rule) {
    return (!rule.has_phase() || rule.phase() == schema::Rule::TEST) && rule.min_level() <= 0 &&
           rule.max_level() >= 0 && std::ranges::all_of(rule.stage(), is_stage) &&
           std::ranges::none_of(rule.not_stage(), is_stage);
  };
  return layer.include().empty() ? std::ranges::none_of(layer.exclude(), holds)
                                 : std::ranges::any_of(layer.include(), holds);
}

}  // namespace

std::string Network::place(const FileLayer& layer) const {
  return fmt::format("{}{}: layer '{}'", path.string(), layer.line > 0 ? fmt::format(":{}", layer.line) : "",
                     printable(layer.message.name()));
}

bool is_text_file(const Path& path) { return looks_like_text(read_head(path, kHeadBytes)); }

std::shared_ptr<const Network> read_network(const Path& path) {
  return std::make_shared<const Network>(within(path.string(), [&] { return parse(path); }));
}

std::string plain_type(std::string_view type) {
  std::string plain = lower_case(type);
  std::erase(plain, '_');
  return plain;
}

bool reads_data_set(std::string_view type) {
  static const std::set<std::string> types = {"data", "imagedata", "memorydata", "windowdata", "annotateddata"};
  return types.contains(plain_type(type));
}

Deployed deploy(const Network& network) {
  Deployed deployed;
  std::set<std::string> labels;  // and all that follows from them
  for (const FileLayer& layer : network.layers) {
    const schema::Layer& message = layer.message;
    if (!is_in_test_phase(message, network.stages)) continue;
    LayerLinks links{message.type(),
                     message.name(),
                     {message.bottom().begin(), message.bottom().end()},
                     {message.top().begin(), message.top().end()}};
    const std::string type = plain_type(links.type);
    if (type.ends_with("loss") || type == "accuracy" ||
        std::ranges::any_of(links.inputs, [&](const std::string& name) { return labels.contains(name); })) {
      labels.insert(links.outputs.begin(), links.outputs.end());
      deployed.notes = {"the layers that compare results with labels are left out"};
      continue;
    }
    if (reads_data_set(type) && !links.outputs.empty()) {
      labels.insert(links.outputs.begin() + 1, links.outputs.end());
      links.outputs.resize(1);
    }
    deployed.layers.push_back(&layer);
    deployed.links.push_back(std::move(links));
  }
  return deployed;
}

}  // namespace ridge::caffe
