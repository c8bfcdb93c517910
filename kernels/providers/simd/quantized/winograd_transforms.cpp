#include "kernels/providers/simd/quantized/winograd_transforms.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/quantized/winograd_transforms.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/quantized/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

using Int16Vector = hn::Vec<Shorts>;

// The input transform along one axis, at the points 0, 1, -1 and infinity.
HWY_INLINE void to_points(Int16Vector (&x)[4]) {
  const Int16Vector first = x[1];
  x[0] = x[0] - x[2];
  x[1] = first + x[2];
  x[2] = x[2] - first;
  x[3] = first - x[3];
}

// At 0, 1, -1, 2, -2 and infinity. Two passes make a byte at most 100 times larger.
HWY_INLINE void to_points(Int16Vector (&x)[6]) {
  const Int16Vector even_one = x[4] - hn::ShiftLeft<2>(x[2]);
  const Int16Vector odd_one = x[3] - hn::ShiftLeft<2>(x[1]);
  const Int16Vector even_two = x[4] - x[2];
  const Int16Vector odd = x[3] - x[1];
  x[0] = hn::ShiftLeft<2>(x[0] - x[2]) + even_two;
  x[5] = x[5] - x[3] - hn::ShiftLeft<2>(odd);
  x[1] = even_one + odd_one;
  x[2] = even_one - odd_one;
  x[3] = even_two + (odd + odd);
  x[4] = even_two - (odd + odd);
}

// The output transform along one axis. It leaves the outputs in the first elements of `m`.
HWY_INLINE void from_points(Int32Vector (&m)[4]) {
  m[0] = m[0] + m[1] + m[2];
  m[1] = m[1] - m[2] - m[3];
}

HWY_INLINE void from_points(Int32Vector (&m)[6]) {
  const Int32Vector even_one = m[1] + m[2];
  const Int32Vector odd_one = m[1] - m[2];
  const Int32Vector even_two = m[3] + m[4];
  const Int32Vector odd_two = hn::ShiftLeft<1>(m[3] - m[4]);
  m[0] = m[0] + even_one + even_two;
  m[1] = odd_one + odd_two;
  m[2] = even_one + hn::ShiftLeft<2>(even_two);
  m[3] = odd_one + hn::ShiftLeft<2>(odd_two + m[5]);
}

template <int kSide>
HWY_INLINE Int32Vector unscaled(Int32Vector accumulator) {
  constexpr std::int32_t kNinth = 0x38e38e39;
  return kSide == 2 ? hn::ShiftRight<2>(accumulator) : hn::ShiftRight<6>(accumulator * hn::Set(Integers(), kNinth));
}

// The first output of each patch in turn.
struct Corner {
  HWY_INLINE Corner(const IntegerGeometry& geometry, Index patch)
      : item(patch / geometry.across() / geometry.down()),
        y(patch / geometry.across() % geometry.down() * geometry.side),
        x(patch % geometry.across() * geometry.side) {}

  HWY_INLINE void advance(const IntegerGeometry& geometry) {
    x += geometry.side;
    if (x < geometry.out.width) return;
    x = 0;
    y += geometry.side;
    if (y < geometry.out.height) return;
    y = 0;
    ++item;
  }

  Index item, y, x;
};

template <int kSide>
void transform_inputs(const IntegerGeometry geometry, Range patches, const Buffer input, const std::int8_t* padding,
                      std::int16_t* transformed, Index point_step) {
  constexpr int kPoints = kSide + 2;
  const ImageShape& in = geometry.in;
  Corner corner(geometry, patches.begin);
  for (Index patch = 0; patch < patches.size(); ++patch, corner.advance(geometry), transformed += in.channels) {
    const std::int8_t* pixels[kPoints][kPoints];
    for (int i = 0; i < kPoints * kPoints; ++i) {
      const Index y = corner.y + i / kPoints - geometry.window[0].pad_before;
      const Index x = corner.x + i % kPoints - geometry.window[1].pad_before;
      const bool inside = Range{0, in.height}.contains(y) && Range{0, in.width}.contains(x);
      pixels[i / kPoints][i % kPoints] =
          inside ? input.as<std::int8_t>() + ((corner.item * in.height + y) * in.width + x) * input.pixel_stride
                 : padding;
    }
    for_overlapping<kShortLanes>(in.channels, [&](Index channel, Index count) RIDGE_INLINE_LAMBDA {
      Int16Vector columns[kPoints][kPoints];
      for (int y = 0; y < kPoints; ++y) {
        Int16Vector line[kPoints];
        RIDGE_UNROLL
        for (int x = 0; x < kPoints; ++x) line[x] = load_shorts(pixels[y][x] + channel, count);
        to_points(line);
        RIDGE_UNROLL
        for (int x = 0; x < kPoints; ++x) columns[x][y] = line[x];
      }
      std::int16_t* target = transformed + channel;
      for (int x = 0; x < kPoints; ++x) {
        Int16Vector column[kPoints];
        RIDGE_UNROLL
        for (int y = 0; y < kPoints; ++y) column[y] = columns[x][y];
        to_points(column);
        RIDGE_UNROLL
        for (int y = 0; y < kPoints; ++y, target = opaque(target + point_step))
          store_first(column[y], Shorts(), target, count);
      }
    });
  }
}

// Points lie column by column, as transform_inputs leaves them.
template <int kSide, int kVectors, class Output>
void transform_outputs(const IntegerGeometry geometry, Range patches, const std::int32_t* gemm_outputs,
                       const Panel panel, const Outputs outputs) {
  constexpr int kPoints = kSide + 2;
  const Requantizer<kVectors> requantizer(outputs, panel.packed_column);
  Corner corner(geometry, patches.begin);
  for (Index patch = 0; patch < patches.size(); ++patch, corner.advance(geometry)) {
    Int32Vector lines[kSide][kVectors][kPoints];
    for (int x = 0; x < kPoints; ++x, gemm_outputs += kPoints * kPairLanes) {
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        Int32Vector column[kPoints];
        RIDGE_UNROLL
        for (int y = 0; y < kPoints; ++y) column[y] = hn::Load(Integers(), gemm_outputs + y * kPairLanes + v * kLanes);
        from_points(column);
        RIDGE_UNROLL
        for (int y = 0; y < kSide; ++y) lines[y][v][x] = column[y];
      }
    }
    const Index width = geometry.out.width - corner.x;
    for (Index y = 0; y < std::min<Index>(kSide, geometry.out.height - corner.y); ++y) {
      Int32Vector accumulators[kSide][kVectors];
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        Int32Vector line[kPoints];
        RIDGE_UNROLL
        for (int x = 0; x < kPoints; ++x) line[x] = lines[y][v][x];
        from_points(line);
        const Int32Vector start = hn::LoadU(Integers(), outputs.compensation + panel.packed_column + v * kLanes);
        RIDGE_UNROLL
        for (int x = 0; x < kSide; ++x) accumulators[x][v] = unscaled<kSide>(line[x]) + start;
      }
      const Index pixel = (corner.item * geometry.out.height + corner.y + y) * geometry.out.width + corner.x;
      Output* output = static_cast<Output*>(outputs.data) + pixel * outputs.stride + panel.column;
      RIDGE_UNROLL
      for (int x = 0; x < kSide; ++x) {
        if (x < width) requantizer.store(accumulators[x], output + x * outputs.stride, panel.width);
      }
    }
  }
}

template <int kSide, class Output>
constexpr auto outputs_transform(bool paired) {
  return paired ? transform_outputs<kSide, 2, Output> : transform_outputs<kSide, 1, Output>;
}

}  // namespace

void transform_any_inputs(const IntegerGeometry& geometry, Range patches, const Buffer& input,
                          const std::int8_t* padding, std::int16_t* transformed, Index point_step) {
  (geometry.side == 2 ? transform_inputs<2> : transform_inputs<4>)(geometry, patches, input, padding, transformed,
                                                                   point_step);
}

void transform_any_outputs(const IntegerGeometry& geometry, Range patches, const std::int32_t* gemm_outputs,
                           const Panel& panel, const Outputs& outputs) {
  const bool paired = panel.width > kLanes;
  const auto to_int8 =
      geometry.side == 2 ? outputs_transform<2, std::int8_t>(paired) : outputs_transform<4, std::int8_t>(paired);
  const auto to_f32 = geometry.side == 2 ? outputs_transform<2, float>(paired) : outputs_transform<4, float>(paired);
  (outputs.type == DataType::qint8 ? to_int8 : to_f32)(geometry, patches, gemm_outputs, panel, outputs);
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(transform_any_inputs);
HWY_EXPORT(transform_any_outputs);

void transform_integer_inputs(const IntegerGeometry& geometry, Range patches, const Buffer& input,
                              const std::int8_t* padding, std::int16_t* transformed, Index point_step) {
  HWY_DYNAMIC_DISPATCH(transform_any_inputs)(geometry, patches, input, padding, transformed, point_step);
}

void transform_integer_outputs(const IntegerGeometry& geometry, Range patches, const std::int32_t* gemm_outputs,
                               const Panel& panel, const Outputs& outputs) {
  HWY_DYNAMIC_DISPATCH(transform_any_outputs)(geometry, patches, gemm_outputs, panel, outputs);
}

}  // namespace ridge::simd
#endif
