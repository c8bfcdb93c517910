#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "support/io/npy.h"
#include "support/text.h"
#include "test/helpers/process.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using testing::UnorderedElementsAre;

class Dump : public ProgramTest {
 protected:
  // The folder of the model's dump, or nothing.
  Path dump(const std::string& model, std::vector<std::string> options) {
    options.insert(options.begin(), {"ridge", "run", model, "--dump-path", root_});
    last_ = run(options);
    EXPECT_EQ(last_.status, 0) << last_.err;
    const std::string_view mark = "dumped to ";
    const std::size_t place = last_.out.find(mark);
    return place == std::string::npos ? Path() : Path(trim(std::string_view(last_.out).substr(place + mark.size())));
  }

  Path dump_by_config(const std::string& text, const std::string& runs = "1") {
    return dump(small_, {"--dump-config", folder_.write("acl.json", text), "--runs", runs});
  }

  static std::vector<std::string> names_in(const Path& folder) {
    std::vector<std::string> names;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) names.push_back(entry.path().filename());
    return names;
  }

  Json diff(std::vector<std::string> options, int status) const {
    options.insert(options.begin(), {"ridge", "diff", "--json"});
    const Outcome outcome = run(options);
    EXPECT_EQ(outcome.status, status) << outcome.err;
    return Json::parse(outcome.out);
  }

  std::string array(const std::string& name, const std::vector<float>& values) const {
    write_npy(folder_.path(name), {{std::ssize(values)}, values});
    return folder_.path(name);
  }

  std::string root_ = folder_.path("dump");
  std::string small_ = folder_.write("my net.v1.param",
                                     "7767517\n6 7\nInput data 0 1 data 0=6 1=5 2=3\n"
                                     "Convolution a/conv.1 1 1 data c 0=4 1=3 5=1 6=108\nReLU relu 1 1 c r\n"
                                     "Split split 1 2 r r0 r1\nPooling pool 1 1 r0 p 0=0 1=3 3=1\n"
                                     "BinaryOp sum 2 1 p r1 out 0=0\n");
  Outcome last_{};
};

TEST_F(Dump, WritesFusedGroupsInAscendsFolders) {
  const Path folder = dump(small_, {"--dump", "all", "--runs=2"});
  EXPECT_THAT(fs::relative(folder, root_).string(), testing::MatchesRegex("20[0-9]{12}/0/my_net_v1/[0-9]+"));
  EXPECT_THAT(names_in(folder), UnorderedElementsAre("0", "1", "manifest.json"));
  EXPECT_THAT(names_in(folder / "1"),
              UnorderedElementsAre("conv.a_conv_1.output.0.npy", "pool.pool.output.0.npy", "binary.sum.output.0.npy"));
  EXPECT_EQ(read_npy(folder / "0/conv.a_conv_1.output.0.npy").shape, (Shape{1, 4, 3, 4}));
  EXPECT_EQ(Json::parse(read_text(folder / "manifest.json"))["ran_as"]["relu"], "a/conv.1");
  EXPECT_NE(dump(small_, {"--dump", "all"}), folder);
}

TEST_F(Dump, TakesLayersByName) {
  EXPECT_THAT(names_in(dump(small_, {"--dump", "relu,split"}) / "0"), ElementsAre("conv.a_conv_1.output.0.npy"));
  EXPECT_THAT(last_.err, HasSubstr("'split' has no file: it does no work"));
  EXPECT_THAT(names_in(dump(small_, {"--dump", "sum", "--dump-mode=input"}) / "0"),
              UnorderedElementsAre("binary.sum.input.0.npy", "binary.sum.input.1.npy"));
  const Path apart = dump(small_, {"--dump", "relu", "--dump-mode=all", "--no-fuse"}) / "0";
  std::vector<float> rectified = read_npy(apart / "activation.relu.input.0.npy").values;
  EXPECT_LT(std::ranges::min(rectified), 0);
  for (float& value : rectified) value = std::max(value, 0.0F);
  EXPECT_EQ(read_npy(apart / "activation.relu.output.0.npy").values, rectified);
  EXPECT_THAT(run({"ridge", "run", small_, "--dump", "pol"}).err, HasSubstr("did you mean 'pool'"));
}

TEST_F(Dump, HasALayerThatThePassesReplaceByOthers) {
  const std::string model = folder_.write("up.param",
                                          "7767517\n3 3\nInput in 0 1 x 0=4 1=4 2=3\n"
                                          "Deconvolution up 1 1 x u 0=2 1=2 3=2 6=24\nPooling pool 1 1 u y 0=0 1=2\n");
  const Path folder = dump(model, {"--dump", "up"});
  const Json tensor = Json::parse(read_text(folder / "manifest.json"))["layers"][0]["tensors"][0];
  EXPECT_EQ(tensor["tensor"], "up:0");
  EXPECT_EQ(read_npy(folder / "0" / tensor["file"].get<std::string>()).shape, (Shape{1, 2, 8, 8}));
}

TEST_F(Dump, SuggestsATensorWhereThatIsNearest) {
  const std::string model =
      folder_.write("named.param", "7767517\n2 2\nInput in 0 1 data 0=4 1=4 2=3\nReLU relu 1 1 data features\n");
  EXPECT_THAT(run({"ridge", "run", model, "--dump", "feature"}).err, HasSubstr("did you mean 'features'"));
}

TEST_F(Dump, ShortensNamesThatAreLongOrCollide) {
  const std::string model =
      folder_.write("names.param", "7767517\n4 4\nInput x 0 1 x 0=4\nTanH a.b 1 1 x y\nTanH a/b 1 1 y z\nTanH " +
                                       std::string(250, 'n') + " 1 1 z out\n");
  const Path folder = dump(model, {"--dump", "all"}) / "0";
  EXPECT_EQ(names_in(folder).size(), 4);
  const std::string mapping = read_text(folder / "mapping.csv");
  for (const std::string& name : names_in(folder))
    EXPECT_TRUE(name == "mapping.csv" || mapping.find(name) < mapping.size());
  EXPECT_THAT(mapping, HasSubstr("a/b"));
}

TEST_F(Dump, FollowsAscendsConfiguration) {
  const Path folder = dump_by_config(
      "\xEF\xBB\xBF{\"dump\":\r\n{\"dump_step\": \"0|2-3\", \"dump_mode\": \"All\", "
      R"("dump_list": [{"model_name": "my net.v1", "layer": ["pool"]}]}})",
      "5");
  EXPECT_THAT(names_in(folder), UnorderedElementsAre("0", "2", "3", "manifest.json"));
  EXPECT_THAT(names_in(folder / "2"), UnorderedElementsAre("pool.pool.input.0.npy", "pool.pool.output.0.npy"));
  const Path stats = dump_by_config(R"({"dump": {"dump_data": "stats", "dump_list": [{"model_name": "my_net_v1"}]}})");
  EXPECT_THAT(names_in(stats / "0"), ElementsAre("statistic.csv"));
  EXPECT_THAT(read_text(stats / "0/statistic.csv"), HasSubstr("pool,pool,Output,0,f32,1x4x3x4,"));
  for (const char* text : {R"({"dump": {}})", R"({"dump": {"dump_list": [{"model_name": "other"}]}})"}) {
    EXPECT_EQ(dump_by_config(text), Path());
    EXPECT_THAT(last_.err, HasSubstr("nothing is dumped"));
  }
  for (const auto& [text, cause] : {std::pair{"{", "not valid JSON"}, std::pair{"{}", "no 'dump'"},
                                    std::pair{R"({"dump": {"dump_step": "5-3"}})", "dump_step"},
                                    std::pair{R"({"dump": {"dump_mode": "outputs"}})", "did you mean 'output'"}}) {
    expect_refusal({"ridge", "run", small_, "--dump-config", folder_.write("acl.json", text)}, cause);
  }
}

TEST_F(Dump, TellsModelsOfOneNameApart) {
  const std::string other = folder_.write("other/my net.v1.param", "7767517\n2 2\nInput x 0 1 x 0=4\nTanH t 1 1 x y\n");
  EXPECT_NE(dump(small_, {"--dump", "all"}).filename(), dump(other, {"--dump", "all"}).filename());
}

TEST_F(Dump, LeavesNoPartOfATensorThatCannotBeWritten) {
  const Outcome outcome = run({"/bin/sh", "-c", R"(trap '' XFSZ; ulimit -f 8; exec "$@")", "sh", program_path("ridge"),
                               "run", "squeezenet", "--dump", "all", "--dump-path", root_});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("cannot write"));
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root_)) {
    EXPECT_TRUE(entry.is_directory()) << entry.path();
  }
}

TEST_F(Dump, GivesAChannelsLastModelsTensorsInThatLayout) {
  RIDGE_NEED_CORPUS();
  const Path folder = dump(corpus() / "tflite/trained/resnet8_cifar10_int8.tflite", {"--dump=all", "--precision=int8"});
  const Json first = Json::parse(read_text(folder / "manifest.json"))["layers"][0]["tensors"][0];
  EXPECT_EQ(read_npy(folder / "0" / first["file"].get<std::string>()).shape, (Shape{1, 32, 32, 16}));
  EXPECT_THAT(first["stored_as"].get<std::string>(), HasSubstr("int8"));
}

class DumpOn : public Dump, public testing::WithParamInterface<std::string> {};

TEST_P(DumpOn, DiffNamesTheLayerWithOneWeightChanged) {
  RIDGE_NEED_CORPUS();
  if (std::ranges::count(available_providers(), GetParam()) == 0) GTEST_SKIP() << "this build has no " << GetParam();
  const Path model = corpus() / "ncnn/trained/squeezenet_v1.1.param";
  // Each convolution has a flag, its weights and its bias. Before fire2/expand3x3 lie three.
  const std::size_t place = sizeof(float) * ((1 + 1728 + 64) + (1 + 1024 + 16) + (1 + 1024 + 64) + 1 + 500);
  std::string weights = read_file(Path(model).replace_extension(".bin"));
  float weight = 0;
  std::memcpy(&weight, &weights[place], sizeof(weight));
  weight += 0.05F;
  std::memcpy(&weights[place], &weight, sizeof(weight));
  folder_.write("copy.bin", weights);
  const std::string copy = folder_.write("copy.param", read_file(model));

  const std::vector<std::string> options = {"--engine=" + GetParam(), "--dump=all"};
  const Path first = dump(model, options);
  EXPECT_EQ(diff({first, dump(copy, options)}, 1)["first_layer"], "fire2/expand3x3");
  EXPECT_EQ(diff({first, dump(model, {"--engine=reference", "--dump=all", "--no-fuse"})}, 0)["passed"], true);
  const Outcome loaded = run({"/usr/bin/python3", "-c", R"(import pathlib, sys, numpy
print(sum(numpy.isfinite(numpy.load(file)).all() for file in pathlib.Path(sys.argv[1]).iterdir())))",
                              first / "0"});
  EXPECT_EQ(loaded.out, fmt::format("{}\n", names_in(first / "0").size())) << loaded.err;
}

INSTANTIATE_TEST_SUITE_P(Engines, DumpOn, testing::Values("simd", "opencl"),
                         [](const auto& engine) { return engine.param; });

TEST_F(Dump, DiffMeasuresTwoArrays) {
  const std::string first = array("a.npy", {1, 2, 2});
  const Json layer = diff({first, array("b.npy", {1, 2, 4})}, 1)["layers"][0];
  const std::map<std::string, double> expected = {{"error", 1},
                                                  {"cosine", 13 / (3 * std::sqrt(21))},
                                                  {"max_absolute_error", 2},
                                                  {"mean_absolute_error", 2.0 / 3},
                                                  {"max_relative_error", 1},
                                                  {"mean_relative_error", 1.0 / 3},
                                                  {"rmse", std::sqrt(4.0 / 3)},
                                                  {"relative_euclidean_distance", 2.0 / 3},
                                                  {"kl_divergence", 0.6 * std::log(1.4) + 0.4 * std::log(0.7)}};
  for (const auto& [name, value] : expected) EXPECT_NEAR(layer[name].get<double>(), value, 1e-4) << name;
  EXPECT_EQ(diff({first, folder_.path("b.npy"), "--tolerance=1"}, 0)["passed"], true);
  const std::string broken = array("nan.npy", {1, 2, NAN});
  EXPECT_EQ(diff({broken, broken, "--tolerance=1e30"}, 1)["layers"][0]["fault"], "NaN in both");
  EXPECT_THAT(diff({first, array("short.npy", {1})}, 1)["layers"][0]["fault"].get<std::string>(), HasSubstr("shapes"));
  expect_refusal({"ridge", "diff", first}, "another of its kind");
  expect_refusal({"ridge", "diff", folder_.path(), folder_.path()}, "holds no dump");
}

TEST_F(Dump, DiffMakesBothDumpsOfAModel) {
  EXPECT_EQ(diff({small_, "--engine=reference,simd"}, 0)["layers"].size(), 3);
  EXPECT_EQ(diff({small_, "--precision=f32,int8"}, 0)["passed"], true);
  EXPECT_EQ(diff({small_, "--precision=f32,f16", "--tolerance=1e-6"}, 1)["first_layer"], "a/conv.1");
  expect_refusal({"ridge", "diff", small_}, "--engine=A,B");
}

TEST_F(Dump, DiffSeesACommonFactorInInt8) {
  const Path first = dump(small_, {"--dump", "all", "--precision=int8", "--engine=reference"});
  const Path second = dump(small_, {"--dump", "all", "--precision=int8", "--engine=simd"});
  diff({first, second}, 0);
  for (const fs::directory_entry& entry : fs::directory_iterator(second / "0")) {
    Tensor tensor = read_npy(entry.path());
    for (float& value : tensor.values) value *= 1.1F;
    write_npy(entry.path(), tensor);
  }
  EXPECT_THAT(diff({first, second}, 1)["layers"][0].value("mismatch", ""), HasSubstr("1.1 times"));
  diff({first, second, "--tolerance=0.2"}, 0);
}

}  // namespace
}  // namespace ridge
