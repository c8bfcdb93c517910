#include "kernels/providers/simd/language/packed_matrix.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "kernels/providers/simd/common/lanes.h"
#include "support/system/memory.h"

namespace ridge::simd::language {
namespace {

// Writes one column's entries of a panel, row after row.
class ColumnWriter {
 public:
  ColumnWriter(std::byte* panel, Index width, Index column) : row_(panel), width_(width), column_(column) {}

  template <class Entry>
  void put(Entry entry) {
    std::memcpy(row_ + column_ * sizeof(Entry), &entry, sizeof(Entry));
    row_ += width_ * sizeof(Entry);
  }

 private:
  std::byte* row_;
  Index width_;
  Index column_;
};

void put_integers(const std::uint8_t* integers, int bits, ColumnWriter& writer) {
  constexpr std::uint32_t kEachByte = 0x01010101;
  std::array<std::uint32_t, kQuadsInRun> quads;
  std::memcpy(quads.data(), integers, sizeof(quads));
  if (bits == 8) {
    for (const std::uint32_t quad : quads) writer.put(quad);
    return;
  }
  for (int i = 0; i < 4; ++i) writer.put((quads[i] & 15 * kEachByte) | (quads[i + 4] & 15 * kEachByte) << 4);
  const int high_bits = bits - 4;
  for (int word = 0, quad = 0; word < high_bits; ++word) {
    std::uint32_t high = 0;
    for (int shift = 0; shift < 8; shift += high_bits) high |= (quads[quad++] >> 4 & 15 * kEachByte) << shift;
    writer.put(high);
  }
}

void put_block(const Block& block, BlockFormat format, ColumnWriter& writer) {
  writer.put(block.scale);
  if (format.has_minimum) writer.put(block.minimum);
  for (Index first = 0; first < format.length; first += kRunLength) {
    if (format.has_group_scales()) {
      const Index group = first / format.group;
      writer.put(block.group_scales[group]);
      writer.put(format.has_minimum ? block.group_minima[group] : block.group_scales[group + 1]);
    }
    put_integers(&block.integers[first], format.bits, writer);
  }
}

template <class Element>
void put_elements(std::span<const std::byte> stored, ColumnWriter writer) {
  for (std::size_t i = 0; i < stored.size(); i += sizeof(Element)) {
    Element element;
    std::memcpy(&element, &stored[i], sizeof(element));
    writer.put(element);
  }
}

void put_column(DataType type, std::span<const std::byte> stored, ColumnWriter writer) {
  if (type == DataType::f32) return put_elements<float>(stored, writer);
  if (!has_blocks(type)) return put_elements<Half>(stored, writer);
  const BlockFormat format = block_format(type);
  Block block{};
  for (std::size_t i = 0; i < stored.size(); i += format.bytes) {
    read_block(type, &stored[i], block);
    put_block(block, format, writer);
  }
}

Index column_bytes(DataType type, Index depth) {
  if (!has_blocks(type)) return stored_size(type, depth);
  const BlockFormat format = block_format(type);
  const Index run_bytes = 4 * format.bits + (format.has_group_scales() ? 2 : 0);
  return depth / format.length * (format.has_minimum ? 4 : 2) + depth / kRunLength * run_bytes;
}

}  // namespace

std::shared_ptr<const PackedMatrix> PackedMatrix::of(const Constant& weights) {
  thread_local std::vector<std::pair<Index, std::weak_ptr<const PackedMatrix>>> alive;  // with their widths
  std::erase_if(alive, [](const auto& entry) { return entry.second.expired(); });
  for (const auto& [width, other] : alive) {
    std::shared_ptr<const PackedMatrix> packed = other.lock();
    if (packed != nullptr && width == panel_width() && packed->weights_.is_same(weights)) return packed;
  }
  auto packed = std::make_shared<const PackedMatrix>(weights);
  alive.emplace_back(panel_width(), packed);
  return packed;
}

PackedMatrix::PackedMatrix(const Constant& weights)
    : weights_(weights),
      depth_(weights.shape()[1]),
      panel_bytes_(panel_width() * column_bytes(weights.stored_type(), depth_)),
      memory_(consecutive_memory(bytes_of(weights))) {
  const DataType type = weights.stored_type();
  const Constant source = weights.stored_as(type);
  const Index width = panel_width();
  const Index row_bytes = stored_size(type, depth_);
  std::vector<std::byte> rows(width * row_bytes);
  for (Index first = 0; first < weights.shape()[0]; first += width) {
    // Columns past the last keep the zeros of fresh memory.
    const Index count = std::min(width, weights.shape()[0] - first);
    source.read_stored(first * row_bytes, std::span(rows).first(count * row_bytes));
    for (Index column = 0; column < count; ++column) {
      put_column(type, std::span(rows).subspan(column * row_bytes, row_bytes),
                 {memory_.get() + first / width * panel_bytes_, width, column});
    }
  }
}

Index PackedMatrix::panel_width() { return 2 * vector_lanes(); }

Index PackedMatrix::bytes_of(const Constant& weights) {
  return round_up(weights.shape()[0], panel_width()) * column_bytes(weights.stored_type(), weights.shape()[1]);
}

}  // namespace ridge::simd::language
