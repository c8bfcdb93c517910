#pragma once

#include "models/language/language_model.h"

namespace ridge {

// The model with its matrices stored as llama-quantize would store them for this precision, unless it has that already.
// They are converted only when they are read. Throws Unsupported for int8.
LanguageModel with_weights_in(LanguageModel model, Precision precision);

// The precision of the type in which most of its layers' weights are stored.
Precision commonest_precision(const LanguageModel& model);

}  // namespace ridge
