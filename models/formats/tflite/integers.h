#pragma once

#include "models/formats/channels_last/script.h"

namespace ridge::tflite {

// Makes each step of a script wholly int8 or wholly f32, with "Quantize" and "Dequantize" steps between the two. Ports
// are f32. Bytes are unsigned where any weights have a zero point, as in TFLite's older scheme.
channels_last::Script with_integer_steps(channels_last::Script script);

}  // namespace ridge::tflite
