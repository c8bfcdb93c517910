// Layers that cut blobs, join them and extend them.
#include <algorithm>

#include "graphs/ir/decompositions.h"
#include "models/formats/ncnn/expression.h"
#include "models/formats/ncnn/layers.h"
#include "support/error.h"

namespace ridge::ncnn {
namespace {

// The ids by which Crop and CopyTo describe one axis.
struct AxisIds {
  char letter;
  int offset, size, end_offset;
};
constexpr std::array<AxisIds, 4> kAxisIds = {{{'w', 0, 3, 6}, {'h', 1, 4, 7}, {'d', 13, 14, 15}, {'c', 2, 5, 8}}};

ValueId cut(Builder& builder, ValueId x, Index axis, Index begin, Index end) {
  const Index size = builder.shape(x)[axis];
  return begin == 0 && end >= size ? x : builder.add(Slice{axis, begin, std::min(end, size) - begin}, {x});
}

// An array, or the expression that takes its place.
Shape list_of(Layer& layer, int array_id, int expression_id) {
  const Shape stated = layer.settings.integers(array_id);
  const Shape computed = layer.evaluate(expression_id);
  return computed.empty() ? stated : computed;
}

// The graph's axes for a list of starts. Without a list of their own they are the outer ones.
Shape axes_of(const Layer& layer, const Shape& starts, const Shape& given) {
  if (!given.empty() && given.size() != starts.size()) fail("its arrays differ in length");
  Shape axes;
  for (Index i = 0; i < std::ssize(starts); ++i) axes.push_back(layer.axis(given.empty() ? i : given[i]));
  return axes;
}

Index start_within(Index start, Index size) {
  if (start == kUnset) return 0;
  return start < 0 ? start + size : start;
}

// The older variant of Crop: offsets, sizes and offsets from the end; or the size of a second input.
ValueId crop_by_offsets(Layer& layer) {
  Settings& s = layer.settings;
  if (s.integer(0) == kUnset) fail("a region that comes from another layer is not supported");
  ValueId x = layer.input();
  for (const AxisIds& ids : kAxisIds) {
    const Index begin = s.integer(ids.offset);
    const Index end_offset = s.integer(ids.end_offset);
    Index size = s.integer(ids.size);
    if (layer.inputs.size() > 1) {
      const bool has_axis = lettered_axis(ids.letter, std::ssize(layer.shape(1))) > 0;
      size = has_axis ? lettered_size(ids.letter, layer.shape(1)) : 0;
    }
    const Index axis = lettered_axis(ids.letter, layer.rank());
    if (axis == 0) continue;
    const Index last = layer.shape()[axis] - end_offset;
    x = cut(layer.builder, x, axis, begin, size > 0 ? std::min(begin + size, last) : last);
  }
  return x;
}

ValueId crop(Layer& layer) {
  const Shape starts = list_of(layer, 9, 19);
  const Shape ends = list_of(layer, 10, 20);
  const Shape axes = axes_of(layer, starts, list_of(layer, 11, 21));
  if (ends.size() != starts.size()) fail("its arrays differ in length");
  if (starts.empty()) return crop_by_offsets(layer);
  ValueId x = layer.input();
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const Index size = layer.shape()[axes[i]];
    const Index end = ends[i] == kUnset ? 0 : ends[i];
    x = cut(layer.builder, x, axes[i], start_within(starts[i], size), end <= 0 ? end + size : end);
  }
  return x;
}

// `whole` with `part` written over it at `offsets`. The two agree in the axes before `axis`.
ValueId overwrite(Builder& builder, ValueId whole, ValueId part, const Shape& offsets, Index axis) {
  if (axis == std::ssize(offsets)) return part;
  const Index size = builder.shape(whole)[axis];
  const Range covered{offsets[axis], offsets[axis] + builder.shape(part)[axis]};
  if (covered.begin < 0 || covered.end > size) fail("its second input does not fit in its first");
  std::vector<ValueId> pieces;
  if (covered.begin > 0) pieces.push_back(cut(builder, whole, axis, 0, covered.begin));
  pieces.push_back(overwrite(builder, cut(builder, whole, axis, covered.begin, covered.end), part, offsets, axis + 1));
  if (covered.end < size) pieces.push_back(cut(builder, whole, axis, covered.end, size));
  return pieces.size() == 1 ? pieces[0] : builder.add(Concat{axis}, pieces);
}

ValueId copy_to(Layer& layer) {
  if (layer.shape(1).size() != layer.shape(0).size()) fail("its inputs differ in rank");
  Shape offsets(layer.rank());
  const Shape starts = layer.settings.integers(9);
  const Shape axes = axes_of(layer, starts, layer.settings.integers(11));
  for (const AxisIds& ids : kAxisIds) {
    const Index offset = layer.settings.integer(ids.offset);
    if (starts.empty()) offsets[lettered_axis(ids.letter, layer.rank())] = offset;
  }
  for (std::size_t i = 0; i < starts.size(); ++i) offsets[axes[i]] = start_within(starts[i], layer.shape()[axes[i]]);
  const std::vector<ValueId> inputs = inputs_at_one_batch(layer);
  return overwrite(layer.builder, inputs[0], inputs[1], offsets, 1);
}

// By the sizes of the pieces, or by the places between them.
std::vector<ValueId> split_blob(Layer& layer) {
  const Index axis = layer.axis(layer.settings.integer(1));
  const Index whole = layer.shape()[axis];
  const Shape sizes = layer.settings.integers(0);
  const Shape places = layer.settings.integers(2);
  const Index count = places.empty() ? std::ssize(sizes) : std::ssize(places) + 1;
  const auto size_of = [&](Index i, Index begin) {
    if (places.empty()) return sizes[i] == kUnset ? (whole - begin) / (count - i) : sizes[i];
    if (i + 1 == count) return whole - begin;
    return places[i] + (places[i] < 0 ? whole : 0) - begin;
  };
  std::vector<ValueId> pieces;
  for (Index i = 0, begin = 0; i < count; ++i) {
    const Index size = size_of(i, begin);
    pieces.push_back(layer.builder.add(Slice{axis, begin, size}, {layer.input()}));
    begin += size;
  }
  return pieces;
}

ValueId concat(Layer& layer) {
  const Concat join{layer.axis(layer.settings.integer(0))};
  return layer.builder.add(join, inputs_at_one_batch(layer));
}

ValueId padding(Layer& layer) {
  constexpr std::array kModes = {PadMode::constant, PadMode::edge, PadMode::reflect};
  Settings& s = layer.settings;
  Builder& builder = layer.builder;
  if (!Range{0, std::ssize(kModes)}.contains(s.integer(4))) fail("its type {} is not supported", s.integer(4));
  const PadMode mode = kModes[s.integer(4)];
  const float value = s.real(5);
  // From the innermost axis: left and right, top and bottom, front and behind.
  Shape before(layer.rank());
  Shape after(layer.rank());
  Index axis = layer.rank();
  for (const int id : {2, 0, 7}) {
    if (std::min(s.integer(id), s.integer(id + 1)) < 0) fail("its padding is negative");
    if (--axis < 1) continue;
    before[axis] = s.integer(id);
    after[axis] = s.integer(id + 1);
  }
  if (layer.stored.arrays.empty() || mode != PadMode::constant || layer.rank() < 4) {
    return pad(builder, layer.input(), before, after, mode, value);
  }
  const Constant& by_channel = layer.stored.arrays[0];
  const ValueId lowered = builder.per_channel(Binary::subtract, layer.input(), by_channel);
  return builder.per_channel(Binary::add, pad(builder, lowered, before, after), by_channel);
}

ValueId tile_blob(Layer& layer) {
  Shape repeats = layer.settings.integers(2);
  const Index axis = layer.settings.integer(0);
  const Index count = layer.settings.integer(1, 1);
  Shape shape = layer.shape();
  if (repeats.size() > 4) fail("a blob has at most 4 axes, and it repeats {}", repeats.size());
  if (repeats.empty()) {
    repeats.assign(shape.size(), 1);
    repeats[layer.axis(axis)] = count;
  } else {
    const std::size_t rank = std::max(shape.size(), repeats.size() + 1);
    shape.insert(shape.begin() + 1, rank - shape.size(), 1);
    repeats.insert(repeats.begin(), rank - repeats.size(), 1);
  }
  return tile(layer.builder, layer.builder.reshape(layer.input(), shape), repeats);
}

}  // namespace

LayerTable slicing_layers() {
  return {{"Concat", concat},   {"CopyTo", copy_to},   {"Crop", crop},
          {"Padding", padding}, {"Slice", split_blob}, {"Tile", tile_blob}};
}

}  // namespace ridge::ncnn
