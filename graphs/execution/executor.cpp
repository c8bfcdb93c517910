#include "graphs/execution/executor.h"

#include <algorithm>
#include <map>
#include <utility>

#include "graphs/execution/lowering.h"
#include "graphs/execution/step.h"
#include "kernels/core/chain.h"
#include "kernels/core/lookahead.h"
#include "support/clock.h"
#include "support/error.h"

namespace ridge {
namespace {

// A kernel throws InputError for data that it cannot take, such as an index outside its table.
void run_step(const Step& step) {
  try {
    step.kernel->run();
  } catch (const InputError& error) {
    fail("layer '{}': {}", step.layer, error.what());
  }
}

void check_buffer_size(const Plan& plan, const PlanPort& port, std::size_t bytes) {
  const Slot& slot = plan.slots[port.slot];
  const Index needed = stored_size(slot.encoding.type, element_count(slot.shape));
  if (std::cmp_equal(bytes, needed)) return;
  fail("'{}' is {} of {}, which takes {} bytes, and the buffer has {}", port.name, shape_text(slot.shape),
       type_name(slot.encoding.type), needed, bytes);
}

}  // namespace

struct Executor::Memory {
  AlignedMemory arena;
  AlignedMemory state;
  std::vector<std::unique_ptr<DeviceMemory>> banks;  // the device's arena, in buffers of Plan::bank_bytes
  std::map<SlotId, std::unique_ptr<DeviceMemory>> device_constants;
  std::map<std::size_t, Chain> chains;  // by their first steps
};

Executor::Executor(Executor&& other) noexcept = default;
Executor& Executor::operator=(Executor&& other) noexcept = default;
Executor::~Executor() = default;

Executor::Executor(Plan plan) : plan_(std::move(plan)), memory_(std::make_unique<Memory>()) {
  memory_->arena = AlignedMemory(plan_.host_arena_bytes + kReadableSlack);
  if (plan_.runtime->device != nullptr) allocate_on_device();
  memory_->state = AlignedMemory(plan_.state_bytes());
  std::byte* state = memory_->state.bytes();
  Lookahead* previous = nullptr;
  for (const Step& step : plan_.steps) {
    Binding binding{.output = buffer(step.output()), .scratch = step.scratch ? buffer(*step.scratch) : Buffer()};
    for (const SlotId input : step.inputs) binding.inputs.push_back(buffer(input));
    for (const SlotId output : std::span(step.outputs).subspan(1)) binding.more_outputs.push_back(buffer(output));
    binding.state.data = std::exchange(state, state + round_up(step.kernel->traits().state_bytes, kCacheLine));
    step.kernel->bind(std::move(binding));
    previous = Lookahead::follow(previous, *step.kernel);
  }
  for (const Range group : step_groups(plan_)) {
    if (group.size() == 1) continue;
    std::vector<Chain::Link> links;
    for (const Step& step : std::span(plan_.steps).subspan(group.begin, group.size()))
      links.push_back({step.kernel.get(), step.problem, step.chain_step});
    memory_->chains.try_emplace(group.begin, links, plan_.runtime->threads);
  }
}

void Executor::allocate_on_device() {
  Device& device = *plan_.runtime->device;
  for (Index start = 0; start < plan_.device_arena_bytes; start += plan_.bank_bytes()) {
    memory_->banks.push_back(device.allocate(std::min(plan_.bank_bytes(), plan_.device_arena_bytes - start)));
  }
  for (SlotId id = 0; id < plan_.slots.size(); ++id) {
    const Slot& slot = plan_.slots[id];
    if (slot.device == nullptr || !slot.is_constant()) continue;
    memory_->device_constants[id] = device.allocate(slot.bytes());
    memory_->device_constants[id]->upload(0, std::span(slot.constant.bytes(), slot.bytes()));
    device.finish();
  }
}

Buffer Executor::buffer(SlotId slot) const {
  const Slot& root = plan_.slots[plan_.root(slot)];
  const Index offset = plan_.offset_in_root(slot);
  const Index pixel_stride = plan_.slots[slot].pixel_stride;
  if (root.device == nullptr) {
    return {(root.is_constant() ? root.constant.bytes() : memory_->arena.bytes() + root.offset) + offset, pixel_stride};
  }
  if (root.is_constant()) return {nullptr, pixel_stride, memory_->device_constants.at(plan_.root(slot)).get(), offset};
  const Index bank = plan_.bank_bytes();
  return {nullptr, pixel_stride, memory_->banks[root.offset / bank].get(), root.offset % bank + offset};
}

void Executor::set_inputs(const std::vector<Tensor>& inputs) {
  if (inputs.size() != plan_.inputs.size())
    fail("the network has {} inputs, not {}", plan_.inputs.size(), inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const PlanPort& port = plan_.inputs[i];
    const Shape& shape = plan_.slots[port.slot].shape;
    if (inputs[i].shape != shape) {
      fail("input '{}' is {}, not {}", port.name, shape_text(shape), shape_text(inputs[i].shape));
    }
    if (std::ssize(inputs[i].values) != element_count(shape)) {
      fail<std::logic_error>("input '{}' is {}, and has {} values", port.name, shape_text(shape),
                             inputs[i].values.size());
    }
    const DataType type = plan_.slots[port.slot].encoding.type;
    void* const place = buffer(port.slot).data;
    inputs[i].type == type ? inputs[i].pack(place) : inputs[i].as(type).pack(place);
  }
}

std::vector<Tensor> Executor::outputs() const {
  std::vector<Tensor> tensors;
  for (const PlanPort& port : plan_.outputs) {
    const Slot& slot = plan_.slots[port.slot];
    tensors.push_back(Tensor::unpack(slot.shape, slot.encoding.type, buffer(port.slot).data));
  }
  return tensors;
}

void Executor::write_input(std::size_t input, std::span<const std::byte> bytes) {
  const PlanPort& port = plan_.inputs.at(input);
  check_buffer_size(plan_, port, bytes.size());
  std::ranges::copy(bytes, static_cast<std::byte*>(buffer(port.slot).data));
}

void Executor::read_output(std::size_t output, std::span<std::byte> bytes) const {
  const PlanPort& port = plan_.outputs.at(output);
  check_buffer_size(plan_, port, bytes.size());
  std::copy_n(static_cast<const std::byte*>(buffer(port.slot).data), bytes.size(), bytes.begin());
}

const Shape& Executor::input_shape(std::size_t input) const { return plan_.slots[plan_.inputs.at(input).slot].shape; }

const Shape& Executor::output_shape(std::size_t output) const {
  return plan_.slots[plan_.outputs.at(output).slot].shape;
}

DataType Executor::input_type(std::size_t input) const {
  return plan_.slots[plan_.inputs.at(input).slot].encoding.type;
}

DataType Executor::output_type(std::size_t output) const {
  return plan_.slots[plan_.outputs.at(output).slot].encoding.type;
}

void Executor::set_positions(Range positions) {
  for (const Step& step : plan_.steps) step.kernel->set_positions(positions);
}

void Executor::run() {
  const FlushedDenormals flushed;
  bool queued = false;
  for (std::size_t i = 0; i < plan_.steps.size();) {
    const Step& step = plan_.steps[i];
    const bool on_device = step.kernel->traits().device != nullptr;
    if (queued && !on_device) plan_.runtime->finish();
    if (step.chain_step > 0) {
      Chain& chain = memory_->chains.at(i);
      chain.run();
      i += chain.size();
    } else {
      run_step(step);
      ++i;
    }
    queued = on_device;
  }
  if (queued) plan_.runtime->finish();
}

std::vector<double> Executor::run_timing_steps() {
  const FlushedDenormals flushed;
  std::vector<double> seconds;
  seconds.reserve(plan_.steps.size());
  while (seconds.size() < plan_.steps.size()) {
    const Step& step = plan_.steps[seconds.size()];
    if (step.chain_step > 0) {
      std::ranges::copy(memory_->chains.at(seconds.size()).run_timing_links(), std::back_inserter(seconds));
      continue;
    }
    const Stopwatch stopwatch;
    run_step(step);
    plan_.runtime->finish();
    seconds.push_back(stopwatch.seconds());
  }
  return seconds;
}

std::vector<Tensor> evaluate(Graph graph, const Provider& provider, Index threads, const std::vector<Tensor>& inputs,
                             const Choices& choices) {
  Executor executor(lower(std::move(graph), provider, threads, choices));
  executor.set_inputs(inputs);
  executor.run();
  return executor.outputs();
}

}  // namespace ridge
