#include "bench/workload.h"

#include <algorithm>

#include "graphs/precision/calibration.h"
#include "support/error.h"

namespace ridge {

Workload::Workload(protocol::Load request) : request_(std::move(request)) {
  const Model model = with_logits(load_requested(request_)).model;
  notes_ = model.notes;
  if (model.graph.inputs.empty())
    fail("'{}' has no input, only constants, so there is nothing to time", request_.model);
  size_text_ = ridge::size_text(model.graph);
}

const Workload::Expectation& Workload::expectation() {
  if (expectation_ == nullptr) {
    const auto [model, softmaxes] = with_logits(load_requested(request_));
    const Graph& graph = model.graph;
    expectation_ = std::make_unique<Expectation>(Expectation{seeded_inputs(graph), reference_outputs(graph), softmaxes,
                                                             graph.macs(), graph.weight_count(), model.trained});
  }
  return *expectation_;
}

Ranges Workload::ranges(Precision precision) {
  if (precision != Precision::int8) return {};
  if (!ranges_) {
    ranges_ = ranges_on(with_logits(load_requested(request_)).model.graph, expectation().inputs);
    release_free_memory();
  }
  return *ranges_;
}

const std::vector<Tensor>& Workload::outputs(const Engine& engine, Precision precision) {
  if (precision == Precision::f32) return expectation().outputs;
  const Arithmetic key(precision, engine.integer_rules(precision));
  if (!outputs_.contains(key)) {
    const Graph graph = with_logits(load_requested(request_)).model.graph;
    outputs_.emplace(key, reference_outputs(graph, precision, ranges(precision), key.second));
  }
  return outputs_[key];
}

Handover& Workload::handover(const Engine& engine, Precision precision) {
  static std::shared_ptr<Handover> latest;
  std::weak_ptr<Handover>& own = handovers_[{precision, engine.integer_rules(precision)}];
  if (own.expired()) {
    latest = nullptr;
    Model model = load_requested(request_);
    if (engine.gives_logits(precision)) model = with_logits(std::move(model)).model;
    own = latest = std::make_shared<Handover>(engine.prepared(std::move(model), precision, ranges(precision)));
  }
  return *latest;
}

}  // namespace ridge
