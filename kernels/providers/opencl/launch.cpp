#include "kernels/providers/opencl/launch.h"

#include "kernels/providers/opencl/arguments.h"

namespace ridge::opencl {
namespace {

// Past 65535 items along a dimension PoCL compiles the kernel a second time, which the cache would not cover.
constexpr Index kMostItemsAcross = 32768;

class QueuedKernel : public LaunchingKernel {
 public:
  QueuedKernel(KernelTraits traits, std::function<Launches(const Binding&)> lay_out) : lay_out_(std::move(lay_out)) {
    traits_ = std::move(traits);
  }

  void run() override {
    for (const Launch& launch : launches_) launch.enqueue();
  }

  std::vector<LaunchDescription> launches() const override {
    std::vector<LaunchDescription> all(launches_.size());
    std::ranges::transform(launches_, all.begin(), &Launch::description);
    return all;
  }

 private:
  void on_bind() override { launches_ = lay_out_(binding_); }

  std::function<Launches(const Binding&)> lay_out_;
  Launches launches_;
};

}  // namespace

void Launch::enqueue() const {
  session_->enqueue(kernel_, items_, program_->group);
  if (checks_indices_) session_->await_index_check();
}

LaunchDescription Launch::description() const {
  return {program_->key,
          program_->group,
          items_,
          arguments_,
          checks_indices_,
          std::bind_front(&Program::binary, program_),
          std::bind_front(&Program::source, program_)};
}

void Launch::set(cl_uint position, const Memory& memory) {
  arguments_[position].memory = &memory;
  check(kernel_.setArg(position, memory.buffer()), kSettingArgument);
}

void Launch::set(cl_uint position, const IndexCheck& index_check) {
  set(position, session_->bad_index());
  checks_indices_ = index_check.awaited;
}

void Launch::set_tasks(Index tasks) {
  set(0, Int(tasks));
  const Index group = program_->group;
  const Index groups = std::max(divide_up(tasks, group), Index{1});
  const Index down = divide_up(groups, kMostItemsAcross / group);
  items_ = {static_cast<std::size_t>(divide_up(groups, down) * group), static_cast<std::size_t>(down)};
}

void Launch::complete(Index tasks) {
  // Some drivers finish compiling only at the first launch, so a new program gets one with nothing to do.
  if (program_->awaits_storing) {
    set_tasks(0);
    enqueue();
    session_->finish();
    session_->programs().store(*program_);
  }
  set_tasks(tasks);
}

KernelPtr make_queued_kernel(const Request& request, KernelTraits traits,
                             std::function<Launches(const Binding&)> lay_out) {
  traits.device = request.device;
  return std::make_unique<QueuedKernel>(std::move(traits), std::move(lay_out));
}

}  // namespace ridge::opencl
