#include <cstring>

#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/common/lines.h"
#include "kernels/providers/simd/typed/movement.h"

namespace ridge::simd {
namespace {

// In memory the input is [outer, size, inner], and the output [outer, count, inner]. A row is `inner` elements.
struct RowGather {
  Index size;
  Index count;
  Index inner;
  Index bytes;  // of an element

  // Calls copy(from, to) with the places of these rows of the output.
  template <class Copy>
  void for_rows(const std::int64_t* indices, Range rows, const Copy& copy) const {
    for (Index outer = rows.begin / count; outer * count < rows.end; ++outer) {
      const Index first = outer * count;
      for (Index i = std::max(rows.begin - first, Index{0}), end = std::min(rows.end - first, count); i < end; ++i) {
        copy(outer * size + (indices[i] < 0 ? indices[i] + size : indices[i]), first + i);
      }
    }
  }

  void run(const Binding& buffers, Range rows) const {
    const auto* indices = buffers.inputs[Gather::kIndexInput].as<std::int64_t>();
    const auto* input = buffers.inputs[0].as<std::byte>();
    auto* output = buffers.output.as<std::byte>();
    const auto copy_rows = [&](auto row_bytes) {
      for_rows(indices, rows, [&](Index from, Index to) {
        std::memcpy(output + to * row_bytes, input + from * row_bytes, row_bytes);
      });
    };
    if (inner > 1) return copy_rows(inner * bytes);
    // With a constant size, memcpy is one load and one store.
    with_bits(bytes, [&](auto bits) { copy_rows(std::integral_constant<Index, sizeof(bits)>()); });
  }
};

}  // namespace

KernelPtr prepare(const Gather& gather, const Request& request) {
  const Problem& problem = request.problem;
  const Encoding encoding = problem.output_encoding();
  if (request.parameters.constant_inputs.contains(Gather::kIndexInput)) {
    return encoding.type == DataType::f32 ? prepare_movement(request) : prepare_typed_movement(request);
  }
  KernelTraits traits = uniform_traits("lookup", problem, convenient_layout(request));
  traits.inputs[Gather::kIndexInput] = Layout::channels_first;
  const Shape& shape = problem.inputs[0];
  const Index inner = dense_stride(shape, traits.output, gather.axis);
  const RowGather lookup{shape[gather.axis], problem.output[gather.axis], inner, encoding.bytes()};
  const Index rows = element_count(problem.output) / inner;
  return make_kernel(traits, [lookup, rows, &threads = request.threads](const Binding& buffers) {
    // A task must not throw, so the indices are checked first.
    const auto* indices = buffers.inputs[Gather::kIndexInput].as<std::int64_t>();
    for (Index i = 0; i < lookup.count; ++i) Gather::position(indices[i], lookup.size);
    threads.for_ranges(rows, lookup.inner, [&](Range own) { lookup.run(buffers, own); });
  });
}

}  // namespace ridge::simd
