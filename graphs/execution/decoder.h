#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "graphs/execution/executor.h"

namespace ridge {

// Feeds a sequence of tokens to the plan of a language model, whose key-value caches remember the earlier ones.
class Decoder {
 public:
  // The executor must outlive it.
  explicit Decoder(Executor& executor);

  // Runs the tokens, which stand from `position` on, as many at a time as the plan takes. What the caches had from
  // there on is forgotten. The plan's output is then that of the last token. Allocates nothing.
  void feed(std::span<const std::int64_t> tokens, Index position);
  // The same, with `run` in the place of Executor::run.
  void feed(std::span<const std::int64_t> tokens, Index position, const std::function<void(Range positions)>& run);

 private:
  Executor& executor_;
  Index context_length_ = 0;
  Index cached_ = 0;
};

}  // namespace ridge
