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

// The same from reference, on the dequantised weights and with an f32 cache. They are cached as any reference outputs.
Tensor reference_logits(const LanguageModel& model);

// The same from simd, in this process and on all its CPUs.
Tensor simd_logits(const LanguageModel& model);

// `precision` is the engine's. Each row of logits is judged by itself.
AccuracyCheck check_logits(const Tensor& actual, const Tensor& expected, Precision precision);

}  // namespace ridge
