#include <onnx/onnx_pb.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "graphs/execution/executor.h"
#include "graphs/passes/optimize.h"
#include "kernels/providers/registry.h"
#include "models/core/model.h"
#include "models/data/seeded_inputs.h"
#include "models/loading.h"
#include "support/io/npy.h"
#include "support/text.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

Tensor read_tensor_proto(const Path& path) {
  onnx::TensorProto proto;
  EXPECT_TRUE(proto.ParseFromString(read_file(path)));
  Tensor tensor{{proto.dims().begin(), proto.dims().end()},
                std::vector<float>(proto.raw_data().size() / sizeof(float))};
  std::memcpy(tensor.values.data(), proto.raw_data().data(), proto.raw_data().size());
  return tensor;
}

class Corpus : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { RIDGE_NEED_CORPUS(); }
  static std::vector<Tensor> run(const Graph& graph, const std::vector<Tensor>& inputs) {
    return evaluate(optimize(graph), find_provider(GetParam()), 2, inputs);
  }
};

TEST_P(Corpus, TrainedNetworksMatchTheirOwnFrameworks) {
  RIDGE_NEED_EXPECTED_OUTPUTS();
  for (const char* name : {"ncnn_squeezenet_v1.1", "ncnn_ultraface_RFB-320", "onnx_ultraface_RFB-320"}) {
    const Path folder = corpus() / "expected" / name;
    const auto description = nlohmann::json::parse(read_text(folder / "case.json"));
    const Tensor input = read_npy(folder / "input0.npy");
    const Model model =
        load_model(corpus() / description["model"].get<std::string>(), {.sizes = {.in_order = {input.shape}}});
    EXPECT_TRUE(model.trained);
    ASSERT_EQ(names_of(model.graph.outputs), description["outputs"].get<std::vector<std::string>>());
    const std::vector<Tensor> outputs = run(model.graph, {input});
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Tensor expected = read_npy(folder / ("output" + std::to_string(i) + ".npy"));
      EXPECT_LT(relative_error(outputs[i].values, expected.values), 1e-3) << name << ", output " << i;
    }
  }
}

TEST_P(Corpus, OnnxOperatorCasesMatch) {
  for (const auto& entry : std::filesystem::directory_iterator(corpus() / "onnx/cases")) {
    if (entry.path().extension() != ".onnx") continue;
    const std::string name = entry.path().stem();
    const std::string stem = corpus() / "onnx/cases" / name;
    const Tensor input = read_tensor_proto(stem + ".input_0.pb");
    const Tensor output = run(load_model(stem + ".onnx", {.sizes = {.in_order = {input.shape}}}).graph, {input})[0];
    const Tensor expected = read_tensor_proto(stem + ".output_0.pb");
    EXPECT_EQ(output.shape, expected.shape) << name;
    EXPECT_LT(relative_error(output.values, expected.values), 1e-4) << name;
  }
}

TEST_P(Corpus, TheSmallOnesOfOnnxsLightNetworksMatch) {
  for (const std::string name : {"light_shufflenet", "light_squeezenet"}) {
    const std::string stem = corpus() / "onnx/light" / name;
    Graph graph = load_model(stem + ".onnx").graph;
    Tensor input = seeded_inputs(graph)[0];
    const auto count = static_cast<float>(input.values.size());
    for (std::size_t i = 0; i < input.values.size(); ++i) input.values[i] = static_cast<float>(i) / count;
    graph.outputs.push_back({"logits", graph.nodes.back().inputs[0]});
    const std::vector<Tensor> outputs = run(graph, {input});
    const Tensor logits = evaluate(graph, find_provider("reference"), 2, {input})[1];
    EXPECT_LT(relative_error(outputs[1].values, logits.values), 1e-3) << name;
    // The logits are huge and equal, so the softmax is even only if every channel was rounded alike, which no library
    // promises.
    if (GetParam() != "reference" && GetParam() != "simd") continue;
    EXPECT_LT(relative_error(outputs[0].values, read_tensor_proto(stem + "_output_0.pb").values), 1e-3) << name;
  }
}

TEST_P(Corpus, TheSecondItemOfABatchIsAsItWouldBeAlone) {
  for (const char* name :
       {"onnx/trained/FastestDet.onnx", "onnx/trained/ultraface_slim-320_without_postprocessing.onnx",
        "ncnn/trained/yolo-fastest-1.1.param"}) {
    const Graph pair = load_model(corpus() / name, {.sizes = {.batch = 2}}).graph;
    const Graph single = load_model(corpus() / name).graph;
    const std::vector<Tensor> inputs = seeded_inputs(pair);
    const auto second = [](const Tensor& tensor) {
      return std::vector(tensor.values.begin() + std::ssize(tensor.values) / 2, tensor.values.end());
    };
    const std::vector<Tensor> together = run(pair, inputs);
    const std::vector<Tensor> alone =
        evaluate(single, find_provider("simd"), 1, {{single.shape(single.inputs[0].value), second(inputs[0])}});
    for (std::size_t i = 0; i < alone.size(); ++i)
      EXPECT_LT(relative_error(second(together[i]), alone[i].values), 1e-3) << name;
  }
}

INSTANTIATE_TEST_SUITE_P(All, Corpus, testing::ValuesIn(available_providers()),
                         [](const auto& test) { return test.param; });

TEST(CorpusFiles, ADetectorEndsBeforeItsDetectionLayerAndSaysSo) {
  RIDGE_NEED_CORPUS();
  const Model yolo = load_model(corpus() / "ncnn/trained/yolo-fastest-1.1.param");
  EXPECT_THAT(yolo.notes, ElementsAre(HasSubstr("Yolov3DetectionOutput")));
  ASSERT_EQ(yolo.graph.outputs.size(), 2U);
  EXPECT_THAT(yolo.graph.shape(yolo.graph.outputs[0].value), ElementsAre(1, 255, 10, 10));
  EXPECT_EQ(load_model(corpus() / "ncnn/benchmark/mobilenet_ssd.param").graph.outputs.size(), 2U);
}

TEST(CorpusFiles, OnnxsLightNetworksLoadAtAnyBatch) {
  RIDGE_NEED_CORPUS();
  for (const auto& entry : std::filesystem::directory_iterator(corpus() / "onnx/light")) {
    if (entry.path().extension() != ".onnx") continue;
    const Graph graph = load_model(entry.path(), {.sizes = {.batch = 3}}).graph;
    EXPECT_THAT(graph.shape(graph.outputs[0].value), testing::AnyOf(ElementsAre(3, 1000), ElementsAre(3, 1000, 1, 1)))
        << entry.path();
  }
}

TEST(CorpusFiles, AnyCutGivesAMessage) {
  RIDGE_NEED_CORPUS();
  const TemporaryFolder folder;
  const std::string structure = corpus() / "ncnn/trained/squeezenet_v1.1.param";
  const std::string weights = read_file(corpus() / "ncnn/trained/squeezenet_v1.1.bin");
  const std::string onnx = read_file(corpus() / "onnx/trained/FastestDet.onnx");
  for (std::size_t tenth = 0; tenth < 10; ++tenth) {
    const auto cut = [&](const char* name, const std::string& bytes) {
      return folder.write(name, bytes.substr(0, bytes.size() * tenth / 10));
    };
    EXPECT_THAT(input_error([&] { load_model(cut("a.param", read_file(structure))); }), HasSubstr("a.param"));
    EXPECT_THAT(input_error([&] { load_model(structure, {.weights = cut("b.bin", weights)}); }), HasSubstr("shorter"));
    EXPECT_THAT(input_error([&] { load_model(cut("c.onnx", onnx)); }), HasSubstr("c.onnx"));
  }
}

}  // namespace
}  // namespace ridge
