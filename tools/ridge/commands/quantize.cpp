#include <algorithm>
#include <cmath>
#include <set>

#include "bench/validation/language_check.h"
#include "bench/validation/network_check.h"
#include "bench/validation/usefulness.h"
#include "graphs/ir/layers.h"
#include "graphs/passes/optimize.h"
#include "graphs/precision/precision.h"
#include "graphs/precision/sensitivity.h"
#include "kernels/core/integer.h"
#include "models/language/decoder_graph.h"
#include "support/cli/console.h"
#include "support/cli/table.h"
#include "support/error.h"
#include "support/io/json_output.h"
#include "support/text.h"
#include "tools/ridge/commands/commands.h"
#include "tools/ridge/common/destination.h"
#include "tools/ridge/common/input_files.h"
#include "tools/ridge/common/model_arguments.h"
#include "tools/ridge/data/data_set.h"

namespace ridge {
namespace {

struct Options {
  ModelArguments model;
  DestinationOptions destination;
  RecipeOptions images;
  std::string calibration;
  std::string method = "minmax";
  std::string hold_out = "0.2";
  std::string max_error;
  std::string min_cosine;
  std::string precision;
  bool reduce_range = false;
  bool json = false;
};

struct Method {
  std::string_view name;
  Calibration calibration;
};
constexpr std::array kMethods = {Method{"minmax", Calibration::minmax}, Method{"percentile", Calibration::percentile},
                                 Method{"kl", Calibration::kl}};

struct Split {
  Samples calibration;
  Samples held_out;
};

// The samples that are held out are spread evenly, since files are often sorted by class.
Split split_samples(const Samples& samples, double share) {
  const Index held =
      std::min(static_cast<Index>(std::ceil(share * static_cast<double>(samples.count) - 1e-9)), samples.count - 1);
  std::array<std::vector<Index>, 2> positions;
  for (Index i = 0; i < samples.count; ++i)
    positions[(i + 1) * held / samples.count - i * held / samples.count].push_back(i);
  return {samples.subset(positions[0]), samples.subset(positions[1])};
}

// Of the MACs that could be in int8.
double int8_share(const Graph& f32_graph, const QuantizerSettings& settings) {
  double all = 0;
  double kept = 0;
  for (const Node* layer : quantizable_layers(f32_graph)) {
    const auto macs = static_cast<double>(f32_graph.problem(*layer).macs());
    all += macs;
    kept += settings.kept.contains(layer->output()) ? macs : 0;
  }
  return 1 - kept / all;
}

// The values on which the error is measured: each output, or its logits if it is a softmax.
std::vector<ValueId> values_to_measure(const Model& model) {
  const auto [checked, softmaxes] = with_logits(model);
  std::vector<ValueId> measured;
  for (const Port& output : model.graph.outputs) measured.push_back(output.value);
  for (const FinalSoftmax& softmax : softmaxes) measured[softmax.output] = checked.graph.outputs[softmax.logits].value;
  return measured;
}

bool works_on_integers(const Graph& graph, const Node& node) {
  const Problem problem = graph.problem(node);
  return is_integer(problem, graph.parameters(node)) || (problem.precision == Precision::int8 && selects_values(node));
}

Json describe_losses(const Graph& f32_graph, const Graph& quantized, const std::vector<ValueId>& measured,
                     const Samples& samples, Index threads) {
  const Graph fused = optimize(quantized);
  Json report = {{"layers", Json::array()}, {"outputs", Json::array()}};
  std::vector<ValueId> values;
  std::set<std::pair<std::string_view, std::string_view>> on_integers;
  for (const Node& node : fused.nodes) {
    if (works_on_integers(fused, node)) on_integers.emplace(node.name, op_name(node.op));
  }
  for (const LayerGroup& layer : list_layers(fused)) {
    if (!layer.does_work || layer.outputs.empty()) continue;
    const bool integers = on_integers.contains({layer.name, layer.type});
    report["layers"].push_back({{"name", layer.name}, {"type", layer.type}, {"precision", integers ? "int8" : "f32"}});
    // Of a layer that gives values and their positions, the values show its error better.
    const auto real = std::find_if(layer.outputs.rbegin(), layer.outputs.rend(),
                                   [&](ValueId output) { return !is_integral(fused.type(output)); });
    values.push_back(real != layer.outputs.rend() ? *real : layer.outputs.back());
  }
  for (std::size_t i = 0; i < measured.size(); ++i) {
    report["outputs"].push_back(
        {{"name", f32_graph.outputs[i].name}, {"before_softmax", measured[i] != f32_graph.outputs[i].value}});
    values.push_back(measured[i]);
  }
  const std::vector<QuantizationError> losses =
      measure_quantization_errors(f32_graph, quantized, values, samples, threads);
  auto loss = losses.begin();
  for (Json& list : report) {
    for (Json& entry : list) {
      entry.update({{"error", loss->error}, {"cosine", loss->cosine}, {"overall_cosine", loss->overall_cosine}});
      ++loss;
    }
  }
  return report;
}

void print_losses(const Json& report) {
  const auto figure = [](const Json& value, std::string_view pattern) {
    return fmt::format(fmt::runtime(pattern), value.get<double>());
  };
  std::vector<TableRow> rows = {{"layer", "type", "precision", "error", "cosine"}};
  for (const Json& layer : report["layers"]) {
    rows.push_back({printable(layer["name"].get<std::string>()), layer["type"], layer["precision"],
                    figure(layer["error"], "{:.3g}"), figure(layer["cosine"], "{:.5f}")});
  }
  const Index held_out = report["held_out_samples"];
  fmt::print("{}\nCalibrated by {} on {}. Against f32, the worst of {}:\n",
             format_table_within(rows, "<<<>", output_width()), report["method"].get<std::string>(),
             counted(report["calibration_samples"], "sample"),
             held_out > 0 ? fmt::format("{} held back", held_out) : "the same");
  for (const Json& output : report["outputs"]) {
    fmt::print("  {}{}: error {}, cosine {}\n", printable(output["name"].get<std::string>()),
               output["before_softmax"] ? ", before its softmax" : "", figure(output["error"], "{:.3g}"),
               figure(output["cosine"], "{:.5f}"));
  }
  if (report["kept_in_f32"].empty()) return;
  fmt::print("{} kept in f32 for --max-error, which leaves {:.0f}% of the MACs in int8\n",
             counted(std::ssize(report["kept_in_f32"]), "layer"), 100 * report["int8_share"].get<double>());
}

// Blocks of weights need no calibration.
int quantize_language_model(const Options& options, const Destination& destination, double min_cosine) {
  const Precision precision = parse_precision(options.precision.empty() ? "q4_k_m" : options.precision);
  if (!is_in_blocks(precision))
    fail("--precision: {} has no blocks; 'ridge convert' writes it", precision_name(precision));
  if (!options.calibration.empty() || !options.max_error.empty() || options.reduce_range) {
    fail("--calibration, --max-error and --reduce-range are for int8; for GGUF, choose a --precision");
  }
  const Model source = options.model.load(options.model.options());
  if (source.language == nullptr) fail("Ridge writes only language models in the gguf format");
  destination.check_fit_for(source);
  if (!source.trained) note("the weights are synthetic");
  if (is_in_blocks(source.precision) && source.precision != precision)
    note("the model is already quantised, and loses more by a second rounding");
  const Model model = in_language_precision(source, precision);
  show_progress("measuring the loss");
  const AccuracyCheck loss = check_logits(simd_logits(*model.language), {simd_logits(*source.language)});
  clear_progress();
  const auto print_loss = [&] {
    if (options.json) {
      return print_json({{"precision", precision_name(precision)},
                         {"outputs", {{{"name", kLogitsOutput}, {"error", loss.error}, {"cosine", loss.cosine}}}}});
    }
    fmt::print("In {} against {}, on seeded tokens, the worst logits have error {:.3g}, cosine {:.5f}\n",
               precision_name(precision), precision_name(source.precision), loss.error, loss.cosine);
  };
  if (min_cosine > 0 && loss.cosine < min_cosine) {
    print_loss();
    tell("error", fmt::format("nothing is written: the logits have a cosine of {:.3f}, and --min-cosine is {:g}",
                              loss.cosine, min_cosine));
    return kExitFinding;
  }
  const Destination::Draft draft = destination.draft(model, {});
  if (const int status = destination.save(draft); status != kExitFine) return status;
  print_loss();
  if (!options.json) destination.print_summary(draft, model.graph);
  return kExitFine;
}

int quantize_model(const Options& options) {
  const Destination destination(options.destination);
  const Format& format = destination.format();
  const double min_cosine =
      options.min_cosine.empty() ? kLeastUsefulCosine : parse_limit("--min-cosine", options.min_cosine);
  if (min_cosine > 1) fail("--min-cosine: '{}' is not a number from 0 to 1", options.min_cosine);
  if (format.write_language != nullptr) return quantize_language_model(options, destination, min_cosine);
  if (!options.precision.empty() && parse_precision(options.precision) != Precision::int8)
    fail("--precision: only GGUF is written in {}", options.precision);
  if (format.integers == Format::Integers::none)
    fail("Ridge writes int8 as ONNX, TFLite or ncnn, and not as {}", format.name);
  const Method& method = find_named(kMethods, "method", options.method);
  const double max_error = options.max_error.empty() ? HUGE_VAL : parse_limit("--max-error", options.max_error);
  if (options.calibration.empty()) fail("--calibration is required; see --help");
  const double hold_out = parse_limit("--hold-out", options.hold_out);
  if (hold_out >= 1) fail("--hold-out: '{}' is not a share under 1", options.hold_out);
  const DataFiles files("--calibration", options.calibration);
  const ImageRecipe recipe = options.images.recipe();
  const Index threads = options.model.thread_count();
  Model model = options.model.load(files.sized(options.model.options()));
  if (model.language != nullptr) fail("Ridge writes a language model as gguf, and not as {}", format.name);
  destination.check_fit_for(model);
  if (!model.trained) note("the weights are synthetic");
  if (is_quantized(model.graph)) note("the model is already quantised; its scales are replaced");

  const Graph f32_graph = fold_for_quantizing(model.graph);
  if (quantizable_layers(f32_graph).empty()) fail("the model has no convolution or GEMM to quantise");
  const DataSet data(files, model.graph, recipe);  // folding forgets which inputs are quantised
  for (const std::string& remark : data.notes) note("--calibration: " + remark);
  const Samples& samples = data.samples;
  const auto [calibration, held_out] = split_samples(samples, hold_out);
  model.graph = f32_graph;
  const std::vector<ValueId> measured = values_to_measure(model);
  const Ranges ranges = calibrate(f32_graph, calibration, method.calibration, threads);
  QuantizerSettings settings{{format.integers == Format::Integers::symmetric, options.reduce_range ? 7 : 8}};
  if (max_error < HUGE_VAL)
    settings = keep_sensitive_layers(f32_graph, ranges, settings, measured, samples, max_error, threads);
  if (settings.kept.size() == quantizable_layers(f32_graph).size()) {
    tell("error", fmt::format("nothing is written: --max-error={:g} holds only with every layer in f32", max_error));
    return kExitFinding;
  }
  model.graph = quantize_graph(f32_graph, ranges, settings);

  Json report = {{"method", method.name},
                 {"samples", samples.count},
                 {"calibration_samples", calibration.count},
                 {"held_out_samples", held_out.count},
                 {"int8_share", int8_share(f32_graph, settings)},
                 {"kept_in_f32", Json::array()}};
  for (const Node& node : f32_graph.nodes) {
    if (settings.kept.contains(node.output())) report["kept_in_f32"].push_back(node.name);
  }
  report.update(describe_losses(f32_graph, model.graph, measured, held_out.count > 0 ? held_out : samples, threads));
  const Json worst = *std::ranges::min_element(
      report["outputs"], {}, [](const Json& output) { return output["overall_cosine"].get<double>(); });
  if (const double cosine = worst["overall_cosine"]; min_cosine > 0 && cosine < min_cosine) {
    clear_progress();
    (options.json ? print_json : print_losses)(report);
    tell("error",
         fmt::format("nothing is written: against f32, output '{}' has a cosine of {:.3f}, and --min-cosine is {:g}. "
                     "--max-error keeps the most sensitive layers in f32",
                     worst["name"].get<std::string>(), cosine, min_cosine));
    return kExitFinding;
  }
  const Destination::Draft draft = destination.draft(model, samples.inputs(0));
  if (const int status = destination.save(draft); status != kExitFine) return status;
  (options.json ? print_json : print_losses)(report);
  if (!options.json) destination.print_summary(draft, model.graph);
  return kExitFine;
}

}  // namespace

void add_quantize_command(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.subcommand("quantize", "Calibrate a model, write it in int8, and report what that cost");
  options->model.add_source_to(command, "--from");
  options->destination.add_to(command);
  command.option("--calibration", "DIR", options->calibration,
                 "A folder of images, .npy or .npz files, like the real inputs");
  command.option("--precision", "P", options->precision,
                 "For a language model, a type of GGUF such as q8_0 (default: q4_k_m)");
  command.option("--hold-out", "SHARE", options->hold_out,
                 "Keep this share of them out of calibration, and report on those");
  options->images.add_to(command);
  command.option("--method", "minmax|percentile|kl", options->method, "How each tensor's range is chosen");
  command.option("--max-error", "E", options->max_error,
                 "Keep the most sensitive layers in f32 until the outputs' error is within this on every sample");
  command.option("--min-cosine", "C", options->min_cosine,
                 "Write nothing, with status 1, if an output's cosine against f32 is lower (default: 0.9)");
  command.flag("--reduce-range", options->reduce_range,
               "Give the weights 7 bits, for runtimes that saturate on x86 without VNNI");
  command.option("--threads", "N", options->model.threads, "The number of threads (default: all usable CPUs)");
  command.flag("--json", options->json, "Print JSON");
  command.footer(
      "Example: ridge quantize squeezenet_v1.1.param --calibration photos --bgr --mean=104,117,123 -o int8.tflite");
  command.action([options] { return quantize_model(*options); });
}

}  // namespace ridge
