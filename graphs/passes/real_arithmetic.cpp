#include "graphs/passes/real_arithmetic.h"

#include <algorithm>
#include <utility>

#include "graphs/ir/rewriting.h"
#include "graphs/passes/passes.h"
#include "graphs/passes/real_formulas.h"
#include "support/error.h"

namespace ridge {
namespace {

[[noreturn]] void fail_without_integers(std::string_view what, const std::string& layer) {
  fail<Unsupported>("real numbers alone cannot express {} (layer '{}')", what, layer);
}

// `op` is what reads the value, if anything does. A bound that is too far out to be reached need not be exact.
void check_fits_f32(const Value& value, const Op* op, const std::string& layer) {
  if (!value.constant || !is_integral(value.type)) return;
  const auto* binary = std::get_if<Binary>(op);
  const Tensor tensor = value.constant->tensor();
  for (std::size_t i = 0; i < tensor.values.size(); ++i) {
    const bool is_negative = tensor.values[i] < 0;
    const auto bits = static_cast<std::uint64_t>(tensor.integers[i]);
    const std::uint64_t magnitude = is_negative ? 0 - bits : bits;
    if (magnitude <= kMaxExactInteger) continue;
    if (binary != nullptr && binary->kind == (is_negative ? Binary::max : Binary::min)) continue;
    fail_without_integers(fmt::format("the integer {}{}, which is past 2^24", is_negative ? "-" : "", magnitude),
                          layer);
  }
}

bool passes_indices_on(const Graph& graph, const Node& node) {
  const DataType type = graph.type(node.output());
  const bool is_wide = is_integral(type) && stored_size(type) >= stored_size(DataType::i32);
  return operator_of<Reshape>(&node) != nullptr || (operator_of<Cast>(&node) != nullptr && is_wide);
}

// For each value, whether it is an input that serves only as the indices of such Gathers, or is on its way to them.
std::vector<bool> find_token_numbers(const Graph& graph, const NodeFilter& looks_up) {
  std::vector<bool> found(graph.values.size());
  if (!looks_up) return found;
  const std::vector<int> readers = graph.reader_counts();
  std::vector<int> lookups(readers.size());
  const auto is_only_looked_up = [&](ValueId value) { return lookups[value] > 0 && lookups[value] == readers[value]; };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (operator_of<Gather>(&*node) != nullptr && looks_up(graph, *node)) ++lookups[node->inputs[1]];
    if (passes_indices_on(graph, *node) && is_only_looked_up(node->output())) ++lookups[node->inputs[0]];
  }
  for (const Port& port : graph.inputs) {
    found[port.value] = is_integral(graph.type(port.value)) && is_only_looked_up(port.value);
  }
  for (const Node& node : graph.nodes) found[node.output()] = passes_indices_on(graph, node) && found[node.inputs[0]];
  return found;
}

void check_has_real_form(const Graph& graph, const std::vector<bool>& tokens) {
  for (const Node& node : graph.nodes) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Value& input = graph.values[node.inputs[i]];
      if (!is_index_input(node.op, i)) {
        check_fits_f32(input, &node.op, node.name);
      } else if (!input.constant && !tokens[node.inputs[i]]) {
        fail_without_integers(fmt::format("a {} whose indices are computed", op_name(node.op)), node.name);
      }
    }
    if (const auto* top = std::get_if<TopK>(&node.op); top != nullptr && top->count > 1) {
      fail_without_integers("a top_k of more than one value", node.name);
    }
    const bool is_self_comparison = operator_of<Compare>(&node) != nullptr && node.inputs[0] == node.inputs[1];
    if (is_self_comparison && !is_integral(graph.type(node.inputs[0]))) {
      fail_without_integers("a test for NaN", node.name);
    }
  }
  for (const Port& port : graph.outputs) check_fits_f32(graph.values[port.value], nullptr, port.name);
}

Reduce extreme_of(const TopK& top) { return {top.largest ? Reduce::max : Reduce::min, {top.axis, top.axis + 1}}; }

// Changes the tensors alone, and so breaks the type rules of the nodes that are to be replaced.
Graph with_real_tensors(Graph graph, const std::vector<bool>& tokens) {
  for (std::vector<Port>* ports : {&graph.inputs, &graph.outputs}) {
    for (Port& port : *ports) {
      if (is_integral(graph.type(port.value)) && !tokens[port.value]) port.type = DataType::f32;
    }
  }
  for (Node& node : std::exchange(graph.nodes, {})) {
    // Indices stay integers, in a copy that nothing else reads.
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (!is_index_input(node.op, i) || tokens[node.inputs[i]]) continue;
      Value indices = graph.values[std::exchange(node.inputs[i], graph.values.size())];
      graph.values.push_back(std::move(indices));
    }
    // A rule replaces one output, so a TopK keeps only its positions.
    if (const auto* top = std::get_if<TopK>(&node.op)) {
      graph.nodes.push_back({node.name, extreme_of(*top), node.inputs, {node.output()}});
      node.outputs.erase(node.outputs.begin());
    }
    graph.nodes.push_back(std::move(node));
  }
  for (ValueId id = 0; id < tokens.size(); ++id) {
    Value& value = graph.values[id];
    if (!is_integral(value.type) || tokens[id]) continue;
    value.type = DataType::f32;
    if (!value.constant) continue;
    const Constant whole = *value.constant;
    value.constant = Constant(whole.shape(), [whole](Index first, std::span<float> part) { whole.read(first, part); });
  }
  return graph;
}

// Each overload returns the result of a node's replacement, or nothing where real numbers give the same.
struct RealReplacement {
  using Result = std::optional<ValueId>;

  Builder& builder;
  const std::vector<ValueId>& inputs;
  DataType type;  // that which the first input had
  RealFormulas formulas{builder};

  Result operator()(const Cast& cast) { return formulas.cast(inputs[0], type, cast.to); }
  Result operator()(const Compare& compare) { return formulas.compare(compare.kind, inputs[0], inputs[1], type); }
  Result operator()(const Where& /*op*/) { return formulas.where(inputs[0], inputs[1], inputs[2]); }
  Result operator()(const Modulo& modulo) { return formulas.remainder(modulo, inputs[0], inputs[1], type); }
  Result operator()(const TopK& top) { return formulas.position(extreme_of(top), inputs[0]); }

  Result operator()(const Binary& binary) {
    if (binary.kind == Binary::divide && is_integral(type)) return formulas.quotient(inputs[0], inputs[1], type);
    if (binary.kind == Binary::multiply && RealFormulas::wraps(type))
      return formulas.product(inputs[0], inputs[1], type);
    return wrapped_if(binary.kind == Binary::add || binary.kind == Binary::subtract, binary);
  }
  Result operator()(const Unary& unary) {
    return wrapped_if(unary.kind == Unary::abs && traits_of(type).kind == TypeTraits::signed_integer, unary);
  }
  Result operator()(const Reduce& reduce) {
    return wrapped_if(reduce.kind == Reduce::sum || reduce.kind == Reduce::product, reduce);
  }
  Result operator()(const CumSum& sums) { return wrapped_if(true, sums); }
  template <class Other>
  Result operator()(const Other& /*op*/) {
    return std::nullopt;
  }

  Result wrapped_if(bool may_overflow, const Op& op) {
    if (!may_overflow || !RealFormulas::wraps(type)) return std::nullopt;
    return formulas.wrapped(builder.add(op, inputs), type);
  }
};

}  // namespace

bool needs_real_arithmetic(const Graph& graph) {
  const auto is_whole = [&](ValueId value) { return is_integral(graph.type(value)); };
  const auto is_typed = [&](const Node& node) {
    return std::holds_alternative<Cast>(node.op) || std::holds_alternative<Modulo>(node.op) ||
           std::ranges::any_of(node.outputs, is_whole) || std::ranges::any_of(node.value_inputs(), is_whole);
  };
  return std::ranges::any_of(graph.nodes, is_typed) || std::ranges::any_of(graph.inputs, is_whole, &Port::value) ||
         std::ranges::any_of(graph.outputs, is_whole, &Port::value);
}

Graph in_real_arithmetic(const Graph& graph, const NodeFilter& looks_up) {
  if (!needs_real_arithmetic(graph)) return graph;
  // Constants are folded while they are still exact.
  const Graph typed = fold_constants(remove_dead_layers(graph));
  const std::vector<bool> tokens = find_token_numbers(typed, looks_up);
  check_has_real_form(typed, tokens);
  std::vector<DataType> operand_types(typed.values.size());  // by output
  for (const Node& node : typed.nodes) {
    for (const ValueId output : node.outputs) operand_types[output] = logical_type(typed.type(node.inputs[0]));
  }
  const Rule rule = [&](Builder& builder, const Node& node, const std::vector<ValueId>& inputs) {
    if (tokens[node.output()]) return RealReplacement::Result();
    return std::visit(RealReplacement{builder, inputs, operand_types[node.output()]}, node.op);
  };
  return remove_dead_layers(fold_constants(rewrite(with_real_tensors(typed, tokens), rule)));
}

}  // namespace ridge
