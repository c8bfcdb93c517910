#pragma once

#include "models/formats/onnx/writer/node_writer.h"

namespace ridge::onnx_format::writer {

// Writes the current node, or throws Unsupported.
void put_node(NodeWriter& out);

// Whether ONNX Runtime gives the result of `resize` in any of its modes.
bool has_resize_modes(const Resize& resize, const Shape& input);

}  // namespace ridge::onnx_format::writer
