#include <algorithm>
#include <cfloat>
#include <numeric>

#include "graphs/ir/decompositions.h"
#include "models/formats/channels_last/layer.h"
#include "support/error.h"

namespace ridge::channels_last {
namespace {

constexpr Index kPastEnd = 2 * kMaxElements;

Operand cut(Layer& layer, const Operand& x, Index axis, Index begin, Index end, Index step = 1) {
  return x.with(slice(layer.builder, x.value, x.held_axis(axis), begin, end, step));
}

// Whether a slice of the first input takes the whole of the batch that the file declares, and so of any other.
bool spans_batch(const Layer& layer, Index axis, Index begin, Index end) {
  const Resizing& resizing = layer.network.resizing;
  return axis == 0 && layer.input(0).varies && layer.shape(0)[0] == resizing.batch && begin == 0 &&
         end == resizing.declared_batch;
}

Operand slice_by_size(Layer& layer) {
  const Shape input = layer.shape(0);
  const Shape begins = layer.integers(1);
  const Shape sizes = layer.integers(2);
  if (begins.size() != input.size() || sizes.size() != input.size()) {
    fail("its slice does not match its input of {}", shape_text(input));
  }
  Operand x = layer.input(0);
  for (Index axis = 0; axis < std::ssize(input); ++axis) {
    const Index end = sizes[axis] == -1 ? input[axis] : begins[axis] + sizes[axis];
    if (spans_batch(layer, axis, begins[axis], end)) continue;
    if (begins[axis] < 0 || end < begins[axis] || end > input[axis]) {
      fail("its slice of axis {} does not fit its input of {}", axis, shape_text(input));
    }
    x = cut(layer, x, axis, begins[axis], end);
  }
  return x;
}

// As NumPy's indexing, where masks mark the entries that are open-ended, an ellipsis, a new axis or a single index.
Operand strided_slice(Layer& layer) {
  const Shape input = layer.shape(0);
  const Shape begins = layer.integers(1);
  const Shape ends = layer.integers(2);
  const Shape steps = layer.integers(3);
  const Index count = std::ssize(begins);
  if (count > 2 * kMaxRank || std::ssize(ends) != count || std::ssize(steps) != count) {
    fail("its begins, ends and strides do not match");
  }
  const auto marked = [&](const char* mask, Index entry) { return (layer.settings.integer(mask) >> entry & 1) != 0; };
  // An entry that one mask settles does not ask for the others.
  layer.settings.ignore({"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask", "offset"});
  Operand x = layer.input(0);
  Shape output;
  Index axis = 0;
  for (Index entry = 0; entry < count; ++entry) {
    if (marked("ellipsis_mask", entry)) {
      Index later = 0;
      for (Index next = entry + 1; next < count; ++next) later += marked("new_axis_mask", next) ? 0 : 1;
      while (axis < std::ssize(input) - later) output.push_back(input[axis++]);
      continue;
    }
    if (marked("new_axis_mask", entry)) {
      output.push_back(1);
      continue;
    }
    if (axis == std::ssize(input)) fail("its slice has more axes than its input of {}", shape_text(input));
    const Index far = steps[entry] > 0 ? kPastEnd : -kPastEnd;
    const bool from_edge = marked("begin_mask", entry);
    if (marked("shrink_axis_mask", entry)) {
      const ValueId one = gather(layer.builder, x.value, x.held_axis(axis), {from_edge ? 0 : begins[entry]}, {1});
      x = x.with(one);
    } else {
      const Index stated_end = ends[entry] + (layer.settings.flag("offset") ? begins[entry] : 0);
      const bool to_edge = marked("end_mask", entry) || spans_batch(layer, axis, begins[entry], stated_end);
      x = cut(layer, x, axis, from_edge ? -far : begins[entry], to_edge ? far : stated_end, steps[entry]);
      output.push_back(layer.network.shape(x)[axis]);
    }
    ++axis;
  }
  output.insert(output.end(), input.begin() + axis, input.end());
  return output == layer.network.shape(x) ? x : Operand{layer.builder.reshape(layer.network.in_file_order(x), output)};
}

// One of the sizes may be -1, for all that the others leave.
std::vector<Operand> pieces(Layer& layer, const Operand& x, Index axis, Shape sizes) {
  const Index whole = layer.network.shape(x)[axis];
  const auto total = [&] { return std::accumulate(sizes.begin(), sizes.end(), Index{0}); };
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) *open = whole - total() - 1;
  if (total() != whole || std::ranges::min(sizes) < 1) fail("its pieces do not make up an axis of {}", whole);
  std::vector<Operand> made;
  Index begin = 0;
  for (const Index size : sizes) {
    made.push_back(cut(layer, x, axis, begin, begin + size));
    begin += size;
  }
  return made;
}

std::vector<Operand> equal_pieces(Layer& layer, const Operand& x, Index axis, Index count) {
  if (count < 1 || count > kMaxLayers) fail("it cannot make {} pieces", count);
  return pieces(layer, x, axis, Shape(count, layer.network.shape(x)[axis] / count));
}

std::vector<Operand> split_evenly(Layer& layer) {
  const Index axis = normal_axis(layer.integer(0), layer.rank(1));
  return equal_pieces(layer, layer.input(1), axis, layer.settings.integer("num_split"));
}

std::vector<Operand> split_by_sizes(Layer& layer) {
  const Index count = std::ssize(layer.integers(1));
  if (layer.settings.integer("num_split", count) != count) fail("its num_split is not its {} sizes", count);
  return pieces(layer, layer.input(0), normal_axis(layer.integer(2), layer.rank(0)), layer.integers(1));
}

std::vector<Operand> unpack(Layer& layer) {
  Shape shape = layer.shape(0);
  const Index axis = normal_axis(layer.settings.integer("axis"), std::ssize(shape));
  if (layer.settings.integer("num") != shape[axis]) {
    fail("its input of {} does not unpack into {}", shape_text(shape), layer.settings.integer("num"));
  }
  std::vector<Operand> made = equal_pieces(layer, layer.input(0), axis, shape[axis]);
  shape.erase(shape.begin() + axis);
  for (Operand& piece : made) piece = {layer.builder.reshape(layer.network.in_file_order(piece), shape)};
  return made;
}

ValueId indices_at(Layer& layer, std::size_t i) { return layer.builder.cast(layer.in_file_order(i), DataType::i64); }

// Each index as a tuple of one.
ValueId as_tuples(Builder& builder, ValueId indices) {
  Shape shape = builder.shape(indices);
  shape.push_back(1);
  return builder.reshape(indices, shape);
}

// The last axis of the second input holds tuples, which index the leading axes of the first.
ValueId leading_tuples(Layer& layer) {
  const Operand tuples = layer.input(1);
  if (layer.input(0).varies && layer.network.resizing.changes_batch() && !tuples.varies && !tuples.from_shape) {
    fail("its constant indices fit only the file's own batch");
  }
  return indices_at(layer, 1);
}

Operand take(Layer& layer) {
  const Index axis = normal_axis(layer.has(2) ? layer.integer(2) : layer.settings.integer("axis"), layer.rank(0));
  const Index stated = layer.settings.integer("batch_dims");
  if (const Index batch_axes = stated < 0 ? stated + layer.rank(1) : stated; batch_axes != 0) {
    if (batch_axes != axis) fail("its batch_dims of {} is supported only with that axis, and not {}", batch_axes, axis);
    return {gather_rows(layer.builder, layer.in_file_order(0), as_tuples(layer.builder, indices_at(layer, 1)), axis)};
  }
  const Operand x = layer.rank(1) == 1 ? layer.input(0) : Operand{layer.in_file_order(0)};
  if (layer.input(1).varies)
    return x.with(gather_at(layer.builder, x.value, x.held_axis(axis), layer.in_file_order(1)));
  return x.with(gather(layer.builder, x.value, x.held_axis(axis), layer.integers(1), layer.shape(1)));
}

Operand take_rows(Layer& layer) { return {gather_rows(layer.builder, layer.in_file_order(0), leading_tuples(layer))}; }

Operator scattering(Scatter::Kind kind) {
  return [kind](Layer& layer) {
    return Operand{
        scatter_rows(layer.builder, layer.in_file_order(0), leading_tuples(layer), layer.in_file_order(2), kind)};
  };
}

// Its inputs are the tuples, the updates and the shape of the result.
Operand scatter_into_zeros(Layer& layer) {
  Builder& builder = layer.builder;
  const ValueId zeros = builder.constant(filled_with(layer.integers(2), Tensor{{}, {0}}.as(layer.type(1))));
  return {scatter_rows(builder, zeros, indices_at(layer, 0), layer.in_file_order(1), Scatter::add)};
}

// What a segment without values comes to.
Tensor empty_segment(Scatter::Kind kind, DataType type) {
  if (kind == Scatter::add || kind == Scatter::multiply)
    return Tensor{{}, {kind == Scatter::add ? 0.0F : 1.0F}}.as(type);
  if (!is_integral(type)) return {{}, {kind == Scatter::max ? -FLT_MAX : FLT_MAX}};
  const auto [lowest, highest] = integer_limits(type);
  return Tensor::of_integers({}, type, Shape{kind == Scatter::max ? lowest : highest});
}

// Its inputs are the values, the segment of each, and the number of segments. A negative segment drops its value,
// which goes to a spare last row here.
Operator reducing_segments(Scatter::Kind kind) {
  return [kind](Layer& layer) {
    Builder& builder = layer.builder;
    const Index count = layer.integer(2);
    Shape shape = layer.shape(0);
    shape.erase(shape.begin(), shape.begin() + std::min(layer.rank(1), layer.rank(0)));
    shape.insert(shape.begin(), count + 1);
    const ValueId start = builder.constant(filled_with(shape, empty_segment(kind, layer.type(0))));
    const ValueId rows = as_tuples(builder, builder.with_scalar(Binary::max, indices_at(layer, 1), -1));
    return Operand{slice(builder, scatter_rows(builder, start, rows, layer.in_file_order(0), kind), 0, 0, count)};
  };
}

Operand reverse(Layer& layer) {
  Operand x = layer.input(0);
  for (const Index axis : layer.integers(1)) x = cut(layer, x, normal_axis(axis, layer.rank(0)), -1, -kPastEnd, -1);
  return x;
}

}  // namespace

Operators slicing_operators() {
  return {
      {"Gather", take},
      {"GatherNd", take_rows},
      {"GatherV2", take},
      {"ReverseV2", reverse},
      {"ScatterNd", scatter_into_zeros},
      {"Slice", slice_by_size},
      {"Split", split_evenly},
      {"SplitV", split_by_sizes},
      {"StridedSlice", strided_slice},
      {"TensorScatterAdd", scattering(Scatter::add)},
      {"TensorScatterMax", scattering(Scatter::max)},
      {"TensorScatterMin", scattering(Scatter::min)},
      {"TensorScatterUpdate", scattering(Scatter::replace)},
      {"Unpack", unpack},
      {"UnsortedSegmentMax", reducing_segments(Scatter::max)},
      {"UnsortedSegmentMin", reducing_segments(Scatter::min)},
      {"UnsortedSegmentProd", reducing_segments(Scatter::multiply)},
      {"UnsortedSegmentSum", reducing_segments(Scatter::add)},
  };
}

}  // namespace ridge::channels_last
