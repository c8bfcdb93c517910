#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "kernels/core/chain.h"
#include "kernels/core/lookahead.h"
#include "kernels/providers/simd/dispatch.h"
#include "support/system/memory.h"

// Prepares a fixed list of Ridge's kernels over one arena, and runs them.
namespace ridge::compiled {

// A value of whichever enumeration is wanted.
class Enum {
 public:
  explicit constexpr Enum(int number) : number_(number) {}

  template <class Kind>
  requires std::is_enum_v<Kind>
  constexpr operator Kind() const { return static_cast<Kind>(number_); }

 private:
  int number_;
};

struct Place {
  Index offset;  // in the arena
  Index pixel_stride;
  Layout layout;
};

// Where the weights and bias of a convolution or GEMM lie in weights.bin.
struct Stored {
  Index weights;
  std::optional<Index> bias;
  // For integer weights: the number of scales, which is also that of zero points.
  Index scale_count = 0;
  Index scales = 0;
  Index zero_points = 0;
  Index lowest = 0;
  Index highest = 0;
};

struct Layer {
  KernelPtr (*prepare)(const Request&);
  Problem problem;
  const char* algorithm;
  std::vector<Layout> arriving;  // the layouts in which its inputs were produced
  std::vector<Place> inputs;
  std::vector<Place> outputs;
  Index scratch_offset;
  Index scratch_bytes;
  // What the memory plan assumes of the kernel.
  bool strided;
  std::optional<Index> in_place;
  std::optional<Stored> stored;
  std::map<std::size_t, Index> packed;  // for each constant input that the kernel packs, where it lies in weights.bin
  Index chain_step;                     // see Chain::Link; 0 outside a chain
  bool feeds_next;                      // through a ring
};

class Network {
 public:
  // The arena ends with constant tensors, which are copied from `constants`.
  Network(Index threads, Index tensor_bytes, std::span<const char> constants);

  // Throws if this processor's kernel does not fit the memory plan. `file` need not outlive the call.
  void add(const Layer& layer, const char* file);

  void* at(Index offset) const { return arena_.bytes() + offset; }
  // A chain runs whole, in the place of its last layer.
  void run(std::size_t first, std::size_t end);

 private:
  Threads threads_;
  AlignedMemory arena_;
  std::vector<AlignedMemory> more_scratch_;
  std::vector<KernelPtr> kernels_;
  Lookahead* prefetching_ = nullptr;
  std::vector<Chain::Link> links_;  // of the chain that is being added
  std::deque<Chain> chains_;
  std::vector<std::function<void()>> work_;  // by layer
};

}  // namespace ridge::compiled
