#include "kernels/providers/simd/quantized/amx.h"

#include "support/system/cpu_features.h"
#include "support/system/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/quantized/amx.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/gemm/tile-inl.h"
#include "kernels/providers/simd/quantized/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {

#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3
namespace {

// The unit's eight registers: four of accumulators, by matrix and then by vector, and two each of inputs and weights.
constexpr int kInputs = 4;
constexpr int kWeights = 6;
constexpr Index kVectorBytes = kLanes * kWordBytes;

// Configures the registers' shapes for its lifetime only, since other libraries on this thread configure their own.
class MatrixUnit {
 public:
  explicit MatrixUnit(Index step_words) {
    struct alignas(kCacheLine) {
      std::array<std::uint8_t, 16> palette = {1};
      std::array<std::uint16_t, 16> row_bytes = {};
      std::array<std::uint8_t, 16> rows = {};
    } shapes;
    for (int i = 0; i < kWeights + 2; ++i) {
      shapes.row_bytes[i] = i >= kInputs && i < kWeights ? step_words * kWordBytes : kVectorBytes;
      shapes.rows[i] = i >= kWeights ? step_words : kAmxRows;
    }
    asm volatile("ldtilecfg %0" : : "m"(shapes));
  }
  MatrixUnit(const MatrixUnit&) = delete;
  MatrixUnit& operator=(const MatrixUnit&) = delete;
  ~MatrixUnit() { asm volatile("tilerelease"); }
};

template <int kRegister>
HWY_INLINE void load_matrix(const void* from, Index row_step) {
  asm volatile("tileloadd (%0,%1), %%tmm%c2" : : "r"(from), "r"(row_step), "n"(kRegister) : "memory");
}

template <int kRegister>
HWY_INLINE void store_matrix(void* to, Index row_step) {
  asm volatile("tilestored %%tmm%c2, (%0,%1)" : : "r"(to), "r"(row_step), "n"(kRegister) : "memory");
}

template <WordFormat kFormat, int kMatrix, int kVector>
HWY_INLINE void add_matrix_product() {
  if constexpr (kFormat == WordFormat::quads) {
    asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0"
                 :
                 : "n"(2 * kMatrix + kVector), "n"(kInputs + kMatrix), "n"(kWeights + kVector));
  } else {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0"
                 :
                 : "n"(2 * kMatrix + kVector), "n"(kInputs + kMatrix), "n"(kWeights + kVector));
  }
}

// Calls body(matrix, vector), with both as constants, for each register of accumulators that is in use.
template <int kVectors, class Body>
HWY_INLINE void for_each_accumulator(bool both_matrices, const Body& body) {
  const auto of_matrix = [&](auto matrix) RIDGE_INLINE_LAMBDA {
    body(matrix, std::integral_constant<int, 0>());
    if constexpr (kVectors == 2) body(matrix, std::integral_constant<int, 1>());
  };
  of_matrix(std::integral_constant<int, 0>());
  if (both_matrices) of_matrix(std::integral_constant<int, 1>());
}

// The accumulators of a pair of matrices, waiting to be requantised and stored. The vector units do that while the
// matrix unit multiplies the next pair.
template <WordFormat kFormat, int kVectors>
class PendingAccumulators {
 public:
  HWY_INLINE PendingAccumulators(const Outputs& outputs, const Panel& panel, const AmxRows& rows)
      : outputs_(outputs),
        panel_(panel),
        requantizer_(outputs, panel.packed_column),
        slots_(rows.slots.data()),
        f32_output_(outputs.type == DataType::f32),
        usual_(!is_float(kFormat) && outputs.can_clamp_last && panel.width == kVectors * kLanes),
        output_(static_cast<std::int8_t*>(outputs.data) + panel.column * (f32_output_ ? kFloatBytes : 1)),
        stride_(outputs.stride),
        width_(panel.width) {}

  HWY_INLINE void take(Range rows, bool both_matrices, Int32Vector (&to)[2 * kAmxRows][kVectors]) {
    for_each_accumulator<kVectors>(both_matrices, [&](auto matrix, auto vector) RIDGE_INLINE_LAMBDA {
      store_matrix<2 * matrix + vector>(&to[matrix * kAmxRows][vector], sizeof(to[0]));
    });
    accumulators_ = to;
    rows_ = rows;
  }

  HWY_INLINE void finish(Index most_rows) {
    Index row = rows_.begin;
    const Index end = std::min(rows_.end, row + most_rows);
    for (; usual_ && row + 2 <= end; row += 2) {
      Int32Vector two[2][kVectors];
      RIDGE_UNROLL
      for (int i = 0; i < 2 * kVectors; ++i)
        two[i / kVectors][i % kVectors] = accumulators_[slots_[row + i / kVectors]][i % kVectors];
      requantizer_.store_rows(two, output_ + row * stride_, stride_);
    }
    for (; row < end; ++row) {
      if constexpr (is_float(kFormat)) {
        Vector reals[1][kVectors];
        RIDGE_UNROLL
        for (int v = 0; v < kVectors; ++v) reals[0][v] = hn::BitCast(Floats(), accumulators_[slots_[row]][v]);
        finish_halves<BFloat16>(outputs_, panel_, row, reals);
      } else if (f32_output_) {
        requantizer_.store(accumulators_[slots_[row]], reinterpret_cast<float*>(output_) + row * stride_, width_);
      } else {
        requantizer_.store(accumulators_[slots_[row]], output_ + row * stride_, width_);
      }
    }
    rows_.begin = end;
  }

 private:
  const Outputs& outputs_;
  const Panel& panel_;
  Requantizer<kVectors> requantizer_;
  const std::uint8_t* slots_;
  bool f32_output_;
  bool usual_;
  std::int8_t* output_;
  Index stride_;
  Index width_;
  const Int32Vector (*accumulators_)[kVectors] = nullptr;
  Range rows_{0, 0};
};

// Returns the weights of the next panel, which it prefetches meanwhile.
template <WordFormat kFormat, int kVectors>
HWY_NOINLINE const std::byte* multiply_panel(const WordPass& pass, const AmxRows& rows, const Panel& panel,
                                             const std::byte* first_weights) {
  constexpr Index kWeightRow = kVectors * kVectorBytes;
  const Index row_count = std::ssize(pass.origins);
  const Index row_step = rows.step;
  const Index segment_bytes = pass.segment_words * kWordBytes;
  const Index step_words = pass.segment_words / amx_steps(pass.segment_words);
  const Index steps = std::ssize(pass.segments) * amx_steps(pass.segment_words);
  const Index rows_a_step = round_up(divide_up(2 * kAmxRows, steps), 2);
  const Index lines_a_step = divide_up(step_words * kVectors, std::ssize(rows.pairs));
  const std::byte* const next_weights = first_weights + steps * step_words * kWeightRow;
  const std::byte* const initial_values =
      (is_float(kFormat) ? reinterpret_cast<const std::byte*>(pass.outputs.offsets)
                         : reinterpret_cast<const std::byte*>(pass.outputs.compensation)) +
      panel.packed_column * kWordBytes;
  Prefetcher prefetcher;  // a line at a time
  prefetcher.aim(next_weights, next_weights - first_weights);
  Int32Vector accumulators[2 * kAmxRows][kVectors];
  PendingAccumulators<kFormat, kVectors> pending(pass.outputs, panel, rows);
  for (const AmxRows::Pair& pair : rows.pairs) {
    if (pair.rows.begin >= row_count) break;
    const Range own{pair.rows.begin, std::min(pair.rows.end, row_count)};
    const bool both = pair.second_row < own.end;
    const std::byte* const input = pass.input + panel.input_offset;
    const std::array inputs = {input + pair.origins[0], input + pair.origins[1]};
    for_each_accumulator<kVectors>(both, [&](auto matrix, auto vector) RIDGE_INLINE_LAMBDA {
      load_matrix<2 * matrix + vector>(initial_values + vector * kVectorBytes, 0);
    });
    const std::byte* weights = first_weights;
    for (const Index segment : pass.segments) {
      for (Index at = segment; at < segment + segment_bytes; at += step_words * kWordBytes) {
        for_each_accumulator<kVectors>(both, [&](auto matrix, auto vector) RIDGE_INLINE_LAMBDA {
          if constexpr (vector == 0) load_matrix<kInputs + matrix>(inputs[matrix] + at, row_step);
          if constexpr (matrix == 0) load_matrix<kWeights + vector>(weights + vector * kVectorBytes, kWeightRow);
          add_matrix_product<kFormat, matrix, vector>();
        });
        weights += step_words * kWeightRow;
        for (Index i = 0; i < lines_a_step; ++i) prefetcher.advance();
        pending.finish(rows_a_step);
      }
    }
    pending.take(own, both, accumulators);
  }
  pending.finish(2 * kAmxRows);
  return next_weights;
}

template <WordFormat kFormat>
void multiply_panels(const WordPass& pass, const AmxRows& rows) {
  const MatrixUnit unit(pass.segment_words / amx_steps(pass.segment_words));
  const std::byte* weights = pass.weights;
  for (const Panel& panel : pass.panels) {
    weights =
        (panel.width > kLanes ? multiply_panel<kFormat, 2> : multiply_panel<kFormat, 1>)(pass, rows, panel, weights);
  }
}

template <WordFormat kFormat>
Index spin(Index rounds) {
  const MatrixUnit unit(kAmxWords);
  for (Index round = 0; round < rounds; ++round) {
    for_each_accumulator<2>(
        true, [](auto matrix, auto vector) RIDGE_INLINE_LAMBDA { add_matrix_product<kFormat, matrix, vector>(); });
  }
  return rounds * 2 * kAmxRows * kPairLanes * kAmxWords * word_depth(kFormat) * 2;
}

}  // namespace

bool drives_amx() { return may_use_amx(); }

void multiply_matrices(const WordPass& pass, const AmxRows& rows) {
  (is_float(pass.format) ? multiply_panels<WordFormat::bf16_pairs> : multiply_panels<WordFormat::quads>)(pass, rows);
}

Index spin_matrices(WordFormat format, Index rounds) {
  return (is_float(format) ? spin<WordFormat::bf16_pairs> : spin<WordFormat::quads>)(rounds);
}
#else
bool drives_amx() { return false; }
void multiply_matrices(const WordPass& /*pass*/, const AmxRows& /*rows*/) { HWY_ABORT("no AMX"); }
Index spin_matrices(WordFormat /*format*/, Index /*rounds*/) { HWY_ABORT("no AMX"); }
#endif

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(drives_amx);
HWY_EXPORT(multiply_matrices);
HWY_EXPORT(spin_matrices);

bool has_amx(WordFormat format, Optimisations optimisations) {
  const bool has_format = format == WordFormat::bf16_pairs
                              ? has_bf16_dot_products(optimisations) && has_amx_bf16()
                              : format == WordFormat::quads && has_dot_products(optimisations);
  return optimisations.has(Optimisation::amx) && has_format && HWY_DYNAMIC_DISPATCH(drives_amx)();
}

AmxRows::AmxRows(std::span<const Index> origins, Index row_step) : step(row_step) {
  const auto next_row = [&] { return std::ssize(slots); };
  // Returns where the matrix starts.
  const auto fill_matrix = [&](Index first_slot) {
    const Index origin = origins[std::min(next_row(), std::ssize(origins) - 1)];
    for (Index i = 0; i < kAmxRows && next_row() < std::ssize(origins); ++i) {
      if (origins[next_row()] == origin + i * step) slots.push_back(first_slot + i);
    }
    return origin;
  };
  while (next_row() < std::ssize(origins)) {
    Pair& pair = pairs.emplace_back();
    pair.rows.begin = next_row();
    pair.origins[0] = fill_matrix(0);
    pair.second_row = next_row();
    pair.origins[1] = fill_matrix(kAmxRows);
    pair.rows.end = next_row();
  }
}

void multiply_on_amx(const WordPass& pass, const AmxRows& rows) { HWY_DYNAMIC_DISPATCH(multiply_matrices)(pass, rows); }

Index spin_amx(WordFormat format, Index rounds) { return HWY_DYNAMIC_DISPATCH(spin_matrices)(format, rounds); }

}  // namespace ridge::simd
#endif
