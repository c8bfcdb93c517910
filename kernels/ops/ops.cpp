#include "kernels/ops/ops.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "support/error.h"

namespace ridge {
namespace {

const Shape& only_input(Shapes inputs) {
  if (inputs.size() != 1) fail("it takes one input, not {}", inputs.size());
  return inputs[0];
}

ImageShape only_image(Shapes inputs) {
  const Shape& input = only_input(inputs);
  if (input.size() != 4) fail("it needs batch, channels, height and width, and its input is {}", shape_text(input));
  return ImageShape(input);
}

void check_axis(Index axis, const Shape& shape) {
  if (axis < 0 || axis >= std::ssize(shape)) fail("its input of {} has no axis {}", shape_text(shape), axis);
}

void check_groups(Index groups, Index channels) {
  if (groups < 1 || channels % groups != 0) fail("{} channels do not divide into {} groups", channels, groups);
}

}  // namespace

Shape Conv::output_shape(Shapes inputs) const {
  const ImageShape input = only_image(inputs);
  check_groups(groups, input.channels);
  check_groups(groups, channels);
  return {input.batch, channels, window[0].output_size(input.height), window[1].output_size(input.width)};
}

std::string Conv::attributes() const {
  return window_text(window) + (groups > 1 ? fmt::format(" groups={}", groups) : "");
}

Shape Conv::weight_shape(const Shape& input) const {
  return {channels, input[1] / groups, window[0].kernel, window[1].kernel};
}

Shape Deconv::output_shape(Shapes inputs) const {
  const ImageShape input = only_image(inputs);
  check_groups(groups, input.channels);
  check_groups(groups, channels);
  Shape output = {input.batch, channels};
  for (const int axis : {0, 1}) {
    const Slide& slide = window[axis];
    slide.check();
    if (!Range{0, kMaxElements}.contains(extra[axis])) fail("its output padding is negative or too large");
    output.push_back(slide.source(inputs[0][2 + axis] - 1) + slide.span() - slide.pad_after + extra[axis]);
  }
  return output;
}

std::string Deconv::attributes() const {
  const std::string text = Conv{channels, window, groups}.attributes();
  return extra[0] + extra[1] > 0 ? fmt::format("{} extra={}", text, fmt::join(extra, "x")) : text;
}

Shape Gemm::output_shape(Shapes inputs) const {
  Shape output = only_input(inputs);
  if (output.empty()) fail("its input is a scalar");
  output.back() = columns;
  return output;
}

std::string Gemm::attributes() const { return fmt::format("columns={}", columns); }

Shape MatMul::output_shape(Shapes inputs) const {
  if (inputs.size() != 2) fail("a matmul takes two inputs, not {}", inputs.size());
  const Shape& left = inputs[0];
  const Shape& right = inputs[1];
  if (left.size() < 2 || left.size() != right.size() || left.back() != right[right.size() - 2] ||
      !std::equal(left.begin(), left.end() - 2, right.begin())) {
    fail("its inputs of {} and {} cannot be multiplied", shape_text(left), shape_text(right));
  }
  Shape output = left;
  output.back() = right.back();
  return output;
}

Shape Pool::output_shape(Shapes inputs) const {
  const ImageShape input = only_image(inputs);
  Shape output = {input.batch, input.channels, window[0].output_size(input.height), window[1].output_size(input.width)};
  for (const int axis : {0, 1}) {
    // Windows between the ends touch the input too, unless dilation lets one straddle it.
    const Index size = inputs[0][2 + axis];
    const Index last = output[2 + axis] - 1;
    for (Index position = 0; position <= last;
         position += window[axis].dilation > size ? 1 : std::max(last, Index{1})) {
      if (window[axis].taps_within(position, {0, size}).size() == 0) fail("a window lies wholly in padding");
    }
  }
  return output;
}

std::string Pool::attributes() const {
  std::string text = fmt::format("{} {}", kind == max ? "max" : "average", window_text(window));
  if (kind == average && count_padding) text += fmt::format(" count_padding overhang={}", fmt::join(overhang, "x"));
  return text;
}

bool Pool::divides_by_padding(const Shape& input) const {
  if (kind == max) return false;
  for (const int axis : {0, 1}) {
    const Index size = input[2 + axis];
    for (const Index position : {Index{0}, window[axis].output_size(size) - 1}) {
      if (divisor(axis, position, size) != window[axis].taps_within(position, {0, size}).size()) return true;
    }
  }
  return false;
}

bool Pool::is_global(const Shape& input) const {
  const auto covers = [](const Slide& slide, Index size) { return slide == Slide{size, slide.stride}; };
  return covers(window[0], input[2]) && covers(window[1], input[3]);
}

Shape Activation::output_shape(Shapes inputs) const {
  if (std::isnan(a) || std::isnan(b) || (kind == clamp && a > b)) fail("'{}' is not an activation", attributes());
  return only_input(inputs);
}

std::string Activation::attributes() const {
  constexpr std::array kFormats = {
      "none",  "clamp({},{})", "leaky({})", "hard_sigmoid({},{})", "hard_swish({},{})", "sigmoid",
      "swish", "tanh",         "exp"};
  return *this == relu() ? "relu" : fmt::format(fmt::runtime(kFormats.at(kind)), a, b);
}

Shape Unary::output_shape(Shapes inputs) const {
  if (!std::isfinite(a)) fail("'{}' is not a function", attributes());
  return only_input(inputs);
}

std::string Unary::attributes() const {
  constexpr std::array kFormats = {"abs",  "sqrt",      "reciprocal", "power({})", "log",  "erf",
                                   "gelu", "gelu_tanh", "elu({})",    "softplus",  "mish", "floor",
                                   "ceil", "round",     "sign",       "sin",       "cos"};
  return fmt::format(fmt::runtime(kFormats.at(kind)), a);
}

Shape Binary::output_shape(Shapes inputs) const {
  if (inputs.size() != 2) fail("{} takes two inputs, not {}", attributes(), inputs.size());
  const auto fits = [](Index left, Index right) { return left == right || left == 1 || right == 1; };
  if (!std::ranges::equal(inputs[0], inputs[1], fits)) {
    fail("its inputs of {} and {} do not match", shape_text(inputs[0]), shape_text(inputs[1]));
  }
  Shape output = inputs[0];
  for (std::size_t axis = 0; axis < output.size(); ++axis) output[axis] = std::max(output[axis], inputs[1][axis]);
  return output;
}

std::string Binary::attributes() const {
  constexpr std::array kNames = {"add", "subtract", "multiply", "divide", "max", "min", "prelu"};
  return kNames.at(kind);
}

Shape Lrn::output_shape(Shapes inputs) const {
  constexpr Index kMaxSize = 4095;
  only_image(inputs);
  if (size < 1 || size > kMaxSize || size % 2 == 0) fail("its size of {} is not odd and under {}", size, kMaxSize + 1);
  return inputs[0];
}

std::string Lrn::attributes() const { return fmt::format("size={} alpha={} beta={} bias={}", size, alpha, beta, bias); }

Shape Softmax::output_shape(Shapes inputs) const {
  check_axis(axis, only_input(inputs));
  return inputs[0];
}

std::string Softmax::attributes() const { return fmt::format("axis={}", axis); }

Shape Reduce::output_shape(Shapes inputs) const {
  Shape output = only_input(inputs);
  check_axis(axes.begin, output);
  check_axis(axes.end - 1, output);
  if (axes.size() < 1) fail("it reduces no axis");
  std::fill(output.begin() + axes.begin, output.begin() + axes.end, 1);
  return output;
}

std::string Reduce::attributes() const {
  constexpr std::array kNames = {"sum", "mean", "max", "min", "product"};
  return fmt::format("{} axes={}..{}", kNames.at(kind), axes.begin, axes.end - 1);
}

Shape Normalize::output_shape(Shapes inputs) const {
  check_axis(axis, only_input(inputs));
  if (!std::isfinite(epsilon) || epsilon < 0) fail("its epsilon is {}", epsilon);
  return inputs[0];
}

std::string Normalize::attributes() const { return fmt::format("axis={} epsilon={}", axis, epsilon); }

Shape DepthToSpace::output_shape(Shapes inputs) const {
  const ImageShape input = only_image(inputs);
  check_groups(block[0], input.channels);
  check_groups(block[1], input.channels / block[0]);
  return {input.batch, input.channels / block[0] / block[1], input.height * block[0], input.width * block[1]};
}

std::string DepthToSpace::attributes() const { return fmt::format("block={}", fmt::join(block, "x")); }

Shape Shuffle::output_shape(Shapes inputs) const {
  check_groups(groups, only_image(inputs).channels);
  return inputs[0];
}

std::string Shuffle::attributes() const { return fmt::format("groups={}", groups); }

Shape Resize::output_shape(Shapes inputs) const {
  const ImageShape input = only_image(inputs);
  for (const Axis& axis : axes) {
    if (!std::isfinite(axis.step + axis.offset)) fail("its scale is not a positive number");
  }
  return {input.batch, input.channels, axes[0].size, axes[1].size};
}

std::string Resize::attributes() const {
  return fmt::format("{} step={}x{} offset={}x{}", kind == nearest ? "nearest" : "linear", axes[0].step, axes[1].step,
                     axes[0].offset, axes[1].offset);
}

double Resize::source(int axis, Index output, Index input_size) const {
  constexpr double kRoundingSlack = 1e-9;  // 49 * (1 / 49.0) is just under 1
  const double exact = static_cast<double>(output) * axes[axis].step + axes[axis].offset;
  const double position = kind == nearest ? std::floor(exact + kRoundingSlack) : exact;
  return std::clamp(position, 0.0, static_cast<double>(input_size - 1));
}

Index Resize::scaled_size(Index size, float factor) {
  const float scaled = static_cast<float>(size) * factor;
  if (std::isnan(scaled) || scaled < 1 || scaled > kMaxElements) fail("{} pixels cannot be scaled by {}", size, factor);
  return static_cast<Index>(scaled);
}

Resize::Axis Resize::half_pixel(Index from, Index to) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  return {to, step, (step - 1) / 2};
}

Resize::Axis Resize::align_corners(Index from, Index to) {
  return {to, to > 1 ? static_cast<double>(from - 1) / static_cast<double>(to - 1) : 0};
}

Shape Concat::output_shape(Shapes inputs) const {
  if (inputs.empty()) fail("it has no input");
  check_axis(axis, inputs[0]);
  Shape output = inputs[0];
  for (const Shape& input : inputs.subspan(1)) {
    Shape expected = inputs[0];
    if (input.size() == expected.size()) expected[axis] = input[axis];
    if (input != expected) fail("its inputs of {} and {} do not match", shape_text(inputs[0]), shape_text(input));
    output[axis] += input[axis];
  }
  return output;
}

std::string Concat::attributes() const { return fmt::format("axis={}", axis); }

Shape Slice::output_shape(Shapes inputs) const {
  Shape output = only_input(inputs);
  check_axis(axis, output);
  const Range all{0, output[axis]};
  if (count < 1 || count > all.end || std::abs(step) > kMaxElements || !all.contains(begin) ||
      !all.contains(begin + (count - 1) * step)) {
    fail("the slice {} does not fit its input of {}", attributes(), shape_text(output));
  }
  output[axis] = count;
  return output;
}

std::string Slice::attributes() const {
  return fmt::format("axis={} begin={} count={} step={}", axis, begin, count, step);
}

Shape Gather::output_shape(Shapes inputs) const {
  Shape output = only_input(inputs);
  check_axis(axis, output);
  for (const Index index : indices) {
    if (index < 0 || index >= output[axis])
      fail("its input of {} has no position {} on axis {}", shape_text(output), index, axis);
  }
  output[axis] = std::ssize(indices);
  return output;
}

std::string Gather::attributes() const {
  std::string text = fmt::format("axis={}", axis);
  for (const Slice& run : runs()) text += fmt::format(" {}{:+}x{}", run.begin, run.step, run.count);
  return text;
}

std::vector<Slice> Gather::runs() const {
  std::vector<Slice> found;
  for (const Index index : indices) {
    if (!found.empty() && found.back().count == 1) found.back().step = index - found.back().begin;
    if (!found.empty() && index == found.back().begin + found.back().count * found.back().step) {
      ++found.back().count;
    } else {
      found.push_back({axis, index});
    }
  }
  return found;
}

Shape Pad::output_shape(Shapes inputs) const {
  Shape output = only_input(inputs);
  if (before.size() != output.size() || after.size() != output.size()) {
    fail("its padding does not match its input of {}", shape_text(output));
  }
  for (std::size_t axis = 0; axis < output.size(); ++axis) {
    const Range allowed{0, kMaxElements};
    if (!allowed.contains(before[axis]) || !allowed.contains(after[axis])) fail("its padding is negative or too large");
    output[axis] += before[axis] + after[axis];
  }
  return output;
}

std::string Pad::attributes() const {
  return fmt::format("before={} after={} value={}", fmt::join(before, ","), fmt::join(after, ","), value);
}

Shape Transpose::output_shape(Shapes inputs) const {
  const Shape& input = only_input(inputs);
  Shape output(input.size());
  std::iota(output.begin(), output.end(), 0);
  if (!std::is_permutation(order.begin(), order.end(), output.begin(), output.end())) {
    fail("{} does not fit its input of {}", attributes(), shape_text(input));
  }
  std::ranges::transform(order, output.begin(), [&](Index axis) { return input[axis]; });
  return output;
}

std::string Transpose::attributes() const { return fmt::format("order={}", fmt::join(order, ",")); }

Shape Reshape::output_shape(Shapes inputs) const {
  check_shape(shape);
  if (element_count(only_input(inputs)) != element_count(shape)) {
    fail("{} cannot be reshaped to {}", shape_text(inputs[0]), shape_text(shape));
  }
  return shape;
}

std::string Reshape::attributes() const { return shape_text(shape); }

Shape Convert::output_shape(Shapes inputs) const {
  if (from != to) only_image(inputs);
  return only_input(inputs);
}

std::string Convert::attributes() const { return fmt::format("{} to {}", layout_name(from), layout_name(to)); }

std::string_view op_name(const Op& op) {
  return std::visit([]<class Operator>(const Operator&) { return Operator::kName; }, op);
}

std::string op_attributes(const Op& op) {
  return std::visit([](const auto& chosen) { return chosen.attributes(); }, op);
}

Shape output_shape(const Op& op, Shapes inputs) {
  Shape output = std::visit([&](const auto& chosen) { return chosen.output_shape(inputs); }, op);
  check_shape(output);
  check_shape(weight_shape(op, inputs[0]));
  return output;
}

Shape weight_shape(const Op& op, const Shape& input) {
  if (const auto* conv = std::get_if<Conv>(&op)) return conv->weight_shape(input);
  if (const auto* deconv = std::get_if<Deconv>(&op)) return deconv->weight_shape(input);
  if (const auto* gemm = std::get_if<Gemm>(&op)) return gemm->weight_shape(input);
  return {};
}

}  // namespace ridge
