#pragma once

#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "kernels/types/layout.h"
#include "kernels/types/window.h"

// The operators: one vocabulary for graphs and kernels. Each has one meaning, on channels-first shapes.
//
// `output_shape` is the shape rule, and throws InputError where the inputs do not fit. `attributes` is the text form;
// it leaves out nothing that changes the result, since cached reference outputs are keyed by it.
namespace ridge {

using Shapes = std::span<const Shape>;

// Weights are [channels, input channels / groups, kernel height, kernel width].
struct Conv {
  static constexpr std::string_view kName = "conv";
  Index channels = 1;
  Window window;
  Index groups = 1;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  Shape weight_shape(const Shape& input) const;
  bool is_depthwise(const Shape& input) const { return groups == input[1] && groups == channels; }
};

// A transposed convolution: input i adds to the outputs at window.source(i, tap), so its padding is cut from the
// output. Weights are laid out as a Conv's. A pass rewrites it with a Conv, so only reference has a kernel for it.
struct Deconv {
  static constexpr std::string_view kName = "deconv";
  Index channels = 1;
  Window window;
  Index groups = 1;
  std::array<Index, 2> extra = {};  // more outputs at the end of each axis

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  Shape weight_shape(const Shape& input) const { return Conv{channels, window, groups}.weight_shape(input); }
};

// [..., k] times weights of [columns, k], transposed, gives [..., columns].
struct Gemm {
  static constexpr std::string_view kName = "gemm";
  Index columns = 1;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  Shape weight_shape(const Shape& input) const { return {columns, input.back()}; }
};

// [..., m, k] times [..., k, n], where both are inputs and their leading axes are the same.
struct MatMul {
  static constexpr std::string_view kName = "matmul";

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const { return "batched"; }
};

// Global pooling is a window as large as the input.
struct Pool {
  static constexpr std::string_view kName = "pool";
  enum Kind { max, average };
  Kind kind = max;
  Window window;
  bool count_padding = false;          // whether an average divides by the padding too
  std::array<Index, 2> overhang = {};  // the end of `pad_after` that is never counted, as ceil mode adds

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  // The input positions along one axis whose taps an average divides by.
  Range counted_positions(int axis, Index input_size) const {
    const Slide& slide = window[axis];
    return count_padding ? Range{-slide.pad_before, input_size + slide.pad_after - overhang[axis]}
                         : Range{0, input_size};
  }
  // The factor of an average's divisor that comes from one axis.
  Index divisor(int axis, Index output, Index input_size) const {
    return window[axis].taps_within(output, counted_positions(axis, input_size)).size();
  }
  // Whether any average really divides by padding.
  bool divides_by_padding(const Shape& input) const;
  bool is_global(const Shape& input) const;
};

struct Activation {
  static constexpr std::string_view kName = "activation";
  enum Kind {
    none,
    clamp,         // to [a, b]
    leaky,         // a x where x < 0
    hard_sigmoid,  // a x + b, clamped to [0, 1]
    hard_swish,    // x hard_sigmoid(x)
    sigmoid,
    swish,  // x sigmoid(x)
    tanh,
    exp,
  };
  Kind kind = none;
  float a = 0;
  float b = 0;

  static constexpr float kUnbounded = std::numeric_limits<float>::infinity();
  static constexpr Activation relu() { return {clamp, 0, kUnbounded}; }
  bool operator==(const Activation&) const = default;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
};

// A function of each element that is too rare or too long for an epilogue.
struct Unary {
  static constexpr std::string_view kName = "unary";
  enum Kind {
    abs,
    sqrt,
    reciprocal,
    power,  // x ^ a
    log,
    erf,
    gelu,       // x Phi(x)
    gelu_tanh,  // the same, by the usual approximation
    elu,        // a (e^x - 1) where x < 0
    softplus,
    mish,  // x tanh(softplus(x))
    floor,
    ceil,
    round,  // to nearest, ties to even
    sign,
    sin,
    cos,
  };
  Kind kind = abs;
  float a = 0;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
};

// Two inputs of one rank; an axis of size 1 is broadcast.
struct Binary {
  static constexpr std::string_view kName = "binary";
  enum Kind { add, subtract, multiply, divide, max, min, prelu };  // prelu: x y where x < 0, else x
  Kind kind = add;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
};

// x / (bias + alpha / size * sum of squares of the `size` channels around x) ^ beta, for an odd size.
struct Lrn {
  static constexpr std::string_view kName = "lrn";
  Index size = 5;
  float alpha = 1e-4F;
  float beta = 0.75F;
  float bias = 1;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
};

struct Softmax {
  static constexpr std::string_view kName = "softmax";
  Index axis = 1;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
};

// Over the neighbouring `axes`, which keep a size of 1.
struct Reduce {
  static constexpr std::string_view kName = "reduce";
  enum Kind { sum, mean, max, min, product };
  Kind kind = sum;
  Range axes;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
};

// (x - mean) / sqrt(variance + epsilon), over all the axes from `axis` on: the core of layer, group and instance norm.
struct Normalize {
  static constexpr std::string_view kName = "normalize";
  Index axis = 1;
  float epsilon = 1e-5F;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
};

// Sees the channels as [block height, block width, channels], and spreads each pixel over a block.
struct DepthToSpace {
  static constexpr std::string_view kName = "depth_to_space";
  std::array<Index, 2> block = {1, 1};

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
};

// Sees the channels as [groups, channels / groups], and transposes them.
struct Shuffle {
  static constexpr std::string_view kName = "shuffle";
  Index groups = 1;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
};

// Scales the height and the width. Output position i samples the input at i * step + offset, clamped to its edges.
struct Resize {
  static constexpr std::string_view kName = "resize";
  enum Kind { nearest, linear };  // nearest rounds down
  struct Axis {
    Index size = 1;
    double step = 1;
    double offset = 0;
  };
  Kind kind = nearest;
  std::array<Axis, 2> axes;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  double source(int axis, Index output, Index input_size) const;

  // floor(size * factor), as formats that give a factor mean it.
  static Index scaled_size(Index size, float factor);
  // The usual ways to line up `to` pixels with `from`: by their outer edges, or by the centres of the end pixels.
  static Axis half_pixel(Index from, Index to);
  static Axis align_corners(Index from, Index to);
};

struct Concat {
  static constexpr std::string_view kName = "concat";
  Index axis = 1;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
};

// `count` positions along one axis, from `begin`, `step` apart.
struct Slice {
  static constexpr std::string_view kName = "slice";
  Index axis = 0;
  Index begin = 0;
  Index count = 1;
  Index step = 1;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
};

// Any positions along one axis, in any order.
struct Gather {
  static constexpr std::string_view kName = "gather";
  Index axis = 0;
  Shape indices;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  // The indices as evenly spaced runs, one after another.
  std::vector<Slice> runs() const;
};

struct Pad {
  static constexpr std::string_view kName = "pad";
  Shape before;
  Shape after;
  float value = 0;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
};

// Output axis i is input axis order[i].
struct Transpose {
  static constexpr std::string_view kName = "transpose";
  Shape order;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
};

// Needs no kernel: a plan makes it a view of its input.
struct Reshape {
  static constexpr std::string_view kName = "reshape";
  Shape shape;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
};

// A change of layout, or else of encoding. Only plans have it.
struct Convert {
  static constexpr std::string_view kName = "convert";
  Layout from = Layout::channels_first;
  Layout to = Layout::channels_first;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
};

using Op = std::variant<Conv, Deconv, Gemm, MatMul, Pool, Activation, Unary, Binary, Lrn, Softmax, Reduce, Normalize,
                        DepthToSpace, Shuffle, Resize, Concat, Slice, Gather, Pad, Transpose, Reshape, Convert>;

std::string_view op_name(const Op& op);
std::string op_attributes(const Op& op);
Shape output_shape(const Op& op, Shapes inputs);

// Empty for an operator without weights. A bias has one value for each index of the first axis.
Shape weight_shape(const Op& op, const Shape& input);

}  // namespace ridge
