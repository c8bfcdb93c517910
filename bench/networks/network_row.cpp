#include "bench/networks/network_row.h"

#include <algorithm>
#include <numeric>

#include "bench/engines/instruction_counter.h"
#include "bench/hardware/peaks.h"
#include "bench/harness/sweep.h"
#include "bench/networks/network_timing.h"
#include "bench/networks/unread_model.h"
#include "bench/reports/typical_time.h"
#include "bench/validation/usefulness.h"
#include "kernels/runtime/device.h"
#include "support/cli/console.h"
#include "support/cli/table.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/numeric/statistics.h"

namespace ridge {
namespace {

constexpr double kMegabyte = 1e6;

// A paced run that ends after the next is due has missed its deadline.
Counters deadline_counters(const std::vector<double>& latencies, double period) {
  const auto missed = static_cast<double>(std::ranges::count_if(latencies, [&](double one) { return one > period; }));
  return {{"missed_deadlines", missed}, {"missed_percent", 100 * missed / static_cast<double>(latencies.size())}};
}

// The median of each tenth of a long run.
Counters drift_counters(const std::vector<double>& latencies) {
  constexpr Index kParts = 10;
  Counters counters;
  std::array<double, kParts> medians{};
  for (Index i = 0; i < kParts; ++i) {
    const Range part = Range{0, std::ssize(latencies)}.piece(i, kParts);
    medians[i] = median({latencies.begin() + part.begin, latencies.begin() + std::max(part.end, part.begin + 1)});
    counters[fmt::format("tenth{}_ms", i)] = 1e3 * medians[i];
  }
  counters["drift_percent"] = 100 * (medians.back() / medians.front() - 1);
  return counters;
}

// A file that Ridge does not read may be in a precision that it does not know.
std::string precision_text(const NetworkJob& job) {
  const bool is_files_own =
      job.unread != nullptr && job.unread->file().outline && job.precision == job.unread->precision();
  const std::string other = is_files_own ? job.unread->file().outline.value().precision_name : "";
  return other.empty() ? std::string(precision_name(job.precision)) : other;
}

class PreparedNetworkRow : public PreparedRow {
 public:
  PreparedNetworkRow(NetworkJob job, const Row& row, std::optional<double> instructions)
      : job_(std::move(job)),
        name_(row.name()),
        device_(row.device ? &row.device() : nullptr),
        peaks_(row.has_peaks ? std::optional(row.peaks()) : std::nullopt),
        instructions_(instructions) {
    // A call from Python takes a whole passage, beside which it is nothing.
    if (job_.engine->framework != nullptr && job_.passage.tokens == 0) call_seconds_ = call_seconds(job_.launch());
    for (Index i = 0; i < job_.conditions.instances(); ++i) instances_.emplace_back(job_, i);
    if (job_.conditions.cold && loaded().device.type == "gpu") {
      fail<Unsupported>("Ridge cannot empty the caches of a GPU that {} drives", job_.engine->name);
    }
  }

  Measurement measure(benchmark::State& state) override {
    const Conditions& conditions = job_.conditions;
    Timings timed;
    while (state.KeepRunningBatch(state.max_iterations)) {
      const Stopwatch stopwatch;
      timed = time_instances(instances_, job_, state.max_iterations, [this] { evict(); });
      // This only tells Google Benchmark when it has had enough.
      constexpr double kEnough = 1e9;
      state.SetIterationTime(conditions.duration ? kEnough
                                                 : (conditions.cold ? stopwatch.seconds() : timed.span_seconds));
    }
    Counters all = counters(timed);
    all.merge(Quartiles::of(timed.latencies).counters());
    if (job_.engine->provider != nullptr) all.merge(provider_counters());
    if (call_seconds_ > 0) all.merge(framework_counters(timed));
    if (job_.passage.tokens > 0) all.merge(passage_counters(all["items_per_second"], median(timed.latencies)));
    if (job_.workload != nullptr) all.merge(graph_counters(all["items_per_second"]));
    if (device_ != nullptr) all.merge(device_counters(timed));
    if (conditions.rate) all.merge(deadline_counters(timed.latencies, conditions.period()));
    if (conditions.duration) all.merge(drift_counters(timed.latencies));
    if (instructions_) all[kInstructionsCounter] = *instructions_;
    const auto runs = static_cast<double>(timed.latencies.size());
    const double seconds = std::accumulate(timed.latencies.begin(), timed.latencies.end(), 0.0);
    return {std::move(all), label(), seconds / runs, timed.cpu_seconds / runs, std::move(timed.latencies), context()};
  }

 private:
  const Instance& first() const { return instances_[0]; }
  const protocol::Load::Reply& loaded() const { return first().session->loaded; }

  std::string label() const {
    if (job_.workload == nullptr) return first().description;
    return fmt::format("{} weights; {}{}", job_.workload->is_trained() ? "trained" : "synthetic", first().description,
                       job_.workload->notes().empty() ? "" : "; ends before detection");
  }

  ContextEntries context() const {
    const auto& [api, name, type, driver] = loaded().device;
    if (api.empty()) return {};
    return {{api + "_device", name}, {api + "_device_type", type}, {api + "_driver", driver}};
  }

  // Caches are evicted from outside the worker, so that this works for every engine and adds nothing to its memory use.
  void evict() const {
    if (device_ != nullptr && !device_->info().is_cpu()) device_->flush_caches();
    evict_caches(job_.cpus);
  }

  Counters counters(const Timings& timed) const {
    const auto runs = static_cast<double>(timed.latencies.size());
    const double items_per_second = runs * static_cast<double>(job_.batch()) / timed.span_seconds;
    const auto milliseconds = [&](double fraction) { return 1e3 * quantile(timed.latencies, fraction); };
    Index model_bytes = timed.peak_resident_bytes;
    double error = 0;
    for (const Instance& instance : instances_) {
      model_bytes -= instance.session->loaded.idle_resident_bytes;
      error = std::max(error, instance.accuracy.error);
    }
    Counters all = {
        {"runs", runs},
        {"min_ms", milliseconds(0)},
        {"p90_ms", milliseconds(0.9)},
        {"p99_ms", milliseconds(0.99)},
        {"max_ms", milliseconds(1)},
        {"stddev_ms", 1e3 * standard_deviation(timed.latencies)},
        {"items_per_second", items_per_second},
        {"load_ms", 1e3 * loaded().seconds},
        {"first_ms", 1e3 * first().session->first_seconds},
        {"peak_rss_mb", static_cast<double>(timed.peak_resident_bytes) / kMegabyte},
        {"model_rss_mb", static_cast<double>(model_bytes) / kMegabyte},
        {"cpu_percent", 100 * timed.cpu_seconds / timed.span_seconds},
    };
    if (std::ranges::all_of(instances_, &Instance::is_checked)) all["max_error"] = error;
    return all;
  }

  // Those that are known only of a model that Ridge reads.
  Counters graph_counters(double items_per_second) const {
    const PassageCost cost = job_.cost();
    const double gflops = 2e-9 * static_cast<double>(cost.macs) * items_per_second;
    Counters all = {
        {"macs", static_cast<double>(cost.macs)}, {"weights", static_cast<double>(cost.weights)}, {"gflops", gflops}};
    if (job_.passage.generates) all["gbps"] = 1e-9 * static_cast<double>(cost.bytes) * items_per_second;
    if (peaks_) {
      all["peak_percent"] =
          100 * (job_.passage.generates ? all["gbps"] / peaks_->memory_gbps : gflops / peaks_->peak_gflops);
    }
    if (job_.precision != Precision::f32) {
      all["precision_error"] = first().precision_error;
      all[kPrecisionCosine] = first().precision_cosine;
      all["cosine"] = first().accuracy.cosine;
    }
    return all;
  }

  Counters passage_counters(double passages_per_second, double median_seconds) const {
    const auto tokens = static_cast<double>(job_.passage.tokens);
    Counters all = {{"tokens_per_second", tokens * passages_per_second}};
    all[job_.passage.generates ? "token_ms" : "first_token_ms"] =
        1e3 * median_seconds / (job_.passage.generates ? tokens : 1);
    if (job_.engine->provider != nullptr) all["cache_mb"] = static_cast<double>(loaded().cache_bytes) / kMegabyte;
    return all;
  }

  Counters provider_counters() const {
    return {{"arena_mb", static_cast<double>(loaded().arena_bytes) / kMegabyte},
            {"fallback_percent", 100 * first().fallback_share}};
  }

  Counters framework_counters(const Timings& timed) {
    constexpr double kHarmlessShare = 0.02;
    const double share = call_seconds_ / median(timed.latencies);
    if (share > kHarmlessShare && !std::exchange(warned_, true)) {
      warn(fmt::format("{}: the call alone takes {}, which is {:.0f}% of this time", name_,
                       format_seconds(call_seconds_), 100 * share));
    }
    return {{"call_ms", 1e3 * call_seconds_}};
  }

  Counters device_counters(const Timings& timed) const {
    return {
        {"kernel_ms", 1e3 * timed.kernel_seconds / static_cast<double>(timed.latencies.size())},
        {"compute_units", static_cast<double>(loaded().compute_units)},
        {"programs_built", static_cast<double>(loaded().programs_built)},
        {"programs_cached", static_cast<double>(loaded().programs_cached)},
    };
  }

  NetworkJob job_;
  std::string name_;
  Device* device_;
  std::optional<Peaks> peaks_;
  std::optional<double> instructions_;
  std::vector<Instance> instances_;
  double call_seconds_ = 0;
  bool warned_ = false;
};

double count_instructions(const NetworkJob& job) {
  const InstructionCounter counter;
  const Instance instance(job, counter.prepare(job.launch()));
  return counter.count(*instance.session);
}

}  // namespace

Row network_row(const std::string& model_label, const NetworkJob& job, const NamedSizes& sizes) {
  const Passage& passage = job.passage;
  const std::string depth = passage.depth > 0 ? fmt::format("/depth:{}", passage.depth) : "";
  Row row{.family = model_label,
          .provider = job.engine->name,
          .settings = fmt::format("{}/{}/batch:{}/cores:{}/threads:{}{}{}", precision_text(job),
                                  (passage.tokens > 0 ? "" : "shape:") + sizes.size_text, sizes.batch, job.cpus.size(),
                                  job.threads, depth, sizes.segments),
          .precision = arithmetic_of(job.precision),
          .threads = job.threads * job.conditions.instances(),
          .cores = std::ssize(job.cpus),
          .timed_by_worker = true};
  std::string segments = job.without.empty() ? "" : "/without:" + job.without;
  if (job.tuning_trials > 0) segments += fmt::format("/trials:{}", job.tuning_trials);
  apply_choices(row, job.engine->provider, job.choices, segments);
  row.settings += job.conditions.name_segments();
  const bool counts = job.counts_instructions && !row.device && job.choices.device.empty();
  if (counts) row.context.emplace_back(kInstructionsFromKey, InstructionCounter::source());
  row.prepare = [job, row, counts, instructions = std::optional<double>()](bool /*again*/) mutable {
    job.require();
    if (counts && !instructions) instructions = count_instructions(job);
    return std::make_unique<PreparedNetworkRow>(job, row, instructions);
  };
  return row;
}

std::optional<double> parse_timeout(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(parse_seconds("--timeout", text));
}

}  // namespace ridge
