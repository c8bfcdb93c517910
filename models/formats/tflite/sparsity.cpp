#include "models/formats/tflite/sparsity.h"

#include <algorithm>
#include <numeric>

#include "models/formats/channels_last/layer.h"
#include "support/error.h"

namespace ridge::tflite {
namespace {

template <class List>
Shape entries_of(const List* list) {
  return list != nullptr ? Shape(list->begin(), list->end()) : Shape();
}

Shape read_index_list(schema::IndexList type, const void* list) {
  if (list == nullptr) return {};
  switch (type) {
    case schema::IndexList::Int32List: return entries_of(static_cast<const schema::Int32List*>(list)->values());
    case schema::IndexList::Uint16List: return entries_of(static_cast<const schema::Uint16List*>(list)->values());
    case schema::IndexList::Uint8List: return entries_of(static_cast<const schema::Uint8List*>(list)->values());
    default: return {};
  }
}

// An axis of the tensor, counted in blocks, or an axis of a block.
struct SparseAxis {
  Index size;
  Index stride;
};

// The tensor's axes, and then those of a block. `order` says which of them each level is.
std::vector<SparseAxis> blocked_axes(const Shape& shape, const schema::Sparsity& sparsity, const Shape& order) {
  const Shape blocked = entries_of(sparsity.block_map());
  const Shape strides = dense_strides(shape);
  Shape all(shape.size() + blocked.size());
  std::iota(all.begin(), all.end(), 0);
  const auto* levels = sparsity.levels();
  if (blocked.size() > shape.size() || levels == nullptr || levels->size() != all.size() ||
      !std::ranges::is_permutation(order, all)) {
    fail("its sparse axes do not match its shape of {}", shape_text(shape));
  }
  std::vector<SparseAxis> axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) axes.push_back({shape[axis], strides[axis]});
  for (const Index axis : blocked) {
    const Index block = levels->Get(std::ranges::find(order, std::ssize(axes)) - order.begin())->dense_size();
    if (!Range{0, std::ssize(shape)}.contains(axis) || block < 1 || axes[axis].size % block != 0) {
      fail("its sparse blocks do not divide its shape of {}", shape_text(shape));
    }
    axes.push_back({block, axes[axis].stride});
    axes[axis] = {axes[axis].size / block, axes[axis].stride * block};
  }
  return axes;
}

Shape every_position(const Shape& starts, const SparseAxis& axis) {
  Shape positions;
  for (const Index start : starts) {
    for (Index i = 0; i < axis.size; ++i) positions.push_back(start + i * axis.stride);
  }
  return positions;
}

// Each start has a segment of the level's indices.
Shape listed_positions(const Shape& starts, const SparseAxis& axis, const schema::Level& level) {
  const Shape segments = read_index_list(level.segments_type(), level.segments());
  const Shape indices = read_index_list(level.indices_type(), level.indices());
  if (segments.size() != starts.size() + 1 || segments[0] != 0 || !std::ranges::is_sorted(segments) ||
      segments.back() > std::ssize(indices)) {
    fail("its sparse segments do not match its indices");
  }
  Shape positions;
  for (std::size_t row = 0; row < starts.size(); ++row) {
    for (Index i = segments[row]; i < segments[row + 1]; ++i) {
      if (!Range{0, axis.size}.contains(indices[i])) {
        fail("its sparse index {} is outside an axis of {}", indices[i], axis.size);
      }
      positions.push_back(starts[row] + indices[i] * axis.stride);
    }
  }
  return positions;
}

}  // namespace

Shape stored_positions(const Shape& shape, const schema::Sparsity& sparsity, Index most) {
  check_shape(shape);
  if (element_count(shape) > channels_last::kMaxFilledElements) {
    fail("it passes the limit of {} values in a sparse tensor", channels_last::kMaxFilledElements);
  }
  const Shape order = entries_of(sparsity.traversal_order());
  const std::vector<SparseAxis> axes = blocked_axes(shape, sparsity, order);
  // Each position that a dense level adds leads to a stored value, or to a segment of a later level.
  for (const schema::Level* level : *sparsity.levels()) {
    most = std::max(most, std::ssize(read_index_list(level->segments_type(), level->segments())));
  }
  Shape positions = {0};
  for (std::size_t i = 0; i < order.size(); ++i) {
    const schema::Level& level = *sparsity.levels()->Get(i);
    const SparseAxis& axis = axes[order[i]];
    if (level.format() == schema::LevelFormat::SPARSE_CSR) {
      positions = listed_positions(positions, axis, level);
      continue;
    }
    if (level.format() != schema::LevelFormat::DENSE) {
      fail("its sparse format {} is not supported", static_cast<int>(level.format()));
    }
    if (level.dense_size() != axis.size || std::ssize(positions) * axis.size > most) {
      fail("its sparse representation does not match its shape of {} and its values", shape_text(shape));
    }
    positions = every_position(positions, axis);
  }
  return positions;
}

}  // namespace ridge::tflite
