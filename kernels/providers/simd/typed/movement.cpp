// Copies of elements of any type, by their size alone.
#include "kernels/providers/simd/typed/movement.h"

#include "kernels/providers/simd/common/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/typed/movement.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

template <class Bits>
void copy_plane(const Loop outer, const Loop inner, const Bits* from, Bits* to) {
  if constexpr (sizeof(Bits) <= 2) {
    constexpr Index kZipped = hn::MaxLanes(hn::CappedTag<Bits, 16 / sizeof(Bits)>());
    const hn::CappedTag<Bits, kZipped> tag;
    // Two or three runs are interleaved, as for an RGB image or a channel shuffle.
    const bool zips = inner.target == 1 && outer.first == 1 && outer.target == inner.count && outer.count >= kZipped;
    if (zips && (inner.count == 2 || inner.count == 3)) {
      return for_overlapping<kZipped>(outer.count, [&](Index i, Index /*count*/) RIDGE_INLINE_LAMBDA {
        const auto run = [&](Index which)
                             RIDGE_INLINE_LAMBDA { return hn::LoadU(tag, from + which * inner.first + i); };
        if (inner.count == 2) return hn::StoreInterleaved2(run(0), run(1), tag, to + 2 * i);
        hn::StoreInterleaved3(run(0), run(1), run(2), tag, to + 3 * i);
      });
    }
  }
  for (Index row = 0; row < outer.count; ++row, from += outer.first, to += outer.target) {
    if (inner.target == 1 && inner.first == 1) {
      std::copy_n(from, inner.count, to);
    } else if (inner.target == 1 && inner.first == 0) {
      std::fill_n(to, inner.count, *from);
    } else {
      for (Index i = 0; i < inner.count; ++i) to[i * inner.target] = from[i * inner.first];
    }
  }
}

template <class Bits>
void copy_nest(Loop outer, std::span<const Loop> inner, const void* source, void* target) {
  const auto* from = static_cast<const Bits*>(source);
  auto* to = static_cast<Bits*>(target);
  if (inner.size() == 1) return copy_plane(outer, inner[0], from, to);
  for (Index i = 0; i < outer.count; ++i) {
    copy_nest<Bits>(inner[0], inner.subspan(1), from + i * outer.first, to + i * outer.target);
  }
}

}  // namespace

void copy_any_elements(Index bytes, Loop outer, std::span<const Loop> inner, const void* source, void* target) {
  with_bits(bytes, [&](auto bits) { copy_nest<decltype(bits)>(outer, inner, source, target); });
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(copy_any_elements);

void copy_elements(Index bytes, Loop outer, std::span<const Loop> inner, const void* source, void* target) {
  HWY_DYNAMIC_DISPATCH(copy_any_elements)(bytes, outer, inner, source, target);
}

namespace {

class MovementKernel : public Kernel {
 public:
  explicit MovementKernel(const Request& request) : threads_(request.threads), movement_(request) {
    traits_ = movement_.traits();
  }

  void run() override {
    const Encoding encoding = movement_.problem().output_encoding();
    const Index bytes = encoding.bytes();
    for (const Move& move : moves_) {
      alignas(std::uint64_t) std::array<std::byte, sizeof(std::uint64_t)> filler{};
      if (!move.input) encoding.encode(move.filler, filler.data(), 0);
      const std::byte* source = move.input ? binding_.inputs[*move.input].as<std::byte>() : filler.data();
      const Loop& outer = move.loops[0];
      threads_.for_ranges(outer.count, outer.target, [&](Range own) {
        copy_elements(bytes, {own.size(), outer.target, outer.first}, std::span(move.loops).subspan(1),
                      source + (move.source_offset + own.begin * outer.first) * bytes,
                      binding_.output.as<std::byte>() + (move.target_offset + own.begin * outer.target) * bytes);
      });
    }
  }

 private:
  void on_bind() override { moves_ = movement_.moves(binding_); }

  const Threads& threads_;
  Movement movement_;
  std::vector<Move> moves_;
};

}  // namespace

KernelPtr prepare_typed_movement(const Request& request) { return std::make_unique<MovementKernel>(request); }

}  // namespace ridge::simd
#endif
