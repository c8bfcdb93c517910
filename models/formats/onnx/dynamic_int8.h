#pragma once

#include "models/core/model.h"
#include "models/formats/onnx/protobuf.h"

namespace ridge::onnx_format {

inline constexpr const char* kQuantizedAttention = "com.microsoft.QAttention";
inline constexpr const char* kMatMulIntegerToFloat = "com.microsoft.MatMulIntegerToFloat";
// No file has this one. Its inputs are like those of the last, and its attributes like a ConvInteger's.
inline constexpr const char* kConvIntegerToFloat = "ridge.ConvIntegerToFloat";

// ONNX Runtime's quantiser writes a layer in dynamic int8 as a DynamicQuantizeLinear, a MatMulInteger or a ConvInteger,
// a Cast, and a Mul by the product of the scales. This replaces that Mul with one node of the types above. Such a node
// gets the real tensor, with no scale, in place of the results of a DynamicQuantizeLinear, and so quantises it itself.
//
// The other nodes stay, and run only if something else reads them. A tensor that the user feeds is never bypassed.
void fuse_dynamic_int8(File& file, const ModelOptions& options);

}  // namespace ridge::onnx_format
