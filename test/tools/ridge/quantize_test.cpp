#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "kernels/core/integer.h"
#include "models/core/model.h"
#include "models/data/image.h"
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
