#include "tools/dump/landmarks.h"

#include <algorithm>
#include <optional>
#include <set>

#include "graphs/precision/precision.h"

namespace ridge {
namespace {

template <class... Operators>
bool is_any_of(const Op& op) {
  return (std::holds_alternative<Operators>(op) || ...);
}

Shape sorted_sizes(Shape shape) {
  std::erase(shape, 1);
  std::ranges::sort(shape);
  return shape;
}

}  // namespace

std::vector<Landmark> find_landmarks(const Graph& graph, const std::map<ValueId, std::string>& dumped) {
  std::vector<Landmark> landmarks;
  std::map<ValueId, std::size_t> owners;  // the landmark that a value follows, element by element
  for (const Node& node : graph.nodes) {
    std::set<std::optional<std::size_t>> sources;
    for (const ValueId input : node.inputs) {
      if (graph.values[input].constant) continue;
      sources.insert(owners.contains(input) ? std::optional(owners[input]) : std::nullopt);
    }
    const ValueId output = node.output();
    const std::string tensor = dumped.contains(output) ? dumped.at(output) : "";
    const bool only_moves = is_any_of<Transpose, Pad, Convert>(node.op);
    if (sources.empty() || only_moves) continue;
    if (sources.size() > 1 || !is_any_of<Activation, Unary, Binary, Cast, Reshape>(node.op)) {
      owners[output] = landmarks.size();
      landmarks.push_back(
          {has_weights(node.op) ? graph.weights(node).size() : 0, sorted_sizes(graph.shape(output)), tensor});
    } else if (const std::optional<std::size_t> owner = *sources.begin()) {
      owners[output] = *owner;
      const bool keeps_values = is_any_of<Cast, Reshape>(node.op) || is_identity(node) || is_range_clamp(graph, node);
      if (!keeps_values || !tensor.empty()) landmarks[*owner].tensor = tensor;
    }
  }
  return landmarks;
}

// The longest common subsequence, in which a layer with weights counts most.
Counterparts match_landmarks(const std::vector<Landmark>& first, const std::vector<Landmark>& second) {
  constexpr std::size_t kMostPairs = 1 << 27;
  if (first.size() * second.size() > kMostPairs) return {};
  const auto worth = [&](std::size_t i, std::size_t j) {
    if (first[i].weights != second[j].weights || first[i].sizes != second[j].sizes) return 0;
    return first[i].weights > 0 ? 4 : 1;
  };
  std::vector best(first.size() + 1, std::vector<int>(second.size() + 1));  // of the rest, from each pair on
  for (std::size_t i = first.size(); i-- > 0;) {
    for (std::size_t j = second.size(); j-- > 0;) {
      best[i][j] = std::max({best[i + 1][j], best[i][j + 1], best[i + 1][j + 1] + worth(i, j)});
    }
  }
  Counterparts pairs;
  for (std::size_t i = 0, j = 0; i < first.size() && j < second.size();) {
    if (worth(i, j) > 0 && best[i][j] == best[i + 1][j + 1] + worth(i, j)) {
      if (!first[i].tensor.empty() && !second[j].tensor.empty()) pairs[first[i].tensor] = second[j].tensor;
      ++i;
      ++j;
    } else {
      ++(best[i][j] == best[i + 1][j] ? i : j);
    }
  }
  return pairs;
}

}  // namespace ridge
