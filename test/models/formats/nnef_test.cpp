#include <fmt/format.h>

#include <cmath>

#include "graphs/execution/executor.h"
#include "graphs/passes/optimize.h"
#include "kernels/providers/registry.h"
#include "models/formats/nnef/reader.h"
#include "models/formats/nnef/tensor_file.h"
#include "models/loading.h"
#include "support/io/npy.h"
#include "support/text.h"
#include "test/helpers/process.h"
#include "test/helpers/sample_graphs.h"

namespace ridge {
namespace {

using Values = std::vector<float>;

enum ItemType : std::uint32_t { kFloat, kUnsigned, kQuantizedUnsigned, kQuantizedSigned, kSigned };

template <class Item>
std::string tensor_file(const Shape& shape, const std::vector<Item>& items, ItemType type = kFloat) {
  std::array<std::uint32_t, 32> header = {0x0001EF4E, static_cast<std::uint32_t>(items.size() * sizeof(Item)),
                                          static_cast<std::uint32_t>(shape.size())};
  std::ranges::copy(shape, header.begin() + 3);
  header[11] = 8 * sizeof(Item);
  header[12] = type;
  return std::string(reinterpret_cast<const char*>(header.data()), sizeof(header)) +
         std::string(reinterpret_cast<const char*>(items.data()), header[1]);
}

Shape output_of(const Model& model) { return model.graph.shape(model.graph.outputs[0].value); }

class Nnef : public ProgramTest {
 protected:
  // `body` is line 4, and makes y from an input x of this shape. `fragments_` are line 2.
  Model load(const Shape& input, const std::string& body, const ModelOptions& options = {}) const {
    folder_.write("graph.nnef",
                  fmt::format("version 1.0;\n{}\ngraph g(x) -> (y) {{ x = external(shape = [{}]);\n{}\n}}", fragments_,
                              fmt::join(input, ", "), body));
    return load_model(folder_.path(), options);
  }

  void expect_result(const Shape& input, const std::string& body, const Values& x, const Values& y) const {
    const Graph graph = load(input, body, {.sizes = {.in_order = {input}}}).graph;
    EXPECT_THAT(run_on(graph, x), near(y)) << body;
    EXPECT_THAT(evaluate(graph, find_provider("reference"), 1, {{input, x}})[0].values, near(y)) << body;
  }

  // On one row of an image.
  void expect_row(const std::string& expression, const Values& x, const Values& y) const {
    expect_result({1, 1, 1, std::ssize(x)}, "y = " + expression + ";", x, y);
  }

  void expect_number(const std::string& expression, float value) const {
    expect_row("x + scalar(" + expression + ")", {0}, {value});
  }

  std::string error(const std::string& body, const ModelOptions& options = {}) const {
    return input_error([&] { load({1, 2}, body, options); });
  }

  std::string fragments_;
};

TEST_F(Nnef, CorpusCasesMatch) {
  RIDGE_NEED_CORPUS();
  for (const char* name : {"nearest_upsample", "uniform-mul"}) {
    const Path folder = corpus() / "nnef/cases" / name;
    ASSERT_EQ(run({"/usr/bin/env", "python3", "-m", "zipfile", "-e", folder / "io.npz", folder_.path()}).status, 0);
    const Graph declared = load_model(folder).graph;
    const Tensor input = read_npy(folder_.path(declared.inputs[0].name + ".npy"));
    const Tensor expected = read_npy(folder_.path(declared.outputs[0].name + ".npy"));
    const Graph graph = optimize(load_model(folder, {.sizes = {.in_order = {input.shape}}}).graph);
    for (const char* provider : {"reference", "simd"}) {
      const Tensor output = evaluate(graph, find_provider(provider), 1, {input})[0];
      EXPECT_EQ(output.shape, expected.shape) << name;
      EXPECT_LT(relative_error(output.values, expected.values), 1e-6) << name << " on " << provider;
    }
  }
}

TEST_F(Nnef, CorpusGraphsLoad) {
  RIDGE_NEED_CORPUS();
  const Path folder = corpus() / "nnef";
  for (const char* name : {"alexnet", "googlenet", "resnet", "vgg"}) {
    const Model model = load_model(folder / name, {.sizes = {.batch = 2}});
    EXPECT_FALSE(model.trained);
    EXPECT_THAT(output_of(model), ElementsAre(2, 1000, 1, 1)) << name;
  }
  EXPECT_EQ(load_model(folder / "vgg/graph.nnef").graph.weight_count(), 143'667'240);  // VGG-19's published count
  EXPECT_THAT(run_on(load_model(folder / "cases/nnet2").graph, Values(6, 1)), ElementsAre(1));
  EXPECT_THAT(run_on(load_model(folder / "cases/pool-padding").graph, Values(9, -1)),
              ElementsAre(0, 0, 0, 0, -1, 0, 0, 0, 0));
  EXPECT_THAT(input_error([&] { load_model(folder / "cases/variable-in-fragment"); }),
              HasSubstr("graph.nnef:4: 'external' inside the fragment 'weights' is not valid NNEF"));
}

TEST_F(Nnef, CorpusTensorFilesRead) {
  RIDGE_NEED_CORPUS();
  const Path folder = corpus() / "nnef/cases";
  EXPECT_THAT(nnef::read_tensor_file(folder / "nnet2/output_bias.dat").values.values(), ElementsAre(1, 1));
  for (const char* name : {"nnet2/output_weigths.dat", "variable-in-fragment/weights.dat"}) {
    const Constant values = nnef::read_tensor_file(folder / name).values;
    EXPECT_THAT(values.shape(), ElementsAre(2, 1, 3));
    EXPECT_EQ(values.values(), Values(6));
  }
}

TEST_F(Nnef, IsRecognisedUnderAnyNameAndInAnyFormatting) {
  const std::string text =
      "\xEF\xBB\xBF# it's a note\r\n\r\nversion\t1.0;\r\nextension KHR_enable_operator_expressions, other;\r\n"
      "graph g(x) -> (y)\r\n{\r\n\tx = external<scalar>(shape = [1, 1]); # one\r\n\ty = mul(x, -2.5e+0);\r\n}\r\n";
  const Model model = load_model(folder_.write("my model.txt", text));
  EXPECT_EQ(model.format, "nnef");
  EXPECT_THAT(run_on(model.graph, {2}), ElementsAre(-5));
  EXPECT_FALSE(nnef::format().recognises("version: 1.0\nname: \"net\""));
  for (std::size_t size = 1; size < text.rfind('}'); ++size) {
    EXPECT_THAT(input_error([&] { load_model(folder_.write("cut.nnef", text.substr(0, size))); }),
                HasSubstr("cut.nnef"));
  }
}

TEST_F(Nnef, IsFoundInTheCurrentFolder) {
  load({1, 2}, "y = relu(x);");
  const Path before = std::filesystem::current_path();
  std::filesystem::current_path(folder_.path());
  EXPECT_NO_THROW(load_model("graph.nnef"));
  std::filesystem::current_path(before);
}

TEST_F(Nnef, BroadcastsByAppendingAxes) {
  expect_result({2, 2}, "y = add(x, [10.0, 20.0]);", {1, 2, 3, 4}, {11, 12, 23, 24});
  expect_result({1, 2, 2}, "y = sub([[10.0, 20.0]], x);", {1, 2, 3, 4}, {9, 8, 17, 16});
  expect_result({1, 2, 2}, "y = prelu(x, [[0.5, 2.0]]);", {-2, 2, -2, 2}, {-1, 2, -4, 2});
}

TEST_F(Nnef, WorksOutExpressions) {
  expect_number("1 + 2 * 3 ^ 2 - 7 / 2", 16);
  expect_number("-(1.0) + 7.0 / 2.0", 2.5);
  expect_number("1 if 2 < 1 || !true else 2 if 3 in [1, 2] else 3", 3);
  expect_number("([1, 2] * 2 + [5])[3:][1] + (7, 8)[0]", 12);
  expect_number("length_of('ab' + string(10)) + integer('3') + integer(2.9) + integer(logical(5))", 10);
  expect_number("[for i in range_of([0, 0, 0]), (a, b) in [(1, 2), (3, 4), (5, 6)] if i > 0 yield a * b][1]", 30);
  expect_number("shape_of(x)[3]", 1);
}

TEST_F(Nnef, ExpandsFragments) {
  fragments_ =
      "fragment raise(x: tensor<scalar>, n: integer = 3) -> (y: tensor<scalar>) {"
      "  y = x * raise(x, n = n - 1) if n > 1 else x; }"
      "fragment halves<? = scalar>(x: tensor<?>) -> (a: tensor<?>, b: tensor<?>) {"
      "  [a, b] = split<?>(x, axis = 1, ratios = [1, 1]); }"
      "fragment sqr(x: tensor<scalar>) -> (y: tensor<scalar>) { y = x + 1.0; }";
  expect_result({1, 2}, "a, b = halves<scalar>(x); y = raise(a) - raise(b, n = 2);", {2, 3}, {-1});
  // A file's own fragment replaces a standard one for that file's calls alone.
  expect_result({1, 2}, "y = sqr(l2_normalization(x, axes = [1]));", {3, 4}, {1.6F, 1.8F});
}

TEST_F(Nnef, AppliesElementWiseOperations) {
  expect_row("select(x > 0.0, sqrt(x), -x)", {-3, 0, 4}, {3, 0, 2});
  expect_row("cast<scalar>(x >= 1.0 && x != 2.0 || x == -1.0)", {-1, 0, 1, 2}, {1, 0, 1, 0});
  expect_row("clamp(x, 0.0, 6.0) + min(x, 1.0) + leaky_relu(x, alpha = 0.5)", {-2, 8}, {-3, 15});
  expect_row("clamp(x, -inf, 1.0)", {-2, 8}, {-2, 1});
  expect_row("round(x)", {0.5, 2.5, -1.2F}, {1, 3, -1});
  expect_row("rsqrt(x) + log2(x) + 2.0 ^ x + rsqr(x)", {4}, {0.5 + 2 + 16 + 0.0625});
  expect_row("elu(x, alpha = 2.0) + sinh(x)", {-1}, {2 * std::expm1(-1.0F) + std::sinh(-1.0F)});
  expect_row("add_n(copy_n(x, times = 3))", {2}, {6});
  expect_row("linear_quantize(x, min = 1.0, max = 4.0, bits = 2)", {0, 2.4F, 2.6F, 9}, {1, 2, 3, 4});
  expect_row("zero_point_linear_quantize(x, 1, 0.5, bits = 3, signed = true, symmetric = false)", {-9, 0.7F, 9},
             {-2.5, 0.5, 1});
}

TEST_F(Nnef, KeepsLogicalTensorsBoolean) {
  for (const char* body : {"y = x > 0.0;", "y = any_reduce(!(x < 1.0), axes = [1]);", "y = cast<logical>(x);",
                           "y = concat([x == 0.0, constant<logical>(shape = [1, 2], value = [true])], axis = 1);"}) {
    EXPECT_EQ(load({1, 2}, body).graph.outputs[0].type, DataType::boolean) << body;
  }
  expect_row("x > inf || x == -inf", {-HUGE_VALF, 0, HUGE_VALF}, {1, 0, 0});
  expect_result({1, 2, 2}, "y = select([[true, false]], x, 9.0);", {1, 2, 3, 4}, {1, 2, 9, 9});
  const Graph graph = load_model(folder_.write("mask.nnef",
                                               "version 1.0; graph g(m) -> (y) { m = external<logical>(shape = [1, 2]);"
                                               "y = select(m, 3.0, 4.0); }"))
                          .graph;
  EXPECT_EQ(graph.inputs[0].type, DataType::boolean);
  EXPECT_THAT(run_on(graph, {0, 1}), ElementsAre(4, 3));
}

TEST_F(Nnef, Convolves) {
  const std::string ones = "[[[[1.0, 1.0, 1.0]]]]";
  expect_row("conv(x, " + ones + ", stride = [1, 2])", {1, 2, 3, 4, 5, 6}, {6, 12, 11});
  expect_row("conv(x, " + ones + ", 10.0, border = 'reflect')", {1, 2, 4}, {15, 17, 18});
  expect_row("conv(x, " + ones + ", padding = [(0, 0), (-1, 1)])", {1, 2, 3, 4}, {9, 7});
  expect_result({1, 1, 3}, "y = conv(x, [[[1.0, 10.0]]], padding = [(0, 0)], dilation = [2]);", {1, 2, 3}, {31});
  const std::string filter = "constant(shape = [4, 1, 1, 1], value = [1.0, 2.0, 3.0, 4.0])";
  expect_result({1, 2, 1, 1}, "y = conv(x, " + filter + ", [[0.0, 0.0, 0.0, 5.0]], groups = 0);", {1, 10},
                {1, 2, 30, 45});
  expect_result({1, 2, 1, 1},
                "y = separable_conv(x, " + filter + ", constant(shape = [1, 4, 1, 1], value = [1.0]), 1.0);", {1, 10},
                {74});
  EXPECT_THAT(
      output_of(load({1, 1, 224, 224}, "y = conv(x, constant(shape = [2, 1, 7, 7], value = [1.0]), stride = [2, 2]);")),
      ElementsAre(1, 2, 112, 112));
}

TEST_F(Nnef, Deconvolves) {
  const std::string call = "deconv(x, [[[[1.0, 2.0, 3.0]]]], stride = [1, 2]";
  expect_row(call + ", padding = [(0, 0), (0, 0)])", {1, 10}, {1, 2, 13, 20, 30});
  expect_row(call + ", bias = 5.0, padding = [(0, 0), (0, -1)])", {1, 10}, {6, 7, 18, 25, 35, 5});
  expect_row(call + ")", {1, 10}, {1, 2, 13, 20});
  expect_row(call + ", output_shape = [1, 1, 1, 3])", {1, 10}, {2, 13, 20});
  const std::string fixed = call + ", padding = [(0, 0), (1, 1)], output_shape = [1, 1, 1, 4])";
  expect_row(fixed, {1, 10}, {2, 13, 20, 30});
  EXPECT_THAT(output_of(load({1, 1, 1, 2}, "y = " + fixed + ";", {.sizes = {.batch = 2, .image = {{3, 5}}}})),
              ElementsAre(2, 1, 3, 10));
  EXPECT_THAT(input_error([&] { load({1, 1, 1, 3}, "y = " + fixed + ";"); }), HasSubstr("output_shape"));
  const std::string filter = "constant(shape = [4, 2, 1, 1], value = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0])";
  expect_result({1, 4, 1, 1}, "y = deconv(x, " + filter + ", groups = 2);", {1, 10, 1, 10}, {31, 42, 75, 86});
}

TEST_F(Nnef, PoolsByItsBorder) {
  const std::string window = "(x, size = [1, 1, 3, 3]";
  expect_result({1, 1, 2, 2}, "y = avg_pool" + window + ");", Values(4, 1), Values(4, 4 / 9.F));
  expect_result({1, 1, 2, 2}, "y = avg_pool" + window + ", border = 'ignore');", Values(4, 1), Values(4, 1));
  expect_row("max_pool(x, size = [1, 1, 1, 2], border = 'ignore')", {-1, -2}, {-1, -2});
  expect_row("max_pool(x, size = [1, 1, 1, 2])", {-1, -2}, {-1, 0});
  expect_row("box(x, size = [1, 1, 1, 3], border = 'replicate')", {1, 2, 4}, {4, 7, 10});
  expect_result({1, 4, 2}, "y = max_pool(x, size = [1, 2, 1], stride = [1, 2, 1]);", {1, 4, 3, 2, 5, 6, 7, 0},
                {3, 4, 7, 6});
}

TEST_F(Nnef, Resamples) {
  expect_row("nearest_downsample(x, factor = [1, 2])", {1, 2, 3, 5}, {1, 3});
  expect_row("area_downsample(x, factor = [1, 2])", {1, 2, 3, 5}, {1.5, 4});
  expect_row("debox(x, size = [1, 1, 1, 2], stride = [1, 1, 1, 2], normalize = true)", {2, 4}, {1, 1, 2, 2});
  const std::string call = "multilinear_upsample(x, factor = [1, 2]";
  expect_row(call + ")", {4, 16}, {4, 7, 13, 16});
  expect_row(call + ", border = 'constant')", {4, 16}, {3, 7, 13, 12});
  expect_row(call + ", method = 'asymmetric')", {4, 16}, {4, 10, 16, 16});
  expect_row(call + ", method = 'aligned')", {4, 16}, {4, 8, 12, 16});
}

TEST_F(Nnef, ReducesAndNormalises) {
  expect_result({1, 2, 2}, "m, v = moments(x, axes = [2]); y = m + 10.0 * v;", {1, 3, 0, 4}, {12, 42});
  expect_result({1, 2, 2}, "y = softmax(x, axes = [1, 2]);", {0, 0, 0, std::log(5.0F)}, {0.125, 0.125, 0.125, 0.625});
  expect_result({1, 2}, "y = l1_normalization(x, axes = [1], bias = 1.0);", {-1, 2}, {-0.25, 0.5});
  expect_result({1, 2, 1},
                "y = batch_normalization(x, [[1.0, 2.0]], [[3.0, 15.0]], 10.0, [[2.0, 8.0]], epsilon = 1.0);", {5, 5},
                {14, 16});
  expect_row("batch_normalization(x, [[[[1.0, 2.0]]]], 4.0, 10.0, 6.0, epsilon = 0.0)", {5, 5}, {22, 19});
  const std::string settings = "alpha = 3.0, beta = 1.0, bias = 5.0)";
  expect_result({1, 2, 1, 1}, "y = local_response_normalization(x, size = [1, 3, 1, 1], " + settings + ";", {1, 2},
                {0.1F, 0.2F});
  expect_row("local_response_normalization(x, size = [1, 1, 1, 3], " + settings, {1, 2}, {0.1F, 0.2F});
}

TEST_F(Nnef, MultipliesMatrices) {
  const std::string matrix = "[[1.0, 2.0], [3.0, 4.0]]";
  expect_result({1, 2}, "y = linear(x, " + matrix + ", [[100.0, 200.0]]);", {1, 10}, {121, 243});
  expect_result({1, 2}, "y = matmul(x, " + matrix + ");", {1, 10}, {31, 42});
  expect_result({1, 1, 2}, "y = matmul(x, [" + matrix + "], transposeB = true);", {1, 10}, {21, 43});
  expect_result({1, 1, 2}, "y = matmul(x, x, transposeA = true);", {1, 10}, {1, 10, 10, 100});
}

TEST_F(Nnef, MovesValues) {
  const Values six = {0, 1, 2, 3, 4, 5};
  expect_result({2, 3, 1}, "y = transpose(x, axes = [1, 0]);", six, {0, 3, 1, 4, 2, 5});
  expect_result({1, 2, 3}, "y = stack(unstack(x, axis = 1), axis = 2);", six, {0, 3, 1, 4, 2, 5});
  expect_result({1, 6}, "[a, b] = split(x, axis = 1, ratios = [1, 2]); y = concat([b, a], axis = 1);", six,
                {2, 3, 4, 5, 0, 1});
  expect_row("slice(x, axes = [3], begin = [-2], end = [0])", six, {4, 5});
  expect_row("slice(x, axes = [3], begin = [4], end = [0], stride = [-2])", six, {4, 2});
  expect_row("gather(x, [5, 0, 0], axis = 3)", six, {5, 0, 0});
  expect_result({1, 2}, "y = pad(x, padding = [(0, 0), (2, 0)], border = 'reflect-even');", {1, 2}, {2, 1, 1, 2});
  expect_result({1, 2}, "y = tile(pad(x, padding = [(0, 0), (-1, 1)], value = 7.0), repeats = [1, 2]);", {1, 2},
                {2, 7, 2, 7});
  EXPECT_THAT(output_of(load({1, 12, 5},
                             "a = reshape(x, shape = [3, -1], axis_start = 1, axis_count = 1);"
                             "y = unsqueeze(squeeze(a, axes = [0]), axes = [1, 4]);")),
              ElementsAre(3, 1, 4, 5, 1));
}

TEST_F(Nnef, CarriesTheBatchThroughConstantShapes) {
  const ModelOptions pair = {.sizes = {.batch = 2}};
  for (const std::string shape : {"[1, 256]", "[1, -1]", "[0, 256]", "[-1, 256]", "[shape_of(x)[0], -1]"}) {
    EXPECT_THAT(output_of(load({1, 4, 8, 8}, "y = reshape(x, shape = " + shape + ");", pair)), ElementsAre(2, 256));
  }
  EXPECT_THAT(output_of(load({8, 4, 8, 8}, "y = reshape(x, shape = [8, 256]);")), ElementsAre(1, 256));
  const std::string body = "y = concat([[[9.0]], slice(x, axes = [0, 1], begin = [0, 1], end = [1, 2])], axis = 1);";
  EXPECT_THAT(run_on(load({1, 2}, body, pair).graph, {1, 2, 3, 4}), ElementsAre(9, 2, 9, 4));
}

TEST_F(Nnef, OrdersInputsAsTheGraphListsThem) {
  const std::string path = folder_.write("two.nnef",
                                         "version 1.0; graph g(a, b) -> (y) { b = external(shape = [1, 1]);"
                                         "a = external(shape = [1, 2]); y = a + b; }");
  const Graph graph = load_model(path, {.sizes = {.in_order = {{1, 5}}}}).graph;
  EXPECT_THAT(names_of(graph.inputs), ElementsAre("a", "b"));
  EXPECT_THAT(graph.shape(graph.inputs[0].value), ElementsAre(1, 5));
}

TEST_F(Nnef, NamesEveryUnsupportedOperationAndCutsAroundThem) {
  fragments_ =
      "fragment custom(x: tensor<scalar>) -> (y: tensor<scalar>);"
      "fragment both(x: tensor<scalar>) -> (y: tensor<scalar>) { y = asin(custom(x)); }";
  const std::string body = "a = both(x); b = a * 2.0; y = argmax_reduce(b, axes = [1]);";
  EXPECT_THAT(error(body), HasSubstr("unsupported operators: argmax_reduce, asin, custom"));
  const Graph middle = load({1, 2}, body, {.sizes = {.named = {{"a", {1, 3}}}}, .tensors = {"b"}}).graph;
  EXPECT_THAT(names_of(middle.inputs), ElementsAre("a"));
  EXPECT_THAT(run_on(middle, {1, 2, 3}), ElementsAre(2, 4, 6));
}

const std::string kWeighted = "w = variable(shape = [2, 2], label = '/fc/w'); y = linear(x, w);";

TEST_F(Nnef, ReadsTensorFilesOfEachWidth) {
  EXPECT_FALSE(load({1, 2}, kWeighted).trained);
  for (const std::string& file :
       {tensor_file<float>({2, 2}, {1, -2.5, 0.5, 0}), tensor_file<double>({2, 2, 1}, {1, -2.5, 0.5, 0}),
        tensor_file<std::uint16_t>({2, 2}, {0x3c00, 0xc100, 0x3800, 0})}) {
    folder_.write("fc/w.dat", file);
    expect_result({1, 2}, kWeighted, {2, 4}, {-8, 1});
  }
  EXPECT_TRUE(load({1, 2}, kWeighted).trained);
  EXPECT_THAT(nnef::format().companions(folder_.path("graph.nnef")), ElementsAre("fc/w.dat", "graph.quant"));
  folder_.write("other/fc/w.dat", tensor_file<float>({2, 2}, {0, 1, 1, 0}));
  EXPECT_THAT(run_on(load({1, 2}, kWeighted, {.weights = folder_.path("other")}).graph, {2, 4}), ElementsAre(4, 2));
}

TEST_F(Nnef, KeepsScales) {
  folder_.write("fc/w.dat", tensor_file<std::int8_t>({2, 2}, {2, -4, 3, 5}, kQuantizedSigned));
  EXPECT_THAT(error(kWeighted), HasSubstr("no graph.quant gives its scale"));
  folder_.write("graph.quant",
                "'w': zero_point_linear_quantize(zero_point = [0, 1], scale = [0.5, 2.0], bits = 8, signed = true, "
                "symmetric = true);\n'y': linear_quantize(min = -10.0, max = 41.0, bits = 8);");
  const Graph graph = load({1, 2}, kWeighted).graph;
  EXPECT_EQ(graph.parameters(graph.nodes[0]).quantization, (Quantization{{0.5, 2}, {0, 1}, -127, 127}));
  EXPECT_EQ(graph.values[graph.outputs[0].value].quantization, (Quantization{{0.2F}, {50}, 0, 255}));
  EXPECT_THAT(run_on(graph, {1, 2}), near({-3, 20}));
  EXPECT_THAT(run_on(graph, {0, 10}), near({-10, 41}));

  folder_.write("fc/w.dat", tensor_file<std::uint8_t>({2, 2}, {0, 255, 1, 0}, kQuantizedUnsigned));
  folder_.write("graph.quant", "\"w\": linear_quantize(min = -0.25, max = 254.75, bits = 8);");
  expect_result({1, 2}, kWeighted, {1, 1}, {254.5, 0.5});
  folder_.write("graph.quant", "\n\"w\": logarithmic_quantize(max = 1.0, bits = 8);");
  EXPECT_THAT(error(kWeighted), HasSubstr("graph.quant:2: 'w': 'logarithmic_quantize' is not supported"));
}

TEST_F(Nnef, RefusesBadTensorFiles) {
  EXPECT_THAT(error("y = variable(shape = [1], label = 'a/../../w');"), HasSubstr("leads out of the model's folder"));
  EXPECT_THAT(error(kWeighted, {.weights = folder_.path()}), HasSubstr("w.dat' is missing"));
  EXPECT_THAT(error(kWeighted, {.weights = folder_.path("graph.nnef")}), HasSubstr("is not a folder"));
  const std::string good = tensor_file<float>({2, 2}, Values(4));
  for (const auto& [file, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "shorter than the header"},
           {good.substr(0, 140), "shorter than a tensor of 2x2"},
           {good + "x", "longer than a tensor of 2x2"},
           {"x" + good, "not an NNEF tensor file"},
           {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
           {"<!DOCTYPE html>", "HTML page"},
           {tensor_file<float>({4}, Values(4)), "its shape is 2x2"},
           {tensor_file<float>({1 << 30, 1 << 30}, {}), "passes the limit"},
           {tensor_file<std::uint8_t>({2, 2}, {0, 0, 0, 0}), "type 0 with 8 bits"}}) {
    folder_.write("fc/w.dat", file);
    EXPECT_THAT(error(kWeighted), HasSubstr(cause));
  }
  folder_.write("fc/w.dat", good);
  EXPECT_THAT(error("b = variable(shape = [1, 2], label = 'b'); w = variable(shape = [2, 2], label = 'fc/w');"
                    "y = linear(x, w, b);"),
              HasSubstr("b.dat' is missing"));
}

TEST_F(Nnef, NamesTheLineAndTheCause) {
  EXPECT_THAT(error("y = relu(x)"), HasSubstr("graph.nnef:5: '}' stands where ';' belongs"));
  EXPECT_THAT(error("a = relu(y); y = relu(a);"),
              HasSubstr("graph.nnef:4: 'a': 'y' is not assigned before it is used"));
  EXPECT_THAT(error("y = x; y = x;"), HasSubstr("'y' is assigned twice"));
  EXPECT_THAT(error("y = relu(variable(shape = [1], label = 'w'));"), HasSubstr("a name of its own"));
  EXPECT_THAT(error("z = x;"), HasSubstr("the output 'y' is never assigned"));
  EXPECT_THAT(error("y = softmax(x, axis = 1);"), HasSubstr("unknown parameter 'axis'; did you mean 'axes'?"));
  EXPECT_THAT(error("y = softmax(x, axes = 1);"), HasSubstr("softmax: axes: an integer stands where an array belongs"));
  EXPECT_THAT(error("y = x + [[1.0, 2.0, 3.0]];"), HasSubstr("1x2 and 1x3 do not match"));
  EXPECT_THAT(error("y = x + 1 / 0;"), HasSubstr("past the range of integers"));
  EXPECT_THAT(error("y = max_pool(x, size = [1, 3], padding = [(0, 0), (0, 0)]);"),
              HasSubstr("'y': max_pool: the input is too small"));
  fragments_ = "fragment f(x: tensor<scalar> = external(shape = [1])) -> (y: tensor<scalar>) { y = x; }";
  EXPECT_THAT(error("y = f();"), HasSubstr("only the graph may declare tensors"));
}

TEST_F(Nnef, LimitsWhatAFewLinesCanCost) {
  EXPECT_THAT(error("y = " + std::string(10'000, '(')), HasSubstr("limit of 128 levels"));
  EXPECT_THAT(error("y = [[0] * 100000] * 100000;"), HasSubstr("limit of 2097152 items"));
  fragments_ =
      "fragment endless(x: tensor<scalar>) -> (y: tensor<scalar>) { y = endless(x); }"
      "fragment twice(n: integer) -> (y: integer) { y = twice(n - 1) + twice(n - 1) if n > 0 else 0; }"
      "fragment grow(x: tensor<scalar>) -> (y: tensor<scalar>[]) { y = [for i in [0] * 200000 yield relu(x)]; }";
  EXPECT_THAT(error("y = endless(x);"), HasSubstr("at line 2: fragments and expressions are nested past the limit"));
  EXPECT_THAT(error("y = x + twice(60);"), HasSubstr("limit of 8388608 steps"));
  EXPECT_THAT(error("y = grow(x)[0];"), HasSubstr("limit of 100000 layers"));
}

}  // namespace
}  // namespace ridge
