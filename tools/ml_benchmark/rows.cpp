#include "tools/ml_benchmark/rows.h"

#include <algorithm>

#include "bench/harness/choices.h"
#include "bench/networks/model_variant.h"
#include "bench/networks/unread_model.h"
#include "graphs/passes/passes.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/system/machine.h"
#include "support/text.h"

namespace ridge::ml_benchmark {
namespace {

// Channels, height and width of the first image.
Shape image_of(const Graph& graph) {
  for (const Port& input : graph.inputs) {
    const Shape& shape = graph.shape(input.value);
    if (shape.size() == 4) return in_order(shape, input.channels_last ? Shape{3, 1, 2} : Shape{1, 2, 3});
  }
  fail("the model has no image input for --aux_data or shape_scale to size");
}

// For shape_scale, the model at its own size if it has one; otherwise at that of --aux_data.
Model load_largest(const Options& options, protocol::Load request) {
  if (options.bench_type == BenchType::shape_scale) {
    try {
      return load_requested(request);
    } catch (const InputError&) {
      if (options.image_size.empty()) throw;
    }
  }
  request.image_size = options.image_size;
  return load_requested(request);
}

// It is empty if Ridge's reader refuses the model, which a framework may still time.
Model read_for_sweep(const Options& options, const LocalModel& local, const protocol::Load& request) {
  try {
    Model model = local.naming_origin([&] { return load_largest(options, request); });
    model.graph = remove_dead_layers(std::move(model.graph));
    return model;
  } catch (const InputError&) {
    if (options.engine->framework == nullptr || options.bench_type == BenchType::shape_scale) throw;
    return {};
  }
}

std::vector<Shape> doubling_sizes(const Shape& first, const Shape& last) {
  std::vector<Shape> sizes;
  for (Shape size = first; size != last && size[0] <= last[0] && size[1] <= last[1];
       size = {2 * size[0], 2 * size[1]}) {
    sizes.push_back(size);
  }
  sizes.push_back(last);
  return sizes;
}

std::vector<Shape> choose_sizes(const Options& options, const Graph& largest) {
  if (options.channels && !largest.inputs.empty() && *options.channels != image_of(largest)[0]) {
    fail("--aux_data: the model's input has {} channels, not {}", image_of(largest)[0], *options.channels);
  }
  if (options.bench_type != BenchType::shape_scale) return {options.image_size};
  const Shape own = in_order(image_of(largest), {1, 2});
  const Shape first = options.image_size.empty() ? Shape{32, 32} : options.image_size;
  if (!options.image_size.empty() && (first[0] > own[0] || first[1] > own[1])) {
    warn(fmt::format("--aux_data is past the model's own size, {}, which alone is measured", shape_text(own)));
  }
  return doubling_sizes(first, own);
}

// A job for each count of cores and threads, without its workload.
std::vector<NetworkJob> choose_jobs(const Options& options) {
  const Machine& host = machine();
  const std::vector<int>& cpus = *std::array{&host.cpus, &host.little_cpus, &host.big_cpus}[options.powersave];
  const bool scales_threads = options.bench_type == BenchType::core_thread_scale;
  const bool scales_cores = scales_threads || options.bench_type == BenchType::core_scale;
  const Choices choices = ChoiceOptions().expand(*options.engine)[0];
  std::vector<NetworkJob> jobs;
  for (auto end = scales_cores ? cpus.begin() + 1 : cpus.end();; ++end) {
    for (Index threads = scales_threads ? 1 : options.threads; threads <= options.threads; ++threads) {
      jobs.push_back(
          {nullptr, options.engine, Precision::f32, threads, {cpus.begin(), end}, options.timeout_seconds, choices});
    }
    if (end == cpus.end()) return jobs;
  }
}

}  // namespace

Sweep make_sweep(const Options& options) {
  const LocalModel local = fetch_model(options.model);
  const protocol::Load request{
      .model = local.source, .weights = local.weights, .batch = 1, .format = options.model.format};
  Sweep sweep{.model = read_for_sweep(options, local, request)};
  for (const std::string& remark : sweep.model.notes) note(remark);

  const std::string label = safe_name(options.network, "-.");
  const std::vector<Shape> sizes = choose_sizes(options, sweep.model.graph);
  const std::vector<NetworkJob> jobs = choose_jobs(options);
  check_row_count({sizes.size(), options.batches.size(), jobs.size()});
  Refusals refusals;
  Refusals expected;  // the first sizes of a sweep are often too small for the network
  bool any_loaded = false;
  for (const Shape& size : sizes) {
    for (const Index batch : options.batches) {
      ModelVariant variant{.label = label, .request = {.image_size = size, .batch = batch, .format = request.format}};
      variant.load(local, jobs, size == sizes.back() ? refusals : expected);
      any_loaded = any_loaded || !variant.refusal;
      if (variant.unread != nullptr && sweep.model.graph.inputs.empty() && sweep.rows.empty()) {
        variant.unread->require_runnable();
      }
      if (variant.refusal && size.empty()) variant.size_text = size_text(sweep.model.graph);
      if (variant.refusal && size != sizes.back()) {
        variant.refusal = std::make_exception_ptr(Unsupported(reason_of(variant.refusal)));
      }
      for (const NetworkJob& job : jobs) sweep.rows.push_back(variant.row(job));
    }
  }
  refusals.warn_or_throw(any_loaded);
  for (Row& row : sweep.rows) row.iterations = options.loops;
  return sweep;
}

}  // namespace ridge::ml_benchmark
