#include "kernels/providers/opencl/session.h"

#include <array>
#include <bit>
#include <tuple>
#include <utility>

#include "kernels/providers/opencl/arguments.h"
#include "kernels/providers/opencl/devices.h"
#include "kernels/providers/opencl/peaks.h"
#include "support/error.h"
#include "support/system/memory.h"

namespace ridge::opencl {
namespace {

constexpr Index kHostSlack = 128;  // the alignment of OpenCL's largest vector

Memory::HostMemory own_host_memory(Index bytes) {
  const auto memory = std::make_shared<AlignedMemory>(bytes);
  return {memory, memory->bytes()};
}

cl::Device take_device(const DeviceInfo& wanted) {
  const DeviceInfo whole = list_devices().at(wanted.index);
  if (wanted.compute_units < whole.compute_units) return limit_device(whole, wanted.compute_units);
  return device_at(wanted.index);
}

cl::Context make_context(const cl::Device& device) {
  const cl::Platform platform(checked_info<CL_DEVICE_PLATFORM>(device));
  const std::array<cl_context_properties, 3> properties = {CL_CONTEXT_PLATFORM,
                                                           reinterpret_cast<cl_context_properties>(platform()), 0};
  cl_int status = CL_SUCCESS;
  cl::Context context(device, properties.data(), nullptr, nullptr, &status);
  check(status, "making a context");
  return context;
}

cl::CommandQueue make_queue(const cl::Context& context, const cl::Device& device,
                            cl_command_queue_properties properties) {
  cl_int status = CL_SUCCESS;
  cl::CommandQueue queue(context, device, properties, &status);
  check(status, "making a queue");
  return queue;
}

}  // namespace

Memory::Memory(const cl::Context& context, const cl::CommandQueue& queue, Index bytes, HostMemory host)
    : queue_(queue), bytes_(bytes) {
  void* start = host.get();
  if (std::size_t room = bytes + kHostSlack; host) std::align(kHostSlack, bytes, start, room);
  cl_int status = CL_SUCCESS;
  buffer_ = cl::Buffer(context, CL_MEM_READ_WRITE | (host ? CL_MEM_USE_HOST_PTR : 0), static_cast<std::size_t>(bytes),
                       start, &status);
  check(status, "making a buffer");
  if (!host) return;
  // Queued commands may keep the buffer alive after this object.
  const auto release = [](cl_mem /*buffer*/, void* kept) { delete static_cast<HostMemory*>(kept); };
  check(buffer_.setDestructorCallback(release, new HostMemory(std::move(host))), "making a buffer");
}

void Memory::upload(Index offset, std::span<const std::byte> bytes) {
  check(queue_.enqueueWriteBuffer(buffer_, CL_FALSE, offset, bytes.size(), bytes.data()), "uploading");
}

void Memory::download(Index offset, std::span<std::byte> bytes) const {
  check(queue_.enqueueReadBuffer(buffer_, CL_FALSE, offset, bytes.size(), bytes.data()), "reading back");
}

void Memory::write(Index offset, std::span<const std::byte> bytes) {
  upload(offset, bytes);
  check(queue_.finish(), "uploading");
}

Session::Session(const DeviceInfo& info, const Path& cache_path, const std::optional<Features>& features)
    : info_(info),
      device_(take_device(info)),
      context_(make_context(device_)),
      queue_(make_queue(context_, device_, 0)),
      idle_queue_(make_queue(context_, device_, CL_QUEUE_PROFILING_ENABLE)),
      programs_(context_, device_, info, cache_path, features.value_or(Features::of(device_))) {}

Session& Session::open(const Choices& choices, Index threads) {
  DeviceInfo info = choose_device(list_devices(choices.most_device_threads), choices.device);
  if (info.is_cpu()) info.compute_units = std::min(info.compute_units, threads);
  const Path cache_path = program_cache_path(choices.program_cache);
  // Never destroyed: at exit, a driver may be gone before the objects that it made.
  static auto& sessions = *new std::map<std::tuple<Index, Index, Path>, Session>;
  return sessions.try_emplace({info.index, info.compute_units, cache_path}, info, cache_path).first->second;
}

std::unique_ptr<Memory> Session::make_memory(Index bytes, Use use) {
  if (bytes > info_.max_buffer_bytes) {
    fail<Unsupported>("{} bytes are needed in one buffer, and on {} that holds at most {}", bytes, info_.name,
                      info_.max_buffer_bytes);
  }
  // A CPU device works in the host's memory, for which a driver would not ask for huge pages.
  const auto on_host = use == Use::weights ? consecutive_memory : own_host_memory;
  return std::make_unique<Memory>(context_, queue_, bytes, info_.is_cpu() ? on_host(bytes + kHostSlack) : nullptr);
}

std::shared_ptr<Memory> Session::make_constant(std::span<const std::byte> bytes) {
  std::shared_ptr<Memory> memory = make_memory(std::ssize(bytes));
  memory->write(0, bytes);
  return memory;
}

void Session::enqueue(const cl::Kernel& kernel, const std::array<std::size_t, 2>& items, std::size_t group) {
  cl::Event event;
  check(queue_.enqueueNDRangeKernel(kernel, cl::NullRange, cl::NDRange(items[0], items[1]), cl::NDRange(group, 1),
                                    nullptr, profiling_ ? &event : nullptr),
        "launching a kernel");
  if (profiling_) spans_.push_back({cl::Event(), std::move(event)});
}

cl::Event Session::mark() {
  cl::Event event;
  if (profiling_) check(queue_.enqueueMarkerWithWaitList(nullptr, &event), "queueing a marker");
  return event;
}

const Memory& Session::bad_index() {
  if (bad_index_ == nullptr) {
    bad_index_ = make_memory(sizeof(BadIndex));
    clear_bad_index();
  }
  return *bad_index_;
}

void Session::clear_bad_index() { bad_index_->write(0, std::array<std::byte, sizeof(BadIndex)>{}); }

void Session::finish() {
  const bool checks = std::exchange(awaits_index_check_, false);
  BadIndex bad;
  if (checks) bad_index_->download(0, std::as_writable_bytes(std::span(&bad, 1)));
  check(queue_.finish(), "running kernels");
  const auto size = std::bit_cast<std::int32_t>(bad.size);
  if (size == 0) return;
  clear_bad_index();
  within("a gather or a scatter", [&] { Gather::position(std::bit_cast<Index>(bad.index), size); });
}

void Session::start_profile() {
  finish();
  spans_.clear();
  if (!std::exchange(profiling_, true)) std::swap(queue_, idle_queue_);
}

double Session::end_profile() {
  check(queue_.finish(), "running kernels");
  if (std::exchange(profiling_, false)) std::swap(queue_, idle_queue_);
  finish();
  const auto moment = [](const cl::Event& event, cl_profiling_info which) {
    cl_ulong stamp = 0;
    check(event.getProfilingInfo(which, &stamp), kReadingProperty);
    return stamp;
  };
  cl_ulong nanoseconds = 0;
  for (const Span& span : spans_) {
    nanoseconds += moment(span.last, CL_PROFILING_COMMAND_END);
    nanoseconds -= span.before.get() != nullptr ? moment(span.before, CL_PROFILING_COMMAND_END)
                                                : moment(span.last, CL_PROFILING_COMMAND_START);
  }
  spans_.clear();
  return static_cast<double>(nanoseconds) * 1e-9;
}

double Session::measure_peak_gflops() { return opencl::measure_peak_gflops(*this); }

double Session::measure_read_gbps() { return opencl::measure_read_gbps(*this); }

void Session::flush_caches() {
  if (!flusher_) flusher_ = make_cache_flusher(*this);
  flusher_();
}

}  // namespace ridge::opencl
