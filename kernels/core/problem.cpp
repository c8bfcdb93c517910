#include "kernels/core/problem.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "support/error.h"

namespace ridge {

std::vector<float> Parameters::bias_values() const {
  return bias ? bias->values() : std::vector<float>(weights.value().shape()[0]);
}

bool Problem::has_one_encoding() const {
  for (std::size_t i = 0; i < encodings.size(); ++i) {
    if (!is_index_input(op, i) && encodings[i] != output_encoding()) return false;
  }
  return true;
}

bool Problem::has_integral_tensors() const {
  for (std::size_t i = 0; i < encodings.size(); ++i) {
    if (!is_index_input(op, i) && is_integral(encodings[i].type)) return true;
  }
  return false;
}

Problem Problem::with_encodings(std::vector<Encoding> given) const {
  Precision lowest = Precision::f32;
  for (const Encoding& encoding : given) lowest = std::max(lowest, precision_of(encoding.type));
  if (std::ranges::count(given, DataType::f32, &Encoding::type) == std::ssize(given)) given.clear();
  return {op, inputs, output, epilogue, lowest, std::move(given), more_outputs};
}

Problem Problem::at(Precision chosen) const {
  if (is_in_blocks(chosen)) {
    Problem in_blocks = at(Precision::f32);
    in_blocks.precision = chosen;
    return in_blocks;
  }
  Encoding of_inputs{storage_type(chosen)};
  Encoding of_outputs = of_inputs;
  if (of_inputs.is_quantized()) {
    // Zero points are off centre, as in real models. Accumulated outputs have about three times the range of the
    // inputs.
    of_inputs = of_outputs = {DataType::qint8, 1.0F / 120, -7};
    if (macs() > 0 || (inputs.size() > 1 && !is_index_input(op, 1))) of_outputs = {DataType::qint8, 1.0F / 28, 5};
  }
  std::vector<Encoding> given = encodings;
  given.resize(inputs.size() + output_count());
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (!is_integral(given[i].type)) given[i] = i < inputs.size() ? of_inputs : of_outputs;
  }
  return with_encodings(given);
}

BasicEpilogue Problem::basic_epilogue() const {
  BasicEpilogue basic;
  const bool weighted = has_weights(op) && !is_composite(op);
  if (epilogue.empty() || !(weighted || std::holds_alternative<Binary>(op))) return basic;
  basic.residual = weighted && epilogue[0].kind == PostOp::add && inputs[1] == output;
  const std::size_t next = basic.residual ? 1 : 0;
  if (next < epilogue.size() && epilogue[next].kind == PostOp::activate) basic.activation = epilogue[next].activation;
  return basic;
}

Problem Problem::with_post_ops(std::size_t count) const {
  Problem shorter = *this;
  shorter.epilogue.resize(count);
  shorter.inputs.resize(operator_inputs().size() + operand_count(shorter.epilogue));
  std::vector<Encoding> kept;
  for (std::size_t i = 0; i < shorter.inputs.size(); ++i) kept.push_back(input_encoding(i));
  for (std::size_t i = 0; i < output_count(); ++i) kept.push_back(output_encoding(i));
  return shorter.with_encodings(kept);
}

Index Problem::bytes() const {
  Index total = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) total += element_count(inputs[i]) * input_encoding(i).bytes();
  for (std::size_t i = 0; i < output_count(); ++i) total += element_count(output_at(i)) * output_encoding(i).bytes();
  return has_weights(op) ? total + stored_size(storage_type(precision), element_count(weight_shape(op, inputs[0])))
                         : total;
}

std::string Problem::text() const {
  std::string text = fmt::format("{} {}", op_name(op), op_attributes(op));
  for (const PostOp& post_op : epilogue) {
    text += " +";
    text += post_op.kind == PostOp::activate ? post_op.activation.attributes()
            : post_op.kind == PostOp::apply  ? post_op.function.attributes()
            : post_op.kind == PostOp::add    ? "residual"
                                             : "multiply";
  }
  return text;
}

Problem make_typed_problem(const Op& op, std::vector<Shape> inputs, const std::vector<DataType>& types) {
  const std::vector<Shape> outputs = output_shapes(op, inputs);
  std::vector<Encoding> encodings;
  for (const std::vector<DataType>& list : {types, output_types(op, types)}) {
    for (const DataType type : list) encodings.push_back({type});
  }
  const Problem problem{.op = op,
                        .inputs = std::move(inputs),
                        .output = outputs[0],
                        .more_outputs = {outputs.begin() + 1, outputs.end()}};
  return problem.with_encodings(encodings);
}

Problem make_problem(const Op& op, std::vector<Shape> inputs, const Epilogue& epilogue) {
  std::vector<DataType> types(inputs.size());
  for (std::size_t i = 0; i < types.size(); ++i) types[i] = is_index_input(op, i) ? DataType::i64 : DataType::f32;
  Problem problem = make_typed_problem(op, std::move(inputs), types);
  if (!epilogue.empty() && !problem.encodings.empty()) fail("{} cannot have post-ops", op_name(op));
  problem.epilogue = epilogue;
  problem.inputs.resize(problem.inputs.size() + operand_count(epilogue), problem.output);
  return problem;
}

EquivalentConv as_convolution(const Problem& problem) {
  const Shape& input = problem.inputs[0];
  if (const auto* conv = std::get_if<Conv>(&problem.op)) return {*conv, input, Layout::channels_last};
  return {
      Conv{problem.output.back()}, {element_count(input) / input.back(), input.back(), 1, 1}, Layout::channels_first};
}

bool uses_gemm(const Problem& problem) {
  const auto* conv = std::get_if<Conv>(&problem.op);
  return conv != nullptr ? !conv->is_depthwise(problem.inputs[0]) : std::holds_alternative<Gemm>(problem.op);
}

void decline_operator(const Problem& problem) { fail<Unsupported>("no kernel for {}", problem.text()); }

}  // namespace ridge
