#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/typed/chunks.h"

namespace ridge::simd {
namespace {

void cast_to_integral(DataType from, DataType to, const Chunk& chunk) {
  if (is_integral(from)) return IntegerChunk(from, chunk.sources[0], chunk.count).store(to, chunk.target);
  traits_of(to).from_floats(std::span(chunk.source<float>(0), chunk.count), chunk.target);
}

// The result is f32, rounded to the precision of `to` where that is lower.
void cast_to_real(DataType from, DataType to, const Chunk& chunk) {
  const std::span reals(static_cast<float*>(chunk.target), chunk.count);
  traits_of(from).to_floats(chunk.sources[0], reals);
  if (to != DataType::f16 && to != DataType::bf16) return;
  ChunkBuffer rounded;
  traits_of(to).from_floats(reals, rounded.bytes.data());
  traits_of(to).to_floats(rounded.bytes.data(), reals);
}

}  // namespace

KernelPtr prepare(const Cast& cast, const Request& request) {
  const auto convert = is_integral(cast.to) ? cast_to_integral : cast_to_real;
  return make_chunk_kernel(request, [convert, from = request.problem.input_encoding(0).type,
                                     to = cast.to](const Chunk& chunk) { convert(from, to, chunk); });
}

}  // namespace ridge::simd
