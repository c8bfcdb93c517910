// What the programs may and may not replace, and what they leave when they are stopped.
#include <map>

#include "models/formats/common/synthetic_mark.h"
#include "support/io/npy.h"
#include "test/helpers/benchmark_test.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

std::string floats(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

// One field of a protobuf message, of under 128 bytes.
std::string field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

class Outputs : public BenchmarkTest {
 protected:
  std::string at(const std::string& name) const { return folder_.path("work/" + name); }

  std::map<std::string, std::string> files() const {
    std::map<std::string, std::string> found;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(at(""))) {
      if (entry.is_regular_file()) found[entry.path()] = read_file(entry);
    }
    return found;
  }

  void expect_nothing_written(const Words& command, const std::string& cause) const {
    SCOPED_TRACE(testing::PrintToString(command));
    const auto before = files();
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_TRUE(files() == before);
  }

  void succeed(const Words& command) const {
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, 0) << testing::PrintToString(command) << outcome.err;
  }

  bool is_trained(const std::string& model) const {
    return Json::parse(run({"ridge", "inspect", model, "--json"}).out)["trained"];
  }

  // The command, after a line of the shell.
  Outcome run_after(const std::string& line, Words command) const {
    command[0] = program_path(command[0]);
    command.insert(command.begin(), {"/bin/sh", "-c", line + "; exec \"$@\"", "sh"});
    return run(command);
  }

  // y = x + w, with w in NAME.bin.
  std::string onnx_with_external_data(const std::string& name) const {
    const std::string type = field(2, field(1, "\x08\x01" + field(2, field(1, "\x08\x01") + field(1, "\x08\x02"))));
    const std::string weights =
        "\x08\x02\x10\x01" + field(8, "w") + field(13, field(1, "location") + field(2, name + ".bin")) + "\x70\x01";
    const std::string graph = field(1, field(1, "x") + field(1, "w") + field(2, "y") + field(4, "Add")) +
                              field(5, weights) + field(11, field(1, "x") + type) + field(12, field(1, "y") + type);
    folder_.write("work/" + name + ".bin", floats({3, 4}));
    return folder_.write("work/" + name + ".onnx", "\x08\x08" + field(7, graph) + field(8, "\x10\x11"));
  }

  const std::string structure_ = "7767517\n2 2\nInput x 0 1 x 0=4 1=4 2=2\nConvolution y 1 1 x y 0=2 1=1 5=0 6=4\n";
  const std::string trained_ = folder_.write("work/net.param", structure_);
  const std::string weights_ = folder_.write("work/net.bin", floats({0, 1, 2, 3, 4}));
  const std::string weightless_ = folder_.write("work/bare.param", structure_);
  const std::string sample_ = folder_.write("work/data/y.npy", "");

  void SetUp() override { write_npy(sample_, seeded_tensor({1, 2, 4, 4}, 1)); }
};

TEST_F(Outputs, NeverReplaceAnInput) {
  const std::string cause = "one of the inputs";
  const std::string onnx = at("whole.onnx");
  succeed({"ridge", "convert", trained_, "-o", onnx});
  fs::create_symlink(onnx, at("soft.onnx"));
  fs::create_hard_link(onnx, at("hard.onnx"));
  for (const std::string& name : {onnx, at("data/../whole.onnx"), at("soft.onnx"), at("hard.onnx")}) {
    expect_nothing_written({"ridge", "convert", onnx, "-o", name, "--force"}, cause);
  }
  expect_nothing_written({"ridge", "quantize", onnx, "--calibration", at("data"), "-o", onnx}, cause);
  expect_nothing_written({"ridge", "quantize", onnx, "--calibration", at("data"), "-o", sample_, "--format=onnx"},
                         cause);
  expect_nothing_written({"ridge", "profile", onnx, "--trace", onnx}, cause);
  expect_nothing_written({"ridge", "run", onnx, "--input", sample_, "--output", at("data/.")}, cause);
  expect_nothing_written({"ridge-networks", "--model", onnx, "--model", trained_, "--benchmark_out=" + onnx}, cause);
  const std::string apart = folder_.write("work/apart/w", read_file(weights_));
  expect_nothing_written({"ridge-networks", "--model", weightless_, "--weights", apart, "--benchmark_out=" + apart},
                         cause);
  const std::string shapes = folder_.write("work/shapes", "ic2ih4oc2kh1\n");
  expect_nothing_written({"ridge-kernels", "--shapes", shapes, "--benchmark_out=" + shapes}, cause);
  report({"ridge-networks", "--model", onnx, "--engine=simd"});
  const std::string earlier = folder_.write("work/report.md", read_file(folder_.path("report.json")));
  expect_nothing_written({"ridge", "merge", earlier, "-o", earlier}, cause);
  expect_nothing_written({"ridge", "report", earlier, "-o", earlier}, cause);
}

TEST_F(Outputs, NeverReplaceTheWeightsOfAModelBesideThem) {
  const std::string onnx = onnx_with_external_data("model");
  expect_nothing_written({"ridge", "convert", onnx, "-o", at("model.param")}, "model.bin");
  expect_nothing_written({"ridge", "convert", trained_, "-o", at("model.param"), "--force"}, "'model.onnx'");
  expect_nothing_written({"ridge", "convert", onnx, "-o", weights_, "--format=onnx"}, "'net.param'");
  expect_nothing_written({"ridge-networks", "--model", onnx, "--benchmark_out=" + weights_}, "'net.param'");
  succeed({"ridge", "convert", trained_, "-o", at("predict_net.pb")});
  expect_nothing_written({"ridge", "convert", weightless_, "-o", at("predict_net.pbtxt"), "--force"},
                         "'predict_net.pb'");
  folder_.write("work/lone.bin", floats({1}));
  expect_nothing_written({"ridge", "convert", trained_, "-o", at("lone.param")}, "--force");
  expect_nothing_written({"ridge", "convert", weightless_, "-o", at("lone.param")}, "--force");
}

TEST_F(Outputs, ReplaceAnyOtherFileAndKeepItsMode) {
  const fs::perms mode = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_write;
  const std::string other = folder_.write("work/other.onnx", "an earlier file");
  fs::permissions(other, mode);
  succeed({"ridge", "convert", weightless_, "-o", other});
  succeed({"ridge", "convert", trained_, "-o", other});
  EXPECT_TRUE(is_trained(other));
  EXPECT_EQ(fs::status(other).permissions(), mode);
}

TEST_F(Outputs, MarkSyntheticWeightsInEveryFormat) {
  for (const std::string name :
       {"m.param", "m.onnx", "m.prototxt", "predict_net.pb", "m.pb", "m.pbtxt", "m.tflite", "m.nnef", "m.cfg"}) {
    SCOPED_TRACE(name);
    const std::string file = at(Path(name + "-folder") / name);
    fs::create_directory(Path(file).parent_path());
    succeed({"ridge", "convert", trained_, "-o", file});
    succeed({"ridge", "convert", trained_, "-o", file});
    EXPECT_TRUE(is_trained(file));
    expect_nothing_written({"ridge", "convert", weightless_, "-o", file}, "--force");
    succeed({"ridge", "convert", weightless_, "-o", file, "--force"});
    succeed({"ridge", "convert", weightless_, "-o", file});
    EXPECT_FALSE(is_trained(file));
    succeed({"ridge", "convert", file, "-o", at("further.tflite")});
    EXPECT_FALSE(is_trained(at("further.tflite")));
  }
  for (const std::string name : {"q.param", "q.onnx", "q.tflite"}) {
    succeed({"ridge", "quantize", weightless_, "--calibration", at("data"), "-o", at(name)});
    EXPECT_FALSE(is_trained(at(name))) << name;
  }
  succeed({"ridge", "compile", weightless_, "-o", at("c")});
  EXPECT_THAT(read_file(at("c/model.h")), HasSubstr(kSyntheticMark));
}

TEST_F(Outputs, TheMarkGoesWithTheWeights) {
  succeed({"ridge", "convert", weightless_, "-o", at("m.param")});
  fs::rename(at("m.bin"), at("bare.bin"));
  fs::copy_file(weights_, at("m.bin"));
  EXPECT_FALSE(is_trained(weightless_));
  EXPECT_TRUE(is_trained(at("m.param")));
}

TEST_F(Outputs, AFullDiskLeavesTheEarlierFilesWhichCanThenBeReplaced) {
  const std::string wide = folder_.write(
      "wide.cfg", "[net]\nwidth=4\nheight=4\nchannels=64\n[convolutional]\nfilters=64\nsize=3\nactivation=linear\n");
  succeed({"ridge", "compile", trained_, "-o", at("c")});
  const auto before = files();
  const Outcome outcome = run_after("ulimit -f 64", {"ridge", "compile", wide, "-o", at("c")});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("cannot write"));
  EXPECT_TRUE(files() == before);
  succeed({"ridge", "compile", trained_, "-o", at("c")});
}

TEST_F(Outputs, AFullOrClosedStandardOutputIsAnError) {
  const std::vector<Words> commands = {
      {"ridge", "--help"},
      {"ridge", "models"},
      {"ridge", "compile", trained_, "-p"},
      {"ridge-kernels", "--benchmark_list_tests"},
      {"ridge-networks", "--model", trained_, "--engine=simd", "--benchmark_min_time=0.01", "--benchmark_format=json"},
      {"ml_benchmark", "--version"}};
  for (const Words& command : commands) {
    for (const char* line : {"exec >/dev/full", "exec >&-"}) {
      const Outcome outcome = run_after(line, command);
      EXPECT_EQ(outcome.status, 2) << command[1] << ": " << line;
      EXPECT_THAT(outcome.err, HasSubstr("cannot write to standard output"));
    }
  }
}

}  // namespace
}  // namespace ridge
