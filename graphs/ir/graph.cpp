#include "graphs/ir/graph.h"

#include <fmt/format.h>

#include <set>

#include "support/cli/table.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

void verify_node(const Graph& graph, const Node& node) {
  const Problem problem = graph.problem(node);
  const Shapes operands = Shapes(problem.inputs).first(problem.inputs.size() - (node.epilogue.residual ? 1 : 0));
  if (output_shape(node.op, operands) != problem.output) fail("its output breaks the shape rule");
  if (node.epilogue.residual && problem.inputs.back() != problem.output) fail("its residual has another shape");

  const Shape weights = weight_shape(node.op, problem.inputs[0]);
  const Parameters& given = node.parameters;
  if ((given.weights ? given.weights->shape() : Shape{}) != weights) fail("its weights have the wrong shape");
  if (given.bias && (weights.empty() || given.bias->shape() != Shape{weights[0]})) fail("its bias has the wrong shape");
}

}  // namespace

Problem Graph::problem(const Node& node) const {
  Problem made{node.op, {}, shape(node.output), node.epilogue};
  std::vector<Encoding> encodings;
  for (const ValueId input : node.inputs) {
    made.inputs.push_back(shape(input));
    encodings.push_back(values[input].encoding());
  }
  encodings.push_back(values[node.output].encoding());
  return made.with_encodings(encodings);
}

Precision Graph::lowest_precision() const {
  Precision lowest = Precision::f32;
  for (const Value& value : values) lowest = std::max(lowest, value.precision);
  return lowest;
}

Index Graph::batch() const {
  return inputs.empty() || shape(inputs[0].value).size() < 2 ? 1 : shape(inputs[0].value)[0];
}

Index Graph::macs() const {
  Index total = 0;
  for (const Node& node : nodes) total += problem(node).macs();
  return total / batch();
}

Index Graph::weight_count(const Node& node) const {
  Index total = node.parameters.size();
  for (const ValueId input : node.inputs) total += values[input].constant ? element_count(shape(input)) : 0;
  return total;
}

Index Graph::weight_count() const {
  Index total = 0;
  std::set<ValueId> counted;
  for (const Node& node : nodes) {
    total += node.parameters.size();
    for (const ValueId input : node.inputs) {
      if (values[input].constant && counted.insert(input).second) total += element_count(shape(input));
    }
  }
  return total;
}

std::vector<int> Graph::reader_counts() const {
  std::vector<int> counts(values.size());
  for (const Node& node : nodes) {
    for (const ValueId input : node.inputs) ++counts[input];
  }
  for (const Port& output : outputs) ++counts[output.value];
  return counts;
}

void Graph::select_outputs(const std::vector<std::string>& names) {
  outputs.clear();
  for (const std::string& name : names) {
    if (!tensors.contains(name)) fail_unknown("tensor", name, keys_of(tensors));
    outputs.push_back({name, tensors.at(name)});
  }
}

void verify(const Graph& graph) {
  std::vector<bool> made(graph.values.size());
  for (const Port& input : graph.inputs) made.at(input.value) = true;
  const auto check_made = [&](ValueId value) {
    if (!made.at(value) && !graph.values[value].constant)
      fail("'{}' is read before it is made", graph.values[value].name);
  };
  try {
    for (const Node& node : graph.nodes) {
      within(node.name, [&] {
        std::ranges::for_each(node.inputs, check_made);
        verify_node(graph, node);
        if (made.at(node.output)) fail("its output is made twice");
      });
      made[node.output] = true;
    }
    for (const Port& output : graph.outputs) check_made(output.value);
  } catch (const InputError& error) {
    fail<std::logic_error>("the graph is broken: {}", error.what());
  }
}

std::string graph_text(const Graph& graph) {
  const auto label = [&](ValueId value) {
    return fmt::format("{}{}", graph.values[value].constant ? '#' : '%', value);
  };
  const auto tensor_text = [&](ValueId value) {
    const Encoding encoding = graph.values[value].encoding();
    const std::string shape = shape_text(graph.shape(value));
    return encoding == Encoding() ? shape : fmt::format("{} {}", shape, encoding.text());
  };
  const auto count = [](Index number) { return number > 0 ? std::to_string(number) : ""; };
  std::vector<TableRow> rows = {{"value", "shape", "layer", "operator", "reads", "weights", "MACs"}};
  for (const Port& input : graph.inputs) {
    rows.push_back({label(input.value), tensor_text(input.value), input.name, "input"});
  }
  for (const Node& node : graph.nodes) {
    const Problem problem = graph.problem(node);
    std::vector<std::string> reads(node.inputs.size());
    std::ranges::transform(node.inputs, reads.begin(), label);
    rows.push_back({label(node.output), tensor_text(node.output), node.name, problem.text(),
                    fmt::format("{}", fmt::join(reads, " ")), count(graph.weight_count(node)),
                    count(problem.macs() / graph.batch())});
  }
  for (const Port& output : graph.outputs) {
    rows.push_back({"", shape_text(graph.shape(output.value)), output.name, "output", label(output.value)});
  }
  return format_table(rows, "<<<<<>");
}

}  // namespace ridge
