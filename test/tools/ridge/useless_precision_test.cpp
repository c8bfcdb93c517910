#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "graphs/ir/builder.h"
#include "models/formats/common/format.h"
#include "models/formats/conversion.h"
#include "support/io/npy.h"
#include "test/helpers/process.h"

namespace ridge {
namespace {

using Json = nlohmann::json;

// One channel is 3,000 times the others and sets the scale, and the next layer reads only the others.
class UselessInInt8 : public ProgramTest {
 protected:
  UselessInInt8() {
    Builder builder;
    const ValueId x = builder.input("x", {1, 1, 8, 8});
    const ValueId wide = builder.add(Conv{3}, {x}, {Constant(Tensor{{3, 1, 1, 1}, {3000, 1, 0.5}})});
    builder.output("y", builder.add(Conv{1}, {wide}, {Constant(Tensor{{1, 3, 1, 1}, {0, 1, 1}})}));
    model_ = convert(builder.finish(), format_for_writing("model.onnx"), "model.onnx").save(folder_.path());
    write_npy(folder_.write("samples/one.npy", ""), seeded_tensor({1, 1, 8, 8}, 1));
  }

  std::string written_report(const Json& rows, const std::string& name) const {
    const Outcome outcome = run(
        {"ridge", "report", folder_.write("rows.json", Json{{"benchmarks", rows}}.dump()), "-o", folder_.path(name)});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return read_file(folder_.path(name));
  }

  std::string model_;
};

TEST_F(UselessInInt8, IsNotWrittenUnlessAsked) {
  const std::string out = folder_.path("int8.onnx");
  const auto quantize = [&](const std::string& option) {
    return run({"ridge", "quantize", model_, "--calibration", folder_.path("samples"), "-o", out, option});
  };
  const Outcome refused = quantize("--method=minmax");
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("'y' has a cosine of 0.000"));
  EXPECT_THAT(refused.out, Not(HasSubstr("check passed")));
  EXPECT_FALSE(std::filesystem::exists(out));
  EXPECT_EQ(quantize("--min-cosine=2").status, 2);
  EXPECT_EQ(quantize("--min-cosine=0").status, 0);
  std::filesystem::remove(out);
  const Outcome all_f32 = quantize("--max-error=0.1");
  EXPECT_EQ(all_f32.status, 1);
  EXPECT_THAT(all_f32.err, HasSubstr("only with every layer in f32"));
  EXPECT_FALSE(std::filesystem::exists(out));
}

TEST_F(UselessInInt8, NeverWins) {
  const Outcome outcome =
      run({"ridge-networks", "--model=" + model_, "--engine=simd,c", "--precision=f32,int8", "--threads=1", "--summary",
           "--benchmark_min_time=0.001", "--benchmark_out=" + folder_.path("run.json")});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, testing::ContainsRegex("model/int8/[^*\n]*![^*\n]*!\n"));
  EXPECT_THAT(outcome.out, HasSubstr("it cannot win"));

  Json rows = Json::parse(read_file(folder_.path("run.json")))["benchmarks"];
  for (Json& row : rows) {
    const bool integers = row["name"].get<std::string>().find("int8") != std::string::npos;
    row["real_time"] = row["p50_ms"] = integers ? 1 : 2;
    if (integers) {
      EXPECT_EQ(row["precision_cosine"], 0);
    }
  }
  EXPECT_THAT(written_report(rows, "page.html"), HasSubstr("\"competes\":false"));
  // The second time, it is as a report from before that counter.
  for (int i = 0; i < 2; ++i) {
    const std::string text = written_report(rows, "answer.md");
    const std::string answer = text.substr(0, text.find('\n'));
    EXPECT_THAT(answer, Not(HasSubstr("int8")));
    EXPECT_THAT(answer, HasSubstr("2 rows strayed too far from f32 to win"));
    for (Json& row : rows) row.erase("precision_cosine");
  }
}

}  // namespace
}  // namespace ridge
