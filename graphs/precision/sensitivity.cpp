#include "graphs/precision/sensitivity.h"

#include <algorithm>
#include <cmath>

#include "support/cli/console.h"
#include "support/error.h"
#include "support/numeric/distance.h"

namespace ridge {
namespace {

std::vector<Tensor> run_on(Executor& executor, const Samples& samples, Index sample) {
  executor.set_inputs(samples.inputs(sample));
  executor.run();
  return executor.outputs();
}

class RunningCosine {
 public:
  // Returns the cosine so far, by the rules of Distance, but -1 for values that are not finite.
  double add(std::span<const float> actual, std::span<const float> expected) {
    for (std::size_t i = 0; i < actual.size(); ++i) {
      const double x = actual[i];
      const double y = expected[i];
      if (x == y && std::isinf(x)) continue;
      dot_product_ += x * y;
      actual_squares_ += x * x;
      expected_squares_ += y * y;
    }
    if (!std::isfinite(dot_product_)) return -1;
    if (dot_product_ == 0) return actual_squares_ + expected_squares_ == 0 ? 1 : 0;
    return dot_product_ / std::sqrt(actual_squares_ * expected_squares_);
  }

 private:
  double dot_product_ = 0;
  double actual_squares_ = 0;
  double expected_squares_ = 0;
};

}  // namespace

std::vector<QuantizationError> measure_quantization_errors(const Graph& f32_graph, const Graph& quantized,
                                                           const std::vector<ValueId>& values, const Samples& samples,
                                                           Index threads) {
  // One thread, since two thread pools would spin against each other.
  Executor f32_executor = executor_for_values(f32_graph, values, 1);
  Executor executor = executor_for_values(quantized, values, threads);
  std::vector<QuantizationError> losses(values.size());
  std::vector<RunningCosine> cosines(losses.size());
  const Pace pace(samples.count);
  for (Index sample = 0; sample < samples.count; ++sample) {
    show_progress("measuring the errors on sample " + pace.text(sample));
    const std::vector<Tensor> actual = run_on(executor, samples, sample);
    const std::vector<Tensor> wanted = run_on(f32_executor, samples, sample);
    for (std::size_t i = 0; i < losses.size(); ++i) {
      const Distance distance = distance_between(actual[i].values, wanted[i].values);
      const QuantizationError loss = std::isnan(distance.error) ? QuantizationError{HUGE_VAL, -1}
                                                                : QuantizationError{distance.error, distance.cosine};
      losses[i] = {std::max(losses[i].error, loss.error), std::min(losses[i].cosine, loss.cosine),
                   cosines[i].add(actual[i].values, wanted[i].values)};
    }
  }
  return losses;
}

QuantizerSettings keep_sensitive_layers(const Graph& f32_graph, const Ranges& ranges, QuantizerSettings settings,
                                        const std::vector<ValueId>& answers, const Samples& samples, double max_error,
                                        Index threads) {
  constexpr Index kRankingSamples = 8;
  std::vector<std::vector<Tensor>> f32_outputs;
  {
    Executor f32_executor = executor_for_values(f32_graph, answers, threads);
    for (Index sample = 0; sample < samples.count; ++sample)
      f32_outputs.push_back(run_on(f32_executor, samples, sample));
  }
  // The worst over the first `count` samples, or else the first that is past `limit`.
  const auto error_keeping = [&](std::span<const ValueId> kept, Index count, double limit) {
    settings.kept = {kept.begin(), kept.end()};
    Executor executor = executor_for_values(quantize_graph(f32_graph, ranges, settings), answers, threads);
    double worst = 0;
    for (Index sample = 0; sample < count && worst <= limit; ++sample) {
      const std::vector<Tensor> actual = run_on(executor, samples, sample);
      for (std::size_t i = 0; i < actual.size(); ++i) {
        const double error = distance_between(actual[i].values, f32_outputs[sample][i].values).error;
        worst = std::isnan(error) ? HUGE_VAL : std::max(worst, error);
      }
    }
    return worst;
  };
  const auto is_enough = [&](std::span<const ValueId> kept) {
    show_progress(fmt::format("trying {} layers in f32", kept.size()));
    return error_keeping(kept, samples.count, max_error) <= max_error;
  };
  if (is_enough({})) return settings;

  std::vector<ValueId> layers;
  std::map<ValueId, Index> macs;
  for (const Node* layer : quantizable_layers(f32_graph)) {
    macs[layers.emplace_back(layer->output())] = f32_graph.problem(*layer).macs();
  }
  std::map<ValueId, double> sensitivity;
  const Pace pace(std::ssize(layers));
  for (const ValueId layer : layers) {
    show_progress("measuring the sensitivity of layer " + pace.text(std::ssize(sensitivity)));
    std::vector<ValueId> others = layers;
    std::erase(others, layer);
    sensitivity[layer] = error_keeping(others, std::min(samples.count, kRankingSamples), HUGE_VAL);
  }
  std::ranges::stable_sort(layers, std::greater(), [&](ValueId layer) { return sensitivity[layer]; });

  // Keeping them all leaves no error.
  std::size_t enough = layers.size();
  for (std::size_t too_few = 0; too_few + 1 < enough;) {
    const std::size_t middle = (too_few + enough) / 2;
    (is_enough(std::span(layers).first(middle)) ? enough : too_few) = middle;
  }
  layers.resize(enough);

  std::ranges::stable_sort(layers, std::greater(), [&](ValueId layer) { return macs[layer]; });
  std::vector<ValueId> kept = layers;
  for (const ValueId layer : layers) {
    std::vector<ValueId> fewer = kept;
    std::erase(fewer, layer);
    if (is_enough(fewer)) kept = std::move(fewer);
  }
  settings.kept = {kept.begin(), kept.end()};
  return settings;
}

}  // namespace ridge
