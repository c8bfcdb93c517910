#include <nlohmann/json.hpp>
#include <typeinfo>

#include "test/helpers/sample_graphs.h"
#include "test/tools/compile/fixture.h"
#include "tools/compile/literals.h"

namespace ridge {
namespace {

using SimdBackend = CompileTest;

// One test, so that the kernels are built once.
TEST_F(SimdBackend, BuildsWithoutRidgeAndPasses) {
  const auto passes = [&] {
    succeed("cmake -B b -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-DBENCHMARK_SECONDS=0 && cmake --build b");
    return succeed("b/model_main");
  };
  compile(small_, {"--backend=simd", "-f", "selftest,int8,benchmark,profile", "-c", "threads=2"});
  EXPECT_THAT(passes().out, HasSubstr("small/compiled/int8/shape:24x24/batch:1/threads:2"));

  folder_.write("other/weights.bin", artifact("weights.bin").replace(20, 1, "?"));
  const Outcome mismatch = shell("b/model_main ../other");
  EXPECT_EQ(mismatch.status, 2);
  EXPECT_THAT(mismatch.err, HasSubstr("is not the one that was compiled"));

  compile(united_samples(2), {.backend = "simd", .features = {"selftest"}});
  EXPECT_THAT(artifact("model.cpp"), testing::AllOf(HasSubstr(".problem = {Gather{1}"), Not(HasSubstr("prepare_any"))));
  EXPECT_FALSE(std::filesystem::exists(Path(out_) / "ridge/kernels/providers/simd/dispatch.cpp"));
  passes();
}

template <class... Operators>
void expect_struct_names(const std::variant<Operators...>& /*any*/) {
  const auto expect = [](const std::string& name, const std::type_info& type) {
    EXPECT_THAT(type.name(), testing::EndsWith(fmt::format("{}{}E", name.size(), name)));  // as it is mangled
  };
  (expect(compile::struct_name(Operators()), typeid(Operators)), ...);
}

TEST(CompileLiterals, NameTheStructOfEveryOperator) { expect_struct_names(Op()); }

TEST(CompileLiterals, SpellOutEveryMember) {
  EXPECT_EQ(compile::literal(make_problem(Binary{Binary::multiply}, {Shape{2}, Shape{2}}, {PostOp{PostOp::add}})),
            "{Binary{Enum(2)}, {Shape{2}, Shape{2}, Shape{2}}, Shape{2}, {{Enum(1), {Enum(0), 0.0f, 0.0f}, "
            "{Enum(0), 0.0f}}}, Enum(0), {}, {}}");
}

TEST_F(SimdBackend, FixesTheRecordedAlgorithms) {
  const std::string records = folder_.path("records.json");
  ASSERT_EQ(run({"ridge", "tune", small_, "--threads=1", "-o", records}).status, 0);
  nlohmann::json json = nlohmann::json::parse(read_file(records));
  for (nlohmann::json& record : json["records"]) {
    nlohmann::json quick = record["timings"][0];
    quick["seconds"] = 1e-12;
    quick["variant"] = "direct/6x2/half";
    record["timings"].push_back(quick);
  }
  write_file(records, json.dump());
  compile(small_, {"--backend=simd"});
  EXPECT_THAT(artifact("model.cpp"), Not(HasSubstr("direct/6x2/half")));
  compile(small_, {"--backend=simd", "--records", records});
  EXPECT_THAT(artifact("model.cpp"), HasSubstr("direct/6x2/half"));
  EXPECT_THAT(compile(small_, {"--backend=simd", "--records", records, "-c", "threads=2"}).err, HasSubstr("no record"));
}

class OpenclBackend : public CompileTest {
 protected:
  void SetUp() override {
    if (std::ranges::count(available_providers(), "opencl") == 0) GTEST_SKIP() << "this build has no OpenCL";
  }

  nlohmann::json first_row() const { return nlohmann::json::parse(succeed("./a.out").out)["benchmarks"][0]; }

  const std::string build_ = "cc -std=c99 -Wall -Wextra -Werror -DBENCHMARK_SECONDS=0 *.c -lm -lOpenCL";
};

TEST_F(OpenclBackend, BuildsProgramsOnlyWithoutItsCache) {
  compile(small_, {"--backend=opencl", "-f", "selftest,benchmark,profile"});
  succeed(build_);
  const nlohmann::json cached = first_row();
  EXPECT_EQ(cached["programs_built"], 0);
  EXPECT_GT(cached["programs_cached"], 0);

  const std::string cache = artifact("cl-compiled-program.bin");
  folder_.write("out/cl-compiled-program.bin", cache.substr(0, cache.size() - 1));
  EXPECT_EQ(first_row()["programs_built"], 1);
}

TEST_F(OpenclBackend, PassesOnATrainedModelWithTwoOutputs) {
  RIDGE_NEED_CORPUS();
  compile(trained("caffe", "mtcnn_det1.prototxt"), {"--backend=opencl", "-f", "selftest"});
  EXPECT_THAT(succeed("cmake -B b -G Ninja && cmake --build b && b/model_main").err, HasSubstr("output 1"));
}

}  // namespace
}  // namespace ridge
