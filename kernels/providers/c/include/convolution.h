#pragma once

#include "window.h"

// A GEMM is a convolution too, with a pixel for each row.
typedef struct {
  window w;
  int32_t groups, inputs, outputs;  // the channels are those of one group
  bounds limits;
  int32_t residual_step;  // for f32
  int32_t input_zero;     // for int8
  int32_t real_output;    // for int8: whether the output is f32
} convolution;
