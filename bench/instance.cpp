#include "bench/instance.h"

#include <algorithm>

#include "bench/harness.h"
#include "support/error.h"

namespace ridge {

double NetworkJob::time_limit() const {
  const Workload::Expectation& expected = workload->expectation();
  const Index macs = expected.macs * workload->request().batch * conditions.instances();
  return timeout_seconds.value_or(usual_time_limit(*engine, macs, expected.weights));
}

Launch NetworkJob::launch(Index instance) const {
  protocol::Load request = workload->request();
  request.precision = precision_name(precision);
  request.threads = threads;
  request.algorithm = choices.algorithm;
  request.device = choices.device;
  request.program_cache = choices.program_cache;
  request.records = choices.records;
  request.without = without;
  Range own{0, std::ssize(cpus)};
  if (own.size() >= conditions.instances() * threads) own = own.piece(instance, conditions.instances());
  return {engine, {cpus.begin() + own.begin, cpus.begin() + own.end}, time_limit() + conditions.period(), request};
}

Instance::Instance(const NetworkJob& job, Index number) {
  constexpr double kWarmUpSeconds = 0.1;
  constexpr double kWarmAlreadySeconds = 10;  // beside a run as long as this, nothing that is done once shows
  job.engine->require(job.precision);
  const Launch launch = job.launch(number);  // this works out the reference's outputs, with no worker beside it
  const bool framework = job.engine->framework != nullptr;
  framework ? start_framework(launch, *job.workload) : start_provider(launch, *job.workload);
  require_right_answer(error, kNetworkTolerance);
  if (framework && session->first_seconds > kWarmAlreadySeconds) return;
  fallback_share = session->ask(protocol::WarmUp{runs_in(kWarmUpSeconds, 100)}).fallback_share;
}

Index Instance::runs_in(double seconds, Index most) const {
  const double runs = seconds / std::max(session->first_seconds, 1e-6);
  return static_cast<Index>(std::clamp(runs, 1.0, static_cast<double>(most)));
}

void Instance::start_provider(const Launch& launch, Workload& workload) {
  const Workload::Expectation& expected = workload.expectation();
  session = std::make_unique<Session>(launch, expected.inputs, expected.outputs.size());
  error = network_error(session->outputs, expected.outputs, expected.softmaxes);
  description = session->loaded.algorithms;
}

void Instance::start_framework(const Launch& launch, Workload& workload) {
  const Workload::Expectation& expected = workload.expectation();
  const Engine& engine = *launch.engine;
  Handover::Started started = workload.handover().start(launch, expected.inputs);
  session = std::move(started.session);
  error = error_without_logits(session->outputs, expected.outputs, expected.softmaxes);
  const bool in_turn = workload.request().batch > 1 && !engine.framework->has_batches;
  description = fmt::format("{} {}; {}{}; {}", engine.name, engine.version.value(), session->loaded.algorithms,
                            in_turn ? "; items in turn" : "", started.files);
}

}  // namespace ridge
