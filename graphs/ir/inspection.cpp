#include "graphs/ir/inspection.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <memory>

#include "kernels/ops/common/rules.h"
#include "support/cli/table.h"
#include "support/error.h"

namespace ridge {
namespace {

void verify_node(const Graph& graph, const Node& node) {
  const Problem problem = graph.problem(node);
  const Shapes operands = problem.operator_inputs();
  std::vector<DataType> types(operands.size());
  for (std::size_t i = 0; i < types.size(); ++i) types[i] = logical_type(problem.input_encoding(i).type);
  const auto shape_of = [&](ValueId value) { return graph.shape(value); };
  const auto type_of = [&](ValueId value) { return logical_type(graph.type(value)); };
  if (!std::ranges::equal(output_shapes(node.op, operands), node.outputs, {}, {}, shape_of))
    fail("its output breaks the shape rule");
  if (!std::ranges::equal(output_types(node.op, types), node.outputs, {}, {}, type_of))
    fail("its output breaks the type rule");
  for (const Shape& operand : Shapes(problem.inputs).subspan(operands.size()))
    broadcast_to_first(std::vector{problem.output, operand});
  if (!has_weights(node.op)) return;

  const Shape weights = weight_shape(node.op, operands[0]);
  const std::span<const ValueId> given = node.weight_inputs();
  if (given.empty() || graph.shape(given[0]) != weights) fail("its weights have the wrong shape");
  if (given.size() > 1 && graph.shape(given[1]) != Shape{weights[0]}) fail("its bias has the wrong shape");
}

}  // namespace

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
        for (const ValueId output : node.outputs) {
          if (made.at(output)) fail("its output is made twice");
          made[output] = true;
        }
      });
    }
    for (const Port& output : graph.outputs) check_made(output.value);
  } catch (const InputError& error) {
    fail<std::logic_error>("the graph is broken: {}", error.what());
  }
}

std::string graph_text(const Graph& graph) {
  // Weights have a column of their own, and no number.
  std::vector<Index> numbers = {0};
  for (const Value& value : graph.values) numbers.push_back(numbers.back() + (value.is_weight ? 0 : 1));
  const auto label = [&](ValueId value) {
    return fmt::format("{}{}", graph.values[value].constant ? '#' : '%', numbers[value]);
  };
  const auto labels = [&](const std::vector<ValueId>& values) {
    std::vector<std::string> texts(values.size());
    std::ranges::transform(values, texts.begin(), label);
    return fmt::format("{}", fmt::join(texts, " "));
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
    rows.push_back({labels(node.outputs), tensor_text(node.output()), node.name, problem.text(),
                    labels(node.problem_inputs()), count(graph.weight_count(node)),
                    count(problem.macs() / graph.batch())});
  }
  for (const Port& output : graph.outputs) {
    rows.push_back({"", shape_text(graph.shape(output.value)), output.name, "output", label(output.value)});
  }
  return format_table(rows, "<<<<<>");
}

std::string fingerprint(const Graph& graph) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), XXH3_freeState);
  XXH3_128bits_reset(state.get());
  const std::string text = graph_text(graph);
  XXH3_128bits_update(state.get(), text.data(), text.size());
  const auto add_blocks = [&]<class Number>(const Constant& constant,
                                            void (Constant::*read)(Index, std::span<Number>) const) {
    constexpr Index kBlock = 1 << 16;
    std::vector<Number> block;
    for (Index first = 0; first < constant.size(); first += kBlock) {
      block.resize(std::min(kBlock, constant.size() - first));
      (constant.*read)(first, block);
      XXH3_128bits_update(state.get(), block.data(), block.size() * sizeof(Number));
    }
  };
  const auto add = [&](const Value& value) {
    if (!value.constant) return;
    is_integral(value.type) ? add_blocks(*value.constant, &Constant::read_integers)
                            : add_blocks(*value.constant, &Constant::read);
  };
  for (const Value& value : graph.values) {
    if (!value.is_weight) add(value);
  }
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.weight_inputs()) add(graph.values[input]);
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(state.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace ridge
