// Layers that give the same values another shape or order.
#include <algorithm>
#include <numeric>

#include "graphs/ir/decompositions.h"
#include "models/formats/ncnn/expression.h"
#include "models/formats/ncnn/layers.h"
#include "support/error.h"

namespace ridge::ncnn {
namespace {

// The ids of a blob's sizes, outermost first.
constexpr std::array<std::pair<int, char>, 4> kSizeIds = {{{2, 'c'}, {11, 'd'}, {1, 'h'}, {0, 'w'}}};

ValueId reshape_blob(Layer& layer, Shape shape) {
  if (shape.size() == 1) shape.push_back(1);
  if (shape.size() > 5) fail("a blob has at most 4 axes, and it would have {}", shape.size() - 1);
  return layer.builder.reshape(layer.input(), shape);
}

// Where the target shape spells out ncnn's own batch, that must stay one item.
void drop_own_batch(Layer& layer, Shape& sizes) {
  constexpr Index kNoAxis = 233;
  const Index from = layer.settings.integer(12, kNoAxis);
  const Index to = layer.settings.integer(13, kNoAxis);
  if (from == kNoAxis && to == kNoAxis) return;
  if (std::ranges::count(sizes, 0) > 0) fail("a size of 0 is not supported together with a batch axis");
  if (to == kNoAxis) return;
  const auto batch = sizes.begin() + normal_axis(to, std::ssize(sizes));
  Shape rest = sizes;
  rest.erase(rest.begin() + (batch - sizes.begin()));
  if (*batch == -1) check_shape(rest);
  const Index items = *batch == -1 ? element_count(layer.shape()) / layer.shape()[0] / element_count(rest) : *batch;
  if (items != 1) fail("it moves values into the batch, which is not supported");
  sizes = rest;
}

ValueId reshape(Layer& layer) {
  const Shape input = layer.shape();
  Shape sizes;
  std::string letters;
  for (const auto& [id, letter] : kSizeIds) {
    if (layer.settings.integer(id, kUnset) == kUnset) continue;
    sizes.push_back(layer.settings.integer(id));
    letters += letter;
  }
  // ncnn ends the shape at the first size that is missing.
  if (!std::string_view("chw").ends_with(letters) && letters != "cdhw")
    fail("it gives the sizes '{}', and ncnn takes w, hw, chw or cdhw", letters);
  if (const Shape computed = layer.evaluate(6); !computed.empty()) {
    sizes.assign(computed.rbegin(), computed.rend());
    letters = computed.size() == 4 ? "cdhw" : std::string("chw").substr(3 - std::min<std::size_t>(computed.size(), 3));
  }
  drop_own_batch(layer, sizes);
  // 0 keeps the input's own channels, depth, height or width.
  for (std::size_t i = 0; i < std::min(sizes.size(), letters.size()); ++i) {
    if (sizes[i] == 0) sizes[i] = lettered_size(letters[i], input);
  }
  layer.settings.ignore({3});  // once asked for a channels-last order, and ncnn no longer reads it
  sizes.insert(sizes.begin(), input[0]);
  return reshape_blob(layer, sizes);
}

ValueId squeeze(Layer& layer) {
  std::set<Index> chosen;
  for (const auto& [id, letter] : kSizeIds) {
    if (layer.settings.flag(id)) chosen.insert(lettered_axis(letter, layer.rank()));
  }
  const Shape axes = layer.settings.integers(3);
  if (!axes.empty()) chosen.clear();
  for (const Index axis : axes) chosen.insert(layer.axis(axis));
  const Shape input = layer.shape();
  Shape shape = {input[0]};
  for (Index axis = 1; axis < layer.rank(); ++axis) {
    if (input[axis] != 1 || !chosen.contains(axis)) shape.push_back(input[axis]);
  }
  return reshape_blob(layer, shape);
}

ValueId expand_dims(Layer& layer) {
  const Shape axes = layer.settings.integers(3);
  std::set<Index> added;
  for (const Index axis : axes) added.insert(1 + normal_axis(axis, layer.rank() - 1 + std::ssize(axes)));
  if (added.size() != axes.size()) fail("it names an axis twice");
  Shape shape = layer.shape();
  for (const Index axis : added) shape.insert(shape.begin() + axis, 1);
  return reshape_blob(layer, shape);
}

// ncnn numbers the permutations in lexicographic order.
ValueId permute(Layer& layer) {
  const Index type = layer.settings.integer(0);
  Shape order(layer.rank());
  std::iota(order.begin(), order.end(), 0);
  for (Index i = 0; i != type && order.size() > 2; ++i) {
    if (!std::next_permutation(order.begin() + 1, order.end())) {
      fail("its order {} is not supported for an input of {}", type, shape_text(layer.shape()));
    }
  }
  return transpose(layer.builder, layer.input(), order);
}

ValueId flip(Layer& layer) {
  std::set<Index> axes;
  for (const Index axis : layer.settings.integers(0)) axes.insert(layer.axis(axis));
  ValueId x = layer.input();
  for (const Index axis : axes) x = slice(layer.builder, x, axis, -1, -layer.shape()[axis] - 1, -1);
  return x;
}

ValueId shuffle_channel(Layer& layer) {
  const Index groups = layer.settings.integer(0, 1);
  const Index channels = layer.image().channels;
  const bool reverse = layer.settings.flag(1) && groups > 0 && channels % groups == 0;
  return layer.builder.add(Shuffle{reverse ? channels / groups : groups}, {layer.input()});
}

template <ValueId (*Move)(Builder&, ValueId, Index, bool)>
ValueId in_blocks(Layer& layer) {
  return Move(layer.builder, layer.input(), layer.settings.integer(0, 1), layer.settings.flag(1));
}

}  // namespace

LayerTable reshaping_layers() {
  return {
      {"DeepCopy", +[](Layer& l) { return l.input(); }},
      {"ExpandDims", expand_dims},
      {"Flatten", +[](Layer& l) { return l.builder.flatten(l.input()); }},
      {"Flip", flip},
      {"Noop", +[](Layer& l) { return l.inputs; }},
      {"Permute", permute},
      {"PixelShuffle", in_blocks<depth_to_space>},
      {"Reorg", in_blocks<space_to_depth>},
      {"Reshape", reshape},
      {"ShuffleChannel", shuffle_channel},
      {"Split", +[](Layer& l) { return std::vector(l.output_count, l.input()); }},
      {"Squeeze", squeeze},
  };
}

}  // namespace ridge::ncnn
