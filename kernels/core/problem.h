#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/ops/ops.h"
#include "kernels/types/constant.h"
#include "kernels/types/encoding.h"

namespace ridge {

// The post-ops that a kernel fuses after its operator: output = activation(result + residual).
// Conv and Gemm take both; Binary takes the activation.
struct Epilogue {
  bool residual = false;  // one more input, the last, of the output's shape
  Activation activation;

  bool empty() const { return !residual && activation.kind == Activation::none; }
};

// The constants of a Conv, a Deconv or a Gemm, which a provider packs when it prepares.
struct Parameters {
  std::optional<Constant> weights;
  std::optional<Constant> bias;
  std::optional<Quantization> quantization;  // of the weights

  Index size() const { return (weights ? weights->size() : 0) + (bias ? bias->size() : 0); }
  // The bias, or zeros.
  std::vector<float> bias_values() const;
};

// One operation on tensors of known shapes.
struct Problem {
  Op op;
  std::vector<Shape> inputs;
  Shape output;
  Epilogue epilogue;
  Precision precision = Precision::f32;  // the lowest of its tensors'
  std::vector<Encoding> encodings;       // of the inputs, then the output; empty for f32

  Encoding input_encoding(std::size_t input) const { return encodings.empty() ? Encoding() : encodings[input]; }
  Encoding output_encoding() const { return encodings.empty() ? Encoding() : encodings.back(); }
  bool has_one_encoding() const;
  Problem with_encodings(std::vector<Encoding> given) const;
  // With every tensor in one precision. The int8 scales suit the data of seeded_case.
  Problem at(Precision chosen) const;

  // Multiply-accumulates of convolutions and matrix multiplications; 0 for the rest.
  Index macs() const;
  // Nominal arithmetic: two for each MAC, or one for each tap of a pooling.
  Index operations() const;
  // The least memory traffic: each input, weight and output once.
  Index bytes() const;
  std::string text() const;
};

// Applies the shape rule. `inputs` leaves out the residual, which is added to them.
Problem make_problem(const Op& op, std::vector<Shape> inputs, const Epilogue& epilogue = {});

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
