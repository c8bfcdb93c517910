#pragma once

#include "kernels/core/problem.h"
#include "models/formats/ncnn/param.h"
#include "models/formats/ncnn/weights.h"

namespace ridge::ncnn {

// What the .bin file holds for one layer, in the file's order. Weights in int8 come with their scales applied.
struct Stored {
  std::vector<Parameters> parameters;  // of each convolution or GEMM; a row of weights for each output
  std::vector<Constant> arrays;
  std::optional<Quantization> input;
  std::optional<Quantization> output;
};

// The shape that an Input or MemoryData layer declares, with a batch of 1. Empty if it declares none.
Shape declared_shape(Settings& settings);

// Whether this is one of ncnn's layers with weights, be it supported or not.
bool has_weights(const std::string& type);

// It follows from the settings alone, so a layer that does not run can be stepped over.
Stored read_stored(const std::string& type, Settings& settings, WeightStream& weights);

}  // namespace ridge::ncnn
