#pragma once

#include "kernels/ops/common/operator.h"
#include "kernels/ops/common/term.h"
#include "kernels/types/window.h"

// Shorthands for decompositions.
namespace ridge {

// One dimension may be -1.
Term reshape(const Term& x, const Shape& shape);
// The values of x as [batch, outer, sizes..., inner], for the axes `middle` of a tensor of shape `whole`.
Term reshape_around(const Term& x, const Shape& whole, Range middle, Shape sizes);
// Adds axes of size 1 in front.
Term with_rank(const Term& x, Index rank);
Term transpose(const Term& x, const Shape& order);
Term slice(const Term& x, Index axis, Range positions);
Term gather(const Term& x, Index axis, const Shape& indices);
Term concatenate(Terms pieces, Index axis);
// Pads an image as `window` would, and takes the padding out of `window`.
Term take_padding(const Term& x, Window& window, float value);

}  // namespace ridge
