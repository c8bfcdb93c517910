// Compare, which makes a mask, and Where, which selects by one.
#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/typed/chunks.h"
#include "kernels/providers/simd/typed/movement.h"

namespace ridge::simd {
namespace {

template <class Number, class Relation>
void fill_mask(const Number* x, const Number* y, std::uint8_t* __restrict mask, Index count, Relation holds) {
  for (Index i = 0; i < count; ++i) mask[i] = holds(x[i], y[i]) ? 1 : 0;
}

template <class Number>
void compare_numbers(Compare::Kind kind, const Number* x, const Number* y, const Chunk& chunk) {
  auto* mask = static_cast<std::uint8_t*>(chunk.target);
  switch (kind) {
    case Compare::equal: return fill_mask(x, y, mask, chunk.count, std::equal_to());
    case Compare::not_equal: return fill_mask(x, y, mask, chunk.count, std::not_equal_to());
    case Compare::less: return fill_mask(x, y, mask, chunk.count, std::less());
    case Compare::less_equal: return fill_mask(x, y, mask, chunk.count, std::less_equal());
    case Compare::greater: return fill_mask(y, x, mask, chunk.count, std::less());
    case Compare::greater_equal: return fill_mask(y, x, mask, chunk.count, std::less_equal());
  }
}

void compare_integers(Compare::Kind kind, DataType type, const Chunk& chunk) {
  IntegerChunk x(type, chunk.sources[0], chunk.count);
  IntegerChunk y(type, chunk.sources[1], chunk.count);
  if (const std::int64_t inverted = ordering_bits(type); inverted != 0) {
    for (std::int64_t& value : x.values()) value ^= inverted;
    for (std::int64_t& value : y.values()) value ^= inverted;
  }
  compare_numbers(kind, x.values().data(), y.values().data(), chunk);
}

// Written without a branch, from which a compiler would make conditional loads that it cannot vectorise.
template <class Bits>
void select_bits(const std::uint8_t* mask, const Bits* x, const Bits* y, Bits* __restrict target, Index count) {
  for (Index i = 0; i < count; ++i) {
    const auto chosen = static_cast<Bits>(Bits{0} - static_cast<Bits>(mask[i] != 0));
    target[i] = static_cast<Bits>(y[i] ^ ((x[i] ^ y[i]) & chosen));
  }
}

}  // namespace

KernelPtr prepare(const Compare& compare, const Request& request) {
  return make_chunk_kernel(request, [compare, type = request.problem.input_encoding(0).type](const Chunk& chunk) {
    if (type != DataType::f32) return compare_integers(compare.kind, type, chunk);
    compare_numbers(compare.kind, chunk.source<float>(0), chunk.source<float>(1), chunk);
  });
}

KernelPtr prepare(const Where& /*where*/, const Request& request) {
  return make_chunk_kernel(request, [bytes = request.problem.output_encoding().bytes()](const Chunk& chunk) {
    with_bits(bytes, [&]<class Bits>(Bits /*bits*/) {
      select_bits(chunk.source<std::uint8_t>(0), chunk.source<Bits>(1), chunk.source<Bits>(2),
                  static_cast<Bits*>(chunk.target), chunk.count);
    });
  });
}

}  // namespace ridge::simd
