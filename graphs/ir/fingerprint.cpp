#include <fmt/core.h>
#include <xxhash.h>

#include <memory>

#include "graphs/ir/graph.h"

namespace ridge {

std::string fingerprint(const Graph& graph) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), XXH3_freeState);
  XXH3_128bits_reset(state.get());
  std::string text = graph_text(graph);
  for (const Port& input : graph.inputs) {
    if (input.integers) text += fmt::format("{} from {}\n", input.name, input.integers->begin);
  }
  XXH3_128bits_update(state.get(), text.data(), text.size());
  std::vector<float> block(1 << 16);
  const auto add = [&](const std::optional<Constant>& constant) {
    for (Index first = 0; constant && first < constant->size(); first += std::ssize(block)) {
      const std::span<float> piece = std::span(block).first(std::min(std::ssize(block), constant->size() - first));
      constant->read(first, piece);
      XXH3_128bits_update(state.get(), piece.data(), piece.size_bytes());
    }
  };
  for (const Value& value : graph.values) add(value.constant);
  for (const Node& node : graph.nodes) {
    add(node.parameters.weights);
    add(node.parameters.bias);
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(state.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace ridge
