#pragma once

#include "kernels/ops/matrix/gemm.h"
#include "kernels/ops/spatial/conv.h"

namespace ridge {

// Layers in dynamic int8. Each run quantises the whole real input to uint8 over its own range, as ONNX's
// DynamicQuantizeLinear does, multiplies by weights that are quantised already, and gives real numbers. The weights are
// held dequantised, with Parameters::quantization beside them.

struct DynamicGemm {
  static constexpr std::string_view kName = "dynamic_gemm";
  static constexpr bool kComposite = true;
  Gemm layer;

  Shape output_shape(Shapes inputs) const { return layer.output_shape(inputs); }
  std::string attributes() const { return layer.attributes(); }
  static Index macs(Shapes inputs, const Shape& output) { return Gemm::macs(inputs, output); }
  std::optional<Term> decompose(Terms inputs) const;
  Shape weight_shape(const Shape& input) const { return layer.weight_shape(input); }
};

struct DynamicConv {
  static constexpr std::string_view kName = "dynamic_conv";
  static constexpr bool kComposite = true;
  Conv layer;

  Shape output_shape(Shapes inputs) const { return layer.output_shape(inputs); }
  std::string attributes() const { return layer.attributes(); }
  Index macs(Shapes inputs, const Shape& output) const { return layer.macs(inputs, output); }
  std::optional<Term> decompose(Terms inputs) const;
  Shape weight_shape(const Shape& input) const { return layer.weight_shape(input); }
};

}  // namespace ridge
