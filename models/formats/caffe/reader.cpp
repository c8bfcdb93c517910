#include "models/formats/caffe/reader.h"

#include <algorithm>

#include "models/core/input_sizes.h"
#include "models/formats/caffe/blobs.h"
#include "models/formats/caffe/inputs.h"
#include "models/formats/caffe/layers.h"
#include "models/formats/caffe/writer.h"
#include "models/formats/common/protobuf.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::caffe {
namespace {

constexpr std::string_view kStructureExtension = ".prototxt";
constexpr std::string_view kWeightsExtension = ".caffemodel";

class Reader {
 public:
  Reader(const Network& network, const Deployed& deployed, const Scope& scope, const Weights& weights,
         const InputSizes& sizes)
      : network_(network),
        deployed_(deployed),
        scope_(scope),
        weights_(weights),
        sizes_(sizes),
        blobs_(builder_, deployed.links, scope, sizes) {}

  void add(std::size_t index) {
    const FileLayer& layer = *deployed_.layers[index];
    const LayerLinks& links = deployed_.links[index];
    builder_.start_layer(links.name);
    if (!layer.unknown_setting.empty()) fail("its setting {} is not supported", layer.unknown_setting);
    if (layer_role(links.type) == LayerRole::input) return add_inputs(layer.message, links.outputs);
    Layer context{builder_, weights_, layer.message, network_.is_text};
    for (const std::string& name : links.inputs) context.inputs.push_back(blob(name, index));
    if (!context.inputs.empty()) context.batch = {declared_batch_, builder_.graph().batch()};
    const Outputs outputs = add_layer(context);
    if (outputs.size() != links.outputs.size()) {
      fail("it makes {} tops, and names {}", outputs.size(), links.outputs.size());
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) blobs_.write(links.outputs[i], outputs[i]);
  }

  Graph finish() {
    for (const std::string& name : scope_.outputs) builder_.output(name, blob(name, deployed_.links.size()));
    return builder_.finish();
  }

 private:
  void add_inputs(const schema::Layer& layer, const std::vector<std::string>& names) {
    for (int i = 0; i < std::ssize(names); ++i) {
      if (!scope_.keeps_input(names[i])) continue;
      const Shape declared = declared_shape(layer, i);
      if (declared.empty()) fail("the shape of '{}' is empty", names[i]);
      if (builder_.graph().inputs.empty()) declared_batch_ = std::max(declared[0], Index{1});
      ValueId x = builder_.input(names[i], sizes_.resolve(names[i], declared));
      if (reads_data_set(layer.type()))
        x = transformed(builder_, x, layer.transform_param(), network_.path, weights_.are_trained());
      blobs_.write(names[i], x);
    }
  }

  ValueId blob(const std::string& name, std::size_t reader) const {
    const std::optional<ValueId> value = blobs_.find(name, reader);
    if (!value) fail("no layer makes the blob '{}'", printable(name));
    return *value;
  }

  const Network& network_;
  const Deployed& deployed_;
  const Scope& scope_;
  const Weights& weights_;
  InputResolver sizes_;
  Builder builder_;
  Blobs blobs_;
  Index declared_batch_ = 1;
};

Model build(const Network& network, const Weights& weights, const ModelOptions& options) {
  const Deployed deployed = deploy(network);
  const std::string path = network.path.string();
  if (!network.unknown_setting.empty()) fail("{}: its setting {} is not supported", path, network.unknown_setting);
  const auto is_input = [](const LayerLinks& layer) { return layer_role(layer.type) == LayerRole::input; };
  if (!network.is_text && std::ranges::none_of(deployed.links, is_input)) {
    fail("{}: it declares no input; give the network's .prototxt, with this file as --weights", path);
  }
  const Scope scope =
      within(path, [&] { return find_scope(deployed.links, unread_tensors(deployed.links), layer_role, options); });
  Reader reader(network, deployed, scope, weights, options.sizes);
  for (const std::size_t i : scope.order) within(network.place(*deployed.layers[i]), [&] { reader.add(i); });
  Model model{
      .graph = within(path, [&] { return reader.finish(); }), .trained = weights.are_trained(), .notes = scope.notes};
  model.notes.insert(model.notes.end(), deployed.notes.begin(), deployed.notes.end());
  return model;
}

std::vector<std::string> companions(const Path& file) {
  if (lower_case(file.extension().string()) == kWeightsExtension)
    return {file.stem().string() + std::string(kStructureExtension)};
  std::vector<std::string> means;
  const std::shared_ptr<const Network> network = read_network(file);
  const Deployed deployed = deploy(*network);
  for (const FileLayer* layer : deployed.layers) {
    const std::string name = mean_file_name(layer->message.transform_param());
    if (!name.empty()) means.push_back(name);
  }
  return means;
}

Model read(const Path& file, const ModelOptions& options) {
  // The layers of a .caffemodel are those that trained it, so a .prototxt beside it says better what to run.
  const std::optional<Path> beside =
      is_text_file(file) ? std::nullopt : find_beside(file, file.stem().string() + std::string(kStructureExtension));
  const std::shared_ptr<const Network> network = read_network(beside.value_or(file));
  const std::optional<Path> weights =
      beside ? options.weights.value_or(file) : find_weights(file, kWeightsExtension, options);
  const Weights stored(weights ? read_network(*weights) : network);
  Model model = build(*network, weights || stored.are_trained() ? stored : Weights(nullptr), options);
  model.structure_file = beside.value_or(file);
  model.weights_file = weights.value_or("");
  return model;
}

// A layer has its name and type in fields 1 and 2; an old one has its name in 4, and a number for its type in 5.
bool is_layer(const WireField& field) {
  const std::vector<WireField> inner = peek_fields(field.bytes.value_or(""));
  const auto has = [&](int number, bool is_string) {
    return std::ranges::any_of(
        inner, [&](const WireField& one) { return one.number == number && one.bytes.has_value() == is_string; });
  };
  if (field.number == schema::Net::kLayerFieldNumber) return has(1, true) && has(2, true);
  return field.number == schema::Net::kLayersFieldNumber && has(4, true) && has(5, false);
}

bool recognises(std::string_view head) {
  if (!looks_like_text(head)) return std::ranges::any_of(peek_fields(head), is_layer);
  return std::ranges::any_of(peek_text_fields(head),
                             [](const std::string& name) { return name == "layer.top" || name == "layers.top"; });
}

}  // namespace

Format format() {
  return {.name = "caffe",
          .extensions = {kStructureExtension, kWeightsExtension},
          .recognises = recognises,
          .read = read,
          .write = write,
          .weights_extension = kWeightsExtension,
          .companions = companions};
}

}  // namespace ridge::caffe
