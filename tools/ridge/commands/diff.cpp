#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "graphs/precision/calibration.h"
#include "models/formats/common/format.h"
#include "models/formats/registry.h"
#include "support/cli/console.h"
#include "support/cli/table.h"
#include "support/error.h"
#include "support/io/json_output.h"
#include "support/text.h"
#include "tools/dump/differences.h"
#include "tools/ridge/commands/commands.h"
#include "tools/ridge/common/input_files.h"
#include "tools/ridge/common/model_arguments.h"

namespace ridge {
namespace {

struct Options {
  std::vector<std::string> sides;
  ModelArguments model;
  InputOptions inputs;
  std::string tolerance;
  std::string dump_path;
  bool no_fuse = false;
  bool json = false;
};

bool is_array(const Path& path) { return lower_case(path.extension().string()) == ".npy"; }

bool is_dump(const Path& path) {
  if (!std::filesystem::is_directory(path)) return path.filename() == kManifestName;
  return std::ranges::none_of(formats(), [&](const Format& format) {
    return std::ranges::any_of(format.files_in_folder, [&](std::string_view file) { return exists(path / file); });
  });
}

// The two values of an option that has one for both sides, or one for each.
std::array<std::string, 2> both_values(std::string_view option, std::string_view text) {
  const std::vector<std::string_view> values = split(text, ',');
  if (values.size() > 2) fail("{}: give one value, or one for each side", option);
  return {std::string(trim(values.front())), std::string(trim(values.back()))};
}

// The first model's inputs for the second, which may have its images in the other layout. Empty if they do not fit it.
std::vector<Tensor> inputs_for(const Graph& second, const std::vector<Tensor>& given, const Graph& first) {
  if (second.inputs.size() != given.size()) return {};
  const bool by_name = std::ranges::is_permutation(first.inputs, second.inputs, {}, &Port::name, &Port::name);
  std::vector<Tensor> inputs;
  for (const Port& port : second.inputs) {
    const std::size_t own =
        by_name ? std::ranges::find(first.inputs, port.name, &Port::name) - first.inputs.begin() : inputs.size();
    Tensor& input = inputs.emplace_back(given[own]);
    if (port.channels_last != first.inputs[own].channels_last && input.shape.size() == 4) {
      input = Constant(input).permuted(port.channels_last ? Shape{0, 2, 3, 1} : Shape{0, 3, 1, 2}).tensor();
    }
    if (input.shape != second.shape(port.value)) return {};
  }
  return inputs;
}

// An array in the first model's layout would resize the second wrongly, so that is tried at its own size first.
Model read_second(const ModelArguments& arguments, const InputFiles& files, const Graph& first,
                  const std::vector<Tensor>& inputs) {
  try {
    Model model = arguments.fetch_and_read(arguments.options());
    if (!inputs_for(model.graph, inputs, first).empty()) return model;
  } catch (const InputError&) {
    // It may have no size of its own.
  }
  return arguments.fetch_and_read(files.sized(arguments.options()));
}

Differences compare_models(const Options& options) {
  const std::array engines = both_values("--engine", options.model.engine);
  const std::array precisions = both_values("--precision", options.model.precision);
  if (options.sides.size() == 1 && engines[0] == engines[1] && precisions[0] == precisions[1]) {
    fail("give two dumps, two .npy files, two models, or one model with --engine=A,B or --precision=A,B");
  }
  std::vector<Setup> setups = options.model.setups(engines, precisions);
  const InputFiles files(options.inputs);
  std::array<Model, 2> models;
  std::array<std::string, 2> names;
  std::array<std::vector<Tensor>, 2> inputs;
  for (const std::size_t side : {0, 1}) {
    ModelArguments arguments = options.model;
    arguments.source = side == 0 ? options.sides.front() : options.sides.back();
    if (side == 0) {
      models[0] = arguments.fetch_and_read(files.sized(arguments.options()));
    } else {
      models[1] = options.sides.size() > 1 ? read_second(arguments, files, models[0].graph, inputs[0]) : models[0];
      inputs[1] = inputs_for(models[1].graph, inputs[0], models[0].graph);
    }
    if (inputs[side].empty()) inputs[side] = files.tensors(models[side].graph);
    names[side] = arguments.model_name();
    setups[side] = setups[side].for_file(dumped_file(models[side]));
  }
  check_dim_names(options.model.options().sizes, models);
  const auto [first, second] = std::pair(setups[0].engine->integer_rules(setups[0].precision),
                                         setups[1].engine->integer_rules(setups[1].precision));
  const IntegerRules rules{first.symmetric || second.symmetric, std::min(first.weight_bits, second.weight_bits),
                           first.symmetric_weights || second.symmetric_weights};
  const ScratchFolder scratch;
  const DumpRequest request{.folder = options.dump_path.empty() ? scratch.path() : Path(options.dump_path),
                            .fused = !options.no_fuse};
  std::array<DumpedRuns, 2> dumps;
  for (const std::size_t side : {0, 1}) {
    const Model& model = models[side];
    Model given = model;
    // Both sides get the scales that either needs.
    if (rules != IntegerRules() && setups[side].precision == Precision::int8) {
      given.graph = in_precision(model.graph, Precision::int8, ranges_on(model.graph, inputs[side]), rules);
    }
    show_progress("running on " + setups[side].engine->name);
    dumps[side] = run_and_dump(setups[side], given, names[side], inputs[side], 1, request);
    if (dumps[side].folder.empty()) fail("the model has no layer that does any work");
    if (!options.dump_path.empty()) note("dumped to " + dumps[side].folder.string());
  }
  return compare_dumps(dumps[0].folder, dumps[1].folder, match_landmarks(dumps[0].landmarks, dumps[1].landmarks));
}

Differences compare_sides(const Options& options) {
  const std::vector<std::string>& sides = options.sides;
  if (sides.size() > 2) fail("diff compares two things, and was given {}", sides.size());
  const Index arrays = std::ranges::count_if(sides, is_array);
  const Index dumps = std::ranges::count_if(sides, is_dump);
  if (arrays + dumps == 0) return compare_models(options);
  if (sides.size() == 1 || arrays == 1)
    fail("'{}' needs another of its kind to compare with", sides[arrays == 1 && !is_array(sides[0]) ? 1 : 0]);
  if (options.model.engine != ModelArguments().engine || options.model.precision != ModelArguments().precision) {
    fail("--engine and --precision apply to a model, and these are already dumped");
  }
  return arrays == 2 ? compare_arrays(sides[0], sides[1]) : compare_dumps(sides[0], sides[1]);
}

Json describe(const Difference& one, double tolerance) {
  const Distance& distance = one.distance;
  Json json = {{"layer", one.layers[0]},
               {"fused", std::vector(one.layers.begin() + 1, one.layers.end())},
               {"tensor", one.tensor},
               {"run", one.run},
               {"passed", one.is_within(tolerance)},
               {"error", distance.error},
               {"cosine", distance.cosine},
               {"max_absolute_error", distance.max_absolute},
               {"mean_absolute_error", distance.mean_absolute},
               {"max_relative_error", distance.max_relative},
               {"mean_relative_error", distance.mean_relative},
               {"rmse", distance.rmse},
               {"relative_euclidean_distance", distance.relative_euclidean},
               {"kl_divergence", one.divergence}};
  if (!one.fault.empty()) json["fault"] = one.fault;
  if (!one.mismatch.empty()) json["mismatch"] = one.mismatch;
  return json;
}

void print_differences(const Differences& all, const Difference* first, double tolerance) {
  const bool several_runs = all.tensors.front().run != all.tensors.back().run;
  std::vector<TableRow> rows = {
      {"layer", "error", "cosine", "max abs", "mean abs", "max rel", "mean rel", "RMSE", "Euclidean", "KL", ""}};
  for (const Difference& one : all.tensors) {
    const Distance& d = one.distance;
    TableRow& row =
        rows.emplace_back(TableRow{printable(one.layers[0]) + (several_runs ? fmt::format(" (run {})", one.run) : "")});
    for (const double value : {d.error, d.cosine, d.max_absolute, d.mean_absolute, d.max_relative, d.mean_relative,
                               d.rmse, d.relative_euclidean, one.divergence}) {
      row.push_back(fmt::format(row.size() == 2 ? fmt::runtime("{:.6f}") : fmt::runtime("{:.3g}"), value));
    }
    row.emplace_back(one.is_within(tolerance) ? "" : "past");
  }
  fmt::print("{}\n", format_table_within(rows, "<>", output_width(), {9, 8, 6, 5, 4, 7}));
  for (const int side : {0, 1}) {
    if (all.alone[side].empty()) continue;
    fmt::print("Not compared: {} that only the {} has.\n", counted(std::ssize(all.alone[side]), "tensor"),
               side == 0 ? "first" : "second");
  }
  if (first == nullptr) return fmt::print("Every layer is within the tolerance of {:g}.\n", tolerance);
  const std::span<const std::string> fused = std::span(first->layers).subspan(1);
  const std::string& cause = first->distance.error <= tolerance ? first->mismatch : first->fault;
  fmt::print("First past the tolerance of {:g}: {}{}; {}\n", tolerance, printable(first->layers[0]),
             fused.empty() ? "" : printable(fmt::format(" (fused with {})", fmt::join(fused, ", "))),
             cause.empty() ? fmt::format("its error is {:.3g}", first->distance.error) : cause);
}

int diff(const Options& options) {
  const std::optional<double> given =
      options.tolerance.empty() ? std::nullopt : std::optional(parse_limit("--tolerance", options.tolerance));
  Differences all = compare_sides(options);
  if (given) {
    for (Difference& one : all.tensors) one.mismatch.clear();
  }
  clear_progress();
  const double tolerance = given.value_or(all.default_tolerance);
  const auto past = std::ranges::find_if(all.tensors, [&](const Difference& one) { return !one.is_within(tolerance); });
  const Difference* first = past != all.tensors.end() ? &*past : nullptr;
  if (options.json) {
    Json layers = Json::array();
    for (const Difference& one : all.tensors) layers.push_back(describe(one, tolerance));
    print_json({{"tolerance", tolerance},
                {"passed", first == nullptr},
                {"first_layer", first != nullptr ? Json(first->layers[0]) : Json()},
                {"layers", layers},
                {"only_in_first", all.alone[0]},
                {"only_in_second", all.alone[1]}});
  } else {
    print_differences(all, first, tolerance);
  }
  return first != nullptr ? kExitFinding : kExitFine;
}

}  // namespace

void add_diff_command(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.subcommand("diff", "Compare two dumps, arrays, engines or precisions, layer by layer");
  command.option("SIDES", "", options->sides,
                 "Two dumps, two .npy files, two models, or one model; A is the one expected");
  command.option("--tolerance", "E", options->tolerance,
                 "For max|B - A| / max|A| (default: by the precisions and engines)");
  command.flag("--json", options->json, "Print JSON");
  options->model.add_options_to(command, "A,B");
  options->inputs.add_to(command);
  command.flag("--no-fuse", options->no_fuse, "Compare every layer of a model's file, and not the fused groups");
  command.option("--dump-path", "DIR", options->dump_path, "Keep a model's two dumps here");
  command.footer(
      "A layer past the tolerance, or a NaN, gives status 1.\nExample: ridge diff mobilenet --precision=f32,int8");
  command.action([options] { return diff(*options); });
}

}  // namespace ridge
