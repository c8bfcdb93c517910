#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>

#include "support/numeric/tensor.h"

namespace ridge {

inline constexpr Index kCacheLine = 64;
inline constexpr Index kFloatBytes = sizeof(float);

// Zeroed memory that starts on a cache line, and on huge pages where it is large enough and the system has them.
class AlignedMemory {
 public:
  AlignedMemory() = default;
  explicit AlignedMemory(Index bytes);

  std::byte* bytes() const { return memory_.get(); }
  float* floats() const { return reinterpret_cast<float*>(memory_.get()); }

 private:
  struct Free {
    void operator()(std::byte* memory) const { std::free(memory); }
  };
  std::unique_ptr<std::byte, Free> memory_;
};

// Zeroed memory that starts on a cache line, right after the last that this thread has asked for. Many small matrices
// then share huge pages, and one prefetch runs on from each into the next. It returns to the system only with its
// neighbours.
std::shared_ptr<std::byte> consecutive_memory(Index bytes);

// Asks the system to give this process no more huge pages. Throws Unsupported if it cannot.
void disable_huge_pages();

// Returns freed memory to the system, which the allocator would otherwise keep.
void release_free_memory();

}  // namespace ridge
