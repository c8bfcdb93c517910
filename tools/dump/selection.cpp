#include "tools/dump/selection.h"

#include <algorithm>
#include <set>

#include "graphs/ir/layers.h"
#include "graphs/passes/optimize.h"
#include "graphs/passes/passes.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

// Adds values to a graph's outputs, each once. No pass fuses across an output, so they survive optimisation.
class OutputMaker {
 public:
  explicit OutputMaker(Graph& graph) : graph_(graph) {
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) places_.try_emplace(graph.outputs[i].value, i);
  }

  // Returns its place among them.
  std::size_t add(ValueId value) {
    const auto [entry, is_new] = places_.try_emplace(value, graph_.outputs.size());
    if (is_new)
      graph_.outputs.push_back({fmt::format("dumped_{}", value), value, false, logical_type(graph_.type(value))});
    return entry->second;
  }

 private:
  Graph& graph_;
  std::map<ValueId, std::size_t> places_;
};

std::vector<LayerGroup> groups_that_run(Graph graph, bool fused) {
  graph = fold_constants(remove_dead_layers(std::move(graph)));
  OutputMaker outputs(graph);
  for (const LayerGroup& layer : fused ? std::vector<LayerGroup>() : list_layers(graph)) {
    for (const ValueId value : layer.outputs) outputs.add(value);
  }
  return list_layers(merge_layers(std::move(graph)));
}

std::vector<std::string> members_of(const LayerGroup& group) {
  std::vector<std::string> members = {group.name};
  std::ranges::remove_copy(group.fused, std::back_inserter(members), group.name);
  return members;
}

class Selector {
 public:
  Selector(const Graph& source, Graph& graph, const DumpRequest& request)
      : source_(source), graph_(graph), request_(request), groups_(groups_that_run(graph, request.fused)) {
    for (const Port& input : source.inputs) identify_outputs({.name = input.name, .outputs = {input.value}});
    for (const LayerGroup& layer : list_layers(remove_dead_layers(source))) identify_outputs(layer);
    for (const LayerGroup& group : groups_) identify_outputs(group);
  }

  DumpSelection select() {
    account_for_layers();
    std::set<std::string> chosen;
    for (const std::string& name : request_.layers) chosen.insert(group_for(name));
    for (const LayerGroup& group : groups_) {
      if (!group.does_work || !(request_.all_layers || chosen.contains(group.name))) continue;
      selection_.manifest.layers.push_back({group.name, std::string(group.type), members_of(group)});
      if (request_.inputs) add_tensors("input", group.inputs);
      if (request_.outputs) add_tensors("output", group.outputs);
    }
    selection_.landmarks = find_landmarks(graph_, dumped_);
    return std::move(selection_);
  }

 private:
  // A value keeps the first name that it is given, and the last group that is found to produce it.
  void identify_outputs(const LayerGroup& group) {
    for (std::size_t i = 0; i < group.outputs.size(); ++i) {
      identities_.emplace(group.outputs[i], fmt::format("{}:{}", group.name, i));
      made_by_[group.outputs[i]] = members_of(group);
    }
  }

  void account_for_layers() {
    Manifest& manifest = selection_.manifest;
    for (const LayerGroup& group : groups_) {
      if (!group.does_work) continue;
      for (const std::string& member : members_of(group)) manifest.ran_as.emplace(member, group.name);
      manifest.ran_as[group.name] = group.name;
    }
    const Graph needed = remove_dead_layers(source_);
    const Graph folded = fold_constants(needed);
    const auto names_in = [](const Graph& graph) {
      const std::vector<std::string> names = names_of(graph.nodes);
      return std::set(names.begin(), names.end());
    };
    const auto [given, live, varying] = std::array{names_in(source_), names_in(needed), names_in(folded)};
    for (const std::string& name : source_.layers) {
      if (manifest.ran_as.contains(name)) continue;
      const auto tensor = source_.tensors.find(name);
      const bool constant = (live.contains(name) && !varying.contains(name)) ||
                            (tensor != source_.tensors.end() && source_.values[tensor->second].constant);
      const bool dead = given.contains(name) && !live.contains(name);
      manifest.without_file[name] = constant ? "it is a constant" : (dead ? "no output needs it" : "it does no work");
    }
    for (const Port& input : source_.inputs) {
      if (!manifest.ran_as.contains(input.name)) manifest.without_file[input.name] = "it is an input, and does no work";
    }
  }

  // A tensor's name stands for the layer that makes it. Empty where that has no file.
  std::string group_for(const std::string& name) const {
    const Manifest& manifest = selection_.manifest;
    if (manifest.ran_as.contains(name)) return manifest.ran_as.at(name);
    if (manifest.without_file.contains(name)) return no_file(name, manifest.without_file.at(name));
    if (!source_.tensors.contains(name)) {
      std::vector<std::string> known = keys_of(manifest.ran_as);
      std::ranges::copy(keys_of(manifest.without_file), std::back_inserter(known));
      std::ranges::copy(keys_of(source_.tensors), std::back_inserter(known));
      fail_unknown("layer", name, known);
    }
    const ValueId value = source_.tensors.at(name);
    const auto maker = std::ranges::find_if(
        source_.nodes, [&](const Node& node) { return std::ranges::count(node.outputs, value) > 0; });
    if (maker == source_.nodes.end()) return no_file(name, "it is a constant");
    return manifest.ran_as.contains(maker->name) ? manifest.ran_as.at(maker->name) : no_file(name, "it does no work");
  }

  static std::string no_file(const std::string& name, const std::string& reason) {
    warn(fmt::format("'{}' has no file: {}", name, reason));
    return "";
  }

  void add_tensors(const std::string& role, const std::vector<ValueId>& values) {
    for (std::size_t slot = 0; slot < values.size(); ++slot) {
      const Value& value = graph_.values.at(values[slot]);
      const Shape axes = std::ranges::is_sorted(value.file_order) ? Shape() : value.file_order;
      selection_.manifest.layers.back().tensors.push_back(
          {.role = role,
           .slot = static_cast<Index>(slot),
           .tensor = identities_.at(values[slot]),
           .made_by = made_by_.at(values[slot]),
           .shape = axes.empty() ? value.shape : in_order(value.shape, axes),
           .axes = axes,
           .stored_as = value.encoding().text()});
      selection_.outputs.push_back(outputs_.add(values[slot]));
      dumped_[values[slot]] = identities_.at(values[slot]);
    }
  }

  const Graph& source_;
  Graph& graph_;
  OutputMaker outputs_{graph_};
  const DumpRequest& request_;
  std::vector<LayerGroup> groups_;
  std::map<ValueId, std::string> identities_;
  std::map<ValueId, std::string> dumped_;  // the identities of those that are in the dump
  std::map<ValueId, std::vector<std::string>> made_by_;
  DumpSelection selection_;
};

}  // namespace

DumpSelection select_for_dump(const Graph& source, Graph& graph, const DumpRequest& request) {
  return Selector(source, graph, request).select();
}

}  // namespace ridge
