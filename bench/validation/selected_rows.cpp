#include "bench/validation/selected_rows.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "bench/validation/near_ties.h"
#include "bench/validation/output_error.h"
#include "graphs/execution/executor.h"
#include "graphs/passes/passes.h"
#include "kernels/providers/registry.h"
#include "support/error.h"
#include "support/system/machine.h"

namespace ridge {
namespace {

// For each value, whether it is one of `sources` or depends on one.
std::vector<bool> find_dependants(const Graph& graph, const std::vector<ValueId>& sources) {
  std::vector<bool> depends(graph.values.size());
  for (const ValueId source : sources) depends[source] = true;
  for (const Node& node : graph.nodes) {
    if (std::ranges::none_of(node.inputs, [&](ValueId input) -> bool { return depends[input]; })) continue;
    for (const ValueId output : node.outputs) depends[output] = true;
  }
  return depends;
}

// The stride of the axis of ranks in an output, if that has axes for the lines of a TopK and then one for its ranks.
std::optional<Index> stride_of_ranks(const Shape& shape, Index lines, Index ranks) {
  auto axis = shape.begin();
  Index leading = 1;
  while (axis != shape.end() && leading < lines) leading *= *axis++;
  axis = std::find(axis, shape.end(), ranks);
  if (leading != lines || (ranks > 1 && axis == shape.end())) return std::nullopt;
  return ranks == 1 ? 1 : element_count({axis + 1, shape.end()});
}

// How far apart two scores may be and still change places by rounding. `sorted` has the best first.
double slack_of_scores(const std::vector<std::pair<float, Index>>& sorted, Index count, bool are_probabilities,
                       Precision precision) {
  double scale = 0;  // not the worst score's, which may be that of a mask
  for (const Index rank : {Index{0}, count - 1, std::ssize(sorted) / 2}) {
    if (std::isfinite(sorted[rank].first)) scale = std::max<double>(scale, std::abs(sorted[rank].first));
  }
  // A small probability has the relative error that is the absolute error of its logit.
  if (are_probabilities) scale = std::max(scale > 0 ? scale * (1 - std::log(scale)) : 0, kLeastApproximatedScale);
  return 2 * error_limit(precision) * scale;
}

// The positions that a right engine may pick on each line of a TopK, from the best down.
class Contenders {
 public:
  Contenders(const TopK& top, Tensor scores, Precision precision)
      : top_(top), scores_(std::move(scores)), stride_(dense_strides(scores_.shape)[top.axis]) {
    const Index length = scores_.shape[top.axis];
    const bool are_probabilities = std::ranges::all_of(scores_.values, [](float x) { return x >= 0 && x <= 1; });
    std::vector<std::pair<float, Index>> sorted(length);
    for (Index line = 0; line < std::ssize(scores_.values) / length; ++line) {
      for (Index i = 0; i < length; ++i) {
        const float score = scores_.values[position(line, i, length)];
        sorted[i] = {(top.largest ? -1.0F : 1.0F) * (std::isnan(score) ? HUGE_VALF : score), i};
      }
      std::ranges::sort(sorted);
      slacks.push_back(slack_of_scores(sorted, top.count, are_probabilities, precision));
      Shape& own = lines_.emplace_back();
      for (const auto& [key, index] : sorted) {
        if (key <= sorted[top.count - 1].first + slacks.back()) own.push_back(index);
      }
      most = std::max(most, std::ssize(own));
    }
  }

  // The TopK's two outputs, if it picked from this rank on. Winners fill the places for which a line has no contender.
  std::pair<Tensor, Tensor> picks_from(Index first) const {
    Tensor values{scores_.shape};
    values.shape[top_.axis] = top_.count;
    values.values.resize(element_count(values.shape));
    Shape indices(values.values.size());
    for (Index line = 0; line < std::ssize(lines_); ++line) {
      for (Index rank = 0; rank < top_.count; ++rank) {
        const Index place = position(line, rank, top_.count);
        indices[place] = lines_[line][first + rank < std::ssize(lines_[line]) ? first + rank : rank];
        values.values[place] = scores_.values[position(line, indices[place], scores_.shape[top_.axis])];
      }
    }
    return {values, Tensor::of_integers(values.shape, DataType::i64, indices)};
  }

  std::vector<double> slacks;  // for each line
  Index most = 0;              // on any line

 private:
  Index position(Index line, Index i, Index length) const {
    return (line / stride_ * length + i) * stride_ + line % stride_;
  }

  TopK top_;
  Tensor scores_;
  Index stride_;
  std::vector<Shape> lines_;
};

void make_constant(Value& value, Tensor tensor) {
  value.type = logical_type(value.type);
  value.constant = Constant(std::move(tensor));
}

}  // namespace

SelectedRows::SelectedRows(const Graph& graph, const std::vector<Tensor>& expected,
                           const std::vector<OutputParts>& parts, Precision precision)
    : expected_(expected), parts_(parts), precision_(precision), discrete_(find_discrete_values(graph)) {
  // An ArgMax after a wider TopK, as for each box's class, leaves the rows where they are.
  const Node* last = nullptr;
  for (const Node& node : graph.nodes) {
    if (!is_choice(node) || (std::get<TopK>(node.op).count == 1 && ranks_ > 1)) continue;
    last = &node;
    ranks_ = std::get<TopK>(node.op).count;
  }
  if (last == nullptr || expected.size() != graph.outputs.size()) return;
  scores_ = last->output();
  if (ranks_ > 1 && dense_strides(graph.shape(scores_))[std::get<TopK>(last->op).axis] > 1) return;
  const std::vector<bool> follows = find_dependants(graph, last->outputs);
  const std::vector<bool> follows_indices = find_dependants(graph, {last->outputs[1]});
  bool selects_reals = false;
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    const ValueId output = graph.outputs[i].value;
    if (!follows[output] || !stride_of_ranks(graph.shape(output), element_count(graph.shape(scores_)) / ranks_, ranks_))
      continue;
    outputs_.insert(i);
    selects_reals = selects_reals || (follows_indices[output] && !discrete_[output]);
  }
  if (!selects_reals) outputs_.clear();
}

bool SelectedRows::is_choice(const Node& node) const {
  return std::holds_alternative<TopK>(node.op) && !discrete_[node.inputs[0]];
}

void SelectedRows::list_candidates(const Graph& graph, const std::vector<Tensor>& inputs) {
  Graph rest{graph.values, graph.nodes, graph.inputs};
  rows_.resize(element_count(graph.shape(scores_)));
  scales_.resize(expected_.size());
  const Index lines = std::ssize(rows_) / ranks_;
  for (const std::size_t output : outputs_) {
    const Tensor& tensor = expected_[output];
    const Index stride = stride_of_ranks(tensor.shape, lines, ranks_).value();
    const Index line_size = std::ssize(tensor.values) / lines;
    for (Index i = 0; i < std::ssize(tensor.values); ++i)
      rows_[i / line_size * ranks_ + i / stride % ranks_].push_back({output, i});
    scales_[output] = error_scales({tensor, precision_, &parts_[output]});
  }
  // The scores stand in for the outputs that are not wanted, so that the others keep their numbers.
  rest.outputs.resize(expected_.size() + 1, {"scores", scores_});
  for (const std::size_t output : outputs_) rest.outputs[output] = graph.outputs[output];
  try {
    rest = evaluated_up_to_choices(remove_dead_layers(std::move(rest)), inputs, machine().usable_cpus());
    // These keep the search to seconds. An engine that picks from beyond it fails.
    constexpr Index kMostRuns = 4096;
    constexpr Index kMostMacs = Index{1} << 32;
    constexpr Index kMostElements = Index{1} << 24;
    constexpr Index kMostComparisons = Index{1} << 29;
    Index elements = 0;
    for (const Port& output : rest.outputs) elements += element_count(rest.shape(output.value));
    most_runs_ = std::min({kMostRuns, kMostMacs / (rest.macs() + 1), kMostElements / elements,
                           kMostComparisons / std::ssize(rows_) / ranks_});
    run_each_choice(std::move(rest));
  } catch (const InputError&) {
    // A runner-up has moved a computed index out of its range.
  }
}

// What is left starts with a choice, or is empty, and reads only constants.
Graph SelectedRows::evaluated_up_to_choices(Graph graph, const std::vector<Tensor>& inputs, Index threads) const {
  Graph ready{graph.values, {}, std::exchange(graph.inputs, {})};
  std::vector<bool> waits(graph.values.size());
  for (Node& node : std::exchange(graph.nodes, {})) {
    const bool later =
        is_choice(node) || std::ranges::any_of(node.inputs, [&](ValueId input) -> bool { return waits[input]; });
    for (const ValueId output : node.outputs) waits[output] = later;
    (later ? graph : ready).nodes.push_back(std::move(node));
  }
  const std::vector<int> readers = graph.reader_counts();
  for (ValueId id = 0; id < readers.size(); ++id) {
    if (readers[id] > 0 && !waits[id] && !graph.values[id].constant)
      ready.outputs.push_back({graph.values[id].name, id});
  }
  const std::vector<Port> known = ready.outputs;
  if (known.empty()) return graph;
  std::vector<Tensor> tensors = evaluate(std::move(ready), find_provider("reference"), threads, inputs);
  for (std::size_t i = 0; i < known.size(); ++i) make_constant(graph.values[known[i].value], std::move(tensors[i]));
  return graph;
}

void SelectedRows::run_each_choice(Graph rest) {
  if (rest.nodes.empty()) {
    std::vector<Tensor>& outputs = runs_.emplace_back();
    for (const Port& output : rest.outputs) outputs.push_back(rest.values[output.value].constant.value().tensor());
    return;
  }
  const Node choice = rest.nodes.front();
  rest.nodes.erase(rest.nodes.begin());
  const TopK& top = std::get<TopK>(choice.op);
  const Contenders contenders(top, rest.values[choice.inputs[0]].constant.value().tensor(), precision_);
  if (choice.output() == scores_ && slacks_.empty()) slacks_ = contenders.slacks;
  for (Index first = 0; first < contenders.most && (runs_.empty() || std::ssize(runs_) < most_runs_);
       first += top.count) {
    auto [values, indices] = contenders.picks_from(first);
    make_constant(rest.values[choice.outputs[0]], std::move(values));
    make_constant(rest.values[choice.outputs[1]], std::move(indices));
    run_each_choice(evaluated_up_to_choices(rest, {}, 1));
  }
}

float SelectedRows::value(const Candidate& candidate, std::size_t element) const {
  const auto& [output, position] = rows_[candidate.row][element];
  return runs_[candidate.run][output].values[position];
}

// `taken` has a flag for each rank of each run, on the row's line.
SelectedRows::Candidate SelectedRows::take_nearest(Index row, const std::vector<Tensor>& given,
                                                   std::vector<bool>& taken) const {
  const std::vector<Element>& elements = rows_[row];
  const Index first = row - row % ranks_;
  const float due = runs_[0].back().values[row];
  const double slack = slacks_[row / ranks_];
  double least = HUGE_VAL;
  const auto distance_to = [&](const Candidate& candidate) {
    double distance = 0;
    for (std::size_t i = 0; i < elements.size() && distance <= least && elements[i].output < given.size(); ++i) {
      const auto& [output, position] = elements[i];
      const double gap = std::abs(given[output].values[position] - value(candidate, i));
      if (gap > 0)
        distance = std::max(distance, is_integral(expected_[output].type) ? HUGE_VAL : gap / scales_[output][position]);
    }
    return distance;
  };
  std::vector<Candidate> nearest;
  for (std::size_t run = 0; run < runs_.size(); ++run) {
    const std::vector<float>& scores = runs_[run].back().values;
    for (Index other = first; other < first + ranks_; ++other) {
      if (std::abs(scores[other] - due) > slack || taken[run * ranks_ + other - first]) continue;
      const double distance = distance_to({run, other});
      if (distance < least) nearest.clear();
      least = std::min(least, distance);
      if (distance == least && distance < HUGE_VAL) nearest.push_back({run, other});
    }
  }
  if (nearest.empty()) return {0, row};
  // Several runs may have made the same row, so it is taken once from each.
  std::size_t next_run = 0;
  for (const Candidate& candidate : nearest) {
    bool is_same = candidate.run >= next_run;
    for (std::size_t i = 0; i < elements.size() && is_same; ++i) is_same = value(candidate, i) == value(nearest[0], i);
    if (!is_same) continue;
    taken[candidate.run * ranks_ + candidate.row - first] = true;
    next_run = candidate.run + 1;
  }
  return nearest[0];
}

std::vector<Tensor> SelectedRows::nearest_to(const std::vector<Tensor>& given) const {
  std::vector<Tensor> nearest = expected_;
  const auto fits = [&](std::size_t output) {
    return output >= given.size() || given[output].shape == expected_[output].shape;
  };
  if (runs_.empty() || !std::ranges::all_of(outputs_, fits)) return nearest;
  std::vector<bool> taken;
  for (Index row = 0; row < std::ssize(rows_); ++row) {
    if (row % ranks_ == 0) taken.assign(runs_.size() * ranks_, false);
    const Candidate chosen = take_nearest(row, given, taken);
    for (std::size_t i = 0; i < rows_[row].size(); ++i) {
      const auto& [output, position] = rows_[row][i];
      const Tensor& source = runs_[chosen.run][output];
      const Index from = rows_[chosen.row][i].position;
      nearest[output].values[position] = source.values[from];
      if (is_integral(source.type)) nearest[output].integers[position] = source.integers[from];
    }
  }
  return nearest;
}

std::vector<Tensor> SelectedRows::aligned_with(const std::vector<Tensor>& nearest, std::vector<Tensor> others) const {
  if (runs_.empty() || others.empty()) return others;
  const std::vector<Tensor> near_expected = nearest_to(expected_);
  const std::vector<Tensor> near_others = nearest_to(others);
  for (const std::size_t output : outputs_) {
    for (std::size_t i = 0; i < others[output].values.size(); ++i) {
      const float rounding = (others[output].values[i] - near_others[output].values[i]) -
                             (expected_[output].values[i] - near_expected[output].values[i]);
      others[output].values[i] = nearest[output].values[i] + rounding;
    }
  }
  return others;
}

}  // namespace ridge
