#include <fmt/core.h>

#include "test/helpers/process.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;

// results/measure, in a folder where a script stands in for each benchmark program.
class MeasureResults : public ProgramTest {
 protected:
  void add_program(const std::string& name, const std::string& error, int status) const {
    const std::string script = fmt::format(R"(#!/bin/bash
for flag; do out=${{flag#*=}}; done
echo '{{"benchmarks": [{{"name": "net/tvm", "error_occurred": true, "error_message": "{}"}}]}}' >"$out"
exit {})",
                                           error, status);
    fs::permissions(folder_.write("build/bin/" + name, script), fs::perms::owner_all);
  }

  Outcome measure() const {
    folder_.write("scripts/shrink_reports.py", "");
    folder_.write("scripts/write_figures.py", "print('figures')");
    const std::string script = folder_.write("results/measure", read_file(repository_root() / "results/measure"));
    return run({"/bin/bash", script, "networks", "kernels"});
  }
};

TEST_F(MeasureResults, NamesAnEngineThatCrashedAfterMeasuringTheRest) {
  add_program("ridge-networks", "the worker crashed", 1);
  add_program("ridge-kernels", "skipped: no kernel", 0);
  const Outcome outcome = measure();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("net/tvm: the worker crashed"), Not(HasSubstr("kernel"))));
  EXPECT_TRUE(fs::exists(folder_.path("results/kernels.json")));
  EXPECT_EQ(outcome.out, "figures\n");

  add_program("ridge-networks", "skipped: not installed", 0);
  EXPECT_EQ(measure().status, 0);
}

TEST_F(MeasureResults, GoesOnAfterAProgramThatCrashed) {
  add_program("ridge-networks", "", 139);
  add_program("ridge-kernels", "", 0);
  const Outcome outcome = measure();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("networks: ridge-networks ended with status 139"));
  EXPECT_TRUE(fs::exists(folder_.path("results/kernels.json")));
}

}  // namespace
}  // namespace ridge
