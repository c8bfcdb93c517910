#include "models/zoo/zoo.h"

#include <cmath>

#include "graphs/executor.h"
#include "graphs/passes/passes.h"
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
    texts.push_back(graph.problem(node).text() + " to " + shape_text(graph.shape(node.output)));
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

TEST_P(Zoo, KeepsActivationsNearUnitSizeAndTellsItemsApart) {
  Graph graph = load_model(GetParam().name, {.sizes = {.batch = 2, .image = {{99, 99}}}}).graph;
  graph.outputs = {{"logits", graph.nodes.back().inputs[0]}};
  for (const Node& node : graph.nodes) {
    if (node.parameters.weights) graph.outputs.push_back({node.name, node.output});
  }
  const std::vector<Tensor> outputs = evaluate(graph, find_provider("simd"), 1, seeded_inputs(graph));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    double squares = 0;
    for (const float value : outputs[i].values) squares += value * value;
    const double size = std::sqrt(squares / static_cast<double>(outputs[i].values.size()));
    EXPECT_THAT(size, testing::AllOf(testing::Gt(0.1), testing::Lt(10))) << graph.outputs[i].name;
  }
  // An engine that ran one item twice must fail the check.
  const std::span<const float> logits = outputs[0].values;
  EXPECT_GT(relative_error(logits.first(1000), logits.last(1000)), 5e-3);
}

INSTANTIATE_TEST_SUITE_P(All, Zoo, testing::ValuesIn(published_counts()),
                         [](const auto& test) { return test.param.name; });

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
