#include <fmt/chrono.h>

#include "graphs/execution/executor.h"
#include "graphs/execution/lowering.h"
#include "graphs/passes/optimize.h"
#include "kernels/providers/opencl/program_cache.h"
#include "kernels/runtime/runtime.h"
#include "support/cli/console.h"
#include "support/cli/table.h"
#include "support/error.h"
#include "support/io/json_output.h"
#include "support/text.h"
#include "tools/ridge/commands/commands.h"
#include "tools/ridge/common/model_arguments.h"

namespace ridge {
namespace {

using opencl::StoredProgram;

struct Options {
  std::string file;
  bool json = false;
  std::vector<std::string> sources;  // models or caches
  ModelArguments model{.engine = "opencl"};
};

std::vector<StoredProgram> read_sound_programs(const Path& path) {
  opencl::CacheContents contents = opencl::read_program_cache(path);
  if (contents.damaged) warn(fmt::format("'{}' is damaged; only its sound programs are read", path.string()));
  return std::move(contents.programs);
}

std::string time_text(Index seconds) {
  constexpr Index kYear10000 = 253402300800;
  return fmt::format("{:%FT%TZ}", fmt::gmtime(std::clamp(seconds, Index{0}, kYear10000 - 1)));
}

void print_programs(const Json& cache) {
  std::vector<TableRow> rows = {{"bytes", "created", "device", "driver", "program", "options"}};
  for (const Json& entry : cache["entries"]) {
    TableRow& row = rows.emplace_back();
    for (const std::string& column : rows[0]) {
      row.push_back(entry[column].is_string() ? printable(entry[column].get<std::string>()) : entry[column].dump());
    }
  }
  if (rows.size() > 1) fmt::print("{}\n", format_table(rows, "><"));
  fmt::print("{}: {} programs, {} bytes of at most {}\n", printable(cache["file"].get<std::string>()), rows.size() - 1,
             cache["bytes"].dump(), cache["limit_bytes"].dump());
}

int list(const Options& options) {
  const Path path = opencl::program_cache_path(options.file);
  Json entries = Json::array();
  for (const auto& [key, created, binary] : read_sound_programs(path)) {
    entries.push_back({{"platform", key.platform},
                       {"device", key.device},
                       {"driver", key.driver},
                       {"program", key.program},
                       {"source_hash", key.source_hash},
                       {"options", key.options},
                       {"created", time_text(created)},
                       {"bytes", binary.size()}});
  }
  const Json cache = {{"file", path.string()},
                      {"version", opencl::kProgramCacheVersion},
                      {"bytes", std::filesystem::is_regular_file(path) ? std::filesystem::file_size(path) : 0},
                      {"limit_bytes", opencl::kProgramCacheLimit},
                      {"entries", entries}};
  (options.json ? print_json : print_programs)(cache);
  return kExitFine;
}

int build(const Options& options) {
  ModelArguments arguments = options.model;
  const Provider& provider = arguments.provider();
  if (!provider.has_device()) fail("--engine: {} compiles no programs", provider.name);
  const Setup setup = arguments.setup();
  const Choices& choices = setup.choices;
  arguments.fetch_options.check_model_count(options.sources.size());
  std::vector<Graph> graphs;
  for (const std::string& source : options.sources) {
    arguments.source = source;
    const Model model = arguments.load(arguments.options());
    graphs.push_back(setup.for_file(ModelFile(model)).prepared(model, std::vector<Tensor>()).graph);
  }
  const Runtime runtime(provider, arguments.thread_count(), choices);
  // A run goes on without its cache, but here that would be a failure.
  const Path path = opencl::program_cache_path(choices.program_cache);
  read_sound_programs(path);
  opencl::add_to_program_cache(path, {});
  for (Graph& graph : graphs) Executor(lower(optimize(std::move(graph)), provider, arguments.thread_count(), choices));
  clear_progress();
  const ProgramCounts counts = runtime.device->program_counts();
  if (counts.stored < counts.built) fail("{} of the programs could not be stored", counts.built - counts.stored);
  fmt::print("{}: {} programs built and {} already there, for {}\n", printable(path.string()), counts.built,
             counts.cached, runtime.device->info().name);
  return kExitFine;
}

int merge(const Options& options) {
  if (options.file.empty()) fail("-o FILE is needed; see --help");
  std::vector<StoredProgram> programs;
  for (const std::string& source : options.sources) {
    if (!std::filesystem::is_regular_file(source)) fail("cannot read '{}': there is no such file", source);
    std::ranges::move(read_sound_programs(source), std::back_inserter(programs));
  }
  if (const Index dropped = opencl::add_to_program_cache(options.file, std::move(programs))) {
    warn(fmt::format("the {} oldest programs were dropped, to keep within {} MiB", dropped,
                     opencl::kProgramCacheLimit >> 20));
  }
  fmt::print("{}: {} programs\n", printable(options.file), opencl::read_program_cache(options.file).programs.size());
  return kExitFine;
}

int clear(const Options& options) {
  const Path path = opencl::program_cache_path(options.file);
  // Reading a file that the user named refuses one that is not a cache.
  if (!options.file.empty()) opencl::read_program_cache(path);
  const bool removed = std::filesystem::is_regular_file(path) && std::filesystem::remove(path);
  fmt::print("{}: {}\n", printable(path.string()), removed ? "removed" : "nothing to remove");
  return kExitFine;
}

}  // namespace

void add_cache_command(Command& program) {
  const auto options = std::make_shared<Options>();
  Command cache = program.subcommand("cache", "List, fill, merge or clear the cache of compiled OpenCL programs");
  cache.footer(fmt::format("Past {} MiB, a cache drops its oldest programs.", opencl::kProgramCacheLimit >> 20));

  Command command = cache.subcommand("list", "List the programs, oldest first");
  add_program_cache_option(command, options->file);
  command.flag("--json", options->json, "Print JSON");
  command.action([options] { return list(*options); });

  command = cache.subcommand("build", "Compile ahead of time what these models need on a device");
  command.option("MODEL", "", options->sources, "Zoo names, files, URLs or user@host:path");
  options->model.add_options_to(command);
  command.action([options] { return build(*options); });

  command = cache.subcommand("merge", "Add the programs of some caches to another");
  command.option("FILE", "", options->sources, "The caches to read");
  command.option("-o,--output", "FILE", options->file, "The cache to write; it keeps what it already holds");
  command.action([options] { return merge(*options); });

  command = cache.subcommand("clear", "Remove the cache");
  add_program_cache_option(command, options->file);
  command.action([options] { return clear(*options); });
}

}  // namespace ridge
