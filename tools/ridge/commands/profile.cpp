#include "bench/harness/noise.h"
#include "bench/harness/sweep.h"
#include "bench/networks/model_variant.h"
#include "bench/networks/network_row.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/system/machine.h"
#include "tools/profile/document.h"
#include "tools/ridge/commands/commands.h"
#include "tools/ridge/common/model_arguments.h"

namespace ridge {
namespace {

struct Options {
  ModelArguments model;
  std::string cores;
  std::string time = "2s";
  std::string timeout;
  std::string trace;
  bool every_layer = false;
  bool json = false;
  bool csv = false;
};

std::vector<NetworkJob> choose_jobs(const Options& options, std::string& size_text) {
  const ModelArguments& arguments = options.model;
  const std::vector<const Engine*> chosen = choose_rows(engines(), "engine", {arguments.engine});
  arguments.choice_options.check(chosen);
  const Index cores = options.cores.empty() ? std::ssize(machine().cpus) : parse_count("--cores", options.cores);
  const AskedPrecision asked = parse_asked_precision(arguments.precision);
  NetworkJob shared{.threads = std::min(arguments.thread_count(), arguments.threads.empty() ? cores : kMaxThreads),
                    .cpus = within("--cores", [&] { return machine().best_cpus(cores); }),
                    .timeout_seconds = parse_timeout(options.timeout)};
  const ModelVariant variant = arguments.load_variant({});
  std::ranges::for_each(variant.notes(), note);
  size_text = variant.size_text;
  std::vector<NetworkJob> jobs;
  for (const Engine* engine : chosen) {
    shared.engine = engine;
    for (const Choices& choices : arguments.choice_options.expand(*engine))
      jobs.emplace_back(variant.job(shared, asked)).choices = choices;
  }
  return jobs;
}

// An engine that cannot run is an entry with the reason, as in a benchmark.
Json profile_or_reason(const NetworkJob& job, Precision usual, double seconds, const LayerGroups& groups, int& status) {
  std::string name = job.engine->name + name_segments(job.choices);
  if (job.precision != usual) name += fmt::format("/precision:{}", precision_name(job.precision));
  const Subtask profiling("profiling " + name);
  try {
    return describe_engine(name, profile_engine(job, seconds), groups);
  } catch (const Unsupported& reason) {
    return {{"engine", name}, {"error", fmt::format("skipped: {}", reason.what())}};
  } catch (const std::runtime_error& error) {
    status = kExitFinding;
    return {{"engine", name}, {"error", error.what()}};
  }
}

int profile_model(const Options& options) {
  if (options.json && options.csv) fail("--json and --csv: choose one");
  if (!options.trace.empty()) check_writable(options.trace);
  const double seconds = parse_seconds("--time", options.time);
  std::string size_text;
  const std::vector<NetworkJob> jobs = choose_jobs(options, size_text);
  const NetworkJob& first = jobs.at(0);
  const Precision precision = std::ranges::max(jobs, {}, &NetworkJob::precision).precision;  // the others lack it
  const LayerGroups groups(load_requested(first.workload->request()));
  Json document = {{kProfileVersionKey, kProfileVersion},
                   {"model", options.model.model_name()},
                   {"shape", size_text},
                   {"batch", first.batch()},
                   {"precision", precision_name(precision)},
                   {"cores", first.cpus.size()},
                   {"threads", first.threads}};
  int status = kExitFine;
  NoiseWatch watch;
  Json profiles = Json::array();
  for (const NetworkJob& job : jobs) {
    watch.sample_speed();
    profiles.push_back(profile_or_reason(job, precision, seconds, groups, status));
    if (!options.csv || !profiles.back().contains("error")) continue;
    warn(fmt::format("{}: {}", job.engine->name, profiles.back()["error"].get<std::string>()));
  }
  const Noise noise = watch.finish();
  if (!noise.warning().empty()) warn(noise.warning());
  for (const ContextEntries& context : {describe_setup(), noise.context()}) {
    for (const auto& [key, value] : context) document["context"][key] = value;
  }
  document["engines"] = std::move(profiles);

  if (!options.trace.empty()) write_file(options.trace, profile_trace(document));
  if (options.json) {
    print_json(document);
  } else {
    fmt::print("{}", options.csv ? profile_csv(document) : profile_text(document, options.every_layer, output_width()));
  }
  return status;
}

}  // namespace

void add_profile_command(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.subcommand("profile", "Time a network layer by layer, against the machine's roofline");
  options->model.add_source_to(command, "--format");
  options->model.add_running_options_to(command, "A,B");
  options->model.passage.add_one_to(command);
  command.option("--cores", "N", options->cores,
                 "Pin to this many CPUs, the best first (default: all that are allowed)");
  command.option("--time", "SECONDS", options->time, "Time each engine for this long");
  command.option("--timeout", "SECONDS", options->timeout, "Give up on a worker that is silent for this long");
  command.option("--trace", "FILE", options->trace, "Also write a typical run as a trace for Perfetto");
  command.flag("--layers", options->every_layer, "List every layer in order, and not the ten blocks that take longest");
  command.flag("--json", options->json, "Print JSON, which 'ridge report' takes");
  command.flag("--csv", options->csv, "Print a line for each layer");
  command.action([options] { return profile_model(*options); });
}

}  // namespace ridge
