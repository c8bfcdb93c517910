#pragma once

#include "graphs/ir/builder.h"

namespace ridge::darknet {

// Applies the activation that Darknet knows by this name.
ValueId activate(Builder& builder, ValueId x, const std::string& name);

// Divide relu(x), or exp(x), by its sum along an axis. Darknet's epsilon makes the results add up to just under 1.
ValueId relu_normalize(Builder& builder, ValueId x, Index axis);
ValueId softmax_normalize(Builder& builder, ValueId x, Index axis);

// x, if the factor is 1.
ValueId times(Builder& builder, ValueId x, float factor);

// The activation that is this operator, if there is one.
std::optional<std::string> activation_name(const Op& op);

}  // namespace ridge::darknet
