#include "graphs/precision/calibration.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graphs/execution/lowering.h"
#include "graphs/passes/optimize.h"
#include "graphs/precision/precision.h"
#include "kernels/core/integer.h"
#include "kernels/providers/registry.h"
#include "support/cli/console.h"
#include "support/error.h"

namespace ridge {
namespace {

constexpr Index kBins = 2048;

// The counts of a tensor's values by magnitude, for each sign. Zeros are stored exactly, so they are only in `total`.
struct Histogram {
  void add(std::span<const float> values) {
    total += static_cast<double>(values.size());
    for (const float value : values) {
      if (value != 0)
        ++(value < 0 ? negative : positive)[std::min(static_cast<Index>(std::abs(value) / bin), kBins - 1)];
    }
  }

  double bin;
  double total = 0;
  std::vector<double> negative = std::vector<double>(kBins);
  std::vector<double> positive = std::vector<double>(kBins);
};

Index bins_by_percentile(const std::vector<double>& counts, double total) {
  constexpr double kLeftOut = 5e-5;
  Index bins = kBins;
  for (double room = total * kLeftOut; bins > 1 && counts[bins - 1] <= room; --bins) room -= counts[bins - 1];
  return bins;
}

// The KL divergence of clipping after `bins` bins. The true histogram counts clipped values in its last bin. The
// quantised one spreads the count of each level evenly over that level's non-empty bins.
double clipping_divergence(const std::vector<double>& counts, Index bins, Index levels) {
  constexpr double kMinBinCount = 1e-4;
  const double kept = std::reduce(counts.begin(), counts.begin() + bins);
  const double clipped = std::reduce(counts.begin() + bins, counts.end());
  if (kept == 0) return HUGE_VAL;
  double divergence = 0;
  for (Index level = 0; level < levels; ++level) {
    const Range own = Range{0, bins}.piece(level, levels);
    const auto held = std::span(counts).subspan(own.begin, own.size());
    const auto used = static_cast<double>(own.size() - std::ranges::count(held, 0));
    const double spread = std::reduce(held.begin(), held.end()) / std::max(used, 1.0);
    for (Index bin = own.begin; bin < own.end; ++bin) {
      const double share = (counts[bin] + (bin + 1 == bins ? clipped : 0)) / (kept + clipped);
      if (share > 0) divergence += share * std::log(share * kept / std::max(spread, kMinBinCount));
    }
  }
  return divergence;
}

Index bins_by_divergence(const Histogram& histogram, bool both_signs) {
  constexpr Index kStep = 8;
  const Index levels = both_signs ? 128 : 256;
  std::vector<double> counts(kBins);
  std::ranges::transform(histogram.negative, histogram.positive, counts.begin(), std::plus());
  std::pair best(HUGE_VAL, kBins);
  // With a bin for each level nothing would be rounded, and any clipping would look free.
  for (Index bins = kBins; bins >= 2 * levels; bins -= kStep) {
    if (const double divergence = clipping_divergence(counts, bins, levels); divergence < best.first)
      best = {divergence, bins};
  }
  return best.second;
}

std::array<float, 2> clipped_range(std::array<float, 2> range, const Histogram& histogram, Calibration method) {
  const Index both = method == Calibration::kl ? bins_by_divergence(histogram, range[0] < 0 && range[1] > 0) : 0;
  const auto reach = [&](const std::vector<double>& counts) {
    return static_cast<float>(histogram.bin *
                              static_cast<double>(both > 0 ? both : bins_by_percentile(counts, histogram.total)));
  };
  return {std::max(range[0], -reach(histogram.negative)), std::min(range[1], reach(histogram.positive))};
}

std::vector<bool> find_upstream_of_weighted_layers(const Graph& graph) {
  std::vector<bool> feeds(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!has_weights(node->op) && std::ranges::none_of(node->outputs, [&](ValueId output) { return feeds[output]; }))
      continue;
    for (const ValueId input : node->inputs) feeds[input] = true;
  }
  return feeds;
}

// Padding before a max pooling, or a mask, may insert extreme values that are never meant to be selected. Where those
// would set a tensor's range, the tensor takes the range of its readers' outputs instead. Returns which tensors did.
std::vector<bool> drop_unselected_extremes(const Graph& graph, const std::vector<bool>& quantized, Ranges& ranges) {
  constexpr float kMaxRangeRatio = 4;
  std::vector<int> other_readers = graph.reader_counts();
  Ranges selected(ranges.size());
  std::vector<bool> dropped(ranges.size());
  const auto settle = [&](ValueId value) {
    dropped[value] = quantized[value] && other_readers[value] == 0 &&
                     ranges[value][1] - ranges[value][0] > kMaxRangeRatio * (selected[value][1] - selected[value][0]);
    if (dropped[value]) ranges[value] = selected[value];
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    std::ranges::for_each(node->outputs, settle);
    if (!quantized[node->output()] || !selects_values(*node)) continue;
    for (const ValueId input : node->value_inputs()) {
      --other_readers[input];
      selected[input] = range_union(selected[input], ranges[node->output()]);
    }
  }
  for (const Port& input : graph.inputs) settle(input.value);
  return dropped;
}

bool needs_calibration(const Graph& graph) { return !has_8bit_tensors(graph) && !has_dynamic_layers(graph); }

}  // namespace

Executor executor_for_values(Graph graph, const std::vector<ValueId>& values, Index threads) {
  graph.outputs.clear();
  for (const ValueId value : values) graph.outputs.push_back({graph.values[value].name, value});
  return Executor(lower(optimize(std::move(graph)), find_provider("simd"), threads));
}

Ranges calibrate(const Graph& graph, const Samples& samples, Calibration method, Index threads) {
  const std::vector<bool> quantized = tensors_to_quantize(graph);
  std::vector<ValueId> observed;
  for (ValueId value = 0; value < quantized.size(); ++value) {
    if (quantized[value]) observed.push_back(value);
  }
  Executor executor = executor_for_values(graph, observed, threads);
  const auto for_tensors = [&](const std::function<void(ValueId, std::span<const float>)>& see) {
    const Subtask calibrating("calibrating");
    const Pace pace(samples.count);
    for (Index sample = 0; sample < samples.count; ++sample) {
      calibrating.show("calibrating on sample " + pace.text(sample));
      executor.set_inputs(samples.inputs(sample));
      executor.run();
      const std::vector<Tensor> tensors = executor.outputs();
      for (std::size_t i = 0; i < observed.size(); ++i) see(observed[i], tensors[i].values);
    }
  };
  Ranges ranges(graph.values.size());
  for_tensors([&](ValueId value, std::span<const float> values) {
    const auto [low, high] = std::ranges::minmax(values);
    const bool has_nan = std::ranges::any_of(values, [](float x) { return std::isnan(x); });
    ranges[value] = range_union(ranges[value], {has_nan ? -HUGE_VALF : low, has_nan ? HUGE_VALF : high});
  });
  const std::vector<bool> dropped = drop_unselected_extremes(graph, quantized, ranges);
  for (const ValueId value : observed) {
    if (!std::isfinite(ranges[value][0]) || !std::isfinite(ranges[value][1])) {
      fail("'{}' has values that are not finite, so it cannot be calibrated", graph.values[value].name);
    }
  }
  if (method == Calibration::minmax) return ranges;

  const std::vector<bool> feeds = find_upstream_of_weighted_layers(graph);
  std::map<ValueId, Histogram> histograms;
  for_tensors([&](ValueId value, std::span<const float> values) {
    const double reach = std::max(-ranges[value][0], ranges[value][1]);
    if (feeds[value] && !dropped[value] && reach > 0)
      histograms.try_emplace(value, Histogram{reach / kBins}).first->second.add(values);
  });
  for (const auto& [value, histogram] : histograms) ranges[value] = clipped_range(ranges[value], histogram, method);
  return ranges;
}

Ranges ranges_on(const Graph& graph, const Samples& samples) {
  return needs_calibration(graph) ? calibrate(fold_for_quantizing(graph), samples, Calibration::minmax, 1) : Ranges();
}

Ranges ranges_on(const Graph& graph, const std::vector<Tensor>& inputs) {
  return ranges_on(graph, Samples{1, [&](Index) { return inputs; }});
}

Graph in_precision(Graph graph, Precision precision, const Ranges& ranges, IntegerRules rules) {
  if (graph.context_length() > 0) fail<Unsupported>("a language model gets its precision from in_language_precision");
  if (is_in_blocks(precision))
    fail<Unsupported>("only a language model has its weights in {}", precision_name(precision));
  if (precision == Precision::f32) return with_plain_layers(std::move(graph));
  if (is_16_bit(precision)) return stored_in(with_plain_layers(std::move(graph)), storage_type(precision));
  if (needs_calibration(graph)) {
    if (ranges.empty()) fail("the model has no scales for int8; 'ridge quantize' finds them");
    return quantize_graph(fold_for_quantizing(std::move(graph)), ranges, {rules});
  }
  graph = in_int8(std::move(graph));
  for (Node& node : graph.nodes) {
    // An engine that lacks zero points for weights has no dynamic layers either, and so leaves those to another.
    const bool is_limited = is_dynamic_layer(node)
                                ? rules.weight_bits < 8
                                : (rules.weight_bits < 8 || rules.symmetric_weights) && is_int8_layer(graph, node);
    if (!is_limited) continue;
    const float input_scale = graph.values[node.inputs[0]].encoding().scale;
    graph.set_parameters(node, with_weights_within(graph.parameters(node), input_scale, rules.weight_bits));
  }
  return graph;
}

}  // namespace ridge
