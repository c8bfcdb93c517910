#include "kernels/providers/simd/peaks.h"

#include <cmath>

#include "kernels/providers/simd/quantized/amx.h"
#include "support/clock.h"
#include "support/system/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/peaks.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/quantized/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

// Makes the compiler compute a value that nothing uses.
HWY_INLINE void keep(Vector vector) {
  [[maybe_unused]] volatile float sink = hn::GetLane(hn::SumOfLanes(Floats(), vector));
}

// Enough independent chains for the latency of FMA on all its units, and few enough for the registers.
constexpr int kChains = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 12 : 24;

template <WordFormat kFormat>
Index spin_words(Index rounds) {
  Int32Vector chains[kChains];
  RIDGE_UNROLL
  for (int i = 0; i < kChains; ++i) chains[i] = hn::Set(Integers(), i);
  for (Index round = 0; round < rounds; ++round) {
    // Each operand is another chain, so that no compiler can hoist the multiplication.
    RIDGE_UNROLL
    for (int i = 0; i < kChains; ++i) {
      const Int32Vector factor = chains[(i + 1) % kChains];
      (kFormat == WordFormat::quads ? add_quad_dots : add_pair_products)(chains[i], factor, factor);
    }
  }
  RIDGE_UNROLL
  for (const Int32Vector& chain : chains) keep(hn::ConvertTo(Floats(), chain));
  return rounds * kChains * kLanes * word_depth(kFormat) * 2;
}

// The chains stay floats throughout: if each is cast to an operand and back, GCC spills them.
Index spin_bf16_dots(Index rounds) {
  const Int32Vector factor = hn::BitCast(Integers(), splat(0.5F));
  Vector chains[kChains];
  RIDGE_UNROLL
  for (int i = 0; i < kChains; ++i) chains[i] = splat(static_cast<float>(i));
  for (Index round = 0; round < rounds; ++round) {
    RIDGE_UNROLL
    for (Vector& chain : chains) add_bf16_dots(chain, factor, factor);
  }
  RIDGE_UNROLL
  for (const Vector& chain : chains) keep(chain);
  return rounds * kChains * kLanes * word_depth(WordFormat::bf16_pairs) * 2;
}

}  // namespace

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

// These two return the number of arithmetic operations that they did.
Index spin_any_words(WordFormat format, Index rounds) {
  if (format == WordFormat::bf16_pairs) return spin_bf16_dots(rounds);
  return format == WordFormat::quads ? spin_words<WordFormat::quads>(rounds) : spin_words<WordFormat::pairs>(rounds);
}

Index spin_multiply_adds(Index rounds, float factor) {
  Vector chains[kChains];
  RIDGE_UNROLL
  for (int i = 0; i < kChains; ++i) chains[i] = splat(static_cast<float>(i));
  for (Index round = 0; round < rounds; ++round) {
    RIDGE_UNROLL
    for (Vector& chain : chains) chain = hn::MulAdd(chain, splat(factor), splat(1));
  }
  RIDGE_UNROLL
  for (const Vector& chain : chains) keep(chain);
  return rounds * kChains * kLanes * 2;
}

// Reads one stream or eight at once. Some CPUs' prefetchers need many to reach the memory's bandwidth, and others do
// best on one.
void read_floats(const float* values, Index count, bool in_one_stream) {
  constexpr int kVectors = 8;
  Vector accumulators[kVectors];
  RIDGE_UNROLL
  for (Vector& accumulator : accumulators) accumulator = splat(0);
  const Index length = count / kVectors / kLanes * kLanes;
  const Index apart = in_one_stream ? kLanes : length;
  const Index step = in_one_stream ? kVectors * kLanes : kLanes;
  for (Index i = 0; i < length; i += kLanes, values += step) {
    RIDGE_UNROLL
    for (int v = 0; v < kVectors; ++v) accumulators[v] += hn::Load(Floats(), values + v * apart);
  }
  RIDGE_UNROLL
  for (const Vector& accumulator : accumulators) keep(accumulator);
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {
namespace {

HWY_EXPORT(target_name);
HWY_EXPORT(spin_any_words);
HWY_EXPORT(spin_multiply_adds);
HWY_EXPORT(read_floats);

template <class Work>
double shortest_seconds(double budget_seconds, const Work& work) {
  double shortest = HUGE_VAL;
  const Stopwatch total;
  for (int tries = 0; tries < 3 || total.seconds() < budget_seconds; ++tries) {
    const Stopwatch one;
    work();
    shortest = std::min(shortest, one.seconds());
  }
  return shortest;
}

}  // namespace

std::string_view instruction_set() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

double measure_peak_gflops(const Threads& threads, Precision precision, double budget_seconds) {
  constexpr Index kRounds = 500'000;  // about a millisecond
  const bool bf16_pairs = precision == Precision::bf16 && has_bf16_dot_products({});
  const WordFormat integers = has_dot_products({}) ? WordFormat::quads : WordFormat::pairs;
  const WordFormat format = bf16_pairs ? WordFormat::bf16_pairs : integers;
  const auto spin = [&] {
    if (arithmetic_of(precision) != Precision::int8 && !bf16_pairs)
      return HWY_DYNAMIC_DISPATCH(spin_multiply_adds)(kRounds, 0.5F);
    return has_amx(format, {}) ? spin_amx(format, kRounds / 10) : HWY_DYNAMIC_DISPATCH(spin_any_words)(format, kRounds);
  };
  const Index operations = spin() * threads.count();
  const double seconds =
      shortest_seconds(budget_seconds, [&] { threads.for_each(threads.count(), [&](Index) { spin(); }); });
  return static_cast<double>(operations) / seconds * 1e-9;
}

void evict_by_reading(const Threads& threads, const float* values, Index bytes) {
  const Index share = bytes / threads.count() / kCacheLine * kCacheLine / kFloatBytes;
  threads.for_each(threads.count(), [&](Index i) {
    HWY_DYNAMIC_DISPATCH(read_floats)(values + i * share, share, false);
  });
}

double measure_read_gbps(const Threads& threads, Index bytes, double budget_seconds) {
  // An odd number of cache lines in each of the eight streams keeps them in different sets of the cache.
  constexpr Index kUnit = 8 * kCacheLine;
  const Index share = (bytes / threads.count() / kUnit | 1) * kUnit;
  const Index repeats = divide_up(Index{16} << 20, share);
  const AlignedMemory memory(share * threads.count());
  const auto seconds_in = [&](bool one_stream) {
    return shortest_seconds(budget_seconds / 2, [&] {
      threads.for_each(threads.count(), [&](Index thread) {
        const float* own = memory.floats() + thread * share / kFloatBytes;
        for (Index i = 0; i < repeats; ++i) HWY_DYNAMIC_DISPATCH(read_floats)(own, share / kFloatBytes, one_stream);
      });
    });
  };
  const double seconds = std::min(seconds_in(false), seconds_in(true));
  return static_cast<double>(share * threads.count() * repeats) / seconds * 1e-9;
}

}  // namespace ridge::simd
#endif
