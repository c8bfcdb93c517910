// Operations that slide a window: convolution, pooling and resampling.

#include <algorithm>
#include <array>

#include "graphs/ir/resampling.h"
#include "models/formats/nnef/call.h"
#include "support/error.h"

namespace ridge::nnef {
namespace {

using Slides = std::vector<Slide>;  // for the last axes of a tensor

// With the call's padding, which may be negative, or none where that is automatic.
Slides read_slides(const Call& call, const Shape& kernel) {
  const auto for_each_axis = [&](std::string_view name, Shape values, Index fallback) {
    if (values.empty()) values.resize(kernel.size(), fallback);
    if (values.size() != kernel.size()) fail("its {} has {} items, not {}", name, values.size(), kernel.size());
    return values;
  };
  const Shape stride = for_each_axis("stride", call.integers("stride"), 1);
  const Shape dilation = for_each_axis("dilation", call.integers("dilation"), 1);
  const std::array<Shape, 2> padding = call.pairs("padding");
  const Shape before = for_each_axis("padding", padding[0], 0);
  const Shape after = for_each_axis("padding", padding[1], 0);
  Slides slides;
  for (std::size_t i = 0; i < kernel.size(); ++i) {
    Slide{kernel[i], stride[i], dilation[i]}.check();
    slides.push_back({kernel[i], stride[i], dilation[i], before[i], after[i]});
  }
  return slides;
}

bool pads_automatically(const Call& call) { return call.term("padding").items().empty(); }

Slides padded_same(Slides slides, const Shape& input) {
  auto size = input.end() - std::ssize(slides);
  for (Slide& slide : slides) slide = slide.padded_same(*size++);
  return slides;
}

Slides slides_over(const Call& call, const Shape& kernel, const Shape& input) {
  const Slides slides = read_slides(call, kernel);
  return pads_automatically(call) ? padded_same(slides, input) : slides;
}

bool crops(const Slide& slide) { return std::min(slide.pad_before, slide.pad_after) < 0; }

// Makes the padding a layer of its own, and takes it out of the slides.
ValueId pad_first(Builder& builder, ValueId x, Slides& slides, PadMode mode) {
  const std::size_t rank = builder.shape(x).size();
  Shape before(rank - slides.size());
  Shape after = before;
  for (Slide& slide : slides) {
    before.push_back(std::exchange(slide.pad_before, 0));
    after.push_back(std::exchange(slide.pad_after, 0));
  }
  return pad(builder, x, before, after, mode);
}

// The sizes after batch and channels.
Shape spatial(const Shape& shape) {
  if (shape.size() < 3 || shape.size() > 5) fail("{} does not have one to three spatial axes", shape_text(shape));
  return {shape.begin() + 2, shape.end()};
}

// Over the height and the width. A signal of one axis runs as an image of one row.
Window as_window(const Slides& slides) { return {slides.size() > 1 ? slides.end()[-2] : Slide{}, slides.back()}; }

ValueId add_convolution(const Call& call, const Op& op, ValueId x, const Parameters& parameters) {
  Builder& builder = call.builder;
  const Shape input = builder.shape(x);
  if (input.size() > 3) return add_with_bias(call, op, x, parameters);
  return add_with_bias(call, op, builder.reshape(x, {input[0], input[1], 1, input[2]}), parameters, [&](ValueId y) {
    return builder.reshape(y, {input[0], builder.shape(y)[1], -1});
  });
}

[[noreturn]] void fail_filter(const Shape& filter, const Shape& input, Index groups) {
  fail("its filter of {} does not fit its input of {} with groups = {}", shape_text(filter), shape_text(input), groups);
}

ValueId conv(const Call& call) {
  ValueId x = call.tensor("input");
  const ValueId weights = call.tensor("filter");
  const Shape input = call.builder.shape(x);
  const Shape filter = call.builder.shape(weights);
  const Shape kernel = spatial(filter);
  Index groups = call.integer("groups");
  if (groups == 0 && input.size() > 1) groups = input[1];
  if (filter.size() != input.size() || filter[1] * groups != input[1]) fail_filter(filter, input, groups);
  Slides slides = slides_over(call, kernel, input);
  if (call.border() != PadMode::constant || std::ranges::any_of(slides, crops)) {
    x = pad_first(call.builder, x, slides, call.border());
  }
  const Conv plane{filter[0], as_window(slides), groups};
  const Op op = slides.size() == 3 ? Op(Conv3d{plane, slides[0]}) : Op(plane);
  return add_convolution(call, op, x, call.network.weights(weights, 0));
}

// Pads a transposed slide, and returns how many outputs follow those of its last window. An `output` size that the
// file gives (or 0) counts only through its remainder by the stride, so that the model can be resized.
Index settle_transposed(Slide& slide, bool automatic, Index output) {
  if (automatic) {
    const Index whole = output > 0 ? output : slide.stride;
    slide = slide.padded_same(whole);
    return slide.unused_positions(whole);
  }
  // Converters write output padding as negative padding.
  const Index added = std::max(-slide.pad_after, Index{0});
  slide.pad_after += added;
  slide.check();
  return added + (output > 0 ? slide.unused_positions(output - added) : 0);
}

ValueId transposed(const Call& call, ValueId x, ValueId weights, Index groups) {
  const Shape input = call.builder.shape(x);
  const Shape filter = call.builder.shape(weights);
  const Shape wanted = call.integers("output_shape");
  Slides slides = read_slides(call, spatial(filter));
  check_shape(wanted);
  if (!wanted.empty() && wanted.size() != filter.size()) fail("its output_shape does not match its filter");
  if (groups == 0) groups = wanted.empty() ? filter[0] : wanted[1];
  if (filter.size() != input.size() || filter[0] != input[1] || groups < 1 || input[1] % groups != 0) {
    fail_filter(filter, input, groups);
  }
  if (call.border() != PadMode::constant) fail("its border '{}' is not supported", call.text("border"));
  std::array<Index, 3> extra = {};
  for (std::size_t i = 0; i < slides.size(); ++i) {
    extra[3 - slides.size() + i] =
        settle_transposed(slides[i], pads_automatically(call), wanted.empty() ? 0 : wanted[2 + i]);
  }
  const Deconv deconv{filter[1] * groups, as_window(slides), groups, {extra[1], extra[2]}};

  // The file has the input channels first, so that groups may leave no axis for the output channels.
  std::optional<Index> output_axis;
  if (filter[1] == deconv.channels) output_axis = 1;
  if (filter[0] == groups && filter[1] == 1) output_axis = 0;
  Parameters parameters = call.network.weights(weights, output_axis);
  const Shape grouped = {groups, filter[0] / groups, filter[1], element_count(spatial(filter))};
  parameters.weights = parameters.weights.value().reshaped(grouped).permuted({0, 2, 1, 3});
  const Op op = slides.size() == 3 ? Op(Deconv3d{deconv, slides[0], extra[0]}) : Op(deconv);
  const ValueId y = add_convolution(call, op, x, parameters);
  const Shape output = call.builder.shape(y);
  if (!wanted.empty() && !call.network.resized &&
      !std::equal(wanted.begin() + 1, wanted.end(), output.begin() + 1, output.end())) {
    fail("its output_shape of {} does not fit its input of {}", shape_text(wanted), shape_text(input));
  }
  return y;
}

ValueId deconv(const Call& call) {
  return transposed(call, call.tensor("input"), call.tensor("filter"), call.integer("groups"));
}

// Maxima and averages can be taken one axis at a time, so a window may run along any.
ValueId pool_along(Builder& builder, ValueId x, const Slides& slides, Pool::Kind kind, bool count_padding) {
  if ((slides.size() == 4 || slides.size() == 5) && slides[0] == Slide{} && slides[1] == Slide{}) {
    const Pool plane{kind, as_window(slides), count_padding};
    return builder.add(slides.size() == 5 ? Op(Pool3d{plane, slides[2]}) : Op(plane), {x});
  }
  for (std::size_t axis = 0; axis < slides.size(); ++axis) {
    if (slides[axis] == Slide{}) continue;
    Shape shape = builder.shape(x);
    x = builder.reshape(x, {1, element_count(std::span(shape).first(axis)), shape[axis], -1});
    x = builder.add(Pool{kind, {slides[axis], Slide{}}, count_padding}, {x});
    shape[axis] = builder.shape(x)[2];
    x = builder.reshape(x, shape);
  }
  return x;
}

Shape window_size(const Call& call, const Shape& input) {
  Shape size = call.integers("size");
  if (size.size() != input.size()) fail("its size does not match its input of {}", shape_text(input));
  check_shape(size);
  return size;
}

ValueId pool(const Call& call, Pool::Kind kind, bool sums) {
  ValueId x = call.tensor("input");
  const Shape input = call.builder.shape(x);
  const Shape size = window_size(call, input);
  Slides slides = slides_over(call, size, input);
  const bool counts_border = sums || call.text("border") != "ignore";
  const auto is_unusual = [](const Slide& slide) {
    return crops(slide) || std::max(slide.pad_before, slide.pad_after) >= slide.span();
  };
  // A Pool can only skip the border, or count zeros in an average.
  if (call.border() != PadMode::constant ||
      (counts_border && (kind == Pool::max || std::ranges::any_of(slides, is_unusual)))) {
    x = pad_first(call.builder, x, slides, call.border());
  }
  x = pool_along(call.builder, x, slides, kind, counts_border && kind == Pool::average);
  const Index taps = element_count(size);
  return sums && taps > 1 ? call.builder.with_scalar(Binary::multiply, x, static_cast<float>(taps)) : x;
}

ValueId max_pool(const Call& call) { return pool(call, Pool::max, false); }
ValueId box(const Call& call) { return pool(call, Pool::average, !call.logical("normalize")); }

ValueId local_response_normalization(const Call& call) {
  Builder& builder = call.builder;
  const ValueId x = call.tensor("input");
  const Shape size = window_size(call, builder.shape(x));
  const Lrn lrn{element_count(size), call.scalar("alpha"), call.scalar("beta"), call.scalar("bias")};
  if (size.size() == 4 && size[1] == lrn.size && lrn.size % 2 == 1) return builder.add(lrn, {x});
  Slides slides(size.size());
  std::ranges::transform(size, slides.begin(), [](Index kernel) { return Slide{kernel}; });
  ValueId y = pool_along(builder, power(builder, x, 2), padded_same(slides, builder.shape(x)), Pool::average, true);
  y = builder.with_scalar(Binary::add, builder.with_scalar(Binary::multiply, y, lrn.alpha), lrn.bias);
  return builder.binary(Binary::multiply, x, power(builder, y, -lrn.beta));
}

// Output i of each spatial axis lies at input i / factor.
std::vector<Resize::Axis> enlarged_axes(const Call& call, const Shape& input) {
  Shape factors = call.integers("factor");
  factors.insert(factors.begin(), 2, 1);
  if (factors.size() != input.size()) fail("its factor does not match its input of {}", shape_text(input));
  check_shape(factors);
  std::vector<Resize::Axis> axes;
  for (std::size_t i = 0; i < input.size(); ++i) {
    axes.push_back({input[i] * factors[i], 1 / static_cast<double>(factors[i])});
  }
  return axes;
}

ValueId nearest_upsample(const Call& call) {
  const ValueId x = call.tensor("input");
  return resample(call.builder, x, enlarged_axes(call, call.builder.shape(x)), {Filter::nearest});
}

ValueId multilinear_upsample(const Call& call) {
  const ValueId x = call.tensor("input");
  const Shape input = call.builder.shape(x);
  const std::string method = call.text("method");
  if (method != "symmetric" && method != "asymmetric" && method != "aligned") fail("'{}' is not a method", method);
  // Resampling repeats the edge. Any other border is a margin of one position, added first.
  const bool needs_margin = method != "aligned" && call.border() != PadMode::edge && call.text("border") != "ignore";
  std::vector<Resize::Axis> axes = enlarged_axes(call, input);
  Shape margin(input.size());
  for (std::size_t i = 2; i < input.size(); ++i) {
    if (method == "symmetric") axes[i] = Resize::half_pixel(input[i], axes[i].size);
    if (method == "aligned") axes[i] = Resize::align_corners(input[i], axes[i].size);
    margin[i] = needs_margin ? 1 : 0;
    axes[i].offset += static_cast<double>(margin[i]);
  }
  return resample(call.builder, pad(call.builder, x, margin, margin, call.border()), axes, {Filter::linear});
}

// A depthwise transposed convolution whose weights are all the same.
ValueId debox(const Call& call) {
  const ValueId x = call.tensor("input");
  const Shape input = call.builder.shape(x);
  Shape filter = window_size(call, input);
  const Slides slides = read_slides(call, filter);
  const auto taps = static_cast<float>(element_count(spatial(filter)));
  if (slides[0] != Slide{} || slides[1] != Slide{}) fail("a window across batch or channels is not supported");
  const bool averages = call.logical("normalize");
  if (averages && call.text("border") == "ignore") fail("normalize with the border 'ignore' is not supported");
  Call spread{call.network, call.arguments};
  spread.arguments["bias"] = 0.0;
  for (const char* name : {"padding", "stride", "dilation"}) {
    const std::vector<Term>& items = call.term(name).items();
    if (!items.empty()) spread.arguments[name] = Term(std::vector(items.begin() + 2, items.end()));
  }
  filter[0] = input[1];
  return transposed(spread, x, call.builder.constant(Constant::filled(filter, averages ? 1 / taps : 1)), input[1]);
}

}  // namespace

Primitives window_primitives() {
  return {{"box", single(box)},
          {"conv", single(conv)},
          {"debox", single(debox)},
          {"deconv", single(deconv)},
          {"local_response_normalization", single(local_response_normalization)},
          {"max_pool", single(max_pool)},
          {"multilinear_upsample", single(multilinear_upsample)},
          {"nearest_upsample", single(nearest_upsample)}};
}

}  // namespace ridge::nnef
