#include "bench/programs/loaded_network.h"

#include <algorithm>
#include <utility>

#include "bench/validation/language_check.h"
#include "graphs/execution/step.h"

namespace ridge {

LoadedNetwork::LoadedNetwork(Plan plan, const Passage& passage) : executor_(std::move(plan)), passage_(passage) {}

void LoadedNetwork::set_inputs(const std::vector<Tensor>& inputs) {
  if (passage_.tokens == 0) return executor_.set_inputs(inputs);
  checked_logits_ = decode_checked_tokens(executor_, inputs.at(1), inputs.at(2));
  tokens_ = inputs[0].integers;
  decoder_.emplace(executor_).feed(std::span(tokens_).first(passage_.depth), 0);
}

std::vector<Tensor> LoadedNetwork::outputs() const {
  return decoder_ ? std::vector{checked_logits_} : executor_.outputs();
}

void LoadedNetwork::feed_passage(const std::function<void(Range)>& run_plan) {
  for (Index first = passage_.depth; first < passage_.end(); first += passage_.step()) {
    decoder_.value().feed(std::span(tokens_).subspan(first, passage_.step()), first, run_plan);
  }
}

void LoadedNetwork::run() {
  decoder_ ? feed_passage([this](Range /*positions*/) { executor_.run(); }) : executor_.run();
}

std::vector<double> LoadedNetwork::run_timing_steps() {
  if (!decoder_) return executor_.run_timing_steps();
  std::vector<double> seconds(plan().steps.size());
  feed_passage([&](Range /*positions*/) {
    std::ranges::transform(seconds, executor_.run_timing_steps(), seconds.begin(), std::plus());
  });
  return seconds;
}

Work LoadedNetwork::work_of(const Step& step) const {
  if (!decoder_) return executed_work(step.problem, step.kernel->traits());
  const Index most = std::min(passage_.step(), element_count(executor_.input_shape(0)));
  Work all{};
  for (Index first = passage_.depth; first < passage_.end(); first += most) {
    const Work own =
        executed_work(step.problem, step.kernel->traits(), {first, std::min(first + most, passage_.end())});
    all = {all.operations + own.operations, all.tensor_bytes + own.tensor_bytes, all.weight_bytes + own.weight_bytes};
  }
  return all;
}

}  // namespace ridge
