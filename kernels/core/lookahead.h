#pragma once

#include <span>

#include "kernels/core/kernel.h"

namespace ridge {

using ByteSpan = std::span<const std::byte>;

// The bytes of `whole` that correspond to `part` of `count` items.
inline ByteSpan share_of(ByteSpan whole, Range part, Index count) {
  const Index begin = std::ssize(whole) * part.begin / count;
  return whole.subspan(begin, std::ssize(whole) * part.end / count - begin);
}

// A kernel that prefetches the first weights of a later kernel as it finishes its own work. Otherwise each layer would
// begin by waiting for memory.
class Lookahead {
 public:
  // Has this kernel, if it is one, follow `previous`. Returns the one that the next kernel should follow.
  static Lookahead* follow(Lookahead* previous, Kernel& kernel) {
    auto* own = dynamic_cast<Lookahead*>(&kernel);
    if (own == nullptr) return previous;
    if (previous != nullptr) previous->next_weights_ = own->first_weights_;
    return own;
  }

 protected:
  ~Lookahead() = default;

  ByteSpan first_weights_;  // what it would like to find in the cache
  ByteSpan next_weights_;   // what it prefetches
};

}  // namespace ridge
