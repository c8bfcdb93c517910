#include "graphs/tuning/race.h"

#include <algorithm>
#include <cmath>

#include "graphs/execution/lowering.h"
#include "kernels/providers/fallbacks.h"
#include "kernels/providers/simd/peaks.h"
#include "kernels/runtime/device.h"
#include "kernels/validation/tolerance.h"
#include "support/cli/console.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/numeric/statistics.h"
#include "support/system/machine.h"

namespace ridge {
namespace {

double seconds_of_run(const StandaloneKernel& standalone, const Runtime& runtime) {
  const FlushedDenormals flushed;
  const Stopwatch stopwatch;
  standalone.kernel().run();
  runtime.finish();
  return stopwatch.seconds();
}

void load_into_cache(const Buffer& buffer, Index floats) {
  const volatile float* values = buffer.floats();
  for (Index i = 0; i < floats; i += kCacheLine / kFloatBytes) static_cast<void>(values[i]);
}

}  // namespace

CacheState::CacheState(Index network_weight_bytes)
    : weight_bytes_(network_weight_bytes),
      evictor_bytes_(std::min(network_weight_bytes, machine().cache_flush_bytes())),
      evictor_(evictor_bytes_) {}

void CacheState::restore(const StandaloneKernel& standalone, const Problem& problem, const Runtime& runtime) const {
  if (runtime.device != nullptr) {
    if (weight_bytes_ > runtime.device->info().cache_bytes) runtime.device->flush_caches();
    return;
  }
  simd::evict_by_reading(runtime.threads, evictor_.floats(), evictor_bytes_);
  const Binding& buffers = standalone.binding();
  load_into_cache(buffers.scratch, standalone.kernel().traits().scratch_bytes / kFloatBytes);
  load_into_cache(buffers.output, element_count(problem.output));
  for (std::size_t i = buffers.inputs.size(); i-- > 0;)
    load_into_cache(buffers.inputs[i], element_count(problem.inputs[i]));
}

Race::Race(const KernelCase& work, const Tensor& expected, Layout arriving, Runtime& runtime)
    : work_(work), expected_(expected), arriving_(arriving), runtime_(runtime) {}

bool Race::enter(const KernelCandidate& candidate) {
  runtime_.algorithm = candidate.variant.name;
  std::unique_ptr<StandaloneKernel> standalone;
  try {
    standalone =
        std::make_unique<StandaloneKernel>(*candidate.provider, work_, runtime_, Placement{.arriving = arriving_});
  } catch (const Unsupported&) {
    return false;
  }
  const double error = relative_error(standalone->run_guarded().values, expected_.values);
  if (error <= kKernelTolerance) {
    entrants_.push_back({candidate, std::move(standalone)});
    return true;
  }
  warn(fmt::format("{} {} is left out of {}: its error is {:.2g}", candidate.provider->name, candidate.variant.name,
                   RecordKey::of(work_.problem, runtime_).problem, error));
  return false;
}

// Each time is the median of its ratios to the first entrant's in the same round.
Record Race::run(const CacheState& cache_state) {
  constexpr int kMinRaceRounds = 5;
  constexpr int kMaxRaceRounds = 31;
  constexpr double kSecondsEach = 0.15;
  std::vector<double> first_times;
  std::vector<std::vector<double>> ratios(entrants_.size());
  const Stopwatch stopwatch;
  const double seconds = kSecondsEach * static_cast<double>(entrants_.size());
  for (int round = 0; round < kMaxRaceRounds && (round < kMinRaceRounds || stopwatch.seconds() < seconds); ++round) {
    for (std::size_t i = 0; i < entrants_.size(); ++i) {
      cache_state.restore(*entrants_[i].standalone, work_.problem, runtime_);
      const double time = seconds_of_run(*entrants_[i].standalone, runtime_);
      if (i == 0) first_times.push_back(time);
      ratios[i].push_back(time / first_times.back());
    }
  }

  Record record;
  std::vector<Layout> inputs;
  std::vector<Layout> outputs;
  for (std::size_t i = 0; i < entrants_.size(); ++i) {
    const auto& [candidate, standalone] = entrants_[i];
    inputs.push_back(standalone->kernel().traits().inputs[0]);
    outputs.push_back(standalone->kernel().traits().output);
    record.timings.push_back({candidate.provider->name, candidate.variant.name, median(first_times) * median(ratios[i]),
                              inputs[i], outputs[i]});
  }
  record.input_conversion = conversion_seconds(work_.problem.inputs[0], inputs);
  record.output_conversion = conversion_seconds(work_.problem.output, outputs);
  return record;
}

// Times a conversion between the first layout and the first that differs from it, on the provider that a plan would
// use.
double Race::conversion_seconds(const Shape& shape, const std::vector<Layout>& layouts) const {
  const auto other = std::ranges::find_if(layouts, [&](Layout layout) { return layout != layouts[0]; });
  if (other == layouts.end() || same_order(shape, layouts[0], *other)) return 0;
  const KernelCase work = seeded_case(make_problem(Convert{*other, layouts[0]}, {shape}), false);
  for (const Provider* provider : conversion_providers(*entrants_[0].candidate.provider,
                                                       {entrants_[other - layouts.begin()].candidate.provider})) {
    try {
      const StandaloneKernel standalone(*provider, work, runtime_, {.arriving = *other});
      return median({seconds_of_run(standalone, runtime_), seconds_of_run(standalone, runtime_),
                     seconds_of_run(standalone, runtime_)});
    } catch (const Unsupported&) {
      // The last is reference, which converts anything.
    }
  }
  fail<std::logic_error>("no provider converts {}", work.problem.text());
}

}  // namespace ridge
