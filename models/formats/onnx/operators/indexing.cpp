// ONNX's operators that select elements by their indices.
#include <algorithm>
#include <utility>

#include "models/formats/onnx/node.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::onnx_format {
namespace {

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
                             node.shape()[axes[i]] == node.reading.batch.size;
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

// In their own type, even where the node's values are integers in f32.
ValueId indices_of(const NodeReader& node) {
  if (!node.has_input(1)) fail("it has no indices");
  return node.reading.value(node.symbol(1));
}

ValueId gather_axis(const NodeReader& node) {
  Builder& builder = node.builder;
  const ValueId x = node.input();
  const Index axis = node.axis(0);
  const BatchTracker& batch = node.reading.batch;
  if (!batch.fixed || node.changed_batch_axis() != axis || !batch.leads_with_single_items(x) || !node.if_constant(1)) {
    return gather_at(builder, x, axis, indices_of(node));
  }
  // The file's indices are within one item, as where PyTorch writes a strided view as a gather from a flat tensor.
  Shape items = node.shape();
  items[axis] = -1;
  items.insert(items.begin() + axis, batch.size);
  const ValueId picked = gather_at(builder, builder.reshape(x, items), axis + 1, indices_of(node));
  Shape merged = builder.shape(picked);
  if (node.rank(1) > 0) {
    merged.erase(merged.begin() + axis);
    merged[axis] = -1;
  }
  return builder.reshape(picked, merged);
}

// The axis of the first input that holds the batch, where the file's indices were written for another.
std::optional<Index> foreign_batch_axis(const NodeReader& node) {
  return node.reading.batch.fixed || !node.symbol(1).from_shape ? node.changed_batch_axis() : std::nullopt;
}

// Says that each item of the result came from its own, which the tracker cannot tell from positions in a flat tensor.
ValueId with_items_apart(const NodeReader& node, ValueId result, Index batch_axis) {
  BatchTracker& batch = node.reading.batch;
  if (node.builder.shape(result)[batch_axis] != batch.size) return result;
  const bool fixed = std::exchange(batch.fixed, false);
  batch.follow(node.builder.graph());
  batch.fixed = fixed;
  batch.start_at(result, batch_axis);
  return result;
}

// A table without a batch, such as RoBERTa's token types, is repeated for each item.
ValueId gather_along_lines(const NodeReader& node) {
  const ValueId indices = indices_of(node);
  const Index axis = node.axis(0);
  const std::optional<Index> batch = node.changed_batch_axis(1);
  if (node.rank(1) != node.rank()) fail("its indices do not fit its input of {}", shape_text(node.shape()));
  if (const std::optional<Index> own = foreign_batch_axis(node); own && (own != batch || own == axis)) {
    fail("its indices fit only the file's own batch");
  }
  if (!batch || batch == axis) return gather_elements(node.builder, node.input(), axis, indices);
  Shape items(node.rank(), 1);
  items[*batch] = node.shape(1)[*batch];
  const ValueId x = broadcast(node.builder, node.input(), items);
  return with_items_apart(node, gather_elements(node.builder, x, axis, indices), *batch);
}

// Whether the tuples in the second input would index a batch that they were not written for.
bool indexes_foreign_batch(const NodeReader& node, Index batch_axes) {
  const std::optional<Index> batch = foreign_batch_axis(node);
  return batch && node.rank(1) > 0 && *batch >= batch_axes && *batch < batch_axes + node.shape(1).back();
}

// For a file of batch 1 whose constant tuples all start with item 0, as where Transformers picks from a mask.
ValueId gather_from_each_item(const NodeReader& node) {
  Builder& builder = node.builder;
  const Shape input = node.shape();
  const Index batch = node.reading.batch.size;
  Shape result = node.shape(1);
  if (node.reading.batch.declared != 1 || foreign_batch_axis(node) != 0 || input[0] != batch || result.size() < 2 ||
      result[0] != 1 || result.back() > node.rank() || !node.if_constant(1)) {
    fail("its indices fit only the file's own batch");
  }
  const auto rest = input.begin() + result.back();
  Shape sizes(input.begin(), rest);
  sizes[0] = 1;
  const Shape rows = row_numbers(node.literal(1).integers(), sizes);
  result[0] = batch;
  result.pop_back();
  result.insert(result.end(), rest, input.end());
  const ValueId items = builder.reshape(node.input(), {batch, element_count(sizes), -1});
  return builder.reshape(gather(builder, items, 1, rows, {std::ssize(rows)}), result);
}

ValueId gather_by_tuples(const NodeReader& node) {
  const ValueId indices = indices_of(node);
  const Index batch_axes = node.integer("batch_dims", 0);
  if (indexes_foreign_batch(node, batch_axes)) return gather_from_each_item(node);
  const std::optional<Index> batch = node.changed_batch_axis();
  const ValueId picked = gather_rows(node.builder, node.input(), indices, batch_axes);
  return batch && *batch < batch_axes ? with_items_apart(node, picked, *batch) : picked;
}

ValueId scatter_by_tuples(const NodeReader& node) {
  static const std::map<std::string, Scatter::Kind> kinds = {{"none", Scatter::replace},
                                                             {"add", Scatter::add},
                                                             {"mul", Scatter::multiply},
                                                             {"max", Scatter::max},
                                                             {"min", Scatter::min}};
  const std::string name = node.text("reduction", "none");
  if (!kinds.contains(name)) fail("its reduction '{}' is not supported", printable(name));
  if (indexes_foreign_batch(node, 0)) fail("its indices fit only the file's own batch");
  const Scatter::Kind kind = kinds.at(name);
  // Integers that are held in f32 would not wrap around.
  const auto operand_at = [&](std::size_t index) {
    return kind == Scatter::replace ? node.input(index) : node.reading.value(node.symbol(index));
  };
  const std::vector<ValueId> operands = of_one_type(node.builder, {operand_at(0), operand_at(2)});
  return scatter_rows(node.builder, operands[0], indices_of(node), operands[1], kind);
}

// Booleans that are true on a diagonal, and above or below it. The main diagonal is number 0.
ValueId triangle_mask(Reading& reading, Index rows, Index columns, Index diagonal, bool upper) {
  Symbol mask{generated(DataType::boolean, {rows, columns}, [=](Index i) {
    const Index above = i % columns - i / columns;
    return (upper ? above >= diagonal : above <= diagonal) ? 1 : 0;
  })};
  return reading.value(mask);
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

OperatorTable indexing_operators() {
  return {
      {"Gather", single(gather_axis)},
      {"GatherElements", single(gather_along_lines)},
      {"GatherND", single(gather_by_tuples)},
      {"ScatterND", single(scatter_by_tuples)},
      {"Slice", slices},
      {"Split", pieces},
      {"Trilu", single(triangle)},
  };
}

}  // namespace ridge::onnx_format
