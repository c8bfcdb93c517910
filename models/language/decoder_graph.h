#pragma once

#include "models/core/model.h"
#include "models/language/language_model.h"

namespace ridge {

// The symbolic dimensions of a language model: the most tokens of one run, and the positions that its caches hold,
// which by default are as many.
inline constexpr const char* kTokensDim = "tokens";
inline constexpr const char* kContextDim = "context";
inline constexpr Index kLongestContext = 1 << 20;

// Its input is the numbers of the tokens, and its output the logits of the last. Those of them all are a tensor that
// only a graph that is asked for it has.
inline constexpr const char* kTokensInput = "tokens";
inline constexpr const char* kLogitsOutput = "logits";
inline constexpr const char* kAllLogitsTensor = "all_logits";

// Checks the tensors, and gives the model its graph. Throws InputError.
Model with_decoder_graph(LanguageModel language, const ModelOptions& options);

// The same model, with its weights and its caches in another precision.
Model in_language_precision(Model model, Precision precision);

}  // namespace ridge
