#include "models/formats/type_notes.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "support/text.h"

namespace ridge {
namespace {

bool is_wide_integer(DataType type) { return is_integral(type) && stored_size(type) >= 4; }

// Whether one node passes such integers to another.
bool has_inner_wide_integers(const Graph& graph) {
  std::set<ValueId> ports;
  for (const Port& port : graph.inputs) ports.insert(port.value);
  for (const Port& port : graph.outputs) ports.insert(port.value);
  const auto is_inner = [&](ValueId value) {
    return is_wide_integer(graph.type(value)) && !graph.values[value].constant && !ports.contains(value);
  };
  return std::ranges::any_of(graph.nodes, [&](const Node& node) { return std::ranges::any_of(node.inputs, is_inner); });
}

bool rounds_by_cast(const Node& node) {
  const auto* cast = std::get_if<Cast>(&node.op);
  return cast != nullptr && (cast->to == DataType::f16 || cast->to == DataType::bf16);
}

}  // namespace

std::vector<std::string> notes_on_types(const Graph& graph, const Format& format, const Written& written) {
  std::vector<std::string> lost;
  const auto list_lost = [&](const std::vector<Port>& ports, const std::vector<Written::Port>& in_file) {
    for (std::size_t i = 0; i < ports.size(); ++i) {
      if (format.has_types ? !in_file.at(i).loses_type : ports[i].type == DataType::f32) continue;
      lost.push_back(fmt::format("'{}' was {}", printable(ports[i].name), type_name(ports[i].type)));
    }
  };
  list_lost(graph.inputs, written.inputs);
  list_lost(graph.outputs, written.outputs);

  std::vector<std::string> notes;
  if (!lost.empty()) {
    notes.push_back(fmt::format("these ports are f32 in the {} format: {}", format.name, fmt::join(lost, ", ")));
  }
  if (format.has_types) return notes;
  if (has_inner_wide_integers(graph)) {
    notes.push_back(fmt::format(
        "the model's 32- and 64-bit integers are f32 in the {} format, and so exact only up to 2^24", format.name));
  }
  if (std::ranges::any_of(graph.nodes, rounds_by_cast)) {
    notes.push_back(fmt::format("casts to f16 and bf16 do not round in the {} format", format.name));
  }
  return notes;
}

}  // namespace ridge
