#include "bench/engines/instruction_counter.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "bench/hardware/sensors.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr const char* kValgrind = "valgrind";

EventCounters hardware_counter(pid_t process) {
  return {process, {*std::ranges::find(hardware_events(), std::string_view("instructions"), &Event::name)}};
}

std::string find_counter() {
  const std::string reason = hardware_counter(getpid()).unavailable_reason();
  if (reason.empty()) return "hardware counters";
  try {
    capture_program({kValgrind, "--version"});
  } catch (const InputError&) {
    fail("--instructions needs valgrind on the PATH, or else hardware counters: {}", reason);
  }
  return kValgrind;
}

double count_by_hardware(WorkerClient& worker) {
  constexpr Index kRuns = 4;
  const auto count_of = [&](Index runs) {
    const EventCounters counter = hardware_counter(worker.process());
    worker.ask(protocol::Repeat{runs});
    const std::map<std::string, double> counts = counter.read();
    if (counts.empty()) fail<std::runtime_error>("the hardware counted no instructions");
    return counts.begin()->second;
  };
  count_of(1);
  return (count_of(1 + kRuns) - count_of(1)) / kRuns;  // the request itself cancels out
}

}  // namespace

void InstructionOption::add_to(Command& command) {
  command.flag("--instructions", is_given,
               "Also count the instructions of a run on one thread, by the hardware counters or else with Valgrind");
}

std::string InstructionOption::threads(const std::string& given) const {
  if (!is_given) return given;
  if (!given.empty() && parse_list("--threads", given) != Shape{1}) {
    fail("--instructions needs --threads=1, since threads that wait for each other spin for a varying time");
  }
  InstructionCounter::source();
  return "1";
}

const std::string& InstructionCounter::source() {
  static const std::string found = find_counter();
  return found;
}

Launch InstructionCounter::prepare(Launch launch) const {
  constexpr double kSlowdown = 100;
  if (source() != kValgrind) return launch;
  setenv("RIDGE_COUNTS", folder_.path().c_str(), 1);  // Valgrind would take a '%' in the path for a pattern
  launch.launcher = {kValgrind,
                     "--tool=callgrind",
                     "--trace-children=yes",
                     "--vgdb=no",
                     "--dump-before=getsid",
                     "--callgrind-out-file=%q{RIDGE_COUNTS}/%p",
                     "--log-file=%q{RIDGE_COUNTS}/log"};
  if (launch.time_limit > 0) launch.time_limit *= kSlowdown;
  return launch;
}

double InstructionCounter::count(WorkerClient& worker) const {
  constexpr std::string_view kTotal = "totals:";
  if (source() != kValgrind) return count_by_hardware(worker);
  worker.ask(protocol::Repeat{1});
  // The first dump has everything before that run.
  const std::string dump = read_text(folder_.path() / fmt::format("{}.2", worker.process()));
  for (const std::string_view line : split(dump, '\n')) {
    if (line.starts_with(kTotal)) return parse_number<double>(trim(line.substr(kTotal.size()))).value();
  }
  fail<std::runtime_error>("valgrind counted no instructions");
}

}  // namespace ridge
