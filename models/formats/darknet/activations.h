#pragma once

#include "graphs/ir/builder.h"

namespace ridge::darknet {

// Applies the activation that Darknet knows by this name.
ValueId activate(Builder& builder, ValueId x, const std::string& name);

// Shares that add up to just under 1 along an axis: of the positive values, or of the exponentials.
ValueId relu_shares(Builder& builder, ValueId x, Index axis);
ValueId softmax_shares(Builder& builder, ValueId x, Index axis);

// x, if the factor is 1.
ValueId times(Builder& builder, ValueId x, float factor);

// The activation that is this operator, if there is one.
std::optional<std::string> activation_name(const Op& op);

}  // namespace ridge::darknet
