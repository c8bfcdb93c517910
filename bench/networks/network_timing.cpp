#include "bench/networks/network_timing.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/clock.h"

namespace ridge {
namespace {

constexpr Index kMostRunsOfADuration = 10'000'000;
constexpr double kScheduleLead = 0.005;  // so that the first frame is not due before the workers have heard of it

// Short requests let one time limit tell a hang from a long benchmark.
Index runs_of_a_request(const Instance& instance, const NetworkJob& job, Index most) {
  const Conditions& conditions = job.conditions;
  if (conditions.cold) return 1;
  const double seconds = std::min({1.0, job.time_limit() / 8, conditions.duration.value_or(HUGE_VAL) / 20});
  if (conditions.rate) most = std::clamp(static_cast<Index>(seconds * *conditions.rate), Index{1}, most);
  return instance.runs_in(seconds / static_cast<double>(conditions.instances()), most);
}

void time_once(std::span<const Instance> instances, const protocol::Time& request, Timings& timings) {
  const Stopwatch stopwatch;
  for (const Instance& instance : instances) instance.session->send(request);
  timings.peak_resident_bytes = 0;
  for (const Instance& instance : instances) {
    const auto reply = instance.session->receive<protocol::Time>();
    timings.latencies.insert(timings.latencies.end(), reply.seconds.begin(), reply.seconds.end());
    timings.cpu_seconds += reply.cpu_seconds;
    timings.peak_resident_bytes += reply.peak_resident_bytes;
  }
  // Instances that share a CPU also wait outside their own clocks.
  const auto latest = timings.latencies.end();
  timings.span_seconds +=
      instances.size() > 1 ? stopwatch.seconds() : std::accumulate(latest - request.runs, latest, 0.0);
}

}  // namespace

Timings time_instances(std::span<const Instance> instances, const NetworkJob& job, Index runs,
                       const std::function<void()>& evict) {
  const Conditions& conditions = job.conditions;
  const double start = monotonic_seconds() + (conditions.rate ? kScheduleLead : 0);
  const double end = start + conditions.duration.value_or(HUGE_VAL);
  if (conditions.duration) runs = kMostRunsOfADuration / conditions.instances();
  double next_start = start;
  Timings timings;
  for (Index done = 0; done < runs && (done == 0 || std::max(monotonic_seconds(), next_start) < end);) {
    if (conditions.cold) evict();
    const Index count = runs_of_a_request(instances[0], job, runs - done);
    time_once(instances, {count, next_start, conditions.period()}, timings);
    done += count;
    next_start = start + static_cast<double>(done) * conditions.period();
  }
  if (conditions.rate) timings.span_seconds = std::max(monotonic_seconds(), next_start) - start;
  return timings;
}

}  // namespace ridge
