#include <nlohmann/json.hpp>

#include "test/helpers/process.h"

namespace ridge {
namespace {

using Json = nlohmann::json;
using Check = ProgramTest;

// Those that the corpus's README marks as unusable, and those out of scope.
bool is_rightly_refused(const std::string& model, const std::string& cause) {
  const std::vector<std::pair<const char*, const char*>> refusals = {
      {"caffe2/", "init_net"},
      {"ncnn/benchmark/llm/", ""},
      {"nnef/cases/variable-in-fragment", "variable"},
      {"tensorflow/trained/mtcnn", "unsupported operators"},
      {"tensorflow/trained/kws", "unsupported operators"},
  };
  return std::ranges::any_of(refusals, [&](const auto& refusal) {
    return model.find(refusal.first) != std::string::npos && cause.find(refusal.second) != std::string::npos;
  });
}

TEST_F(Check, TheWholeCorpusLoadsAndItsSmallModelsPass) {
  RIDGE_NEED_CORPUS();
  const Outcome outcome =
      run({"ridge", "check", corpus(), "--open-shape=224x224,384x384,28x28", "--max-gmacs=1", "--json"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  std::set<std::string> formats;
  for (const Json& row : Json::parse(outcome.out)) {
    if (row["result"] == "passed") formats.insert(row["format"].get<std::string>());
    EXPECT_NE(row["result"], "wrong") << row;
    EXPECT_TRUE(row["result"] != "refused" || is_rightly_refused(row["model"], row["detail"])) << row;
  }
  EXPECT_EQ(formats.size(), 8U);
}

TEST_F(Check, ListsEachModelOfAFolderOnce) {
  folder_.write("nets/good.param", "7767517\n2 2\nInput in 0 1 x\nReLU r 1 1 x y\n");
  folder_.write("nets/deeper/odd", "7767517\n2 2\nInput in 0 1 x\nSpectrogram l 1 1 x y\n");
  folder_.write("nets/notes.txt", "not a model");
  const Outcome outcome = run({"ridge", "check", folder_.path("nets")});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("unsupported operators: Spectrogram"));
  EXPECT_THAT(outcome.out, HasSubstr("1 passed, 0 wrong, 0 only loaded, 1 refused"));
  expect_refusal({"ridge", "check", folder_.path("nets"), "--engine=smid"}, "did you mean 'simd'");
}

TEST_F(Check, AGraphOfConstantsIsNotTimed) {
  RIDGE_NEED_CORPUS();
  expect_refusal({"ridge-networks", "--model", corpus() / "tensorflow/cases/conv.pb"}, "has no input");
}

// The sanitizers reserve more address space than the cap allows.
#ifndef __SANITIZE_ADDRESS__
TEST_F(Check, EveryTrainedFileCutShortGivesAMessageOrAModel) {
  RIDGE_NEED_CORPUS();
  const Path ridge = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../bin/ridge";
  for (const char* place : {"ncnn/trained", "caffe/trained", "darknet/trained", "tflite/trained", "tensorflow/trained",
                            "onnx/trained", "caffe2/small_with_weights"}) {
    const std::vector<Path> files(std::filesystem::directory_iterator(corpus() / place), {});
    for (const Path& file : files) folder_.write(file.filename(), read_file(file));
    for (const Path& file : files) {
      Path model = folder_.path(file.filename());
      if (model.extension() == ".bin") model.replace_extension(".param");
      if (model.extension() == ".weights") model.replace_extension(".cfg");
      const std::string whole = read_file(file);
      for (std::size_t tenth = 0; tenth < 10; ++tenth) {
        folder_.write(file.filename(), whole.substr(0, whole.size() * tenth / 10));
        const Outcome outcome = run({"/usr/bin/prlimit", "--as=2000000000", "--cpu=2", ridge, "inspect", model});
        EXPECT_TRUE(outcome.status == 0 ||
                    (outcome.status == 2 && outcome.err.find(folder_.path()) != std::string::npos))
            << file << " at " << tenth << ": " << outcome.status << " " << outcome.err;
      }
      folder_.write(file.filename(), whole);
    }
  }
}
#endif

}  // namespace
}  // namespace ridge
