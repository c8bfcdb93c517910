#include "bench/networks/profile.h"

#include <algorithm>

#include "bench/hardware/peaks.h"
#include "bench/hardware/sensors.h"
#include "kernels/runtime/device.h"
#include "support/clock.h"
#include "support/numeric/statistics.h"
#include "support/text.h"

namespace ridge {
namespace {

using Runs = std::vector<std::vector<double>>;  // each with the seconds of every layer

// Another process may take the CPU during any layer of a run, which leaves that layer's median alone.
std::vector<double> median_of_each_layer(const Runs& runs) {
  std::vector<double> medians(runs.at(0).size());
  std::vector<double> own(runs.size());
  for (std::size_t layer = 0; layer < medians.size(); ++layer) {
    std::ranges::transform(runs, own.begin(), [&](const std::vector<double>& run) { return run.at(layer); });
    medians[layer] = median(own);
  }
  return medians;
}

void read_sensors(const Instance& instance, double seconds, EngineProfile& profile) {
  const Index runs = instance.runs_in(seconds, 100'000);
  const EventCounters counters(instance.session->process(), hardware_events());
  const EnergyMeter meter;
  profile.why_no_events = counters.unavailable_reason();
  profile.why_no_energy = meter.unavailable_reason();
  if (!counters.unavailable_reason().empty() && !meter.unavailable_reason().empty()) return;
  instance.session->ask(protocol::Time{runs});
  if (const std::optional<double> joules = meter.joules()) profile.joules = *joules / static_cast<double>(runs);
  for (const auto& [name, count] : counters.read()) profile.events[name] = count / static_cast<double>(runs);
}

// `between_requests` is called while the worker waits.
EngineProfile time_layers(const NetworkJob& job, double seconds, const std::function<void()>& between_requests) {
  constexpr double kRequestSeconds = 0.05;
  constexpr std::size_t kLeastRuns = 5;
  constexpr std::size_t kMostRuns = 5000;
  const Instance instance(job);
  protocol::Profile::Reply reply;
  Runs runs;
  std::vector<double> whole_runs;
  for (const Stopwatch stopwatch; whole_runs.size() < (stopwatch.seconds() < seconds ? kMostRuns : kLeastRuns);) {
    reply = instance.session->ask(protocol::Profile{instance.runs_in(kRequestSeconds, 100)});
    runs.insert(runs.end(), reply.layer_seconds.begin(), reply.layer_seconds.end());
    whole_runs.insert(whole_runs.end(), reply.seconds.begin(), reply.seconds.end());
    between_requests();
  }
  EngineProfile profile{instance.description, instance.accuracy.error, median(whole_runs)};
  const std::vector<double> typical = reply.layers.empty() ? std::vector<double>() : median_of_each_layer(runs);
  for (std::size_t i = 0; i < typical.size(); ++i) profile.layers.push_back({reply.layers.at(i), typical[i]});
  read_sensors(instance, std::min(seconds / 2, 1.0), profile);
  return profile;
}

}  // namespace

EngineProfile profile_engine(const NetworkJob& job, double seconds) {
  const Provider* provider = job.engine->provider;
  if (provider == nullptr) return time_layers(job, seconds, [] {});

  // Layers could exceed a peak that was measured while the machine was slow, so it is measured before, during and after
  // the profile.
  job.require();
  const Index cpus = std::min(job.threads, std::ssize(job.cpus));
  Device* device = provider->has_device() ? &provider->open_device(job.choices, cpus) : nullptr;
  Roofline roofline = measure_roofline(cpus, job.precision, device);
  EngineProfile profile = time_layers(job, seconds, [&] {
    if (device == nullptr) roofline.peak_gflops = std::max(roofline.peak_gflops, sample_peak(cpus, job.precision));
  });
  roofline.raise_to(measure_roofline(cpus, job.precision, device));

  Index weight_bytes = 0;
  for (const LayerProfile& one : profile.layers) {
    weight_bytes += one.layer.weight_bytes;
    if (device != nullptr && !device->info().is_cpu()) continue;
    for (const std::string& function : keys_of(one.layer.transcendentals)) {
      double& rate = roofline.transcendental_rates[function];
      if (rate == 0) rate = static_cast<double>(cpus) * measure_transcendental_rate(function);
    }
  }
  if (job.passage.generates) weight_bytes /= job.passage.tokens;  // each token has read the same ones
  for (LayerProfile& one : profile.layers) {
    one.bound = roofline.bound({one.layer.operations, one.layer.tensor_bytes, one.layer.weight_bytes}, weight_bytes,
                               one.layer.transcendentals);
  }
  profile.roofline = roofline;
  return profile;
}

}  // namespace ridge
