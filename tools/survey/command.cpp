#include "tools/survey/command.h"

#include <algorithm>

#include "graphs/execution/tuning_records.h"
#include "support/cli/console.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/io/input_guard.h"
#include "support/system/self.h"
#include "support/text.h"
#include "tools/survey/findings.h"
#include "tools/survey/plan.h"

namespace ridge::survey {
namespace {

constexpr double kShortestSurveySeconds = 3;

struct SurveyOptions {
  std::string output;
  std::string limit = "8m";
  std::string device;
  std::string spent = "0";  // on unpacking a bundle
  std::string driver;
};

// No survey replaces another.
Path make_output_folder(const std::string& named) {
  namespace fs = std::filesystem;
  Path folder = named.empty() ? "ridge-survey" : named;
  for (int number = 2; named.empty() && fs::exists(folder); ++number) folder = fmt::format("ridge-survey-{}", number);
  for (const char* file : {"report.json", "report.html", kSummaryFile, "log.txt", "tuning.json"}) {
    if (fs::exists(folder / file)) fail("--output: '{}' already has a {}; name another folder", named, file);
  }
  fs::create_directories(folder);
  check_writable(folder / kSummaryFile);
  return folder;
}

int run_survey(const SurveyOptions& options) {
  constexpr double kShareForLooking = 0.2;  // at most: a framework's first import can take half a minute
  const double limit = parse_seconds("--limit", options.limit);
  if (limit < kShortestSurveySeconds) fail("--limit: a survey needs at least {} seconds", kShortestSurveySeconds);
  const double start = monotonic_seconds() - parse_limit("--spent", options.spent);
  const double deadline = start + limit - std::clamp(limit / 80, 1.5, 10.0);  // to stop a step, and write the page
  const Programs programs(own_program().parent_path());
  const Path folder = make_output_folder(options.output);
  const UpdateInPlace reads_its_own_reports;

  SurveyLog log;
  note("looking for devices and frameworks");
  Equipment equipment = find_equipment(
      programs, folder, log, std::min(deadline, monotonic_seconds() + std::max(kShareForLooking * limit, 30.0)));
  if (!options.device.empty()) {
    if (equipment.devices.empty()) fail("--device: there is no OpenCL device; a survey without --device says why");
    equipment.devices = {choose_device(equipment.devices, options.device)};
  }
  const Path records = folder / "tuning.json";
  add_records(records, {});
  const Steps steps = plan_survey(programs, equipment, records);
  run_steps(steps, log, deadline, [&] { write_findings(folder, equipment, steps, log, false); });

  const Findings findings = write_findings(folder, equipment, steps, log, true);
  fmt::print("{}It took {:.0f} s. The page is {}\n", findings.summary, monotonic_seconds() - start,
             printable((folder / "report.html").string()));
  return findings.any_failed ? kExitFinding : kExitFine;
}

}  // namespace

void add_survey_command(Command& program) {
  const auto options = std::make_shared<SurveyOptions>();
  Command command =
      program.subcommand("survey", "Test, tune and race on this machine's CPU and devices, within eight minutes");
  command.option("-o,--output", "DIR", options->output, "For the report and its page (default: a new ridge-survey)");
  command.option("--limit", "SECONDS", options->limit, "End within this time, whatever that leaves out");
  command.option("--device", "INDEX|NAME", options->device, "Only this OpenCL device (default: each)");
  command.option("--spent", "SECONDS", options->spent, "");
  command.hide("--spent");
  command.option(kLoadDriverOption, "LIBRARY", options->driver, "");
  command.hide(kLoadDriverOption);
  command.footer("Exit status: 0 fine, even if steps were cut short; 1 a test, a row or a step failed; 2 bad input.");
  command.action([options] {
    if (options->driver.empty()) return run_survey(*options);
    load_driver(options->driver);
    return kExitFine;
  });
}

}  // namespace ridge::survey
