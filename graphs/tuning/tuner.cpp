#include "graphs/tuning/tuner.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "graphs/tuning/race.h"
#include "kernels/providers/registry.h"
#include "kernels/runtime/runtime.h"
#include "support/cli/console.h"
#include "support/clock.h"
#include "support/system/machine.h"

namespace ridge {
namespace {

struct Task {
  Problem problem;
  std::vector<KernelCandidate> candidates;  // the baseline (the heuristic's choice) first
  TunedLayer layer;

  double cost() const { return candidates[0].variant.cost * static_cast<double>(layer.count); }
};

// A library with threads of its own would spin beside Ridge's, so it competes only where there is one thread.
std::vector<const Provider*> competing_providers(const TuningJob& job) {
  std::vector competitors = {job.provider};
  for (const Provider& other : providers()) {
    const bool on_host = !job.provider->has_device() && !other.has_device();
    const bool shares_threads = job.threads == 1 || other.make_thread_pool == nullptr;
    if (&other != job.provider && other.available() && other.races && on_host && shares_threads) {
      competitors.push_back(&other);
    }
  }
  return competitors;
}

std::vector<KernelCandidate> list_candidates(const std::vector<const Provider*>& competitors, const Problem& problem,
                                             const Runtime& runtime) {
  std::vector<KernelCandidate> candidates;
  for (const Provider* provider : competitors) {
    for (const Variant& variant : provider->variants(problem, runtime)) candidates.push_back({provider, variant});
  }
  return candidates;
}

std::vector<Task> list_tasks(const Graph& graph, const TuningJob& job, const Runtime& runtime) {
  std::vector<Task> tasks;
  std::map<RecordKey, std::size_t> places;
  for (const Node& node : graph.nodes) {
    const Problem problem = graph.problem(node);
    if (!is_tunable(problem)) continue;
    const auto [place, is_new] = places.try_emplace(RecordKey::of(problem, runtime), tasks.size());
    if (is_new) {
      const bool channels_first = problem.inputs[0].size() != 4 || std::holds_alternative<Gemm>(problem.op) ||
                                  std::ranges::count(graph.inputs, node.inputs[0], &Port::value) > 0;
      tasks.push_back(
          {problem,
           list_candidates(competing_providers(job), problem, runtime),
           {.key = place->first, .arriving = channels_first ? Layout::channels_first : Layout::channels_last}});
      tasks.back().layer.candidates = std::ssize(tasks.back().candidates);
    }
    ++tasks[place->second].layer.count;
  }
  std::ranges::stable_sort(tasks, std::greater(), &Task::cost);
  return tasks;
}

// Races the baseline against the candidates that the cost model finds most promising. A third of all candidates take
// part, or two if that is more.
Record race_candidates(Race race, const std::vector<KernelCandidate>& candidates, bool exhaustive,
                       const CacheState& cache_state, CostModel& model) {
  const KernelCandidate& baseline = candidates[0];
  const auto optimistic_ratio = [&](const KernelCandidate& candidate) {
    return model.optimistic_ratio(race.problem(), candidate, baseline);
  };
  std::vector<KernelCandidate> others(candidates.begin() + 1, candidates.end());
  std::ranges::stable_sort(others, {}, optimistic_ratio);
  const std::size_t max_entrants = std::max<std::size_t>(candidates.size() / 3, 2);

  std::vector<KernelCandidate> entered;
  const bool baseline_runs = race.enter(baseline);
  if (baseline_runs) entered.push_back(baseline);
  for (const KernelCandidate& candidate : others) {
    if (!exhaustive && baseline_runs && (entered.size() == max_entrants || optimistic_ratio(candidate) >= 1)) break;
    if (race.enter(candidate)) entered.push_back(candidate);
  }
  Record record = race.run(cache_state);
  for (std::size_t i = 1; i < entered.size() && baseline_runs; ++i) {
    model.learn(race.problem(), entered[i], baseline, record.timings[i].seconds / record.timings[0].seconds);
  }
  return record;
}

}  // namespace

std::vector<TunedLayer> tune(const Graph& graph, const TuningJob& job) {
  const Stopwatch stopwatch;
  Runtime runtime(*job.provider, job.threads, job.choices);
  const CacheState cache_state(graph.weight_count() * kFloatBytes);
  const std::vector<Task> tasks = list_tasks(graph, job, runtime);
  CostModel model;
  std::vector<TunedLayer> layers;
  for (const Task& task : tasks) {
    TunedLayer& layer = layers.emplace_back(task.layer);
    if (job.known.contains(layer.key)) {
      layer.state = TunedLayer::known;
      layer.record = job.known.at(layer.key);
    } else if (stopwatch.seconds() < job.budget_seconds) {
      show_progress(fmt::format("tuning {} of {}: {}", layers.size(), tasks.size(), layer.key.problem));
      layer.state = TunedLayer::timed;
      const KernelCase work = seeded_case(task.problem, true);
      const Tensor expected = reference_output(work, machine().usable_cpus());
      layer.record = race_candidates({work, expected, layer.arriving, runtime}, task.candidates, job.exhaustive,
                                     cache_state, model);
      if (job.on_timed) job.on_timed(layer.key, layer.record);
    }
  }
  clear_progress();
  return layers;
}

std::string tune_kernel(const KernelTuningJob& job, const KernelCase& work, const Tensor& expected) {
  Runtime runtime(*job.provider, job.threads, job.choices);
  const std::vector<KernelCandidate> candidates = list_candidates({job.provider}, work.problem, runtime);
  const CacheState cache_state(job.cold ? std::numeric_limits<Index>::max() : 0);
  CostModel model;
  const Record record = race_candidates({work, expected, job.arriving, runtime}, candidates, false, cache_state, model);
  return record.timings.empty() ? "" : std::ranges::min(record.timings, {}, &Timing::seconds).variant;
}

}  // namespace ridge
