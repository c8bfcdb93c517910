#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>

#include "kernels/core/kernel.h"

// Element-wise operators on tensors of any types. An operator is one plain loop over a chunk, a short run of adjacent
// elements. Whatever is broadcast or has gaps goes through a buffer, so that the loop knows nothing of strides.
namespace ridge::simd {

inline constexpr Index kChunkLength = 1024;
inline constexpr std::size_t kMostChunkSources = 3;

// Room for a chunk of any type.
struct alignas(64) ChunkBuffer {
  std::array<std::byte, kChunkLength * sizeof(std::int64_t)> bytes;
};

// The target overlaps no source.
struct Chunk {
  Index count;
  void* target;
  std::array<const void*, kMostChunkSources> sources;

  template <class Element>
  const Element* source(std::size_t input) const {
    return static_cast<const Element*>(sources[input]);
  }
};

// A kernel that calls `function` on all the chunks of its output, on all threads, in the layout that its inputs have.
KernelPtr make_chunk_kernel(const Request& request, std::function<void(const Chunk&)> function);

// A chunk of an integral type, widened to 64 bits so that one loop serves all such types. Only a u64 can then have a
// value that an int64_t does not: it has its bits there.
class IntegerChunk {
 public:
  IntegerChunk(DataType type, const void* source, Index count) : count_(count) {
    traits_of(type).to_integers(source, values());
  }

  std::span<std::int64_t> values() { return std::span(values_).first(count_); }
  // Keeps the low bits of each value.
  void store(DataType type, void* target) { traits_of(type).from_integers(values(), target); }

 private:
  std::array<std::int64_t, kChunkLength> values_;
  Index count_;
};

// Inverting these bits of widened integers makes them compare rightly as signed ones.
inline std::int64_t ordering_bits(DataType type) { return type == DataType::u64 ? INT64_MIN : 0; }

}  // namespace ridge::simd
