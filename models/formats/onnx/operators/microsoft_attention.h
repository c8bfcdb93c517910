#pragma once

#include "models/formats/onnx/node.h"

namespace ridge::onnx_format {

// All that com.microsoft's Attention does after its projection and bias. `qkv` is [batch, tokens, the features of the
// queries, keys and values], and `mask_input` is the position of the node's optional mask_index.
ValueId packed_attention(const NodeReader& node, ValueId qkv, std::size_t mask_input);

}  // namespace ridge::onnx_format
