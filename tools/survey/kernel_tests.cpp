#include "tools/survey/kernel_tests.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/clock.h"
#include "support/system/machine.h"
#include "support/text.h"

namespace ridge::survey {

// A suite has a line, and each of its tests an indented one. A comment may follow either.
void KernelTestsStep::list_tests(SurveyLog& log, double deadline) {
  const Captured listed =
      log.run({program_, "--gtest_list_tests", "--gtest_filter=" + filter_}, deadline, settings.environment);
  if (listed.ending.timed_out()) return;
  failure_ = failure_of(listed);
  is_listed_ = failure_.empty();
  std::string suite;
  for (const std::string_view line : split(is_listed_ ? std::string_view(listed.out) : "", '\n')) {
    if (trim(line).empty()) continue;
    if (line.starts_with(' ')) {
      waiting_.push_back(suite + std::string(words(line)[0]));
    } else {
      suite = words(line)[0];
    }
  }
  std::ranges::sort(waiting_);  // "All/Providers", which tests what is raced, then comes before the lower precisions
}

// It reads the console's lines, since GoogleTest writes its report only if it reaches the end.
void KernelTestsStep::take_results(const Captured& result) {
  constexpr std::string_view kStart = "[ RUN      ] ";
  std::string running;
  bool any_failed = false;
  for (const std::string_view line : split(result.out, '\n')) {
    if (line.starts_with(kStart)) running = line.substr(kStart.size());
    const auto says = [&](const char* mark) { return !running.empty() && line.find(mark + running) != line.npos; };
    if (says("[       OK ] ")) {
      ++passed_;
    } else if (says("[  SKIPPED ] ")) {
      ++skipped_;
    } else if (says("[  FAILED  ] ")) {
      failures_[running] = "the test failed";
      any_failed = true;
    } else {
      continue;
    }
    std::erase(waiting_, std::exchange(running, ""));
  }
  if (result.ending.timed_out()) return;
  if (!running.empty()) {
    failures_[running] =
        "the test did not end: its program " + (failure_of(result).empty() ? "left" : failure_of(result));
    std::erase(waiting_, running);
  } else if (!any_failed && !failure_of(result).empty()) {
    failure_ = failure_of(result);
  }
}

bool KernelTestsStep::run(SurveyLog& log, double deadline) {
  constexpr Index kMostProcesses = 8;  // each takes some of a GPU's memory
  if (program_.empty()) return false;
  if (!is_listed_) list_tests(log, deadline);
  while (failure_.empty() && !waiting_.empty() && monotonic_seconds() < deadline) {
    const std::size_t before = waiting_.size();
    std::vector<Words> shards(std::min({machine().usable_cpus(), kMostProcesses, std::ssize(waiting_)}));
    for (std::size_t i = 0; i < waiting_.size(); ++i) shards[i % shards.size()].push_back(waiting_[i]);
    for (Words& shard : shards) {
      shard = {program_, "--gtest_color=no", "--gtest_brief=0",
               fmt::format("--gtest_filter={}", fmt::join(shard, ":"))};
    }
    for (const Captured& result : log.run_all(shards, deadline, settings.environment)) take_results(result);
    if (failure_.empty() && waiting_.size() == before && monotonic_seconds() < deadline) failure_ = "ran no test";
  }
  return failure_.empty() && (!is_listed_ || !waiting_.empty());
}

StepOutcome KernelTestsStep::outcome() const {
  StepOutcome outcome{.text = tally({{passed_, "passed"},
                                     {std::ssize(failures_), "FAILED"},
                                     {skipped_, "skipped"},
                                     {std::ssize(waiting_), "left out"}},
                                    "test")};
  for (const auto& [test, cause] : failures_) outcome.add_failure(fmt::format("{}/{}", settings.name, test), cause);
  if (program_.empty()) {
    outcome.leave_out(settings.name, "ridge-kernel-tests is not here; './run bundle' builds it");
  } else if (!failure_.empty()) {
    outcome.add_failure(settings.name, "ridge-kernel-tests " + failure_);
    outcome.text = "FAILED; " + outcome.text;
  } else if (!is_listed_ || !waiting_.empty()) {
    outcome.is_cut = true;
    outcome.leave_out(settings.name, is_listed_ ? outcome.text : kNoTimeLeft);
  }
  return outcome;
}

}  // namespace ridge::survey
