#include <nlohmann/json.hpp>

#include "support/io/npy.h"
#include "test/helpers/process.h"

namespace ridge {
namespace {

using Json = nlohmann::json;

class Ridge : public ProgramTest {
 protected:
  std::string succeed(const std::vector<std::string>& command) const {
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }

  std::string array(const std::string& name, const Tensor& tensor) const {
    write_npy(folder_.path(name), tensor);
    return folder_.path(name);
  }

  std::vector<float> output(const std::string& name) const { return read_npy(folder_.path("out/" + name)).values; }

  std::string difference_ = folder_.write("difference.param",
                                          "7767517\n4 4\nInput a 0 1 a 0=2\nInput b 0 1 b 0=2\n"
                                          "BinaryOp s 2 1 a b ../a-b 0=1\nReLU r 1 1 ../a-b out/put:0\n");
  std::string to_folder_ = "--output=" + folder_.path("out");
};

TEST_F(Ridge, EveryProgramHasHelpAndAVersion) {
  for (const char* program : {"ridge", "ridge-kernels", "ridge-networks"}) {
    EXPECT_THAT(succeed({program, "--help"}), HasSubstr("Exit status"));
    EXPECT_THAT(succeed({program, "--version"}), testing::StartsWith("ridge "));
  }
  for (const char* command : {"info", "models", "inspect", "run", "check", "compare", "cache", "quantize", "diff"}) {
    EXPECT_THAT(succeed({"ridge", command, "--help"}), HasSubstr(std::string("ridge ") + command));
    EXPECT_THAT(succeed({"ridge", command, "--version"}), testing::StartsWith("ridge "));
  }
}

TEST_F(Ridge, DescribesTheMachineAndTheZoo) {
  measure_peaks();
  const Json info = Json::parse(succeed({"ridge", "info", "--json"}));
  EXPECT_GT(info["ceilings"][0]["peak_gflops"].get<double>(), 0);
  EXPECT_GT(info["ceilings"][0]["memory_gbps"].get<double>(), 0);
  EXPECT_THAT(succeed({"ridge", "models"}), HasSubstr("mobilenet_v2"));
}

TEST_F(Ridge, HidesThePasswordOfAMisplacedUrl) {
  expect_refusal({"ridge", "inspect", "alexnet", "http://me:s/e@cret@127.0.0.1/x"}, "'http://***@127.0.0.1/x'");
  for (const std::string url :
       {"http://S3cret@127.0.0.1/x", "http://127.0.0.1/x?S3cret=1,2", "me:S3cret@127.0.0.1:x"}) {
    for (const std::string option : {"", "-x", "--engine=", "--batch=", "--tensors=", "--input=", "--input=data="}) {
      const Outcome outcome = run({"ridge", "run", "squeezenet", option + url});
      EXPECT_EQ(outcome.status, 2);
      EXPECT_THAT(outcome.err, Not(HasSubstr("3cret"))) << option + url;
    }
  }
}

TEST_F(Ridge, InspectsEachStage) {
  const auto inspect = [&](const char* stage) {
    return Json::parse(succeed({"ridge", "inspect", "squeezenet", "--json", "--batch=2", "--stage", stage}));
  };
  const Json graph = inspect("graph");
  EXPECT_EQ(graph["macs"], 418467520);
  EXPECT_EQ(graph["weights"], 1235496);
  EXPECT_EQ(graph["inputs"][0]["shape"], Json({2, 3, 227, 227}));
  EXPECT_EQ(graph["outputs"][0]["shape"], Json({2, 1000}));
  EXPECT_EQ(inspect("optimized")["layers"][0]["fused"], Json({"conv1_relu"}));
  EXPECT_EQ(inspect("plan")["layers"][0]["algorithm"], "direct");
  EXPECT_THAT(succeed({"ridge", "inspect", "squeezenet", "--stage=plan"}), HasSubstr("channels_last of 128"));
}

TEST_F(Ridge, RunsOnArraysByNameOrInOrderAndWritesSafeNames) {
  const std::string first = array("first.npy", {{1, 3}, {5, 1, 9}});
  const std::string second = array("second.npy", {{3}, {1, 2, 3}});
  succeed({"ridge", "run", difference_, "--input", first, "--input", second, to_folder_});
  EXPECT_THAT(output("out_put_0.npy"), ElementsAre(4, 0, 6));
  succeed({"ridge", "run", "--input", "b=" + first, "--input", second, difference_, to_folder_, "--tensors=../a-b"});
  EXPECT_THAT(output("___a-b.npy"), ElementsAre(-4, 1, -6));
  expect_refusal({"ridge", "run", difference_, "--input", array("two.npy", {{1, 2}, {1, 2}})},
                 "no --input is given for 'b'");
}

TEST_F(Ridge, PreparesAnImage) {
  const std::string model = folder_.write("same.param", "7767517\n2 2\nInput a 0 1 x 0=1 1=1 2=3\nNoop n 1 1 x y\n");
  const std::string image = folder_.write("two pixels.ppm", "P6\n2 1\n255\n\x0a\x14\x1e\x1e\x28\x32");
  succeed({"ridge", "run", model, "--input", image, to_folder_});
  EXPECT_THAT(output("y.npy"), near({20, 30, 40}));
  succeed({"ridge", "run", model, "--input", image, to_folder_, "--bgr", "--mean=10,20,30", "--scale=1/10"});
  EXPECT_THAT(output("y.npy"), near({3, 1, -1}));
}

TEST_F(Ridge, SeesACat) {
  RIDGE_NEED_CORPUS();
  EXPECT_THAT(succeed({"ridge", "run", corpus() / "ncnn/trained/squeezenet_v1.1.param", "--input",
                       corpus() / "images/chelsea.png", "--bgr", "--mean=104,117,123", "--top=1"}),
              testing::ContainsRegex("class 28[1-5] "));
}

TEST_F(Ridge, RefusesBadInputInOneLine) {
  expect_refusal({"ridge"}, "--help");
  expect_refusal({"ridge", "inspct"}, "did you mean 'inspect'");
  expect_refusal({"ridge", "inspect"}, "MODEL");
  expect_refusal({"ridge", "inspect", "vgg"}, "did you mean 'vgg16'");
  expect_refusal({"ridge", "inspect", "vgg16", "--stage=plans"}, "did you mean 'plan'");
  expect_refusal({"ridge", "inspect", folder_.write("notes.txt", "text")}, "not a model in a format");
  expect_refusal({"ridge", "run", "vgg16", "--tensors=pool_1"}, "did you mean 'pool1'");
  expect_refusal({"ridge", "run", "vgg16", "--engine=reference", "--precision=f8"}, "did you mean");
  expect_refusal({"ridge", "run", "vgg16", "--input", difference_}, "nor an image");
  expect_refusal({"ridge", "run", "vgg16", "--input", "dat=" + array("a.npy", seeded_tensor({1, 3, 2, 2}, 1))},
                 "did you mean 'data'");
}

}  // namespace
}  // namespace ridge
