#include "kernels/providers/opencl/gemm/panels.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "support/system/memory.h"

namespace ridge::opencl {
namespace {

Index head_rows(const GemmShape& shape) { return shape.arithmetic.per_word > 1 ? 3 : 1; }

class Packer {
 public:
  Packer(const GemmShape& shape, const Tiling& tiling, const Parameters& parameters,
         const std::optional<IntegerScales>& scales)
      : shape_(shape), tiling_(tiling), parameters_(parameters), scales_(scales), bias_(parameters.bias_values()) {}

  // `panel` holds zeros.
  void pack(Index index, std::byte* panel) const {
    const Index group_panels = divide_up(shape_.out.channels, tiling_.panel);
    const Index group_start = index / group_panels * shape_.out.channels;
    const Index first = group_start + index % group_panels * tiling_.panel;
    const Range columns{first, std::min(first + tiling_.panel, group_start + shape_.out.channels)};
    auto* head = reinterpret_cast<float*>(panel);
    std::byte* rows = panel + head_rows(shape_) * tiling_.panel * kFloatBytes;
    if (scales_) {
      pack_integers(*scales_, columns, head, rows);
    } else {
      pack_reals(columns, head, rows);
    }
  }

 private:
  // A filter lies by channel and then tap, and becomes a column in the order of the depth.
  template <class Weight, class Element>
  void transpose(const std::vector<Weight>& filters, Index count, Element* rows) const {
    const Index per_word = shape_.arithmetic.per_word;
    const Index depth = shape_.depth();
    const Index taps = shape_.planar ? 1 : shape_.taps();
    for (Index from = 0; from < depth; ++from) {
      const Index k = from % taps * (depth / taps) + from / taps;
      Element* row = rows + k / per_word * tiling_.panel * per_word + k % per_word;
      for (Index i = 0; i < count; ++i) row[i * per_word] = static_cast<Element>(filters[i * depth + from]);
    }
  }

  void pack_reals(Range columns, float* head, std::byte* rows) const {
    std::copy_n(&bias_[columns.begin], columns.size(), head);
    std::vector<float> filters(columns.size() * shape_.depth());
    parameters_.weights.value().read(columns.begin * shape_.depth(), filters);
    if (shape_.arithmetic.weights == DataType::f32)
      return transpose(filters, columns.size(), reinterpret_cast<float*>(rows));
    std::vector<float> reals(tiling_.words * tiling_.panel);
    transpose(filters, columns.size(), reals.data());
    traits_of(shape_.arithmetic.weights).from_floats(reals, rows);
  }

  void pack_integers(const IntegerScales& scales, Range columns, float* head, std::byte* rows) const {
    const Index depth = shape_.depth();
    std::vector<std::int16_t> filters(columns.size() * depth);
    read_quantized_weights(parameters_, columns.begin, filters);
    std::copy_n(&scales.requantization.multipliers[columns.begin], columns.size(), head + tiling_.panel);
    std::copy_n(&scales.requantization.offsets[columns.begin], columns.size(), head + 2 * tiling_.panel);
    if (shape_.arithmetic.per_word == 2)
      return transpose(filters, columns.size(), reinterpret_cast<std::int16_t*>(rows));
    transpose(filters, columns.size(), reinterpret_cast<std::int8_t*>(rows));
    for (Index i = 0; i < columns.size(); ++i) {
      const auto filter = filters.begin() + i * depth;
      head[i] =
          std::bit_cast<float>(-(scales.input_zero + tiling_.input_shift) * std::accumulate(filter, filter + depth, 0));
    }
  }

  const GemmShape& shape_;
  const Tiling& tiling_;
  const Parameters& parameters_;
  std::optional<IntegerScales> scales_;
  std::vector<float> bias_;
};

}  // namespace

Index panel_bytes(const GemmShape& shape, const Tiling& tiling) {
  return (head_rows(shape) + divide_up(stored_size(shape.arithmetic.weights, tiling.words), kFloatBytes)) *
         kFloatBytes * tiling.panel;
}

// Uploads a few panels at a time, so that the host never holds a second copy of large weights.
std::vector<Panels> upload_panels(Session& session, const GemmShape& shape, const Tiling& tiling,
                                  const Parameters& parameters, const std::optional<IntegerScales>& scales) {
  constexpr Index kBytesAtOnce = 1 << 20;
  const Packer packer(shape, tiling, parameters, scales);
  const Index count = shape.groups * divide_up(shape.out.channels, tiling.panel);
  const Index bytes = panel_bytes(shape, tiling);
  const Index in_a_buffer = std::max(session.info().max_buffer_bytes / bytes, Index{1});
  const Index at_once = divide_up(kBytesAtOnce, bytes);
  std::vector<Panels> all;
  for (Index first = 0; first < count; first += in_a_buffer) {
    const Range range{first, std::min(first + in_a_buffer, count)};
    const Panels& panels =
        all.emplace_back(Panels{range, session.make_memory(range.size() * bytes, Session::Use::weights)});
    for (Index done = 0; done < range.size(); done += at_once) {
      const Index now = std::min(at_once, range.size() - done);
      std::vector<std::byte> staged(now * bytes);
      for (Index i = 0; i < now; ++i) packer.pack(first + done + i, &staged[i * bytes]);
      panels.memory->write(done * bytes, staged);
    }
  }
  return all;
}

}  // namespace ridge::opencl
