// Exact arithmetic on integers and booleans, and remainders. Whatever can overflow is done unsigned, where it wraps.
#include "kernels/providers/simd/typed/arithmetic.h"

#include <cmath>

#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/typed/chunks.h"

namespace ridge::simd {
namespace {

// x = function(x, y), for as many values as y has.
template <class Integer, class Function>
void update_as(Widened x, Widened y, const Function& function) {
  for (std::size_t i = 0; i < y.size(); ++i) {
    x[i] = static_cast<std::int64_t>(function(static_cast<Integer>(x[i]), static_cast<Integer>(y[i])));
  }
}

// The same for a function that depends on the signs.
template <class Function>
void update(DataType type, Widened x, Widened y, const Function& function) {
  if (type == DataType::u64) return update_as<std::uint64_t>(x, y, function);
  update_as<std::int64_t>(x, y, function);
}

template <class Integer>
Integer negated(Integer x) {
  return static_cast<Integer>(0 - static_cast<std::uint64_t>(x));
}

// A CPU traps on the lowest integer divided by -1, as it does on a divisor of 0.
template <class Integer>
Integer quotient_of(Integer x, Integer y) {
  if (std::cmp_equal(y, -1)) return negated(x);
  return y == 0 ? 0 : x / y;
}

template <class Integer>
Integer remainder_of(Integer x, Integer y, bool truncated) {
  if (y == 0 || std::cmp_equal(y, -1)) return 0;
  const Integer rest = x % y;
  return !truncated && rest != 0 && std::cmp_less(rest, 0) != std::cmp_less(y, 0) ? rest + y : rest;
}

float remainder_of(float x, float y, bool truncated) {
  const float rest = std::fmod(x, y);
  return !truncated && rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

// A kernel that calls function(type, x, y) on chunks of its two inputs. The result replaces x.
template <class Function>
KernelPtr make_integer_kernel(const Request& request, Function function) {
  return make_chunk_kernel(request, [function, type = request.problem.output_encoding().type](const Chunk& chunk) {
    IntegerChunk x(type, chunk.sources[0], chunk.count);
    IntegerChunk y(type, chunk.sources[1], chunk.count);
    function(type, x.values(), y.values());
    x.store(type, chunk.target);
  });
}

// The input is [outer, length, inner], and outputs count through [outer, inner].
struct IntegerReduction {
  Binary::Kind kind;
  DataType type;
  Index length;
  Index inner;

  // Neighbouring outputs are accumulated side by side. Where there are none, so are the pieces of one line, and those
  // accumulators are then folded in halves.
  void run(const std::byte* input, std::byte* output, Range outputs) const {
    const Index bytes = stored_size(type);
    for (Index position = outputs.begin; position < outputs.end;) {
      const std::byte* first = input + (position / inner * length * inner + position % inner) * bytes;
      const Index count = std::min({kChunkLength, inner - position % inner, outputs.end - position});
      const Index width = inner == 1 ? std::min(kChunkLength, length) : count;
      const Index step = inner == 1 ? width : inner;
      IntegerChunk accumulators(type, first, width);
      const Widened results = accumulators.values();
      for (Index i = step; i < length * inner; i += step) {
        IntegerChunk terms(type, first + i * bytes, std::min(width, length * inner - i));
        combine_integers(kind, type, results, terms.values());
      }
      for (Index left = width; left > count; left -= left / 2) {
        combine_integers(kind, type, results, results.first(left).last(left / 2));
      }
      traits_of(type).from_integers(results.first(count), output + position * bytes);
      position += count;
    }
  }
};

}  // namespace

void combine_integers(Binary::Kind kind, DataType type, Widened x, Widened y) {
  switch (kind) {
    case Binary::subtract: return update_as<std::uint64_t>(x, y, std::minus());
    case Binary::multiply: return update_as<std::uint64_t>(x, y, std::multiplies());
    case Binary::divide: return update(type, x, y, [](auto a, auto b) { return quotient_of(a, b); });
    case Binary::max: return update(type, x, y, [](auto a, auto b) { return std::max(a, b); });
    case Binary::min: return update(type, x, y, [](auto a, auto b) { return std::min(a, b); });
    default: return update_as<std::uint64_t>(x, y, std::plus());
  }
}

KernelPtr prepare_integral(const Unary& unary, const Request& request) {
  return make_chunk_kernel(request, [unary, type = request.problem.output_encoding().type](const Chunk& chunk) {
    IntegerChunk x(type, chunk.sources[0], chunk.count);
    for (std::int64_t& value : x.values()) {
      const std::int64_t sign = value < 0 && type != DataType::u64 ? -1 : static_cast<std::int64_t>(value != 0);
      value = unary.kind == Unary::sign ? sign : (sign < 0 ? negated(value) : value);
    }
    x.store(type, chunk.target);
  });
}

KernelPtr prepare_integral(const Binary& binary, const Request& request) {
  return make_integer_kernel(
      request, [binary](DataType type, Widened x, Widened y) { combine_integers(binary.kind, type, x, y); });
}

KernelPtr prepare_integral(const Reduce& reduce, const Request& request) {
  constexpr std::array kSteps = {Binary::add, Binary::add, Binary::max, Binary::min, Binary::multiply};
  const Problem& problem = request.problem;
  const Index outputs = element_count(problem.output);
  const IntegerReduction reduction{kSteps.at(reduce.kind), problem.output_encoding().type,
                                   element_count(problem.inputs[0]) / outputs,
                                   dense_strides(problem.inputs[0])[reduce.axes.end - 1]};
  return make_kernel(uniform_traits("integer loops", problem, Layout::channels_first),
                     [=, &threads = request.threads](const Binding& buffers) {
                       threads.for_ranges(outputs, reduction.length, [&](Range own) {
                         reduction.run(buffers.inputs[0].as<std::byte>(), buffers.output.as<std::byte>(), own);
                       });
                     });
}

KernelPtr prepare(const Modulo& modulo, const Request& request) {
  const bool truncated = modulo.truncated;
  if (request.problem.has_integral_tensors()) {
    return make_integer_kernel(request, [truncated](DataType type, Widened x, Widened y) {
      update(type, x, y, [truncated](auto a, auto b) { return remainder_of(a, b, truncated); });
    });
  }
  return make_chunk_kernel(request, [truncated](const Chunk& chunk) {
    const float* x = chunk.source<float>(0);
    std::transform(x, x + chunk.count, chunk.source<float>(1), static_cast<float*>(chunk.target),
                   [truncated](float a, float b) { return remainder_of(a, b, truncated); });
  });
}

}  // namespace ridge::simd
