#pragma once

#include <initializer_list>
#include <random>

#include "kernels/ops/ops.h"

namespace ridge {

// Seeded choices for property tests, the same with every standard library.
class RandomGenerator {
 public:
  explicit RandomGenerator(std::uint64_t seed) : engine_(seed) {}

  Index between(Index low, Index high) { return low + static_cast<Index>(engine_() % (high - low + 1)); }
  bool one_in(Index count) { return between(1, count) == 1; }

  template <class Value>
  Value pick(std::initializer_list<Value> values) {
    return values.begin()[between(0, std::ssize(values) - 1)];
  }

  // One axis of a window that fits an input of this size. Each window of a pooling must touch the input.
  Slide slide(Index input, bool pooling) {
    Slide made{pick<Index>({1, 1, 2, 3, 3, 3, 4, 5, 7}), pick<Index>({1, 1, 1, 2, 2, 3}),
               one_in(5) ? between(2, 3) : 1};
    if (pooling && made.dilation > input) made.dilation = 1;
    const Index most_padding = pooling ? made.span() - 1 : made.span() + 1;
    made.pad_before = one_in(2) ? made.span() / 2 : between(0, most_padding);
    made.pad_after = one_in(2) ? made.pad_before : between(0, most_padding);
    made.pad_after = std::max(made.pad_after, made.span() - input - made.pad_before);
    return made;
  }

  Activation activation() {
    return pick<Activation>({{},
                             {},
                             Activation::relu(),
                             Activation::relu(),
                             {Activation::clamp, -0.5F, 0.75F},
                             {Activation::leaky, 0.1F},
                             {Activation::hard_sigmoid, 0.2F, 0.5F},
                             {Activation::hard_swish, 1.0F / 6, 0.5F},
                             {Activation::sigmoid},
                             {Activation::swish},
                             {Activation::tanh}});
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace ridge
