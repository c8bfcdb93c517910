#include "bench/kernels/kernel_timing.h"

#include <algorithm>

#include "bench/kernels/lowered_kernel.h"
#include "kernels/core/descriptor.h"
#include "kernels/core/work.h"
#include "kernels/providers/registry.h"
#include "kernels/providers/simd/peaks.h"
#include "kernels/runtime/device.h"
#include "kernels/validation/tolerance.h"
#include "support/clock.h"
#include "support/error.h"

namespace ridge {

KernelCase KernelJob::seeded() const {
  const bool with_bias = std::holds_alternative<Conv>(problem.op) || std::holds_alternative<Deconv>(problem.op);
  KernelCase work = seeded_case(problem, with_bias, provider->weight_bits);
  for (std::size_t i = 1; i < work.inputs.size() && family_name(problem) == "norm"; ++i) {
    work.parameters.constant_inputs[i] = Constant(work.inputs[i]);
  }
  return work;
}

Layout KernelJob::arriving() const {
  const bool matrices = std::holds_alternative<MatMul>(problem.op) || std::holds_alternative<Attention>(problem.op);
  return matrices ? Layout::channels_first : Layout::channels_last;
}

TimedKernel::TimedKernel(const KernelJob& job, const KernelCase& kernel_case,
                         const std::function<const ReferenceOutputs&()>& references)
    : job_(job),
      provider_(with_lowered_kernels(*job.provider)),
      runtime_(provider_, job.threads, job.choices),
      standalone_(provider_, kernel_case, runtime_, {.arriving = job.arriving()}) {
  const KernelTraits& traits = standalone_.kernel().traits();
  const Work executed = executed_work(job.problem, traits);
  loaded_ = {.algorithm = traits.algorithm + (traits.remark.empty() ? "" : "; ") + traits.remark,
             .operations = executed.operations,
             .bytes = executed.tensor_bytes + executed.weight_bytes,
             .compute_units = runtime_.device != nullptr ? runtime_.device->info().compute_units : 0};
  check(references(), standalone_.kernel());
  // The thread that queues the work counts as one of the row's, so it gets no core beside the device's.
  if (runtime_.device != nullptr && runtime_.device->info().is_cpu())
    confinement_.emplace(machine().best_cpus(job.cpus));
  const double seconds = warm_up();
  if (job.cold) prepare_cold_copies(kernel_case, references(), seconds);
}

void TimedKernel::check(const ReferenceOutputs& references, Kernel& kernel) {
  const Tensor actual = standalone_.run_guarded(kernel);
  const double error = relative_error(actual.values, references.expected.values);
  const Precision precision = job_.problem.precision;
  const bool integers = precision == Precision::int8;
  const double measure = integers ? steps_apart(actual, references.expected, job_.problem.output_encoding()) : error;
  const double limit = integers ? job_.provider->step_tolerance : kernel_tolerance(job_.problem, kernel.traits());
  if (!(measure <= limit)) {
    fail<std::runtime_error>("wrong answer: the error against reference is {:.3g}{}, and the limit {:g}", measure,
                             integers ? " steps" : "", limit);
  }
  loaded_.max_error = std::max(loaded_.max_error, error);
  loaded_.precision_error = precision == Precision::f32 ? 0 : relative_error(actual.values, references.in_f32.values);
}

// Returns the time of a run.
double TimedKernel::warm_up() const {
  constexpr double kSeconds = 0.02;
  const FlushedDenormals flushed;
  const Stopwatch stopwatch;
  double runs = 0;
  for (; stopwatch.seconds() < kSeconds; ++runs) {
    standalone_.kernel().run();
    runtime_.finish();
  }
  return stopwatch.seconds() / std::max(runs, 1.0);
}

// A library hides where it keeps its packed weights, so they are evicted by reading a large buffer. That takes
// milliseconds, so a fast kernel is prepared several times, each copy with its own weights, and every copy runs once
// between evictions.
void TimedKernel::prepare_cold_copies(const KernelCase& kernel_case, const ReferenceOutputs& references,
                                      double run_seconds) {
  constexpr double kRoundSeconds = 0.005;
  if (runtime_.device == nullptr) eviction_buffer_ = AlignedMemory(machine().cache_flush_bytes());
  const auto count = static_cast<std::size_t>(std::clamp(kRoundSeconds / run_seconds, 1.0, 256.0));
  while (copies_.size() < count) {
    Kernel& kernel_copy = *copies_.emplace_back(prepare_case(provider_, kernel_case, runtime_, job_.arriving()));
    kernel_copy.bind(standalone_.binding());
    check(references, kernel_copy);
  }
}

void TimedKernel::prepare_round() const {
  if (job_.cold && runtime_.device != nullptr) {
    runtime_.device->flush_caches();
  } else if (job_.cold) {
    simd::evict_by_reading(runtime_.threads, eviction_buffer_.floats(), machine().cache_flush_bytes());
  }
  // This brings the input and the output back into the caches, as a preceding layer would, and wakes the threads.
  standalone_.kernel().run();
  runtime_.finish();
}

void TimedKernel::run_round(Index runs) const {
  for (Index i = 0; i < runs; ++i) {
    (job_.cold ? *copies_[i] : standalone_.kernel()).run();
    runtime_.finish();
  }
}

// A run may be too short to time by itself, so the median is that of rounds. On a device, each run is waited for, and
// one more round is then made for the device's own profile, which slows every launch.
protocol::TimeKernel::Reply TimedKernel::time(Index runs) const {
  constexpr Index kRounds = 15;
  constexpr Index kLongestRoundOnADevice = 1024;
  Device* const device = runtime_.device;
  Index round = job_.cold ? std::ssize(copies_) : divide_up(runs, kRounds);
  if (device != nullptr) round = std::min(round, kLongestRoundOnADevice);
  const FlushedDenormals flushed;
  protocol::TimeKernel::Reply reply{};
  for (Index left = runs; left > 0; left -= round) {
    if (job_.cold || device != nullptr) prepare_round();
    const double cpu_before = thread_cpu_seconds();
    const Stopwatch stopwatch;
    run_round(std::min(round, left));
    const double seconds = stopwatch.seconds();
    reply.cpu_seconds += thread_cpu_seconds() - cpu_before;
    reply.seconds += seconds;
    reply.round_seconds.push_back(seconds / static_cast<double>(std::min(round, left)));
  }
  if (device != nullptr) {
    prepare_round();
    device->start_profile();
    run_round(round);
    reply.kernel_seconds = device->end_profile() / static_cast<double>(round);
  }
  return reply;
}

protocol::LoadKernel to_request(const KernelJob& job, const Path& expected, const Path& expected_in_f32) {
  return {.provider = job.provider->name,
          .descriptor = job.descriptor,
          .batch = job.batch,
          .precision = std::string(precision_name(job.problem.precision)),
          .threads = job.threads,
          .cpus = job.cpus,
          .cold = job.cold,
          .algorithm = job.choices.algorithm,
          .device = job.choices.device,
          .program_cache = job.choices.program_cache,
          .device_threads = job.choices.most_device_threads,
          .expected = expected,
          .expected_in_f32 = job.problem.precision == Precision::f32 ? Path() : expected_in_f32};
}

KernelJob from_request(const protocol::LoadKernel& request) {
  const Problem problem =
      parse_descriptor(request.descriptor).with_batch(request.batch).at(parse_precision(request.precision));
  return {problem,
          request.descriptor,
          request.batch,
          &find_provider(request.provider),
          request.threads,
          {.algorithm = request.algorithm,
           .device = request.device,
           .program_cache = request.program_cache,
           .most_device_threads = request.device_threads},
          request.cpus,
          request.cold};
}

}  // namespace ridge
