#include "kernels/types/constant.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "support/error.h"

namespace ridge {
namespace {

constexpr int kMaxNesting = 16;
constexpr Index kConvertedAtOnce = 16384;  // whole blocks of any type

// Any part of the result needs all of the source, which is read when first asked for and then kept.
template <class Number>
struct Permutation {
  void operator()(Index first, std::span<Number> values) const {
    if (held->empty()) *held = (whole.*read_all)();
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
  std::vector<Number> (Constant::*read_all)() const;
  Shape shape;
  Shape strides;  // in the source
  int nesting;
  std::shared_ptr<std::vector<Number>> held = std::make_shared<std::vector<Number>>();
};

template <class Number>
using SourceOf = std::function<void(Index, std::span<Number>)>;

template <class Number>
int next_nesting(const SourceOf<Number>& source) {
  const auto* earlier = source.template target<Permutation<Number>>();
  const int nesting = earlier != nullptr ? earlier->nesting + 1 : 1;
  if (nesting > kMaxNesting) fail("a constant is transposed more than {} times", kMaxNesting);
  return nesting;
}

template <class Number>
SourceOf<Number> holding(std::vector<Number> all) {
  return [held = std::move(all)](Index first, std::span<Number> values) {
    std::copy_n(held.begin() + first, values.size(), values.begin());
  };
}

}  // namespace

Constant::Constant(Shape shape, Source source)
    : shape_(std::move(shape)), source_(source ? std::make_shared<const Source>(std::move(source)) : nullptr) {}

Constant::Constant(Shape shape, DataType type, IntegerSource source)
    : shape_(std::move(shape)), type_(type), integer_source_(std::make_shared<const IntegerSource>(std::move(source))) {
  source_ = std::make_shared<const Source>([type, exact = integer_source_](Index first, std::span<float> values) {
    std::array<std::int64_t, 1024> buffer;
    while (!values.empty()) {
      const std::size_t count = std::min(buffer.size(), values.size());
      (*exact)(first, std::span(buffer).first(count));
      traits_of(type == DataType::u64 ? type : DataType::i64).to_floats(buffer.data(), values.first(count));
      values = values.subspan(count);
      first += static_cast<Index>(count);
    }
  });
}

Constant::Constant(Tensor tensor) {
  *this = is_integral(tensor.type) ? Constant(std::move(tensor.shape), tensor.type, holding(std::move(tensor.integers)))
                                   : Constant(std::move(tensor.shape), holding(std::move(tensor.values)));
}

Constant Constant::stored(Shape shape, DataType type, ByteSource source) {
  const auto shared = std::make_shared<const ByteSource>(std::move(source));
  Constant constant(std::move(shape), [shared, &traits = traits_of(type)](Index first, std::span<float> values) {
    std::vector<std::byte> bytes;
    std::vector<float> whole_blocks;
    while (!values.empty()) {
      const Index skipped = first % traits.block_length;
      const Index count = std::min(kConvertedAtOnce - skipped, std::ssize(values));
      whole_blocks.resize(round_up(skipped + count, traits.block_length));
      bytes.resize(stored_size(traits.type, std::ssize(whole_blocks)));
      (*shared)(stored_size(traits.type, first - skipped), bytes);
      traits.to_floats(bytes.data(), whole_blocks);
      std::copy_n(whole_blocks.begin() + skipped, count, values.begin());
      values = values.subspan(count);
      first += count;
    }
  });
  constant.stored_type_ = type;
  constant.byte_source_ = shared;
  return constant;
}

void Constant::read_stored(Index offset, std::span<std::byte> bytes) const {
  if (!is_stored() || offset + std::ssize(bytes) > stored_size(stored_type_, size()))
    throw std::logic_error("a constant has no such bytes");
  (*byte_source_)(offset, bytes);
}

Constant Constant::stored_as(DataType type) const {
  if (is_stored() && type == stored_type_) return *this;
  const TypeTraits& traits = traits_of(type);
  if (shape_.back() % traits.block_length != 0) {
    fail<Unsupported>("rows of {} do not fill the blocks of {}, which hold {}", shape_.back(), traits.name,
                      traits.block_length);
  }
  return stored(shape_, type, [whole = *this, &traits](Index offset, std::span<std::byte> bytes) {
    std::vector<float> values;
    for (Index first = offset / traits.block_bytes * traits.block_length; !bytes.empty(); first += std::ssize(values)) {
      values.resize(std::min(kConvertedAtOnce, std::ssize(bytes) / traits.block_bytes * traits.block_length));
      whole.read(first, values);
      traits.from_floats(values, bytes.data());
      bytes = bytes.subspan(stored_size(traits.type, std::ssize(values)));
    }
  });
}

Constant Constant::filled(Shape shape, float value) {
  return Constant(std::move(shape), [value](Index, std::span<float> values) { std::ranges::fill(values, value); });
}

Constant Constant::filled(Shape shape, DataType type, std::int64_t value) {
  if (!is_integral(type)) return filled(std::move(shape), static_cast<float>(value));
  const std::int64_t wrapped = Tensor::of_integers({}, type, {&value, 1}).integers[0];
  return {std::move(shape), type,
          [wrapped](Index, std::span<std::int64_t> values) { std::ranges::fill(values, wrapped); }};
}

Constant Constant::indices(const Shape& values) { return {{std::ssize(values)}, DataType::i64, holding(values)}; }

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

void Constant::read_integers(Index first, std::span<std::int64_t> values) const {
  if (integer_source_ == nullptr || first + std::ssize(values) > size())
    throw std::logic_error("a constant has no such integers");
  (*integer_source_)(first, values);
}

std::vector<std::int64_t> Constant::integers() const {
  std::vector<std::int64_t> all(size());
  read_integers(0, all);
  return all;
}

Tensor Constant::tensor() const {
  return is_integral(type_) ? Tensor::of_integers(shape_, type_, integers()) : Tensor{shape_, values()};
}

void Constant::pack(void* bytes) const {
  if (!is_integral(type_)) return read(0, std::span(static_cast<float*>(bytes), size()));
  constexpr Index kPiece = 1 << 16;  // so that a table of bytes is never held in 64 bits
  std::vector<std::int64_t> piece;
  for (Index first = 0; first < size(); first += kPiece) {
    piece.resize(std::min(kPiece, size() - first));
    read_integers(first, piece);
    traits_of(type_).from_integers(piece, static_cast<std::byte*>(bytes) + stored_size(type_, first));
  }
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
  if (is_integral(type_)) {
    return {shape, type_,
            Permutation<std::int64_t>{*this, &Constant::integers, shape, strides, next_nesting(*integer_source_)}};
  }
  return Constant(shape, Permutation<float>{*this, &Constant::values, shape, strides, next_nesting(*source_)});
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
