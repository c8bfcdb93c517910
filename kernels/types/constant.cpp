#include "kernels/types/constant.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "support/error.h"

namespace ridge {
namespace {

constexpr int kMaxNesting = 16;

// Any part of the result needs all of the source, which is read when first asked for and then kept.
struct Permutation {
  void operator()(Index first, std::span<float> values) const {
    if (held->empty()) *held = whole.values();
    while (!values.empty()) {
      Index start = 0;
      for (Index axis = std::ssize(shape) - 1, rest = first; axis >= 0; rest /= shape[axis--]) {
        start += rest % shape[axis] * strides[axis];
      }
      const Index count = std::min(shape.back() - first % shape.back(), std::ssize(values));
      for (Index i = 0; i < count; ++i) values[i] = (*held)[start + i * strides.back()];
      values = values.subspan(count);
      first += count;
    }
  }

  Constant whole;
  Shape shape;
  Shape strides;  // in the source
  int nesting;
  std::shared_ptr<std::vector<float>> held = std::make_shared<std::vector<float>>();
};

}  // namespace

Constant::Constant(Shape shape, Source source)
    : shape_(std::move(shape)), source_(source ? std::make_shared<const Source>(std::move(source)) : nullptr) {}

Constant::Constant(Tensor tensor)
    : Constant(std::move(tensor.shape), [held = std::move(tensor.values)](Index first, std::span<float> values) {
        std::copy_n(held.begin() + first, values.size(), values.begin());
      }) {}

Constant Constant::filled(Shape shape, float value) {
  return Constant(std::move(shape), [value](Index, std::span<float> values) { std::ranges::fill(values, value); });
}

Constant Constant::seeded(Shape shape, std::uint64_t seed, float spread, float centre) {
  return Constant(std::move(shape), [=](Index first, std::span<float> values) {
    fill_seeded(seed, first, values);
    for (float& value : values) value = value * spread + centre;
  });
}

void Constant::read(Index first, std::span<float> values) const {
  if (is_placeholder() || first + std::ssize(values) > size()) throw std::logic_error("a constant has no such values");
  (*source_)(first, values);
}

std::vector<float> Constant::values() const {
  std::vector<float> all(size());
  read(0, all);
  return all;
}

Constant Constant::reshaped(Shape shape) const {
  Constant view = *this;
  view.shape_ = std::move(shape);
  return view;
}

Constant Constant::transposed() const { return reshaped({shape_[0], size() / shape_[0]}).permuted({1, 0}); }

Constant Constant::permuted(const Shape& order) const {
  const Shape own_strides = dense_strides(shape_);
  Shape shape;
  Shape strides;
  for (const Index axis : order) {
    shape.push_back(shape_.at(axis));
    strides.push_back(own_strides[axis]);
  }
  if (is_placeholder() || std::ranges::is_sorted(order)) return reshaped(shape);
  const auto* earlier = source_->target<Permutation>();
  const int nesting = earlier != nullptr ? earlier->nesting + 1 : 1;
  if (nesting > kMaxNesting) fail("a constant is transposed more than {} times", kMaxNesting);
  return Constant(shape, Permutation{*this, shape, strides, nesting});
}

Constant Constant::channels_last() const {
  const Index channels = shape_[1];
  const Index taps = shape_[2] * shape_[3];
  const Shape shape = {shape_[0], shape_[2], shape_[3], channels};
  if (taps == 1 || channels == 1) return reshaped(shape);
  return Constant(shape, [whole = *this, channels, taps](Index first, std::span<float> values) {
    std::vector<float> filter(channels * taps);
    for (Index i = 0; i < std::ssize(values); ++i) {
      const Index position = (first + i) % std::ssize(filter);
      if (i == 0 || position == 0) whole.read(first + i - position, filter);
      values[i] = filter[position % channels * taps + position / channels];
    }
  });
}

Constant Constant::scaled(std::vector<float> factors) const {
  const Index row = size() / shape_[0];
  return Constant(shape_, [whole = *this, row, factors = std::move(factors)](Index first, std::span<float> values) {
    whole.read(first, values);
    while (!values.empty()) {
      const Index count = std::min(row - first % row, std::ssize(values));
      const float factor = factors[first / row];
      for (float& value : values.first(count)) value *= factor;
      values = values.subspan(count);
      first += count;
    }
  });
}

}  // namespace ridge
