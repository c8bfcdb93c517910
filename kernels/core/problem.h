#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kernels/core/epilogue.h"
#include "kernels/ops/ops.h"
#include "kernels/types/constant.h"
#include "kernels/types/encoding.h"
#include "kernels/types/precision.h"

namespace ridge {

// The operands that are known when a kernel is prepared. It packs the weights and the bias, if its operator has them.
// It may pack any of the other constants too, and then says so in KernelTraits::packed.
struct Parameters {
  std::optional<Constant> weights;
  std::optional<Constant> bias;
  std::optional<Quantization> quantization;         // of the weights
  std::map<std::size_t, Constant> constant_inputs;  // by their position in Problem::inputs

  // The bias, or zeros.
  std::vector<float> bias_values() const;
};

// One operation on tensors of known shapes and types.
struct Problem {
  Op op;
  std::vector<Shape> inputs;  // the operator's, less its weights and bias, and then those of the post-ops
  Shape output;               // the first
  Epilogue epilogue;
  Precision precision =
      Precision::f32;               // the lowest of its tensors', or that of a Gemm's weights if they are in blocks
  std::vector<Encoding> encodings;  // of the inputs, then the outputs; empty if all are f32
  std::vector<Shape> more_outputs;

  std::size_t output_count() const { return 1 + more_outputs.size(); }
  const Shape& output_at(std::size_t index) const { return index == 0 ? output : more_outputs[index - 1]; }
  Shapes operator_inputs() const { return Shapes(inputs).first(inputs.size() - operand_count(epilogue)); }

  Encoding input_encoding(std::size_t input) const { return encodings.empty() ? Encoding() : encodings[input]; }
  Encoding output_encoding(std::size_t index = 0) const { return input_encoding(inputs.size() + index); }
  // These two pass over an input of indices.
  bool has_one_encoding() const;
  bool has_integral_tensors() const;
  Problem with_encodings(std::vector<Encoding> given) const;
  // With every real tensor in one precision, or in f32 beside weights in blocks. The int8 scales suit the data of
  // seeded_case.
  Problem at(Precision chosen) const;

  // The first post-ops, as far as they are basic: a Conv or a Gemm has both kinds, and a Binary the activation.
  BasicEpilogue basic_epilogue() const;
  bool has_basic_epilogue() const { return basic_epilogue().list().size() == epilogue.size(); }
  // With only the first `count` post-ops, and their operands.
  Problem with_post_ops(std::size_t count) const;

  // Multiply-accumulates of convolutions and matrix multiplications; 0 for the rest.
  Index macs() const { return op_macs(op, operator_inputs(), output); }
  // Nominal arithmetic: two for each MAC, or one for each tap of a pooling.
  Index operations() const { return op_operations(op, operator_inputs(), output); }
  // The least memory traffic: each input, weight and output once.
  Index bytes() const;
  std::string text() const;
};

// Applies the shape rule. `inputs` leaves out the operands of post-ops, which are added with the output's shape.
// Indices are i64, and the other inputs f32.
Problem make_problem(const Op& op, std::vector<Shape> inputs, const Epilogue& epilogue = {});
// The same with inputs of other types.
Problem make_typed_problem(const Op& op, std::vector<Shape> inputs, const std::vector<DataType>& types);

// A Conv as it is, or a Gemm as a 1x1 convolution with a pixel for each row.
struct EquivalentConv {
  Conv conv;
  Shape input;
  Layout layout;  // the one that puts the problem's own tensors in channels-last order
};

EquivalentConv as_convolution(const Problem& problem);

// A Gemm, or a Conv that is not depthwise.
bool uses_gemm(const Problem& problem);

// For a provider that has no kernel for an operator.
[[noreturn]] void decline_operator(const Problem& problem);

}  // namespace ridge
