#include "support/io/npy.h"
#include "test/bench/networks/onnx_files.h"
#include "test/helpers/benchmark_test.h"

namespace ridge {
namespace {

using testing::EndsWith;
using Words = std::vector<std::string>;

class NetworkInputs : public BenchmarkTest {
 protected:
  Words sweep(Words options) const {
    options.insert(options.begin(),
                   {"ridge-networks", "--model=" + text_, "--engine=simd", "--cores=1", "--threads=1"});
    return options;
  }

  std::string write_array(const std::string& name, std::uint64_t seed) const {
    write_npy(folder_.path(name), seeded_tensor({2, 5}, seed));
    return folder_.path(name);
  }

  const std::string text_ = folder_.write(
      "text.onnx", SmallOnnxFile().input("x", "batch,seq").node("Tanh", {"x"}, "t").node("Exp", {"t"}, "y").bytes());
};

TEST_F(NetworkInputs, ADimensionSweepsOnTheModelsThatHaveIt) {
  EXPECT_THAT(list(sweep({"--dim=seq=4,8", "--model=squeezenet"})),
              ElementsAre("text/simd/f32/shape:4/batch:1/cores:1/threads:1/seq:4/manual_time",
                          "text/simd/f32/shape:8/batch:1/cores:1/threads:1/seq:8/manual_time",
                          EndsWith("threads:1/manual_time")));
  EXPECT_THAT(list(sweep({"--dim=seq=4", "--dim=batch=3"})),
              ElementsAre(EndsWith("/batch:3/cores:1/threads:1/batch_:3/seq:4/manual_time")));
  EXPECT_EQ(error_of(report(sweep({"--dim=seq=4"}))["benchmarks"][0]), "");
  expect_refusal(sweep({}), "--dim=seq=");
  expect_refusal(sweep({"--dim=seq=4", "--dim=bach=2"}), "did you mean 'batch'");
  expect_refusal(sweep({"--dim=seq=4", "--dim=seq=8"}), "twice");
}

TEST_F(NetworkInputs, AWholeShapeAndChosenTensorsAreInTheName) {
  const Json row = report(sweep({"--input-shape=x=3x7", "--tensors=t"}))["benchmarks"][0];
  EXPECT_EQ(row["name"], "text/simd/f32/shape:7/batch:3/cores:1/threads:1/x:3x7/tensors:t/manual_time");
  EXPECT_NEAR(row.value("items_per_second", 0.0) * row.value("real_time", 0.0), 3000, 1e-3);
  expect_refusal(sweep({"--input-shape=x=3x7", "--tensors=q"}), "unknown tensor 'q'");
}

TEST_F(NetworkInputs, GivenArraysAreCheckedAgainstTheirOwnReferenceAndFingerprinted) {
  report(sweep({"--input-shape=x=2x5"}));
  const Json earlier = report(sweep({"--input", write_array("a.npy", 7)}));
  EXPECT_THAT(earlier["benchmarks"][0].value("name", ""),
              EndsWith("shape:5/batch:2/cores:1/threads:1/input:a/manual_time"));
  const std::string changed = write_array("a.npy", 8);
  EXPECT_EQ(report(sweep({"--input", changed, "--resume", "--engine=c"}), 2), earlier);
  EXPECT_THAT(last_.err, HasSubstr("the input 'a' changed"));
  EXPECT_EQ(error_of(report(sweep({"--input=x=" + changed}))["benchmarks"][0]), "");
  expect_refusal(sweep({"--input", changed, "--input", changed}), "2 inputs were given");
}

TEST_F(NetworkInputs, AnImageIsDecodedByRidge) {
  const std::string model =
      folder_.write("log.onnx", SmallOnnxFile().input("x", "1,1,2,2").node("Log", {"x"}, "y").bytes());
  Words command = {"ridge-networks",
                   "--model",
                   model,
                   "--engine=simd",
                   "--threads=1",
                   "--input",
                   folder_.write("grey.pgm", "P5 2 2 255\nABCD")};
  EXPECT_THAT(report(command)["benchmarks"][0].value("name", ""), HasSubstr("/input:grey/"));
  command.emplace_back("--mean=100");
  EXPECT_THAT(error_of(report(command, 1)["benchmarks"][0]), HasSubstr("not finite"));
}

TEST_F(NetworkInputs, CheckAndProfileTakeADimension) {
  const std::string fixed =
      folder_.write("fixed.onnx", SmallOnnxFile().input("x", "1,4").node("Exp", {"x"}, "y").bytes());
  EXPECT_THAT(run({"ridge", "check", text_, fixed, "--dim=seq=4"}).out, HasSubstr("2 passed"));
  EXPECT_EQ(run({"ridge", "check", fixed, "--dim=seq=4"}).status, 2);
  const Outcome profile = run({"ridge", "profile", text_, "--dim=seq=4", "--time=0.01", "--json"});
  EXPECT_EQ(Json::parse(profile.out)["shape"], "4") << profile.err;
  expect_refusal({"ridge", "profile", text_, "--dim=seq=4", "--dim=bach=2"}, "did you mean 'batch'");
}

}  // namespace
}  // namespace ridge
