#pragma once

#include "graphs/ir/builder.h"

// What formats have as one operator, and Ridge writes with its own. An axis may be negative, to count from the end.
// Whatever does not fit throws InputError.
namespace ridge {

Index normal_axis(Index axis, Index rank);

// Joins with a transposition just before it, and is only a reshape where no value moves.
ValueId transpose(Builder& builder, ValueId x, const Shape& order);

// Swaps the last two axes.
ValueId transpose_matrices(Builder& builder, ValueId x);

// As Python's x[begin:end:step] along one axis.
ValueId slice(Builder& builder, ValueId x, Index axis, Index begin, Index end, Index step = 1);

// As NumPy's take: the axis is replaced by those of `index_shape`. An index may be negative.
ValueId gather(Builder& builder, ValueId x, Index axis, Shape indices, const Shape& index_shape);

// An index that may count from the end, counted from the front.
Index position_within(Index index, Index size);
// Takes `indices` as tuples with an index for each of `sizes`, and gives the row-major number of each.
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

// As NumPy's matmul. A constant matrix on the right, a placeholder too, becomes the weights of a Gemm.
ValueId matmul(Builder& builder, ValueId x, ValueId y);

// softmax(scale q k') v for each head, on tensors of [batch, tokens, features].
ValueId attention(Builder& builder, ValueId query, ValueId key, ValueId value, Index heads, float scale);

// Without the scale and shift for each channel. Instance norm has a group for each channel.
ValueId group_norm(Builder& builder, ValueId x, Index groups, float epsilon);

ValueId power(Builder& builder, ValueId x, float exponent);
ValueId log_softmax(Builder& builder, ValueId x, Index axis);

// A truth is 1 or 0. Infinities may be chosen, and the NaN of a root, a logarithm or a quotient may be passed over.
ValueId select(Builder& builder, ValueId truth, ValueId if_true, ValueId if_false);

// The low bits of whole numbers, as a cast to the type of this range leaves them.
ValueId wrap_integers(Builder& builder, ValueId x, Range range);

// Holds x within what the quantisation can store, and records that. It is not rounded.
ValueId quantize(Builder& builder, ValueId x, const Quantization& quantization);

}  // namespace ridge
