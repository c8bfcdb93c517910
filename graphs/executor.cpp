#include "graphs/executor.h"

#include <algorithm>
#include <utility>

#include "graphs/lowering.h"
#include "support/clock.h"
#include "support/error.h"

namespace ridge {

Executor::Executor(Plan plan) : plan_(std::move(plan)), arena_(plan_.arena_bytes + kReadableSlack) {
  for (const Step& step : plan_.steps) {
    Binding binding{.output = buffer(step.output), .scratch = step.scratch ? buffer(*step.scratch).data : nullptr};
    for (const SlotId input : step.inputs) binding.inputs.push_back(buffer(input));
    step.kernel->bind(std::move(binding));
  }
}

Buffer Executor::buffer(SlotId slot) const {
  const Slot& root = plan_.slots[plan_.root(slot)];
  std::byte* start = root.is_constant() ? root.constant.bytes() : arena_.bytes() + root.offset;
  return {start + plan_.offset_in_root(slot), plan_.slots[slot].pixel_stride};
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
    std::ranges::copy(inputs[i].values, buffer(port.slot).floats());
  }
}

std::vector<Tensor> Executor::outputs() const {
  std::vector<Tensor> tensors;
  for (const PlanPort& port : plan_.outputs) {
    const Shape& shape = plan_.slots[port.slot].shape;
    const float* values = buffer(port.slot).floats();
    tensors.push_back({shape, {values, values + element_count(shape)}});
  }
  return tensors;
}

void Executor::run() {
  const FlushedDenormals flushed;
  for (const Step& step : plan_.steps) step.kernel->run();
}

std::vector<double> Executor::run_timing_steps() {
  const FlushedDenormals flushed;
  std::vector<double> seconds;
  seconds.reserve(plan_.steps.size());
  for (const Step& step : plan_.steps) {
    const Stopwatch stopwatch;
    step.kernel->run();
    seconds.push_back(stopwatch.seconds());
  }
  return seconds;
}

std::vector<Tensor> evaluate(Graph graph, const Provider& provider, Index threads, const std::vector<Tensor>& inputs) {
  Executor executor(lower(std::move(graph), provider, threads));
  executor.set_inputs(inputs);
  executor.run();
  return executor.outputs();
}

}  // namespace ridge
