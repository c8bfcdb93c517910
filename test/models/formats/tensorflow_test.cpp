#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <numeric>

#include "graphs/execution/executor.h"
#include "graphs/execution/lowering.h"
#include "graphs/execution/step.h"
#include "graphs/ir/inspection.h"
#include "graphs/passes/optimize.h"
#include "kernels/providers/registry.h"
#include "models/core/model.h"
#include "models/loading.h"
#include "support/text.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/sample_graphs.h"

namespace ridge {
namespace {

using testing::AllOf;
using Values = std::vector<float>;

std::string node(const std::string& name, const std::string& op, const std::string& inputs,
                 const std::string& attributes = "") {
  std::string text = fmt::format("node {{ name: '{}' op: '{}'\n", name, op);
  for (const std::string_view input : words(inputs)) text += fmt::format("  input: '{}'\n", input);
  return text + attributes + "}\n";
}

std::string attr(const std::string& key, const std::string& value) {
  return fmt::format("  attr {{ key: '{}' value {{ {} }} }}\n", key, value);
}

std::string list(const std::string& key, const Shape& values) {
  return attr(key, fmt::format("list {{ i: [{}] }}", fmt::join(values, ", ")));
}

std::string dimensions(const Shape& shape) {
  std::string text;
  for (const Index size : shape) text += fmt::format("dim {{ size: {} }} ", size);
  return text;
}

std::string input(const Shape& shape) {
  return node("x", "Placeholder", "", attr("shape", "shape { " + dimensions(shape) + "}"));
}

std::string constant(const std::string& name, const Shape& shape, const Values& values) {
  const std::string tensor = fmt::format("tensor {{ dtype: DT_FLOAT tensor_shape {{ {}}} float_val: [{}] }}",
                                         dimensions(shape), fmt::join(values, ", "));
  return node(name, "Const", "", attr("value", tensor));
}

std::string row(const std::string& name, const Values& values) { return constant(name, {std::ssize(values)}, values); }

// `values` is the text of a field, as "int_val: 1".
std::string typed_constant(const std::string& name, const std::string& type, const Shape& shape,
                           const std::string& values) {
  const std::string tensor =
      fmt::format("tensor {{ dtype: {} tensor_shape {{ {}}} {} }}", type, dimensions(shape), values);
  return node(name, "Const", "", attr("value", tensor));
}

std::string typed_input(const std::string& type, const Shape& shape) {
  return node("x", "Placeholder", "",
              attr("dtype", "type: " + type) + attr("shape", "shape { " + dimensions(shape) + "}"));
}

std::string window(const std::string& padding, const Shape& strides = {1, 1, 1, 1}) {
  return attr("padding", "s: '" + padding + "'") + list("strides", strides);
}

// 1, 2, 3, ...
Values counting_from_one(Index count) {
  Values values(count);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

class TensorFlow : public testing::Test {
 protected:
  Model load(const std::string& text, const ModelOptions& options = {}) const {
    return load_model(folder_.write("model", text), options);
  }
  // The first output for an input that counts from 1.
  Values run(const std::string& text, const ModelOptions& options = {}) const {
    const Graph graph = load(text, options).graph;
    return run_on(graph, counting_from_one(element_count(graph.shape(graph.inputs[0].value))));
  }
  // The first output for these integers.
  Tensor run_exactly(const std::string& text, const Shape& integers, const ModelOptions& options = {}) const {
    const Graph graph = load(text, options).graph;
    const Tensor x = Tensor::of_integers(graph.shape(graph.inputs[0].value), graph.inputs[0].type, integers);
    return evaluate(optimize(graph), find_provider("simd"), 1, {x}).at(0);
  }
  std::string refusal(const std::string& text) const {
    return input_error([&] { load(text); });
  }

  TemporaryFolder folder_;
};

TEST_F(TensorFlow, AccountsForEveryAttributeAndInput) {
  const std::string x = input({1, 2});
  const std::string notes = attr("T", "type: DT_FLOAT") + attr("_output_shapes", "list { shape { } }");
  EXPECT_THAT(run(x + node("y", "Squeeze", "x", notes + attr("squeeze_dims", "list { }"))), ElementsAre(1, 2));
  for (const char* value : {"i: 0", "f: 1", "s: 'a'", "list { i: 1 }", "list { f: 1 }", "type: DT_FLOAT"}) {
    EXPECT_THAT(refusal(x + node("y", "Relu", "x", attr("novel", value))), HasSubstr("(Relu): its attribute 'novel'"));
  }
  EXPECT_THAT(refusal(x + node("y", "LeakyRelu", "x", attr("alpha", "i: 1"))), HasSubstr("attribute 'alpha'"));
  EXPECT_THAT(refusal(x + node("y", "Relu", "x x")), HasSubstr("its input 1 is not supported"));
}

TEST_F(TensorFlow, SelectKeepsInfinitiesAndPassesOverNan) {
  const std::string start = input({1, 2}) + constant("two", {}, {2}) + node("small", "Less", "x two");
  const std::string mask = constant("mask", {}, {-Activation::kUnbounded}) + node("y", "SelectV2", "small mask x");
  EXPECT_THAT(run(start + mask), ElementsAre(-Activation::kUnbounded, 2));
  EXPECT_THAT(
      run(start + node("d", "Sub", "x two") + node("root", "Sqrt", "d") + node("y", "SelectV2", "small x root")),
      ElementsAre(1, 0));
}

TEST_F(TensorFlow, IntegerArithmeticIsExact) {
  constexpr Index kLarge = (Index{1} << 60) + 1;  // 2 more than a multiple of 3
  const std::string start = typed_input("DT_INT64", {1, 3}) + typed_constant("three", "DT_INT64", {}, "int64_val: 3") +
                            typed_constant("large", "DT_INT64", {}, fmt::format("int64_val: {}", kLarge - 1)) +
                            typed_constant("axis", "DT_INT32", {}, "int_val: 1");
  const std::vector<std::pair<std::string, Shape>> cases = {
      {node("y", "Sub", "x large"), {1, 1 - 2 * kLarge, -kLarge - 5}},
      {node("y", "Div", "x three"), {kLarge / 3, -kLarge / 3, -2}},
      {node("y", "FloorDiv", "x three"), {kLarge / 3, -kLarge / 3 - 1, -2}},
      {node("y", "FloorMod", "x three"), {2, 1, 0}},
      {node("y", "Mod", "x three"), {2, -2, 0}},
      {node("y", "Greater", "x large"), {1, 0, 0}},
      {node("y", "Maximum", "x large"), {kLarge, kLarge - 1, kLarge - 1}},
      {node("y", "Relu", "x"), {kLarge, 0, 0}},
      {node("y", "Mean", "x axis"), {-2}},
      {node("y", "ArgMin", "x axis"), {1}},
      {node("c", "ClipByValue", "x three three") + node("y", "Pow", "c three"), {27, 27, 27}},
      {node("s", "Shape", "x") + node("f", "Fill", "s large") + node("y", "AddV2", "x f"),
       {2 * kLarge - 1, -1, kLarge - 7}},
      {node("y", "Cast", "x", attr("DstT", "type: DT_UINT8")), {1, 255, 250}},
      {node("g", "Less", "x three") + node("n", "LogicalNot", "g") + node("y", "Any", "n axis"), {1}},
  };
  for (const auto& [nodes, expected] : cases) {
    EXPECT_EQ(run_exactly(start + nodes, {kLarge, -kLarge, -6}).integers, expected) << nodes;
  }
}

TEST_F(TensorFlow, TopKGivesValuesAndIndicesThatGather) {
  const std::string text = typed_input("DT_INT32", {4}) + typed_constant("k", "DT_INT32", {}, "int_val: 2") +
                           node("top", "TopKV2", "x k", attr("T", "type: DT_INT32") + attr("sorted", "b: true"));
  const Shape x = {16777216, 3, 16777217, 0};
  EXPECT_THAT(names_of(load(text).graph.outputs), ElementsAre("top", "top:1"));
  EXPECT_THAT(run_exactly(text, x).integers, ElementsAre(16777217, 16777216));
  EXPECT_EQ(run_exactly(text, x, {.tensors = {"top:1"}}).type, DataType::i32);
  EXPECT_THAT(run_exactly(text + row("w", {10, 20, 30, 40}) + node("y", "Gather", "w top:1"), x).values,
              ElementsAre(30, 10));
}

TEST_F(TensorFlow, OnlySmallIntegersGoThroughF32) {
  const auto pooled = [](const std::string& type) {
    return typed_input(type, {1, 1, 2, 1}) +
           node("y", "MaxPool", "x", attr("T", "type: " + type) + window("VALID") + list("ksize", {1, 1, 2, 1}));
  };
  EXPECT_THAT(run_exactly(pooled("DT_INT16"), {-32768, -32767}).integers, ElementsAre(-32767));
  EXPECT_THAT(refusal(pooled("DT_INT32")), AllOf(HasSubstr("layer 'y'"), HasSubstr("at most 16 bits")));

  const auto resized = [](const std::string& type, const char* op) {
    return typed_input(type, {1, 1, 2, 1}) + row("size", {1, 4}) + node("y", op, "x size", attr("T", "type: " + type));
  };
  EXPECT_THAT(run_exactly(resized("DT_UINT8", "ResizeBilinear"), {1, 2}).values, near({1, 1.5, 2, 2}));
  EXPECT_THAT(run_exactly(resized("DT_INT32", "ResizeNearestNeighbor"), {1, 16777217}).integers,
              ElementsAre(1, 1, 16777217, 16777217));
}

TEST_F(TensorFlow, PortsAndListedConstantsHaveTheirTypes) {
  const std::string text = typed_input("DT_HALF", {1, 2}) + typed_constant("w", "DT_HALF", {2}, "half_val: 16384") +
                           node("y", "Mul", "x w", attr("T", "type: DT_HALF"));
  const Graph graph = load(text).graph;
  EXPECT_EQ(graph.inputs[0].type, DataType::f16);
  EXPECT_EQ(graph.outputs[0].type, DataType::f16);
  EXPECT_THAT(run(text), ElementsAre(2, 4));
  const std::string bytes = typed_input("DT_INT8", {2}) + typed_constant("w", "DT_INT8", {2}, "int_val: [-100, 100]");
  EXPECT_THAT(run_exactly(bytes + node("y", "AddV2", "x w"), {1, 100}).integers, ElementsAre(-99, -56));
}

TEST_F(TensorFlow, TheBatchsOwnStatisticsOfOneImageAreAGroupNorm) {
  const std::string text = input({1, 1, 2, 2}) + row("scale", {1, 2}) + row("shift", {0, 10}) +
                           node("y", "FusedBatchNormV3", "x scale shift", attr("epsilon", "f: 0"));
  EXPECT_THAT(graph_text(load(text).graph), HasSubstr("groups=2"));
  EXPECT_THAT(run(text), near({-1, 8, 1, 12}));
}

TEST_F(TensorFlow, AFirstOutputMayBeNamedWithItsNumber) {
  const std::string text = input({1, 2}) + node("a", "Neg", "x") + node("b", "Square", "a") + node("c", "Neg", "b");
  const Graph graph = load(text, {.sizes = {.named = {{"a:0", {1, 3}}}}, .tensors = {"b:0"}}).graph;
  EXPECT_THAT(run_on(graph, {1, 2, 3}), ElementsAre(1, 4, 9));
}

TEST_F(TensorFlow, NodesComeInAnyOrderWithControlInputsAndNumberedOutputs) {
  const std::string text = node("y", "Sub", "halves:1 halves:0 ^wait") + node("wait", "NoOp", "") +
                           node("halves", "Split", "axis same", attr("num_split", "i: 2")) +
                           node("same", "PlaceholderWithDefault", "x") + constant("axis", {}, {1}) + input({1, 4});
  EXPECT_THAT(run(text), near({2, 2}));
  EXPECT_THAT(run(text, {.tensors = {"halves:1"}}), near({3, 4}));
  std::string windows = "\xEF\xBB\xBF\r\n";
  for (const std::string_view line : split(text, '\n')) windows += fmt::format("\t{}\r\n", line);
  EXPECT_THAT(run(windows), near({2, 2}));
}

TEST_F(TensorFlow, GroupsAndMultipliersAreDifferentThings) {
  const std::string start = input({1, 1, 1, 2});
  const Values weights = {1, 10, 100, 1000};
  const auto conv = [&](const char* op, const Shape& filter) {
    return run(start + constant("w", filter, weights) + node("y", op, "x w", window("VALID")));
  };
  EXPECT_THAT(conv("Conv2D", {1, 1, 2, 2}), near({201, 2010}));
  EXPECT_THAT(conv("Conv2D", {1, 1, 1, 4}), near({1, 10, 200, 2000}));
  EXPECT_THAT(conv("DepthwiseConv2dNative", {1, 1, 2, 2}), near({1, 10, 200, 2000}));
}

TEST_F(TensorFlow, SamePaddingPutsTheOddPixelLastAndIsNotAveraged) {
  const std::string start = input({1, 1, 6, 1}) + constant("w", {1, 3, 1, 1}, {1});
  EXPECT_THAT(run(start + node("y", "Conv2D", "x w", window("SAME", {1, 1, 2, 1}))), near({6, 12, 11}));
  const Graph average =
      load(input({1, 3, 3, 1}) + node("y", "AvgPool", "x", window("SAME") + list("ksize", {1, 3, 3, 1}))).graph;
  EXPECT_THAT(run_on(average, Values(9, 1)), near(Values(9, 1)));
}

TEST_F(TensorFlow, ChannelsFirstGraphsKeepTheirLayout) {
  const std::string first = attr("data_format", "s: 'NCHW'");
  const std::string text = input({1, 2, 1, 2}) + constant("w", {1, 1, 2, 2}, {1, 0, 1, 2}) + row("b", {10, 20}) +
                           node("c", "Conv2D", "x w", window("VALID") + first) + node("y", "BiasAdd", "c b", first);
  EXPECT_THAT(run(text), near({14, 16, 26, 28}));
  const Graph resized = load(text, {.sizes = {.image = {{5, 7}}}}).graph;
  EXPECT_THAT(resized.shape(resized.outputs[0].value), ElementsAre(1, 2, 5, 7));
}

TEST_F(TensorFlow, ATransposedConvolutionFollowsTheImage) {
  const std::string text = input({1, 1, 2, 1}) + row("size", {1, 1, 4, 1}) + constant("w", {1, 3, 1, 1}, {1, 10, 100}) +
                           node("y", "Conv2DBackpropInput", "size w x", window("SAME", {1, 1, 2, 1}));
  EXPECT_THAT(run(text), near({1, 10, 102, 20}));
  EXPECT_THAT(run(text, {.sizes = {.image = {{1, 3}}}}), near({1, 10, 102, 20, 203, 30}));
}

TEST_F(TensorFlow, VolumesComeInEitherLayout) {
  const std::string pooling = window("SAME", {1, 1, 1, 1, 1});
  const Values averages = {3, 4, 5, 6, 5, 6, 7, 8};
  EXPECT_EQ(run(input({1, 2, 2, 2, 1}) + node("y", "AvgPool3D", "x", pooling + list("ksize", {1, 2, 1, 1, 1}))),
            averages);
  EXPECT_EQ(
      run(input({1, 1, 2, 2, 2}) +
          node("y", "AvgPool3D", "x", pooling + list("ksize", {1, 1, 2, 1, 1}) + attr("data_format", "s: 'NCDHW'"))),
      averages);
  EXPECT_THAT(run(input({1, 2, 2, 1, 1}) + row("size", {1, 6, 3, 1, 1}) + constant("w", {3, 1, 1, 1, 1}, {1, 1, 1}) +
                  node("y", "Conv3DBackpropInputV2", "size w x", window("VALID", {1, 2, 2, 1, 1}))),
              near({1, 0, 2, 1, 0, 2, 4, 0, 6, 3, 0, 4, 3, 0, 4, 0, 0, 0}));
  EXPECT_THAT(refusal(input({1, 2, 2, 1}) + node("y", "MaxPool3D", "x")), HasSubstr("it needs a volume"));
}

TEST_F(TensorFlow, TheBiasOfAVolumeJoinsItsConvolution) {
  const std::string text = input({1, 2, 2, 2, 1}) + constant("w", {1, 1, 1, 1, 2}, {1, -1}) + row("b", {10, 20}) +
                           node("c", "Conv3D", "x w", window("VALID", {1, 2, 1, 2, 1})) + node("y", "BiasAdd", "c b");
  EXPECT_THAT(run(text), near({11, 19, 13, 17}));
  for (const Node& step : optimize(load(text).graph).nodes) EXPECT_EQ(operator_of<Binary>(&step), nullptr);
}

TEST_F(TensorFlow, EachItemOfABatchGathersFromItsOwnRow) {
  EXPECT_THAT(run(input({1, 2, 3}) + constant("i", {1, 2, 2}, {2, 0, 1, 1}) + constant("axis", {}, {2}) +
                  node("y", "GatherV2", "x i axis", attr("batch_dims", "i: -1"))),
              ElementsAre(3, 1, 5, 5));
}

TEST_F(TensorFlow, ANegativeSegmentDropsItsValue) {
  EXPECT_THAT(run(input({1, 4}) + constant("i", {1, 4}, {2, -1, 2, 0}) + constant("count", {}, {3}) +
                  node("y", "UnsortedSegmentSum", "x i count")),
              ElementsAre(4, 0, 4));
}

TEST_F(TensorFlow, AConvolutionBetweenSpaceAndBatchIsDilated) {
  const std::string start = input({1, 1, 5, 1}) + row("block", {1, 2}) + constant("pads", {2, 2}, {0, 0, 2, 3}) +
                            constant("crops", {2, 2}, {0, 0, 0, 1}) + constant("w", {1, 3, 1, 1}, {1}) +
                            node("s", "SpaceToBatchND", "x block pads") + node("c", "Conv2D", "s w", window("VALID"));
  const std::string adjacent = start + node("y", "BatchToSpaceND", "c block crops");
  EXPECT_THAT(run(adjacent), near({4, 6, 9, 6, 8}));
  EXPECT_THAT(graph_text(load(adjacent).graph), HasSubstr("dilation=1x2"));
  EXPECT_THAT(run(start + node("r", "Relu", "c") + node("y", "BatchToSpaceND", "r block crops")),
              near({4, 6, 9, 6, 8}));
}

TEST_F(TensorFlow, PaddingBiasNormActivationAndResidualFuse) {
  const std::string text =
      input({1, 2, 2, 2}) + constant("pads", {4, 2}, {0, 0, 1, 1, 1, 1, 0, 0}) + constant("w", {3, 3, 2, 2}, {1}) +
      row("b", {-36, -32}) + row("four", {4, 4}) + row("one", {1, 1}) + constant("most", {}, {12}) +
      node("p", "Pad", "x pads") + node("c", "Conv2D", "p w", window("VALID")) + node("a", "BiasAdd", "c b") +
      node("n", "FusedBatchNormV3", "a four one one four", attr("is_training", "b: false") + attr("epsilon", "f: 0")) +
      node("s", "AddV2", "x n") + node("r", "Relu", "s") + node("y", "Minimum", "r most");
  EXPECT_THAT(run(text), near({0, 9, 2, 11, 4, 12, 6, 12}));
  EXPECT_THAT(run(text, {.tensors = {"a"}}), near({0, 4, 0, 4, 0, 4, 0, 4}));
  EXPECT_EQ(lower(optimize(load(text).graph), find_provider("simd"), 1).steps.size(), 1U);
}

// A pooling of one pixel leaves the values as they are, but held channels-first.
TEST_F(TensorFlow, OperatorsMeanTheSameInEitherOrder) {
  const std::string start = input({1, 2, 2, 2}) + constant("one", {}, {1}) + constant("last", {}, {-1}) +
                            row("pair", {1, 0}) + row("space", {1, 2}) + row("order", {0, 3, 2, 1}) +
                            row("repeats", {1, 1, 1, 2}) + row("back", {-1, -1}) + row("flat", {-1, 8}) +
                            constant("w", {8, 1}, {0, 1, 0, 0, 10, 0}) + row("begin", {0, 1, 0, 1}) +
                            row("size", {-1, 1, 2, 1}) + constant("pads", {4, 2}, {0, 0, 0, 0, 0, 0, 1, 0});
  const std::string reversed = attr("ellipsis_mask", "i: 1") + attr("begin_mask", "i: 2") + attr("end_mask", "i: 2");
  const std::vector<std::pair<std::string, Values>> cases = {
      {node("y", "Mul", "h pair"), {1, 0, 3, 0, 5, 0, 7, 0}},
      {node("y", "Mean", "h space"), {4, 5}},
      {node("y", "Sum", "h last"), {3, 7, 11, 15}},
      {node("y", "ArgMax", "h last"), {1, 1, 1, 1}},
      {node("y", "Transpose", "h order"), {1, 5, 3, 7, 2, 6, 4, 8}},
      {node("y", "Slice", "h begin size"), {6, 8}},
      {node("y", "StridedSlice", "h pair pair back", reversed), {2, 1, 4, 3, 6, 5, 8, 7}},
      {node("y", "GatherV2", "h pair one"), {5, 6, 7, 8, 1, 2, 3, 4}},
      {node("y", "ConcatV2", "h x last"), {1, 2, 1, 2, 3, 4, 3, 4, 5, 6, 5, 6, 7, 8, 7, 8}},
      {node("y", "Tile", "h repeats"), {1, 2, 1, 2, 3, 4, 3, 4, 5, 6, 5, 6, 7, 8, 7, 8}},
      {node("y", "MirrorPad", "h pads", attr("mode", "s: 'REFLECT'")), {2, 1, 2, 4, 3, 4, 6, 5, 6, 8, 7, 8}},
      {node("y", "Unpack", "h", attr("num", "i: 2") + attr("axis", "i: 3")), {1, 3, 5, 7}},
      {node("g", "Greater", "h one") + node("y", "SelectV2", "g h last"), {-1, 2, 3, 4, 5, 6, 7, 8}},
      {node("f", "Reshape", "h flat") + node("y", "MatMul", "f w"), {52}},
      {node("y", "Einsum", "h h", attr("equation", "s: 'abcd,abed->aceb'")), {5, 61, 11, 83, 11, 83, 25, 113}},
  };
  for (const std::string& held :
       {node("h", "Identity", "x"), node("h", "MaxPool", "x", window("VALID") + list("ksize", {1, 1, 1, 1}))}) {
    for (const auto& [nodes, expected] : cases) {
      EXPECT_THAT(run(fmt::format("{}{}{}", start, held, nodes)), near(expected)) << held << nodes;
    }
  }
}

TEST_F(TensorFlow, EachResizeModeHasItsOwnPositions) {
  const auto resize = [&](const char* op, const std::string& flag) {
    const std::string option = flag.empty() ? "" : attr(flag, "b: true");
    return run(input({1, 1, 2, 1}) + row("size", {1, 4}) + node("y", op, "x size", option));
  };
  EXPECT_THAT(resize("ResizeBilinear", ""), near({1, 1.5, 2, 2}));
  EXPECT_THAT(resize("ResizeBilinear", "align_corners"), near({1, 4.0F / 3, 5.0F / 3, 2}));
  EXPECT_THAT(resize("ResizeBilinear", "half_pixel_centers"), near({1, 1.25, 1.75, 2}));
  EXPECT_THAT(resize("ResizeNearestNeighbor", "align_corners"), near({1, 1, 2, 2}));
}

TEST_F(TensorFlow, LrnTakesARadiusAndAnAlphaForTheSum) {
  const Graph graph =
      load(input({1, 1, 1, 8}) + node("y", "LRN", "x", attr("depth_radius", "i: 2") + attr("alpha", "f: 2e-5"))).graph;
  const Lrn lrn = std::get<Lrn>(optimize(graph).nodes.at(1).op);
  EXPECT_EQ(lrn.size, 5);
  EXPECT_FLOAT_EQ(lrn.alpha, 1e-4F);
}

TEST_F(TensorFlow, FakeQuantisationLimitsActivationsAndRoundsWeights) {
  const std::string range = attr("min", "f: 0") + attr("max", "f: 3") + attr("num_bits", "i: 2");
  EXPECT_THAT(run(input({1, 4}) + row("w", {0.4, 0.6, 9, 1}) + node("q", "FakeQuantWithMinMaxArgs", "x", range) +
                  node("r", "FakeQuantWithMinMaxArgs", "w", range) + node("y", "Mul", "q r")),
              near({0, 2, 9, 3}));
}

TEST_F(TensorFlow, ShapesAreWorkedOutAndConstantOnesCarryTheBatch) {
  const std::string start =
      input({1, 2, 2}) + row("zero", {0}) + row("one", {1}) + typed_constant("rest", "DT_INT32", {}, "int_val: -1");
  const std::string measured = node("s", "Shape", "x") +
                               node("n", "StridedSlice", "s zero one one", attr("shrink_axis_mask", "i: 1")) +
                               node("shape", "Pack", "n rest");
  for (const std::string& shape : {measured, row("shape", {1, 4}), row("shape", {1, -1}), row("shape", {-1, 4})}) {
    const std::string rest = node("f", "Reshape", "x shape") + node("y", "Sum", "f one");
    EXPECT_THAT(run(fmt::format("{}{}{}", start, shape, rest), {.sizes = {.batch = 2}}), near({10, 26})) << shape;
  }
}

TEST_F(TensorFlow, TheGraphEndsAtNonMaxSuppression) {
  const Model model = load(input({1, 4}) + node("s", "Sigmoid", "x") + constant("most", {}, {5}) +
                           node("kept", "NonMaxSuppressionV3", "x s most") + node("y", "Where", "kept"));
  EXPECT_THAT(names_of(model.graph.outputs), ElementsAre("x", "s"));
  EXPECT_THAT(model.notes, ElementsAre(HasSubstr("NonMaxSuppressionV3")));
}

TEST_F(TensorFlow, BadGraphsAreRefusedWithTheirCause) {
  const std::string x = input({1, 2, 2, 1});
  EXPECT_THAT(refusal(x + node("w", "VariableV2", "") + node("y", "Mul", "x w")), HasSubstr("freeze it"));
  EXPECT_THAT(refusal("saved_model_schema_version: 1 meta_graphs { }"), HasSubstr("SavedModel"));
  folder_.write("saved/saved_model.pb", "\x08\x01\x12\x06\x0a\x04\x12\x02\x0a\x01");
  EXPECT_THAT(input_error([&] { load_model(folder_.path("saved")); }), HasSubstr("freeze it"));
  EXPECT_THAT(refusal(x + node("y", "Add", "x z")), AllOf(HasSubstr("layer 'y'"), HasSubstr("'z'")));
  EXPECT_THAT(refusal(x + node("a", "Add", "x b") + node("b", "Relu", "a") + node("y", "Relu", "b")),
              HasSubstr("cycle"));
  EXPECT_THAT(refusal(x + node("a", "Relu", "x") + node("y", "Relu", "a:1")), HasSubstr("'a:1'"));
  EXPECT_THAT(refusal(x + constant("w", {1 << 30}, {1}) + node("y", "Mul", "x w")), HasSubstr("limit"));
  EXPECT_THAT(refusal(x + node("y", "MaxPool", "x", window("VALID") + list("ksize", {1, 3, 3, 1}))),
              HasSubstr("too small"));
  EXPECT_THAT(refusal(x + node("y", "MaxPool", "x", window("VALID") + list("ksize", {1, 1, 1, 2}))),
              HasSubstr("ksize"));
  EXPECT_THAT(refusal(x + "node { name: }"), HasSubstr("line 4"));
}

class TensorFlowCorpus : public testing::Test {
 protected:
  void SetUp() override { RIDGE_NEED_CORPUS(); }
  static std::string path(const std::string& name) { return corpus() / "tensorflow" / name; }

  // A rank, and then big-endian sizes and values.
  static Tensor read_idx(const std::string& name) {
    std::string bytes = read_file(path(name));
    for (auto word = bytes.begin() + 4; word < bytes.end(); word += 4) std::reverse(word, word + 4);
    std::vector<std::int32_t> sizes(bytes[3]);
    std::memcpy(sizes.data(), &bytes[4], 4 * sizes.size());
    Tensor tensor{{sizes.begin(), sizes.end()}};
    tensor.values.resize(element_count(tensor.shape));
    std::memcpy(tensor.values.data(), &bytes[4 + 4 * sizes.size()], 4 * tensor.values.size());
    return tensor;
  }
};

TEST_F(TensorFlowCorpus, CasesMatchAsTheyAreAndWithTheirConstantReplaced) {
  for (const std::string name : {"add_2", "conv", "matmul", "max_pool_1", "max_pool_3"}) {
    const Tensor x = read_idx("cases/" + name + ".x.idx");
    const Tensor expected = read_idx("cases/" + name + ".out.idx");
    for (const char* provider : {"reference", "simd"}) {
      for (const bool fed : {false, true}) {
        ModelOptions options;
        if (fed) options.sizes.named["x"] = x.shape;
        const Graph graph = optimize(load_model(path("cases/" + name + ".pb"), options).graph);
        const Tensor y = evaluate(graph, find_provider(provider), 1, std::vector(fed ? 1 : 0, x)).at(0);
        EXPECT_EQ(y.shape, expected.shape) << name;
        EXPECT_LT(relative_error(y.values, expected.values), 1e-5) << name << " on " << provider;
      }
    }
  }
}

TEST_F(TensorFlowCorpus, OtherGraphsLoad) {
  for (const auto& file : std::filesystem::directory_iterator(path("ops")))
    EXPECT_TRUE(load_model(file.path()).trained);
  const auto output = [](const char* name, const InputSizes& sizes) {
    const Graph graph = load_model(path(name), {.sizes = sizes}).graph;
    return graph.shape(graph.outputs.at(0).value);
  };
  EXPECT_THAT(output("trained/ESPCN_x2.pb", {.image = {{10, 12}}}), ElementsAre(1, 1, 20, 24));
  EXPECT_THAT(output("trained/cifar10_cnn.pb", {.batch = 3}), ElementsAre(3));
}

TEST_F(TensorFlowCorpus, MobileNetIsNothingButItsConvolutions) {
  const Graph graph = optimize(load_model(path("trained/mobilenet_v1_features.pb")).graph);
  EXPECT_EQ(lower(graph, find_provider("simd"), 1).steps.size(), 27U);
}

TEST_F(TensorFlowCorpus, ThePartThatRunsCanBeCutOutOfARefusedGraph) {
  const auto cut = [](const char* name, const char* from, const Shape& shape, const char* to) {
    const Graph graph = load_model(path(name), {.sizes = {.named = {{from, shape}}}, .tensors = {to}}).graph;
    EXPECT_THAT(names_of(graph.inputs), ElementsAre(from));
    return run_on(graph, seeded_tensor(shape, 0).values);
  };
  EXPECT_THAT(input_error([] { load_model(path("trained/kws_DS_CNN_S.pb")); }),
              HasSubstr("AudioSpectrogram, DecodeWav, Mfcc"));
  const Values shares = cut("trained/kws_DS_CNN_S.pb", "Mfcc", {1, 49, 10}, "labels_softmax");
  EXPECT_EQ(shares.size(), 12U);
  EXPECT_NEAR(std::accumulate(shares.begin(), shares.end(), 0.0), 1, 1e-5);

  EXPECT_THAT(input_error([] { load_model(path("trained/mtcnn.pb")); }),
              HasSubstr("LoopCond, Merge, NextIteration, Switch"));
  const Values faces = cut("trained/mtcnn.pb", "rnet/cond/CropAndResize", {1, 24, 24, 3}, "rnet/cond/prob1");
  ASSERT_EQ(faces.size(), 2U);
  EXPECT_GT(faces[0], 0.9);  // noise is no face
}

TEST_F(TensorFlowCorpus, AnyCutGivesAMessage) {
  const TemporaryFolder folder;
  const std::string bytes = read_file(path("trained/cifar10_cnn.pb"));
  for (std::size_t tenth = 0; tenth < 10; ++tenth) {
    const std::string cut = folder.write("cut.pb", bytes.substr(0, bytes.size() * tenth / 10));
    EXPECT_THAT(input_error([&] { load_model(cut); }), HasSubstr("cut.pb"));
  }
}

}  // namespace
}  // namespace ridge
