#include "kernels/providers/opencl/session.h"

#include <tuple>

#include "kernels/providers/opencl/devices.h"
#include "kernels/providers/opencl/peaks.h"
#include "support/error.h"

namespace ridge::opencl {
namespace {

// Releasing a whole device does nothing, so both kinds can have an owner.
DeviceHandle take_device(const DeviceInfo& wanted) {
  const DeviceInfo whole = list_devices().at(wanted.index);
  if (wanted.compute_units < whole.compute_units) return limit_device(whole, wanted.compute_units);
  return DeviceHandle(device_at(wanted.index));
}

cl_context make_context(cl_device_id device) {
  auto* const platform = query<cl_platform_id>(clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
  const std::array<cl_context_properties, 3> properties = {CL_CONTEXT_PLATFORM,
                                                           reinterpret_cast<cl_context_properties>(platform), 0};
  return create("making a context", clCreateContext, properties.data(), 1U, &device, nullptr, nullptr);
}

}  // namespace

Memory::Memory(cl_context context, cl_command_queue queue, Index bytes)
    : queue_(queue),
      bytes_(bytes),
      handle_(create("making a buffer", clCreateBuffer, context, CL_MEM_READ_WRITE, bytes, nullptr)) {}

void Memory::upload(Index offset, std::span<const std::byte> bytes) {
  check(clEnqueueWriteBuffer(queue_, handle(), CL_FALSE, offset, bytes.size(), bytes.data(), 0, nullptr, nullptr),
        "uploading");
}

void Memory::download(Index offset, std::span<std::byte> bytes) const {
  check(clEnqueueReadBuffer(queue_, handle(), CL_FALSE, offset, bytes.size(), bytes.data(), 0, nullptr, nullptr),
        "reading back");
}

void Memory::write(Index offset, std::span<const std::byte> bytes) {
  upload(offset, bytes);
  check(clFinish(queue_), "uploading");
}

Session::Session(const DeviceInfo& info, const Path& cache_path)
    : info_(info),
      device_(take_device(info)),
      context_(make_context(device_.get())),
      queue_(create("making a queue", clCreateCommandQueue, context_.get(), device_.get(), CL_QUEUE_PROFILING_ENABLE)),
      programs_(context_.get(), device_.get(), info, cache_path) {}

Session& Session::open(const Choices& choices, Index threads) {
  DeviceInfo info = choose_device(list_devices(choices.most_device_threads), choices.device);
  if (info.is_cpu()) info.compute_units = std::min(info.compute_units, threads);
  const Path cache_path = program_cache_path(choices.program_cache);
  // Never destroyed: at exit, a driver may be gone before the objects that it made.
  static auto& sessions = *new std::map<std::tuple<Index, Index, Path>, Session>;
  return sessions.try_emplace({info.index, info.compute_units, cache_path}, info, cache_path).first->second;
}

std::unique_ptr<Memory> Session::make_memory(Index bytes) {
  if (bytes > info_.max_buffer_bytes) {
    fail<Unsupported>("{} bytes are needed in one buffer, and on {} that holds at most {}", bytes, info_.name,
                      info_.max_buffer_bytes);
  }
  return std::make_unique<Memory>(context_.get(), queue(), bytes);
}

std::shared_ptr<Memory> Session::make_constant(std::span<const std::byte> bytes) {
  std::shared_ptr<Memory> memory = make_memory(std::ssize(bytes));
  memory->write(0, bytes);
  return memory;
}

void Session::enqueue(cl_kernel kernel, const std::array<std::size_t, 2>& items, std::size_t group) {
  const std::array<std::size_t, 2> local = {group, 1};
  cl_event event = nullptr;
  check(clEnqueueNDRangeKernel(queue(), kernel, 2, nullptr, items.data(), local.data(), 0, nullptr,
                               profiling_ ? &event : nullptr),
        "launching a kernel");
  if (profiling_) spans_.push_back({nullptr, EventHandle(event)});
}

EventHandle Session::mark() {
  cl_event event = nullptr;
  if (profiling_) check(clEnqueueMarkerWithWaitList(queue(), 0, nullptr, &event), "queueing a marker");
  return EventHandle(event);
}

void Session::finish() { check(clFinish(queue()), "running kernels"); }

void Session::start_profile() {
  spans_.clear();
  profiling_ = true;
}

double Session::end_profile() {
  profiling_ = false;
  finish();
  const auto moment = [](const EventHandle& event, cl_profiling_info which) {
    return query<cl_ulong>(clGetEventProfilingInfo, event.get(), which);
  };
  cl_ulong nanoseconds = 0;
  for (const Span& span : spans_) {
    nanoseconds += moment(span.last, CL_PROFILING_COMMAND_END);
    nanoseconds -= span.before != nullptr ? moment(span.before, CL_PROFILING_COMMAND_END)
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
