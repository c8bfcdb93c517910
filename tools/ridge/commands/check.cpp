#include <algorithm>
#include <set>

#include "bench/validation/language_check.h"
#include "bench/validation/network_check.h"
#include "graphs/precision/calibration.h"
#include "models/data/seeded_inputs.h"
#include "models/formats/common/format.h"
#include "models/formats/registry.h"
#include "models/language/decoder_graph.h"
#include "models/language/weight_types.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/io/json_output.h"
#include "support/system/machine.h"
#include "support/text.h"
#include "tools/ridge/commands/commands.h"
#include "tools/ridge/common/model_arguments.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;

struct Options {
  std::vector<std::string> sources;
  ModelArguments model;
  std::string open_sizes = "224x224";
  std::string most_gmacs;
  bool json = false;
};

// The files in a folder that some format knows, less those that hold another's weights.
std::vector<std::string> models_within(const Path& folder) {
  // Two files may each name the other. Backwards, structures come first: predict_net before init_net.
  const std::set<Path, std::greater<>> files(fs::recursive_directory_iterator(folder), {});
  std::set<std::string> models;
  std::set<std::string> parts;
  for (const Path& file : files) {
    const Format* format = !parts.contains(file) && fs::is_regular_file(file) ? recognise_format(file) : nullptr;
    if (format == nullptr) continue;
    models.insert(file);
    std::vector<std::string> names = {file.stem().string() + std::string(format->weights_extension)};
    try {
      if (format->companions != nullptr) std::ranges::copy(format->companions(file), std::back_inserter(names));
    } catch (const InputError&) {
      // Loading it gives the cause.
    }
    for (const std::string& name : names) {
      if (name != file.filename()) parts.insert(file.parent_path() / name);
    }
  }
  std::vector<std::string> found;
  std::ranges::set_difference(models, parts, std::back_inserter(found));
  return found;
}

// At the first of the sizes that fits, if the model states none. Where none does, the first gives the error.
Model read_at_any_size(const ModelArguments& arguments, ModelOptions chosen,
                       const std::vector<std::array<Index, 2>>& sizes) {
  std::exception_ptr first_error;
  for (const std::array<Index, 2>& size : sizes) {
    chosen.sizes.image_if_open = size;
    try {
      return arguments.fetch_and_read(chosen);
    } catch (const InputError&) {
      if (first_error == nullptr) first_error = std::current_exception();
    }
  }
  std::rethrow_exception(first_error);
}

// In a worker, as a benchmark's row is checked.
AccuracyCheck check_language_model(const Setup& setup, const Model& model, const std::string& source) {
  const Passage passage{kCheckedPrompt};
  const LanguageModel language = with_weights_in(*model.language, setup.precision);
  const ExpectedLogits expected = reference_logits(language);
  const PassageCost cost = cost_of(passage, language);
  const Launch launch{setup.engine,
                      machine().cpus,
                      default_time_limit(*setup.engine, setup.choices, 2 * cost.macs, cost.weights),
                      {.model = source,
                       .weights = model.weights_file,
                       .precision = std::string(precision_name(setup.precision)),
                       .batch = 1,
                       .threads = setup.threads,
                       .algorithm = setup.choices.algorithm,
                       .device = setup.choices.device,
                       .program_cache = setup.choices.program_cache,
                       .passage = passage}};
  const std::vector<Tensor> inputs = passage_inputs(passage, language.vocabulary);
  const auto check = [&](const std::vector<Tensor>& outputs) { return check_logits(outputs[0], expected); };
  if (setup.engine->provider != nullptr) return check(Session(launch, inputs, 1).outputs);
  ModelExport exported(in_language_precision(model, setup.precision));
  const auto is_right = [&](const std::vector<Tensor>& outputs) { return check(outputs).holds(); };
  return check(exported.start_at_its_best(launch, inputs, is_right).session->outputs);
}

AccuracyCheck run_accuracy_check(const Setup& setup, const Model& model, const CheckedModel& checked,
                                 const std::string& source) {
  if (model.language != nullptr)
    return check_language_model(setup, model, model.structure_file.empty() ? source : model.structure_file.string());
  const Graph& graph = checked.model.graph;
  const Engine& engine = *setup.engine;
  const Precision precision = setup.precision;
  const std::vector<Tensor> inputs = seeded_inputs(graph);
  const Ranges ranges = precision == Precision::int8 ? ranges_on(graph, inputs) : Ranges();
  const ModelFile file(model);
  Inference inference(setup,
                      engine.prepared(engine.gives_logits(file, precision) ? checked.model : model, precision, ranges));
  const std::vector<Tensor> actual = inference.run(inputs);
  const bool as_it_is = inference.ran_file_as_it_is();
  const Precision repeated = as_it_is ? file.reproducible_precision(precision) : precision;
  const std::vector<Tensor> in_f32 = reference_outputs(graph);
  const std::vector<Tensor> expected =
      repeated == Precision::f32
          ? in_f32
          : reference_outputs(graph, precision, ranges, as_it_is ? IntegerRules() : engine.integer_rules(precision));
  return check_outputs(checked, inputs, actual, expected, precision, in_f32);
}

// `all` gains the symbolic dimensions of the model.
Json check_model(const std::string& source, const Options& options, Model& all) {
  const ModelOptions chosen = options.model.options();
  std::vector<std::array<Index, 2>> sizes;
  std::ranges::transform(parse_names("--open-shape", {options.open_sizes}), std::back_inserter(sizes),
                         parse_image_size);
  const Index most_gmacs = options.most_gmacs.empty() ? kMaxElements : parse_count("--max-gmacs", options.most_gmacs);
  Json result = {{"model", without_secrets(source)}};
  ModelArguments arguments = options.model;
  arguments.source = source;
  try {
    const Model model = read_at_any_size(arguments, chosen, sizes);
    all.symbolic_dims.insert(model.symbolic_dims.begin(), model.symbolic_dims.end());
    const CheckedModel checked = with_logits(model);
    const Graph& graph = checked.model.graph;
    result["format"] = checked.model.format;
    result["macs"] = graph.macs();
    result["result"] = "loaded";
    if (graph.macs() > most_gmacs * 1'000'000'000) return result;
    const AccuracyCheck found =
        run_accuracy_check(arguments.setup().for_file(ModelFile(model)), model, checked, source);
    result["result"] = found.holds() ? "passed" : "wrong";
    result["max_error"] = found.error;
    result["cosine"] = found.cosine;
    result["detail"] =
        !found.holds()
            ? found.text()
            : fmt::format("error {:.2g}{}", found.error,
                          found.precision == Precision::int8 ? fmt::format(", cosine {:.5f}", found.cosine) : "");
  } catch (const InputError& error) {
    result["result"] = "refused";
    result["detail"] = error.what();
  } catch (const std::runtime_error& error) {
    // A provider's failure is a problem of the machine, and would recur for every model.
    if (arguments.chosen_engine().framework == nullptr && dynamic_cast<const Overflow*>(&error) == nullptr) throw;
    result["result"] = dynamic_cast<const Unsupported*>(&error) != nullptr ? "refused" : "wrong";
    result["detail"] = error.what();
  }
  return result;
}

int check(const Options& options) {
  // A bad choice is an error, and no model's refusal.
  options.model.setup();
  std::vector<std::string> models;
  for (const std::string& source : options.sources) {
    const std::vector<std::string> found = fs::is_directory(source) ? models_within(source) : std::vector{source};
    if (found.empty()) fail("'{}' holds no model", source);
    models.insert(models.end(), found.begin(), found.end());
  }
  options.model.fetch_options.check_model_count(models.size());
  Json results = Json::array();
  std::map<std::string, Index> counts;
  Model all;
  for (const std::string& model : models) {
    show_progress("checking " + without_secrets(model));
    const Json& result = results.emplace_back(check_model(model, options, all));
    clear_progress();
    const std::string verdict = result["result"];
    ++counts[verdict];
    if (!options.json)
      fmt::print("{:<7}  {}  {}\n", verdict, printable(without_secrets(model)), printable(result.value("detail", "")));
  }
  // A --dim applies to the models that have it, and one that was refused may have any.
  if (counts["refused"] == 0) check_dim_names(options.model.options().sizes, {&all, 1});
  if (options.json) {
    print_json(results);
  } else {
    fmt::print("\n{} passed, {} wrong, {} only loaded, {} refused\n", counts["passed"], counts["wrong"],
               counts["loaded"], counts["refused"]);
  }
  return counts["wrong"] > 0 ? kExitFinding : kExitFine;
}

}  // namespace

void add_check_command(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command =
      program.subcommand("check", "Check models, or all those in folders, against reference, and list the refusals");
  command.option("MODEL", "", options->sources, "Models, or folders to walk");
  options->model.add_options_to(command);
  command.option("--open-shape", "HxW,HxW", options->open_sizes, "The input sizes to try for a model that states none");
  command.option("--max-gmacs", "N", options->most_gmacs,
                 "Only load a model of more than N billion MACs, since reference is slow");
  command.flag("--json", options->json, "Print JSON");
  command.footer("A wrong answer gives status 1. A refusal is listed with its cause, and does not change the status.");
  command.action([options] { return check(*options); });
}

}  // namespace ridge
