#pragma once

#include "graphs/execution/lowering.h"
#include "models/core/model.h"
#include "tools/compile/settings.h"

namespace ridge::compile {

// An input or an output, as the generated code has it.
struct PortSpec {
  std::string name;
  Shape shape;
  Encoding encoding;  // of the values in its memory
  Encoding inner;     // of those that the network takes or makes
};

struct Ports {
  std::vector<PortSpec> inputs;
  std::vector<PortSpec> outputs;
};

// An input that is quantised before anything else reads it becomes int8 itself.
Graph with_int8_inputs(Graph graph);

// These throw InputError, naming the key.
void apply_input_shapes(const Settings& settings, InputSizes& sizes);
// Applies input_types, output_types and output_shapes, and records in `rules` which ports are not f32.
Ports choose_ports(const Settings& settings, const Graph& graph, PlanRules& rules);

}  // namespace ridge::compile
