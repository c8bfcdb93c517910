#include "kernels/ops/spatial/resize.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/elementwise/terms.h"
#include "kernels/ops/spatial/deconv.h"
#include "support/error.h"

namespace ridge {
namespace {

bool repeats_along(const Resize& resize, int axis, Index size) {
  const Index count = resize.axes[axis].size;
  bool repeats = resize.kind == Resize::nearest && count % size == 0;
  for (Index i = 0; repeats && i < count; ++i)
    repeats = static_cast<Index>(resize.source(axis, i, size)) == i * size / count;
  return repeats;
}

}  // namespace

Shape Resize::output_shape(Shapes inputs) const {
  const ImageShape input = only_image(inputs);
  for (const Axis& axis : axes) {
    if (!std::isfinite(axis.step + axis.offset)) fail("its scale is not a positive number");
  }
  return {input.batch, input.channels, axes[0].size, axes[1].size};
}

std::string Resize::attributes() const {
  return fmt::format("{} step={}x{} offset={}x{}", kind == nearest ? "nearest" : "linear", axes[0].step, axes[1].step,
                     axes[0].offset, axes[1].offset);
}

double Resize::source(int axis, Index output, Index input_size) const {
  constexpr double kRoundingSlack = 1e-9;  // 49 * (1 / 49.0) is just under 1
  const double exact = static_cast<double>(output) * axes[axis].step + axes[axis].offset;
  const double position = kind == nearest ? std::floor(exact + kRoundingSlack) : exact;
  return std::clamp(position, 0.0, static_cast<double>(input_size - 1));
}

Index Resize::scaled_size(Index size, float factor) {
  const float scaled = static_cast<float>(size) * factor;
  if (std::isnan(scaled) || scaled < 1 || scaled > kMaxElements) fail("{} pixels cannot be scaled by {}", size, factor);
  return static_cast<Index>(scaled);
}

Resize::Axis Resize::half_pixel(Index from, Index to) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  return {to, step, (step - 1) / 2};
}

Resize::Axis Resize::align_corners(Index from, Index to) {
  return {to, to > 1 ? static_cast<double>(from - 1) / static_cast<double>(to - 1) : 0};
}

// One that repeats each pixel is a transposed convolution of ones, as Caffe's users write it. Any other is Gathers,
// which a linear one weighs.
std::optional<Term> Resize::decompose(Terms inputs) const {
  Term y = inputs[0];
  const Shape shape = y.shape();
  if (repeats_along(*this, 0, shape[2]) && repeats_along(*this, 1, shape[3])) {
    const Index down = axes[0].size / shape[2];
    const Index across = axes[1].size / shape[3];
    const Deconv repeat{shape[1], {Slide{down, down}, Slide{across, across}}, shape[1]};
    return y.apply(repeat, y.constant(Constant::filled(repeat.weight_shape(shape), 1)));
  }
  for (const int axis : {0, 1}) {
    const Index size = shape[2 + axis];
    const Index count = axes[axis].size;
    Shape below(count);
    Shape above(count);
    Tensor fractions{{1, 1, axis == 0 ? count : 1, axis == 0 ? 1 : count}};
    for (Index i = 0; i < count; ++i) {
      const double position = source(axis, i, size);
      below[i] = static_cast<Index>(position);
      above[i] = std::min(below[i] + 1, size - 1);
      fractions.values.push_back(static_cast<float>(position - std::floor(position)));
    }
    const Term low = gather(y, 2 + axis, below);
    y = kind == nearest ? low : low + (gather(y, 2 + axis, above) - low) * y.constant(Constant(std::move(fractions)));
  }
  return y;
}

}  // namespace ridge
