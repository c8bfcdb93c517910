#include "graphs/execution/decoder.h"

#include <algorithm>

#include "graphs/execution/step.h"
#include "support/error.h"

namespace ridge {

Decoder::Decoder(Executor& executor) : executor_(executor) {
  for (const Step& step : executor.plan().steps) {
    if (std::holds_alternative<CachedAttention>(step.problem.op))
      context_length_ = step.problem.inputs[CachedAttention::kAnglesInput][0];
  }
}

void Decoder::feed(std::span<const std::int64_t> tokens, Index position) {
  feed(tokens, position, [this](Range /*positions*/) { executor_.run(); });
}

void Decoder::feed(std::span<const std::int64_t> tokens, Index position, const std::function<void(Range)>& run) {
  if (position < 0 || position > cached_) fail("position {} is not within the {} tokens so far", position, cached_);
  if (position + std::ssize(tokens) > context_length_) {
    fail("{} tokens do not fit in a context of {}", position + std::ssize(tokens), context_length_);
  }
  const Index most = element_count(executor_.input_shape(0));
  auto* const input = executor_.buffer(executor_.plan().inputs[0].slot).as<std::int64_t>();
  for (cached_ = position; !tokens.empty();) {
    const Range positions{cached_, cached_ + std::min(most, std::ssize(tokens))};
    std::copy_n(tokens.begin(), positions.size(), input);
    executor_.set_positions(positions);
    run(positions);
    tokens = tokens.subspan(positions.size());
    cached_ = positions.end;
  }
}

}  // namespace ridge
