#pragma once

#include <functional>
#include <vector>

#include "kernels/core/kernel.h"
#include "kernels/providers/opencl/programs.h"
#include "kernels/runtime/choices.h"
#include "kernels/runtime/device.h"

namespace ridge::opencl {

class Memory : public DeviceMemory {
 public:
  using HostMemory = std::shared_ptr<std::byte>;

  // The queue must outlive it. Without `host`, the driver allocates.
  Memory(const cl::Context& context, const cl::CommandQueue& queue, Index bytes, HostMemory host);

  const cl::Buffer& buffer() const { return buffer_; }
  cl_mem handle() const { return buffer_.get(); }  // for a library that takes C handles
  Index bytes() const override { return bytes_; }
  void upload(Index offset, std::span<const std::byte> bytes) override;
  void download(Index offset, std::span<std::byte> bytes) const override;
  // Uploads, and waits for that.
  void write(Index offset, std::span<const std::byte> bytes);

 private:
  const cl::CommandQueue& queue_;
  Index bytes_;
  cl::Buffer buffer_;
};

inline cl_mem handle_of(const Buffer& buffer) { return static_cast<Memory*>(buffer.memory)->handle(); }

// A device with its context, its in-order queue and its programs. Recording events costs time for each kernel, so
// a second queue, which does, takes the place of the first during a profile.
class Session : public Device {
 public:
  // On a CPU device, `info.compute_units` may be fewer than it has. `features` replace those that the device reports.
  Session(const DeviceInfo& info, const Path& cache_path, const std::optional<Features>& features = {});

  // The session for a user's choices, which is opened once and lasts as long as the process.
  static Session& open(const Choices& choices, Index threads);

  const DeviceInfo& info() const override { return info_; }
  std::unique_ptr<DeviceMemory> allocate(Index bytes) override { return make_memory(bytes); }
  // Throws InputError if a kernel found an index outside its axis.
  void finish() override;
  void start_profile() override;
  double end_profile() override;
  ProgramCounts program_counts() const override { return programs_.counts(); }
  double measure_peak_gflops() override;
  double measure_read_gbps() override;
  void flush_caches() override;

  // Weights lie one after the other, so that a prefetch runs on into the next layer's.
  enum class Use { any, weights };
  std::unique_ptr<Memory> make_memory(Index bytes, Use use = Use::any);
  // A buffer that already holds these bytes.
  std::shared_ptr<Memory> make_constant(std::span<const std::byte> bytes);
  Programs& programs() { return programs_; }
  const Features& features() const { return programs_.features(); }
  // These two are for a library that takes C handles. The queue is another during a profile, so it must not be kept.
  cl_device_id device() const { return device_.get(); }
  cl_command_queue queue() const { return queue_.get(); }

  void enqueue(const cl::Kernel& kernel, const std::array<std::size_t, 2>& items, std::size_t group);

  // A kernel cannot throw, so it leaves an index that is outside its axis here, as a BadIndex.
  const Memory& bad_index();
  // Makes the next `finish` look there.
  void await_index_check() { awaits_index_check_ = true; }

  // For a library that queues kernels itself and returns no events for most of them. A profile counts the time between
  // markers queued before and after the call.
  template <class Call>
  void enqueue_by(const Call& call) {
    cl::Event before = mark();
    call();
    if (profiling_) spans_.push_back({std::move(before), mark()});
  }

 private:
  // The time from the end of `before` to the end of `last`. If `before` is null, it is the duration of `last`.
  struct Span {
    cl::Event before;
    cl::Event last;
  };

  cl::Event mark();
  void clear_bad_index();

  DeviceInfo info_;
  cl::Device device_;
  cl::Context context_;
  cl::CommandQueue queue_;
  cl::CommandQueue idle_queue_;
  Programs programs_;
  std::unique_ptr<Memory> bad_index_;
  bool awaits_index_check_ = false;
  bool profiling_ = false;
  std::vector<Span> spans_;
  std::function<void()> flusher_;
};

inline Session& session_of(const Request& request) { return static_cast<Session&>(*request.device); }

}  // namespace ridge::opencl
