#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "bench/engines/instruction_counter.h"
#include "bench/harness/program.h"
#include "bench/harness/sweep.h"
#include "bench/networks/model_variant.h"
#include "bench/networks/network_row.h"
#include "bench/networks/unread_model.h"
#include "bench/networks/variant_options.h"
#include "bench/programs/programs.h"
#include "bench/programs/provider_worker.h"
#include "bench/worker/model_options.h"
#include "kernels/runtime/threads.h"
#include "models/formats/common/format.h"
#include "models/formats/registry.h"
#include "models/loading.h"
#include "models/locations/fetch.h"
#include "models/zoo/zoo.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/system/machine.h"
#include "support/text.h"

namespace ridge {
namespace {

struct Options {
  std::vector<std::string> models;
  std::vector<std::string> labels;  // of the models, whose paths differ on a remote target
  std::vector<std::string> engines;
  std::vector<std::string> disabled;
  std::vector<std::string> tuning_trials;
  std::string weights;
  std::string format;
  std::string precisions = kFilePrecision;
  std::string threads;
  std::string cores;
  std::string timeout;
  VariantOptions variants;
  PassageOptions passages;
  ChoiceOptions choices;
  ConditionOptions conditions;
  InstructionOption instructions;
  FetchOptions fetching;
};

struct RunConfiguration {
  Index cores;
  Index threads;
  Conditions conditions;
};

std::vector<RunConfiguration> choose_configurations(const Options& options) {
  const Machine& host = machine();
  const std::string thread_list = options.instructions.threads(options.threads);
  std::vector<RunConfiguration> configurations;
  for (const Index cores :
       options.cores.empty() ? Shape{std::ssize(host.cpus)} : parse_list("--cores", options.cores)) {
    within("--cores", [&] { host.best_cpus(cores); });
    for (const Conditions& conditions : options.conditions.expand()) {
      const Shape usual = {std::max(std::min(cores, host.usable_cpus()) / conditions.instances(), Index{1})};
      for (const Index threads : thread_list.empty() ? usual : parse_list("--threads", thread_list, kMaxThreads)) {
        configurations.push_back({cores, threads, conditions});
      }
      check_row_count({configurations.size()});
    }
  }
  return configurations;
}

// Loads a model at each of the sizes, or gives those the reason why it does not load.
std::vector<ModelVariant> load_variants(std::vector<ModelVariant> variants, const std::string& source,
                                        const std::string& label, const Options& options,
                                        const std::vector<NetworkJob>& contenders, bool only_listed,
                                        Refusals& refusals) {
  LocalModel local;
  const std::exception_ptr unfetched = refusals.attempt(label, [&] {
    throw_if_refusal(source);
    FetchRequest request = options.fetching.request(source, options.weights, options.format);
    request.needs_weights = !only_listed;
    local = fetch_model(request);
  });
  for (ModelVariant& variant : variants) {
    variant.label = label;
    variant.request.format = options.format;
    variant.refusal = unfetched;
    if (!unfetched) variant.load(local, contenders, refusals);
  }
  const auto loaded = std::ranges::find(variants, nullptr, &ModelVariant::refusal);
  if (loaded == variants.end()) return variants;
  if (loaded->workload != nullptr) {
    for (const std::string& remark : loaded->workload->notes()) {
      note(fmt::format("{}: {}", local.origin.empty() ? source : local.origin, remark));
    }
  }
  for (ModelVariant& variant : variants) {
    protocol::Load& request = variant.request;
    std::erase_if(request.dims, [&](const auto& dim) { return !loaded->dims()->contains(dim.first); });
    if (variant.refusal && request.image_size.empty() && request.dims.empty()) variant.size_text = loaded->size_text;
  }
  return variants;
}

// A --dim applies to the models that have it. One that does not load keeps them all, since it may have any.
void check_dims_apply(const ModelVariant& asked, const std::vector<ModelVariant>& variants) {
  for (const auto& dim : asked.request.dims) {
    const auto has_it = [&](const ModelVariant& variant) { return variant.request.dims.contains(dim.first); };
    if (std::ranges::any_of(variants, has_it)) continue;
    std::map<std::string, Index> known;
    for (const ModelVariant& variant : variants) {
      if (variant.dims() != nullptr) known.insert(variant.dims()->begin(), variant.dims()->end());
    }
    fail_unknown_dim(dim.first, known);
  }
}

// Each language model becomes a variant for each passage.
std::vector<ModelVariant> with_passages(const std::vector<ModelVariant>& variants, const PassageOptions& options) {
  const std::vector<Passage> passages = options.expand();
  const auto may_have_them = [](const ModelVariant& variant) { return variant.is_language_model() || variant.refusal; };
  if (options.is_given() && std::ranges::none_of(variants, may_have_them)) {
    fail("--prompt, --generate and --depth are for a language model, and none of these models is one");
  }
  std::vector<ModelVariant> all;
  for (const ModelVariant& variant : variants) {
    if (!variant.is_language_model()) {
      all.push_back(variant);
      continue;
    }
    for (const Passage& passage : passages) all.emplace_back(variant).set_passage(passage);
  }
  return all;
}

// The values of --without, each of which gets a row on the engines that it applies to. An empty one disables nothing.
std::vector<std::string> choose_disabled_optimisations(const Options& options, const Engine& engine) {
  std::vector<std::string> disabled;
  for (const std::string& names : parse_names("--without", options.disabled)) {
    if (lower_case(names) == "each") {
      disabled.emplace_back();
      std::ranges::copy(optimisation_names(), std::back_inserter(disabled));
    } else {
      disabled.push_back(lower_case(names) == "none" ? "" : within("--without", [&] {
        return Optimisations::all_but(names).omitted_names();
      }));
    }
  }
  const bool applies = engine.provider != nullptr && engine.provider->name == "simd";
  return applies && !disabled.empty() ? disabled : std::vector<std::string>{""};
}

bool has_own_tuner(const Engine* engine) { return engine->framework != nullptr && engine->framework->has_tuner; }

// The values of --tuning-trials, each of which gets a row on the frameworks that have a tuner. 0 is untuned.
std::vector<Index> choose_tuning_trials(const Options& options, const Engine& engine) {
  std::vector<Index> budgets;
  for (const std::string& text : parse_names("--tuning-trials", options.tuning_trials)) {
    budgets.push_back(text == "0" ? 0 : parse_count("--tuning-trials", text));
  }
  return has_own_tuner(&engine) && !budgets.empty() ? budgets : std::vector<Index>{0};
}

// A job for each engine with each of its settings. The workload is filled in later.
std::vector<NetworkJob> choose_contenders(const Options& options) {
  const std::vector<const Engine*> chosen = choose_rows(engines(), "engine", options.engines);
  options.choices.check(chosen);
  if (!options.tuning_trials.empty() && std::ranges::none_of(chosen, has_own_tuner)) {
    fail("--tuning-trials: none of these engines has a tuner of its own, as tvm has; for auto, run 'ridge tune'");
  }
  const std::optional<double> timeout = parse_timeout(options.timeout);
  std::vector<NetworkJob> jobs;
  for (const Engine* engine : chosen) {
    for (const Choices& choices : options.choices.expand(*engine)) {
      for (const std::string& without : choose_disabled_optimisations(options, *engine)) {
        for (const Index trials : choose_tuning_trials(options, *engine)) {
          jobs.push_back({.engine = engine,
                          .timeout_seconds = timeout,
                          .choices = choices,
                          .without = without,
                          .tuning_trials = trials,
                          .counts_instructions = options.instructions.is_given});
        }
      }
    }
  }
  return jobs;
}

void check_model_count(const Options& options) {
  if (!options.weights.empty() && options.models.size() != 1) fail("--weights needs exactly one --model");
  options.fetching.check_model_count(options.models.size());
}

std::vector<Row> make_rows(const Options& options, bool only_listed) {
  const std::vector<NetworkJob> contenders = choose_contenders(options);
  const std::vector<AskedPrecision> precisions = choose_precisions(options.precisions);
  const std::vector<RunConfiguration> configurations = choose_configurations(options);
  const std::vector<std::string> sources = options.models.empty() ? usual_models() : options.models;
  check_model_count(options);
  const std::vector<ModelVariant> sizes = options.variants.expand();
  check_row_count({sources.size(), sizes.size(), precisions.size(), configurations.size(), contenders.size()});

  const std::vector<std::string> labels =
      options.labels.size() == sources.size() ? options.labels : model_labels(sources);
  Refusals refusals;
  std::vector<ModelVariant> variants;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    std::ranges::move(load_variants(sizes, sources[i], labels[i], options, contenders, only_listed, refusals),
                      std::back_inserter(variants));
  }
  check_dims_apply(sizes[0], variants);
  refusals.warn_or_throw(std::ranges::count(variants, nullptr, &ModelVariant::refusal) > 0);
  variants = with_passages(variants, options.passages);
  check_row_count({variants.size(), precisions.size(), configurations.size(), contenders.size()});
  const bool any_read = std::ranges::any_of(variants, [](const ModelVariant& one) { return one.workload != nullptr; });

  std::vector<Row> rows;
  std::set<std::string> names;
  const auto add_rows = [&](const ModelVariant& variant, AskedPrecision precision) {
    for (const auto& [cores, threads, conditions] : configurations) {
      for (NetworkJob job : contenders) {
        job.threads = threads;
        job.conditions = conditions;
        job.cpus = machine().best_cpus(cores);
        Row row = variant.row(job, precision);
        if (!any_read && variant.unread != nullptr && variant.unread->goes_to(*job.engine)) {
          row.require_runnable = [unread = variant.unread] { unread->require_runnable(); };
        }
        if (names.insert(row.name()).second) rows.push_back(row);
      }
    }
  };
  for (const ModelVariant& variant : variants) {
    for (const AskedPrecision precision : precisions) add_rows(variant, precision);
  }
  return rows;
}

// Any size at which the model loads shows which files it has. Whether a framework takes one that does not load is for
// the target to say.
LocalModel pack_model(const LocalModel& model, const std::vector<ModelVariant>& sizes, const Options& options,
                      Bundle& bundle) {
  for (const ModelVariant& size : sizes) {
    protocol::Load request = size.request;
    request.model = model.source;
    request.weights = model.weights;
    request.format = options.format;
    try {
      return bundle.add_model(model, model_options(request));
    } catch (const InputError&) {
      if (&size != &sizes.back()) continue;
      if (const std::optional<UnreadFile> file = find_unread_file(request))
        return bundle.add_model_files(model, file->files);
      throw;
    }
  }
  return model;
}

void pack_inputs(const UserInputs& inputs, Bundle& bundle, std::vector<std::string>& arguments) {
  for (const GivenInput& file : inputs.files) {
    if (!file.array) {
      fail(
          "--target: '{0}' is an image; make it an array with 'ridge run MODEL --input {0} --tensors=INPUT --output .'",
          file.path.string());
    }
    arguments.push_back(
        fmt::format("--input={}{}{}", file.name, file.name.empty() ? "" : "=", bundle.add_file(file.path)));
  }
}

std::vector<std::string> pack(const Options& options, Bundle& bundle) {
  check_model_count(options);
  const std::vector<ModelVariant> sizes = options.variants.expand();
  std::vector<std::string> arguments;
  if (sizes[0].inputs != nullptr) pack_inputs(*sizes[0].inputs, bundle, arguments);
  const std::vector<std::string> labels = model_labels(options.models);
  Refusals refusals;
  bool any_loaded = false;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    LocalModel there;
    const std::exception_ptr refusal = refusals.attempt(labels[i], [&] {
      const FetchRequest request = options.fetching.request(options.models[i], options.weights, options.format);
      there = pack_model(fetch_model(request), sizes, options, bundle);
      any_loaded = true;
    });
    if (refusal) there.source = refusal_argument(refusal);
    arguments.insert(arguments.end(), {"--model=" + there.source, "--label=" + labels[i]});
    if (!there.weights.empty()) arguments.push_back("--weights=" + there.weights);
  }
  if (!any_loaded) refusals.warn_or_throw(false);  // otherwise the target warns
  const std::string& records = options.choices.named_records();
  if (!records.empty()) arguments.push_back("--records=" + bundle.add_file(records));
  return arguments;
}

}  // namespace

int networks_main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == kProviderWorkerFlag) return provider_worker_main();
  Options options;
  Command command("ridge-networks", "Checks and times whole networks on each engine, each in a process of its own.");
  command.option("--model", "MODEL", options.models,
                 "A zoo name, a file, a URL or user@host:path; may be repeated (default: nine of the zoo)");
  command.option("--weights", "FILE", options.weights, "The model's weights, if they are not beside it");
  command.option("--format", "F", options.format, format_help());
  command.option("--engine", "A,B", options.engines,
                 "Any that 'ridge engines' lists (default: all, which is every one that is here but c and reference)");
  command.option("--precision", "P,Q", options.precisions, kPrecisionHelp);
  command.option("--threads", "LIST", options.threads, "Thread counts (default: one for each usable core)");
  command.option("--cores", "LIST", options.cores,
                 "Pin to this many CPUs, the best first (default: all that are allowed)");
  options.variants.add_to(command);
  options.passages.add_to(command);
  command.option("--timeout", "SECONDS", options.timeout,
                 "Give up on a worker that is silent for this long (default: 30, and more for a large model, OpenCL or "
                 "a framework)");
  command.option("--without", "A,B+C", options.disabled,
                 fmt::format("A row of simd and auto without each of these: {}; none; each",
                             fmt::join(optimisation_names(), ", ")));
  command.option("--tuning-trials", "N,M", options.tuning_trials,
                 "Let tvm's own tuner try this many schedules for each row, and cache them (default: 0, untuned)");
  options.conditions.add_to(command);
  options.instructions.add_to(command);
  options.choices.add_to(command);
  options.choices.add_records_to(command);
  options.fetching.add_to(command);
  command.option("--label", "NAME", options.labels, "");
  command.hide("--label");
  return run_benchmark_program(command, argc, argv,
                               {[&](bool only_listed) { return make_rows(options, only_listed); },
                                {"--model", "--weights", "--records", "--sha256", "--input"},
                                [&](Bundle& bundle) { return pack(options, bundle); }});
}

}  // namespace ridge
