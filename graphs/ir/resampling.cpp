#include "graphs/ir/resampling.h"

#include <algorithm>
#include <cmath>

#include "graphs/ir/decompositions.h"
#include "support/error.h"

namespace ridge {
namespace {

constexpr double kMaxTaps = 1024;
constexpr double kMaxTable = 1 << 22;

bool is_identity(const Resize::Axis& axis, Index size) {
  return axis.size == size && axis.step == 1 && axis.offset == 0;
}

double cubic_weight(double distance, double slope) {
  if (distance <= 1) return ((slope + 2) * distance - (slope + 3)) * distance * distance + 1;
  return distance < 2 ? slope * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

double antialias_scale_of(const Filter& filter, Index axis) {
  return filter.antialias_scale.empty() ? 1 : filter.antialias_scale.at(axis);
}

Shape positions_on(const Resize::Axis& line, Index size) {
  const Resize rule{Resize::nearest, {line, line}};
  Shape positions(line.size);
  for (Index i = 0; i < line.size; ++i) positions[i] = static_cast<Index>(rule.source(0, i, size));
  return positions;
}

// `line`, shifted if need be so that it rounds down to the positions.
std::optional<Resize::Axis> line_through(const Shape& positions, Resize::Axis line, Index size) {
  if (positions_on(line, size) == positions) return line;
  double least = line.offset - 1;
  double most = line.offset + 1;
  for (Index i = 0; i < line.size; ++i) {
    const double offset = static_cast<double>(positions[i]) - static_cast<double>(i) * line.step;
    if (positions[i] > 0) least = std::max(least, offset);
    if (positions[i] < size - 1) most = std::min(most, offset + 1);
  }
  line.offset = (least + most) / 2;
  return positions_on(line, size) == positions ? std::optional(line) : std::nullopt;
}

// The filter taps (input indices and their weights) of every output along one axis.
class Taps {
 public:
  Taps(const Resize::Axis& axis, const Filter& filter, double antialias_scale, Index size)
      : axis_(axis), filter_(filter), size_(size), antialias_scale_(antialias_scale) {
    const double width =
        filter.kind == Filter::area ? axis.step + 1 : (filter.kind == Filter::cubic ? 4 : 2) * antialias_scale_;
    const bool sound = axis.size >= 1 && axis.step >= 0 && std::abs(axis.offset) <= kMaxElements;
    if (!sound || !(width <= kMaxTaps) || width * static_cast<double>(axis.size) > kMaxTable) {
      fail("{} positions cannot be resampled to {}", size, axis.size);
    }
    count_ = static_cast<Index>(std::ceil(width));
  }

  Index count() const { return count_; }
  Index source(Index output, Index tap) const { return std::clamp(first(output) + tap, Index{0}, size_ - 1); }

  std::vector<float> weights(Index output) const {
    std::vector<float> found(count_);
    double sum = 0;
    for (Index tap = 0; tap < count_; ++tap)
      sum += found[tap] = static_cast<float>(weight(output, first(output) + tap));
    for (float& value : found) value = sum != 0 ? static_cast<float>(value / sum) : 0;
    return found;
  }

 private:
  double centre(Index output) const { return static_cast<double>(output) * axis_.step + axis_.offset; }

  Index first(Index output) const {
    if (filter_.kind == Filter::area) return static_cast<Index>(std::floor(centre(output)));
    const double radius = (filter_.kind == Filter::cubic ? 2 : 1) * antialias_scale_;
    return static_cast<Index>(std::floor(centre(output) - radius)) + 1;
  }

  double weight(Index output, Index input) const {
    if (filter_.exclude_outside && !Range{0, size_}.contains(input)) return 0;
    const double offset = static_cast<double>(input) - centre(output);
    if (filter_.kind == Filter::area) return std::max(std::min(offset + 1, axis_.step) - std::max(offset, 0.0), 0.0);
    const double distance = std::abs(offset) / antialias_scale_;
    return filter_.kind == Filter::cubic ? cubic_weight(distance, filter_.cubic_slope) : std::max(1 - distance, 0.0);
  }

  Resize::Axis axis_;
  Filter filter_;
  Index size_;
  double antialias_scale_;
  Index count_;
};

ValueId resample_axis(Builder& builder, ValueId x, Index index, const Resize::Axis& axis, const Filter& filter) {
  const Index size = builder.shape(x)[index];
  const Taps taps(axis, filter, antialias_scale_of(filter, index), size);
  if (filter.kind == Filter::nearest) return gather(builder, x, index, positions_on(axis, size), {axis.size});
  Shape indices(axis.size);
  std::vector<std::vector<float>> weights(axis.size);
  for (Index i = 0; i < axis.size; ++i) weights[i] = taps.weights(i);
  Tensor factors{Shape(builder.shape(x).size(), 1), std::vector<float>(axis.size)};
  factors.shape[index] = axis.size;
  std::optional<ValueId> sum;
  for (Index tap = 0; tap < taps.count(); ++tap) {
    for (Index i = 0; i < axis.size; ++i) {
      indices[i] = taps.source(i, tap);
      factors.values[i] = weights[i][tap];
    }
    const ValueId taken = gather(builder, x, index, indices, {axis.size});
    const ValueId term = builder.binary(Binary::multiply, taken, builder.constant(Constant(factors)));
    sum = sum ? builder.binary(Binary::add, *sum, term) : term;
  }
  return sum.value();
}

}  // namespace

ValueId resample(Builder& builder, ValueId x, const std::vector<Resize::Axis>& axes, const Filter& filter) {
  const Shape shape = builder.shape(x);
  if (axes.size() != shape.size()) fail("its sizes do not match its input of {}", shape_text(shape));
  if (shape.size() == 4 && is_identity(axes[0], shape[0]) && is_identity(axes[1], shape[1])) {
    const bool antialiases = std::max(antialias_scale_of(filter, 2), antialias_scale_of(filter, 3)) > 1;
    if (filter.kind == Filter::nearest || (filter.kind == Filter::linear && !antialiases)) {
      return builder.add(Resize{filter.kind == Filter::nearest ? Resize::nearest : Resize::linear, {axes[2], axes[3]}},
                         {x});
    }
  }
  // Inner axes gather in the smallest pieces, so they go first, while an enlarged tensor is still small.
  for (Index axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    if (!is_identity(axes[axis], shape[axis])) x = resample_axis(builder, x, axis, axes[axis], filter);
  }
  return x;
}

ValueId resize_image(Builder& builder, ValueId x, const std::array<Resize::Axis, 2>& axes, const Filter& filter) {
  const Shape shape = builder.shape(x);
  if (shape.size() != 4) fail("it needs an image, and its input is {}", shape_text(shape));
  return resample(builder, x, {{shape[0]}, {shape[1]}, axes[0], axes[1]}, filter);
}

Shape nearest_indices(const NearestIndexMap& index_map, Index count, Index size) {
  if (count < 1 || static_cast<double>(count) > kMaxTable) fail("{} positions cannot be resampled to {}", size, count);
  Shape positions(count);
  for (Index i = 0; i < count; ++i) {
    const double position = index_map(i);
    positions[i] = position > 0 ? static_cast<Index>(std::min(position, static_cast<double>(size - 1))) : 0;
  }
  return positions;
}

ValueId resample_nearest(Builder& builder, ValueId x, const std::vector<NearestAxis>& axes) {
  const Shape shape = builder.shape(x);
  if (axes.size() > shape.size()) fail("its sizes do not match its input of {}", shape_text(shape));
  const Index first = std::ssize(shape) - std::ssize(axes);
  std::vector<Resize::Axis> lines;
  bool moves = false;
  for (Index axis = 0; axis < std::ssize(shape); ++axis) {
    const NearestAxis rule = axis < first ? NearestAxis{{shape[axis]}} : axes[axis - first];
    std::optional<Resize::Axis> line = rule.line;
    if (rule.index_map) {
      const Shape positions = nearest_indices(rule.index_map, rule.line.size, shape[axis]);
      line = line_through(positions, rule.line, shape[axis]);
      if (!line) x = gather(builder, x, axis, positions, {rule.line.size});
    }
    lines.push_back(line.value_or(Resize::Axis{rule.line.size}));
    moves = moves || (line && !is_identity(*line, shape[axis]));
  }
  return moves ? resample(builder, x, lines, {Filter::nearest}) : x;
}

}  // namespace ridge
