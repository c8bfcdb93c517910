#pragma once

#include "graphs/ir/builder.h"

// ncnn, Darknet and both Caffes let a pooling's window lie wholly in padding, which Ridge's operator does not.
namespace ridge {

// Pads further, so that the size is rounded up even where the last window then misses the input.
Slide padded_to_full_ceiling(Slide slide, Index input);

// Pools with the windows that touch the input. The others give the lowest float for a maximum, and for an average
// `empty_average`; without that they are refused.
ValueId pool_with_empty_windows(Builder& builder, ValueId x, Pool pool, std::optional<float> empty_average = {});

}  // namespace ridge
