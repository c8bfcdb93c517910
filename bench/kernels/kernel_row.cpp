#include "bench/kernels/kernel_row.h"

#include <map>

#include "bench/engines/instruction_counter.h"
#include "bench/engines/session.h"
#include "bench/harness/choices.h"
#include "bench/harness/sweep.h"
#include "bench/reports/typical_time.h"
#include "graphs/tuning/tuner.h"
#include "kernels/core/descriptor.h"
#include "kernels/validation/standalone_kernel.h"
#include "support/error.h"
#include "support/io/npy.h"

namespace ridge {
namespace {

// Every provider and every repetition of a problem is checked against the same output, which is slow to compute.
const ReferenceOutputs& cached_references(const KernelJob& job, const KernelCase& kernel_case) {
  constexpr Index kMostValuesKept = Index{1} << 28;
  static std::map<std::string, ReferenceOutputs> kept;
  static Index values_kept = 0;
  const Precision precision = job.problem.precision;
  const std::string key = fmt::format("{}/{}/{}/{}", job.descriptor, job.batch, precision_name(precision),
                                      precision == Precision::int8 ? job.provider->weight_bits : 0);
  if (!kept.contains(key)) {
    if (values_kept > kMostValuesKept) {
      kept.clear();
      values_kept = 0;
    }
    ReferenceOutputs references{reference_output(kernel_case, machine().usable_cpus())};
    if (precision != Precision::f32) {
      KernelJob f32_job = job;
      f32_job.problem = job.problem.at(Precision::f32);
      references.in_f32 = reference_output(f32_job.seeded(), machine().usable_cpus());
    }
    values_kept += std::ssize(references.expected.values) + std::ssize(references.in_f32.values);
    kept[key] = std::move(references);
  }
  return kept[key];
}

// Where there is nothing to tune, it is the provider's own choice.
std::string tuned_variant(const KernelJob& job) {
  if (job.problem.precision != Precision::f32 || !is_tunable(job.problem)) return "";
  const KernelCase work = job.seeded();
  return tune_kernel({job.provider, job.threads, job.choices, job.arriving(), job.cold}, work,
                     cached_references(job, work).expected);
}

// The worker of any provider runs the kernels of all.
Launch kernel_launch() { return {&find_named(engines(), "engine", "simd"), machine().cpus, -1}; }

protocol::LoadKernel::Reply load_kernel(WorkerClient& worker, const KernelJob& job) {
  const ReferenceOutputs& references = cached_references(job, job.seeded());
  const MemoryFile expected;
  const MemoryFile in_f32;
  write_npy(expected.path(), references.expected);
  write_npy(in_f32.path(), references.in_f32);
  return worker.ask(to_request(job, expected.path(), in_f32.path()));
}

double count_instructions(KernelJob job) {
  job.cold = false;  // emptying the caches is not the kernel's work
  const InstructionCounter counter;
  WorkerClient worker(counter.prepare(kernel_launch()));
  load_kernel(worker, job);
  return counter.count(worker);
}

class PreparedKernelRow : public PreparedRow {
 public:
  PreparedKernelRow(const KernelJob& job, const Row& row, bool in_worker, std::optional<double> instructions)
      : problem_(job.problem), peaks_(row.peaks()), instructions_(instructions) {
    if (in_worker) {
      loaded_ = load_kernel(worker_.emplace(kernel_launch()), job);
      return;
    }
    const KernelCase kernel_case = job.seeded();
    const auto references = [&]() -> const ReferenceOutputs& { return cached_references(job, kernel_case); };
    loaded_ = in_process_.emplace(job, kernel_case, references).loaded();
  }

  Measurement measure(benchmark::State& state) override {
    const protocol::TimeKernel request{state.max_iterations};
    protocol::TimeKernel::Reply timed{};
    while (state.KeepRunningBatch(request.runs))
      timed = worker_ ? worker_->ask(request) : in_process_.value().time(request.runs);
    const auto runs = static_cast<double>(request.runs);
    const auto billions_a_second = [&](Index amount) {
      return 1e-9 * static_cast<double>(amount) * runs / timed.seconds;
    };
    Counters counters = {{"gbps", billions_a_second(problem_.bytes())},
                         {"executed_gflops", billions_a_second(loaded_.operations)},
                         {"executed_gbps", billions_a_second(loaded_.bytes)},
                         {"max_error", loaded_.max_error}};
    counters.merge(Quartiles::of(timed.round_seconds).counters());
    if (instructions_) counters[kInstructionsCounter] = *instructions_;
    if (const Index operations = problem_.operations(); operations > 0) {  // a norm or a softmax has no agreed count
      counters["gflops"] = billions_a_second(operations);
      counters["peak_percent"] = 100 * billions_a_second(operations) / peaks_.peak_gflops;
    }
    if (problem_.precision != Precision::f32) counters["precision_error"] = loaded_.precision_error;
    if (loaded_.compute_units > 0) {
      counters["kernel_ms"] = 1e3 * timed.kernel_seconds;
      counters["compute_units"] = static_cast<double>(loaded_.compute_units);
    }
    return {std::move(counters), loaded_.algorithm, timed.seconds / runs, timed.cpu_seconds / runs};
  }

 private:
  Problem problem_;
  Peaks peaks_;
  std::optional<double> instructions_;
  protocol::LoadKernel::Reply loaded_{};
  std::optional<TimedKernel> in_process_;
  std::optional<WorkerClient> worker_;
};

}  // namespace

Row kernel_row(const KernelJob& job, bool counts_instructions) {
  Row row{.family = std::string(family_name(job.problem)),
          .provider = job.provider->name,
          .settings = fmt::format("{}/{}/batch:{}/threads:{}", precision_name(job.problem.precision), job.descriptor,
                                  job.batch, job.threads),
          .precision = arithmetic_of(job.problem.precision),
          .threads = job.threads,
          .cores = std::ssize(machine().cpus),
          .timed_by_worker = false};
  apply_choices(row, job.provider, job.choices);
  if (job.cold) row.settings += "/cold:1";
  const bool counts = counts_instructions && !row.device;
  if (counts) row.context.emplace_back(kInstructionsFromKey, InstructionCounter::source());
  row.prepare = [job = job, row, counts, instructions = std::optional<double>()](bool again) mutable {
    job.provider->require(job.problem.precision);
    // Every repetition times the same winner.
    if (job.choices.algorithm == kTunedAlgorithm) job.choices.algorithm = tuned_variant(job);
    if (counts && !instructions) instructions = count_instructions(job);
    return std::make_unique<PreparedKernelRow>(job, row, again, instructions);
  };
  return row;
}

}  // namespace ridge
