#pragma once

#include <functional>
#include <string_view>

#include "support/numeric/tensor.h"

namespace ridge::ncnn {

// The axis that the letter w, h, d or c means in a blob of this rank, batch included. 0 if the blob has no such axis.
Index lettered_axis(char letter, Index rank);

// The size along that axis, or else 1.
Index lettered_size(char letter, const Shape& shape);

// Works out a list such as "-1,*(0h,2),1c", in which 1c is the number of channels of input 1.
Shape evaluate_list(std::string_view text, const std::function<Shape(std::size_t)>& input_shape);

}  // namespace ridge::ncnn
