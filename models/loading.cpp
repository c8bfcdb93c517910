#include "models/loading.h"

#include <algorithm>
#include <set>

#include "graphs/precision/precision.h"
#include "models/data/synthetic.h"
#include "models/formats/conversion.h"
#include "models/formats/registry.h"
#include "models/locations/location.h"
#include "models/zoo/zoo.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;

// A zoo name wins over a folder, or a file, of that name: "./NAME" reaches those.
bool is_path(const std::string& source) {
  if (find_in_zoo(source) != nullptr) return false;
  std::error_code ignored;
  return source.find_first_of("/.") != std::string::npos || fs::exists(source, ignored);
}

Model load_from_zoo(const std::string& name, const ModelOptions& options) {
  const ZooEntry* entry = find_in_zoo(name);
  if (entry == nullptr) fail_unknown("model", name, names_of(zoo()));
  if (options.weights) fail("--weights needs a model file; '{}' is in the zoo, whose weights are synthetic", name);
  return within(entry->name, [&] { return build_from_zoo(*entry, options.sizes, options.tensors); });
}

// A remote file's path starts with its server, and above that with what tells it from any other.
Path full_path(const std::string& source) {
  const Location location = parse_location(source);
  const Path path = location.is_remote()
                        ? Path("/") / location.identity().substr(0, 8) / (location.host + location.plain_path())
                        : fs::absolute(source);
  const Path normal = path.lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

// Detail 0 is the stem, 1 the file's name, and each further one adds a folder.
std::string label_of(const std::string& source, int detail) {
  if (const ZooEntry* entry = find_in_zoo(source)) return std::string(entry->name);
  Path path = full_path(source);
  // The dot in a folder such as Qwen3-0.6B starts no extension.
  std::error_code ignored;
  std::string label =
      (detail == 0 && !fs::exists(path / "config.json", ignored) ? path.stem() : path.filename()).string();
  for (int i = 1; i < detail; ++i) {
    path = path.parent_path();
    label.insert(0, path.filename().string() + "_");
  }
  return printable(label);
}

}  // namespace

Model load_model(const std::string& source, const ModelOptions& options) {
  Model model = is_path(source) ? read_model_file(source, options) : load_from_zoo(source, options);
  const InputSizes& sizes = options.sizes;
  const std::vector<std::string> inputs = names_of(model.graph.inputs);
  for (const auto& [name, shape] : sizes.named) {
    if (std::ranges::count(inputs, name) == 0) fail_unknown("input", name, inputs);
  }
  if (const std::size_t given = sizes.named.size() + sizes.in_order.size(); given > inputs.size()) {
    fail("{} inputs were given, and '{}' has {}", given, source, inputs.size());
  }
  const auto is_image = [&](const Port& input) { return model.graph.shape(input.value).size() == 4; };
  if (sizes.image && std::ranges::none_of(model.graph.inputs, is_image)) {
    fail("'{}' has no image input for --shape to resize", source);
  }
  if (model.language == nullptr) synthesize_weights(model.graph);
  if (!options.tensors.empty()) model.graph.select_outputs(options.tensors);
  model.has_other_outputs = !options.tensors.empty();
  if (is_quantized(model.graph) || has_dynamic_layers(model.graph)) model.precision = Precision::int8;
  return model;
}

std::vector<std::string> model_labels(const std::vector<std::string>& sources) {
  constexpr int kMaxDetail = 64;
  std::vector<std::string> labels(sources.size());
  for (int detail = 0; detail <= kMaxDetail && std::ranges::count(labels, "") > 0; ++detail) {
    std::map<std::string, std::set<std::string>> owners;
    for (const std::string& source : sources) owners[label_of(source, detail)].insert(label_of(source, kMaxDetail));
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const std::string label = label_of(sources[i], detail);
      if (labels[i].empty() && (find_in_zoo(sources[i]) != nullptr || owners[label].size() == 1)) labels[i] = label;
    }
  }
  return labels;
}

}  // namespace ridge
