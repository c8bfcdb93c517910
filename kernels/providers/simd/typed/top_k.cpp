// In memory the input is [outer, length, inner], and a line is the `length` values at one place of [outer, inner].
// Values are compared by integer keys, of which the larger wins: that deals with NaN, -0 and the direction at once.
#include <cstring>

#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/common/lines.h"
#include "kernels/providers/simd/common/workers.h"
#include "kernels/providers/simd/typed/chunks.h"
#include "kernels/providers/simd/typed/movement.h"
#include "support/system/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/typed/top_k.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

using KeyTag = hn::RebindToSigned<Floats>;
using Keys = hn::Vec<KeyTag>;

constexpr Index kLinesAtOnce = 512;

// As key_of_float below.
HWY_INLINE Keys keys_of(Vector x, bool largest) {
  constexpr std::int32_t kInfinityBits = 0x7f800000;
  const KeyTag tag;
  const Keys magnitude = hn::And(hn::BitCast(tag, x), hn::Set(tag, INT32_MAX));
  const Keys sign = hn::ShiftRight<31>(hn::BitCast(tag, x));
  const Keys keys =
      hn::IfThenElse(magnitude > hn::Set(tag, kInfinityBits), hn::Set(tag, INT32_MAX), hn::Xor(magnitude, sign) - sign);
  return hn::Xor(keys, hn::Set(tag, largest ? 0 : -1));
}

// For a line of adjacent floats: finds the best key, and then its first position.
HWY_INLINE Index best_in_line(const float* line, Index length, bool largest) {
  const KeyTag tag;
  const auto keys_at = [&](Index i) RIDGE_INLINE_LAMBDA {
    if (i + kLanes <= length) return keys_of(Whole().load(line + i), largest);
    return hn::IfThenElse(hn::FirstN(tag, length - i), keys_of(Part{length - i}.load(line + i), largest),
                          hn::Set(tag, INT32_MIN));
  };
  Keys best = keys_at(0);
  for (Index i = kLanes; i < length; i += kLanes) best = hn::Max(best, keys_at(i));
  best = hn::MaxOfLanes(tag, best);
  for (Index i = 0;; i += kLanes) {
    if (const Index lane = hn::FindFirstTrue(tag, keys_at(i) == best); lane >= 0) return i + lane;
  }
}

// For `count` lines that lie side by side, a lane for each. It reads long runs, where the lines have large strides.
void best_in_lines(const float* first, Index length, Index inner, Index count, bool largest, std::int64_t* positions) {
  const KeyTag tag;
  HWY_ALIGN std::int32_t best_keys[kLinesAtOnce];
  HWY_ALIGN std::int32_t best_positions[kLinesAtOnce];
  std::fill_n(best_keys, round_up(count, kLanes), INT32_MIN);
  std::fill_n(best_positions, round_up(count, kLanes), 0);
  for (Index k = 0; k < length; ++k) {
    const Keys here = hn::Set(tag, static_cast<std::int32_t>(k));
    for_vectors(count, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
      const Keys keys = keys_of(access.load(first + k * inner + i), largest);
      const Keys so_far = hn::Load(tag, best_keys + i);
      hn::Store(hn::IfThenElse(keys > so_far, here, hn::Load(tag, best_positions + i)), tag, best_positions + i);
      hn::Store(hn::Max(keys, so_far), tag, best_keys + i);
    });
  }
  std::copy_n(best_positions, count, positions);
}

}  // namespace

// The one best f32 of each line, as for an ArgMax.
void find_best_floats(const Binding& buffers, Index length, Index inner, bool largest, Range lines) {
  const float* input = buffers.inputs[0].floats();
  float* values = buffers.output.floats();
  auto* positions = buffers.more_outputs[0].as<std::int64_t>();
  if (inner == 1) {
    for (Index line = lines.begin; line < lines.end; ++line) {
      positions[line] = best_in_line(input + line * length, length, largest);
      values[line] = input[line * length + positions[line]];
    }
    return;
  }
  for (Index line = lines.begin; line < lines.end;) {
    const float* first = input + line / inner * length * inner + line % inner;
    const Index count = std::min({kLinesAtOnce, inner - line % inner, lines.end - line});
    best_in_lines(first, length, inner, count, largest, positions + line);
    for (Index i = 0; i < count; ++i, ++line) values[line] = first[positions[line] * inner + i];
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {
namespace {

HWY_EXPORT(find_best_floats);

// From the bits of an f32. The two zeros are equal, and every NaN has the one largest key.
std::int64_t key_of_float(std::int64_t bits) {
  constexpr std::int64_t kInfinityBits = 0x7f800000;
  const std::int64_t magnitude = bits & INT32_MAX;
  if (magnitude > kInfinityBits) return INT32_MAX;
  return bits < 0 ? -magnitude : magnitude;
}

struct Ranked {
  std::int64_t key;
  Index position;

  // Whether it comes first.
  bool operator<(const Ranked& other) const { return key != other.key ? key > other.key : position < other.position; }
};

// For any type and count. It keeps a line's best values so far in a heap, with the worst of them on top.
struct HeapSelection {
  TopK top;
  DataType type;
  Index length;
  Index inner;

  void run(const Binding& buffers, Index line, Ranked* heap) const {
    const Index bytes = stored_size(type);
    const auto start = [&](Index size) { return line / inner * size * inner + line % inner; };
    const std::byte* input = buffers.inputs[0].as<std::byte>() + start(length) * bytes;
    fill_heap(input, bytes, heap);
    std::sort_heap(heap, heap + top.count);
    for (Index rank = 0; rank < top.count; ++rank) {
      const Index place = start(top.count) + rank * inner;
      std::memcpy(buffers.output.as<std::byte>() + place * bytes, input + heap[rank].position * inner * bytes, bytes);
      buffers.more_outputs[0].as<std::int64_t>()[place] = heap[rank].position;
    }
  }

  void fill_heap(const std::byte* line, Index bytes, Ranked* heap) const {
    const bool real = type == DataType::f32;
    const std::int64_t inverted = top.largest ? ordering_bits(type) : ~ordering_bits(type);
    ChunkBuffer adjacent;
    for (Index position = 0; position < length;) {
      const Loop piece{std::min(kChunkLength, length - position), 1, inner};
      copy_elements(bytes, {}, {&piece, 1}, line + position * inner * bytes, adjacent.bytes.data());
      IntegerChunk chunk(real ? DataType::i32 : type, adjacent.bytes.data(), piece.count);
      for (const std::int64_t bits : chunk.values()) {
        const Ranked next{(real ? key_of_float(bits) : bits) ^ inverted, position++};
        const Index held = std::min(position, top.count);
        if (position > top.count) {
          if (next.key <= heap[0].key) continue;
          std::pop_heap(heap, heap + held);
        }
        heap[held - 1] = next;
        std::push_heap(heap, heap + held);
      }
    }
  }
};

}  // namespace

KernelPtr prepare(const TopK& top, const Request& request) {
  const Problem& problem = request.problem;
  const Shape& shape = problem.inputs[0];
  const Layout layout = convenient_layout(request);
  const Index length = shape[top.axis];
  const Index inner = dense_stride(shape, layout, top.axis);
  const Index lines = element_count(shape) / length;
  const DataType type = problem.input_encoding(0).type;
  if (top.count == 1 && type == DataType::f32) {
    return make_kernel(uniform_traits("scan", problem, layout),
                       [=, &threads = request.threads](const Binding& buffers) {
                         threads.for_ranges(lines, length, [&](Range own) {
                           HWY_DYNAMIC_DISPATCH(find_best_floats)(buffers, length, inner, top.largest, own);
                         });
                       });
  }
  constexpr Index kValuesInTask = 4096;
  const Index tasks = std::min(lines, divide_up(lines * length, kValuesInTask));
  const Index heap_bytes = round_up(top.count * Index{sizeof(Ranked)}, kCacheLine);
  const HeapSelection selection{top, type, length, inner};
  KernelTraits traits = uniform_traits("heap", problem, layout);
  traits.scratch_bytes = std::min(request.threads.count(), tasks) * heap_bytes;
  return make_kernel(traits, [=, &threads = request.threads](const Binding& buffers) {
    for_each_with_scratch(threads, tasks, buffers.scratch, heap_bytes, [&](Index task, std::byte* heap) {
      const Range own = Range{0, lines}.piece(task, tasks);
      for (Index line = own.begin; line < own.end; ++line)
        selection.run(buffers, line, reinterpret_cast<Ranked*>(heap));
    });
  });
}

}  // namespace ridge::simd
#endif
