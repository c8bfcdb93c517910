#include "models/formats/nnef/network.h"

#include "support/error.h"

namespace ridge::nnef {

void Budget::spend(Index steps) {
  constexpr Index kMaxSteps = Index{1} << 23;
  spent_ += steps;
  if (spent_ > kMaxSteps) fail("expanding the graph passes the limit of {} steps", kMaxSteps);
}

ValueId Network::tensor(const Term& term) {
  if (term.is<TensorId>()) return term.tensor();
  budget.spend(term.size());
  return builder.constant(Constant(term.block()));
}

void Network::account() {
  const std::vector<Value>& values = builder.graph().values;
  for (ValueId value = origins_.size(); value < values.size(); ++value) {
    Origin found = Origin::inputs;
    if (const std::optional<Constant>& known = values[value].constant) {
      found = known->is_placeholder() ? Origin::placeholders : Origin::constants;
    } else if (const Node* node = builder.producer(value)) {
      const bool lacks_weights = has_weights(node->op) && builder.graph().weights(*node).is_placeholder();
      found = lacks_weights ? Origin::placeholders : Origin::constants;
      for (const ValueId input : node->problem_inputs()) found = std::max(found, origins_[input]);
      if (std::holds_alternative<Gather>(node->op)) budget.spend(element_count(values[node->inputs[1]].shape));
    }
    origins_.push_back(found);
  }
}

Network::Origin Network::origin(ValueId value) {
  account();
  return origins_[value];
}

Shape Network::declared_shape(ValueId value) {
  Shape shape = builder.shape(value);
  if (origin(value) == Origin::inputs && shape.size() >= 2 && shape[0] % batch == 0) {
    shape[0] = shape[0] / batch * declared_batch;
  }
  return shape;
}

Constant Network::constant(ValueId value) {
  if (origin(value) == Origin::inputs) fail("its weights depend on an input, which is not supported");
  return builder.as_constant(value).value_or(Constant(builder.shape(value)));
}

Parameters Network::weights(ValueId value, std::optional<Index> output_axis) {
  Parameters parameters{constant(value)};
  if (const auto found = scales.find(value); found != scales.end()) {
    const Quantization& quantization = found->second.quantization;
    budget.spend(std::ssize(quantization.scales));
    if (quantization.scales.size() == 1 || found->second.axis == output_axis) parameters.quantization = quantization;
  }
  return parameters;
}

}  // namespace ridge::nnef
