// ONNX's operators that select elements by their indices, which only Gather may compute.
#include <algorithm>

#include "models/formats/onnx/node.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

constexpr Index kMaxPositions = Index{1} << 24;

// ONNX's rule for slicing one axis of this size. The count may be 0.
Slice resolve_slice(Index axis, Index size, Index start, Index end, Index step) {
  if (step == 0) fail("its step is 0");
  const auto within_axis = [&](Index position, Index low, Index high) {
    return std::max(std::min(position < 0 ? position + size : position, high), low);
  };
  // ONNX Runtime takes the largest integer as "to the end" in either direction.
  if (step < 0 && end >= std::numeric_limits<std::int32_t>::max()) end = -size - 1;
  const Index begin = within_axis(start, 0, step > 0 ? size : size - 1);
  const Index distance = step > 0 ? within_axis(end, 0, size) - begin : begin - within_axis(end, -1, size - 1);
  const Index count = divide_up(std::max(distance, Index{0}), std::abs(step));
  return {axis, begin, count, count > 1 ? step : 1};
}

// An empty result is a literal, which a Concat passes over.
Symbol cut(const NodeReader& node, const std::vector<Slice>& slices) {
  Shape shape = node.shape();
  for (const Slice& slice : slices) shape[slice.axis] = slice.count;
  if (std::ranges::count(shape, 0) > 0) return {generated(node.symbol().type, shape, {})};
  ValueId x = node.input();
  for (const Slice& slice : slices) {
    if (slice.count != node.shape()[slice.axis] || slice.step != 1) x = node.builder.add(slice, {x});
  }
  return node.result(x);
}

Symbols slices(const NodeReader& node) {
  const Shape starts = node.setting("starts", 1).integers();
  const Shape ends = node.setting("ends", 2).integers();
  Shape axes = node.axes(3);
  Shape steps = node.setting("steps", 4).integers();
  if (node.setting("axes", 3).values.empty()) axes.resize(std::min(axes.size(), starts.size()));
  if (steps.empty()) steps.resize(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) {
    fail("its starts, ends, axes and steps differ in length");
  }
  std::vector<Slice> found;
  for (std::size_t i = 0; i < starts.size(); ++i) {
    if (std::ranges::count(axes, axes[i]) > 1) fail("it names an axis twice");
    const bool whole_batch = starts[i] == 0 && ends[i] == node.reading.batch.declared && steps[i] == 1 &&
                             node.has_input(0) && node.changed_batch_axis() == axes[i] &&
                             node.shape()[axes[i]] == node.builder.graph().batch();
    if (!whole_batch) found.push_back(resolve_slice(axes[i], node.shape()[axes[i]], starts[i], ends[i], steps[i]));
  }
  return {cut(node, found)};
}

Symbols pieces(const NodeReader& node) {
  const Index axis = node.axis(0);
  const Index total = node.shape()[axis];
  const auto count = static_cast<Index>(node.output_count());
  const Shape sizes = node.setting("split", 1).integers();
  if (!sizes.empty() && std::ssize(sizes) != count) fail("it has {} sizes for {} outputs", sizes.size(), count);
  if (node.integer("num_outputs", count) != count) fail("its num_outputs is not its {} outputs", count);
  Symbols found;
  Index begin = 0;
  for (Index i = 0; i < count; ++i) {
    const Index size = sizes.empty() ? std::min(divide_up(total, count), total - begin) : sizes[i];
    if (size < 0 || size > total - begin) break;
    found.push_back(cut(node, {Slice{axis, begin, size}}));
    begin += size;
  }
  if (begin != total || std::ssize(found) != count) fail("its sizes do not add up to {}", total);
  return found;
}

ValueId gather_axis(const NodeReader& node) {
  if (!node.has_input(1)) fail("it has no indices");
  Builder& builder = node.builder;
  const Index axis = node.axis(0);
  if (!node.if_constant(1)) {
    const ValueId x = node.input();
    return gather_at(builder, x, axis, node.input(1));
  }
  const Shape indices = node.literal(1).integers();
  const BatchTracker& batch = node.reading.batch;
  if (!batch.fixed || node.changed_batch_axis() != axis || !batch.leads_with_single_items(node.input())) {
    return gather(builder, node.input(), axis, indices, node.shape(1));
  }
  // The file's indices are within one item, as where PyTorch writes a strided view as a gather from a flat tensor.
  Shape items = node.shape();
  items[axis] = -1;
  items.insert(items.begin() + axis, builder.graph().batch());
  const ValueId picked = gather(builder, builder.reshape(node.input(), items), axis + 1, indices, node.shape(1));
  Shape merged = builder.shape(picked);
  if (node.rank(1) > 0) {
    merged.erase(merged.begin() + axis);
    merged[axis] = -1;
  }
  return builder.reshape(picked, merged);
}

ValueId gather_elements(const NodeReader& node) {
  const ValueId flat = node.builder.reshape(node.input(), {-1});
  const Shape input = node.shape();
  const Shape strides = dense_strides(input);
  const Shape shape = node.shape(1);
  const Index chosen = node.axis(0);
  if (shape.size() != input.size() || !node.has_input(1)) fail("its indices do not fit its input");
  if (node.changed_batch_axis() && shape[0] != input[0]) fail("its constant indices fit only the file's own batch");
  Shape positions = node.literal(1).integers();
  for (Index i = 0; i < std::ssize(positions); ++i) {
    const Index index = std::exchange(positions[i], 0);
    for (Index axis = std::ssize(shape) - 1, rest = i; axis >= 0; rest /= shape[axis--]) {
      positions[i] += Gather::position(axis == chosen ? index : rest % shape[axis], input[axis]) * strides[axis];
    }
  }
  return gather(node.builder, flat, 0, positions, shape);
}

// The second input as tuples that index the leading axes of the first, which is seen as [rows, the rest].
struct Rows {
  Index count = 1;
  Shape chosen;
  Shape result_shape;
};

Rows read_rows(const NodeReader& node) {
  const Shape input = node.shape();
  Rows rows{.result_shape = node.shape(1)};
  if (!node.has_input(0) || !node.has_input(1) || node.rank(1) == 0 || rows.result_shape.back() > node.rank()) {
    fail("its indices do not fit its input of {}", shape_text(input));
  }
  const Index depth = rows.result_shape.back();
  if (node.changed_batch_axis().value_or(depth) < depth) fail("its constant indices fit only the file's own batch");
  rows.count = element_count(std::span(input).first(depth));
  rows.result_shape.pop_back();
  rows.result_shape.insert(rows.result_shape.end(), input.begin() + depth, input.end());
  rows.chosen = row_numbers(node.literal(1).integers(), std::span(input).first(depth));
  return rows;
}

ValueId gather_rows(const NodeReader& node) {
  if (node.flag("batch_dims")) fail("batch_dims is not supported");
  Builder& builder = node.builder;
  const Rows rows = read_rows(node);
  const ValueId all = builder.reshape(node.input(), {rows.count, -1});
  return builder.reshape(gather(builder, all, 0, rows.chosen, {std::ssize(rows.chosen)}), rows.result_shape);
}

// PyTorch writes an assignment to a slice so. Each row is picked from the old ones or the new.
ValueId scatter_rows(const NodeReader& node) {
  if (node.text("reduction", "none") != "none") fail("a reduction is not supported");
  Builder& builder = node.builder;
  const Rows rows = read_rows(node);
  if (node.shape(2) != rows.result_shape) fail("its updates of {} do not fit its indices", shape_text(node.shape(2)));
  if (rows.count > kMaxPositions) fail("it passes the limit of {} rows", kMaxPositions);
  Shape sources = counting(0, rows.count);
  for (Index i = 0; i < std::ssize(rows.chosen); ++i) sources[rows.chosen[i]] = rows.count + i;
  const std::vector<ValueId> old_and_new = {builder.reshape(node.input(), {rows.count, -1}),
                                            builder.reshape(node.input(2), {std::ssize(rows.chosen), -1})};
  const ValueId both = builder.add(Concat{0}, of_one_type(builder, old_and_new));
  return builder.reshape(gather(builder, both, 0, sources, {rows.count}), node.shape());
}

ValueId triangle(const NodeReader& node) {
  const ValueId x = node.input();
  const Shape shape = node.shape();
  if (shape.size() < 2) fail("its input of {} is not a matrix", shape_text(shape));
  const Index diagonal = node.has_input(1) ? Literal{{}, {node.scalar(1)}}.integers()[0] : 0;
  const ValueId kept = triangle_mask(node.reading, shape.end()[-2], shape.back(), diagonal, node.flag("upper", true));
  return select(node.builder, kept, x, node.builder.scalar_like(x, 0));
}

}  // namespace

ValueId triangle_mask(Reading& reading, Index rows, Index columns, Index diagonal, bool upper) {
  Symbol mask{generated(DataType::boolean, {rows, columns}, [=](Index i) {
    const Index above = i % columns - i / columns;
    return (upper ? above >= diagonal : above <= diagonal) ? 1 : 0;
  })};
  return reading.value(mask);
}

OperatorTable indexing_operators() {
  return {
      {"Gather", single(gather_axis)},
      {"GatherElements", single(gather_elements)},
      {"GatherND", single(gather_rows)},
      {"ScatterND", single(scatter_rows)},
      {"Slice", slices},
      {"Split", pieces},
      {"Trilu", single(triangle)},
  };
}

}  // namespace ridge::onnx_format
