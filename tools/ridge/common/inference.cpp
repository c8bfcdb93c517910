#include "tools/ridge/common/inference.h"

#include <algorithm>
#include <map>
#include <set>

#include "bench/engines/devices.h"
#include "graphs/execution/lowering.h"
#include "graphs/execution/step.h"
#include "graphs/ir/inspection.h"
#include "graphs/passes/optimize.h"
#include "graphs/passes/passes.h"
#include "graphs/precision/calibration.h"
#include "support/cli/console.h"
#include "support/system/machine.h"
#include "tools/dump/folder.h"

namespace ridge {
namespace {

// A number that follows from the structure and the weights.
std::string model_id(const Graph& graph) {
  constexpr int kDigits = 7;
  return std::to_string(std::stoul(fingerprint(graph).substr(0, kDigits), nullptr, 16));
}

void note_kernels(const Plan& plan, Manifest& manifest) {
  if (plan.runtime->device != nullptr) manifest.setup.device_id = plan.runtime->device->info().index;
  std::map<std::string, std::vector<std::string>> kernels;  // by layer
  for (const Step& step : plan.steps) {
    if (std::holds_alternative<Convert>(step.problem.op)) continue;
    std::set<std::string> layers(step.fused.begin(), step.fused.end());
    layers.insert(step.layer);
    for (const std::string& layer : layers)
      kernels[layer].push_back(step.provider->name + "/" + step.kernel->traits().algorithm);
  }
  for (DumpedLayer& layer : manifest.layers) layer.kernels = kernels[layer.name];
}

}  // namespace

Setup Setup::for_file(const ModelFile& file) const {
  Setup settled = *this;
  settled.precision = engine->precision_for(file, asked);
  engine->require(settled.precision, file);
  require_device(*engine, choices);
  return settled;
}

Model Setup::prepared(Model model, const Samples& samples) const {
  model.graph = remove_dead_layers(std::move(model.graph));
  const Ranges ranges = precision == Precision::int8 ? ranges_on(model.graph, samples) : Ranges();
  return engine->prepared(std::move(model), precision, ranges);
}

Model Setup::prepared(Model model, const std::vector<Tensor>& inputs) const {
  return prepared(std::move(model), Samples{1, [&](Index) { return inputs; }});
}

Inference::Inference(Setup setup, Model model)
    : setup_(std::move(setup)),
      time_limit_(default_time_limit(*setup_.engine, setup_.choices, model.graph.macs() * model.graph.batch(),
                                     model.graph.weight_count())) {
  if (const Provider* provider = setup_.engine->provider) {
    executor_ =
        std::make_unique<Executor>(lower(optimize(std::move(model.graph)), *provider, setup_.threads, setup_.choices));
  } else {
    model_export_ = std::make_unique<ModelExport>(std::move(model));
  }
}

std::vector<Tensor> Inference::run(const std::vector<Tensor>& inputs) {
  if (executor_ != nullptr) {
    executor_->set_inputs(inputs);
    executor_->run();
    return executor_->outputs();
  }
  if (framework_.session != nullptr) {
    framework_.run(inputs);
  } else {
    const protocol::Load request{.precision = std::string(precision_name(setup_.precision)),
                                 .threads = setup_.threads,
                                 .device = setup_.choices.device};
    framework_ = model_export_->start({setup_.engine, machine().cpus, time_limit_, request}, inputs);
  }
  return framework_.session->outputs;
}

ModelFile dumped_file(const Model& model) {
  Model dumped = model;
  dumped.has_other_outputs = true;
  return ModelFile(dumped);
}

DumpedRuns run_and_dump(const Setup& setup, const Model& model, const std::string& model_name,
                        const std::vector<Tensor>& inputs, Index runs, const DumpRequest& request) {
  Model prepared = setup.prepared(model, inputs);
  prepared.has_other_outputs = true;
  DumpSelection selection = select_for_dump(model.graph, prepared.graph, request);
  Inference inference(setup, std::move(prepared));

  Manifest& manifest = selection.manifest;
  manifest.model_name = model_name;
  manifest.model_id = model_id(remove_dead_layers(model.graph));
  manifest.setup = {
      setup.engine->name, std::string(precision_name(setup.precision)), setup.threads, setup.choices.algorithm, 0,
      request.fused};
  manifest.statistics = request.statistics;
  if (const Plan* plan = inference.plan()) note_kernels(*plan, manifest);

  DumpedRuns done{.landmarks = selection.landmarks};
  std::optional<DumpFolder> folder;
  for (Index run = 0; run < runs; ++run) {
    done.outputs = inference.run(inputs);
    if (!request.wants(run) || selection.outputs.empty()) continue;
    if (!folder) done.folder = folder.emplace(request.folder, selection).path();
    folder->add_run(run, done.outputs);
  }
  if (!folder && !selection.outputs.empty()) warn("nothing is dumped: dump_step names none of the runs; see --runs");
  done.outputs.resize(model.graph.outputs.size());
  return done;
}

}  // namespace ridge
