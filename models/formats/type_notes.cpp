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
  return std::ranges::any_of(graph.nodes,
                             [&](const Node& node) { return std::ranges::any_of(node.value_inputs(), is_inner); });
}

bool rounds_by_cast(const Node& node) {
  const auto* cast = std::get_if<Cast>(&node.op);
  return cast != nullptr && (cast->to == DataType::f16 || cast->to == DataType::bf16);
}

}  // namespace

std::vector<std::string> notes_on_types(const Graph& graph, const Graph& prepared, const Format& format,
                                        const Written& written) {
  std::vector<std::string> lost;
  std::vector<std::string> tokens;
  const auto list_if_lost = [&](const Port& port, const Written::Port& in_file) {
    if (format.has_types ? !in_file.loses_type : port.type == DataType::f32) return;
    lost.push_back(fmt::format("'{}' was {}", printable(port.name), type_name(port.type)));
  };
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    if (!format.has_types && is_integral(prepared.type(prepared.inputs[i].value))) {
      tokens.push_back(printable(graph.inputs[i].name));
    } else {
      list_if_lost(graph.inputs[i], written.inputs.at(i));
    }
  }
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) list_if_lost(graph.outputs[i], written.outputs.at(i));

  std::vector<std::string> notes;
  if (!lost.empty()) {
    notes.push_back(fmt::format("these ports are f32 in the {} format: {}", format.name, fmt::join(lost, ", ")));
  }
  if (format.has_types) return notes;
  if (!tokens.empty()) {
    notes.push_back(fmt::format("these inputs are i32 in the {} format, and must not be negative: '{}'", format.name,
                                fmt::join(tokens, "', '")));
  }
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
