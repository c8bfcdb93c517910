#include "models/formats/caffe2/operators.h"

#include <algorithm>
#include <cmath>

#include "graphs/ir/decompositions.h"
#include "support/error.h"

namespace ridge::caffe2 {
namespace {

constexpr Index kMaxListed = Index{1} << 16;

const OperatorTable& all_operators() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (const auto part : {fill_operators, image_operators, arithmetic_operators, movement_operators})
      all.merge(part());
    return all;
  }();
  return table;
}

}  // namespace

ValueId Operator::input(std::size_t index) const {
  if (index >= inputs.size()) fail("it needs {} inputs, and has {}", index + 1, inputs.size());
  return inputs[index];
}

Index Operator::inner_axis(Index axis) const {
  axis = normal_axis(axis, rank());
  return axis == 0 && builder.as_constant(input()) ? axis : batch.inner_axis(axis, rank());
}

Constant Operator::constant(std::size_t index) const {
  std::optional<Constant> known = builder.graph().values[input(index)].constant;
  if (!known) known = builder.as_constant(input(index));
  if (!known) fail("its input '{}' is not a constant", message->input(static_cast<int>(index)));
  return *known;
}

std::vector<float> Operator::reals(std::size_t index) const {
  const Constant known = constant(index);
  if (known.is_placeholder() || known.size() > kMaxListed) {
    fail("its input '{}' is not a short list of numbers", message->input(static_cast<int>(index)));
  }
  return known.values();
}

Shape Operator::integers(std::size_t index) const {
  constexpr auto kBound = static_cast<float>(2 * kMaxElements);
  Shape values;
  for (const float value : reals(index)) {
    if (value != std::floor(value)) fail("it needs integers, and has {}", value);
    values.push_back(static_cast<Index>(std::clamp(value, -kBound, kBound)));
  }
  return values;
}

LayerRole operator_role(const std::string& type) {
  static const std::set<std::string> detectors = {"BBoxTransform", "BoxWithNMSLimit", "GenerateProposals",
                                                  "GenerateProposalsCPP"};
  if (type == kInputType) return LayerRole::input;
  if (detectors.contains(type)) return LayerRole::detection;
  return all_operators().contains(type) ? LayerRole::supported : LayerRole::unsupported;
}

Outputs add_operator(Operator& op) {
  const auto row = all_operators().find(op.message->type());
  if (row == all_operators().end()) fail("its type is not supported");
  if (std::ssize(op.inputs) > row->second.most_inputs) fail("it is not supported with {} inputs", op.inputs.size());
  // Other engines only choose an algorithm.
  if (op.message->engine().starts_with("DNNLOWP"))
    fail("its engine {} quantises, which is not supported", op.message->engine());
  if (const std::string order = op.arguments.text("order", "NCHW"); order != "NCHW") {
    fail("its order is {}, and only NCHW is supported", order);
  }
  Outputs outputs = row->second.add(op);
  op.arguments.refuse_unread();
  return outputs;
}

}  // namespace ridge::caffe2
