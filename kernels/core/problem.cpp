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
  return std::ranges::count(encodings, output_encoding()) == std::ssize(encodings);
}

Problem Problem::with_encodings(std::vector<Encoding> given) const {
  const Precision lowest = std::ranges::max(given, {}, &Encoding::precision).precision;
  if (lowest == Precision::f32) given.clear();
  return {op, inputs, output, epilogue, lowest, std::move(given)};
}

Problem Problem::at(Precision chosen) const {
  if (chosen != Precision::int8) return with_encodings(std::vector(inputs.size() + 1, Encoding{chosen}));
  // Zero points are off centre, as in real models. Accumulated outputs have about three times the range of the inputs.
  std::vector given(inputs.size() + 1, Encoding{chosen, 1.0F / 120, -7});
  if (macs() > 0 || inputs.size() > 1) given.back() = {chosen, 1.0F / 28, 5};
  return with_encodings(given);
}

Index Problem::macs() const {
  const Shape weights = weight_shape(op, inputs[0]);
  if (std::holds_alternative<MatMul>(op)) return element_count(output) * inputs[0].back();
  if (std::holds_alternative<Deconv>(op)) return ImageShape(inputs[0]).pixels() * element_count(weights);
  return weights.empty() ? 0 : element_count(output) * (element_count(weights) / weights[0]);
}

Index Problem::operations() const {
  const auto* pool = std::get_if<Pool>(&op);
  return pool != nullptr ? element_count(output) * pool->window[0].kernel * pool->window[1].kernel : 2 * macs();
}

Index Problem::bytes() const {
  Index elements = element_count(output);
  for (const Shape& input : inputs) elements += element_count(input);
  if (const Shape weights = weight_shape(op, inputs[0]); !weights.empty()) elements += element_count(weights);
  return elements * element_bytes(precision);
}

std::string Problem::text() const {
  std::string text = fmt::format("{} {}", op_name(op), op_attributes(op));
  if (epilogue.residual) text += " +residual";
  if (epilogue.activation.kind != Activation::none) text += " +" + epilogue.activation.attributes();
  return text;
}

Problem make_problem(const Op& op, std::vector<Shape> inputs, const Epilogue& epilogue) {
  Shape output = output_shape(op, inputs);
  if (epilogue.residual) inputs.push_back(output);
  return {op, std::move(inputs), std::move(output), epilogue};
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
