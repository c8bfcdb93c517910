#include "tools/compile/real_numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "graphs/passes/attention_masks.h"
#include "graphs/passes/passes.h"
#include "graphs/passes/real_arithmetic.h"
#include "support/cli/console.h"
#include "support/error.h"

namespace ridge::compile {
namespace {

// Each as "'name' (type)".
std::vector<std::string> integral_ports(const Graph& graph) {
  std::vector<std::string> texts;
  for (const std::vector<Port>* side : {&graph.inputs, &graph.outputs}) {
    for (const Port& port : *side) {
      const DataType type = graph.type(port.value);
      if (is_integral(type)) texts.push_back(fmt::format("'{}' ({})", port.name, type_name(type)));
    }
  }
  return texts;
}

// Whether a layer reads or makes integers of a type that has more digits than f32.
bool has_wide_integers(const Graph& graph) {
  const auto is_wide = [&](ValueId value) {
    return is_integral(graph.type(value)) && stored_size(graph.type(value)) >= stored_size(DataType::f32);
  };
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return std::ranges::any_of(node.value_inputs(), is_wide) || std::ranges::any_of(node.outputs, is_wide);
  });
}

}  // namespace

Graph in_real_numbers(Graph graph, const std::string& backend) {
  // Arithmetic cannot test for the NaNs of a wholly masked row, so attention finds such rows from its mask.
  graph = recognise_attention(fold_constants(remove_dead_layers(std::move(graph))));
  graph = without_attention_guards(std::move(graph), [](const Graph&, const Node&) { return true; });
  graph = remove_dead_layers(fold_constants(std::move(graph)));  // an unused layer deserves no note
  if (!needs_real_arithmetic(graph)) return graph;
  Graph real;
  try {
    real = in_real_arithmetic(graph);
  } catch (const Unsupported& error) {
    fail<Unsupported>("the {} backend has no integer types, and {}", backend, error.what());
  }
  if (const std::vector<std::string> ports = integral_ports(graph); !ports.empty()) {
    note(fmt::format("these ports hold whole numbers as f32 in the generated code: {}", fmt::join(ports, ", ")));
  }
  if (has_wide_integers(graph)) note("32-bit and 64-bit integers are computed in f32, which is exact only up to 2^24");
  return real;
}

}  // namespace ridge::compile
