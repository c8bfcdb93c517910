#include "kernels/providers/simd/gemm/dense.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/gemm/dense.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/gemm/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

constexpr int kUnroll = 4;
constexpr int kMostVectors = kHas32Registers ? 4 : 3;
constexpr bool kCanPair = kLanes >= 8;

// How a step of the depth finds its inputs.
enum class Reading { adjacent, paired, by_offsets };

// As many rows as the vector registers hold beside one row of weights and an input, or on NEON an input for each row.
// Eight hide the latency of two FMA units even at one vector, and more would not leave registers for their pointers.
constexpr int most_rows(int vectors) {
  constexpr int kRegisters = kHas32Registers ? 32 : 16;
  const int beside_weights = (kRegisters - vectors - 1) / vectors;
  return std::min({8, beside_weights, kHas32Registers ? (kRegisters - 1) / (vectors + 1) : beside_weights});
}

template <Reading kReading, int kSteps, int kRows, int kVectors>
HWY_INLINE void add_steps(const float* const (&rows)[kRows], const std::int32_t* offsets, Index k, const float* weights,
                          Vector (&set)[1][kRows][kVectors]) {
  if constexpr (kReading == Reading::adjacent && kSteps == kUnroll) {
    accumulate_steps<kSteps>(rows, k, weights, set);
  } else {
    RIDGE_UNROLL
    for (int u = 0; u < kSteps; ++u, weights += kVectors * kLanes) {
      if constexpr (kReading == Reading::paired) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
        const auto broadcast_pair = [&](const float* row) RIDGE_INLINE_LAMBDA {
          double pair = 0;
          std::memcpy(&pair, row + 2 * (k + u), sizeof(pair));
          return hn::BitCast(Floats(), hn::Set(hn::ScalableTag<double>(), pair));
        };
        accumulate_broadcasts(rows, broadcast_pair, weights, set[0]);
#endif
      } else {
        accumulate(rows, kReading == Reading::by_offsets ? offsets[k + u] : k + u, weights, set[0]);
      }
    }
  }
}

// Adds the residual, activates and stores the first `count` rows. `last` is the access to each row's last vector.
template <int kRows, int kVectors, class Access>
HWY_INLINE void finish(const DensePass& pass, const float* addend, float* output, Index count,
                       Vector (&results)[kRows][kVectors], Access last) {
  if (pass.addend != nullptr) {
    RIDGE_UNROLL
    for (int r = 0; r < kRows; ++r, addend = opaque(addend + pass.addend_stride)) {
      if (r >= count) break;
      RIDGE_UNROLL
      for (int v = 0; v + 1 < kVectors; ++v) results[r][v] += Whole().load(addend + v * kLanes);
      results[r][kVectors - 1] += last.load(addend + (kVectors - 1) * kLanes);
    }
  }
  activate_in_registers(pass.activation, results);
  const Index stride = pass.output_stride;
  RIDGE_UNROLL
  for (int r = 0; r < kRows; ++r, output = opaque(output + stride)) {
    if (r >= count) break;
    RIDGE_UNROLL
    for (int v = 0; v + 1 < kVectors; ++v) Whole().store(results[r][v], output + v * kLanes);
    last.store(results[r][kVectors - 1], output + (kVectors - 1) * kLanes);
  }
}

template <bool kPaired, int kRows, int kVectors>
HWY_INLINE void finish_panel(const DensePass& pass, const Panel& panel, Index row, Index count,
                             Vector (&accumulators)[kRows][kVectors]) {
  constexpr int kResults = kPaired ? (kVectors + 1) / 2 : kVectors;
  Vector results[kRows][kResults];
  RIDGE_UNROLL
  for (int i = 0; i < kRows * kResults; ++i) {
    const int r = i / kResults;
    const int v = i % kResults;
    if constexpr (kPaired) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
      const Vector low = accumulators[r][2 * v];
      const Vector high = accumulators[r][std::min(2 * v + 1, kVectors - 1)];
      results[r][v] = hn::ConcatEven(Floats(), high, low) + hn::ConcatOdd(Floats(), high, low);
#endif
    } else {
      results[r][v] = accumulators[r][v];
    }
  }
  const Index column = panel.column >> (kPaired ? 1 : 0);
  const Index last_lanes = (panel.width >> (kPaired ? 1 : 0)) - (kResults - 1) * kLanes;
  const float* addend = pass.addend != nullptr ? pass.addend + row * pass.addend_stride + column : nullptr;
  float* output = pass.output + row * pass.output_stride + column;
  if (last_lanes == kLanes) return finish(pass, addend, output, count, results, Whole());
  finish(pass, addend, output, count, results, Part{last_lanes});
}

// The microkernel, inside its loops over tiles and over panels of one width. A last tile may be short, and then repeats
// its first row.
template <Reading kReading, int kRows, int kVectors>
HWY_NOINLINE void multiply(const DensePass& shared, Range own_rows, std::span<const Panel> panels, ByteSpan next) {
  constexpr Index kWidth = kVectors * kLanes;
  constexpr Index kLeastLead = 512;  // of the prefetched input, in floats
  const DensePass pass = shared;     // vector stores may alias anything, but not a local
  const Index steps = pass.weights.steps;
  const float* const first_weights = pass.weights.packed.floats() + panels[0].packed_column * steps;
  const float* const bias = pass.weights.bias.data();
  const Index tile_floats = kRows * pass.input_stride;
  const Index advances = std::ssize(panels) * (steps / kUnroll);  // in each tile
  const Index share = round_up(
      next.empty() ? tile_floats * kFloatBytes : divide_up(std::ssize(next) * kRows, own_rows.size()), kCacheLine);
  Prefetcher prefetcher(share, advances);
  for (Index row = own_rows.begin; row < own_rows.end; row += kRows) {
    const Index count = std::min(own_rows.end - row, Index{kRows});
    const float* input = pass.input + row * pass.input_stride;
    if (!next.empty()) {
      prefetcher.extend(next.data() + (row - own_rows.begin) / kRows * share, share);
    } else if (pass.prefetches_input) {
      prefetcher.extend(input + tile_floats + std::max(tile_floats, kLeastLead), share);
    }
    const float* next_output = pass.output + (row + kRows) * pass.output_stride +
                               (panels[0].column >> (kReading == Reading::paired ? 1 : 0)) * kRows;
    const float* weights = first_weights;
    for (const Panel& panel : panels) {
      const float* rows[kRows];
      rows[0] = input + panel.input_offset;
      RIDGE_UNROLL
      for (int r = 1; r < kRows; ++r) rows[r] = opaque(rows[r - 1] + pass.input_stride);
      if (HWY_UNLIKELY(count < kRows)) {
        RIDGE_UNROLL
        for (int r = 1; r < kRows; ++r) rows[r] = r < count ? rows[r] : rows[0];
      }
      Vector set[1][kRows][kVectors];
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Vector start = Whole().load(bias + panel.packed_column + v * kLanes);
        RIDGE_UNROLL
        for (int r = 0; r < kRows; ++r) set[0][r][v] = start;
      }
      // Hardware prefetchers miss a tile's strided stores, so each panel prefetches part of the next tile's output.
      constexpr int kStored = kReading == Reading::paired ? (kRows * kVectors + 1) / 2 : kRows * kVectors;
      if (pass.prefetches_output) prefetch_vectors<kStored>(next_output);
      next_output += kStored * kLanes;
      Index k = 0;
      for (const Index last = opaque(steps - kUnroll); k <= last;
           k = opaque(k + kUnroll), weights += kUnroll * kWidth) {
        prefetcher.advance();
        add_steps<kReading, kUnroll>(rows, pass.offsets, k, weights, set);
      }
      for (; k < steps; k = opaque(k + 1), weights += kWidth)
        add_steps<kReading, 1>(rows, pass.offsets, k, weights, set);
      finish_panel<kReading == Reading::paired>(pass, panel, row, count, set[0]);
    }
  }
}

// Tiles of the greatest height and of one less, which cover all but the fewest rows exactly.
template <Reading kReading, int kVectors>
void multiply_rows(const DensePass& pass, std::span<const Panel> panels, ByteSpan next) {
  constexpr int kRows = most_rows(kVectors);
  const Index tall_rows = std::max(pass.rows - divide_up(pass.rows, kRows) * (kRows - 1), Index{0}) * kRows;
  const Range tall{0, tall_rows};
  const Range rest{tall_rows, pass.rows};
  if (tall.size() > 0) multiply<kReading, kRows, kVectors>(pass, tall, panels, share_of(next, tall, pass.rows));
  if (rest.size() > 0) multiply<kReading, kRows - 1, kVectors>(pass, rest, panels, share_of(next, rest, pass.rows));
}

template <Reading kReading>
void multiply_panels(const DensePass& pass) {
  constexpr std::array kByWidth = {multiply_rows<kReading, 1>, multiply_rows<kReading, 2>, multiply_rows<kReading, 3>,
                                   multiply_rows<kReading, kMostVectors>};
  const std::vector<Panel>& panels = pass.weights.panels.list;
  const auto vectors = [&](Index i) { return divide_up(panels[i].width, kLanes); };
  for (Range alike; alike.end < std::ssize(panels); alike.begin = alike.end) {
    while (alike.end < std::ssize(panels) && vectors(alike.end) == vectors(alike.begin)) ++alike.end;
    kByWidth[vectors(alike.begin) - 1](pass, std::span(panels).subspan(alike.begin, alike.size()),
                                       share_of(pass.ahead, alike, std::ssize(panels)));
  }
}

}  // namespace

void multiply_dense_rows(const DensePass& pass) {
  if (pass.offsets != nullptr) {
    multiply_panels<Reading::by_offsets>(pass);
  } else if (!pass.weights.paired) {
    multiply_panels<Reading::adjacent>(pass);
  } else if constexpr (kCanPair) {
    multiply_panels<Reading::paired>(pass);
  }
  if (fits_in_registers(pass.activation)) return;
  const Panel& last = pass.weights.panels.list.back();
  activate_rows(pass.activation, pass.output, pass.rows, pass.output_stride,
                (last.column + last.width) / (pass.weights.paired ? 2 : 1));
}

bool can_pair() { return kCanPair; }

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {
namespace {

HWY_EXPORT(multiply_dense_rows);
HWY_EXPORT(can_pair);

// In steps of the depth for one row. A tile of one vector is bound by its loads.
double row_cost(Index lanes, Index steps, Index ends) {
  constexpr double kOneVector = 1.25;
  const Index vectors = divide_up(lanes, vector_lanes());
  return (vectors == 1 ? kOneVector : static_cast<double>(vectors)) * static_cast<double>(steps + ends);
}

bool pairing_pays(Index columns, Index depth) {
  return HWY_DYNAMIC_DISPATCH(can_pair)() && depth % 2 == 0 &&
         row_cost(2 * columns, depth / 2, 3) < row_cost(columns, depth, 2);
}

Panels cut_panels(const Shape& filters, Index groups, bool paired) {
  const Index lanes = filters[0] * (paired ? 2 : 1);
  const Index depth = element_count(filters) / filters[0];
  return {depth * groups, lanes, groups, usual_tile(divide_up(lanes / groups, vector_lanes()), depth).vectors};
}

Index depth_of(const Parameters& parameters) {
  return parameters.weights.value().size() / parameters.weights.value().shape()[0];
}

}  // namespace

DenseWeights::DenseWeights(const Parameters& parameters, Index groups, bool may_pair)
    : paired(may_pair && pairing_pays(parameters.weights.value().shape()[0] / groups, depth_of(parameters))),
      steps(depth_of(parameters) / (paired ? 2 : 1)),
      panels(cut_panels(parameters.weights.value().shape(), groups, paired)),
      packed(steps * panels.packed_columns * kFloatBytes),
      bias(panels.packed_columns) {
  const std::vector<float> filters = parameters.weights.value().values();
  const std::vector<float> biases = parameters.bias_values();
  const Index lanes = paired ? 2 : 1;  // for each channel
  for (const Panel& panel : panels.list) {
    const Index width = round_up(panel.width, vector_lanes());
    for (Index lane = 0; lane < panel.width; ++lane) {
      const Index channel = (panel.column + lane) / lanes;
      const float* filter = &filters[channel * steps * lanes + lane % lanes];
      float* column = packed.floats() + panel.packed_column * steps + lane;
      for (Index k = 0; k < steps; ++k) column[k * width] = filter[k * lanes];
      if (lane % lanes == 0) bias[panel.packed_column + lane] = biases[channel];
    }
  }
}

void multiply_dense(const DensePass& pass) { HWY_DYNAMIC_DISPATCH(multiply_dense_rows)(pass); }

}  // namespace ridge::simd
#endif
