#pragma once

#include "graphs/ir/builder.h"

// Operators of the file formats, each expressed in Ridge's own operators. An axis may be negative, to
// count from the end. Invalid shapes or attributes throw InputError.
namespace ridge {

Index normal_axis(Index axis, Index rank);

// Merges with a transposition just before it, and becomes a reshape if no element moves.
ValueId transpose(Builder& builder, ValueId x, const Shape& order);

// Swaps the last two axes.
ValueId transpose_matrices(Builder& builder, ValueId x);

// As Python's x[begin:end:step] along one axis.
ValueId slice(Builder& builder, ValueId x, Index axis, Index begin, Index end, Index step = 1);

// As NumPy's take: the axis is replaced by those of `index_shape`. An index may be negative.
ValueId gather(Builder& builder, ValueId x, Index axis, Shape indices, const Shape& index_shape);
// The same for indices of any integer type, which the network may compute.
ValueId gather_at(Builder& builder, ValueId x, Index axis, ValueId indices);

// In the next three too, the network may compute the indices. One that is negative counts from the end of its axis, and
// one outside it throws InputError, when the network runs if need be.

// As NumPy's take_along_axis: the result has the shape of the indices, each of which chooses from its own line of x.
ValueId gather_elements(Builder& builder, ValueId x, Index axis, ValueId indices);
// The last axis of the indices holds tuples, which index as many axes of x. Those come after the first `batch_axes`,
// which x and the indices share.
ValueId gather_rows(Builder& builder, ValueId x, ValueId indices, Index batch_axes = 0);
// x with updates at such tuples, which are applied in order. They have the shape that gather_rows would give.
ValueId scatter_rows(Builder& builder, ValueId x, ValueId indices, ValueId updates, Scatter::Kind kind);

// Takes `indices` as tuples with an index for each of `sizes`, and gives the flat, row-major index of each.
Shape row_numbers(const Shape& indices, std::span<const Index> sizes);

// Of "abcd", by two on the left: reflect gives "cb", symmetric "ba", edge "aa", and wrap "cd".
enum class PadMode { constant, reflect, symmetric, edge, wrap };

// Negative padding crops.
ValueId pad(Builder& builder, ValueId x, Shape before, Shape after, PadMode mode = PadMode::constant, float value = 0);

ValueId tile(Builder& builder, ValueId x, const Shape& repeats);
// With NumPy's rule, in both directions: a 1 in `shape` keeps the size of x.
ValueId broadcast(Builder& builder, ValueId x, Shape shape);

// Pixel shuffle and its inverse. The deep tensor's channels are [block, block, channels] if `blocks_first`, as in
// TensorFlow, and otherwise [channels, block, block], as in PyTorch.
ValueId depth_to_space(Builder& builder, ValueId x, Index block, bool blocks_first);
ValueId space_to_depth(Builder& builder, ValueId x, Index block, bool blocks_first);

// Over any axes, in any order. No axes leave x as it is.
ValueId reduce(Builder& builder, Reduce::Kind kind, ValueId x, const Shape& axes, bool keep_axes);

// As NumPy's matmul, exactly for integers. Otherwise a constant matrix on the right, a placeholder too, becomes the
// weights of a Gemm.
ValueId matmul(Builder& builder, ValueId x, ValueId y);

// Without a scale and a shift. Instance norm has a group for each channel.
ValueId group_norm(Builder& builder, ValueId x, Index groups, float epsilon);

// Normalises from `axis` on, with a scale and any shift that are broadcast as NumPy does.
ValueId layer_norm(Builder& builder, ValueId x, Index axis, float epsilon, ValueId scale, std::optional<ValueId> shift);

ValueId power(Builder& builder, ValueId x, float exponent);
ValueId log_softmax(Builder& builder, ValueId x, Index axis);

// A Where that aligns ranks. A condition that is not boolean is true where it is not 0.
ValueId select(Builder& builder, ValueId condition, ValueId if_true, ValueId if_false);

// The position of the largest or the smallest value along an axis, which keeps a size of 1. Of equal values it is the
// first.
ValueId arg_extreme(Builder& builder, ValueId x, Index axis, bool largest);

// Clamps x to the range of the quantisation, and attaches the quantisation to the result. Values are not rounded.
ValueId quantize(Builder& builder, ValueId x, const Quantization& quantization);

}  // namespace ridge
