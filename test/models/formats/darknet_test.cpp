#include <cfloat>
#include <cmath>
#include <map>
#include <numeric>

#include "graphs/execution/executor.h"
#include "graphs/passes/optimize.h"
#include "kernels/providers/registry.h"
#include "models/core/model.h"
#include "models/loading.h"
#include "support/io/npy.h"
#include "support/text.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/sample_graphs.h"

namespace ridge {
namespace {

class Darknet : public testing::Test {
 protected:
  // `input` is channels, height and width. In `layers`, which start on line 5, a space starts a new line.
  Graph load(const Shape& input, std::string layers, const std::vector<float>& weights = {}) const {
    std::filesystem::remove(folder_.path("m.weights"));
    if (!weights.empty()) {
      std::string bytes(reinterpret_cast<const char*>(header_.data()), header_.size() * sizeof(header_[0]));
      folder_.write("m.weights",
                    bytes.append(reinterpret_cast<const char*>(weights.data()), weights.size() * sizeof(float)));
    }
    std::ranges::replace(layers, ' ', '\n');
    const std::string net = "[net]\nchannels=" + std::to_string(input[0]) + "\nheight=" + std::to_string(input[1]) +
                            "\nwidth=" + std::to_string(input[2]) + "\n";
    return load_model(folder_.write("m.cfg", net + layers), options_).graph;
  }

  std::string error(const std::string& layers, const std::vector<float>& weights = {}) const {
    return input_error([&] { load({1, 2, 2}, layers, weights); });
  }

  static Shape output_shape(const Graph& graph) { return graph.shape(graph.outputs[0].value); }

  TemporaryFolder folder_;
  ModelOptions options_;
  std::vector<std::int32_t> header_ = {0, 2, 0, 0, 0};
};

TEST_F(Darknet, OrdersTheWeightsOfEachLayer) {
  // A shift, a scale, a mean and a variance, and then the filter.
  const Graph conv = load({1, 1, 1}, "[conv] batch_normalize=1 activation=linear", {10, 6, 1, 400, 2});
  EXPECT_THAT(run_on(conv, {3}), near({(6 - 1) / 20.F * 6 + 10}));
  const Graph dense = load({1, 1, 1}, "[connected] batch_normalize=1 activation=linear", {10, 2, 6, 1, 400});
  EXPECT_THAT(run_on(dense, {3}), near({(6 - 1) / 20.F * 6 + 10}));
  const Graph shared = load({1, 1, 1}, "[conv] activation=linear [conv] share_index=-1 activation=linear", {1, 2});
  EXPECT_THAT(run_on(shared, {3}), ElementsAre(15));
}

TEST_F(Darknet, AddsItsEpsilonToTheDeviation) {
  // The deviation is 1e-6, so the divisor is twice that.
  EXPECT_THAT(run_on(load({1, 1, 1}, "[conv] batch_normalize=1 activation=linear", {0, 1e-6F, 0, 1e-12F, 1}), {3}),
              near({1.5F}));
  EXPECT_THAT(run_on(load({1, 1, 1}, "[connected] batch_normalize=1 activation=linear", {0, 1, 1e-6F, 0, 1e-12F}), {3}),
              near({1.5F}));
  EXPECT_THAT(run_on(load({1, 1, 1}, "[batchnorm]", {0, 1e-6F, 0, 0}), {3}), near({3}));
}

TEST_F(Darknet, ReadsOlderWeights) {
  const std::string layer = "[connected] output=2 activation=linear";
  header_ = {0, 1, 0, 0};
  EXPECT_THAT(run_on(load({2, 1, 1}, layer, {0, 0, 1, 2, 3, 4}), {1, 10}), ElementsAre(21, 43));
  header_ = {1'000'000, 0, 0, 0};
  EXPECT_THAT(run_on(load({2, 1, 1}, layer, {0, 0, 1, 2, 3, 4}), {1, 10}), ElementsAre(31, 42));
}

TEST_F(Darknet, ConvolvesInGroupsAndWithDilation) {
  EXPECT_THAT(run_on(load({2, 1, 1}, "[conv] filters=2 groups=2 activation=linear", {0, 1, 2, 3}), {1, 10}),
              ElementsAre(2, 31));
  const Graph dilated =
      load({1, 1, 3}, "[conv] size=3 pad=1 dilation=2 activation=linear", {0, 0, 0, 0, 1, 10, 100, 0, 0, 0});
  EXPECT_THAT(run_on(dilated, {1, 2, 3}), ElementsAre(310, 20, 31));
}

TEST_F(Darknet, PadsAPoolingAtItsEnd) {
  EXPECT_THAT(output_shape(load({1, 13, 13}, "[maxpool] size=2 stride=1")), ElementsAre(1, 1, 13, 13));
  EXPECT_THAT(output_shape(load({1, 135, 135}, "[maxpool] size=2 stride=2")), ElementsAre(1, 1, 68, 68));
  EXPECT_THAT(run_on(load({1, 1, 3}, "[maxpool] size=2"), {-1, -3, -2}), ElementsAre(-1, -2, -2));
  EXPECT_THAT(run_on(load({1, 1, 2}, "[maxpool] size=1 padding=1"), {1, 2}),
              ElementsAre(1, 2, -FLT_MAX, -FLT_MAX, -FLT_MAX, -FLT_MAX));
  EXPECT_THAT(run_on(load({1, 1, 3}, "[local_avgpool] size=2 stride=2"), {1, 3, 7}), near({2, 7}));
  EXPECT_THAT(run_on(load({4, 1, 1}, "[maxpool] maxpool_depth=1 out_channels=2"), {1, 5, 3, 2}), ElementsAre(3, 5));
  EXPECT_THAT(run_on(load({1, 2, 2}, "[maxpool] size=1 stride=2 antialiasing=1"), {16, 0, 0, 32}), near({6}));
}

TEST_F(Darknet, JoinsLayers) {
  const std::string doubled = "[dropout] [upsample] stride=1 scale=2 ";
  const std::vector<float> x = {1, 2, 3, 4};
  EXPECT_THAT(run_on(load({2, 1, 2}, doubled + "[route] layers=-1,0 groups=2 group_id=1"), x), ElementsAre(6, 8, 3, 4));
  EXPECT_THAT(run_on(load({2, 1, 2}, doubled + "[sam] from=-2"), x), ElementsAre(2, 8, 18, 32));
  EXPECT_THAT(run_on(load({2, 1, 2}, "[dropout] [avgpool] [scale_channels] from=0"), x), near({1.5F, 3, 10.5F, 14}));
  EXPECT_THAT(run_on(load({2, 1, 2}, doubled + "[shortcut] from=0 weights_type=per_channel weights_normalization=relu",
                          {3e3F, -1, 1e3F, 1e3F}),
                     x),
              near({1.75F, 3.5F, 3, 4}));
  // The addend is twice as large, and has one channel of the two.
  const Graph narrowed =
      load({1, 2, 2}, "[dropout] [conv] filters=2 stride=2 activation=linear [shortcut] from=0", {0, 0, 10, 100});
  EXPECT_THAT(run_on(narrowed, x), ElementsAre(11, 100));
}

TEST_F(Darknet, MovesValues) {
  std::vector<float> x(16);
  std::iota(x.begin(), x.end(), 0);
  EXPECT_THAT(run_on(load({4, 2, 2}, "[reorg] stride=2"), x),
              ElementsAre(0, 2, 8, 10, 1, 3, 9, 11, 4, 6, 12, 14, 5, 7, 13, 15));
  EXPECT_THAT(run_on(load({4, 2, 2}, "[reorg3d] stride=2"), x),
              ElementsAre(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
  EXPECT_THAT(run_on(load({1, 4, 4}, "[crop] crop_height=1 crop_width=2"), x), ElementsAre(9, 11));
  EXPECT_THAT(run_on(load({1, 1, 2}, "[upsample]"), {1, 2}), ElementsAre(1, 1, 2, 2, 1, 1, 2, 2));
  const Graph classes = load({4, 1, 1}, "[softmax] groups=2 temperature=2 [cost]");
  EXPECT_THAT(names_of(classes.outputs), ElementsAre("layer0"));
  EXPECT_THAT(run_on(classes, {0, 2 * std::log(3.F), 5, 5}), near({0.25F, 0.75F, 0.5F, 0.5F}));
}

TEST_F(Darknet, Activates) {
  const std::map<std::string, std::vector<float>> expected = {{"leaky", {-0.5F, -0.1F, 5.5F}},
                                                              {"relie", {-0.05F, -0.01F, 5.5F}},
                                                              {"ramp", {-0.5F, -0.1F, 6.05F}},
                                                              {"hardtan", {-1, -1, 1}},
                                                              {"lhtan", {-0.005F, -0.001F, 1.0045F}},
                                                              {"plse", {-0.01F, 0.375F, 1.015F}},
                                                              {"stair", {-3, -1, 2.5F}},
                                                              {"hard_mish", {0, -0.5F, 5.5F}},
                                                              {"loggy", {-0.986614F, -0.462117F, 0.99186F}},
                                                              {"selu", {-1.746186F, -1.111288F, 5.77885F}},
                                                              {"normalize_channels", {0, 0, 5.5F / 5.5001F}}};
  for (const auto& [name, values] : expected) {
    EXPECT_THAT(run_on(load({3, 1, 1}, "[activation] activation=" + name), {-5, -1, 5.5F}), near(values)) << name;
  }
}

TEST_F(Darknet, CutsOutThePartThatRuns) {
  const std::string layers = "[conv] filters=2 activation=linear [conv] activation=linear [lstm] [gru] [conv]";
  const std::vector<float> weights = {0, 0, 2, 3, 1, 10, 100, 7, 7, 7};
  EXPECT_THAT(error(layers), HasSubstr("unsupported operators: gru, lstm"));
  EXPECT_THAT(error("[conv] xnor=1 [softmax] tree=a.tree"), HasSubstr("convolutional with xnor, softmax with tree"));
  options_ = {.sizes = {.batch = 2}, .tensors = {"layer0"}};
  EXPECT_THAT(run_on(load({1, 1, 1}, layers, weights), {1, 10}), ElementsAre(2, 3, 20, 30));
  options_ = {.sizes = {.named = {{"layer0", {1, 2, 1, 1}}}}, .tensors = {"layer1"}};
  EXPECT_THAT(run_on(load({1, 1, 1}, layers, weights), {1, 2}), ElementsAre(211));
  options_ = {.sizes = {.named = {{"layer3", {1, 1, 1, 1}}}}};
  EXPECT_THAT(error(layers, weights), HasSubstr("after those of [lstm]"));
}

TEST_F(Darknet, ReadsAFileAsPeopleSaveIt) {
  const std::string text =
      "\xEF\xBB\xBF# a note\r\n\r\n[net] \r\nwidth = 4\r\n\theight=2 # "
      "rows\r\nchannels=1\r\nbatch=64\r\n;x\r\n[maxpool]\r\nstride=2\r\nstride=1";
  EXPECT_THAT(output_shape(load_model(folder_.write("named otherwise.txt", text)).graph), ElementsAre(1, 1, 1, 2));
}

TEST_F(Darknet, NamesTheLineOfAFault) {
  for (const char* layers : {"[conv] size=0", "[conv] filters=-1", "[conv] groups=0", "[conv] size=3", "[conv] size=x",
                             "[conv] activation=silu", "[route] layers=0", "[route] layers=-9", "[shortcut]",
                             "[upsample] stride=0", "[upsample] stride=2000000000", "[reorg] stride=3",
                             "[softmax] groups=3", "[crop] crop_width=3", "[conv", "words"}) {
    EXPECT_THAT(error(layers), HasSubstr("m.cfg:5: ")) << layers;
  }
}

TEST_F(Darknet, RefusesAKeyThatDarknetWouldPassOver) {
  EXPECT_THAT(error("[conv] Filters=16"), HasSubstr("unknown key 'Filters'; did you mean 'filters'?"));
  EXPECT_THAT(error("[conv] [route] LAYERS=0"), HasSubstr("did you mean 'layers'?"));
  EXPECT_THAT(error("[maxpool] strid=2"), HasSubstr("did you mean 'stride'?"));
  EXPECT_THAT(error("[connected] filters=16"), HasSubstr("unknown key 'filters'"));
  EXPECT_THAT(error("[avgpool] size=2"), HasSubstr("unknown key 'size'"));
  const std::string misspelt = folder_.write("net.cfg", "[net]\nwidth=2\nheight=2\nChannels=1\n[conv]");
  EXPECT_THAT(input_error([&] { load_model(misspelt); }), HasSubstr("net.cfg:1: unknown key 'Channels'"));
}

TEST_F(Darknet, PassesOverKeysThatChangeNoResult) {
  const Graph graph = load({1, 2, 2},
                           "mosaic=1 forks_own_schedule=2 [conv] filters=3 xnor=0 stopbackward=1 learning_rate=.1 "
                           "[dropout] dropblock=1 probability=.1 [maxpool] stride=2 pad=1 [cost] type=sse");
  EXPECT_THAT(output_shape(graph), ElementsAre(1, 3, 1, 1));
}

TEST_F(Darknet, NamesWhatIsWrongWithTheWeights) {
  EXPECT_THAT(error("[conv]", {1}), HasSubstr("shorter"));
  EXPECT_THAT(error("[conv]", {1, 2, 3}), HasSubstr("longer"));
  options_.sizes.image = {1, 1};
  EXPECT_THAT(error("[connected]", {0, 1, 2, 3, 4}), HasSubstr("an input of another size"));
}

TEST(DarknetCorpus, YoloFastestMatches) {
  RIDGE_NEED_EXPECTED_OUTPUTS();
  const Path folder = corpus() / "expected/darknet_yolo-fastest-1.1";
  const Tensor input = read_npy(folder / "input0.npy");
  const Model model =
      load_model(corpus() / "darknet/trained/yolo-fastest-1.1.cfg", {.sizes = {.in_order = {input.shape}}});
  EXPECT_TRUE(model.trained);
  EXPECT_THAT(model.notes, Contains(HasSubstr("'layer121' (yolo)")));
  ASSERT_THAT(names_of(model.graph.outputs), ElementsAre("layer120", "layer129"));
  for (const char* provider : {"reference", "simd"}) {
    const std::vector<Tensor> outputs = evaluate(optimize(model.graph), find_provider(provider), 1, {input});
    EXPECT_LT(relative_error(outputs[0].values, read_npy(folder / "output0.npy").values), 1e-3) << provider;
    EXPECT_LT(relative_error(outputs[1].values, read_npy(folder / "output1.npy").values), 1e-3) << provider;
  }
}

TEST(DarknetCorpus, EveryStructureLoads) {
  RIDGE_NEED_CORPUS();
  for (const Path& path : std::filesystem::directory_iterator(corpus() / "darknet/cfg")) {
    EXPECT_FALSE(load_model(path, {.sizes = {.batch = 2}}).trained) << path;
  }
  // Its authors give 65.86 billion operations at this size.
  const Graph yolo = load_model(corpus() / "darknet/cfg/yolov3.cfg", {.sizes = {.image = {{416, 416}}}}).graph;
  EXPECT_NEAR(2 * static_cast<double>(yolo.macs()), 65.86e9, 0.01e9);
}

}  // namespace
}  // namespace ridge
