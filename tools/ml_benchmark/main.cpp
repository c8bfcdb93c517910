#include <fmt/chrono.h>

#include <ctime>

#include "bench/harness/startup.h"
#include "bench/programs/provider_worker.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/system/machine.h"
#include "support/text.h"
#include "tools/ml_benchmark/cpu_load.h"
#include "tools/ml_benchmark/result_text.h"
#include "tools/ml_benchmark/rows.h"

namespace ridge::ml_benchmark {
namespace {

constexpr const char* kResultsFolder = ".cache/results";

// NETWORK_TYPE_TIME. A run within a second of another takes the next second, so that neither is lost.
std::string result_name(const Options& options) {
  constexpr std::size_t kLongestNetwork = 150;  // a file's name has 255 bytes
  const std::string network = safe_name(options.network, "-.").substr(0, kLongestNetwork);
  for (std::time_t time = std::time(nullptr);; ++time) {
    std::string name = fmt::format("{}_{}_{:%Y%m%d-%H%M%S}", network, options.bench_type_name, fmt::localtime(time));
    if (!std::filesystem::exists(Path(kResultsFolder) / name)) return name;
  }
}

int measure(const Options& options, const std::vector<std::string>& command_line) {
  const Sweep sweep = make_sweep(options);
  const Path folder = kResultsFolder;
  std::filesystem::create_directories(folder);
  check_writable(folder / result_name(options));

  std::string text;
  const auto show = [&](const std::string& part) {
    clear_progress();
    fmt::print("{}", part);
    std::fflush(stdout);
    text += part;
  };
  show(describe_machine_and_options(options) + describe_layers(sweep.model));
  CpuLoad load(machine().cpus);
  const MemoryFile report;
  const int status = run_rows_silently(sweep.rows, command_line, report.path(), [&](const Run& run) {
    if (run.run_type != Run::RT_Iteration) return;
    load.end_row(run.run_name.function_name);
    show(describe_run(run));
  });
  const std::string name = result_name(options);
  write_file(folder / name, text);
  write_file(folder / (name + ".json"), read_file(report.path()));
  write_file(folder / ("cpu_load_" + name), load.csv());
  note(fmt::format("saved as {}, with a .json and a cpu_load_ file beside it", (folder / name).string()));
  return status;
}

int run(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == kProviderWorkerFlag) return provider_worker_main();
  Command command("ml_benchmark",
                  "Checks and times one network on one framework, with the flags of the ml-perf scripts.");
  const CommandLine line = start_program(argc, argv, without_password);
  Flags flags;
  flags.add_to(command);
  command.footer(
      "Example: ml_benchmark --framework=NCNN --network=alexnet --bench_type=core_scale --meta_data=8:8:0\n"
      "Results are saved under .cache/results.\n"
      "Exit status: 0 fine; 1 a row failed its check, crashed or hung; 2 bad input.");
  command.action([&] { return measure(flags.parse(), line.shown); });
  return command.run({line.given.begin() + 1, line.given.end()});
}

}  // namespace
}  // namespace ridge::ml_benchmark

int main(int argc, char** argv) { return ridge::ml_benchmark::run(argc, argv); }
