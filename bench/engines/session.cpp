#include "bench/engines/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "graphs/execution/tuning_records.h"
#include "support/cli/console.h"
#include "support/io/hash.h"
#include "support/io/npy.h"
#include "support/text.h"

namespace ridge {
namespace {

std::vector<std::string> paths_of(const std::vector<MemoryFile>& files) {
  std::vector<std::string> paths(files.size());
  std::ranges::transform(files, paths.begin(), [](const MemoryFile& file) { return file.path().string(); });
  return paths;
}

// A trial holds only for the version, the processor and the threads that it was measured with.
Path tuning_file(const Engine& engine, Index threads) {
  const std::string name =
      fmt::format("{}-{}-{}-threads{}.sqlite", engine.name, safe_name(engine.version.value_or(""), "."),
                  hash_text(machine_name(nullptr)), threads);
  return std::filesystem::absolute(cache_directory()) / "framework-tuning-v1" / name;
}

// The tuner has a worker of its own, so that its time and memory are not counted as the network's.
void tune_framework(const Launch& launch, const protocol::Load& request) {
  constexpr double kLongestRoundSeconds = 2 * 3600;  // the tuner itself stops a trial that hangs
  WorkerClient tuner(launch.engine->worker_command(), launch.cpus, launch.time_limit + kLongestRoundSeconds);
  for (bool first = true;; first = false) {
    const protocol::Tune::Reply reply = tuner.ask(protocol::Tune{request});
    if (reply.finished) break;
    if (first) note(fmt::format("{}: tuning, into {}", request.engine, request.tuning_file));
    show_progress(fmt::format("{}: tuning, past trial {} of {}", request.engine, reply.trials, request.tuning_trials));
  }
  clear_progress();
}

}  // namespace

double default_time_limit(const Engine& engine, Index macs, Index weights) {
  const double working = static_cast<double>(macs + 10 * weights) / 1e8;
  if (engine.framework != nullptr) return 120 + working * engine.framework->time_limit_factor;
  return (engine.provider != nullptr && engine.provider->has_device() ? 600 : 30) + working;
}

Session::Session(const Launch& launch, const std::vector<Tensor>& inputs, std::size_t output_count)
    : WorkerClient(launch.engine->worker_command(), launch.cpus, launch.time_limit) {
  const std::vector<MemoryFile> given(inputs.size());
  for (std::size_t i = 0; i < given.size(); ++i) write_npy(given[i].path(), inputs[i]);
  protocol::Load request = launch.request;
  request.engine = launch.engine->name;
  request.inputs = paths_of(given);
  if (request.tuning_trials > 0) {
    request.tuning_file = tuning_file(*launch.engine, request.threads);
    tune_framework(launch, request);
  }
  loaded = ask(request);
  outputs.resize(output_count);
  first_seconds = run();
}

double Session::run() {
  const std::vector<MemoryFile> made(outputs.size());
  const double seconds = ask(protocol::RunOnce{paths_of(made)}).seconds;
  std::ranges::transform(made, outputs.begin(), [](const MemoryFile& file) {
    return InputFile(file.path()).size() > 0 ? read_npy(file.path()) : Tensor{.shape = {0}};
  });
  return seconds;
}

}  // namespace ridge
