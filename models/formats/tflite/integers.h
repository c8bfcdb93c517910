#pragma once

#include "models/formats/channels_last/lowered_model.h"

namespace ridge::tflite {

// Makes each step of a model wholly int8 or wholly f32, with "Quantize" and "Dequantize" steps between the two. Only
// the model's `quantized_ports` are quantised, each in its own type. Other tensors are uint8 where any weights have a
// zero point, as in TFLite's older scheme. In a model with a dynamic range, an f32 step keeps its int8 weights.
channels_last::LoweredModel with_int8_steps(channels_last::LoweredModel model);

}  // namespace ridge::tflite
