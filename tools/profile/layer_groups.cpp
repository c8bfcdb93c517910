#include "tools/profile/layer_groups.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "graphs/passes/optimize.h"
#include "graphs/passes/passes.h"
#include "support/text.h"

namespace ridge {
namespace {

std::string plain_name(const std::string& name) { return safe_name(name, ""); }

// Text and numbers in turn, starting with text, which may be empty. A number may end in a letter, as in res5a.
std::vector<std::string> split_at_numbers(const std::string& name) {
  const auto letter_at = [&](std::size_t i) { return static_cast<unsigned char>(name[i]); };
  std::vector<std::string> pieces(1);
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool is_in_number = pieces.size() % 2 == 0;
    const bool ends_number = is_in_number && std::islower(letter_at(i)) != 0 && std::isalnum(letter_at(i + 1)) == 0;
    if ((std::isdigit(letter_at(i)) != 0 || ends_number) != is_in_number) pieces.emplace_back();
    pieces.back() += name[i];
  }
  return pieces;
}

std::string without_numbers(const std::string& name) {
  const std::vector<std::string> pieces = split_at_numbers(name);
  std::string text;
  for (std::size_t i = 0; i < pieces.size(); ++i) text += i % 2 == 0 ? pieces[i] : "0";
  return text;
}

// For names that differ only in their numbers.
std::string with_ranges(const std::vector<std::string>& names) {
  std::vector<std::vector<std::string>> all(names.size());
  std::ranges::transform(names, all.begin(), split_at_numbers);
  std::string text;
  for (std::size_t i = 0; i < all[0].size(); ++i) {
    const auto [low, high] = std::ranges::minmax_element(
        all, {}, [&](const auto& pieces) { return std::pair(pieces[i].size(), pieces[i]); });
    text += low->at(i) == high->at(i) ? low->at(i) : fmt::format("[{}-{}]", low->at(i), high->at(i));
  }
  return text;
}

}  // namespace

LayerGroups::LayerGroups(const Model& model) : modules_(model.modules) {
  const Graph graph = remove_dead_layers(model.graph);
  const Graph optimized = optimize(graph);
  for (const Node& node : optimized.nodes) exact_[node.name] = node.name;
  for (const Node& node : optimized.nodes) {
    for (const std::string& name : node.absorbed) exact_.try_emplace(name, node.name);
  }
  // Some frameworks name a layer after its output.
  for (const Node& node : graph.nodes) {
    if (!exact_.contains(node.name)) continue;
    for (const ValueId output : node.outputs) exact_.try_emplace(graph.values[output].name, exact_[node.name]);
  }
  for (const auto& [name, group] : exact_) plain_.try_emplace(plain_name(name), group);
  name_blocks(optimized);
}

std::string LayerGroups::find(const std::string& layer) const {
  if (exact_.contains(layer)) return exact_.at(layer);
  // Writers and frameworks add suffixes.
  for (std::string name = plain_name(layer);; name.erase(name.rfind('_'))) {
    if (plain_.contains(name)) return plain_.at(name);
    if (name.find('_') == std::string::npos) return "";
  }
}

// Layers repeat one another if they do the same work, under names that differ only in their numbers.
void LayerGroups::name_blocks(const Graph& optimized) {
  std::map<std::string, std::string> works;
  for (const Node& node : optimized.nodes) {
    const Problem problem = optimized.problem(node);
    works[node.name] += fmt::format("{} {} {} {};", op_name(node.op), op_attributes(node.op),
                                    shape_text(problem.inputs[0]), shape_text(problem.output));
  }
  const auto title_of = [&](const std::string& group) { return module_of(group).empty() ? group : module_of(group); };
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> repeats;
  for (const auto& [group, work] : works) repeats[{without_numbers(title_of(group)), work}].push_back(group);
  for (const auto& [key, groups] : repeats) {
    std::vector<std::string> titles(groups.size());
    std::ranges::transform(groups, titles.begin(), title_of);
    const std::string name = with_ranges(titles);
    for (const std::string& group : groups) blocks_[group] = name;
  }
}

}  // namespace ridge
