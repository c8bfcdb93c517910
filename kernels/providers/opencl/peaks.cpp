#include "kernels/providers/opencl/peaks.h"

#include <algorithm>
#include <cmath>

#include "kernels/providers/opencl/arguments.h"
#include "kernels/providers/opencl/launch.h"
#include "kernels/providers/opencl/variant.h"
#include "kernels/runtime/device.h"
#include "support/clock.h"
#include "support/system/machine.h"
#include "support/system/memory.h"

namespace ridge::opencl {
namespace {

// Enough to keep every compute unit busy: a GPU hides its latencies behind many work-groups.
Index busy_groups(const Session& session, const KernelVariant& variant) {
  return session.info().compute_units * (variant.gpu ? 32 : 1);
}

double seconds_of(Session& session, const Launch& launch) {
  session.start_profile();
  launch.enqueue();
  return session.end_profile();
}

double shortest_seconds(Session& session, const Launch& launch) {
  constexpr double kBudgetSeconds = 0.2;
  double shortest = HUGE_VAL;
  const Stopwatch total;
  for (int tries = 0; tries < 3 || total.seconds() < kBudgetSeconds; ++tries) {
    shortest = std::min(shortest, seconds_of(session, launch));
  }
  return shortest;
}

double spin_gflops(Session& session, Index chains) {
  constexpr double kLeastSeconds = 0.002;
  const KernelVariant variant(session.info());
  const Index width = variant.gpu ? 1 : variant.register_width;
  Program& program = session.programs().get({"spin", variant.group(), width, {{"CHAINS", chains}}, false});
  const std::unique_ptr<Memory> sink = session.make_memory(kFloatBytes);
  const Index tasks = busy_groups(session, variant) * variant.group();
  for (Index rounds = 8;; rounds *= 2) {
    const Launch launch(session, program, tasks, *sink, Int(rounds), 0.5F);
    // The first launch may compile, and either may be interrupted.
    if (std::min(seconds_of(session, launch), seconds_of(session, launch)) < kLeastSeconds) continue;
    return 2e-9 * static_cast<double>(tasks * rounds * chains * width) / shortest_seconds(session, launch);
  }
}

// A buffer, and a launch that reads all of it.
class Stream {
 public:
  Stream(Session& session, Index wanted_bytes) {
    constexpr Index kStreams = 8;
    const KernelVariant variant(session.info());
    const Index groups = busy_groups(session, variant);
    const Index unit = groups * kStreams * variant.group() * variant.stream_width() * kFloatBytes;
    // An odd length keeps the streams in different sets of a cache.
    const Index units = (std::max(std::min(wanted_bytes, session.info().max_buffer_bytes) / unit, Index{1}) - 1) | 1;
    bytes_ = units * unit;
    values_ = session.make_memory(bytes_);
    // Values that vary, since some GPUs compress what is uniform.
    std::vector<float> block = seeded_tensor({std::min(bytes_, Index{1} << 20) / kFloatBytes}, 1).values;
    for (float& value : block) value += 1;
    for (Index offset = 0; offset < bytes_; offset += std::ssize(block) * kFloatBytes) {
      const std::span<const std::byte> piece = std::as_bytes(std::span(block));
      values_->write(offset, piece.first(std::min(std::ssize(piece), bytes_ - offset)));
    }
    Program& program =
        session.programs().get({"stream", variant.group(), variant.stream_width(), {{"STREAMS", kStreams}}, false});
    launch_.emplace(session, program, groups * variant.group(), *values_, *values_, Int(units * variant.group()));
  }

  Index bytes() const { return bytes_; }
  const Launch& launch() const { return *launch_; }

 private:
  Index bytes_;
  std::unique_ptr<Memory> values_;
  std::optional<Launch> launch_;
};

// Some GPUs report only their first level of cache.
Index flush_bytes(const DeviceInfo& device) {
  return device.is_cpu() ? machine().cache_flush_bytes() : std::max(3 * device.cache_bytes, Index{128} << 20);
}

// A stream of `bytes`, or on a device as slow as a simulator, of what it can read in about a second.
std::shared_ptr<Stream> make_stream(Session& session, Index bytes) {
  const Stream sample(session, Index{1} << 20);
  const double seconds = std::min(seconds_of(session, sample.launch()), seconds_of(session, sample.launch()));
  const double affordable = static_cast<double>(sample.bytes()) / std::max(seconds, 1e-9);
  return std::make_shared<Stream>(session, static_cast<Index>(std::min(static_cast<double>(bytes), affordable)));
}

}  // namespace

// 12 independent chains of multiply-adds fit in 16 vector registers; a CPU with four FMA units needs 24.
double measure_peak_gflops(Session& session) { return std::max(spin_gflops(session, 12), spin_gflops(session, 24)); }

double measure_read_gbps(Session& session) {
  const std::shared_ptr<Stream> stream = make_stream(session, 4 * flush_bytes(session.info()));
  return 1e-9 * static_cast<double>(stream->bytes()) / shortest_seconds(session, stream->launch());
}

std::function<void()> make_cache_flusher(Session& session) {
  return [&session, stream = make_stream(session, flush_bytes(session.info()))] {
    stream->launch().enqueue();
    session.finish();
  };
}

}  // namespace ridge::opencl
