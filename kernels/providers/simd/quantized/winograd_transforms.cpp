#include "kernels/providers/simd/quantized/winograd_transforms.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/quantized/winograd_transforms.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/quantized/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

using Short = hn::Vec<Shorts>;

// At the points 0, 1, -1 and infinity.
HWY_INLINE void to_points(Short (&x)[4]) {
  const Short first = x[1];
  x[0] = x[0] - x[2];
  x[1] = first + x[2];
  x[2] = x[2] - first;
  x[3] = first - x[3];
}

// At 0, 1, -1, 2, -2 and infinity. Two passes make a byte at most 100 times larger.
HWY_INLINE void to_points(Short (&x)[6]) {
  const Short even_one = x[4] - hn::ShiftLeft<2>(x[2]);
  const Short odd_one = x[3] - hn::ShiftLeft<2>(x[1]);
  const Short even_two = x[4] - x[2];
  const Short odd = x[3] - x[1];
  x[0] = hn::ShiftLeft<2>(x[0] - x[2]) + even_two;
  x[5] = x[5] - x[3] - hn::ShiftLeft<2>(odd);
  x[1] = even_one + odd_one;
  x[2] = even_one - odd_one;
  x[3] = even_two + (odd + odd);
  x[4] = even_two - (odd + odd);
}

// These leave the outputs in the first places.
HWY_INLINE void from_points(Sums (&m)[4]) {
  m[0] = m[0] + m[1] + m[2];
  m[1] = m[1] - m[2] - m[3];
}

HWY_INLINE void from_points(Sums (&m)[6]) {
  const Sums even_one = m[1] + m[2];
  const Sums odd_one = m[1] - m[2];
  const Sums even_two = m[3] + m[4];
  const Sums odd_two = hn::ShiftLeft<1>(m[3] - m[4]);
  m[0] = m[0] + even_one + even_two;
  m[1] = odd_one + odd_two;
  m[2] = even_one + hn::ShiftLeft<2>(even_two);
  m[3] = odd_one + hn::ShiftLeft<2>(odd_two + m[5]);
}

template <int kSide>
HWY_INLINE Sums unscaled(Sums sum) {
  constexpr std::int32_t kNinth = 0x38e38e39;
  return kSide == 2 ? hn::ShiftRight<2>(sum) : hn::ShiftRight<6>(sum * hn::Set(Integers(), kNinth));
}

// The first output of each patch in turn.
struct Corner {
  HWY_INLINE Corner(const IntegerPatches& form, Index patch)
      : item(patch / form.across() / form.down()),
        y(patch / form.across() % form.down() * form.side),
        x(patch % form.across() * form.side) {}

  HWY_INLINE void advance(const IntegerPatches& form) {
    x += form.side;
    if (x < form.out.width) return;
    x = 0;
    y += form.side;
    if (y < form.out.height) return;
    y = 0;
    ++item;
  }

  Index item, y, x;
};

template <int kSide>
void transform_inputs(const IntegerPatches form, Range patches, const Buffer input, const std::int8_t* padding,
                      std::int16_t* records, Index point_step) {
  constexpr int kPoints = kSide + 2;
  const ImageShape& in = form.in;
  Corner corner(form, patches.begin);
  for (Index patch = 0; patch < patches.size(); ++patch, corner.advance(form), records += in.channels) {
    const std::int8_t* pixels[kPoints][kPoints];
    for (int i = 0; i < kPoints * kPoints; ++i) {
      const Index y = corner.y + i / kPoints - form.window[0].pad_before;
      const Index x = corner.x + i % kPoints - form.window[1].pad_before;
      const bool inside = Range{0, in.height}.contains(y) && Range{0, in.width}.contains(x);
      pixels[i / kPoints][i % kPoints] =
          inside ? input.as<std::int8_t>() + ((corner.item * in.height + y) * in.width + x) * input.pixel_stride
                 : padding;
    }
    for_overlapping<kShortLanes>(in.channels, [&](Index channel, Index count) RIDGE_INLINE_LAMBDA {
      Short columns[kPoints][kPoints];
      for (int y = 0; y < kPoints; ++y) {
        Short line[kPoints];
        RIDGE_UNROLL
        for (int x = 0; x < kPoints; ++x) line[x] = load_shorts(pixels[y][x] + channel, count);
        to_points(line);
        RIDGE_UNROLL
        for (int x = 0; x < kPoints; ++x) columns[x][y] = line[x];
      }
      std::int16_t* record = records + channel;
      for (int x = 0; x < kPoints; ++x) {
        Short column[kPoints];
        RIDGE_UNROLL
        for (int y = 0; y < kPoints; ++y) column[y] = columns[x][y];
        to_points(column);
        RIDGE_UNROLL
        for (int y = 0; y < kPoints; ++y, record = opaque(record + point_step))
          store_first(column[y], Shorts(), record, count);
      }
    });
  }
}

// Points lie column by column, as transform_inputs leaves them.
template <int kSide, int kVectors, class Output>
void transform_outputs(const IntegerPatches form, Range patches, const std::int32_t* products, const Panel panel,
                       const Outputs outputs) {
  constexpr int kPoints = kSide + 2;
  const Requantizer<kVectors> requantizer(outputs, panel.packed_column);
  Corner corner(form, patches.begin);
  for (Index patch = 0; patch < patches.size(); ++patch, corner.advance(form)) {
    Sums lines[kSide][kVectors][kPoints];
    for (int x = 0; x < kPoints; ++x, products += kPoints * kPairLanes) {
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        Sums column[kPoints];
        RIDGE_UNROLL
        for (int y = 0; y < kPoints; ++y) column[y] = hn::Load(Integers(), products + y * kPairLanes + v * kLanes);
        from_points(column);
        RIDGE_UNROLL
        for (int y = 0; y < kSide; ++y) lines[y][v][x] = column[y];
      }
    }
    const Index width = form.out.width - corner.x;
    for (Index y = 0; y < std::min<Index>(kSide, form.out.height - corner.y); ++y) {
      Sums sums[kSide][kVectors];
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        Sums line[kPoints];
        RIDGE_UNROLL
        for (int x = 0; x < kPoints; ++x) line[x] = lines[y][v][x];
        from_points(line);
        const Sums start = hn::LoadU(Integers(), outputs.starts + panel.packed_column + v * kLanes);
        RIDGE_UNROLL
        for (int x = 0; x < kSide; ++x) sums[x][v] = unscaled<kSide>(line[x]) + start;
      }
      const Index pixel = (corner.item * form.out.height + corner.y + y) * form.out.width + corner.x;
      Output* output = static_cast<Output*>(outputs.data) + pixel * outputs.stride + panel.column;
      RIDGE_UNROLL
      for (int x = 0; x < kSide; ++x) {
        if (x < width) requantizer.store(sums[x], output + x * outputs.stride, panel.width);
      }
    }
  }
}

template <int kSide, class Output>
constexpr auto outputs_transform(bool paired) {
  return paired ? transform_outputs<kSide, 2, Output> : transform_outputs<kSide, 1, Output>;
}

}  // namespace

void transform_any_inputs(const IntegerPatches& form, Range patches, const Buffer& input, const std::int8_t* padding,
                          std::int16_t* records, Index point_step) {
  (form.side == 2 ? transform_inputs<2> : transform_inputs<4>)(form, patches, input, padding, records, point_step);
}

void transform_any_outputs(const IntegerPatches& form, Range patches, const std::int32_t* products, const Panel& panel,
                           const Outputs& outputs) {
  const bool paired = panel.width > kLanes;
  const auto to_steps =
      form.side == 2 ? outputs_transform<2, std::int8_t>(paired) : outputs_transform<4, std::int8_t>(paired);
  const auto to_reals = form.side == 2 ? outputs_transform<2, float>(paired) : outputs_transform<4, float>(paired);
  (outputs.precision == Precision::int8 ? to_steps : to_reals)(form, patches, products, panel, outputs);
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(transform_any_inputs);
HWY_EXPORT(transform_any_outputs);

void transform_integer_inputs(const IntegerPatches& form, Range patches, const Buffer& input,
                              const std::int8_t* padding, std::int16_t* records, Index point_step) {
  HWY_DYNAMIC_DISPATCH(transform_any_inputs)(form, patches, input, padding, records, point_step);
}

void transform_integer_outputs(const IntegerPatches& form, Range patches, const std::int32_t* products,
                               const Panel& panel, const Outputs& outputs) {
  HWY_DYNAMIC_DISPATCH(transform_any_outputs)(form, patches, products, panel, outputs);
}

}  // namespace ridge::simd
#endif
