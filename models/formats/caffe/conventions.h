#pragma once

#include "graphs/ir/builder.h"

// What Caffe and Caffe2 do alike. Invalid shapes or attributes throw InputError.
namespace ridge::caffe {

// The batch that a file was written for, and the one that runs.
struct Batch {
  Index declared = 1;
  Index actual = 1;

  // Rescales a first dimension that the file gives as a constant, from the declared batch to the actual one.
  Index carried(Index size) const;
  // Counts from the end if negative. Refuses the first axis where working along it would mix the items.
  Index inner_axis(Index axis, Index rank) const;
};

// Replaces `axes` of x with `sizes`, where 0 keeps a size and -1 takes what is left.
ValueId reshape_axes(Builder& builder, ValueId x, Range axes, Shape sizes, const Batch& batch);
// Joins `axes` into one.
ValueId join_axes(Builder& builder, ValueId x, Range axes);

// A binary operator with Caffe's broadcasting: the first axis of y lines up with `axis` of x.
ValueId binary_at(Builder& builder, Binary::Kind kind, ValueId x, ValueId y, Index axis);

// Pieces of these sizes, which must cover the axis.
std::vector<ValueId> split_axis(Builder& builder, ValueId x, Index axis, const Shape& sizes);
Shape equal_parts(Index size, Index count);

// x / sqrt(epsilon + the sum of its squares over `axes`)
ValueId unit_length(Builder& builder, ValueId x, Range axes, float epsilon);

// Ceil mode: a last, partial window counts. If there is no padding, so does one that lies wholly past the input.
Pool rounded_up(Pool pool, const ImageShape& input);

// Filters of [inputs, outputs / groups, height, width], as a Deconv takes them.
Constant deconv_filters(const Constant& filters, Index groups);

ImageShape image_shape(const Shape& shape);

}  // namespace ridge::caffe
