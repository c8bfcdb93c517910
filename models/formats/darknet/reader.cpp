#include "models/formats/darknet/reader.h"

#include <algorithm>

#include "models/core/input_sizes.h"
#include "models/formats/darknet/keys.h"
#include "models/formats/darknet/layers.h"
#include "models/formats/darknet/writer.h"
#include "support/error.h"

namespace ridge::darknet {
namespace {

// Layer -1 is the input.
std::string tensor_name(Index layer) { return layer < 0 ? "input" : fmt::format("layer{}", layer); }

// A negative number counts back from layer `from`.
Index earlier_layer(Index number, Index from) {
  const Index layer = number < 0 ? from + number : number;
  if (!Range{0, from}.contains(layer)) fail("it names layer {}, which is not an earlier one", number);
  return layer;
}

LayerLinks links_of(const Section& section, Index layer) {
  LayerLinks links{operator_name(section), tensor_name(layer), {}, {tensor_name(layer)}};
  const auto listed = [&](const std::string& key) {
    if (!section.values.contains(key)) refuse_unknown_keys(section);  // it may be misspelt
    return section.integers(key);
  };
  Shape named;
  if (section.type == "route") {
    named = listed("layers");
  } else {
    links.inputs.push_back(tensor_name(layer - 1));
    if (section.type == "shortcut") named = listed("from");
    if (section.type == "sam" || section.type == "scale_channels") named = {listed("from")[0]};
  }
  for (const Index number : named) links.inputs.push_back(tensor_name(earlier_layer(number, layer)));
  return links;
}

// With 0 for what the file leaves open.
Shape declared_shape(const Section& net) {
  refuse_unknown_keys(net);
  const Shape image = {1, net.integer("channels"), net.integer("height"), net.integer("width")};
  return image[2] == 0 && net.flag("inputs") ? Shape{1, net.integer("inputs")} : image;
}

// Where a layer's weights lie.
struct Extent {
  WeightStream start;
  Index end = 0;
};

class Reader {
 public:
  Reader(Path path, std::vector<Section> sections)
      : path_(std::move(path)), net_(sections[0]), layers_(sections.begin() + 1, sections.end()) {
    for (Index i = 0; i < std::ssize(layers_); ++i) {
      links_.push_back(within(place_of(i), [&] { return links_of(layers_[i], i); }));
    }
  }

  Model read(const ModelOptions& options) const {
    const Scope scope = within(path_.string(), [&] { return find_scope(links_, outputs(), layer_role, options); });

    const std::optional<Path> weights = find_weights(path_, ".weights", options);
    const std::vector<Extent> extents =
        weights ? locate_weights(*weights, options.sizes) : std::vector<Extent>(layers_.size());
    Builder builder;
    within(net_place(), [&] { add_inputs(builder, scope, options.sizes); });
    for (const std::size_t i : scope.order) {
      within(place_of(i), [&] {
        if (i >= extents.size())
          fail("its weights lie after those of [{}], whose size is unknown", links_[extents.size()].type);
        add_within(builder, i, extents[i]);
      });
    }
    return {.graph = within(path_.string(), [&] { return finish(builder, scope); }),
            .trained = weights.has_value(),
            .notes = scope.notes,
            .weights_file = weights.value_or("")};
  }

 private:
  // The layers that no other reads, but for the cost, which only training has.
  std::vector<std::string> outputs() const {
    std::vector<LayerLinks> links = links_;
    while (links.size() > 1 && links.back().type == "cost") links.pop_back();
    return unread_tensors(links);
  }

  std::string net_place() const { return fmt::format("{}:{}", path_.string(), net_.line); }

  std::string place_of(std::size_t layer) const {
    return fmt::format("{}:{}: layer {} [{}]", path_.string(), layers_[layer].line, layer, layers_[layer].type);
  }

  static void add_input(Builder& builder, const std::string& name, const Shape& shape) {
    if (shape.size() != 2 && shape.size() != 4) fail("'{}' is {}, not an image or a vector", name, shape_text(shape));
    builder.start_layer(name);
    builder.input(name, shape);
  }

  void add_inputs(Builder& builder, const Scope& scope, const InputSizes& sizes) const {
    InputResolver resolver(sizes);
    for (const std::string& name : scope.fed) add_input(builder, name, resolver.resolve(name, Shape(4)));
    const std::string own = tensor_name(-1);
    if (scope.keeps_input(own)) add_input(builder, own, resolver.resolve(own, declared_shape(net_)));
  }

  void add(Builder& builder, std::size_t index, WeightStream& weights) const {
    const LayerLinks& links = links_[index];
    builder.start_layer(links.name);
    Layer layer{builder, layers_[index], weights};
    for (const std::string& name : links.inputs) layer.inputs.push_back(builder.graph().tensors.at(name));
    // Only the search for weights meets a detection layer, which keeps the shape of its input.
    builder.name_tensor(links.name,
                        layer_role(links.type) == LayerRole::detection ? layer.inputs[0] : add_layer(layer));
  }

  void add_within(Builder& builder, std::size_t index, const Extent& extent) const {
    WeightStream weights = extent.start;
    add(builder, index, weights);
    if (weights.position() != extent.end) fail("its trained weights are for an input of another size");
  }

  // How many weights a layer has depends on its input, so this builds the whole network at the file's own size.
  // It stops at an unsupported layer.
  std::vector<Extent> locate_weights(const Path& file, const InputSizes& sizes) const {
    Builder builder;
    within(net_place(), [&] {
      const Shape declared = declared_shape(net_);
      const bool open = std::ranges::count(declared, 0) > 0;
      add_input(builder, tensor_name(-1), open ? InputResolver(sizes).resolve(tensor_name(-1), declared) : declared);
    });
    WeightStream weights(file);
    std::vector<Extent> extents;
    for (Index i = 0; i < std::ssize(layers_); ++i) {
      if (layer_role(links_[i].type) == LayerRole::unsupported) return extents;
      within(place_of(i), [&] {
        if (layers_[i].type == "convolutional" && layers_[i].values.contains("share_index")) {
          extents.push_back(extents[earlier_layer(layers_[i].integer("share_index"), i)]);
          add_within(builder, i, extents.back());
        } else {
          extents.push_back({weights});
          add(builder, i, weights);
          extents.back().end = weights.position();
        }
      });
    }
    within(path_.string(), [&] { weights.finish(); });
    return extents;
  }

  static Graph finish(Builder& builder, const Scope& scope) {
    for (const std::string& name : scope.outputs) builder.output(name, builder.graph().tensors.at(name));
    return builder.finish();
  }

  Path path_;
  Section net_;
  std::vector<Section> layers_;
  std::vector<LayerLinks> links_;
};

Model read(const Path& path, const ModelOptions& options) { return Reader(path, read_cfg(path)).read(options); }

}  // namespace

Format format() {
  return {.name = "darknet",
          .extensions = {".cfg"},
          .recognises = starts_with_net,
          .read = read,
          .write = write,
          .weights_extension = ".weights"};
}

}  // namespace ridge::darknet
