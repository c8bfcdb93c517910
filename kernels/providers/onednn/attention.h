#pragma once

#include "kernels/core/kernel.h"

namespace ridge::onednn {

// Any form of Attention in f32, from oneDNN's matmul and softmax.
KernelPtr prepare_attention(const Attention& attention, const Request& request);

}  // namespace ridge::onednn
