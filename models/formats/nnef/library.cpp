#include "models/formats/nnef/library.h"

#include <fmt/format.h>

#include "support/error.h"
#include "support/text.h"

namespace ridge::nnef {
namespace {

// Standard operations of one signature. The standard fixes the names, the order and the defaults of parameters.
struct Definition {
  std::string_view names;
  std::string parameters;
  std::string_view formula = {};  // the result in NNEF, unless these are primitives
};

std::vector<Definition> definitions() {
  const std::string x = "x: tensor<scalar>";
  const std::string xy = x + ", y: tensor<scalar>";
  const std::string input = "input: tensor<scalar>";
  const std::string axes = input + ", axes: integer[]";
  const std::string size = input + ", size: integer[]";
  const std::string factor = input + ", factor: integer[]";
  const std::string bias = ", bias: tensor<scalar> = 0.0";
  const std::string filter = input + ", filter: tensor<scalar>" + bias;
  const std::string filters = input + ", plane_filter: tensor<scalar>, point_filter: tensor<scalar>" + bias;
  const std::string window =
      ", border: string = 'constant', padding: (integer, integer)[] = [], stride: integer[] = [], "
      "dilation: integer[] = []";
  const std::string output_shape = ", output_shape: integer[] = []";
  const std::string groups = ", groups: integer = 1";
  const std::string normalize = ", normalize: logical = false";
  const std::string floor = ", bias: scalar = 0.0, epsilon: scalar = 0.0";
  const std::string min_max = x + ", min: tensor<scalar>, max: tensor<scalar>, bits: integer";
  const std::string range = ", signed: logical, symmetric: logical";
  return {
      {"external", "shape: integer[]"},
      {"tract_core_external", "shape: integer[], datum_type: string"},
      {"variable", "shape: integer[], label: string"},
      {"constant", "shape: integer[], value: ?[]"},

      {"reshape", input + ", shape: integer[], axis_start: integer = 0, axis_count: integer = -1"},
      {"squeeze unsqueeze transpose max_reduce min_reduce", axes},
      {"concat stack", "values: tensor<?>[], axis: integer"},
      {"split", "value: tensor<?>, axis: integer, ratios: integer[]"},
      {"unstack", "value: tensor<?>, axis: integer"},
      {"slice", axes + ", begin: integer[], end: integer[], stride: integer[] = []"},
      {"pad", input + ", padding: (integer, integer)[], border: string = 'constant', value: scalar = 0.0"},
      {"tile", input + ", repeats: integer[]"},
      {"gather", input + ", indices: tensor<integer>, axis: integer = 0"},
      {"cast", input},
      {"copy_n", x + ", times: integer", "[x] * times"},

      {"abs ceil copy cos exp floor gelu log relu shape_of sigmoid sign silu sin softplus tanh", x},
      {"add sub mul div pow min max", xy},
      {"add_n", "x: tensor<scalar>[]"},
      {"clamp", x + ", a: tensor<scalar>, b: tensor<scalar>"},
      {"prelu", x + ", alpha: tensor<scalar>"},
      {"elu", x + ", alpha: scalar = 1.0"},
      {"softmax", x + ", axes: integer[] = [1]"},
      {"leaky_relu", x + ", alpha: scalar", "prelu(x, alpha)"},
      {"selu", x + ", alpha: scalar = 1.67326319, lambda: scalar = 1.05070102", "elu(x, alpha) * lambda"},
      {"softabs", x + ", epsilon: scalar", "sqrt(x * x + epsilon)"},
      {"neg", x, "mul(x, -1.0)"},
      {"rcp", x, "pow(x, -1.0)"},
      {"sqr", x, "pow(x, 2.0)"},
      {"sqrt", x, "pow(x, 0.5)"},
      {"rsqr", x, "rcp(sqr(x))"},
      {"rsqrt", x, "rcp(sqrt(x))"},
      {"log2", x, "log(x) * 1.4426950408889634"},
      {"round", x, "floor(x + 0.5)"},
      {"tan", x, "sin(x) / cos(x)"},
      {"cosh", x, "(exp(x) + exp(-x)) * 0.5"},
      {"sinh", x, "tanh(x) * cosh(x)"},

      {"gt lt ne le ge eq", xy},
      {"and or", "x: tensor<logical>, y: tensor<logical>"},
      {"not", "x: tensor<logical>"},
      {"select", "condition: tensor<logical>, true_value: tensor<?>, false_value: tensor<?>"},

      {"sum_reduce", axes + normalize},
      {"mean_reduce", axes, "sum_reduce(input, axes, true)"},
      {"any_reduce", axes, "max_reduce(input, axes)"},
      {"all_reduce", axes, "min_reduce(input, axes)"},
      {"moments", axes,
       "[for mean in [mean_reduce(input, axes)] yield (mean, mean_reduce(sqr(input - mean), axes))][0]"},

      {"matmul", "A: tensor<scalar>, B: tensor<scalar>, transposeA: logical = false, transposeB: logical = false"},
      {"linear", filter},
      {"conv", filter + window + groups},
      {"deconv", filter + window + output_shape + groups},
      {"separable_conv", filters + window + groups,
       "conv(conv(input, plane_filter, 0.0, border, padding, stride, dilation, 0), point_filter, bias, groups = "
       "groups)"},
      {"separable_deconv", filters + window + output_shape + groups,
       "deconv(deconv(input, point_filter, groups = groups), plane_filter, bias, border, padding, stride, dilation, "
       "output_shape, 0)"},

      {"max_pool", size + window},
      {"box", size + window + normalize},
      {"debox", size + window + output_shape + normalize},
      {"avg_pool", size + window, "box(input, size, border, padding, stride, dilation, true)"},
      {"rms_pool", size + window, "sqrt(box(sqr(input), size, border, padding, stride, dilation, true))"},
      {"nearest_upsample", factor},
      {"multilinear_upsample", factor + ", method: string = 'symmetric', border: string = 'replicate'"},
      {"nearest_downsample", factor,
       "slice(input, [for i in range_of(factor) yield i + 2], [0] * length_of(factor), "
       "[2 ^ 31] * length_of(factor), [for step in factor yield step if step > 0 else 0])"},
      {"area_downsample", factor,
       "avg_pool(input, [1, 1] + factor, padding = [(0, 0)] * (length_of(factor) + 2), stride = [1, 1] + factor)"},

      {"batch_normalization", input + ", mean: tensor<scalar>, variance: tensor<scalar>, offset: tensor<scalar>, "
                                      "scale: tensor<scalar>, epsilon: scalar"},
      {"local_response_normalization", size + ", alpha: scalar = 1.0, beta: scalar = 0.5, bias: scalar = 1.0"},
      {"local_mean_normalization", size, "input - avg_pool(input, size)"},
      {"local_variance_normalization", size + floor, "input / max(rms_pool(input, size) + bias, epsilon)"},
      {"local_contrast_normalization", size + floor,
       "local_variance_normalization(local_mean_normalization(input, size), size, bias, epsilon)"},
      {"l1_normalization", axes + floor, "input / max(sum_reduce(abs(input), axes) + bias, epsilon)"},
      {"l2_normalization", axes + floor, "input / max(sqrt(sum_reduce(sqr(input), axes)) + bias, epsilon)"},

      {"linear_quantize", min_max, "min_max_linear_quantize(x, min, max, bits, false, false)"},
      {"min_max_linear_quantize", min_max + range,
       "[for step in [(max - min) / (2.0 ^ bits - (2.0 if signed && symmetric else 1.0))] "
       "yield round((clamp(x, min, max) - min) / step) * step + min][0]"},
      {"zero_point_linear_quantize", x + ", zero_point: tensor<integer>, scale: tensor<scalar>, bits: integer" + range,
       "(clamp(round(x / scale) + zero_point, scalar(symmetric) - 2.0 ^ (bits - 1) if signed else 0.0, "
       "2.0 ^ (bits - integer(signed)) - 1.0) - zero_point) * scale"},
  };
}

Fragments parse_library() {
  std::string text;
  for (const Definition& definition : definitions()) {
    const std::string body = definition.formula.empty() ? ";" : fmt::format("{{ result = {}; }}", definition.formula);
    for (const std::string_view name : words(definition.names)) {
      text += fmt::format("fragment {}({}) -> (result: ?) {}\n", name, definition.parameters, body);
    }
  }
  return parse_fragments(text, "the standard operations");
}

}  // namespace

const Fragment* find_standard(std::string_view name) {
  static const Fragments library = parse_library();
  const auto found = library.find(name);
  return found == library.end() ? nullptr : &found->second;
}

const Primitive& primitive(std::string_view name) {
  static const Primitives table = [] {
    Primitives all = arithmetic_primitives();
    all.merge(logical_primitives());
    all.merge(movement_primitives());
    all.merge(window_primitives());
    return all;
  }();
  if (!table.contains(name)) fail("only the graph may declare tensors");
  return table.at(name);
}

}  // namespace ridge::nnef
