#pragma once

#include <vector>

#include "models/formats/common/writing.h"

// ncnn's LSTM, GRU and RNN, whose gates and biases lie otherwise than a Recurrent's. layers.h has their reading.
namespace ridge::ncnn {

// Whether one of them is this node, which must be a Recurrent.
bool has_recurrent_layer(const Graph& graph, const Node& node);

// The layer's arrays, in the order of the .bin file.
std::vector<Constant> recurrent_arrays(const Graph& graph, const Node& node);

}  // namespace ridge::ncnn
