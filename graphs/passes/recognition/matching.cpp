#include "graphs/passes/recognition/matching.h"

#include <algorithm>
#include <set>
#include <utility>

namespace ridge {
namespace {

bool may_be_replaced(const Node& node) { return node.epilogue.empty() && node.outputs.size() == 1; }

// The nodes of a pattern in the graph's order, or none if it cannot be taken out.
std::set<const Node*> pattern_nodes(const Matcher& matcher, const Node& last, const Replacement& found) {
  std::vector<ValueId> inputs = found.inputs;
  for (const auto& entry : found.preparations) std::ranges::copy(entry.second.operands, std::back_inserter(inputs));
  std::set<const Node*> nodes = {&last};
  std::map<ValueId, int> inner_reads;
  for (std::vector<ValueId> pending = last.inputs; !pending.empty();) {
    const ValueId value = pending.back();
    pending.pop_back();
    const bool is_outside = std::ranges::count(inputs, value) > 0 || matcher.graph().values[value].constant;
    if (is_outside || ++inner_reads[value] > 1) continue;
    const Node* node = matcher.producer(value);
    if (node == nullptr) return {};
    nodes.insert(node);
    pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
  }
  for (const auto& [value, reads] : inner_reads) {
    if (reads != matcher.readers(value)) return {};
  }
  return nodes;
}

std::vector<std::string> other_layers(const std::set<const Node*>& nodes, const std::string& name) {
  std::vector<std::string> layers;
  std::set<std::string> seen = {name};
  const auto add = [&](const std::string& layer) {
    if (seen.insert(layer).second) layers.push_back(layer);
  };
  for (const Node* node : nodes) {
    add(node->name);
    std::ranges::for_each(node->absorbed, add);
  }
  return layers;
}

// Adds the node's values to the graph. The node is a part of the same layer, since no file names its output.
Node preparing_node(Graph& graph, const std::string& layer, const Replacement::Preparation& preparation,
                    ValueId input) {
  Node node{layer, preparation.op, {input}};
  Value output{layer, {}, graph.type(input), std::nullopt, graph.values[input].quantization};
  for (const Constant& constant : preparation.constants) {
    node.inputs.push_back(graph.values.size());
    graph.values.push_back({layer, constant.shape(), constant.type(), constant});
  }
  std::ranges::copy(preparation.operands, std::back_inserter(node.inputs));
  if (node.inputs.size() > 1) output = {layer};  // arithmetic, whose result is in f32
  std::vector<Shape> shapes(node.inputs.size());
  std::ranges::transform(node.inputs, shapes.begin(), [&](ValueId value) { return graph.shape(value); });
  output.shape = output_shape(node.op, shapes);
  node.outputs = {graph.values.size()};
  graph.values.push_back(std::move(output));
  return node;
}

}  // namespace

Matcher::Matcher(const Graph& graph) : graph_(graph), readers_(graph.reader_counts()), producers_(graph.values.size()) {
  for (const Node& node : graph.nodes) {
    if (may_be_replaced(node)) producers_[node.output()] = &node;
  }
}

const Node* Matcher::producer(ValueId value) const {
  const Value& made = graph_.values[value];
  return made.is_quantized() || made.quantization ? nullptr : producers_[value];
}

std::optional<float> Matcher::scalar(ValueId value) const {
  const std::optional<Constant>& constant = graph_.values[value].constant;
  if (!constant || constant->size() != 1 || constant->is_placeholder()) return std::nullopt;
  return constant->values()[0];
}

std::optional<Matcher::WithScalar> Matcher::with_scalar(const Node* node, Binary::Kind kind) const {
  if (!has_kind<Binary>(node, kind)) return std::nullopt;
  if (const std::optional<float> second = scalar(node->inputs[1])) return WithScalar{node->inputs[0], *second};
  if (kind != Binary::add && kind != Binary::multiply) return std::nullopt;
  if (const std::optional<float> first = scalar(node->inputs[0])) return WithScalar{node->inputs[1], *first};
  return std::nullopt;
}

Graph replace_patterns(Graph graph, const Recogniser& recognise) {
  // A pattern only looks at earlier nodes, so the matcher's tables stay good while the later ones change.
  const Matcher matcher(graph);
  std::vector<bool> replaced(graph.values.size());
  std::vector<Node> reversed;
  reversed.reserve(graph.nodes.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (replaced[node->output()]) continue;
    const std::optional<Replacement> found = may_be_replaced(*node) ? recognise(matcher, *node) : std::nullopt;
    const std::set<const Node*> parts = found ? pattern_nodes(matcher, *node, *found) : std::set<const Node*>();
    if (!found || parts.empty()) {
      reversed.push_back(std::move(*node));
      continue;
    }
    for (const Node* part : parts) replaced[part->output()] = true;
    Node whole{found->name, found->op, found->inputs, node->outputs, {}, other_layers(parts, found->name)};
    std::vector<Node> added;
    for (const auto& [input, preparation] : found->preparations) {
      whole.inputs[input] =
          added.emplace_back(preparing_node(graph, found->name, preparation, whole.inputs[input])).output();
    }
    reversed.push_back(std::move(whole));
    reversed.insert(reversed.end(), added.rbegin(), added.rend());
  }
  std::ranges::reverse(reversed);
  graph.nodes = std::move(reversed);
  return graph;
}

}  // namespace ridge
