#include "models/formats/caffe/conventions.h"

#include <algorithm>

#include "graphs/ir/decompositions.h"
#include "models/formats/common/pooling.h"
#include "support/error.h"

namespace ridge::caffe {

Index Batch::carried(Index size) const {
  if (size < 1 || size > kMaxElements) return size;
  return (size % declared == 0 ? size / declared : size) * actual;
}

Index Batch::inner_axis(Index axis, Index rank) const {
  axis = normal_axis(axis, rank);
  if (axis == 0 && actual > 1) fail("it works across the batch, which must then be 1");
  return axis;
}

ValueId reshape_axes(Builder& builder, ValueId x, Range axes, Shape sizes, const Batch& batch) {
  Shape shape = builder.shape(x);
  if (axes.begin < 0 || axes.size() < 0 || axes.end > std::ssize(shape)) {
    fail("its axes do not fit its input of {}", shape_text(shape));
  }
  if (axes.begin == 0 && axes.size() > 0 && !sizes.empty()) sizes[0] = batch.carried(sizes[0]);
  for (Index i = 0; i < std::ssize(sizes); ++i) {
    if (sizes[i] == 0) sizes[i] = shape[normal_axis(axes.begin + i, std::ssize(shape))];
  }
  shape.insert(shape.erase(shape.begin() + axes.begin, shape.begin() + axes.end), sizes.begin(), sizes.end());
  return builder.reshape(x, shape);
}

ValueId join_axes(Builder& builder, ValueId x, Range axes) { return reshape_axes(builder, x, axes, {-1}, {}); }

ValueId binary_at(Builder& builder, Binary::Kind kind, ValueId x, ValueId y, Index axis) {
  const Shape whole = builder.shape(x);
  Shape part = builder.shape(y);
  if (element_count(part) == 1) return builder.binary(kind, x, builder.reshape(y, {}));
  part.insert(part.begin(), normal_axis(axis, std::ssize(whole)), 1);
  part.resize(std::max(part.size(), whole.size()), 1);
  const ValueId result = builder.add(Binary{kind}, {x, builder.reshape(y, part)});
  if (builder.shape(result) != whole) fail("its inputs of {} and {} do not match", shape_text(whole), shape_text(part));
  return result;
}

std::vector<ValueId> split_axis(Builder& builder, ValueId x, Index axis, const Shape& sizes) {
  std::vector<ValueId> pieces;
  Index begin = 0;
  for (const Index size : sizes) {
    pieces.push_back(builder.add(Slice{axis, begin, size}, {x}));
    begin += size;
  }
  if (begin != builder.shape(x)[axis]) fail("its pieces do not cover its input of {}", shape_text(builder.shape(x)));
  return pieces;
}

Shape equal_parts(Index size, Index count) {
  if (count < 1 || size % count != 0) fail("{} does not divide into {} equal parts", size, count);
  Shape parts(count, size / count);
  return parts;
}

ValueId unit_length(Builder& builder, ValueId x, Range axes, float epsilon) {
  const ValueId squares = builder.add(Reduce{Reduce::sum, axes}, {power(builder, x, 2)});
  return builder.binary(Binary::divide, x, power(builder, builder.with_scalar(Binary::add, squares, epsilon), 0.5F));
}

Pool rounded_up(Pool pool, const ImageShape& input) {
  const bool is_padded = pool.window[0].pad_before > 0 || pool.window[1].pad_before > 0;
  for (const int axis : {0, 1}) {
    const Index size = axis == 0 ? input.height : input.width;
    const Slide padded =
        is_padded ? pool.window[axis].padded_to_ceiling(size) : padded_to_full_ceiling(pool.window[axis], size);
    pool.overhang[axis] = padded.pad_after - pool.window[axis].pad_after;
    pool.window[axis] = padded;
  }
  return pool;
}

Constant deconv_filters(const Constant& filters, Index groups) {
  const Shape& shape = filters.shape();
  return filters.reshaped({groups, shape[0] / groups, shape[1], shape[2] * shape[3]}).permuted({0, 2, 1, 3});
}

ImageShape image_shape(const Shape& shape) {
  if (shape.size() != 4) fail("it needs batch, channels, height and width, and its input is {}", shape_text(shape));
  return ImageShape(shape);
}

}  // namespace ridge::caffe
