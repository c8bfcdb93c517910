#include "bench/engines/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "graphs/execution/tuning_records.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/io/hash.h"
#include "support/io/npy.h"
#include "support/system/machine.h"
#include "support/text.h"

namespace ridge {
namespace {

std::vector<std::string> paths_of(const std::vector<MemoryFile>& files) {
  std::vector<std::string> paths(files.size());
  std::ranges::transform(files, paths.begin(), [](const MemoryFile& file) { return file.path().string(); });
  return paths;
}

std::vector<MemoryFile> as_files(const std::vector<Tensor>& tensors) {
  std::vector<MemoryFile> files(tensors.size());
  for (std::size_t i = 0; i < files.size(); ++i) write_npy(files[i].path(), tensors[i]);
  return files;
}

std::vector<std::string> command_of(const Launch& launch) {
  std::vector<std::string> command = launch.launcher;
  std::ranges::move(launch.engine->worker_command(), std::back_inserter(command));
  return command;
}

// A trial holds only for the version, the processor and the threads that it was measured with.
Path tuning_file(const Engine& engine, Index threads) {
  const std::string name =
      fmt::format("{}-{}-{}-threads{}.sqlite", engine.name, safe_name(engine.version().value_or(""), "."),
                  hash_text(machine_name(nullptr)), threads);
  return std::filesystem::absolute(cache_directory()) / "framework-tuning-v1" / name;
}

// What a framework compiles is for one processor, and a cache folder may be shared.
Path program_folder(const Engine& engine) {
  return std::filesystem::absolute(cache_directory()) / "framework-programs-v1" /
         fmt::format("{}-{}", engine.name, hash_text(cpu_flags()));
}

// The tuner has a worker of its own, so that its time and memory are not counted as the network's.
void tune_framework(const Launch& launch, const protocol::Load& request) {
  constexpr double kLongestRoundSeconds = 2 * 3600;  // the tuner itself stops a trial that hangs
  WorkerClient tuner({launch.engine, launch.cpus, launch.time_limit + kLongestRoundSeconds});
  const Subtask tuning(request.engine + ": tuning");
  for (bool first = true;; first = false) {
    const protocol::Tune::Reply reply = tuner.ask(protocol::Tune{request});
    if (reply.finished) break;
    if (first) note(fmt::format("{}: tuning, into {}", request.engine, request.tuning_file));
    tuning.show(fmt::format("{}: tuning, past trial {} of {}", request.engine, reply.trials, request.tuning_trials));
  }
}

}  // namespace

double default_time_limit(const Engine& engine, const Choices& choices, Index macs, Index weights) {
  constexpr double kCompilingSeconds = 600;
  const double working = static_cast<double>(macs + 10 * weights) / 1e8;
  if (engine.framework == nullptr) return (engine.provider->has_device() ? kCompilingSeconds : 30) + working;
  const bool compiles = engine.framework->compiles || !choices.device.empty();
  return (compiles ? kCompilingSeconds : 120) + working * engine.framework->time_limit_factor;
}

WorkerClient::WorkerClient(const Launch& launch)
    : engine_(launch.engine->name),
      worker_(command_of(launch), launch.cpus, launch.engine->framework != nullptr ? &printed_ : nullptr),
      time_limit_(launch.time_limit) {}

std::vector<std::string> WorkerClient::last_printed_lines() const {
  constexpr Index kMostBytes = 4000;
  const InputFile file(printed_.path());
  std::string text(std::min(file.size(), kMostBytes), '\0');
  file.read(file.size() - std::ssize(text), std::as_writable_bytes(std::span(text)));
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) {
    if (!trim(line).empty()) lines.emplace_back(line);
  }
  return lines;
}

void WorkerClient::show_printed() const {
  for (const std::string& line : last_printed_lines()) tell(engine_, line);
}

// Some frameworks only print why they refuse a file.
void WorkerClient::rethrow_with_printed() const {
  constexpr std::size_t kLongestLine = 200;
  try {
    throw;
  } catch (const Unsupported& refusal) {
    const std::vector<std::string> lines = last_printed_lines();
    if (lines.empty()) throw;
    fail<Unsupported>("{}; it printed: {}", refusal.what(), trim(lines.back()).substr(0, kLongestLine));
  } catch (const std::runtime_error&) {
    show_printed();
    throw;
  }
}

Session::Session(const Launch& launch, const std::vector<Tensor>& inputs, std::size_t output_count)
    : WorkerClient(launch) {
  const std::vector<MemoryFile> given = as_files(inputs);
  protocol::Load request = launch.request;
  request.engine = launch.engine->name;
  request.inputs = paths_of(given);
  if (launch.engine->framework != nullptr) request.program_cache = program_folder(*launch.engine);
  if (request.tuning_trials > 0) {
    request.tuning_file = tuning_file(*launch.engine, request.threads);
    tune_framework(launch, request);
  }
  loaded = ask(request);
  if (launch.engine->framework != nullptr && !request.device.empty() && loaded.device.name.empty()) {
    fail<std::runtime_error>("{} was asked for the device '{}', and has not used one", request.engine, request.device);
  }
  outputs.resize(output_count);
  first_seconds = run();
}

double Session::run(const std::vector<Tensor>& inputs) {
  const std::vector<MemoryFile> given = as_files(inputs);
  const std::vector<MemoryFile> made(outputs.size());
  const double seconds = ask(protocol::RunOnce{paths_of(made), paths_of(given)}).seconds;
  std::ranges::transform(made, outputs.begin(), [](const MemoryFile& file) {
    return InputFile(file.path()).size() > 0 ? read_npy(file.path()) : Tensor{.shape = {0}};
  });
  return seconds;
}

}  // namespace ridge
