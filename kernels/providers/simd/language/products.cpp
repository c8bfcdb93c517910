#include "kernels/providers/simd/language/products.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/language/products.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/language/blocks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

using language::Panels;
using language::Products;
using language::Results;

// `sums` has a row of a panel for each of the results' rows.
HWY_NOINLINE void finish_panel(const float* sums, const Results& shared, Index panel) {
  const Results results = shared;  // vector stores may alias anything, but not a local
  const Index column = panel * kPanelWidth;
  for_vectors(std::min(kPanelWidth, results.columns - column), [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
    const Vector bias = results.bias != nullptr ? access.load(results.bias + column + i) : splat(0);
    for (Index r = 0, at = column + i; r < results.rows; ++r, at += results.stride) {
      Vector result = Whole().load(sums + r * kPanelWidth + i) + bias;
      if (results.gates) {
        const Vector gate = access.load(results.output + at);
        result *= gate / logistic_divisor(gate);
      }
      access.store(results.residual != nullptr ? result + access.load(results.residual + at) : result,
                   results.output + at);
    }
  });
}

// Calls accumulate(sums) for each panel, and finishes those.
template <int kRows, class Accumulate>
HWY_INLINE void for_panels(const Panels& panels, const Results& results, const Accumulate& accumulate) {
  for (Index panel = 0; panel < panels.count; ++panel) {
    Vector sums[kRows][2];
    RIDGE_UNROLL
    for (int i = 0; i < 2 * kRows; ++i) sums[i / 2][i % 2] = splat(0);
    accumulate(sums);
    HWY_ALIGN float stored[kRows * kPanelWidth];
    RIDGE_UNROLL
    for (int i = 0; i < 2 * kRows; ++i) Whole().store(sums[i / 2][i % 2], stored + i * kLanes);
    finish_panel(stored, results, panel);
  }
}

// The rows of a tile. The last that exists stands in for the rest.
template <class Item, int kRows>
HWY_INLINE void find_rows(const std::byte* tokens, Index items, Index count, const Item* (&rows)[kRows]) {
  RIDGE_UNROLL
  for (Index r = 0; r < kRows; ++r) rows[r] = reinterpret_cast<const Item*>(tokens) + std::min(r, count - 1) * items;
}

// Weights in f32, f16 or bf16.

constexpr int kRealTileRows = 6;

template <class Element>
void multiply_token_by_reals(const Panels& panels, const std::byte* token, const Results& results) {
  const auto* weights = reinterpret_cast<const Element*>(panels.first);
  for_panels<1>(panels, results, [&](Vector(&sums)[1][2]) RIDGE_INLINE_LAMBDA {
    add_streamed_rows(weights, panels.depth, reinterpret_cast<const float*>(token), 0, sums);
    weights += panels.depth * kPanelWidth;
  });
}

template <class Element>
void widen_reals(const Panels& panels, std::byte* wide) {
  const auto* weights = reinterpret_cast<const Element*>(panels.first);
  for (Index i = 0, count = panels.count * panels.depth * kPanelWidth; i < count; i += kLanes) {
    prefetch_stream<1>(weights + i);
    Whole().store(load_reals(weights + i), reinterpret_cast<float*>(wide) + i);
  }
}

void multiply_tile_by_reals(const Panels& wide, const std::byte* tokens, const Results& results) {
  const float* rows[kRealTileRows];
  find_rows(tokens, wide.depth, results.rows, rows);
  const auto* weights = reinterpret_cast<const float*>(wide.first);
  for_panels<kRealTileRows>(wide, results, [&](Vector(&sums)[kRealTileRows][2]) RIDGE_INLINE_LAMBDA {
    for (Index k = 0; k < wide.depth; ++k, weights += kPanelWidth) {
      const Vector own[2] = {Whole().load(weights), Whole().load(weights + kLanes)};
      RIDGE_UNROLL
      for (int i = 0; i < 2 * kRealTileRows; ++i) add_product(sums[i / 2][i % 2], splat(rows[i / 2][k]), own[i % 2]);
    }
  });
}

template <class Element>
void read_real_column(const Panels& panel, Index column, float* to) {
  const auto* weights = reinterpret_cast<const Element*>(panel.first) + column;
  for (Index k = 0; k < panel.depth; ++k) to[k] = static_cast<float>(weights[k * kPanelWidth]);
}

template <class Element>
Products real_products() {
  return {.group = 1,
          .token_bytes = kFloatBytes,
          .multiply_token = multiply_token_by_reals<Element>,
          .wide_bytes = 2 * kVectorBytes,
          .widen = widen_reals<Element>,
          .tile_rows = kRealTileRows,
          .multiply_tile = multiply_tile_by_reals,
          .read_column = read_real_column<Element>};
}

// Weights in blocks.

template <class Dots, DataType kType>
void multiply_token_by_blocks(const Panels& panels, const std::byte* token, const Results& results) {
  constexpr BlockFormat kFormat = block_format(kType);
  constexpr bool kMakesSigned = kFormat.bits == 8 && !Dots::kTakesOffset;
  constexpr float kZero = kMakesSigned ? 0 : kFormat.zero();
  const std::byte* weights = panels.first;
  for_panels<1>(panels, results, [&](Vector(&sums)[1][2]) RIDGE_INLINE_LAMBDA {
    const auto* input = reinterpret_cast<const TokenGroup<kFormat.group>*>(token);
    weights = for_packed_groups<kType>(weights, panels.depth, [&](const PackedGroup<kType>& group) RIDGE_INLINE_LAMBDA {
      Int32Vector dots[1][2] = {{hn::Zero(Integers()), hn::Zero(Integers())}};
      Dots::template add<kFormat.bits, kFormat.group / 4>(
          [&](int quad, int v) RIDGE_INLINE_LAMBDA {
            return kMakesSigned ? group.quad(quad, v) ^ in_each_byte(INT8_MIN) : group.quad(quad, v);
          },
          [&](int /*row*/, int quad) RIDGE_INLINE_LAMBDA { return hn::Set(Integers(), input->quads[quad]); }, dots);
      const Vector sum = splat(input->sum);
      RIDGE_UNROLL
      for (int v = 0; v < 2; ++v) {
        const Vector scaled = hn::ConvertTo(Floats(), dots[0][v]) * splat(input->scale);
        add_product(sums[0][v], group.scales[v], kZero == 0 ? scaled : hn::NegMulAdd(splat(kZero), sum, scaled));
        if constexpr (kFormat.has_minimum) add_product(sums[0][v], group.minima[v], sum);
      }
      ++input;
    });
  });
}

// A group of a widened panel is its quads, its scales and any minima, each a row of two vectors.
struct WideFormat {
  int bits;  // 8 for integers that are centred on zero, with the offset that the dot products take
  int group;
  bool has_minima;

  constexpr Index bytes() const { return (group / 4 + (has_minima ? 2 : 1)) * (2 * kVectorBytes); }
};

// Centring the integers saves a multiply-add for each group, unless they are quicker narrow.
template <class Dots>
constexpr WideFormat wide_format(BlockFormat format) {
  if (std::is_same_v<Dots, BytePairs>) return {format.bits, format.group, format.bits < 8};
  return {format.has_minimum ? 5 : 8, format.group, format.has_minimum};
}

template <class Dots, DataType kType>
void widen_blocks(const Panels& panels, std::byte* wide) {
  constexpr BlockFormat kFormat = block_format(kType);
  constexpr WideFormat kWide = wide_format<Dots>(kFormat);
  const auto put = [&](auto vector) RIDGE_INLINE_LAMBDA {
    Whole().store(hn::BitCast(Floats(), vector), reinterpret_cast<float*>(wide));
    wide += kVectorBytes;
  };
  for_packed_groups<kType>(
      panels.first, panels.count * panels.depth, [&](const PackedGroup<kType>& group) RIDGE_INLINE_LAMBDA {
        RIDGE_UNROLL
        for (int i = 0; i < kFormat.group / 2; ++i) {
          const Int32Vector quad = group.quad(i / 2, i % 2);
          put(kWide.bits < 8
                  ? quad
                  : (quad + in_each_byte(128 - kFormat.zero())) ^ in_each_byte(Dots::kTakesOffset ? 0 : 128));
        }
        for (const Vector& scale : group.scales) put(scale);
        for (int v = 0; kWide.has_minima && v < 2; ++v) {
          put(kFormat.has_minimum ? group.minima[v] : group.scales[v] * splat(-kFormat.zero()));
        }
      });
}

template <class Dots, WideFormat kWide>
void multiply_tile_by_blocks(const Panels& wide, const std::byte* tokens, const Results& results) {
  constexpr int kRows = Dots::kTileRows;
  constexpr int kQuads = kWide.group / 4;
  using Group = TokenGroup<kWide.group>;
  const Index groups = wide.depth / kWide.group;
  const Group* rows[kRows];
  find_rows(tokens, groups, results.rows, rows);
  const std::byte* weights = wide.first;
  for_panels<kRows>(wide, results, [&](Vector(&sums)[kRows][2]) RIDGE_INLINE_LAMBDA {
    for (Index at = 0; at < groups * Index{sizeof(Group)}; at = opaque(at + sizeof(Group)), weights += kWide.bytes()) {
      const auto input = [&](int r) RIDGE_INLINE_LAMBDA {
        return reinterpret_cast<const Group*>(reinterpret_cast<const std::byte*>(rows[r]) + at);
      };
      const auto weight = [&](int row, int v)
                              RIDGE_INLINE_LAMBDA { return load_words(weights + (2 * row + v) * kVectorBytes); };
      Int32Vector dots[kRows][2];
      RIDGE_UNROLL
      for (int r = 0; r < kRows; ++r) {
        dots[r][0] = dots[r][1] = hn::Set(Integers(), kWide.bits == 8 && Dots::kTakesOffset ? input(r)->correction : 0);
      }
      Dots::template add<kWide.bits, kQuads>(
          weight, [&](int r, int quad) RIDGE_INLINE_LAMBDA { return hn::Set(Integers(), input(r)->quads[quad]); },
          dots);
      RIDGE_UNROLL
      for (int i = 0; i < 2 * kRows; ++i) {
        const int r = i / 2;
        const int v = i % 2;
        const Vector scale = hn::BitCast(Floats(), weight(kQuads, v)) * splat(input(r)->scale);
        add_product(sums[r][v], hn::ConvertTo(Floats(), dots[r][v]), scale);
        if constexpr (kWide.has_minima)
          add_product(sums[r][v], hn::BitCast(Floats(), weight(kQuads + 1, v)), splat(input(r)->sum));
      }
    }
  });
}

template <DataType kType>
void read_block_column(const Panels& panel, Index column, float* to) {
  constexpr BlockFormat kFormat = block_format(kType);
  const auto own = [&](const auto& vector_at) RIDGE_INLINE_LAMBDA {
    float lanes[kPanelWidth];
    Whole().store(hn::BitCast(Floats(), vector_at(0)), lanes);
    Whole().store(hn::BitCast(Floats(), vector_at(1)), lanes + kLanes);
    return lanes[column];
  };
  for_packed_groups<kType>(panel.first, panel.depth, [&](const PackedGroup<kType>& group) RIDGE_INLINE_LAMBDA {
    const float scale = own([&](int v) RIDGE_INLINE_LAMBDA { return group.scales[v]; });
    const float minimum = own([&](int v) RIDGE_INLINE_LAMBDA { return group.minima[v]; });
    for (int quad = 0; quad < kFormat.group / 4; ++quad) {
      const float word = own([&](int v) RIDGE_INLINE_LAMBDA { return group.quad(quad, v); });
      for (const std::uint8_t integer : std::bit_cast<std::array<std::uint8_t, 4>>(word)) {
        *to++ = scale * static_cast<float>(integer - kFormat.zero()) + minimum;
      }
    }
  });
}

template <DataType kType, class Dots = WholeQuads>
Products block_products(bool uses_dot_products) {
  if constexpr (std::is_same_v<Dots, WholeQuads>) {
    if (!uses_dot_products) return block_products<kType, BytePairs>(false);
  }
  if constexpr (std::is_same_v<Dots, WholeQuads> && !kMayHaveDotProducts) {
    return {};
  } else {
    constexpr WideFormat kWide = wide_format<Dots>(block_format(kType));
    return {.group = kWide.group,
            .token_bytes = sizeof(TokenGroup<kWide.group>),
            .quantize = quantize_groups<kWide.group>,
            .multiply_token = multiply_token_by_blocks<Dots, kType>,
            .wide_bytes = kWide.bytes(),
            .widen = widen_blocks<Dots, kType>,
            .tile_rows = Dots::kTileRows,
            .multiply_tile = multiply_tile_by_blocks<Dots, kWide>,
            .read_column = read_block_column<kType>};
  }
}

}  // namespace

Products find_products(DataType weights, bool uses_dot_products) {
  switch (weights) {
    case DataType::f16: return real_products<Half>();
    case DataType::bf16: return real_products<BFloat16>();
    case DataType::q8_0: return block_products<DataType::q8_0>(uses_dot_products);
    case DataType::q4_0: return block_products<DataType::q4_0>(uses_dot_products);
    case DataType::q4_1: return block_products<DataType::q4_1>(uses_dot_products);
    case DataType::q5_0: return block_products<DataType::q5_0>(uses_dot_products);
    case DataType::q5_1: return block_products<DataType::q5_1>(uses_dot_products);
    case DataType::q4_k: return block_products<DataType::q4_k>(uses_dot_products);
    case DataType::q5_k: return block_products<DataType::q5_k>(uses_dot_products);
    case DataType::q6_k: return block_products<DataType::q6_k>(uses_dot_products);
    default: return real_products<float>();
  }
}

void normalize_one_token(const float* values, Index count, const float* scale, float epsilon, float* to) {
  Vector squares = splat(0);
  for_vectors(count, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
    const Vector value = access.load(values + i);
    squares = hn::MulAdd(value, value, squares);
  });
  const float mean = hn::GetLane(hn::SumOfLanes(Floats(), squares)) / static_cast<float>(count);
  const Vector factor = splat(1 / std::sqrt(mean + epsilon));
  for_vectors(count, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
    access.store(access.load(values + i) * factor * access.load(scale + i), to + i);
  });
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(find_products);
HWY_EXPORT(normalize_one_token);

language::Products language::products_of(DataType weights, bool uses_dot_products) {
  return HWY_DYNAMIC_DISPATCH(find_products)(weights, uses_dot_products);
}

void language::normalize_token(const float* values, Index count, const float* scale, float epsilon, float* to) {
  HWY_DYNAMIC_DISPATCH(normalize_one_token)(values, count, scale, epsilon, to);
}

}  // namespace ridge::simd
#endif
