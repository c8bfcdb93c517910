#include "tools/ridge/common/model_arguments.h"

#include <algorithm>
#include <iterator>

#include "graphs/passes/passes.h"
#include "models/core/input_sizes.h"
#include "models/formats/common/format.h"
#include "models/formats/registry.h"
#include "models/loading.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/system/machine.h"
#include "support/text.h"

namespace ridge {
namespace {

// Before the model is read. A framework may have a precision for files of its own format alone.
void require_possible(const Engine& engine, AskedPrecision asked) {
  ModelFile most_suitable;
  most_suitable.precision = asked.value_or(Precision::f32);
  if (engine.framework != nullptr) most_suitable.format = engine.framework->format;
  const bool needs_language =
      is_in_blocks(most_suitable.precision) || (engine.framework != nullptr && engine.runs_language_models());
  most_suitable.language_weights = needs_language ? 1 : 0;
  engine.require(most_suitable.precision, most_suitable);
}

}  // namespace

void ModelArguments::add_to(Command& command) {
  add_source_to(command, "--format");
  add_running_options_to(command);
}

void ModelArguments::add_options_to(Command& command, const std::string& engine_placeholder) {
  add_reading_options_to(command, "--format");
  add_running_options_to(command, engine_placeholder);
}

void ModelArguments::add_source_to(Command& command, const std::string& format_option) {
  command.option("MODEL", "", source, "A zoo name (see 'ridge models'), a file or folder, a URL, or user@host:path");
  add_reading_options_to(command, format_option);
}

void ModelArguments::add_reading_options_to(Command& command, const std::string& format_option) {
  command.option("--weights", "FILE", weights, "The model's weights, if they are not beside it");
  command.option(format_option, "F", format, format_help());
  command.option("--shape", "HxW", image_size, "The input size (default: the model's own)");
  command.option("--batch", "N", batch, "The batch size");
  command.option("--dim", "NAME=N", dims, "The size of a symbolic dimension, such as seq=128; may be repeated");
  command.option("--input-shape", "NAME=AxBxC", input_shapes, "The whole shape of an input; may be repeated");
  command.option("--tensors", "A,B", tensors, "Make these tensors the outputs");
  fetch_options.add_to(command);
}

void ModelArguments::add_running_options_to(Command& command, const std::string& engine_placeholder) {
  command.option("--engine", engine_placeholder, engine, "From those that 'ridge engines' lists");
  command.option("--precision", "P", precision, kPrecisionHelp);
  command.option("--threads", "N", threads, "The number of threads (default: all usable CPUs)");
  choice_options.add_to(command);
  choice_options.add_records_to(command);
}

ModelOptions ModelArguments::options() const {
  ModelOptions chosen{.sizes = {.batch = parse_count("--batch", batch)},
                      .format = format,
                      .tensors = parse_names("--tensors", tensors)};
  if (!image_size.empty()) chosen.sizes.image = parse_image_size(image_size);
  for (const std::string& text : dims) {
    const auto [name, sizes] = parse_dim(text);
    if (sizes.size() > 1) fail("--dim={}: this command takes only one size", text);
    if (!chosen.sizes.dims.emplace(name, sizes[0]).second) fail("--dim: '{}' is given twice", name);
  }
  for (const std::string& text : input_shapes) {
    const auto [name, shape] = parse_input_shape(text);
    if (!chosen.sizes.named.emplace(name, shape).second) fail("--input-shape: '{}' is given twice", name);
  }
  return chosen;
}

Model ModelArguments::fetch_and_read(ModelOptions chosen) const {
  const LocalModel local = fetch_model(fetch_options.request(source, weights, format));
  if (!local.weights.empty()) chosen.weights = local.weights;
  return local.naming_origin([&] { return load_model(local.source, chosen); });
}

Model ModelArguments::read(const ModelOptions& chosen) const {
  Model model = fetch_and_read(chosen);
  check_dim_names(chosen.sizes, {&model, 1});
  return model;
}

Model ModelArguments::load(const ModelOptions& chosen) const {
  Model model = read(chosen);
  for (const std::string& remark : model.notes) note(remark);
  model.graph = remove_dead_layers(std::move(model.graph));
  return model;
}

ModelVariant ModelArguments::load_variant(const std::vector<NetworkJob>& jobs) const {
  const ModelOptions chosen = options();
  const InputSizes& sizes = chosen.sizes;
  ModelVariant variant{
      .label = model_name(),
      .request = {.image_size = sizes.image ? Shape(sizes.image->begin(), sizes.image->end()) : Shape(),
                  .batch = sizes.batch,
                  .format = chosen.format,
                  .tensors = chosen.tensors,
                  .dims = sizes.dims,
                  .named_shapes = sizes.named}};
  Refusals refusals;
  variant.load(fetch_model(fetch_options.request(source, weights, format)), jobs, refusals);
  refusals.warn_or_throw(variant.refusal == nullptr);
  for (const auto& [name, size] : sizes.dims) {
    if (!variant.dims()->contains(name)) fail_unknown_dim(name, *variant.dims());
  }
  if (variant.is_language_model()) {
    variant.set_passage(passage.one());
    if (variant.passage.depth > 0) variant.size_text += fmt::format(" after {}", variant.passage.depth);
  } else if (passage.is_given()) {
    fail("--prompt, --generate and --depth are for a language model");
  }
  return variant;
}

const Engine& ModelArguments::chosen_engine() const {
  const Engine& chosen = find_named(engines(), "engine", engine);
  require_possible(chosen, parse_asked_precision(precision));
  return chosen;
}

const Provider& ModelArguments::provider() const {
  const Engine& chosen = chosen_engine();
  if (chosen.provider == nullptr) fail("{} is a framework, and has no plan of Ridge's", chosen.name);
  return *chosen.provider;
}

Index ModelArguments::thread_count() const {
  return threads.empty() ? machine().usable_cpus() : parse_count("--threads", threads, kMaxThreads);
}

Setup ModelArguments::setup() const { return setups(std::span(&engine, 1), std::span(&precision, 1))[0]; }

std::vector<Setup> ModelArguments::setups(std::span<const std::string> engine_names,
                                          std::span<const std::string> precisions) const {
  std::vector<const Engine*> chosen;
  for (const std::string& name : engine_names) chosen.push_back(&find_named(engines(), "engine", name));
  for (std::size_t i = 0; i < chosen.size(); ++i) require_possible(*chosen[i], parse_asked_precision(precisions[i]));
  choice_options.check(chosen);
  std::vector<Setup> made;
  for (const Engine* one : chosen) {
    const std::vector<Choices> all = choice_options.expand(*one);
    if (all.size() > 1) fail("--algorithm: this command takes only one");
    const AskedPrecision asked = parse_asked_precision(precisions[made.size()]);
    made.push_back({one, asked.value_or(Precision::f32), thread_count(), all[0], asked});
  }
  return made;
}

void check_dim_names(const InputSizes& sizes, std::span<const Model> models) {
  std::vector<std::string> known;
  for (const Model& model : models) std::ranges::copy(keys_of(model.symbolic_dims), std::back_inserter(known));
  for (const auto& [name, size] : sizes.dims) {
    if (known.empty()) fail("--dim: the model names no dimensions; --input-shape=NAME=AxBxC sizes an input");
    if (std::ranges::count(known, name) == 0) fail_unknown("dimension", name, known);
  }
}

}  // namespace ridge
