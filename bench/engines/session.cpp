#include "bench/engines/session.h"

#include <algorithm>

#include "support/io/npy.h"

namespace ridge {
namespace {

std::vector<std::string> paths_of(const std::vector<MemoryFile>& files) {
  std::vector<std::string> paths(files.size());
  std::ranges::transform(files, paths.begin(), [](const MemoryFile& file) { return file.path().string(); });
  return paths;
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
