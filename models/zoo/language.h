#pragma once

#include "models/language/language_model.h"

namespace ridge::networks {

// Each has seeded weights in f32.
LanguageModel smollm2_135m();
LanguageModel qwen3_600m();
LanguageModel llama3_2_1b();

// Gives a model those, for every tensor that it needs, and ties its output to its embedding.
LanguageModel with_seeded_weights(LanguageModel model);

}  // namespace ridge::networks
