#include "kernels/ops/movement/terms.h"

#include <utility>

#include "kernels/ops/movement/concat.h"
#include "kernels/ops/movement/gather.h"
#include "kernels/ops/movement/pad.h"
#include "kernels/ops/movement/reshape.h"
#include "kernels/ops/movement/slice.h"
#include "kernels/ops/movement/transpose.h"

namespace ridge {

Term reshape(const Term& x, const Shape& shape) {
  const Reshape op = Reshape::inferred(shape, x.shape());
  return op.shape == x.shape() ? x : x.apply(op);
}

Term reshape_around(const Term& x, const Shape& whole, Range middle, Shape sizes) {
  const Index batch = middle.begin > 0 ? whole[0] : 1;
  sizes.insert(sizes.begin(), {batch, element_count(std::span(whole).first(middle.begin)) / batch});
  sizes.push_back(element_count(std::span(whole).subspan(middle.end)));
  return reshape(x, sizes);
}

Term with_rank(const Term& x, Index rank) {
  Shape shape = x.shape();
  shape.insert(shape.begin(), rank - x.rank(), 1);
  return reshape(x, shape);
}

Term transpose(const Term& x, const Shape& order) { return x.apply(Transpose{order}); }

Term slice(const Term& x, Index axis, Range positions) {
  return positions.size() == x.shape()[axis] ? x : x.apply(Slice{axis, positions.begin, positions.size()});
}

Term gather(const Term& x, Index axis, const Shape& indices) {
  return x.apply(Gather{axis}, x.constant(Constant::indices(indices)));
}

Term concatenate(Terms pieces, Index axis) {
  return pieces.size() == 1 ? pieces[0] : pieces[0].apply(Concat{axis}, std::span(pieces).subspan(1));
}

Term take_padding(const Term& x, Window& window, float value) {
  const Shape before = {0, 0, std::exchange(window[0].pad_before, 0), std::exchange(window[1].pad_before, 0)};
  const Shape after = {0, 0, std::exchange(window[0].pad_after, 0), std::exchange(window[1].pad_after, 0)};
  return x.apply(Pad{before, after, value});
}

}  // namespace ridge
