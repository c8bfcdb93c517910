#pragma once

#include "models/formats/common/writing.h"

// Writing int8 for ncnn: every range is symmetric, and only the inputs of layers with weights are quantised.
namespace ridge::ncnn {

// An asymmetric range (one whose zero point is not 0) may stand for an activation, such as ReLU6, so it becomes a
// clamp.
Graph with_asymmetric_ranges_as_clamps(Graph graph);

// Each group of an int8 convolution becomes a layer of its own, unless it is depthwise. ncnn has only one scale for a
// group, and with AVX-512 its grouped int8 layer gives wrong answers.
Graph with_int8_groups_split(const Graph& graph);

// Appends the weights, the bias and the scales of an int8 layer, and returns its int8_scale_term setting. `groups` is 0
// for an inner product. With `output`, the layer gives an int8 blob.
std::string append_integer_weights(std::string& bytes, const Writing& writing, const Node& node, Index groups,
                                   const Quantization* output);

}  // namespace ridge::ncnn
