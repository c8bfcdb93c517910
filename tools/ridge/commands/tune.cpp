#include "graphs/passes/optimize.h"
#include "graphs/tuning/tuner.h"
#include "support/cli/console.h"
#include "support/cli/table.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/io/json_output.h"
#include "support/text.h"
#include "tools/ridge/commands/commands.h"
#include "tools/ridge/common/model_arguments.h"

namespace ridge {
namespace {

struct Options {
  ModelArguments model{.engine = "auto"};
  std::string output;
  std::string budget = "60s";
  bool again = false;
  bool exhaustive = false;
  bool json = false;
};

Json describe(const TunedLayer& layer) {
  constexpr std::array kStates = {"timed", "known", "not reached"};
  Json json = {{"problem", layer.key.problem},
               {"count", layer.count},
               {"state", kStates.at(layer.state)},
               {"candidates", layer.candidates},
               {"timed", layer.state == TunedLayer::timed ? layer.record.timings.size() : 0}};
  if (const Timing* best = layer.record.quickest({layer.arriving})) {
    json["provider"] = best->provider;
    json["variant"] = best->variant;
    json["seconds"] = best->seconds;
    json["rule_seconds"] = layer.record.timings[0].seconds;
  }
  return json;
}

Json summarise(const std::vector<TunedLayer>& layers) {
  Json list = Json::array();
  Index candidates = 0;
  Index timed = 0;
  double seconds = 0;
  double rule_seconds = 0;
  for (const TunedLayer& layer : layers) {
    const Json& json = list.emplace_back(describe(layer));
    candidates += layer.candidates;
    timed += json["timed"].get<Index>();
    seconds += static_cast<double>(layer.count) * json.value("seconds", 0.0);
    rule_seconds += static_cast<double>(layer.count) * json.value("rule_seconds", 0.0);
  }
  return {{"candidates", candidates},
          {"timed", timed},
          {"seconds", seconds},
          {"rule_seconds", rule_seconds},
          {"layers", list}};
}

void print_tuning(const Json& tuning) {
  std::vector<TableRow> rows = {{"problem", "choice", "count", "by rule", "tuned", "timed"}};
  for (const Json& layer : tuning["layers"]) {
    const auto time = [&](const char* key) { return layer.contains(key) ? format_seconds(layer[key]) : ""; };
    const std::string state = layer["state"];
    rows.push_back({layer["problem"], printable(layer.value("provider", "") + " " + layer.value("variant", "")),
                    layer["count"].dump(), time("rule_seconds"), time("seconds"),
                    state == "timed" ? layer["timed"].dump() + " of " + layer["candidates"].dump() : state});
  }
  fmt::print("{}\nTimed {} of {} candidates in {}. The layers with records take {}, against {} by rule.\nRecords: {}\n",
             format_table(rows, "<<>"), tuning["timed"].dump(), tuning["candidates"].dump(),
             format_seconds(tuning["tuning_seconds"]), format_seconds(tuning["seconds"]),
             format_seconds(tuning["rule_seconds"]), printable(tuning["file"].get<std::string>()));
}

int tune_model(const Options& options) {
  const ModelArguments& arguments = options.model;
  const Engine& engine = arguments.chosen_engine();
  if (!engine.uses_tuning_records)
    fail("--engine: {} follows no tuning records; {} do", engine.name, tunable_engines_text());
  if (parse_asked_precision(arguments.precision).value_or(Precision::f32) != Precision::f32)
    fail("--precision: only f32 is tuned");
  if (arguments.choice_options.names_algorithm()) fail("--algorithm: the tuner chooses that");
  const double budget = parse_seconds("--budget", options.budget);
  const Path source = records_path(arguments.choice_options.named_records());
  const Path target = options.output.empty() ? source : Path(options.output);
  TuningJob job{engine.provider, arguments.thread_count(), arguments.choice_options.expand(engine)[0], budget,
                options.exhaustive};
  const Graph graph = optimize(arguments.load(arguments.options()).graph);
  add_records(target, {});  // a file that cannot be read or written stops this now, and not after the work
  if (!options.again && !options.exhaustive) {
    job.known = read_records(target);
    if (!arguments.choice_options.named_records().empty()) job.known.merge(read_records(source));
  }
  // Each is saved at once, so that an interrupted command loses only the problem that it was timing.
  job.on_timed = [&](const RecordKey& key, const Record& record) { add_records(target, {{key, record}}); };

  const Stopwatch stopwatch;
  const std::vector<TunedLayer> layers = tune(graph, job);
  Records records;
  for (const TunedLayer& layer : layers) {
    if (layer.state != TunedLayer::not_reached) records[layer.key] = layer.record;
  }
  add_records(target, records);
  if (records.size() < layers.size()) {
    note(fmt::format("the budget ended with {} of {} problems left; the same command goes on from there",
                     layers.size() - records.size(), layers.size()));
  }
  Json tuning = summarise(layers);
  tuning["tuning_seconds"] = stopwatch.seconds();
  tuning["file"] = target.string();
  (options.json ? print_json : print_tuning)(tuning);
  return kExitFine;
}

}  // namespace

void add_tune_command(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.subcommand("tune", "Time each layer's algorithms, and keep the tuning records for auto");
  options->model.add_to(command);
  command.option("--budget", "SECONDS", options->budget, "Start no layer after this long");
  command.option("-o,--output", "FILE", options->output, "Add the model's records to this file (default: --records)");
  command.flag("--again", options->again, "Time layers that already have records too");
  command.flag("--exhaustive", options->exhaustive, "The same, with every candidate");
  command.flag("--json", options->json, "Print JSON");
  command.action([options] { return tune_model(*options); });
}

}  // namespace ridge
