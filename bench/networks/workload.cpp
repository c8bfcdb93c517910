#include "bench/networks/workload.h"

#include <algorithm>

#include "graphs/precision/calibration.h"
#include "graphs/precision/quantizer.h"
#include "models/data/seeded_inputs.h"
#include "models/language/decoder_graph.h"
#include "models/language/weight_types.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/system/memory.h"

namespace ridge {

Workload::Workload(protocol::Load request, std::shared_ptr<const UserInputs> inputs)
    : request_(std::move(request)), user_inputs_(std::move(inputs)), batch_(request_.batch) {
  const Model model = with_logits(load_requested(request_)).model;
  notes_ = model.notes;
  file_ = ModelFile(model);
  is_trained_ = model.trained;
  language_ = model.language;
  if (language_ != nullptr && (user_inputs_ != nullptr || !request_.tensors.empty() || !request_.named_shapes.empty() ||
                               request_.dims.contains(kTokensDim) || request_.dims.contains(kContextDim))) {
    fail<UnsuitableInput>(
        "'{}' is a language model, which is timed on seeded tokens; --prompt, --generate and --depth say how many",
        request_.model);
  }
  if (model.graph.inputs.empty())
    fail("'{}' has no input, only constants, so there is nothing to time", request_.model);
  size_text_ = ridge::size_text(model.graph);
  if (language_ == nullptr) dims_ = model.symbolic_dims;
  if (!request_.dims.empty() || !request_.named_shapes.empty() || !request_.shapes_in_order.empty()) {
    batch_ = model.batch.value_or(model.graph.batch());
  }
  if (user_inputs_ != nullptr) user_inputs_->check(model.graph);
}

const Workload::Expectation& Workload::expectation() {
  if (expectation_ == nullptr) {
    const auto [model, softmaxes] = with_logits(load_requested(request_));
    const Graph& graph = model.graph;
    std::vector<Tensor> inputs =
        user_inputs_ != nullptr ? user_inputs_->tensors(graph, request_) : seeded_inputs(graph);
    std::vector<Tensor> in_f32 =
        reference_outputs(graph, Precision::f32, {}, {}, user_inputs_ != nullptr ? &inputs : nullptr);
    const Index macs = graph.macs() * graph.batch() / model.batch.value_or(graph.batch());
    expectation_ = std::make_unique<Expectation>(
        Expectation{std::move(inputs), std::move(in_f32), softmaxes, macs, graph.weight_count()});
  }
  return *expectation_;
}

Ranges Workload::ranges(Precision precision) {
  if (precision != Precision::int8 || file_.has_scales || language_ != nullptr) return {};
  if (!ranges_) {
    Graph graph = with_logits(load_requested(request_)).model.graph;
    ranges_ = ranges_on(graph, expectation().inputs);
    has_nothing_to_quantize_ = quantizable_layers(fold_for_quantizing(std::move(graph))).empty();
    release_free_memory();
  }
  return *ranges_;
}

const std::vector<Tensor>& Workload::outputs(const Engine& engine, Precision precision) {
  return outputs({precision, engine.integer_rules(precision)});
}

const std::vector<Tensor>& Workload::file_outputs(Precision precision) {
  return outputs({file_.reproducible_precision(precision), {}});
}

const std::vector<Tensor>& Workload::outputs(const Arithmetic& arithmetic) {
  const auto& [precision, rules] = arithmetic;
  if (precision == Precision::f32) return expectation().outputs;
  if (!outputs_.contains(arithmetic)) {
    const Graph graph = with_logits(load_requested(request_)).model.graph;
    const std::vector<Tensor>* given = user_inputs_ != nullptr ? &expectation().inputs : nullptr;
    outputs_.emplace(arithmetic, reference_outputs(graph, precision, ranges(precision), rules, given));
  }
  return outputs_[arithmetic];
}

AccuracyCheck Workload::check(const std::vector<Tensor>& actual, const std::vector<Tensor>& references,
                              Precision precision) {
  const Expectation& expected = expectation();
  AccuracyCheck found = check_outputs(with_logits(load_requested(request_)), expected.inputs, actual, references,
                                      precision, expected.outputs);
  release_free_memory();
  return found;
}

const ExpectedLogits& Workload::logits(Precision precision) {
  if (!logits_.contains(precision)) {
    const Subtask checking("running reference");
    logits_[precision] = reference_logits(with_weights_in(*language_, precision));
  }
  return logits_[precision];
}

ModelExport& Workload::model_export(const Engine& engine, Precision precision) {
  static std::shared_ptr<ModelExport> latest;
  const bool logits = engine.gives_logits(file_, precision);
  std::weak_ptr<ModelExport>& own = model_exports_[{{precision, engine.integer_rules(precision)}, logits}];
  if (own.expired()) {
    latest = nullptr;
    Model model = load_requested(request_);
    if (logits) model = with_logits(std::move(model)).model;
    own = latest = std::make_shared<ModelExport>(engine.prepared(std::move(model), precision, ranges(precision)));
  }
  return *latest;
}

}  // namespace ridge
