#include <fmt/format.h>

#include <numeric>

#include "models/core/model.h"
#include "models/formats/common/format.h"
#include "models/formats/registry.h"
#include "models/loading.h"
#include "support/text.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/sample_graphs.h"
#include "test/models/formats/onnx_text.h"

namespace ridge::onnx_text {
namespace {

// y = x + two floats that start at byte 4 of another file.
std::string adds_external(const std::string& location) {
  return fmt::format(
             "initializer {{ name: 'w' data_type: 1 dims: 2 data_location: EXTERNAL "
             "external_data {{ key: 'location' value: '{}' }} external_data {{ key: 'offset' value: '4' }} }}",
             location) +
         node("Add", {"x", "w"}, "y");
}

constexpr std::string_view kZeroOneTwo("\0\0\0\0\0\0\x80\x3f\0\0\0\x40", 12);

TEST_F(Onnx, CeilModeAddsNoWindowWhollyInPaddingAndCountsNoOverhang) {
  const auto pool = [](const char* type, Index kernel, const std::string& more) {
    return node(type, {"x"}, "y",
                ints("kernel_shape", {1, kernel}) + ints("strides", {1, 2}) + ints("pads", {0, 1, 0, 1}) +
                    attribute("ceil_mode", "i: 1") + more);
  };
  EXPECT_THAT(output_shape({1, 1, 1, 5}, pool("MaxPool", 2, "")), ElementsAre(1, 1, 1, 3));
  const Model average = load({1, 1, 1, 4}, pool("AveragePool", 3, attribute("count_include_pad", "i: 1")));
  EXPECT_THAT(run_on(average.graph, {1, 1, 1, 1}), near({2 / 3.F, 1, 0.5}));
}

TEST_F(Onnx, SamePaddingHasTwoSides) {
  const auto conv = [&](const std::string& mode) {
    return load({1, 1, 1, 2},
                floats("w", {1, 1, 1, 2}, {1, 10}) + node("Conv", {"x", "w"}, "y", attribute("auto_pad", mode)))
        .graph;
  };
  EXPECT_THAT(run_on(conv("s: 'SAME_UPPER'"), {1, 2}), ElementsAre(21, 2));
  EXPECT_THAT(run_on(conv("s: 'SAME_LOWER'"), {1, 2}), ElementsAre(10, 21));
}

TEST_F(Onnx, GemmHonoursItsFactorsAndItsMatrixOrder) {
  const std::string body = floats("w", {2, 3}, {1, 2, 3, 4, 5, 6}) + floats("c", {3}, {1, 2, 3}) +
                           node("Gemm", {"x", "w", "c"}, "y", attribute("alpha", "f: 2") + attribute("beta", "f: -1"));
  EXPECT_THAT(run_on(load({1, 2}, body).graph, {1, 10}), ElementsAre(81, 102, 123));
}

TEST_F(Onnx, SoftmaxChangedInOperatorSet13) {
  const std::string body = node("Softmax", {"x"}, "y", attribute("axis", "i: 1"));
  EXPECT_THAT(run_on(load({1, 2, 2}, body, 11).graph, {0, 0, 0, 0}), near({0.25, 0.25, 0.25, 0.25}));
  EXPECT_THAT(run_on(load({1, 2, 2}, body, 13).graph, {0, 0, 0, 0}), near({0.5, 0.5, 0.5, 0.5}));
}

TEST_F(Onnx, AConstantReshapeCarriesTheBatch) {
  for (const Shape& target : {Shape{1, 256}, Shape{1, -1}, Shape{-1, 256}, Shape{0, 256}}) {
    EXPECT_THAT(output_shape({1, 4, 8, 8}, list("s", target) + node("Reshape", {"x", "s"}, "y"), 2),
                ElementsAre(2, 256));
  }
  EXPECT_THAT(output_shape({8, 4, 8, 8}, list("s", {8, 256}) + node("Reshape", {"x", "s"}, "y")), ElementsAre(1, 256));
}

TEST_F(Onnx, ArithmeticOnShapesLeavesNoLayer) {
  const std::string body = list("i", {1}) + list("two", {2}) + list("rest", {-1}) + node("Shape", {"x"}, "s") +
                           node("Gather", {"s", "i"}, "c") + node("Div", {"c", "two"}, "h") +
                           node("Concat", {"rest", "h"}, "t", attribute("axis", "i: 0")) +
                           node("Reshape", {"x", "t"}, "y");
  EXPECT_THAT(output_shape({1, 7, 3}, body), ElementsAre(7, 3));
  EXPECT_EQ(load({1, 7, 3}, body).graph.nodes.size(), 1U);
}

TEST_F(Onnx, SlicesBackwardsAndToTheEnd) {
  const std::string body = list("b", {-1}) + list("e", {INT64_MIN}) + list("a", {1}) + list("s", {-2}) +
                           node("Slice", {"x", "b", "e", "a", "s"}, "y");
  EXPECT_THAT(run_on(load({1, 5}, body).graph, {0, 1, 2, 3, 4}), ElementsAre(4, 2, 0));
}

TEST_F(Onnx, EndsAtNonMaxSuppression) {
  const Model model =
      load({1, 4, 4}, list("most", {5}) + node("Sigmoid", {"x"}, "scores") +
                          node("NonMaxSuppression", {"x", "scores", "most"}, "kept") + node("TopK", {"kept"}, "y"));
  EXPECT_THAT(names_of(model.graph.outputs), ElementsAre("x", "scores"));
  EXPECT_THAT(model.notes, ElementsAre(HasSubstr("NonMaxSuppression")));
}

TEST_F(Onnx, FoldsPyTorchsExpandAndPadArithmetic) {
  const std::string expand = list("wanted", {-1, 3, -1}) + list("minus", {-1}) + list("one", {1}) +
                             node("Equal", {"wanted", "minus"}, "open") +
                             node("Where", {"open", "one", "wanted"}, "s") + node("Expand", {"x", "s"}, "y");
  EXPECT_THAT(output_shape({1, 1, 2}, expand), ElementsAre(1, 3, 2));
  const std::string pad = list("p", {1, 2, 0, 0}) + list("zero", {0}) + list("pairs", {-1, 2}) + list("minus", {-1}) +
                          list("far", {INT64_MIN}) + node("Slice", {"p", "zero", "zero"}, "none") +
                          node("Concat", {"p", "none"}, "a", attribute("axis", "i: 0")) +
                          node("Reshape", {"a", "pairs"}, "b") +
                          node("Slice", {"b", "minus", "far", "zero", "minus"}, "c") + node("Transpose", {"c"}, "d") +
                          node("Reshape", {"d", "minus"}, "e") + node("Pad", {"x", "e"}, "y");
  const Graph graph = load({1, 1}, pad).graph;
  EXPECT_THAT(run_on(graph, {7}), ElementsAre(0, 7, 0, 0));
  EXPECT_EQ(graph.nodes.size(), 1U);
}

TEST_F(Onnx, CarriesTheBatchBehindTheTokensAndIntoTheHeads) {
  for (const Index declared : {1, 8}) {
    const std::string body = node("Transpose", {"x"}, "t", ints("perm", {1, 0, 2})) + list("s", {16, declared * 2, 3}) +
                             node("Reshape", {"t", "s"}, "y");
    EXPECT_THAT(output_shape({declared, 16, 6}, body, 1), ElementsAre(16, 2, 3));
    EXPECT_THAT(output_shape({declared, 16, 6}, body, 5), ElementsAre(16, 10, 3));
  }
}

TEST_F(Onnx, KeepsTheItemsOfABatchApartOrSaysThatItCannot) {
  const std::string flat = list("s", {-1}) + node("Reshape", {"x", "s"}, "f");
  const Model view = load({1, 3}, flat + list("i", {2, 0}) + node("Gather", {"f", "i"}, "y"), 13, 2);
  EXPECT_THAT(run_on(view.graph, {1, 2, 3, 4, 5, 6}), ElementsAre(3, 1, 6, 4));
  EXPECT_THAT(input_error([&] {
                load({1, 3}, flat + node("Softmax", {"f"}, "y"), 13, 2);
              }),
              HasSubstr("layer 'y' (Softmax): it would mix the items"));
}

TEST_F(Onnx, GathersFromEachItemOfAnotherBatch) {
  const std::string best = node("ArgMax", {"x"}, "i", attribute("axis", "i: 1"));
  const auto run = [&](const std::string& body) { return run_on(load({1, 3}, body, 13, 2).graph, {1, 3, 2, 6, 4, 5}); };
  const std::string row = list("s", {1, 1}) + node("Reshape", {"g", "s"}, "y");
  EXPECT_THAT(run(best + node("GatherElements", {"x", "i"}, "g", attribute("axis", "i: 1")) + row), ElementsAre(3, 6));
  EXPECT_THAT(run(best + node("GatherND", {"x", "i"}, "y", attribute("batch_dims", "i: 1"))), ElementsAre(3, 6));
  const std::string table = floats("t", {1, 3}, {7, 8, 9});
  EXPECT_THAT(run(best + table + node("GatherElements", {"t", "i"}, "y", attribute("axis", "i: 1"))),
              ElementsAre(8, 7));
  const std::string tuples = coded("i", 6, {1, 2, 2}, {0, 2, 0, 0});
  EXPECT_THAT(run(tuples + node("GatherND", {"x", "i"}, "y")), ElementsAre(2, 1, 5, 6));
  EXPECT_THAT(input_error([&] {
                run(tuples + floats("u", {1, 2}, {0, 0}) + node("ScatterND", {"x", "i", "u"}, "y"));
              }),
              HasSubstr("only the file's own batch"));
}

TEST_F(Onnx, EinsumTakesDiagonals) {
  const auto run = [&](const std::string& equation) {
    const std::string body = node("Einsum", {"x"}, "y", attribute("equation", "s: '" + equation + "'"));
    return run_on(load({2, 2, 2}, body, 13, 2).graph, {1, 2, 3, 4, 5, 6, 7, 8});
  };
  EXPECT_THAT(run("iji->ij"), ElementsAre(1, 3, 6, 8));
  EXPECT_THAT(run("iii->i"), ElementsAre(1, 8));
  EXPECT_THAT(run("bii"), ElementsAre(5, 13));
}

TEST_F(Onnx, RepeatsAClassTokenForEachItem) {
  const std::string body =
      floats("token", {1, 1}, {9}) + node("Concat", {"token", "x"}, "y", attribute("axis", "i: 1"));
  EXPECT_THAT(run_on(load({1, 1}, body, 13, 2).graph, {1, 2}), ElementsAre(9, 1, 9, 2));
}

TEST_F(Onnx, ReadsHalfAndBrainFloatWeights) {
  const std::string add = node("Cast", {"w"}, "f", attribute("to", "i: 1")) + node("Add", {"x", "f"}, "y");
  EXPECT_THAT(run_on(load({1, 2}, coded("w", 10, {2}, {0x3e00, 0xc000}) + add).graph, {0, 0}), ElementsAre(1.5, -2));
  EXPECT_THAT(run_on(load({1, 2}, coded("w", 16, {2}, {0x3fc0, 0xc000}) + add).graph, {0, 0}), ElementsAre(1.5, -2));
}

TEST_F(Onnx, ReadsExternalDataFromBesideTheModelOrFromWeights) {
  const std::string model = write({1, 2}, adds_external("w.data"));
  EXPECT_THAT(find_format(model, "").companions(model), ElementsAre("w.data"));
  EXPECT_THAT(input_error([&] { load_model(model); }), HasSubstr("w.data"));
  EXPECT_THAT(run_on(load_model(model, {.weights = folder_.write("other", kZeroOneTwo)}).graph, {10, 20}),
              ElementsAre(11, 22));
  folder_.write("w.data", kZeroOneTwo);
  EXPECT_THAT(run_on(load_model(model).graph, {10, 20}), ElementsAre(11, 22));
  folder_.write("w.data", kZeroOneTwo.substr(0, 11));
  EXPECT_THAT(input_error([&] { load_model(model); }), HasSubstr("shorter"));
}

TEST_F(Onnx, ExternalDataStaysInsideTheModelsFolder) {
  const TemporaryFolder elsewhere;
  const std::string outside = elsewhere.write("w.data", kZeroOneTwo);
  std::filesystem::create_symlink(outside, folder_.path("link"));
  const std::string relative = std::filesystem::relative(outside, folder_.path());
  for (const std::string& location : {outside, relative, std::string("link")}) {
    EXPECT_THAT(input_error([&] { load({1, 2}, adds_external(location)); }), HasSubstr("outside the model's folder"));
  }
}

TEST_F(Onnx, QuantisedPairsKeepTheirScales) {
  const std::string body = floats("s", {}, {0.5}) + coded("z", 2, {}, {5}) + coded("q", 3, {1, 2}, {3, -4}) +
                           floats("ws", {2}, {1, 0.25}) + node("QuantizeLinear", {"x", "s", "z"}, "a") +
                           node("DequantizeLinear", {"a", "s", "z"}, "b") + node("DequantizeLinear", {"q", "ws"}, "w") +
                           node("MatMul", {"b", "w"}, "y");
  const Graph graph = load({1, 1}, body).graph;
  EXPECT_THAT(run_on(graph, {2}), ElementsAre(6, -2));
  EXPECT_THAT(run_on(graph, {1000}), ElementsAre(375, -125));
  ASSERT_EQ(graph.nodes.size(), 2U);
  EXPECT_EQ(graph.values[graph.tensors.at("b")].quantization, (Quantization{{0.5}, {5}, 0, 255}));
  EXPECT_EQ(graph.parameters(graph.nodes[1]).quantization, (Quantization{{1, 0.25}, {0, 0}}));
}

TEST_F(Onnx, ResizesAChannelsLastInput) {
  const std::string model = write({1, 8, 8, 3}, node("Transpose", {"x"}, "y", ints("perm", {0, 3, 1, 2})));
  const Graph graph = load_model(model, {.sizes = {.image = {{4, 6}}}}).graph;
  EXPECT_TRUE(graph.inputs[0].channels_last);
  EXPECT_THAT(graph.shape(graph.outputs[0].value), ElementsAre(1, 3, 4, 6));
}

TEST_F(Onnx, CutsOutThePartThatRuns) {
  const std::string model =
      write({1, 2}, node("Scan", {"x"}, "a") + node("Neg", {"a"}, "b") + node("Loop", {"b"}, "y"));
  const Graph graph = load_model(model, {.sizes = {.named = {{"a", {1, 3}}}}, .tensors = {"b"}}).graph;
  EXPECT_THAT(names_of(graph.inputs), ElementsAre("a"));
  EXPECT_THAT(run_on(graph, {1, 2, 3}), ElementsAre(-1, -2, -3));
}

TEST_F(Onnx, WhereChoosesAnInfiniteMask) {
  const std::string body = floats("zero", {}, {0}) + floats("mask", {}, {-Activation::kUnbounded}) +
                           node("Less", {"x", "zero"}, "c") + node("Where", {"c", "mask", "x"}, "y");
  EXPECT_THAT(run_on(load({1, 2}, body).graph, {-1, 3}), ElementsAre(-Activation::kUnbounded, 3));
}

// These are newer than the cases of libonnx-testdata.
TEST_F(Onnx, ReadsTheOperatorsOfRecentSets) {
  const auto run = [&](const Shape& shape, const std::string& body, const std::vector<float>& x) {
    return run_on(load(shape, body, 23).graph, x);
  };
  EXPECT_THAT(run({1, 1}, node("Gelu", {"x"}, "y"), {1}), near({0.841345F}));
  EXPECT_THAT(run({1, 1}, node("Gelu", {"x"}, "y", attribute("approximate", "s: 'tanh'")), {1}), near({0.841192F}));
  EXPECT_THAT(run({1, 2}, floats("s", {2}, {1, 2}) + node("RMSNormalization", {"x", "s"}, "y"), {10, 70}),
              near({0.2F, 2.8F}));
  const std::string groups = node("GroupNormalization", {"x", "s", "s"}, "y", attribute("num_groups", "i: 2"));
  EXPECT_THAT(run({1, 4, 1}, floats("s", {2}, {1, 2}) + groups, {0, 20, 20, 0}), near({0, 2, 4, 0}));
  EXPECT_THAT(run({1, 4, 1}, floats("s", {4}, {1, 2, 3, 4}) + groups, {0, 20, 20, 0}), near({0, 4, 6, 0}));
  const std::string wrap = node("Pad", {"x", "p", "", "a"}, "y", attribute("mode", "s: 'wrap'"));
  EXPECT_THAT(run({1, 3}, list("p", {1, 0}) + list("a", {-1}) + wrap, {1, 2, 3}), ElementsAre(3, 1, 2, 3));
  // The scores are 0, 0 and 0, 1.
  EXPECT_THAT(run({1, 1, 2, 1}, node("Attention", {"x", "x", "x"}, "y"), {0, 1}), near({0.5F, 0.731059F}));
  const std::string fitted = node("Resize", {"x", "", "", "s"}, "y",
                                  ints("axes", {2, 3}) + attribute("keep_aspect_ratio_policy", "s: 'not_larger'"));
  EXPECT_THAT(output_shape({1, 1, 4, 8}, list("s", {4, 4}) + fitted), ElementsAre(1, 1, 2, 4));
}

// The right values of resizing are ONNX Runtime's.
TEST_F(Onnx, NearestResizeRoundsInSinglePrecision) {
  const std::string rule = attribute("coordinate_transformation_mode", "s: 'asymmetric'");
  const auto resized = [&](Index from, float scale, const std::string& rounding) {
    const std::string resize = node("Resize", {"x", "", "s"}, "y", rule + attribute("nearest_mode", rounding));
    std::vector<float> positions(from);
    std::iota(positions.begin(), positions.end(), 0);
    return run_on(load({1, 1, 1, from}, floats("s", {4}, {1, 1, 1, scale}) + resize).graph, positions);
  };
  EXPECT_THAT(resized(12, 1.F / 3, "s: 'floor'"), ElementsAre(0, 3, 6, 9));
  EXPECT_THAT(resized(4, 1.1F, "s: 'floor'"), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(resized(10, 0.7F, "s: 'ceil'"), ElementsAre(0, 2, 3, 5, 6, 8, 9));
}

TEST_F(Onnx, CornersAlignWithTheRoundedSize) {
  const std::string corners =
      attribute("mode", "s: 'linear'") + attribute("coordinate_transformation_mode", "s: 'align_corners'");
  const auto halved = [&](const std::string& more) {
    const std::string body = floats("s", {4}, {1, 1, 1, 0.5}) + node("Resize", {"x", "", "s"}, "y", corners + more);
    return run_on(load({1, 1, 1, 7}, body, 18).graph, {0, 1, 2, 3, 4, 5, 6});
  };
  EXPECT_THAT(halved(""), near({0, 3, 6}));
  // Antialiasing stretches the filter by the scale, to weights of 1, 2 and 1, and not by the step of 3.
  EXPECT_THAT(halved(attribute("antialias", "i: 1")), near({0.25, 3, 5.75}));
}

TEST_F(Onnx, FollowsOnnxRuntimeWhereTheTextDiffers) {
  const std::string same = attribute("auto_pad", "s: 'SAME_UPPER'");
  const std::string pool = node("MaxPool", {"x"}, "y", same + ints("kernel_shape", {1, 3}) + ints("dilations", {1, 2}));
  EXPECT_THAT(run_on(load({1, 1, 1, 5}, pool).graph, {0, 1, 2, 3, 4}), ElementsAre(3, 4, 3));
  const std::string sparse = same + ints("kernel_shape", {1}) + ints("strides", {3});
  EXPECT_THAT(run_on(load({1, 1, 6}, node("AveragePool", {"x"}, "y", sparse)).graph, {0, 1, 2, 3, 4, 5}),
              ElementsAre(1, 4));
  const std::string spread = node("ConvTranspose", {"x", "w"}, "y", same + ints("strides", {1, 2}));
  EXPECT_THAT(run_on(load({1, 1, 1, 2}, floats("w", {1, 1, 1, 1}, {2}) + spread).graph, {1, 2}), ElementsAre(2, 0, 4));
  const std::string backwards = list("last", {-1}) + list("end", {std::numeric_limits<Index>::max()}) +
                                node("Slice", {"x", "last", "end", "last", "last"}, "y");
  EXPECT_THAT(run_on(load({1, 3}, backwards).graph, {1, 2, 3}), ElementsAre(3, 2, 1));
}

TEST_F(Onnx, AnAttentionRowWithoutKeysGivesZeros) {
  const auto attend = [&](const std::string& mask) {
    return run_on(load({1, 1, 2, 1}, mask + node("Attention", {"x", "x", "x", "m"}, "y"), 23).graph, {1, 2});
  };
  EXPECT_THAT(attend(coded("m", 9, {2, 2}, {0, 0, 0, 1})), ElementsAre(0, 2));
  for (const float hidden : {-Activation::kUnbounded, std::numeric_limits<float>::lowest()}) {
    EXPECT_THAT(attend(floats("m", {2, 2}, {hidden, hidden, -1e30F, hidden})), ElementsAre(0, 1));
  }
}

TEST_F(Onnx, CausalityAndAMaskTogetherCanHideARow) {
  const auto attend = [&](const std::string& before, const std::vector<std::string>& inputs) {
    const std::string body = before + node("Attention", inputs, "y", attribute("is_causal", "i: 1"));
    return run_on(load({1, 1, 2, 1}, body, 23).graph, {1, 2});
  };
  // The second query has the scores 2 and 4.
  EXPECT_THAT(attend("", {"x", "x", "x"}), near({1, 1.880797F}));
  EXPECT_THAT(attend(coded("m", 9, {2}, {0, 1}), {"x", "x", "x", "m"}), ElementsAre(0, 2));
}

TEST_F(Onnx, HeadsShareKeysAndAreMaskedApart) {
  // Zero keys give each head the mean of the values that it sees. The second head's first row is hidden.
  const std::string body = floats("k", {1, 2, 1}, {0, 0}) + floats("v", {1, 2, 1}, {2, 6}) +
                           coded("m", 9, {2, 2, 2}, {1, 1, 1, 0, 0, 0, 0, 1}) +
                           node("Attention", {"x", "k", "v", "m"}, "y",
                                attribute("q_num_heads", "i: 2") + attribute("kv_num_heads", "i: 1"));
  EXPECT_THAT(run_on(load({1, 2, 2}, body, 23).graph, {1, 2, 3, 4}), near({4, 0, 2, 6}));
}

TEST_F(Onnx, LargeOperatorsStayWhole) {
  const auto operators = [&](const std::string& type, const std::vector<std::string>& inputs) {
    const Graph graph = load({1, 2, 2, 2}, floats("s", {2}, {1, 2}) + node(type, inputs, "y"), 23).graph;
    std::vector<std::string> names(graph.nodes.size());
    for (std::size_t i = 0; i < names.size(); ++i) names[i] = op_name(graph.nodes[i].op);
    return names;
  };
  EXPECT_THAT(operators("LayerNormalization", {"x", "s", "s"}), ElementsAre("layer_norm"));
  EXPECT_THAT(operators("InstanceNormalization", {"x", "s", "s"}), ElementsAre("group_norm"));
  EXPECT_THAT(operators("Attention", {"x", "x", "x"}), ElementsAre("attention"));
}

TEST_F(Onnx, WherePassesOverTheNanOfTheOtherBranch) {
  const std::string body = floats("zero", {}, {0}) + node("Greater", {"x", "zero"}, "c") + node("Sqrt", {"x"}, "root") +
                           node("Neg", {"root"}, "a") + node("Where", {"c", "a", "x"}, "y");
  EXPECT_THAT(run_on(load({1, 3}, body).graph, {-4, 9, 0}), ElementsAre(-4, -3, 0));
}

TEST_F(Onnx, ACastToSmallIntegersKeepsTheLowBits) {
  const auto cast = [](const char* from, const char* to, int type) {
    return node("Cast", {from}, to, attribute("to", fmt::format("i: {}", type)));
  };
  const std::vector<float> x = {256, 300, -1, -200};
  EXPECT_THAT(run_on(load({1, 4}, cast("x", "i", 6) + cast("i", "y", 2)).graph, x), ElementsAre(0, 44, 255, 56));
  EXPECT_THAT(run_on(load({1, 4}, cast("x", "i", 6) + cast("i", "y", 3)).graph, x), ElementsAre(0, 44, -1, 56));
  const std::string folded =
      list("i", {300, -1}) + cast("i", "u", 2) + cast("u", "f", 1) + node("Add", {"x", "f"}, "y");
  EXPECT_THAT(run_on(load({1, 2}, folded).graph, {0, 0}), ElementsAre(44, 255));
}

TEST_F(Onnx, ReadsWhatOperatorSet29Changed) {
  const std::string gemm = floats("w", {2, 1}, {1, 10}) + node("Gemm", {"x", "w"}, "y");
  EXPECT_THAT(run_on(load({1, 2, 2}, gemm, 29).graph, {1, 2, 3, 4}), ElementsAre(21, 43));
  const std::string norm =
      node("MeanVarianceNormalization", {"x"}, "y", ints("axes", {}) + attribute("epsilon", "f: 1"));
  EXPECT_THAT(run_on(load({1, 2}, norm, 29).graph, {1, 3}), near({-0.5, 0.5}));
  EXPECT_THAT(input_error([&] { load({1, 2}, gemm, 99); }), HasSubstr("operator set is 99"));
}

TEST_F(Onnx, RefusesByNameWhatItWouldIgnore) {
  const auto error = [&](const std::string& body) { return input_error([&] { load({1, 1, 2, 2}, body, 25); }); };
  EXPECT_THAT(error(node("Relu", {"x"}, "y", attribute("alpha", "f: 1"))), HasSubstr("attribute 'alpha'"));
  EXPECT_THAT(error(node("Elu", {"x"}, "y", attribute("alpha", "s: '2'"))), HasSubstr("'alpha' must hold numbers"));
  EXPECT_THAT(error(node("Attention", {"x", "x", "x"}, "y", attribute("softcap", "f: 1"))), HasSubstr("softcap"));
  EXPECT_THAT(error(node("Add", {"x", "x", "x"}, "y")), HasSubstr("input number 3, 'x'"));
  EXPECT_THAT(error(node("Relu", {"x"}, "kept", "output: 'y'")), HasSubstr("output number 2, 'y'"));
  EXPECT_THAT(error(floats("w", {1, 1, 1, 1}, {1}) + node("Conv", {"x", "w"}, "y", ints("kernel_shape", {2, 2}))),
              HasSubstr("kernel_shape"));
  // Arithmetic on shapes takes another path.
  for (const char* type : {"Neg", "Transpose"}) {
    EXPECT_THAT(
        error(list("s", {1}) + node(type, {"s"}, "t", attribute("novel", "i: 0")) + node("Add", {"x", "t"}, "y")),
        HasSubstr("attribute 'novel'"));
  }
}

TEST_F(Onnx, TakesAttributesThatChangeNothing) {
  const std::string body = floats("one", {1, 1}, {1}) +
                           node("Relu", {"x"}, "a", ints("consumed_inputs", {0}) + attribute("__tag", "s: 'a'")) +
                           node("Gemm", {"a", "one"}, "b", attribute("beta", "f: 0") + attribute("broadcast", "i: 1")) +
                           node("Dropout", {"b", "one"}, "y", attribute("seed", "i: 7") + "output: 'mask'");
  EXPECT_THAT(run_on(load({1, 1}, body).graph, {3}), ElementsAre(3));
}

TEST_F(Onnx, NamesTheCauseOfAFault) {
  const auto error = [&](const std::string& body) { return input_error([&] { load({1, 2}, body); }); };
  EXPECT_THAT(error(node("Scan", {"x"}, "a") + node("Loop", {"a"}, "y")),
              HasSubstr("unsupported operators: Loop, Scan"));
  EXPECT_THAT(error(node("Relu", {"y"}, "y")), HasSubstr("layer 'y' depends on its own output"));
  EXPECT_THAT(error(node("Relu", {"z"}, "y")), HasSubstr("layer 'y' (Relu): no earlier layer makes the tensor 'z'"));
  EXPECT_THAT(error(floats("w", {2, 3}, {1}) + node("MatMul", {"x", "w"}, "y")), HasSubstr("tensor 'w'"));
  EXPECT_THAT(error(floats("w", {3}, {1, 2, 3}) + node("Add", {"x", "w"}, "y")), HasSubstr("do not match"));
  EXPECT_THAT(error(node("Gather", {"x", "x"}, "y")), HasSubstr("indices are not integers"));
  EXPECT_THAT(error(node("Tile", {"x", "x"}, "y")), HasSubstr("must be a constant"));
  EXPECT_THAT(error(coded("w", 22, {2}, {1}) + node("Add", {"x", "w"}, "y")), HasSubstr("element type 22"));
  EXPECT_THAT(error(list("s", {1, 5}) + node("Split", {"x", "s"}, "y", "output: 'z'")), HasSubstr("do not add up"));
}

}  // namespace
}  // namespace ridge::onnx_text
