#pragma once

#include "models/formats/onnx/writer/node_writer.h"

// Writing the layers that have weights, and the poolings, which have windows as convolutions do.
namespace ridge::onnx_format::writer {

void put(NodeWriter& out, const Conv& conv);
void put(NodeWriter& out, const Conv3d& conv);
void put(NodeWriter& out, const Deconv& deconv);
void put(NodeWriter& out, const Deconv3d& deconv);
void put(NodeWriter& out, const Pool& pool);
void put(NodeWriter& out, const Pool3d& pool);
void put(NodeWriter& out, const Gemm& gemm);
void put(NodeWriter& out, const DynamicGemm& gemm);
void put(NodeWriter& out, const DynamicConv& conv);
void put(NodeWriter& out, const Recurrent& recurrent);

// Whether ONNX's recurrent operators have all the activations of this one.
bool has_named_activations(const Recurrent& recurrent);

}  // namespace ridge::onnx_format::writer
