#include "graphs/layers.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace ridge {
namespace {

template <class Item>
void add_once(std::vector<Item>& items, const Item& item) {
  if (std::ranges::count(items, item) == 0) items.push_back(item);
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
  for (const Node& node : graph.nodes) {
    const ValueId source = meant[node.inputs[0]];
    if (only_reorders(node) && graph.values[node.output].file_order.empty() &&
        !graph.values[source].file_order.empty()) {
      meant[node.output] = source;
      continue;
    }
    LayerGroup& layer = layers.try_emplace(node.name, LayerGroup{node.name}).first->second;
    const bool works = !std::holds_alternative<Reshape>(node.op) && !is_identity(node) &&
                       std::ranges::count(graph.inputs, node.name, &Port::name) == 0;
    if (!layer.does_work || node.parameters.weights) layer.type = op_name(node.op);
    layer.does_work = layer.does_work || works;
    for (const std::string& other : node.absorbed) add_once(layer.fused, other);
    for (const ValueId input : node.inputs) {
      if (graph.values[input].constant || makers[meant[input]] == &layer) continue;
      add_once(layer.inputs, meant[input]);
      read.insert(meant[input]);
    }
    makers[node.output] = &layer;
    ends[node.name] = &node - graph.nodes.data();
  }
  for (const Port& port : graph.outputs) read.insert(meant[port.value]);
  for (const ValueId value : read) {
    if (makers[value] != nullptr) makers[value]->outputs.push_back(value);
  }
  std::vector<LayerGroup> list;
  list.reserve(layers.size());
  for (auto& entry : layers) list.push_back(std::move(entry.second));
  std::ranges::sort(list, {}, [&](const LayerGroup& layer) { return ends[layer.name]; });
  return list;
}

}  // namespace ridge
