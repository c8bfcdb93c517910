#include "support/clock.h"
#include "test/helpers/process.h"
#include "tools/survey/findings.h"
#include "tools/survey/kernel_tests.h"
#include "tools/survey/plan.h"
#include "tools/survey/race.h"

namespace ridge::survey {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;

class Survey : public ProgramTest {
 protected:
  Path script(const std::string& name, const std::string& text) const {
    Path path = folder_.write(name, "#!/bin/sh\n" + text);
    fs::permissions(path, fs::perms::owner_all);
    return path;
  }

  Findings finish(double seconds) {
    run_steps(steps_, log_, monotonic_seconds() + seconds, [] {});
    return write_findings(folder_.path(), {}, steps_, log_, true);
  }

  // The reason of each row, which is empty for one with a time.
  std::map<std::string, std::string> rows_of(const std::string& report) const {
    std::map<std::string, std::string> rows;
    const Document document = parse_documents(read_file(folder_.path(report))).at(0);
    for (const Json& row : document.entries) rows[row["name"]] = row.value("error_message", "");
    return rows;
  }

  const Programs programs_{program_path("ridge").parent_path()};
  const ScopedVariable cache_{"RIDGE_CACHE_DIR", folder_.path("cache")};
  Steps steps_;
  SurveyLog log_;
};

TEST_F(Survey, GoesOnAfterATestFailsOrCrashesAndShowsBoth) {
  const Path tests = script("tests", R"sh(
    [ "$1" != --gtest_list_tests ] || exec printf 'S.  # a type\n  Crashes\n  Fails  # a value\n  Passes\n  Skips\n'
    for test in $(echo "${3#*=}" | tr : ' '); do
      echo "[ RUN      ] $test"
      case $test in
        S.Crashes) kill -KILL $$;;
        S.Fails) echo "[  FAILED  ] $test, where GetParam() = 1 (0 ms)";;
        S.Passes) echo "no line end[       OK ] $test (0 ms)";;
        S.Skips) echo "[  SKIPPED ] $test (0 ms)";;
      esac
    done)sh");
  steps_.push_back(std::make_unique<KernelTestsStep>(Step::Settings{"tests"}, tests, "*"));
  const Findings findings = finish(100);
  EXPECT_TRUE(findings.any_failed);
  EXPECT_THAT(findings.summary, AllOf(HasSubstr("1 test passed, 2 FAILED, 1 skipped\n"), HasSubstr("tests/S.Fails"),
                                      HasSubstr("tests/S.Crashes: the test did not end")));
  EXPECT_THAT(read_file(folder_.path("report.html")), HasSubstr("2 rows failed"));
}

TEST_F(Survey, RunsTheKernelTestsOnTheDeviceThatItNames) {
  const Step::Settings settings{"tests", 1, {{"RIDGE_TEST_DEVICE", "99"}}};
  steps_.push_back(
      std::make_unique<KernelTestsStep>(settings, programs_.kernel_tests, "Windows.*:*RareProblems*opencl"));
  const bool has_opencl = std::ranges::count(available_providers(), "opencl") > 0;
  EXPECT_THAT(finish(100).summary, HasSubstr(has_opencl ? "1 test passed, 1 FAILED" : "1 test passed"));
  EXPECT_EQ(log_.text().find("device matches '99'") != std::string::npos, has_opencl);
}

TEST_F(Survey, KeepsTheRowsOfACutRaceAndGoesOnFromThem) {
  // At first it times one row, and then ends as a time limit would end it.
  const Path program = script("kernels", R"sh(
    for last; do :; done
    [ "$last" != --benchmark_list_tests ] && mkdir "$0.hung" || exec "$@"
    "$@" --benchmark_filter=m4 "$last.partial"
    kill -ALRM $$)sh");
  RaceStep race({"race"}, {program, programs_.kernels, "--provider=simd", "--threads=1", "--shapes=m4n4k4,m8n8k8",
                           "--benchmark_min_time=0.01"});
  EXPECT_TRUE(race.run(log_, monotonic_seconds() + 100));
  const StepOutcome cut = race.outcome();
  EXPECT_EQ(cut.text, "1 row timed, 1 left out");
  EXPECT_TRUE(cut.is_cut && cut.failures.empty());
  EXPECT_EQ(cut.document.entries.at(1)["error_message"], "skipped: left out for lack of time");

  EXPECT_FALSE(race.run(log_, monotonic_seconds() + 100));
  EXPECT_EQ(race.outcome().text, "2 rows timed");
  EXPECT_EQ(race.outcome().document.entries.at(0), cut.document.entries.at(0));
}

TEST_F(Survey, StopsAStepThatHangsAndGoesOnToTheNext) {
  const Path hangs = script("hangs", "trap '' TERM; exec sleep 600");
  steps_.push_back(std::make_unique<RaceStep>(Step::Settings{"first"}, Words{hangs}));
  steps_.push_back(std::make_unique<RaceStep>(Step::Settings{"second", 19}, Words{script("b", "echo no >&2; exit 2")}));
  const Findings findings = finish(2);
  EXPECT_THAT(rows_of("report.json"), ElementsAre(testing::Pair("first", "skipped: left out for lack of time"),
                                                  testing::Pair("second", "b failed with status 2 (no)")));
  EXPECT_THAT(findings.summary, HasSubstr("the time limit cut these steps short: first."));
}

TEST_F(Survey, RacesLargeGemmsOnAGpuAndKeepsEachDeviceInAReportOfItsOwn) {
  if (std::ranges::count(available_providers(), "opencl") == 0) GTEST_SKIP() << "this build has no OpenCL";
  for (const char* name : {"ridge", "ridge-kernels", "ridge-networks"}) script(name, "exit 2");
  const Equipment equipment{.devices = {{.index = 0, .type = "cpu"}, {.index = 1, .type = "gpu"}},
                            .rivals = {{"ncnn", "1", {"vulkan"}, {{"RIDGE_PYTHON_NCNN", "python3"}}}}};
  steps_ = plan_survey(Programs(folder_.path()), equipment, "records");
  finish(100);
  const std::size_t tuning = log_.text().find("tune --engine=opencl --device=1 --output records resnet50");
  ASSERT_NE(tuning, std::string::npos);
  EXPECT_THAT(log_.text().substr(tuning),
              AllOf(testing::ContainsRegex("--device=1 .*m1024n1024k1024,m2048n2048k2048,m4096n4096k4096"),
                    HasSubstr("--device=1 --records records --model=resnet50"),
                    testing::ContainsRegex("RIDGE_PYTHON_NCNN=python3 .*--engine=ncnn --device=vulkan")));
  EXPECT_TRUE(rows_of("report.json").contains("networks on device 1"));
  EXPECT_TRUE(rows_of("report-device0.json").contains("networks on device 0"));
}

TEST_F(Survey, FindsADriverThatIsNotListedAndNamesOneThatDoesNotLoad) {
  if (std::ranges::count(available_providers(), "opencl") == 0) GTEST_SKIP() << "this build has no OpenCL";
  const ScopedVariable vendors("OPENCL_VENDOR_PATH",
                               Path(folder_.write("vendors/a.icd", "libgone.so\n")).parent_path());
  const Drivers drivers = find_drivers(programs_, folder_.path("own"), log_, monotonic_seconds() + 100);
  EXPECT_THAT(drivers.notes, AllOf(Contains(HasSubstr("libgone.so: cannot open")), Contains(HasSubstr("libpocl"))));
  const Words rows = {programs_.kernels, "--provider=opencl", "--device=99", "--shapes=m4n4k4"};
  EXPECT_THAT(log_.run(rows, monotonic_seconds() + 100, {}).out, HasSubstr("no OpenCL platform"));
  EXPECT_THAT(log_.run(rows, monotonic_seconds() + 100, drivers.environment).err, HasSubstr("Portable"));
}

TEST_F(Survey, SaysWhereItLookedForADriverAndFindsRivalsInTheMachinesPython) {
  const ScopedVariable no_driver("OCL_ICD_VENDORS", folder_.path("nowhere"));
  const Path python =
      script("bin/python3", "case $* in *--version-of=ncnn) echo 'ridge: version 9';; *) exit 1;; esac");
  const std::string path = std::getenv("PATH");
  setenv("PATH", (folder_.path("bin") + ":" + path).c_str(), 1);
  const Equipment found = find_equipment(programs_, folder_.path(), log_, monotonic_seconds() + 100);
  setenv("PATH", path.c_str(), 1);
  EXPECT_TRUE(found.devices.empty() && found.absences.failures.empty());
  EXPECT_THAT(found.notes, Contains(AllOf(HasSubstr("No OpenCL device"), HasSubstr(folder_.path("nowhere")))));
  ASSERT_EQ(found.rivals.size(), 1);
  EXPECT_EQ(found.rivals[0].environment, (Environment{{"RIDGE_PYTHON_NCNN", python}}));
  EXPECT_THAT(found.rivals[0].devices, ElementsAre("vulkan"));
}

TEST_F(Survey, WritesAPageHoweverLittleTimeItHasAndReplacesNoEarlierOne) {
  const Words command = {"ridge", "survey", "--limit=3", "--output", folder_.path("out")};
  const Outcome outcome = run(command);
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("kernel tests on the CPU"), HasSubstr("This is incomplete")));
  EXPECT_THAT(read_file(folder_.path("out/report.html")), HasSubstr("lack of time"));
  expect_refusal(command, "already has a report.json");
  expect_refusal({"ridge", "survey", "--limit=1"}, "at least 3 seconds");
}

}  // namespace
}  // namespace ridge::survey
