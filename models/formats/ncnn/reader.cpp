#include "models/formats/ncnn/reader.h"

#include <algorithm>

#include "models/core/input_sizes.h"
#include "models/formats/common/format.h"
#include "models/formats/ncnn/dialect.h"
#include "models/formats/ncnn/layers.h"
#include "models/formats/ncnn/writer.h"
#include "support/error.h"

namespace ridge::ncnn {
namespace {

std::string place_of(const Path& path, const ParamLayer& layer) {
  return fmt::format("{}:{}: layer '{}'", path.string(), layer.line, layer.name);
}

// Adjusts a layer before find_scope sees it, where its type alone would mislead.
void prepare(ParamLayer& layer) {
  // ncnn's benchmark graphs gather their outputs in a Noop that passes on only the first.
  if (layer.type == "Noop") layer.inputs.resize(std::min(layer.inputs.size(), layer.outputs.size()));
  const bool attends = layer.type == "SDPA" || layer.type == "MultiHeadAttention";
  if (attends && layer.settings.flag(7)) layer.type += " with a key-value cache";
}

// Walks through the weights of every layer, since those that do not run lie between those that do.
std::vector<Stored> read_weights(const Path& path, std::vector<ParamLayer>& layers, const Scope& scope,
                                 const std::optional<Path>& file) {
  const std::set<std::size_t> running(scope.order.begin(), scope.order.end());
  std::size_t needed = 0;
  for (const std::size_t i : running) needed = has_weights(layers[i].type) ? i + 1 : needed;

  WeightStream weights(file);
  std::vector<Stored> stored(layers.size());
  // A layer that Ridge does not know is taken to have no weights, which the length of the file then has to bear out.
  std::string doubt;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    ParamLayer& layer = layers[i];
    if (!file && !running.contains(i)) continue;
    if (doubt.empty() && !has_weights(layer.type) && layer_role(layer.type) == LayerRole::unsupported) {
      if (i >= needed) return stored;
      doubt = fmt::format(" (if '{}' has no weights)", layer.name);
    }
    stored[i] = within(place_of(path, layer) + doubt, [&] { return read_stored(layer.type, layer.settings, weights); });
  }
  within(path.string() + doubt, [&] { weights.finish(); });
  return stored;
}

// The blobs that reach an Embed with their bits unchanged, and so hold integers.
std::set<std::string> find_token_blobs(const std::vector<ParamLayer>& layers) {
  static const std::set<std::string> movements = {"Crop",    "ExpandDims", "Flatten", "Noop",
                                                  "Reshape", "Slice",      "Split",   "Squeeze"};
  std::set<std::string> tokens;
  const auto holds_tokens = [&](const std::string& blob) { return tokens.contains(blob); };
  for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) {
    const bool passes_tokens = movements.contains(layer->type) && std::ranges::any_of(layer->outputs, holds_tokens);
    if ((passes_tokens || layer->type == "Embed") && !layer->inputs.empty()) tokens.insert(layer->inputs[0]);
  }
  return tokens;
}

class Reader {
 public:
  Reader(const Scope& scope, const InputSizes& sizes, std::set<std::string> tokens)
      : scope_(scope), sizes_(sizes), tokens_(std::move(tokens)) {}

  void add_fed_inputs() {
    for (const std::string& name : scope_.fed) {
      builder_.start_layer(name);
      add_input(name, Shape(2));
    }
  }

  void add(ParamLayer& layer, const Stored& stored) {
    builder_.start_layer(layer.name);
    if (layer.type == "Input") {
      const Shape declared = declared_shape(layer.settings);
      for (const std::string& name : layer.outputs) {
        if (scope_.keeps_input(name))
          add_input(name, declared.empty() ? Shape(tokens_.contains(name) ? 2 : 4) : declared);
      }
    } else {
      Layer context{builder_, layer.settings, stored, {}, layer.outputs.size()};
      for (const std::string& name : layer.inputs) context.inputs.push_back(blob(name));
      name_blobs(layer.outputs, add_layer(layer.type, context));
    }
    layer.settings.refuse_unread();
  }

  Graph finish() {
    for (const std::string& name : scope_.outputs) builder_.output(name, blob(name));
    return builder_.finish();
  }

 private:
  void add_input(const std::string& name, const Shape& declared) {
    const Shape shape = sizes_.resolve(name, declared);
    if (shape.size() < 2 || shape.size() > 5)
      fail("'{}' is {}, and a blob has a batch and 1 to 4 more axes", name, shape_text(shape));
    builder_.input(name, shape, false, tokens_.contains(name) ? DataType::i32 : DataType::f32);
  }

  void name_blobs(const std::vector<std::string>& names, const std::vector<ValueId>& values) {
    if (values.size() != names.size()) fail("it makes {} blobs, and names {}", values.size(), names.size());
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (std::ranges::count(scope_.fed, names[i]) == 0) builder_.name_tensor(names[i], values[i]);
    }
  }

  ValueId blob(const std::string& name) {
    const auto& blobs = builder_.graph().tensors;
    if (!blobs.contains(name)) fail("no earlier layer makes the blob '{}'", name);
    return blobs.at(name);
  }

  const Scope& scope_;
  Builder builder_;
  InputResolver sizes_;
  std::set<std::string> tokens_;
};

bool recognises(std::string_view head) { return head.find(kMagic) < 16; }

Model read(const Path& path, const ModelOptions& options) {
  Param param = read_param(path);
  std::vector<ParamLayer>& layers = param.layers;
  for (ParamLayer& layer : layers) within(place_of(path, layer), [&] { prepare(layer); });
  const std::vector<LayerLinks> links(layers.begin(), layers.end());
  const Scope scope =
      within(path.string(), [&] { return find_scope(links, unread_tensors(links), layer_role, options); });
  const std::optional<Path> weights = find_weights(path, ".bin", options);
  const std::vector<Stored> stored = read_weights(path, layers, scope, weights);

  Reader reader(scope, options.sizes, find_token_blobs(layers));
  within(path.string(), [&] { reader.add_fed_inputs(); });
  for (const std::size_t i : scope.order) within(place_of(path, layers[i]), [&] { reader.add(layers[i], stored[i]); });
  param.notes.insert(param.notes.end(), scope.notes.begin(), scope.notes.end());
  return {.graph = within(path.string(), [&] { return reader.finish(); }),
          .trained = weights.has_value(),
          .notes = param.notes,
          .weights_file = weights.value_or("")};
}

}  // namespace

Format format() {
  return {.name = "ncnn",
          .extensions = {".param"},
          .recognises = recognises,
          .read = read,
          .write = write,
          .weights_extension = ".bin",
          .integers = Format::Integers::symmetric,
          .keeps_whole = keeps_whole};
}

}  // namespace ridge::ncnn
