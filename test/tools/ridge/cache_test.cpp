#include "kernels/providers/opencl/program_cache.h"
#include "test/helpers/benchmark_test.h"

namespace ridge {
namespace {

class Cache : public BenchmarkTest {
 protected:
  Json list(const std::string& file) const {
    return Json::parse(run({"ridge", "cache", "list", "--json", "--cl-cache", file}).out)["entries"];
  }

  // Runs the model, and returns how many programs were built and how many came from the cache.
  std::vector<int> start() {
    const Json row = report(
        {"ridge-networks", "--engine=opencl", "--threads=1", "--model", model_, "--cl-cache", file_})["benchmarks"][0];
    return {row.at("programs_built"), row.at("programs_cached")};
  }

  void fill() const { ASSERT_EQ(run({"ridge", "cache", "build", model_, "--cl-cache", file_}).status, 0); }

  std::string model_ = folder_.write("two.param",
                                     "7767517\n3 3\nInput in 0 1 x 0=8\nInnerProduct f 1 1 x a 0=10 2=80\n"
                                     "Softmax s 1 1 a y\n");
  std::string file_ = folder_.path("shipped/programs.bin");
};

TEST_F(Cache, ASecondStartCompilesNothingEvenAtTheFirstLaunch) {
  // With its own cache off, PoCL says so whenever it makes machine code.
  const ScopedVariable uncached("POCL_KERNEL_CACHE", "0");
  const ScopedVariable talkative("POCL_DEBUG", "general");
  const std::vector<std::string> command = {"ridge", "run", model_, "--engine=opencl", "--device=pocl"};
  EXPECT_THAT(run(command).err, HasSubstr("Built a "));
  const Outcome second = run(command);
  EXPECT_EQ(second.status, 0);
  EXPECT_THAT(second.err, Not(HasSubstr("Built a ")));
  EXPECT_EQ(list(folder_.path("cache/cl-compiled-program.bin")).size(), 2U);
}

TEST_F(Cache, NetworksCountTheirPrograms) {
  EXPECT_THAT(start(), ElementsAre(2, 0));
  EXPECT_THAT(start(), ElementsAre(0, 2));
  EXPECT_THAT(last_.err, Not(HasSubstr("warning: the")));
  EXPECT_FALSE(std::filesystem::exists(folder_.path("cache/cl-compiled-program.bin")));
}

TEST_F(Cache, DamageIsAWarningARebuildAndARepair) {
  fill();
  const std::string sound = read_file(file_);
  std::string flipped = sound;
  flipped[sound.size() - 999] ^= 4;
  for (const std::string& bytes : {std::string(), sound.substr(0, sound.size() - 999), flipped}) {
    write_file(file_, bytes);
    EXPECT_EQ(start()[0], bytes.empty() ? 2 : 1);
    EXPECT_THAT(last_.err, HasSubstr("is damaged"));
    EXPECT_FALSE(opencl::read_program_cache(file_).damaged);
    EXPECT_EQ(list(file_).size(), 2U);
  }
}

TEST_F(Cache, ABinaryThatTheDriverRejectsIsBuiltAgain) {
  fill();
  opencl::ProgramCache(file_).store(opencl::read_program_cache(file_).programs[0].key, "no driver would take this");
  EXPECT_THAT(start(), ElementsAre(1, 1));
  EXPECT_THAT(last_.err, HasSubstr("was rejected"));
  EXPECT_THAT(start(), ElementsAre(0, 2));
}

TEST_F(Cache, ARunFinishesWhereNothingCanBeWrittenButABuildFails) {
  for (const std::string& file : {std::string("/dev/full"), model_ + "/programs.bin", model_}) {
    const Outcome outcome = run({"ridge", "run", model_, "--engine=opencl", "--cl-cache", file});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr("warning: compiled programs are not cached"));
    EXPECT_THAT(outcome.out, HasSubstr("class"));
    expect_refusal({"ridge", "cache", "build", model_, "--cl-cache", file}, file);
  }
}

TEST_F(Cache, IsBuiltMergedListedAndCleared) {
  fill();
  const std::string other = folder_.path("other.bin");
  opencl::ProgramCache(other).store({"another platform", "a phone's \033GPU", "r32", "pool", "hash", ""}, "binary");
  const std::string both = folder_.path("both.bin");
  EXPECT_THAT(run({"ridge", "cache", "merge", file_, other, file_, "-o", both}).out, HasSubstr("3 programs"));
  EXPECT_EQ(list(both).size(), 3U);
  EXPECT_EQ(list(other)[0]["bytes"], 6);
  EXPECT_THAT(run({"ridge", "cache", "list", "--cl-cache", both}).out, HasSubstr("a phone's ?GPU"));
  file_ = both;
  EXPECT_THAT(start(), ElementsAre(0, 2));

  for (int i = 0; i < 2; ++i) EXPECT_EQ(run({"ridge", "cache", "clear", "--cl-cache", both}).status, 0);
  EXPECT_TRUE(list(both).empty());
}

TEST_F(Cache, RefusesBadInputAndLosesNothing) {
  const std::string structure = read_file(model_);
  opencl::add_to_program_cache(file_, {});
  expect_refusal({"ridge", "cache"}, "a command is needed");
  expect_refusal({"ridge", "cache", "lst"}, "did you mean 'list'");
  expect_refusal({"ridge", "cache", "build"}, "MODEL");
  expect_refusal({"ridge", "cache", "build", model_, "resnet5"}, "did you mean 'resnet50'");
  expect_refusal({"ridge", "cache", "build", model_, "--engine=simd"}, "compiles no programs");
  expect_refusal({"ridge", "cache", "merge", file_}, "-o FILE");
  expect_refusal({"ridge", "cache", "merge", folder_.path("none"), "-o", file_}, "no such file");
  expect_refusal({"ridge", "cache", "merge", model_, "-o", file_}, "not a program cache");
  expect_refusal({"ridge", "cache", "merge", file_, "-o", model_}, "not a program cache");
  expect_refusal({"ridge", "cache", "clear", "--cl-cache", model_}, "not a program cache");
  EXPECT_EQ(read_file(model_), structure);
}

}  // namespace
}  // namespace ridge
