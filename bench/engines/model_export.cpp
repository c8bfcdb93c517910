#include "bench/engines/model_export.h"

#include <algorithm>

#include "bench/validation/language_check.h"
#include "graphs/ir/builder.h"
#include "graphs/passes/passes.h"
#include "graphs/passes/real_arithmetic.h"
#include "models/data/seeded_inputs.h"
#include "models/language/language_model.h"
#include "models/loading.h"
#include "support/error.h"
#include "support/numeric/statistics.h"
#include "support/system/memory.h"
#include "support/text.h"

namespace ridge {
namespace {

// The inputs as the file declares them; empty where it leaves their sizes open.
std::optional<std::vector<PortInFile>> declared_inputs(const Model& model, Index batch) {
  ModelOptions options{.sizes = {.batch = batch}, .format = model.format};
  if (!model.weights_file.empty()) options.weights = model.weights_file;
  try {
    const Graph graph = remove_dead_layers(load_model(model.structure_file, options).graph);
    return own_ports(graph, graph.inputs);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// A framework then takes and gives real numbers as Ridge's own engines do, without rounding or quantising them.
Graph with_f32_real_ports(Graph graph) {
  for (std::vector<Port>* ports : {&graph.inputs, &graph.outputs}) {
    for (Port& port : *ports) port.type = logical_type(graph.type(port.value));
  }
  return graph;
}

std::vector<Tensor> to_file(std::vector<Tensor> tensors, const std::vector<PortInFile>& ports) {
  for (std::size_t i = 0; i < tensors.size(); ++i) tensors[i] = ports.at(i).to_file(tensors[i]);
  return tensors;
}

void from_file(std::vector<Tensor>& tensors, const std::vector<PortInFile>& ports) {
  for (std::size_t i = 0; i < tensors.size(); ++i) tensors[i] = ports.at(i).from_file(std::move(tensors[i]));
}

// A ReLU of one value.
Model empty_network() {
  Builder builder;
  builder.start_layer("relu");
  builder.output("output", builder.activate(builder.input("input", {1, 1, 1, 1}), Activation::relu()));
  return {builder.finish()};
}

}  // namespace

ModelExport::ModelExport(Model model) : model_(std::move(model)) {
  model_.graph = remove_dead_layers(std::move(model_.graph));
}

ModelExport::Started ModelExport::start(const Launch& launch, const std::vector<Tensor>& inputs, const Check& check) {
  if (model_.language != nullptr) return start_on_language_model(launch, inputs);
  const Framework& framework = *launch.engine->framework;
  const Graph& graph = model_.graph;
  for (const Node& node : graph.nodes) {
    if (framework.misreads != nullptr && framework.misreads(graph, node)) {
      fail<Unsupported>("{} would misread layer '{}': {}", framework.name, node.name, graph.problem(node).text());
    }
  }
  const Precision precision = parse_precision(launch.request.precision);
  const ModelFile file(model_);
  std::string reason;
  if (launch.engine->runs_file_as_it_is(file, precision)) {
    try {
      return {start_on_own_file(launch, inputs, check), "the file as it is", true};
    } catch (const Unsupported& refusal) {
      if (!launch.engine->has(precision)) throw;
      reason = refusal.what();
    }
  } else if (file.format == framework.format) {
    reason = file.rewrite_reason;
    if (reason.empty() && file.precision != precision) {
      reason = fmt::format("the file is in {}", precision_name(file.precision));
    }
  }
  return {start_on(converted(framework), launch, inputs),
          reason.empty() ? "converted to " + framework.format : "rewritten, since " + reason};
}

ModelExport::Started ModelExport::start_at_its_best(Launch launch, const std::vector<Tensor>& inputs,
                                                    const Check& check) {
  Started started = start(launch, inputs, check);
  if (!launch.engine->framework->has_accurate_mode || check(started.session->outputs)) return started;
  launch.request.accurate = true;
  started.session.reset();
  return start(launch, inputs, check);
}

ModelExport::Started ModelExport::start_on_language_model(Launch launch, const std::vector<Tensor>& inputs) {
  const Framework& framework = *launch.engine->framework;
  const Graph& graph = model_.graph;
  const bool as_it_is = launch.engine->runs_file_as_it_is(ModelFile(model_), model_.language->precision);
  Files files{model_.structure_file, "", own_ports(graph, graph.inputs), own_ports(graph, graph.outputs)};
  if (!as_it_is) files.structure = converted(framework).structure;
  if (launch.request.passage.tokens > 0) {
    files.inputs.clear();
    for (const std::string& name : passage_input_names()) files.inputs.push_back({name});
    files.outputs[0].shape = {1 + kCheckedSteps, model_.language->vocabulary};
  }
  return {start_on(files, std::move(launch), inputs),
          as_it_is ? "the file as it is" : "converted to " + framework.format, as_it_is};
}

bool ModelExport::is_resized(const Framework& framework) const {
  const Graph& graph = model_.graph;
  const auto declared = declared_inputs(model_, framework.has_batches ? 1 : model_.batch.value_or(graph.batch()));
  return declared &&
         !std::ranges::equal(*declared, own_ports(graph, graph.inputs), {}, &PortInFile::shape, &PortInFile::shape);
}

ModelExport::Running ModelExport::start_on_own_file(const Launch& launch, const std::vector<Tensor>& inputs,
                                                    const Check& check) const {
  const Framework& framework = *launch.engine->framework;
  const Graph& graph = model_.graph;
  const Files own{model_.structure_file, model_.weights_file, own_ports(graph, graph.inputs),
                  own_ports(graph, graph.outputs)};
  // An f16 file comes here only at sizes that it leaves open.
  if (model_.precision == Precision::f16 || !is_resized(framework)) {
    Running running = start_on(own, launch, inputs);
    const bool may_saturate = model_.precision == Precision::int8 && framework.weight_bits < 8;
    if (may_saturate && check && !check(running.session->outputs))
      fail<Unsupported>("its 8-bit weights saturate on this CPU");
    return running;
  }
  try {
    if (framework.resizes && check) {
      Running running = start_on(own, launch, inputs);
      if (check(running.session->outputs)) return running;
    }
  } catch (const std::runtime_error&) {
    // Shapes that are written into a file make one framework refuse, and another crash or give other outputs.
  }
  fail<Unsupported>("the input is resized");
}

const ModelExport::Files& ModelExport::converted(const Framework& framework) {
  const Graph& graph = model_.graph;
  const Format& row = framework.written_format();
  const bool drops_integers = row.has_types && !framework.has_typed_ports() && needs_real_arithmetic(graph);
  const std::pair key(framework.format, drops_integers);
  if (!converted_.contains(key)) {
    const Model exported{
        .graph = with_f32_real_ports(drops_integers ? in_real_arithmetic(decompose_for_writing(graph)) : graph),
        .language = model_.language};
    Conversion conversion = convert(exported, row, usual_file_name(row));
    for (std::size_t i = 0; i < graph.outputs.size(); ++i)
      conversion.outputs[i].type = logical_type(graph.type(graph.outputs[i].value));
    const Path folder = scratch_.path() / std::to_string(converted_.size());
    converted_[key] = {conversion.save(folder), conversion.files.size() > 1 ? folder / conversion.files[1].path : "",
                       conversion.inputs, conversion.outputs};
    conversion = {};
    release_free_memory();
  }
  return converted_[key];
}

ModelExport::Running ModelExport::start_on(const Files& files, Launch launch, std::vector<Tensor> inputs) const {
  protocol::Load& request = launch.request;
  request.model = files.structure;
  request.weights = files.weights;
  request.batch = model_.batch.value_or(model_.graph.batch());
  request.input_names = names_of(files.inputs);
  request.tensors = names_of(files.outputs);
  auto session = std::make_unique<Session>(launch, to_file(std::move(inputs), files.inputs), files.outputs.size());
  from_file(session->outputs, files.outputs);
  return {std::move(session), files.inputs, files.outputs};
}

void ModelExport::Running::run(std::vector<Tensor> given) const {
  session->run(to_file(std::move(given), inputs));
  from_file(session->outputs, outputs);
}

double call_seconds(const Launch& launch) {
  constexpr Index kRuns = 200;
  static std::map<std::pair<const Engine*, std::string>, double> measured;
  const std::pair key(launch.engine, launch.request.device);
  if (!measured.contains(key)) {
    Launch alone = launch;
    alone.request.threads = 1;
    alone.request.tuning_trials = 0;
    alone.request.precision = precision_name(Precision::f32);
    const Model model = empty_network();
    const std::unique_ptr<Session> session = ModelExport(model).start(alone, seeded_inputs(model.graph)).session;
    session->ask(protocol::WarmUp{kRuns});
    const double seconds = median(session->ask(protocol::Time{kRuns}).seconds);
    measured[key] = seconds;
  }
  return measured[key];
}

}  // namespace ridge
