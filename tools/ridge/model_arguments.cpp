#include "tools/ridge/model_arguments.h"

#include "bench/engines/handover.h"
#include "graphs/executor.h"
#include "graphs/passes/passes.h"
#include "models/formats/format.h"
#include "support/console.h"
#include "support/error.h"
#include "support/machine.h"
#include "support/text.h"

namespace ridge {

void ModelArguments::add_to(Command& command) {
  add_source_to(command, "--format");
  add_running_options_to(command);
}

void ModelArguments::add_options_to(Command& command) {
  add_reading_options_to(command, "--format");
  add_running_options_to(command);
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
  command.option("--tensors", "A,B", tensors, "Make these tensors the outputs");
  fetch_options.add_to(command);
}

void ModelArguments::add_running_options_to(Command& command, const std::string& engine_form) {
  command.option("--engine", engine_form, engine, "From those that 'ridge engines' lists");
  command.option("--precision", "P", precision, "f32, f16 or int8");
  command.option("--threads", "N", threads, "The number of threads (default: all usable CPUs)");
  choice_options.add_to(command);
  choice_options.add_records_to(command);
}

ModelOptions ModelArguments::options() const {
  ModelOptions chosen{.sizes = {.batch = parse_count("--batch", batch)},
                      .format = format,
                      .tensors = parse_names("--tensors", tensors)};
  if (!image_size.empty()) chosen.sizes.image = parse_image_size(image_size);
  return chosen;
}

Model ModelArguments::read(ModelOptions chosen) const {
  const LocalModel local = fetch_model(fetch_options.request(source, weights, format));
  if (!local.weights.empty()) chosen.weights = local.weights;
  return local.naming_origin([&] { return load_model(local.source, chosen); });
}

Model ModelArguments::load(const ModelOptions& chosen) const {
  Model model = read(chosen);
  for (const std::string& remark : model.notes) note(remark);
  model.graph = remove_dead_layers(std::move(model.graph));
  return model;
}

const Engine& ModelArguments::chosen_engine() const {
  const Engine& chosen = find_named(engines(), "engine", engine);
  chosen.require(parse_precision(precision));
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

Choices ModelArguments::choices() const {
  choice_options.check(std::vector{&chosen_engine()});
  const std::vector<Choices> all = choice_options.expand(chosen_engine());
  if (all.size() > 1) fail("--algorithm: this command takes only one");
  return all[0];
}

std::vector<Tensor> ModelArguments::run(Model model, const std::vector<Tensor>& inputs) const {
  const Engine& chosen = chosen_engine();
  if (chosen.provider != nullptr) {
    return evaluate(optimize(std::move(model.graph)), *chosen.provider, thread_count(), inputs, choices());
  }
  const Graph& graph = model.graph;
  const Launch launch{&chosen,
                      machine().cpus,
                      usual_time_limit(chosen, graph.macs() * graph.batch(), graph.weight_count()),
                      {.threads = thread_count()}};
  return Handover(std::move(model)).start(launch, inputs).session->outputs;
}

}  // namespace ridge
