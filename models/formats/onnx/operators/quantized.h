#pragma once

#include <string>

#include "models/formats/onnx/node.h"

// What the operators of static and of dynamic quantisation share.
namespace ridge::onnx_format {

// Which inputs of a node are a tensor's scale and zero point, and the axis that they go along if there are several.
struct QuantizationInputs {
  std::size_t scale;
  std::size_t zero_point;
  Index axis = 0;
};

// The real numbers that an input's integers stand for. Constant ones keep their quantisation.
Symbol dequantized(const NodeReader& node, std::size_t index, const QuantizationInputs& indices);

// Runs the operator of this name, with the node's attributes.
Symbol run_as(const std::string& name, const NodeReader& node, Symbols operands);

}  // namespace ridge::onnx_format
