#include "kernels/ops/ops.h"

#include <algorithm>

#include "kernels/ops/common/rules.h"

namespace ridge {

std::string_view op_name(const Op& op) {
  return std::visit([]<class Operator>(const Operator&) { return Operator::kName; }, op);
}

std::string op_attributes(const Op& op) {
  return std::visit([](const auto& chosen) { return chosen.attributes(); }, op);
}

std::vector<Shape> output_shapes(const Op& op, Shapes inputs) {
  const auto rule = [&](const auto& chosen) -> std::vector<Shape> {
    if constexpr (requires { chosen.output_shapes(inputs); }) {
      return chosen.output_shapes(inputs);
    } else {
      return {chosen.output_shape(inputs)};
    }
  };
  std::vector<Shape> outputs = std::visit(rule, op);
  std::ranges::for_each(outputs, check_shape);
  check_shape(weight_shape(op, inputs[0]));
  return outputs;
}

Shape output_shape(const Op& op, Shapes inputs) { return output_shapes(op, inputs)[0]; }

std::vector<DataType> output_types(const Op& op, Types inputs) {
  const auto rule = [&](const auto& chosen) -> std::vector<DataType> {
    if constexpr (requires { chosen.output_types(inputs); }) {
      return chosen.output_types(inputs);
    } else if constexpr (requires { chosen.output_type(inputs); }) {
      return {chosen.output_type(inputs)};
    } else {
      return {real_type(inputs)};
    }
  };
  return std::visit(rule, op);
}

Index op_macs(const Op& op, Shapes inputs, const Shape& output) {
  const auto rule = [&](const auto& chosen) -> Index {
    if constexpr (requires { chosen.macs(inputs, output); }) return chosen.macs(inputs, output);
    return 0;
  };
  return std::visit(rule, op);
}

Index op_operations(const Op& op, Shapes inputs, const Shape& output) {
  const auto rule = [&](const auto& chosen) -> Index {
    if constexpr (requires { chosen.operations(inputs, output); }) return chosen.operations(inputs, output);
    return 2 * op_macs(op, inputs, output);
  };
  return std::visit(rule, op);
}

bool has_weights(const Op& op) {
  return std::visit(
      []<class Operator>(const Operator&) {
        return requires { &Operator::weight_shape; };
      },
      op);
}

Shape weight_shape(const Op& op, const Shape& input) {
  const auto rule = [&](const auto& chosen) -> Shape {
    if constexpr (requires { chosen.weight_shape(input); }) return chosen.weight_shape(input);
    return {};
  };
  return std::visit(rule, op);
}

bool has_channels_at_end(const Op& op) {
  return std::holds_alternative<Gemm>(op) || std::holds_alternative<DynamicGemm>(op);
}

bool is_index_input(const Op& op, std::size_t input) {
  const auto rule = [&]<class Operator>(const Operator&) {
    if constexpr (requires { Operator::kIndexInput; }) return input == Operator::kIndexInput;
    return false;
  };
  return std::visit(rule, op);
}

bool is_composite(const Op& op) {
  const auto rule = [&]<class Operator>([[maybe_unused]] const Operator& chosen) {
    if constexpr (requires { chosen.is_composite(); }) return chosen.is_composite();
    return requires { requires Operator::kComposite; };
  };
  return std::visit(rule, op);
}

}  // namespace ridge
