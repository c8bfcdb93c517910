#pragma once

#include "bench/validation/accuracy_check.h"
#include "bench/worker/passage.h"
#include "graphs/execution/decoder.h"
#include "models/core/model.h"

// The accuracy check of a language model.
namespace ridge {

// The prompt and the steps. They repeat a phrase, so that what a trained model expects next depends on where it looks.
std::vector<Tensor> checked_tokens(Index vocabulary);
// The inputs of a worker: the tokens of the depth and of the passage, and then those two.
std::vector<Tensor> passage_inputs(const Passage& passage, Index vocabulary);
std::vector<std::string> passage_input_names();

// The sizes of a graph that can take both a passage and the check, on this provider.
InputSizes sizes_for(const Passage& passage, const Provider& provider);

// The logits after the prompt and after each step, as [1 + steps, vocabulary].
Tensor decode_checked_tokens(Executor& executor, const Tensor& prompt, const Tensor& steps);

// The same from simd, in this process and on all its CPUs.
Tensor simd_logits(const LanguageModel& model);

struct ExpectedLogits {
  Tensor logits;
  Precision precision = Precision::f32;
  double limit = kNetworkTolerance;
};

// The same from reference, on the dequantised weights and with an f32 cache. Below f32, an engine rounds its cache, and
// what it multiplies by the weights. That moves one model's logits ten times as far as another's, which is more than a
// wrong position does. So reference also runs with such rounding, and the limit follows from how far that moves them.
// Both are cached as any reference outputs.
ExpectedLogits reference_logits(const LanguageModel& model);

// Each row of logits is judged by itself, on its largest error and on its distance as a whole.
AccuracyCheck check_logits(const Tensor& actual, const ExpectedLogits& expected);

}  // namespace ridge
