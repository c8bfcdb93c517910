#include <algorithm>
#include <cctype>

#include "bench/harness/noise.h"
#include "bench/harness/sweep.h"
#include "bench/networks/network_row.h"
#include "graphs/execution/tuning_records.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/system/machine.h"
#include "tools/ridge/commands/commands.h"
#include "tools/ridge/data/evaluation.h"
#include "tools/ridge/recommend/writers.h"

namespace ridge {
namespace {

struct Options {
  ModelArguments model;
  DataOptions data;
  std::vector<std::string> engines;
  std::string precisions;
  std::string threads;
  std::string cores;
  std::string latency;
  std::string max_error;
  std::string max_memory;
  std::string time = "60s";
  std::string timeout;
  bool json = false;
};

Budget parse_budget(const Options& options) {
  Budget budget;
  if (const std::string_view text = trim(options.latency); !text.empty()) {
    if (parse_number<double>(text)) fail("--latency: '{0}' needs a unit, as in {0}ms", text);
    budget.seconds = parse_seconds("--latency", text);
  }
  if (const std::string_view text = trim(options.max_error); !text.empty()) {
    const bool is_percentage = text.ends_with('%');
    budget.error =
        parse_limit("--max-error", text.substr(0, text.size() - (is_percentage ? 1 : 0))) / (is_percentage ? 100 : 1);
  }
  constexpr double kUsualLoss = 0.05;  // so that a precision which ruins the model is never the choice
  if (!budget.error && !options.data.place.empty()) budget.error = kUsualLoss;
  if (const std::string text = lower_case(trim(options.max_memory)); !text.empty()) {
    budget.megabytes = parse_limit("--max-memory", trim(text.substr(0, text.size() - (text.ends_with("mb") ? 2 : 0))));
  }
  return budget;
}

std::vector<Index> choose_thread_counts(const Options& options, Index cores) {
  std::vector<Index> counts = {std::min(cores, machine().usable_cpus())};
  for (Index count = 1; count < counts[0]; count *= 2) counts.push_back(count);
  if (!options.threads.empty()) counts = parse_list("--threads", options.threads, kMaxThreads);
  std::ranges::sort(counts, std::greater());
  return counts;
}

// Why an engine that the user has not named is not worth a try; empty if it is.
std::string why_pointless(const Engine& engine, const Choices& choices) {
  if (engine.provider == nullptr) return "";
  if (!engine.provider->has_device()) {
    return engine.uses_tuning_records && read_records(choices.records).empty() ? "with no tuning records, it is simd"
                                                                               : "";
  }
  try {
    const std::vector<DeviceInfo> devices = engine.provider->list_devices(0);
    const bool has_other = !std::ranges::all_of(devices, &DeviceInfo::is_cpu) || !choices.device.empty();
    return has_other ? "" : "its only device is the CPU; name it in --engine to try it";
  } catch (const Unsupported& reason) {
    return reason.what();
  }
}

// A job for each engine, without a model or a precision.
std::vector<NetworkJob> choose_engines(const Options& options, std::vector<Omission>& omissions) {
  const std::vector<const Engine*> chosen = choose_rows(engines(), "engine", options.engines);
  const ChoiceOptions& choice_options = options.model.choice_options;
  choice_options.check(chosen);
  const Index cores = options.cores.empty() ? std::ssize(machine().cpus) : parse_count("--cores", options.cores);
  std::vector<NetworkJob> jobs;
  for (const Engine* engine : chosen) {
    const std::vector<Choices> choices = choice_options.expand(*engine);
    if (choices.size() > 1) fail("--algorithm: this command takes only one");
    const bool is_named = std::ranges::any_of(parse_names("--engine", options.engines), [&](const std::string& name) {
      return lower_case(name) == engine->name;
    });
    if (const std::string reason = is_named ? "" : why_pointless(*engine, choices[0]); !reason.empty()) {
      omissions.push_back({engine->name, "", reason});
      continue;
    }
    jobs.push_back({.engine = engine,
                    .cpus = within("--cores", [&] { return machine().best_cpus(cores); }),
                    .timeout_seconds = parse_timeout(options.timeout),
                    .choices = choices[0]});
  }
  return jobs;
}

// A language model's own, and those usual types that make it smaller.
std::vector<AskedPrecision> lower_precisions(Precision own) {
  std::vector<AskedPrecision> precisions = {own};
  for (const Precision usual : {Precision::q8_0, Precision::q4_k_m, Precision::q4_0}) {
    if (usual > own) precisions.emplace_back(usual);
  }
  return precisions;
}

// Every engine's f32 comes first, since it shows which engines are hopeless, and then the likeliest to be faster.
std::vector<NetworkJob> in_each_precision(const std::vector<NetworkJob>& engines, const ModelVariant& variant,
                                          const std::string& given) {
  std::vector<AskedPrecision> precisions = {Precision::f32, Precision::int8, Precision::f16, Precision::bf16};
  if (variant.workload != nullptr && variant.is_language_model())
    precisions = lower_precisions(variant.workload->file().precision);
  if (variant.unread != nullptr) precisions = {std::nullopt};
  if (!given.empty()) precisions = choose_precisions(given);
  std::vector<NetworkJob> jobs;
  for (const AskedPrecision asked : precisions) {
    for (const NetworkJob& engine : engines) {
      const NetworkJob job = variant.job(engine, asked);
      const bool is_of_its_kind = variant.is_language_model()
                                      ? job.engine->runs_language_models()
                                      : job.engine->provider != nullptr || !job.engine->runs_language_models();
      if (!is_of_its_kind && given.empty()) continue;
      const bool is_offered = job.engine->has(job.precision) || variant.unread != nullptr ||
                              job.engine->runs_file_as_it_is(variant.workload->file(), job.precision);
      const auto is_same = [&](const NetworkJob& one) {
        return one.engine == job.engine && one.precision == job.precision;
      };
      if ((is_offered || !given.empty()) && std::ranges::none_of(jobs, is_same)) jobs.push_back(job);
    }
  }
  return jobs;
}

std::string calibration_arguments(const DataOptions& data) {
  std::string text =
      "--calibration " + (data.place.empty() ? "FOLDER_OF_REAL_INPUTS" : shell_word(data.folder().string()));
  for (const std::string& flag : data.images.flags()) text += " " + shell_word(flag);
  return text;
}

int recommend(const Options& options) {
  const ModelArguments& arguments = options.model;
  Question question{.model = arguments.model_name(),
                    .calibration = calibration_arguments(options.data),
                    .budget = parse_budget(options)};
  const std::vector<NetworkJob> chosen = choose_engines(options, question.omissions);
  const Index cores = chosen.empty() ? 1 : std::ssize(chosen[0].cpus);
  SearchSettings settings{.thread_counts = choose_thread_counts(options, cores),
                          .budget = question.budget,
                          .seconds = parse_seconds("--time", options.time)};
  const ModelVariant variant = arguments.load_variant(chosen);
  settings.jobs = in_each_precision(chosen, variant, options.precisions);
  question.sizes = fmt::format("{}, batch {}", variant.size_text, variant.batch);
  question.error_meaning = "max|x - y| / max|y| against f32, on one seeded input";
  if (variant.is_language_model())
    question.error_meaning = "max|x - y| / max|y| of the logits against the model's own, on seeded tokens";

  std::optional<Evaluation> evaluation;
  if (!options.data.place.empty()) {
    if (variant.is_language_model()) fail("--data: a language model is judged by its logits on seeded tokens");
    evaluation.emplace(arguments, options.data, settings.thread_counts[0]);
    question.error_meaning = evaluation->loss_text();
    settings.error_on_data = [&](const NetworkJob& job) {
      return evaluation->loss(evaluation->score({job.engine, job.precision, job.threads, job.choices}));
    };
  }
  NoiseWatch watch;
  watch.sample_speed();
  const Search search(settings);
  question.noise = watch.finish().warning();

  const Recommendation now = search.recommendation();
  fmt::print("{}", options.json ? json_text(recommendation_json(question, search)) + '\n'
                                : recommendation_text(question, search, output_width()));
  if (now.choice != nullptr) {
    std::ranges::for_each(evaluation ? evaluation->notes() : variant.notes(), note);
    return kExitFine;
  }
  if (now.closest != nullptr) {
    tell("error", fmt::format("nothing fits the budget; the closest is {}, but {}", now.closest->name(),
                              now.closest->why_unfit(question.budget)));
  } else {
    const std::vector<Omission>& omissions = search.omissions();
    tell("error",
         "nothing fits, since no engine ran the model" + (omissions.empty() ? "" : ": " + omissions[0].reason));
  }
  return kExitFinding;
}

}  // namespace

void add_recommend_command(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.subcommand(
      "recommend", "Find the engine, precision and threads that run a model fastest within a budget");
  options->model.add_source_to(command, "--format");
  command.option("--latency", "TIME", options->latency, "The longest that 99 runs in 100 may take, such as 20ms");
  command.option("--max-error", "E", options->max_error,
                 "The largest error against f32; with --data, the accuracy that may be lost, such as 1%");
  command.option("--max-memory", "MB", options->max_memory, "The most memory that the loaded model may take");
  command.option("--engine", "A,B", options->engines, "Try only these (default: all that are here)");
  command.option("--precision", "P,Q", options->precisions, "Try only these (default: f32, int8, f16 and bf16)");
  command.option("--threads", "LIST", options->threads,
                 "Try only these (default: 1, 2, 4 and so on, and all usable CPUs)");
  command.option("--cores", "N", options->cores,
                 "Pin to this many CPUs, the best first (default: all that are allowed)");
  command.option("--time", "SECONDS", options->time, "Stop racing the close candidates after this long in all");
  command.option("--timeout", "SECONDS", options->timeout, "Give up on a worker that is silent for this long");
  options->model.passage.add_one_to(command);
  options->data.add_to(command);
  options->model.choice_options.add_to(command);
  options->model.choice_options.add_records_to(command);
  command.flag("--json", options->json, "Print JSON, with every candidate");
  command.footer(
      "Exit status: 1 if nothing fits.\nExample: ridge recommend mobilenet_v2 --latency=20ms --max-error=0.01");
  command.action([options] { return recommend(*options); });
}

}  // namespace ridge
