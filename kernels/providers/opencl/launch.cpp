#include "kernels/providers/opencl/launch.h"

#include "kernels/core/f32_fallback.h"
#include "kernels/core/loops.h"
#include "kernels/providers/opencl/arguments.h"
#include "support/error.h"

namespace ridge::opencl {
namespace {

// Past 65535 items along a dimension PoCL compiles the kernel a second time, which the cache would not cover.
constexpr Index kMostItemsAcross = 32768;

class QueuedKernel : public LaunchingKernel {
 public:
  QueuedKernel(KernelTraits traits, LayOut lay_out) : lay_out_(std::move(lay_out)) { traits_ = std::move(traits); }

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

  LayOut lay_out_;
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

void Launch::add(const Operand& operand) {
  add(static_cast<const Memory&>(*operand.memory));
  if (tensors_ == kMostTensors) fail<std::logic_error>("a kernel has too many tensors");
  header_.tensors[tensors_++] = operand.storage;
}

void Launch::add(const Memory& memory) {
  check(kernel_.setArg(arguments_.size(), memory.buffer()), kSettingArgument);
  arguments_.push_back({&memory});
}

void Launch::add(const IndexCheck& index_check) {
  add(session_->bad_index());
  checks_indices_ = index_check.awaited;
}

void Launch::set_tasks(Index tasks) {
  header_.tasks = tasks;
  set(0, header_);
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

KernelPtr make_queued_kernel(const Request& request, KernelTraits traits, LayOut lay_out) {
  const Problem& problem = request.problem;
  for (const Shape& shape : problem.inputs) Int::require(element_count(shape));
  Int::require(element_count(problem.output));
  traits.device = request.device;
  if (traits.in_place && problem.input_encoding(*traits.in_place).bytes() != problem.output_encoding().bytes()) {
    traits.in_place.reset();
  }
  const bool in_f32 = is_16_bit(problem.precision) ? !moves_values(problem.op)
                                                   : problem.precision == Precision::int8 && problem.macs() > 0 &&
                                                         !is_integer(problem, request.parameters);
  if (in_f32 && traits.remark.empty()) traits.remark = kF32Arithmetic;
  return std::make_unique<QueuedKernel>(std::move(traits), std::move(lay_out));
}

}  // namespace ridge::opencl
