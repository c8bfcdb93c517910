#include "graphs/ir/graph.h"

#include <algorithm>
#include <set>
#include <utility>

#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

// The constants that count as a node's weights.
std::vector<ValueId> learnt_inputs(const Graph& graph, const Node& node) {
  std::vector<ValueId> inputs = node.value_inputs();
  if (operator_of<Recurrent>(&node) != nullptr) inputs.erase(inputs.begin() + 4);  // its first state
  if (operator_of<CachedAttention>(&node) != nullptr) inputs.erase(inputs.begin() + CachedAttention::kAnglesInput);
  std::erase_if(inputs, [&](ValueId input) { return !graph.values[input].constant; });
  std::ranges::copy(node.weight_inputs(), std::back_inserter(inputs));
  return inputs;
}

}  // namespace

std::span<const ValueId> Node::weight_inputs() const {
  return has_weights(op) ? std::span(inputs).subspan(1, inputs.size() - 1 - operand_count(epilogue))
                         : std::span<const ValueId>();
}

std::vector<ValueId> Node::problem_inputs() const {
  std::vector<ValueId> others = inputs;
  others.erase(others.begin() + 1, others.begin() + 1 + std::ssize(weight_inputs()));
  return others;
}

std::vector<ValueId> Node::value_inputs() const {
  std::vector<ValueId> others = problem_inputs();
  for (Index i = std::ssize(others) - 1; i > 0; --i) {
    if (is_index_input(op, i)) others.erase(others.begin() + i);
  }
  return others;
}

Problem Graph::problem(const Node& node) const {
  Problem made{node.op, {}, shape(node.output()), node.epilogue};
  std::vector<Encoding> encodings;
  for (const ValueId input : node.problem_inputs()) {
    made.inputs.push_back(shape(input));
    encodings.push_back(values[input].encoding());
  }
  for (const ValueId output : node.outputs) {
    if (output != node.output()) made.more_outputs.push_back(shape(output));
    encodings.push_back(values[output].encoding());
  }
  return made.with_encodings(encodings);
}

Parameters Graph::parameters(const Node& node) const {
  Parameters known;
  if (const std::span<const ValueId> own = node.weight_inputs(); !own.empty()) {
    known = {values[own[0]].constant, own.size() > 1 ? values[own[1]].constant : std::nullopt,
             values[own[0]].quantization};
  }
  const std::vector<ValueId> others = node.problem_inputs();
  for (std::size_t i = 0; i < others.size(); ++i) {
    if (const std::optional<Constant>& constant = values[others[i]].constant) known.constant_inputs[i] = *constant;
  }
  return known;
}

void Graph::set_parameters(Node& node, const Parameters& parameters) {
  const std::size_t count = parameters.bias ? 2 : 1;
  if (node.weight_inputs().size() > count) node.inputs.erase(node.inputs.begin() + 2);
  while (node.weight_inputs().size() < count) {
    node.inputs.insert(node.inputs.begin() + 1 + std::ssize(node.weight_inputs()), values.size());
    values.emplace_back();
  }
  const auto set = [&](ValueId value, const Constant& constant, const std::optional<Quantization>& quantization) {
    values[value] = {node.name, constant.shape(), DataType::f32, constant, quantization, {}, true};
  };
  set(node.inputs[1], parameters.weights.value(), parameters.quantization);
  if (parameters.bias) set(node.inputs[2], *parameters.bias, std::nullopt);
}

Precision Graph::lowest_precision() const {
  Precision lowest = Precision::f32;
  for (const Value& value : values) lowest = std::max(lowest, precision_of(value.type));
  return lowest;
}

Index Graph::batch() const {
  return inputs.empty() || shape(inputs[0].value).size() < 2 ? 1 : shape(inputs[0].value)[0];
}

Index Graph::context_length() const {
  for (const Node& node : nodes) {
    if (operator_of<CachedAttention>(&node) != nullptr) return shape(node.inputs[CachedAttention::kAnglesInput])[0];
  }
  return 0;
}

Index Graph::macs() const {
  Index total = 0;
  for (const Node& node : nodes) total += problem(node).macs();
  return total / batch();
}

Index Graph::weight_count(const Node& node) const {
  Index total = 0;
  for (const ValueId input : learnt_inputs(*this, node)) total += element_count(shape(input));
  return total;
}

Index Graph::weight_count() const {
  Index total = 0;
  std::set<ValueId> counted;
  for (const Node& node : nodes) {
    for (const ValueId input : learnt_inputs(*this, node)) {
      if (counted.insert(input).second) total += element_count(shape(input));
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
  std::map<std::string, DataType> declared;
  for (const Port& port : std::exchange(outputs, {})) declared[port.name] = port.type;
  for (const std::string& name : names) {
    if (!tensors.contains(name)) fail_unknown("tensor", name, keys_of(tensors));
    const ValueId value = tensors.at(name);
    outputs.push_back({name, value, false, declared.contains(name) ? declared[name] : logical_type(type(value))});
  }
}

}  // namespace ridge
