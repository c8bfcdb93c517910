#pragma once

#include <string>

#include "kernels/types/window.h"

namespace ridge {

// What one run of a language model does, as in llama-bench.
struct Passage {
  Index tokens = 0;        // 0 for any other model
  bool generates = false;  // whether they go in one at a time, or else together as a prompt
  Index depth = 0;         // the tokens before them, which are in the cache already

  Index end() const { return depth + tokens; }
  Index step() const { return generates ? 1 : tokens; }
  // "prompt:512" or "generate:128"
  std::string text() const { return (generates ? "generate:" : "prompt:") + std::to_string(tokens); }
};

// An engine is checked on the logits after a prompt, and after each of some more tokens. The prompt is longer than a
// page of any cache, and fills no tile or panel.
inline constexpr Index kCheckedPrompt = 37;
inline constexpr Index kCheckedSteps = 6;

}  // namespace ridge
