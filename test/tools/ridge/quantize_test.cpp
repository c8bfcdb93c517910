#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "graphs/precision/quantizer.h"
#include "kernels/core/integer.h"
#include "models/core/model.h"
#include "models/data/image.h"
#include "models/formats/conversion.h"
#include "models/loading.h"
#include "support/io/npy.h"
#include "support/numeric/distance.h"
#include "test/helpers/process.h"

namespace ridge {
namespace {

using Json = nlohmann::json;

class Quantize : public ProgramTest {
 protected:
  Json quantize(const std::string& model, const std::string& name, std::vector<std::string> options = {}) const {
    options.insert(options.begin(),
                   {"ridge", "quantize", model, "--calibration", samples_, "-o", folder_.path(name), "--json"});
    const Outcome outcome = run(options);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return Json::parse(outcome.out);
  }

  void add_sample(const std::string& name, const Tensor& tensor) const {
    write_npy(folder_.write("samples/" + name, ""), tensor);
  }

  std::string samples_ = folder_.path("samples");
};

class TrainedSqueezenet : public Quantize {
 protected:
  void SetUp() override {
    RIDGE_NEED_CORPUS();
    for (const char* photograph : {"chelsea.png", "rocket.jpg"}) {
      constexpr Index kWhole = 280;
      const Tensor whole =
          read_image(corpus() / "images" / photograph, {1, 3, kWhole, kWhole}, {true, {104, 117, 123}});
      for (const Index corner :
           {Index{0}, kWhole - kSide, (kWhole - kSide) * kWhole, (kWhole - kSide) * (kWhole + 1)}) {
        Tensor crop{{1, 3, kSide, kSide}};
        for (Index line = 0; line < 3 * kSide; ++line) {
          const auto first = whole.values.begin() + corner + (line / kSide * kWhole + line % kSide) * kWhole;
          crop.values.insert(crop.values.end(), first, first + kSide);
        }
        add_sample(fmt::format("{}{}.npy", photograph, corner), crop);
      }
    }
  }

  // On the whole photograph, which is none of the crops.
  void expect_a_cat(const std::string& model, const std::string& precision, double least_cosine) const {
    const std::vector<float> expected = logits(model_, "f32");
    const std::vector<float> actual = logits(model, precision);
    EXPECT_GE(distance_between(actual, expected).cosine, least_cosine);
    EXPECT_THAT(std::ranges::max_element(actual) - actual.begin(), testing::AnyOf(281, 282, 283, 284, 285));
  }

  std::vector<float> logits(const std::string& model, const std::string& precision) const {
    const Outcome outcome =
        run({"ridge", "run", model, "--precision=" + precision, "--input", corpus() / "images/chelsea.png", "--bgr",
             "--mean=104,117,123", "--tensors=pool10", "--output", folder_.path("out")});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return read_npy(folder_.path("out/pool10.npy")).values;
  }

  static constexpr Index kSide = 227;
  std::string model_ = corpus() / "ncnn/trained/squeezenet_v1.1.param";
};

TEST_F(TrainedSqueezenet, KeepsACatFirstInEachFormatAndMethod) {
  for (const auto& [name, method] :
       {std::pair{"a.tflite", "minmax"}, std::pair{"a.onnx", "percentile"}, std::pair{"a.param", "kl"}}) {
    SCOPED_TRACE(name);
    const Json report = quantize(model_, name, {"--method", method});
    EXPECT_EQ(report["samples"], 8);
    EXPECT_EQ(report["layers"][0]["name"], "conv1");
    EXPECT_EQ(report["layers"][0]["precision"], "int8");
    EXPECT_GE(report["outputs"][0]["cosine"].get<double>(), 0.99);
    expect_a_cat(folder_.path(name), "int8", 0.99);
    EXPECT_LT(std::filesystem::file_size(folder_.path(name)), 1'500'000);
  }
}

TEST_F(TrainedSqueezenet, KeepsACatFirstInF16) { expect_a_cat(model_, "f16", 0.9999); }

TEST_F(Quantize, KeepsTheMostSensitiveLayersInF32) {
  add_sample("two.NPY", seeded_tensor({2, 3, 35, 35}, 1));
  const auto error_of = [](const Json& report) { return report["outputs"][0]["error"].get<double>(); };
  const Json whole = quantize("squeezenet", "all.onnx", {"--shape=35x35"});
  EXPECT_EQ(whole["samples"], 2);
  EXPECT_TRUE(whole["kept_in_f32"].empty());
  const double limit = error_of(whole) / 2;
  const Json some = quantize("squeezenet", "some.onnx", {"--shape=35x35", fmt::format("--max-error={}", limit)});
  EXPECT_LE(error_of(some), limit);
  EXPECT_GT(some["kept_in_f32"].size(), 0);
  EXPECT_LT(some["kept_in_f32"].size(), 26);
}

TEST_F(Quantize, ReportsOnSamplesThatCalibrationHasNotSeen) {
  // The last sample is held back, and passes the range of the others.
  Tensor samples = seeded_tensor({5, 3, 35, 35}, 1);
  for (float& value : std::span(samples.values).last(3 * 35 * 35)) value *= 3;
  add_sample("five.npy", samples);
  const auto error_of = [](const Json& report) { return report["outputs"][0]["error"].get<double>(); };
  const Json held = quantize("squeezenet", "held.onnx", {"--shape=35x35", "--min-cosine=0"});
  EXPECT_EQ(held["calibration_samples"], 4);
  EXPECT_EQ(held["held_out_samples"], 1);
  const Json all = quantize("squeezenet", "all.onnx", {"--shape=35x35", "--hold-out=0"});
  EXPECT_EQ(all["calibration_samples"], 5);
  EXPECT_GT(error_of(held), 2 * error_of(all));
  const double limit = (error_of(held) + error_of(all)) / 2;
  const Outcome judged = run({"ridge", "quantize", "squeezenet", "--shape=35x35", "--calibration", samples_, "-o",
                              folder_.path("judged.onnx"), "--json", fmt::format("--max-error={}", limit)});
  EXPECT_TRUE(judged.status == 1 || error_of(Json::parse(judged.out)) <= limit) << judged.out;
}

TEST_F(Quantize, WritesTheVeryModelThatItMeasured) {
  add_sample("one.npy", seeded_tensor({1, 3, 64, 64}, 1));
  for (const char* name : {"int8.onnx", "int8.tflite"}) {
    const Outcome outcome = run(
        {"ridge", "quantize", "mobilenet_v2", "--shape=64x64", "--calibration", samples_, "-o", folder_.path(name)});
    EXPECT_THAT(outcome.out, HasSubstr("in int8, the cosine is 1.00000")) << outcome.err;
  }
}

TEST_F(Quantize, RescuesAModelWithAnOutlyingChannel) {
  // One channel between two layers is 1,000 times as large, and the second layer undoes that.
  Graph graph = fold_for_quantizing(load_model("mobilenet_v2", {.sizes = {.image = {{64, 64}}}}).graph);
  const auto first = std::ranges::adjacent_find(graph.nodes, [&](const Node& one, const Node& next) {
    return has_weights(one.op) && has_weights(next.op) && graph.reader_counts()[one.output()] == 1;
  });
  ASSERT_NE(first, graph.nodes.end());
  const auto rescale = [&](Node& node, const std::function<float(Index)>& factor, float bias_factor) {
    Parameters parameters = graph.parameters(node);
    Tensor weights = parameters.weights->tensor();
    for (Index i = 0; i < std::ssize(weights.values); ++i) weights.values[i] *= factor(i);
    std::vector<float> bias = parameters.bias_values();
    bias[0] *= bias_factor;
    graph.set_parameters(node, {Constant(weights), Constant(Tensor{{std::ssize(bias)}, bias})});
  };
  const auto depth_of = [&](const Node& node) { return graph.weights(node).size() / graph.weights(node).shape()[0]; };
  rescale(
      first[0], [depth = depth_of(first[0])](Index i) { return i < depth ? 1000.0F : 1; }, 1000);
  rescale(
      first[1], [depth = depth_of(first[1])](Index i) { return i % depth == 0 ? 0.001F : 1; }, 1);
  const std::string model = convert(graph, format_for_writing("a.onnx"), "planted.onnx").save(folder_.path());
  add_sample("five.npy", seeded_tensor({5, 3, 64, 64}, 1));

  EXPECT_GT(quantize(model, "plain.onnx", {"--min-cosine=0"})["outputs"][0]["error"].get<double>(), 0.15);
  const Json rescued = quantize(model, "rescued.onnx", {"--max-error=0.1"});
  EXPECT_LE(rescued["outputs"][0]["error"].get<double>(), 0.1);
  EXPECT_GE(rescued["int8_share"].get<double>(), 0.8);
}

TEST_F(Quantize, ItsFileMatchesTheModelLayerByLayer) {
  add_sample("one.npy", seeded_tensor({1, 3, 64, 64}, 1));
  const std::string model = folder_.path("f32.onnx");
  ASSERT_EQ(run({"ridge", "convert", "mobilenet_v2", "--shape=64x64", "-o", model}).status, 0);
  for (const char* name : {"int8.onnx", "int8.tflite", "int8.param"}) {
    quantize(model, name);
    const Outcome outcome =
        run({"ridge", "diff", model, folder_.path(name), "--input", samples_ + "/one.npy", "--json"});
    ASSERT_EQ(outcome.status, 0) << name << outcome.err;
    const Json layers = Json::parse(outcome.out)["layers"];
    EXPECT_GE(layers.size(), 53U) << name;
    for (const Json& layer : layers) EXPECT_GT(layer["cosine"].get<double>(), 0.98) << name << layer["layer"];
  }
}

TEST_F(Quantize, GivesWeightsSevenBitsIfAsked) {
  add_sample("one.npy", seeded_tensor({1, 3, 35, 35}, 1));
  quantize("squeezenet", "reduced.onnx", {"--shape=35x35", "--reduce-range"});
  const Graph graph = load_model(folder_.path("reduced.onnx")).graph;
  const auto has_quantized_weights = [&](const Node& node) { return graph.parameters(node).quantization.has_value(); };
  const auto first = std::ranges::find_if(graph.nodes, has_quantized_weights);
  ASSERT_NE(first, graph.nodes.end());
  const Parameters parameters = graph.parameters(*first);
  const auto [least, most] =
      std::ranges::minmax(stored_bytes(*parameters.weights, parameters.quantization->as_signed(), 0));
  EXPECT_EQ(std::max(-least, +most), 63);
}

TEST_F(Quantize, RefusesBadInputAndWritesNothing) {
  const std::string out = folder_.path("out.onnx");
  const auto refused = [&](std::vector<std::string> options, const std::string& cause) {
    options.insert(options.begin(), {"ridge", "quantize", "squeezenet", "--shape=35x35"});
    const Outcome outcome = run(options);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_FALSE(std::filesystem::exists(out));
  };
  refused({"-o", out}, "--calibration");
  refused({"-o", out, "--calibration", samples_}, "not a folder");
  folder_.write("samples/notes.txt", "text");
  refused({"-o", out, "--calibration", samples_}, "no image");
  add_sample("small.npy", seeded_tensor({1, 3, 8, 8}, 1));
  refused({"-o", out, "--calibration", samples_}, "small.npy");
  refused({"-o", out, "--calibration", samples_, "--method=minimax"}, "did you mean 'minmax'");
  refused({"-o", out, "--calibration", samples_, "--max-error=-1"}, "--max-error");
  refused({"-o", folder_.path("out.prototxt"), "--calibration", samples_}, "ONNX, TFLite or ncnn");
}

}  // namespace
}  // namespace ridge
