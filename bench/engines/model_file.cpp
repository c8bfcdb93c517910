#include "bench/engines/model_file.h"

#include "graphs/precision/precision.h"
#include "models/formats/registry.h"
#include "support/text.h"

namespace ridge {

AskedPrecision parse_asked_precision(std::string_view name) {
  const std::string lower = lower_case(name);
  return lower == kFilePrecision ? AskedPrecision() : parse_precision(lower);
}

ModelFile::ModelFile(const Model& model)
    : format(model.format),
      precision(model.precision),
      has_scales(has_8bit_tensors(model.graph) || has_dynamic_layers(model.graph)),
      is_dynamic(has_dynamic_layers(model.graph)),
      fixes_other_sizes(model.fixes_other_sizes),
      language_weights(model.language != nullptr ? model.graph.weight_count() : 0) {
  for (const Format& other : formats()) {
    const auto is_lost = [&](const Node& node) {
      return is_dynamic_layer(node) && (other.keeps_whole == nullptr || !other.keeps_whole(model.graph, node));
    };
    if (std::ranges::any_of(model.graph.nodes, is_lost)) formats_without_its_int8.emplace(other.name);
  }
  if (model.has_other_outputs && !is_language_model()) rewrite_reason = "the outputs are not the file's";
  if (!model.notes.empty()) rewrite_reason = "a part of the file is left out";
  if (!model.has_stored_weights) rewrite_reason = "the file has no weights";
}

}  // namespace ridge
