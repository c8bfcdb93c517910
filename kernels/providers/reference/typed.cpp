#include "kernels/providers/reference/typed.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "kernels/providers/reference/encoded.h"

namespace ridge::reference {
namespace {

// Both hold every 64-bit integer, signed or not, and the second every f32 too.
using Whole = __int128_t;
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

// A buffer of f32 or of an integral type.
class Elements {
 public:
  Elements(const Buffer& buffer, const Encoding& encoding)
      : data_(buffer.as<std::byte>()), type_(encoding.type), bytes_(encoding.bytes()) {}

  bool is_real() const { return !is_integral(type_); }

  Whole whole(Index i) const {
    std::uint64_t bits = 0;
    std::memcpy(&bits, data_ + i * bytes_, bytes_);
    const Whole period = Whole{1} << (8 * bytes_);
    const bool negative = traits_of(type_).kind == TypeTraits::signed_integer && bits >= period / 2;
    return negative ? bits - period : bits;
  }
  Exact exact(Index i) const {
    return is_real() ? reinterpret_cast<const float*>(data_)[i] : static_cast<Exact>(whole(i));
  }

  // Keeps the low bits.
  void set_whole(Index i, Whole value) const {
    const auto bits = static_cast<std::uint64_t>(type_ == DataType::boolean ? value != 0 : value);
    std::memcpy(data_ + i * bytes_, &bits, bytes_);
  }
  void set_real(Index i, Exact value) const { reinterpret_cast<float*>(data_)[i] = static_cast<float>(value); }
  void copy(Index i, const Elements& source, Index position) const {
    std::memcpy(data_ + i * bytes_, source.data_ + position * bytes_, bytes_);
  }

 private:
  std::byte* data_;
  DataType type_;
  Index bytes_;
};

// The tensors of an element-wise operator, by position in the output.
class Operands {
 public:
  Operands(const Context& context, const Binding& buffers)
      : output(buffers.output, context.problem.output_encoding()), problem_(context.problem), buffers_(buffers) {}

  Index count() const { return element_count(problem_.output); }
  Elements input(std::size_t index) const { return {buffers_.inputs[index], problem_.input_encoding(index)}; }
  Index position(std::size_t index, Index i) const { return broadcast_position(problem_, index, i); }
  Whole whole(std::size_t index, Index i) const { return input(index).whole(position(index, i)); }
  Exact exact(std::size_t index, Index i) const { return input(index).exact(position(index, i)); }

  Elements output;

 private:
  const Problem& problem_;
  const Binding& buffers_;
};

Whole combine_integers(Binary::Kind kind, Whole x, Whole y) {
  switch (kind) {
    case Binary::subtract: return x - y;
    case Binary::multiply: return static_cast<std::uint64_t>(x) * static_cast<std::uint64_t>(y);  // the low bits
    case Binary::divide: return y == 0 ? 0 : x / y;
    case Binary::max: return std::max(x, y);
    case Binary::min: return std::min(x, y);
    default: return x + y;
  }
}

Exact combine_reals(Scatter::Kind kind, Exact x, Exact y) {
  if (kind == Scatter::multiply) return x * y;
  if (kind == Scatter::add || std::isnan(x) || std::isnan(y)) return x + y;
  return kind == Scatter::max ? std::max(x, y) : std::min(x, y);
}

bool holds(Compare::Kind kind, Exact x, Exact y) {
  return std::array{x == y, x != y, (x < y), x <= y, (x > y), x >= y}.at(kind);
}

Whole whole_part(Exact value, DataType type) {
  if (type == DataType::boolean) return value != 0 ? 1 : 0;
  const Exact end = type == DataType::u64 && value < 0x1p64L ? 0x1p64L : 0x1p63L;
  return std::isnan(value) ? 0 : static_cast<Whole>(std::clamp(value, -0x1p63L, end - 1));
}

}  // namespace

void compute(const Modulo& modulo, const Context& context, const Binding& buffers) {
  const Operands tensors(context, buffers);
  for (Index i = 0; i < tensors.count(); ++i) {
    const Exact divisor = tensors.exact(1, i);
    Exact remainder = std::fmod(tensors.exact(0, i), divisor);
    if (!modulo.truncated && remainder != 0 && (remainder < 0) != (divisor < 0)) remainder += divisor;
    if (tensors.output.is_real()) {
      tensors.output.set_real(i, remainder);
    } else {
      tensors.output.set_whole(i, divisor == 0 ? 0 : static_cast<Whole>(remainder));
    }
  }
}

void compute(const Compare& compare, const Context& context, const Binding& buffers) {
  const Operands tensors(context, buffers);
  for (Index i = 0; i < tensors.count(); ++i) {
    tensors.output.set_whole(i, holds(compare.kind, tensors.exact(0, i), tensors.exact(1, i)) ? 1 : 0);
  }
}

void compute(const Where& /*where*/, const Context& context, const Binding& buffers) {
  const Operands tensors(context, buffers);
  for (Index i = 0; i < tensors.count(); ++i) {
    const std::size_t chosen = tensors.whole(0, i) != 0 ? 1 : 2;
    tensors.output.copy(i, tensors.input(chosen), tensors.position(chosen, i));
  }
}

void compute(const Cast& cast, const Context& context, const Binding& buffers) {
  const Operands tensors(context, buffers);
  for (Index i = 0; i < tensors.count(); ++i) {
    const Exact value = tensors.exact(0, i);
    if (is_integral(cast.to)) {
      tensors.output.set_whole(i, tensors.input(0).is_real() ? whole_part(value, cast.to) : tensors.whole(0, i));
    } else {
      tensors.output.set_real(i, nearest_in(cast.to, static_cast<float>(value)));
    }
  }
}

// Each value is found by a search of the whole line, for the best of those that come after the one before.
void compute(const TopK& top, const Context& context, const Binding& buffers) {
  const Problem& problem = context.problem;
  const Operands tensors(context, buffers);
  const Elements input = tensors.input(0);
  const Index length = problem.inputs[0][top.axis];
  const Index stride = stride_of(problem.output, top.axis);
  for (Index line = 0; line < tensors.count() / top.count; ++line) {
    const auto place = [&](Index size, Index i) { return (line / stride * size + i) * stride + line % stride; };
    const auto precedes = [&](Index i, Index j) {
      const Exact x = input.exact(place(length, top.largest ? i : j));
      const Exact y = input.exact(place(length, top.largest ? j : i));
      return x == y || (std::isnan(x) && std::isnan(y)) ? i < j : std::isnan(x) || x > y;
    };
    for (Index rank = 0, previous = -1; rank < top.count; ++rank) {
      Index best = -1;
      for (Index i = 0; i < length; ++i) {
        if ((previous < 0 || precedes(previous, i)) && (best < 0 || precedes(i, best))) best = i;
      }
      tensors.output.copy(place(top.count, rank), input, place(length, best));
      buffers.more_outputs[0].as<std::int64_t>()[place(top.count, rank)] = previous = best;
    }
  }
}

void compute(const Scatter& scatter, const Context& context, const Binding& buffers) {
  constexpr std::array kSteps = {Binary::add, Binary::add, Binary::multiply, Binary::max, Binary::min};
  const Operands tensors(context, buffers);
  const Elements& output = tensors.output;
  const Elements updates = tensors.input(2);
  const Index rows = context.problem.output[0];
  const Index width = tensors.count() / rows;
  for (Index i = 0; i < tensors.count(); ++i) output.copy(i, tensors.input(0), i);
  for (Index i = 0; i < element_count(context.problem.inputs[2]); ++i) {
    const Index row = Gather::position(buffers.inputs[Scatter::kIndexInput].as<std::int64_t>()[i / width], rows);
    const Index target = row * width + i % width;
    if (scatter.kind == Scatter::replace) {
      output.copy(target, updates, i);
    } else if (output.is_real()) {
      output.set_real(target, combine_reals(scatter.kind, output.exact(target), updates.exact(i)));
    } else {
      output.set_whole(target, combine_integers(kSteps.at(scatter.kind), output.whole(target), updates.whole(i)));
    }
  }
}

void compute_on_integers(const Unary& unary, const Context& context, const Binding& buffers) {
  const Operands tensors(context, buffers);
  for (Index i = 0; i < tensors.count(); ++i) {
    const Whole x = tensors.whole(0, i);
    const Whole sign = std::clamp<Whole>(x, -1, 1);
    tensors.output.set_whole(i, unary.kind == Unary::sign ? sign : sign * x);
  }
}

void compute_on_integers(const Binary& binary, const Context& context, const Binding& buffers) {
  const Operands tensors(context, buffers);
  for (Index i = 0; i < tensors.count(); ++i) {
    tensors.output.set_whole(i, combine_integers(binary.kind, tensors.whole(0, i), tensors.whole(1, i)));
  }
}

void compute_on_integers(const Reduce& reduce, const Context& context, const Binding& buffers) {
  constexpr std::array kSteps = {Binary::add, Binary::add, Binary::max, Binary::min, Binary::multiply};
  const Operands tensors(context, buffers);
  const Shape& shape = context.problem.inputs[0];
  const Index stride = stride_of(shape, reduce.axes.end - 1);
  const Index length = element_count(shape) / tensors.count();
  for (Index position = 0; position < tensors.count(); ++position) {
    const Index start = position / stride * length * stride + position % stride;
    Whole result = tensors.input(0).whole(start);
    for (Index i = 1; i < length; ++i) {
      result = combine_integers(kSteps.at(reduce.kind), result, tensors.input(0).whole(start + i * stride));
    }
    tensors.output.set_whole(position, result);
  }
}

}  // namespace ridge::reference
