#include "graphs/ir/layers.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace ridge {
namespace {

// Keeps the first of each.
template <class Item>
void drop_repeats(std::vector<Item>& items) {
  std::set<Item> seen;
  std::erase_if(items, [&](const Item& item) { return !seen.insert(item).second; });
}

bool only_reorders(const Node& node) {
  return std::holds_alternative<Transpose>(node.op) || std::holds_alternative<Reshape>(node.op);
}

}  // namespace

std::vector<LayerGroup> list_layers(const Graph& graph) {
  std::vector<ValueId> meant(graph.values.size());
  std::iota(meant.begin(), meant.end(), 0);
  std::map<std::string, LayerGroup> layers;
  std::map<std::string, std::size_t> ends;
  std::vector<LayerGroup*> makers(graph.values.size());
  std::set<ValueId> read;
  std::set<std::string_view> input_names;
  for (const Port& input : graph.inputs) input_names.insert(input.name);
  for (const Node& node : graph.nodes) {
    const ValueId source = meant[node.inputs[0]];
    if (only_reorders(node) && graph.values[node.output()].file_order.empty() &&
        !graph.values[source].file_order.empty()) {
      meant[node.output()] = source;
      continue;
    }
    LayerGroup& layer = layers.try_emplace(node.name, LayerGroup{node.name}).first->second;
    const bool works =
        !std::holds_alternative<Reshape>(node.op) && !is_identity(node) && !input_names.contains(node.name);
    if (!layer.does_work || has_weights(node.op) || is_composite(node.op)) layer.type = op_name(node.op);
    layer.does_work = layer.does_work || works;
    layer.fused.insert(layer.fused.end(), node.absorbed.begin(), node.absorbed.end());
    for (const ValueId input : node.inputs) {
      if (graph.values[input].constant || makers[meant[input]] == &layer) continue;
      layer.inputs.push_back(meant[input]);
      read.insert(meant[input]);
    }
    for (const ValueId output : node.outputs) makers[output] = &layer;
    ends[node.name] = &node - graph.nodes.data();
  }
  for (const Port& port : graph.outputs) read.insert(meant[port.value]);
  for (const ValueId value : read) {
    if (makers[value] != nullptr) makers[value]->outputs.push_back(value);
  }
  std::vector<LayerGroup> list;
  list.reserve(layers.size());
  for (auto& entry : layers) {
    drop_repeats(entry.second.fused);
    drop_repeats(entry.second.inputs);
    list.push_back(std::move(entry.second));
  }
  std::ranges::sort(list, {}, [&](const LayerGroup& layer) { return ends[layer.name]; });
  return list;
}

}  // namespace ridge
