#include "support/io/archives.h"
#include "test/tools/compile/fixture.h"
#include "tools/compile/backend.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;

using CompileCommand = CompileTest;

TEST_F(CompileCommand, DescribesEveryBackend) {
  for (const char* flag : {"--list", "--help"}) {
    const Outcome outcome = run({"ridge", "compile", flag});
    EXPECT_EQ(outcome.status, 0);
    for (const compile::Backend& backend : compile::backends()) {
      EXPECT_THAT(outcome.out, HasSubstr(fmt::format("features: {}", fmt::join(backend.features, ", "))));
      for (const compile::Key& key : backend.keys()) EXPECT_THAT(outcome.out, HasSubstr(backend.name + "." + key.name));
    }
    EXPECT_THAT(outcome.out, testing::ContainsRegex("c.arena_align +default 16"));
  }
}

TEST_F(CompileCommand, NamesWhatItRefusesAndWritesNothing) {
  const std::string records = folder_.write("records.json", "");
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{"--backend=tvm"}, "'tvm'"},
      {{"--platform=avr"}, "'avr'"},
      {{"--backend=simd", "--platform=cortex-m4"}, "'cortex-m4'"},
      {{"-f", "selftst"}, "'selftest'"},
      {{"-f", "autotuned"}, "'autotuned'"},
      {{"--backend=opencl", "-f", "int8"}, "'int8'"},
      {{"--backend=simd", "-f", "int8", "-f", "autotuned"}, "do not go together"},
      {{"--backend=simd", "-f", "autotuned"}, "no records"},
      {{"--records", records}, "no tuner"},
      {{"-c", "arena_algin=8"}, "'arena_align'"},
      {{"-c", "simd.threads=2"}, "'simd.threads'"},
      {{"-c", "arena_align=12"}, "'12'"},
      {{"-c", "arena_align"}, "KEY=VALUE"},
      {{"-c", "prefix=a b"}, "'a b'"},
      {{"-c", "arena_section=\");"}, "arena_section"},
      {{"-c", "max_ram=lots"}, "'lots'"},
      {{"-c", "input_types=int8"}, "not quantised"},
      {{"-c", "output_shapes=7"}, "cannot be seen as 7"},
      {{"-c", "max_ram=1K"}, "max_ram is 1024. The peak is at layer 'layer0'"},
      {{"-c", "max_rom=1000"}, "max_rom is 1000. The largest layer is 'layer0'"},
  };
  for (const auto& [options, cause] : cases) expect_refusal(command(small_, options), cause);
  EXPECT_FALSE(fs::exists(out_));
}

TEST(CompileSettings, WantsEachRequiredKey) {
  const std::vector<compile::Key> keys = {{.name = "board", .required = true}, {"speed", "9"}};
  EXPECT_THAT(input_error([&] { compile::Settings("x", keys, {"speed=1"}); }), HasSubstr("needs -c board=VALUE"));
  const compile::Settings settings("x", keys, {"board=a", "X.Board = b"});
  EXPECT_EQ(settings.text("board"), "b");
  EXPECT_EQ(settings.bytes("speed"), 9);
}

TEST_F(CompileCommand, MeetsLimitsThatItsMetricsGive) {
  compile(small_);
  EXPECT_EQ(metric("MACs"), 24 * 24 * 16 * 8 * 9 + 12 * 12 * 8 * 16);
  EXPECT_GE(metric("Build Stage Time [s]"), 0);
  for (const auto& [key, bytes] : {std::pair("max_ram", metric("RAM")), std::pair("max_rom", metric("ROM"))}) {
    compile(small_, {"-c", fmt::format("{}={}", key, bytes)});
    expect_refusal(command(small_, {"-c", fmt::format("c.{}={}", key, bytes - 1)}), fmt::format("{} bytes", bytes));
  }
}

TEST_F(CompileCommand, TakesTheModelAfterSeveralKeys) {
  const Outcome outcome = run({"ridge", "compile", "-p", "-c", "prefix=cat", "input_shapes=1x8x6x4", small_});
  EXPECT_THAT(outcome.out, HasSubstr("#define CAT_OUTPUT_0_SHAPE {1, 8, 3, 2}"));
}

TEST_F(CompileCommand, PrintsTheSameSourceEachTime) {
  for (const char* backend : {"c", "simd"}) {
    const auto print = [&] {
      const std::string text = compile(small_, {"-p", "-f", "selftest,benchmark", "--backend", backend}).out;
      EXPECT_THAT(text, HasSubstr("=== build_metrics.csv ===\nBuild Stage Time [s],ROM,RAM,MACs"));
      return text.substr(0, text.find("=== build_metrics.csv"));
    };
    EXPECT_TRUE(print() == print()) << backend;
  }
  EXPECT_THAT(compile(small_, {"-p", "--backend=simd"}).out, HasSubstr("=== weights.bin ===\n(binary: "));
  EXPECT_FALSE(fs::exists(out_));
}

TEST_F(CompileCommand, ReplacesOnlyItsOwnFiles) {
  folder_.write("out/notes.txt", "mine");
  compile(small_, {"-f", "selftest"});
  compile(small_, {"-c", "prefix=other"});
  EXPECT_THAT(artifact("model.h"), HasSubstr("other_run"));
  EXPECT_FALSE(fs::exists(Path(out_) / "main.c"));

  for (const std::string name : {"main.c", "model.c"}) {
    folder_.write("out/" + name, "mine");
    expect_refusal(command(small_, {"-f", "selftest"}), name + "' is in the way");
    EXPECT_EQ(artifact(name), "mine");
    fs::remove(Path(out_) / name);
  }
  EXPECT_THAT(artifact("model.h"), HasSubstr("other_run"));
  EXPECT_EQ(artifact("notes.txt"), "mine");
}

TEST_F(CompileCommand, WritesATarFile) {
  const std::string tar = folder_.path("out/model.TAR");
  compile(small_, {"-o", tar});
  compile(small_, {"-o", tar, "-f", "selftest"});
  succeed("tar xf model.TAR");
  build_and_run("-O0");

  const std::string foreign = pack_tar({{"model.c", "mine"}});
  expect_refusal(command(small_, {"-o", folder_.write("out/mine.tar", foreign)}), "in the way");
  EXPECT_EQ(artifact("mine.tar"), foreign);
}

}  // namespace
}  // namespace ridge
