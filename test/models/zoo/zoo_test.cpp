#include "models/zoo/zoo.h"

#include "graphs/passes/passes.h"
#include "models/loading.h"
#include "support/text.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

struct Counts {
  std::string name;
  Index macs;
  Index weights;
};

std::vector<Counts> published_counts() {
  return {{"alexnet", 724406816, 60965224},     {"googlenet", 1582671872, 6998552}, {"mobilenet", 568740352, 4221032},
          {"mobilenet_v2", 313619328, 3488872}, {"resnet18", 1826918400, 11688872}, {"resnet50", 3857973248, 25530472},
          {"shufflenet", 127061304, 1802866},   {"squeezenet", 418467520, 1235496}, {"vgg16", 15470264320, 138357544}};
}

std::vector<std::string> operations(const Graph& graph) {
  std::vector<std::string> texts;
  for (const Node& node : graph.nodes) {
    texts.push_back(graph.problem(node).text() + " to " + shape_text(graph.shape(node.output())));
  }
  return texts;
}

class Zoo : public testing::TestWithParam<Counts> {};

TEST_P(Zoo, HasTheKnownCountsAtAnyBatch) {
  const Graph graph = load_model(GetParam().name, {.sizes = {.batch = 3}}).graph;
  EXPECT_EQ(graph.macs(), GetParam().macs);
  EXPECT_EQ(graph.weight_count(), GetParam().weights);
}

TEST_P(Zoo, IsTheGraphOfNcnnsBenchmark) {
  RIDGE_NEED_CORPUS();
  const Graph file = load_model(corpus() / "ncnn/benchmark" / (GetParam().name + ".param")).graph;
  EXPECT_EQ(file.macs(), GetParam().macs);
  EXPECT_EQ(file.weight_count(), GetParam().weights);
  EXPECT_EQ(operations(load_model(GetParam().name).graph), operations(file));
}

INSTANTIATE_TEST_SUITE_P(All, Zoo, testing::ValuesIn(published_counts()),
                         [](const auto& test) { return test.param.name; });

TEST(ZooActivations, HardSwishIsTheOneThatFrameworksFuse) {
  Index count = 0;
  for (const Node& node : load_model("mobilenet_v3").graph.nodes) {
    const auto* activation = std::get_if<Activation>(&node.op);
    if (activation == nullptr || activation->kind == Activation::clamp) continue;
    EXPECT_EQ(activation->a, 1.0F / 6) << node.name;
    ++count;
  }
  EXPECT_GT(count, 20);
}

TEST(ZooOperators, TheTransformerKeepsAttentionAndLayerNormWhole) {
  const Graph graph = load_model("vit_b16").graph;
  const auto name_of = [](const Node& node) { return op_name(node.op); };
  EXPECT_EQ(std::ranges::count(graph.nodes, Attention::kName, name_of), 12);
  EXPECT_EQ(std::ranges::count(graph.nodes, LayerNorm::kName, name_of), 25);
  EXPECT_EQ(graph.macs(), 17'563'828'224);
  EXPECT_EQ(graph.weight_count(), 86'567'668);
}

// As timm and Transformers count them. MobileNetV4 has one bias where timm's batch norms have 12,544 scales and shifts,
// and Ridge counts the two numbers that make a text model's mask.
TEST(ZooCounts, AreThoseOfTimmAndTransformers) {
  for (const Counts& published : {Counts{"vit_base", 17'563'828'224, 86'567'656},
                                  {"deit_tiny", 1'253'683'200, 5'717'416},
                                  {"convnext_tiny", 4'455'531'264, 28'589'128},
                                  {"mobilenet_v4", 186'005'568, 3'774'024 - 12'544},
                                  {"bert_base", 11'174'215'680, 109'482'240 + 2},
                                  {"mobilebert", 2'693'005'312, 24'844'544 + 2},
                                  {"whisper_tiny_encoder", 18'468'864'000, 8'208'384}}) {
    const Graph graph = build_from_zoo(*find_in_zoo(published.name), {.batch = 3}).graph;
    EXPECT_EQ(graph.macs(), published.macs) << published.name;
    EXPECT_EQ(graph.weight_count(), published.weights) << published.name;
  }
}

TEST(ZooShapes, TextAndAudioTakeOtherLengths) {
  const auto first_output = [](const Model& model) { return model.graph.shape(model.graph.outputs[0].value); };
  const Model bert = load_model("bert_base");
  EXPECT_THAT(names_of(bert.graph.inputs), ElementsAre("input_ids", "attention_mask", "token_type_ids"));
  EXPECT_EQ(bert.graph.inputs[0].type, DataType::i64);
  EXPECT_EQ(bert.symbolic_dims.at("seq"), 128);
  for (const Index length : {1, 700}) {
    const Model model = build_from_zoo(*find_in_zoo("mobilebert"), {.batch = 2, .dims = {{"seq", length}}});
    EXPECT_THAT(first_output(model), ElementsAre(2, length, 512));
    EXPECT_EQ(model.symbolic_dims.at("seq"), length);
  }
  EXPECT_THAT(first_output(load_model("bert_base", {.sizes = {.named = {{"input_ids", {2, 9}}}}})),
              ElementsAre(2, 9, 768));
  EXPECT_THAT(first_output(load_model("whisper_tiny_encoder", {.sizes = {.dims = {{"frames", 101}}}})),
              ElementsAre(1, 51, 384));
}

struct Twin {
  std::string name;
  std::string file;
};

std::ostream& operator<<(std::ostream& out, const Twin& twin) { return out << twin.file; }

class ZooTwin : public testing::TestWithParam<Twin> {};

std::vector<Index> output_sizes(const Graph& graph) {
  std::vector<Index> sizes;
  for (const Port& output : graph.outputs) sizes.push_back(element_count(graph.shape(output.value)));
  return sizes;
}

TEST_P(ZooTwin, HasTheCountsOfItsFileOnceBatchNormIsFolded) {
  RIDGE_NEED_CORPUS();
  const Graph file = load_model(corpus() / GetParam().file).graph;
  const Graph graph = load_model(GetParam().name).graph;
  EXPECT_EQ(graph.macs(), file.macs());
  EXPECT_EQ(graph.weight_count(), fold_scales(file).weight_count());
  EXPECT_EQ(output_sizes(graph), output_sizes(file));
}

std::vector<Twin> twins() {
  return {{"squeezenet_ssd", "ncnn/benchmark/squeezenet_ssd.param"},
          {"mobilenet_ssd", "ncnn/benchmark/mobilenet_ssd.param"},
          {"mobilenet_yolo", "ncnn/benchmark/mobilenet_yolo.param"},
          {"mobilenet_v3", "ncnn/benchmark/mobilenet_v3.param"},
          {"efficientnet_b0", "ncnn/benchmark/efficientnet_b0.param"},
          {"vgg19", "caffe/deploy/vgg19_v1syntax.prototxt"},
          {"resnet101", "caffe/deploy/resnet101.prototxt"},
          {"resnet152", "caffe/deploy/resnet152.prototxt"},
          {"inception_v4", "caffe/deploy/inception_v4.prototxt"},
          {"xception", "caffe/deploy/xception.prototxt"},
          {"voc_fcn8s", "caffe/deploy/voc-fcn8s.prototxt"},
          {"voc_fcn16s", "caffe/deploy/voc-fcn16s.prototxt"},
          {"voc_fcn32s", "caffe/deploy/voc-fcn32s.prototxt"},
          {"yolov2", "darknet/cfg/yolov2.cfg"},
          {"yolov3", "darknet/cfg/yolov3.cfg"}};
}

INSTANTIATE_TEST_SUITE_P(All, ZooTwin, testing::ValuesIn(twins()), [](const auto& test) { return test.param.name; });

// From the tables of github.com/osmr/imgclsmob (PreResNet-50b and -200b, InceptionV3, InceptionResNetV2 and
// NASNet-A 6@4032), and from torchvision's ViT_B_16_Weights.
TEST(ZooCounts, AreWithinTwoPercentOfThePublishedWhereTheCorpusHasNoFile) {
  for (const Counts& published : {Counts{"resnet_v2_50", 4'107'970'000, 25'549'480},
                                  {"resnet_v2_200", 15'068'630'000, 64'666'280},
                                  {"inception_v3", 5'743'060'000, 23'834'568},
                                  {"inception_resnet_v2", 13'188'640'000, 55'843'464},
                                  {"nasnet_a_large", 23'976'440'000, 88'753'150},
                                  {"vit_b16", 17'564'000'000, 86'567'656}}) {
    const Graph graph = load_model(published.name).graph;
    EXPECT_LE(std::abs(graph.macs() - published.macs), published.macs / 50) << published.name;
    EXPECT_LE(std::abs(graph.weight_count() - published.weights), published.weights / 50) << published.name;
  }
}

TEST(ZooShapes, EveryNetworkOfImagesTakesOtherSizesAndBatches) {
  for (const ZooEntry& entry : zoo()) {
    if (entry.kind != ZooEntry::image || entry.language != nullptr) continue;
    const std::string name(entry.name);
    for (const Layer::Size& size : {Layer::Size{128, 192}, {157, 250}}) {
      const Graph one = load_model(name, {.sizes = {.image = size}}).graph;
      const Graph three = load_model(name, {.sizes = {.batch = 3, .image = size}}).graph;
      EXPECT_EQ(three.macs(), one.macs()) << name;
      EXPECT_EQ(three.weight_count(), one.weight_count()) << name;
      for (const Port& output : three.outputs) EXPECT_EQ(three.shape(output.value)[0], 3) << name;
    }
  }
}

TEST(ZooShapes, LanguageModelsHaveTheirPublishedWeights) {
  EXPECT_EQ(load_model("smollm2_135m").graph.weight_count(), 134'515'008);
  EXPECT_EQ(load_model("qwen3_0.6b").graph.weight_count(), 596'049'920);
  EXPECT_EQ(load_model("llama3.2_1b").graph.weight_count(), 1'235'814'400);
}

TEST(ZooShapes, SegmentersScoreEveryPixel) {
  for (const char* name : {"voc_fcn8s", "voc_fcn16s", "voc_fcn32s"}) {
    for (Index height = 1; height <= 32; ++height) {
      const Graph graph = load_model(name, {.sizes = {.image = {{height, 300 + height}}}}).graph;
      EXPECT_THAT(graph.shape(graph.outputs[0].value), ElementsAre(1, 21, height, 300 + height)) << name;
    }
  }
}

TEST(ZooNames, TheUsualModelsAreTheClassicNine) {
  EXPECT_THAT(usual_models(), ElementsAre("alexnet", "vgg16", "googlenet", "squeezenet", "resnet18", "resnet50",
                                          "mobilenet", "mobilenet_v2", "shufflenet"));
}

TEST(ZooNames, IncludeThoseOfTensorFlowSlim) {
  EXPECT_THAT(model_labels({"inception_v1", "resnet_v1_50", "ResNet-v1-152_frozen", "mobilenet_v1_1.0",
                            "mobilenet_v2_1.0_224", "vgg_16", "inception_v3_frozen", "nasnet-a_large", "voc-fcn8s"}),
              ElementsAre("googlenet", "resnet50", "resnet152", "mobilenet", "mobilenet_v2", "vgg16", "inception_v3",
                          "nasnet_a_large", "voc_fcn8s"));
  EXPECT_EQ(load_model("mobilenet_v1_1.0_224_frozen").format, "zoo");
  for (const char* other : {"mobilenet_v1_0.5", "inception_v3_frozen.pb", "_frozen", ""}) {
    EXPECT_EQ(find_in_zoo(other), nullptr) << other;
  }
}

TEST(ZooNames, IgnoreCaseAndDashes) {
  EXPECT_EQ(find_in_zoo("MobileNet-V2"), find_in_zoo("mobilenet_v2"));
  EXPECT_THAT(input_error([] { load_model("resnet_50"); }), HasSubstr("did you mean 'resnet50'"));
}

TEST(ZooShapes, AnInputTooSmallNamesTheFirstLayerThatDoesNotFit) {
  EXPECT_THAT(input_error([] { load_model("alexnet", {.sizes = {.image = {{20, 20}}}}); }), HasSubstr("layer 'pool2'"));
}

TEST(ModelLabels, GrowOnlyWhereStemsCollide) {
  EXPECT_THAT(
      model_labels({"VGG16", "a/vgg16.param", "a/net.param", "a/net.onnx", "a/m.onnx", "b/m.onnx", "c/x.y.onnx"}),
      ElementsAre("vgg16", "vgg16.param", "net.param", "net.onnx", "a_m.onnx", "b_m.onnx", "x.y"));
}

}  // namespace
}  // namespace ridge
