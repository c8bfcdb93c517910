#pragma once

#include <optional>
#include <span>
#include <string>

#include "models/formats/channels_last/lowered_model.h"
#include "models/formats/common/writing.h"

// Which nodes TensorFlow and TFLite have an operator for, and what takes the place of the others.
namespace ridge::channels_last {

// "SAME" or "VALID", if either gives the window.
std::optional<std::string> named_padding(std::span<const Slide> window, const Shape& input);

bool takes_depthwise_kernel(const Conv& conv, const Shape& input, Target target);

// "Relu" or "Relu6", or else empty.
std::string fusable_name(const Activation& activation);

// The options with which the engines give the result of a Resize, if any do.
std::optional<Sampling> engine_sampling(const Graph& graph, const Node& node);

// Whether a node's weights are int8 without zero points, which TFLite can multiply by an input that it quantises anew
// in each run.
bool has_dynamic_range_weights(const Graph& graph, const Node& node);

// See Format::keeps_whole.
bool keeps_whole(const Graph& graph, const Node& node, Target target);

// Decomposes each node that the engine has no operator for. One that has no decomposition either stays.
Graph in_engine_operators(Graph graph, Target target);

}  // namespace ridge::channels_last
