#include <fmt/format.h>

#include <cfloat>
#include <cmath>

#include "models/core/model.h"
#include "models/loading.h"
#include "support/text.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/sample_graphs.h"

namespace ridge {
namespace {

template <class Number>
std::string bytes_of(const std::vector<Number>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)};
}

std::string floats(const std::vector<float>& numbers) { return bytes_of(numbers); }

// Tenths from -0.5 to 0.5, in no order.
std::vector<float> tenths(Index count) {
  std::vector<float> values(count);
  for (Index i = 0; i < count; ++i) values[i] = static_cast<float>((i * 7 + count) % 11 - 5) / 10;
  return values;
}

// Arrays of them, each after the tag of f32.
std::string tagged_tenths(const Shape& counts) {
  std::string bytes;
  for (const Index count : counts) bytes += floats({0}) + floats(tenths(count));
  return bytes;
}

class Ncnn : public testing::Test {
 protected:
  // `layers` start on line 4, after an input "x" with these settings.
  Model load(const std::string& input, const std::vector<std::string>& layers, const std::string& weights = "") const {
    std::filesystem::remove(folder_.path("m.bin"));
    if (!weights.empty()) folder_.write("m.bin", weights);
    const std::string text =
        fmt::format("7767517\n{0} {0}\nInput in 0 1 x {1}\n{2}\n", layers.size() + 1, input, fmt::join(layers, "\n"));
    return load_model(folder_.write("m.param", text), options_);
  }

  std::string error(const std::vector<std::string>& layers, const std::string& weights = "") const {
    return input_error([&] { load("0=2", layers, weights); });
  }

  // One layer from x to y.
  std::vector<float> apply(const std::string& type, const std::string& settings, const std::string& input,
                           const std::vector<float>& values, const std::vector<float>& weights = {}) const {
    return run_on(load(input, {type + " l 1 1 x y " + settings}, floats(weights)).graph, values);
  }

  std::vector<float> on_tenths(const std::string& input, const std::vector<std::string>& layers,
                               const std::string& weights = "") const {
    const Graph graph = load(input, layers, weights).graph;
    return run_on(graph, tenths(element_count(graph.shape(graph.inputs[0].value))));
  }

  TemporaryFolder folder_;
  ModelOptions options_;
};

TEST_F(Ncnn, ReadsOddNumbers) {
  EXPECT_THAT(run_on(load("0=2", {"Clip c 1 1 x y 0=.00001 1=inf"}).graph, {-1, 1e30F}), ElementsAre(1e-5F, 1e30F));
  const Model leaky = load("0=1", {"InnerProduct f 1 1 x y 0=1 2=1 9=2 -23310=1,-55.8"}, floats({0, 1}));
  EXPECT_THAT(run_on(leaky.graph, {-1}), ElementsAre(55.8F));
  EXPECT_THAT(run_on(load("0=1", {"DarknetActivation d 1 1 x y 0=3"}).graph, {-2}), ElementsAre(-2));
}

TEST_F(Ncnn, ReadsHalfAndTableWeights) {
  const std::string layer = "InnerProduct f 1 1 x y 0=3 1=1 2=3";
  const std::string halves = bytes_of<std::uint16_t>({0x6B47, 0x0130, 0x3c00, 0xc100, 0x3800, 0});
  EXPECT_THAT(run_on(load("0=1", {layer}, halves + floats({0, 0, 10})).graph, {2}), ElementsAre(2, -5, 11));
  std::vector<float> table(256);
  table[7] = 3;
  const std::string indexed = bytes_of<std::uint32_t>({1}) + floats(table) + bytes_of<std::uint8_t>({7, 0, 7, 0});
  EXPECT_THAT(run_on(load("0=1", {layer}, indexed + floats({0, 1, 0})).graph, {2}), ElementsAre(6, 1, 6));
}

TEST_F(Ncnn, OrdersBatchNormsWeights) {
  const Model model =
      load("0=1 1=1 2=1", {"BatchNorm b 1 1 x y 0=1 1=1", "Scale s 1 1 y z 0=1 1=1"}, floats({6, 1, 3, 10, 2, 100}));
  EXPECT_THAT(run_on(model.graph, {5}), near({2 * ((5 - 1) / 2.0F * 6 + 10) + 100}));
}

TEST_F(Ncnn, PoolsAsNcnnDoes) {
  const std::string row = "0=4 1=1 2=1";
  const std::vector<float> ones = {1, 1, 1, 1};
  EXPECT_THAT(run_on(load(row, {"Pooling p 1 1 x y 0=1 1=3 11=1 2=2 3=1 13=0"}).graph, ones), near({1, 1, 1}));
  EXPECT_THAT(run_on(load(row, {"Pooling p 1 1 x y 0=1 1=3 11=1 2=2 3=1 13=0 6=1"}).graph, ones),
              near({2 / 3.F, 1, 1 / 3.F}));
  EXPECT_THAT(run_on(load(row, {"Pooling p 1 1 x y 1=3 11=1 2=2 5=1"}).graph, {1, 2, 3, 4}), ElementsAre(3));
  EXPECT_THAT(run_on(load(row, {"Pooling p 1 1 x y 1=3 11=1 2=2 5=3"}).graph, {1, 2, 3, 4}), ElementsAre(2, 4));
}

// The values are ncnn's.
TEST_F(Ncnn, PoolsWithWindowsThatMissTheInput) {
  const std::string row = "0=3 1=1";
  EXPECT_THAT(apply("Pooling1D", "1=2 2=2 3=1", row, {1, 2, 3}), ElementsAre(1, 3, -FLT_MAX));
  EXPECT_THAT(apply("Pooling1D", "1=1 2=2 3=1 5=1", row, {1, 2, 3}), ElementsAre(-FLT_MAX, 2, -FLT_MAX));
  EXPECT_THAT(apply("Pooling1D", "1=4 2=2", row, {1, 2, 3}), ElementsAre(3, 3));
  EXPECT_THAT(apply("Pooling1D", "0=1 1=2 2=2 3=1 6=1", row, {1, 2, 3}), near({0.5F, 2.5F, 0}));
  EXPECT_THAT(apply("Pooling1D", "0=1 1=2 2=2 3=1", row, {1, 2, 3}), ElementsAre(1, 2.5F, testing::IsNan()));
}

TEST_F(Ncnn, AnAverageInSameModeLeavesOutTheStatedPadding) {
  const std::string row = "0=4 1=1";
  EXPECT_THAT(apply("Pooling1D", "0=1 1=3 5=2", row, {3, 6, 9, 12}), near({3, 6, 9, 7}));
  EXPECT_THAT(apply("Pooling1D", "0=1 1=3 3=1 5=2", row, {3, 6, 9, 12}), near({4.5F, 6, 9, 10.5F}));
  EXPECT_THAT(apply("Pooling1D", "0=1 1=3 3=2 14=0 5=2", row, {3, 6, 9, 12}), near({6, 7.5F, 9, 7}));
}

TEST_F(Ncnn, BatchNormDividesByNoZero) {
  EXPECT_THAT(apply("BatchNorm", "0=1", "0=1", {3}, {1e-4F, 1, 0, 5}), near({7}));
}

TEST_F(Ncnn, EvaluatesAnEinsum) {
  const auto einsum = [](const std::string& blobs, const std::string& equation) {
    const std::vector<int> codes(equation.begin(), equation.end());
    return fmt::format("Einsum e {} y -23300={},{}", blobs, codes.size(), fmt::join(codes, ","));
  };
  const std::vector<float> x = {1, 2, 3, 4};
  EXPECT_THAT(run_on(load("0=2 1=2", {einsum("2 1 x x", "ik,kj->ij")}).graph, x), ElementsAre(7, 10, 15, 22));
  EXPECT_THAT(run_on(load("0=2 1=2", {einsum("1 1 x", "ji->i")}).graph, x), ElementsAre(4, 6));
  options_.sizes.batch = 2;
  const Model scaled = load("0=2", {"MemoryData m 0 1 w 0=2 1=1", einsum("2 1 w x", "ij,j->i")}, floats({1, 10}));
  EXPECT_THAT(run_on(scaled.graph, x), ElementsAre(21, 43));
  EXPECT_THAT(error({einsum("1 1 x", "ii")}), HasSubstr("equation 'ii' is not supported"));
  EXPECT_THAT(error({einsum("1 1 x", "ij->i")}), HasSubstr("does not match its inputs"));
}

TEST_F(Ncnn, CountsAxesWithoutTheBatch) {
  const std::vector<float> six = {0, 1, 2, 3, 4, 5};
  const std::string image = "0=3 1=1 2=2";
  EXPECT_THAT(run_on(load(image, {"Permute p 1 1 x y 0=3"}).graph, six), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(run_on(load(image, {"Slice s 1 2 x a b -23300=2,1,-233 1=2", "Concat c 2 1 b a y 0=-1"}).graph, six),
              ElementsAre(1, 2, 0, 4, 5, 3));
  EXPECT_THAT(run_on(load(image, {"Crop c 1 1 x y -23309=1,1 -23310=1,2 -23311=1,0"}).graph, six),
              ElementsAre(3, 4, 5));
  EXPECT_THAT(run_on(load(image, {"Pooling p 1 1 x m 4=1", "BinaryOp b 2 1 x m y 0=7"}).graph, six),
              ElementsAre(2, 1, 0, 2, 1, 0));
}

// A tagged array of floats starts with a 0.
TEST_F(Ncnn, Convolves) {
  const std::string pair = "0=2 1=1 2=1";
  EXPECT_THAT(apply("Convolution1D", "0=1 1=2 4=1 6=2 18=5", "0=2 1=1", {1, 2}, {0, 1, 10}), ElementsAre(15, 21, 52));
  EXPECT_THAT(apply("Deconvolution", "0=1 1=3 11=1 3=2 6=3", pair, {1, 10}, {0, 1, 2, 3}),
              ElementsAre(1, 2, 13, 20, 30));
  EXPECT_THAT(apply("Deconvolution", "0=1 1=3 11=1 3=2 4=-234 20=4 21=1 6=3", pair, {1, 10}, {0, 1, 2, 3}),
              ElementsAre(2, 13, 20, 30));
  EXPECT_THAT(apply("DeconvolutionDepthWise1D", "0=2 1=1 6=2 7=2 18=1", "0=1 1=2", {1, 10}, {0, 2, 3}),
              ElementsAre(2, 0, 30, 0));
}

TEST_F(Ncnn, PoolsAndResizesToASize) {
  const std::string row = "0=3 1=1 2=1";
  EXPECT_THAT(apply("Pooling", "0=1 7=1 8=2 18=1", row, {1, 3, 7}), near({2, 5}));
  EXPECT_THAT(apply("Pooling1D", "1=2 2=2", "0=3 1=1", {1, 3, 2}), ElementsAre(3, 2));
  EXPECT_THAT(apply("Interp", "0=2 2=1.5", row, {0, 6, 12}), near({0, 3, 7, 11}));
  // Halfway between two pixels, the cubic's weights are -3/32, 19/32, 19/32 and -3/32.
  EXPECT_THAT(apply("Interp", "0=3 3=1 4=5 6=1", row, {0, 32, 0}), near({0, 19, 32, 19, 0}));
  EXPECT_THAT(apply("Interp", "0=1 9=\"*(0w,2),0h\"", row, {1, 2, 3}), ElementsAre(1, 1, 2, 2, 3, 3));
}

TEST_F(Ncnn, MultipliesMatrices) {
  const std::string square = "0=2 1=2";
  const std::vector<float> x = {1, 2, 3, 4};
  EXPECT_THAT(apply("Gemm", "3=1 5=1 6=1 8=1 9=2 10=4", square, x, {0, 1, 10, 0, 100}), ElementsAre(121, 143));
  EXPECT_THAT(apply("Gemm", "0=2 1=3 4=1 6=1 7=1 9=2", square, x, {0, 1, 10, 0, 1}), ElementsAre(68, 90));
  EXPECT_THAT(run_on(load(square, {"MatMul m 2 1 x x y 0=1"}).graph, x), ElementsAre(5, 11, 11, 25));
  EXPECT_THAT(run_on(load(square, {"Gemm m 3 1 x x x y 14=1"}).graph, x), ElementsAre(8, 18, 12, 26));
}

TEST_F(Ncnn, Attends) {
  // The tokens are 0 and 1, so the second scores them as 0 and 2, and the first scores them alike.
  const float share = 1 / (1 + std::exp(-2.F));
  EXPECT_THAT(apply("MultiHeadAttention", "0=1 2=1", "0=1 1=2", {0, 1}, {0, 2, 0, 0, 1, 0, 0, 1, 0, 0, 3, 1}),
              near({2.5F, 3 * share + 1}));
  EXPECT_THAT(run_on(load("0=1 1=2 2=1", {"SDPA a 3 1 x x x y 6=2"}).graph, {0, 1}), near({0.5F, share}));
}

// In this test and the next five, the values are ncnn's.
TEST_F(Ncnn, SdpaGivesZerosForAWhollyMaskedRow) {
  const Model model = load("0=1 1=2 2=1", {"MemoryData m 0 1 m 0=2 1=2", "SDPA a 4 1 x x x m y 5=1"},
                           floats({-HUGE_VALF, -HUGE_VALF, -HUGE_VALF, 0}));
  EXPECT_THAT(run_on(model.graph, {1, 2}), near({0, 2}));
}

TEST_F(Ncnn, Recurs) {
  const std::string steps = "0=3 1=2";
  EXPECT_THAT(on_tenths(steps, {"RNN l 1 1 x y 0=2 1=6 2=1"}, tagged_tenths({6, 2, 4})),
              near({-0.309364F, 0.472808F, -0.0599281F, 0.57167F}));
  EXPECT_THAT(on_tenths(steps, {"GRU l 1 1 x y 0=2 1=36 2=2"}, tagged_tenths({36, 16, 24})),
              near({-0.280636F, 0.147024F, -0.123747F, -0.0618463F, -0.427218F, 0.187797F, -0.0647355F, -0.0485094F}));
  EXPECT_THAT(on_tenths(steps, {"LSTM l 1 1 x y 0=2 1=48 2=2"}, tagged_tenths({48, 16, 32})),
              near({-0.056799F, 0.066785F, -0.0882255F, -0.234876F, -0.0957324F, 0.0971305F, -0.0511249F, -0.143003F}));
  EXPECT_THAT(on_tenths(steps,
                        {"MemoryData h 0 1 h 0=2 1=1", "MemoryData c 0 1 c 0=2 1=1", "LSTM l 3 3 x h c s a b 0=2 1=24",
                         "Concat j 3 1 s a b y"},
                        floats({1, -1, 0.5F, 2}) + tagged_tenths({24, 8, 16})),
              near({-0.0500575F, 0.48555F, 0.0711006F, 0.222446F, 0.0711006F, 0.222446F, 0.18709F, 0.39551F}));
  EXPECT_THAT(error({"LSTM l 1 1 x y 0=1 1=16 3=2"}), HasSubstr("projection"));
}

TEST_F(Ncnn, ConvolvesVolumes) {
  EXPECT_THAT(
      on_tenths("0=3 1=1 11=3 2=2", {"Convolution3D l 1 1 x y 0=1 1=2 11=1 21=3 23=2 24=1 17=2 5=1 6=12 18=1.0"},
                tagged_tenths({12}) + floats(tenths(1))),
      near({-0.11F, -0.08F, -0.53F, -0.53F}));
  EXPECT_THAT(
      on_tenths("0=2 1=1 11=2 2=2", {"ConvolutionDepthWise3D l 1 1 x y 0=2 1=2 4=-233 6=16 7=2"}, tagged_tenths({16})),
      near({0.33F, -0.1F, -0.08F, 0, -0.3F, 0.17F, 0.1F, -0.03F}));
  EXPECT_THAT(on_tenths("0=1 1=1 11=2 2=2", {"Deconvolution3D l 1 1 x y 0=2 1=1 21=3 23=2 24=1 17=0 20=1 6=12"},
                        tagged_tenths({12})),
              near({0.01F, 0.27F, -0.19F, 0.09F, 0, -0.01F, -0.38F, -0.05F, 0.23F, 0}));
  EXPECT_THAT(on_tenths("0=1 1=1 11=1 2=4", {"DeconvolutionDepthWise3D l 1 1 x y 0=4 1=1 21=2 22=2 6=16 7=2"},
                        tagged_tenths({16})),
              near({-0.15F, 0, 0.09F, 0.15F, 0, -0.27F, -0.06F, 0, -0.06F, -0.06F, 0, 0.16F}));
}

TEST_F(Ncnn, PadsTheDepthAtItsEndInSameLower) {
  const std::string ones = std::string(4, '\0') + floats(std::vector(8, 1.0F));
  const Graph graph = load("0=2 1=1 11=2 2=1", {"Convolution3D l 1 1 x y 0=1 1=2 4=-234 6=8"}, ones).graph;
  EXPECT_THAT(run_on(graph, {1, 10, 100, 1000}), near({101, 1111, 100, 1100}));
}

TEST_F(Ncnn, PoolsVolumes) {
  const auto pooled = [&](const std::string& input, const std::string& settings) {
    return on_tenths(input, {"Pooling3D l 1 1 x y " + settings});
  };
  EXPECT_THAT(pooled("0=3 1=2 11=3 2=1", "1=2 2=2"), near({0.2F, 0.5F, 0.5F, 0.1F}));
  EXPECT_THAT(pooled("0=2 1=1 11=2 2=1", "0=1 1=1 21=2 23=1 16=0 5=1"), near({-0.1F, -0.5F, 0.05F, -0.35F}));
  EXPECT_THAT(pooled("0=2 1=1 11=2 2=1", "0=1 1=2 5=3"), near({0.0125F, -0.075F, 0.025F, 0}));
  EXPECT_THAT(pooled("0=2 1=1 11=2 2=2", "0=1 4=1"), near({-0.025F, 0.025F}));
  EXPECT_THAT(pooled("0=2 1=2 11=3 2=1", "0=1 7=1 8=1 28=2"), near({-0.0125F, 0.0375F}));
}

TEST_F(Ncnn, WorksAlongLines) {
  EXPECT_THAT(on_tenths("0=3 1=2", {"RMSNorm l 1 1 x y 0=3"}, floats(tenths(3))),
              near({-0.067548F, -0.50661F, 0.135096F, 0, -0.6887F, 0.103305F}));
  EXPECT_THAT(on_tenths("0=2 1=2 2=1", {"RMSNorm l 1 1 x y 0=4 1=0.0 2=0"}),
              near({-0.342997F, -1.714986F, 0.685994F, -0.685994F}));
  EXPECT_THAT(on_tenths("0=2 1=3", {"CumulativeSum l 1 1 x y 0=-2"}), near({0.1F, -0.3F, 0.5F, -0.3F, 0.1F, 0}));
}

TEST_F(Ncnn, EmbedsTokensAndPositions) {
  const Graph graph =
      load("0=2", {"Split s 1 1 x a", "Embed e 1 1 a y 0=2 1=3 2=1 3=6"}, tagged_tenths({6}) + floats(tenths(2))).graph;
  EXPECT_EQ(graph.inputs[0].type, DataType::i32);
  EXPECT_THAT(run_on(graph, {2, 0}), near({-0.7F, 0.7F, -0.2F, 0.1F}));
  EXPECT_THAT(error({"ReLU r 1 1 x a", "Embed e 1 1 a y 0=2 1=3 3=6"}), HasSubstr("must come from an input"));

  const auto turned = [&](Index width, const std::string& settings) {
    const auto table = [&](char name) { return fmt::format("MemoryData {0} 0 1 {0} 0={1} 1=2", name, width); };
    return on_tenths("0=4 1=2 2=1", {table('c'), table('s'), "RotaryEmbed r 3 1 x c s y " + settings},
                     floats(tenths(4 * width)));
  };
  EXPECT_THAT(turned(2, ""), near({-0.01F, -0.09F, -0.21F, -0.07F, 0.09F, 0.01F, -0.07F, -0.21F}));
  EXPECT_THAT(turned(4, ""), near({0.05F, 0.1F, -0.03F, -0.02F, 0.14F, 0.19F, 0, -0.4F}));
  EXPECT_THAT(turned(2, "0=1"), near({0.07F, -0.09F, -0.05F, -0.27F, 0.05F, -0.27F, -0.07F, -0.09F}));
}

TEST_F(Ncnn, KeepsLargeOperatorsWhole) {
  const auto operators = [&](const std::string& layer) {
    std::vector<std::string_view> names;
    const Graph graph = load("0=2 1=2", {layer}).graph;
    for (const Node& node : graph.nodes) names.push_back(op_name(node.op));
    return names;
  };
  EXPECT_THAT(operators("MultiHeadAttention a 1 1 x y 0=2 1=2 2=4"), Contains("attention"));
  EXPECT_THAT(operators("LayerNorm n 1 1 x y 0=2"), ElementsAre("layer_norm"));
  EXPECT_THAT(operators("GroupNorm n 1 1 x y 0=1 1=2"), ElementsAre("group_norm"));
}

TEST_F(Ncnn, Normalises) {
  const std::string image = "0=2 1=1 2=2";
  EXPECT_THAT(apply("LayerNorm", "0=2 1=0", image, {1, 3, 9, 5}, {2, 3, 10, 20}), near({8, 23, 12, 17}));
  EXPECT_THAT(apply("InstanceNorm", "0=2 1=0", image, {1, 3, 9, 5}, {2, 3, 10, 20}), near({8, 12, 23, 17}));
  EXPECT_THAT(apply("GroupNorm", "1=2 2=0 3=0", image, {1, 1, 5, 5}), near({-1, -1, 1, 1}));
  EXPECT_THAT(apply("Normalize", "2=0 3=2", image, {3, 0, 4, 2}, {1, 10}), near({0.6F, 0, 8, 10}));
}

TEST_F(Ncnn, AppliesFunctions) {
  EXPECT_THAT(apply("ELU", "", "0=2", {-1, 2}), near({0.1F * std::expm1(-1.F), 2}));
  EXPECT_THAT(apply("SELU", "", "0=2", {-1, 2}), near({-1.1113307F, 2.101402F}));
  EXPECT_THAT(apply("GELU", "", "0=1", {1}), near({0.8413447F}));
  EXPECT_THAT(apply("Mish", "", "0=1", {1}), near({0.8650984F}));
  EXPECT_THAT(apply("Power", "0=2 1=3 2=1", "0=1", {1}), near({16}));
  EXPECT_THAT(apply("Threshold", "0=1", "0=3", {0, 1, 2}), near({0, 0, 1}));
  EXPECT_THAT(apply("UnaryOp", "0=19", "0=2", {-1.7F, 2.7F}), near({-1, 2}));
  EXPECT_THAT(apply("BinaryOp", "0=6 1=1 2=3", "0=1", {-2}), near({-8}));
  EXPECT_THAT(apply("BinaryOp", "0=9 1=1 2=3", "0=1", {2}), near({9}));
  EXPECT_THAT(apply("Reduction", "0=8 1=0 2=2 -23303=1,-1 5=1", "0=2 1=2", {3, 4, 0, -1}), near({10, 2}));
}

TEST_F(Ncnn, MovesValues) {
  const std::vector<float> eight = {0, 1, 2, 3, 4, 5, 6, 7};
  EXPECT_THAT(apply("PixelShuffle", "0=2 1=1", "0=1 1=1 2=8", eight), ElementsAre(0, 2, 4, 6, 1, 3, 5, 7));
  EXPECT_THAT(apply("Reorg", "0=2", "0=4 1=2 2=1", eight), ElementsAre(0, 2, 1, 3, 4, 6, 5, 7));
  EXPECT_THAT(apply("Permute", "0=7", "0=2 1=2 11=1 2=2", eight), ElementsAre(0, 2, 1, 3, 4, 6, 5, 7));
  EXPECT_EQ(apply("Reshape", "0=-1 3=1", "0=4 1=1 2=2", eight), eight);
  EXPECT_THAT(apply("Padding", "2=2 3=1 4=2", "0=3", {1, 2, 3}), ElementsAre(3, 2, 1, 2, 3, 2));
  EXPECT_THAT(apply("Tile", "2=2,1", "0=2", {1, 2}), ElementsAre(1, 2, 1, 2));
  EXPECT_THAT(
      run_on(load("0=3", {"Crop c 1 1 x a 19=\"-(0w,1)\" 20=\"0w\"", "CopyTo t 2 1 x a y 0=1"}).graph, {1, 2, 3}),
      ElementsAre(1, 3, 3));
  const Graph graph =
      load("0=1 1=3 2=2", {"Squeeze s 1 1 x a 3=-1", "ExpandDims e 1 1 a b 3=0,2", "Reshape r 1 1 b y 6=\"-1,0d\""})
          .graph;
  EXPECT_THAT(graph.shape(graph.tensors.at("b")), ElementsAre(1, 1, 2, 1, 3));
  EXPECT_THAT(graph.shape(graph.tensors.at("y")), ElementsAre(1, 2, 3));
}

TEST_F(Ncnn, ReadsAFileAsPeopleSaveIt) {
  folder_.write("M.BIN", floats({0, 3}));
  const std::string text =
      "\xEF\xBB\xBF"
      "7767517\r\n\r\n2 2\r\nInput\tin 0 1 x 0=1 \r\n\r\n InnerProduct f 1 1 x y 0=1\t2=1\r\n\r\n";
  EXPECT_THAT(run_on(load_model(folder_.write("M.PARAM", text)).graph, {2}), ElementsAre(6));
  EXPECT_EQ(load_model(folder_.write("named otherwise.txt", text)).format, "ncnn");
}

TEST_F(Ncnn, NamesTheLineOfAFault) {
  for (const char* line : {"Clip c 1 1 x y -23310=-1,1",
                           "Clip c 1 1 x y -23310=2000000000,1",
                           "Clip c 1 1 x y -23310=3,1,2",
                           "Clip c 1 1 x y 0=abc",
                           "Clip c 1 1 x y 99=1",
                           "Clip c 5 1 x y",
                           "Clip c 1 1 nothing y",
                           "Clip c 0 1 y",
                           "InnerProduct f 1 1 x y 0=3 2=7",
                           "InnerProduct f 1 1 x y 0=-3 2=6",
                           "Convolution c 1 1 x y 0=1 1=1 3=0 6=2",
                           "Reshape r 1 1 x y 0=3",
                           "Softmax s 1 1 x y 0=4 1=1",
                           "Reshape r 1 1 x y 6=\"/(0w,0)\"",
                           "Reshape r 1 1 x y 6=\"+(1,1\"",
                           "Reshape r 1 1 x y 6=\"3w\"",
                           "Gemm g 1 1 x y 5=1 8=2000000000 9=2000000000",
                           "MultiHeadAttention a 1 1 x y 0=2 1=0 2=4",
                           "Tile t 1 1 x y 1=-1",
                           "ExpandDims e 1 1 x y 3=0,0",
                           "Padding p 1 1 x y 2=-233",
                           "Interp i 1 1 x y 0=3 3=-4 4=2"}) {
    EXPECT_THAT(error({line}), HasSubstr("m.param:4: ")) << line;
  }
}

TEST_F(Ncnn, NeverIgnoresASettingOrALayer) {
  EXPECT_THAT(error({"Convolution c 1 1 x y 0=1 1=1 6=2 25=0.5"}), HasSubstr("25=0.5 is not supported"));
  EXPECT_THAT(error({"ReLU r 1 1 x y 7=\"word\""}), HasSubstr("7=word is not supported"));
  EXPECT_THAT(error({"UnaryOp u 1 1 x y 0=12"}), HasSubstr("operation 12 is not supported"));
  EXPECT_THAT(error({"Unfold a 1 1 x y", "Fold b 1 1 y z"}), HasSubstr("unsupported operators: Fold, Unfold"));
}

TEST_F(Ncnn, RefusesASettingThatNcnnWouldReadOtherwise) {
  EXPECT_THAT(error({"ReLU r 1 1 x y 0=0,1"}), HasSubstr("0=0,1 is a list, and must be one number"));
  EXPECT_THAT(error({"ReLU r 1 1 x y -23300=1,0.5"}), HasSubstr("must be one number"));
  EXPECT_THAT(error({"Convolution c 1 1 x y 0=1 1=1 4=-233 14=0 6=2"}), HasSubstr("on one side, and not on all"));
  EXPECT_THAT(error({"Reshape r 1 1 x y 0=2 1=1 11=1"}), HasSubstr("the sizes 'dhw'"));
}

TEST_F(Ncnn, NamesWhatIsWrongWithTheWeights) {
  const std::vector<std::string> layers = {"InnerProduct f 1 1 x y 0=1 2=2"};
  EXPECT_THAT(error(layers, floats({0, 1})), HasSubstr("shorter"));
  EXPECT_THAT(error(layers, floats({0, 1, 2, 3})), HasSubstr("longer"));
  EXPECT_THAT(error(layers, "version https://git-lfs.github.com/spec/v1\n"), HasSubstr("Git LFS"));
  EXPECT_THAT(error(layers, "\n<!DOCTYPE html>\n"), HasSubstr("HTML"));
  EXPECT_FALSE(load("0=2", layers).trained);
}

TEST_F(Ncnn, AsksForASizeThatTheFileLacks) {
  EXPECT_THAT(input_error([&] { load("", {"ReLU r 1 1 x y"}); }), HasSubstr("--shape"));
}

TEST_F(Ncnn, ReadsOnlyTheLayersThatTheFileDeclares) {
  const Model model =
      load_model(folder_.write("m.param", "7767517\n2 2\nInput in 0 1 x 0=1\nReLU r 1 1 x y\nLSTM l 1 1 y z\n"));
  EXPECT_THAT(names_of(model.graph.outputs), ElementsAre("y"));
  EXPECT_THAT(model.notes, ElementsAre(HasSubstr("line 5")));
}

TEST_F(Ncnn, KeepsTheScalesOfInt8) {
  const std::string weights = bytes_of<std::uint32_t>({0x000D4B38}) + bytes_of<std::int8_t>({10, -20, 0, 0});
  // After the biases come a scale for each output, and those of the input and of the output.
  const std::string layer = "Convolution c 1 1 x y 0=2 1=1 5=1 6=2 8=102";
  const Graph graph = load("0=2 1=1 2=1", {layer}, weights + floats({1, 0, 10, 4, 12.7F, 5})).graph;
  EXPECT_THAT(run_on(graph, {2, 50}), near({3, 11, -10, -127 / 5.F}));
  EXPECT_EQ(graph.parameters(graph.nodes[1]).quantization, (Quantization{{0.1F, 0.25F}, {0, 0}, -127, 127}));
  EXPECT_EQ(graph.values[graph.outputs[0].value].quantization, (Quantization{{0.2F}, {0}, -127, 127}));

  const Model late = load("0=2", {"InnerProduct f 1 1 x y 0=1 2=2 8=2"}, floats({0, 0.26F, 100, 4, 1}));
  EXPECT_THAT(run_on(late.graph, {1, 1}), near({0.25F + 127 / 4.F}));
  EXPECT_THAT(error({"InnerProduct f 1 1 x y 0=1 2=2"}, weights), HasSubstr("no scales"));
}

TEST_F(Ncnn, StepsOverTheWeightsOfLayersThatACutSkips) {
  const std::vector<std::string> layers = {"Scale s 1 1 x a 0=1", "RNN r 1 1 a b 0=1 1=1", "Custom c 1 1 b c",
                                           "Split t 1 2 c d e", "Bias b 1 1 d f 0=1"};
  const std::string weights = floats({3, 0, 7, 0, 7, 0, 7, 10});
  options_ = {.tensors = {"a"}};
  EXPECT_THAT(run_on(load("0=1", layers, weights).graph, {2}), ElementsAre(6));
  EXPECT_THAT(run_on(load("0=1", layers, weights + floats({1})).graph, {2}), ElementsAre(6));
  options_ = {.sizes = {.named = {{"c", {1, 1}}}}, .tensors = {"f"}};
  const Graph tail = load("0=1", layers, weights).graph;
  EXPECT_THAT(names_of(tail.inputs), ElementsAre("c"));
  EXPECT_THAT(run_on(tail, {2}), ElementsAre(12));
  EXPECT_THAT(error(layers, weights + floats({1})), HasSubstr("if 'c' has no weights"));
}

TEST_F(Ncnn, RepeatsAConstantForEachItemOfABatch) {
  options_.sizes.batch = 2;
  const Model model = load("0=1", {"MemoryData m 0 1 k 0=1", "Concat c 2 1 k x y"}, floats({9}));
  EXPECT_THAT(run_on(model.graph, {1, 2}), ElementsAre(9, 1, 9, 2));
}

TEST(NcnnCorpus, EveryVisionNetworkLoads) {
  RIDGE_NEED_CORPUS();
  for (const char* folder : {"ncnn/benchmark", "ncnn/trained"}) {
    for (const Path& path : std::filesystem::directory_iterator(corpus() / folder)) {
      if (path.extension() != ".param") continue;
      const Index side = path.stem() == "vision_transformer" ? 384 : 352;
      const std::array<Index, 2> size =
          path.stem() == "ultraface_RFB-320" ? std::array<Index, 2>{240, 320} : std::array{side, side};
      EXPECT_GT(load_model(path, {.sizes = {.batch = 2, .image_if_open = size}}).graph.macs(), 0) << path;
    }
  }
  EXPECT_EQ(load_model(corpus() / "ncnn/benchmark/nanodet_m.param").graph.outputs.size(), 6U);
}

TEST(NcnnCorpus, ALanguageModelIsRefusedWithAllThatItLacks) {
  RIDGE_NEED_CORPUS();
  EXPECT_THAT(input_error([] { load_model(corpus() / "ncnn/benchmark/llm/qwen3_0.6b_decoder.ncnn.param"); }),
              HasSubstr(": SDPA with a key-value cache"));
}

}  // namespace
}  // namespace ridge
