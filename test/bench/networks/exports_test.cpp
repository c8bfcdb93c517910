#include <cstdlib>

#include "test/helpers/benchmark_test.h"

namespace ridge {
namespace {

struct ExportedModel {
  std::string name;
  std::string precision = "f32";
  std::vector<std::string> sizes;
};

// The usual exports whose reference run is quick.
class SmallExports : public BenchmarkTest, public testing::WithParamInterface<ExportedModel> {};

TEST_P(SmallExports, HaveCheckedRowsOnSimdAndOnnxRuntime) {
  const Path exports = corpus() / "../exports";
  const Path python = installed_engines() / "engines/onnxruntime/python/bin/python";
  if (!std::filesystem::is_directory(exports)) GTEST_SKIP() << "there are no exports at " << exports;
  if (!std::filesystem::exists(python)) GTEST_SKIP() << "onnxruntime is not installed; see ./run test";
  setenv("RIDGE_DATA_DIR", installed_engines().c_str(), 1);
  const std::string file = GetParam().name + ".onnx";
  ASSERT_EQ(run({python, exports / "fill", folder_.path(), exports / file}).status, 0);

  std::vector<std::string> command = GetParam().sizes;
  command.insert(command.begin(),
                 {"ridge-networks", "--model=" + folder_.path(file), "--engine=simd,onnxruntime", "--threads=1"});
  const Json rows = report(command)["benchmarks"];
  ASSERT_EQ(rows.size(), 2);
  for (const Json& row : rows) {
    EXPECT_EQ(error_of(row), "");
    EXPECT_TRUE(row.contains("max_error"));
    EXPECT_THAT(row.value("name", ""), HasSubstr("/" + GetParam().precision + "/"));
    EXPECT_THAT(row.value("label", ""), Not(HasSubstr("calibrated")));
  }
  EXPECT_EQ(rows[0].value("fallback_percent", 1.0), 0);
  EXPECT_THAT(rows[1].value("label", ""), HasSubstr("the file as it is"));
}

INSTANTIATE_TEST_SUITE_P(Usual, SmallExports,
                         testing::Values(ExportedModel{"lstm"}, ExportedModel{"vit_hf_tiny"}, ExportedModel{"unet3d"},
                                         ExportedModel{"mobilenetv4_conv_small"}, ExportedModel{"convnext_atto"},
                                         ExportedModel{"minilm", "f32", {"--dim=sequence_length=16"}},
                                         ExportedModel{"minilm_quantized", "int8", {"--dim=sequence_length=16"}}),
                         [](const auto& model) { return model.param.name; });

}  // namespace
}  // namespace ridge
