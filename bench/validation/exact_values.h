#pragma once

#include <limits>
#include <string>

#include "support/numeric/distance.h"
#include "support/numeric/tensor.h"

// The elements of a tensor of any type, without the rounding of large integers that Tensor::values has.
namespace ridge {

using ExactValue = long double;
static_assert(std::numeric_limits<ExactValue>::digits >= 64, "it must hold every i64 and u64");

ExactValue exact_value(const Tensor& tensor, Index position);

// An integer with all its digits, or a real number with six.
std::string element_text(const Tensor& tensor, Index position);

// As distance_between. Between two integral tensors, the error and the largest absolute error are exact.
Distance exact_distance(const Tensor& actual, const Tensor& expected);

}  // namespace ridge
