// What every Highway kernel shares: loads and stores that stop at a tensor's edge, and the activations.
// Like all "-inl.h" files it is included once for each instruction set, hence the toggling guard.
#if defined(RIDGE_SIMD_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDGE_SIMD_VECTORS_INL_H
#undef RIDGE_SIMD_VECTORS_INL_H
#else
#define RIDGE_SIMD_VECTORS_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <numbers>

#include "kernels/ops/ops.h"

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define RIDGE_UNROLL _Pragma("GCC unroll 32")
#define RIDGE_INLINE_LAMBDA __attribute__((always_inline))

#undef RIDGE_NEON
#define RIDGE_NEON (HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON)

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr Index kLanes = hn::MaxLanes(Floats());

// The scalar target counts as having 32, so that the larger tiles are tested on every machine.
constexpr bool kHas32Registers = !HWY_ARCH_X86 || HWY_TARGET <= HWY_AVX3 || HWY_TARGET == HWY_SCALAR;

HWY_INLINE Vector splat(float value) { return hn::Set(Floats(), value); }

// accumulator += x * y, without leaving its register. Given the choice of x86's three encodings of FMA, GCC moves a
// tile's accumulators between registers, and the copies and spills cost a fifth of the speed.
HWY_INLINE void add_product(Vector& accumulator, Vector x, Vector y) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  auto raw = accumulator.raw;
  asm("vfmadd231ps %2, %1, %0" : "+v"(raw) : "v"(x.raw), "v"(y.raw));
  accumulator = Vector{raw};
#else
  accumulator = hn::MulAdd(x, y, accumulator);
#endif
}

// The same value, which the compiler can no longer see through. It then steps a pointer or an index as written, and
// does not keep a table of its multiples on the stack.
template <class Value>
HWY_INLINE Value opaque(Value value) {
  asm("" : "+r"(value));
  return value;
}

// Access to a whole vector.
struct Whole {
  HWY_INLINE Vector load(const float* from) const { return hn::LoadU(Floats(), from); }
  HWY_INLINE void store(Vector vector, float* to) const { hn::StoreU(vector, Floats(), to); }
};

// Access to the first `count` lanes, from one to all. The others load as zero.
struct Part {
  Index count;

  HWY_INLINE Vector load(const float* from) const {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    return hn::MaskedLoad(hn::FirstN(Floats(), count), Floats(), from);
#else
    HWY_ALIGN float lanes[kLanes] = {};
    for (Index i = 0; i < kLanes; ++i) lanes[i] = i < count ? from[i] : 0;
    return hn::Load(Floats(), lanes);
#endif
  }

  HWY_INLINE void store(Vector vector, float* to) const {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    hn::BlendedStore(vector, hn::FirstN(Floats(), count), Floats(), to);
#else
    if (count == kLanes) {
      hn::StoreU(vector, Floats(), to);
    } else {
      store_halves(Floats(), vector, to, count);
    }
#endif
  }

 private:
  // Masked stores take a dozen cycles on AMD's AVX2 cores.
  template <class Tag>
  static HWY_INLINE void store_halves([[maybe_unused]] Tag tag, [[maybe_unused]] hn::Vec<Tag> vector,
                                      [[maybe_unused]] float* to, [[maybe_unused]] Index rest) {
#if HWY_TARGET != HWY_SCALAR
    constexpr Index kHalf = hn::MaxLanes(Tag()) / 2;
    if constexpr (kHalf > 0) {
      const hn::Half<Tag> half;
      auto piece = hn::LowerHalf(half, vector);
      if (rest >= kHalf) {
        hn::StoreU(piece, half, to);
        if (rest == kHalf) return;
        piece = hn::UpperHalf(half, vector);
        to += kHalf;
        rest -= kHalf;
      }
      store_halves(half, piece, to, rest);
    }
#endif
  }
};

// The lanes that `access` does not reach become `filler`.
HWY_INLINE Vector keep_lanes(Vector vector, Whole /*access*/, float /*filler*/) { return vector; }

HWY_INLINE Vector keep_lanes(Vector vector, Part access, float filler) {
  return hn::IfThenElse(hn::FirstN(Floats(), access.count), vector, splat(filler));
}

// Calls body(i, access) for each vector of `count` floats, with Whole access or, for a last odd piece, Part.
template <class Body>
HWY_INLINE void for_vectors(Index count, const Body& body) {
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) body(i, Whole());
  if (i < count) body(i, Part{count - i});
}

// Calls body(i, count) for each vector of `kWidth` in a run. Where there are several, the last overlaps the one before.
template <Index kWidth, class Body>
HWY_INLINE void for_overlapping(Index length, const Body& body) {
  if (length < kWidth) return body(0, length);
  for (Index i = 0; i < length - kWidth; i += kWidth) body(i, kWidth);
  body(length - kWidth, kWidth);
}

// The operands are in the order that lets a NaN through, so that a check can see it.
HWY_INLINE Vector clamp(Vector x, float low, float high) { return hn::Min(splat(high), hn::Max(splat(low), x)); }

HWY_INLINE Vector scale_negatives(Vector x, Vector slope) { return hn::IfThenElse(x < splat(0), x * slope, x); }

// The coefficients start with the highest power's.
template <class... Rest>
HWY_INLINE Vector polynomial(Vector x, float highest, Rest... rest) {
  Vector sum = splat(highest);
  ((sum = hn::MulAdd(sum, x, splat(rest))), ...);
  return sum;
}

// Adding this rounds a small number, and leaves it in the low bits with the bias of an exponent.
constexpr float kExponentRounder = 0x1.8p23F + 127;

// 2^x within 2e-7, for x from -127 to 127. It is 0 below -126.5.
HWY_INLINE Vector power_of_two(Vector x) {
  const Vector rounded = x + splat(kExponentRounder);
  const Vector fraction = x - (rounded - splat(kExponentRounder));
  const auto exponent = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), rounded));
  return polynomial(fraction, 0.00132647388F, 0.00967151668F, 0.0555073375F, 0.24022242F, 0.693146978F, 1.0F) *
         hn::BitCast(Floats(), exponent);
}

// e^x for x <= 0, as a softmax needs it. It is exactly 0 for minus infinity.
HWY_INLINE Vector falling_exponential(Vector x) {
  return power_of_two(hn::Max(splat(-127), x * splat(std::numbers::log2e_v<float>)));
}

// Highway's Exp holds only up to here; the result is infinite from 88.8 on.
HWY_INLINE Vector exponential(Vector x) { return hn::Exp(Floats(), hn::Min(splat(104), x)); }

// 1 + e^-x, as a divisor. That needs no care at the ends of the range, so it is quicker than Exp: e^-x is a
// whole power of two, written straight into the exponent's bits, times a series for the fraction that is left.
HWY_INLINE Vector logistic_divisor(Vector x) {
  constexpr float kLn2 = std::numbers::ln2_v<float>;
  const Vector bounded = clamp(x, -89, 88);
  const Vector rounded = hn::MulAdd(bounded, splat(-1 / kLn2), splat(kExponentRounder));
  const Vector rest = hn::MulSub(rounded - splat(kExponentRounder), splat(-kLn2), bounded);
  Vector series = splat(1.0F / 720);
  for (const float factorial : {120.0F, 24.0F, 6.0F, 2.0F, 1.0F, 1.0F})
    series = hn::MulAdd(series, rest, splat(1 / factorial));
  const auto exponent = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), rounded));
  return hn::MulAdd(series, hn::BitCast(Floats(), exponent), splat(1));
}

// Applies any activation in place, to `rows` runs of `count` floats. It is compiled once, in
// elementwise/elementwise.cpp.
void activate_rows(const Activation& activation, float* values, Index rows, Index stride, Index count);

// Whether `activate_in_registers` handles this activation. The rest need more registers than a microkernel can spare.
HWY_INLINE bool fits_in_registers(const Activation& activation) { return activation.kind <= Activation::leaky; }

template <int kRows, int kVectors>
HWY_INLINE void activate_in_registers(const Activation& activation, Vector (&tile)[kRows][kVectors]) {
  const auto apply = [&](const auto& function) RIDGE_INLINE_LAMBDA {
    RIDGE_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      tile[i / kVectors][i % kVectors] = function(tile[i / kVectors][i % kVectors]);
    }
  };
  if (activation.kind == Activation::clamp) {
    apply([low = splat(activation.a)](Vector x) RIDGE_INLINE_LAMBDA { return hn::Max(low, x); });
    if (activation.b != Activation::kUnbounded) {
      apply([high = splat(activation.b)](Vector x) RIDGE_INLINE_LAMBDA { return hn::Min(high, x); });
    }
  } else if (activation.kind == Activation::leaky) {
    apply([slope = splat(activation.a)](Vector x) RIDGE_INLINE_LAMBDA { return scale_negatives(x, slope); });
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
