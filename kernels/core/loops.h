#pragma once

#include <concepts>
#include <optional>
#include <vector>

#include "kernels/core/kernel.h"

// Element-wise operators and copies are all one thing: nested loops that step through a target and up to two sources.
// Strides express layout, broadcasting, slicing and transposition alike. Providers differ only in how they run them.
namespace ridge {

struct Loop {
  Index count = 1;
  Index target = 1;  // the steps, in elements
  Index first = 1;
  Index second = 0;
};

// Loops over `shape`, with these strides along each axis: outermost first, and at least two. They are ordered so that
// the target is written in sequence, and loops that are contiguous with each other are merged.
std::vector<Loop> make_loops(const Shape& shape, const Shape& target, const Shape& first, const Shape& second = {});

// The loops of an Activation, a Unary or a Binary, from its inputs to its output, which all have this layout.
std::vector<Loop> elementwise_loops(const Problem& problem, Layout layout, const Binding& buffers);

// Traits for such a kernel.
KernelTraits elementwise_traits(const Request& request);

// One copy into an operator's output.
struct Move {
  std::optional<std::size_t> input;  // without one, it writes `filler`
  Index source_offset = 0;           // in elements
  Index target_offset = 0;
  std::vector<Loop> loops;
  float filler = 0;
};

template <class Type, class... Types>
concept AnyOf = (std::same_as<Type, Types> || ...);

template <class Operator>
concept MovesValues = AnyOf<Operator, DepthToSpace, Shuffle, Concat, Slice, Gather, Pad, Transpose, Convert>;

inline bool moves_values(const Op& op) {
  return std::visit([]<class Operator>(const Operator&) { return MovesValues<Operator>; }, op);
}

// The copies that make up such an operator.
class Movement {
 public:
  // Throws Unsupported for a blocked layout, and for indices that are not constant.
  explicit Movement(const Request& request);

  const Problem& problem() const { return problem_; }
  const KernelTraits& traits() const { return traits_; }
  // In the order in which they must be made.
  std::vector<Move> moves(const Binding& buffers) const;

 private:
  Problem problem_;
  KernelTraits traits_;
  std::vector<Slice> runs_;  // of a Gather
};

}  // namespace ridge
