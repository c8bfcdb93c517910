#pragma once

#include "kernels/core/problem.h"

namespace ridge {

// A softmax as the rows of a matrix, which is all that libraries are quick at.
struct SoftmaxRows {
  // Throws Unsupported if no layout puts the values along the softmax's axis side by side.
  explicit SoftmaxRows(const Problem& problem) {
    const Shape& shape = problem.output;
    const Index axis = std::get<Softmax>(problem.op).axis;
    matrix = {element_count(shape) / shape[axis], shape[axis]};
    if (dense_strides(shape)[axis] == 1) return;
    if (shape.size() != 4 || axis != 1) decline_operator(problem);
    layout = Layout::channels_last;
  }

  Shape matrix;
  Layout layout = Layout::channels_first;
};

}  // namespace ridge
