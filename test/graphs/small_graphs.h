#pragma once

#include <functional>

#include "graphs/execution/executor.h"
#include "graphs/execution/step.h"
#include "graphs/ir/decompositions.h"
#include "kernels/providers/registry.h"

// What the tests of graphs share.
namespace ridge {

using Make = std::function<ValueId(Builder&, ValueId)>;

inline Graph graph_of(const Shape& shape, const Make& make) {
  Builder builder;
  builder.output("y", make(builder, builder.input("x", shape)));
  return builder.finish();
}

inline std::vector<Tensor> evaluate_on(std::string_view provider, const Graph& graph,
                                       const std::vector<Tensor>& inputs) {
  return evaluate(graph, find_provider(provider), 1, inputs);
}

inline std::vector<std::string_view> operators_of(const Graph& graph) {
  std::vector<std::string_view> names;
  names.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) names.push_back(op_name(node.op));
  return names;
}

// Less the changes of layout and encoding.
inline std::vector<std::string_view> operators_of(const Plan& plan) {
  std::vector<std::string_view> names;
  for (const Step& step : plan.steps) {
    if (!std::holds_alternative<Convert>(step.problem.op)) names.push_back(op_name(step.problem.op));
  }
  return names;
}

inline constexpr std::int64_t kOddBeyondDoubles = (std::int64_t{1} << 53) + 1;

// Integers and booleans between real layers, so that they cross layouts, providers and devices. The inputs are an
// image, integers and booleans, each of 1x2x2x3. Small whole numbers in the image stay exact in f16.
inline Graph graph_of_many_types() {
  const Shape shape = {1, 2, 2, 3};
  Builder b;
  const auto swap_channels = [&](ValueId x) { return b.add(Conv{2}, {x}, {Constant(Tensor{{4}, {0, 1, 1, 0}})}); };
  const auto integer = [&](std::int64_t value) { return b.constant(Constant::filled({}, DataType::i64, value)); };
  const ValueId image = swap_channels(b.input("image", shape));
  const ValueId integers = b.input("integers", shape, false, DataType::i64);
  const ValueId flags = b.input("flags", shape, false, DataType::boolean);

  const ValueId negative = b.compare(Compare::less, image, b.scalar_like(image, 0));
  const ValueId both = b.binary(Binary::min, negative, flags);
  const ValueId digits = b.elementwise(Modulo(), {integers, integer(4)});
  const ValueId chosen = select(b, both, b.binary(Binary::add, integers, integer(kOddBeyondDoubles)), digits);
  const ValueId looked_up = gather_at(b, b.constant(Constant(Tensor{{4}, {10, 20, 30, 40}})), 0, digits);
  const ValueId mixed = select(b, flags, looked_up, b.cast(digits, DataType::f32));
  b.output("booleans", b.add(Concat{1}, {negative, both}));
  b.output("chosen", chosen);
  b.output("sum", reduce(b, Reduce::sum, chosen, {0, 1, 2, 3}, false));
  b.output("bytes", b.cast(integers, DataType::u8));
  b.output("reals", swap_channels(mixed));
  b.output("largest", arg_extreme(b, b.flatten(image), 1, true));
  return b.finish();
}

}  // namespace ridge
