#include "bench/kernels/lowered_kernel.h"

#include <algorithm>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "graphs/execution/lowering.h"
#include "graphs/execution/memory_planner.h"
#include "graphs/execution/step.h"
#include "graphs/ir/builder.h"
#include "graphs/passes/optimize.h"
#include "graphs/precision/precision.h"
#include "kernels/core/work.h"
#include "kernels/runtime/device.h"
#include "support/error.h"

namespace ridge {
namespace {

// The problem as a network. An image that arrives channels-last is an input of that shape, and a transposition, which
// is only a view.
Graph one_layer_graph(const Request& request) {
  const Problem& problem = request.problem;
  const Parameters& parameters = request.parameters;
  Builder builder;
  builder.start_layer(std::string(op_name(problem.op)));
  std::vector<ValueId> inputs;
  for (const Shape& shape : problem.inputs) {
    const std::size_t i = inputs.size();
    if (parameters.constant_inputs.contains(i)) {
      inputs.push_back(builder.constant(parameters.constant_inputs.at(i)));
    } else if (request.arriving[i] == Layout::channels_last) {
      const ValueId image = builder.input(std::to_string(i), in_order(shape, {0, 2, 3, 1}));
      inputs.push_back(builder.add(Transpose{{0, 3, 1, 2}}, {image}));
    } else {
      inputs.push_back(builder.input(std::to_string(i), shape));
    }
  }
  builder.output("output", builder.add(problem.op, inputs, parameters));
  return optimize(stored_in(builder.finish(), storage_type(problem.precision)));
}

// The provider, with its kernels on the threads and the device of a request, whichever runtime asks for them.
Provider on_runtime_of(const Provider& provider, const Request& outer) {
  Provider lent = provider;
  lent.widens_f16 = false;  // a kernel's tensors are of its row's precision
  lent.factory = [&](const Request& request) {
    return provider.factory({request.problem, request.parameters, outer.threads, request.arriving, outer.device,
                             outer.algorithm, outer.optimisations});
  };
  if (outer.device != nullptr) lent.open_device = [&](const Choices&, Index) -> Device& { return *outer.device; };
  return lent;
}

// The step's operator, if it changes only the encoding or the memory of a tensor, or the layout of one of this shape.
const Convert* port_conversion(const Step& step, const Shape& shape) {
  const auto* change = std::get_if<Convert>(&step.problem.op);
  return change != nullptr && (change->from == change->to || step.problem.output == shape) ? change : nullptr;
}

// These two move a port past the conversions next to it, which are dropped, and return its layout.
Layout skip_conversions_after(PlanPort& input, const Shape& shape, Layout layout, Plan& plan) {
  const auto reads_input = [&](const Step& step) {
    return std::ranges::any_of(step.inputs, [&](SlotId slot) { return plan.root(slot) == plan.root(input.slot); });
  };
  while (std::ranges::count_if(plan.steps, reads_input) == 1) {
    const auto step = std::ranges::find_if(plan.steps, reads_input);
    const Convert* change = port_conversion(*step, shape);
    if (change == nullptr) break;
    if (change->from != change->to) layout = change->to;
    input.slot = step->output();
    plan.steps.erase(step);
  }
  return layout;
}

Layout skip_conversions_before(PlanPort& output, const Shape& shape, Plan& plan) {
  Layout layout = Layout::channels_first;
  while (const Convert* change = port_conversion(plan.steps.back(), shape)) {
    if (change->from != change->to) layout = change->from;
    output.slot = plan.steps.back().inputs[0];
    plan.steps.pop_back();
  }
  return layout;
}

// The plan's ports are the kernel's buffers, and its arena is the kernel's scratch memory.
class LoweredKernel : public Kernel {
 public:
  // `provider` is on the request's runtime. `reason` is why it has no kernel of its own.
  LoweredKernel(const Provider& provider, const Request& request, const std::string& reason)
      : plan_(lower(one_layer_graph(request), provider, 1,
                    {.optimisations = Optimisations::all_but("in_place+chains")})) {
    const Problem& problem = request.problem;
    traits_ = uniform_traits("", problem, Layout::channels_first);
    traits_.device = request.device;
    auto port = plan_.inputs.begin();
    for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
      if (request.parameters.constant_inputs.contains(i)) {
        traits_.packed.insert(i);
      } else {
        traits_.inputs[i] = skip_conversions_after(*port++, problem.inputs[i], request.arriving[i], plan_);
      }
    }
    traits_.output = skip_conversions_before(plan_.outputs[0], problem.output, plan_);
    const auto is_elsewhere = [&](SlotId slot) { return plan_.slots[slot].device != request.device; };
    for (const Step& step : plan_.steps) {
      if (step.provider != &provider || std::ranges::any_of(step.inputs, is_elsewhere)) {
        fail<Unsupported>("{}, and a network would leave its {} to {}", reason, op_name(step.problem.op),
                          step.provider != &provider ? step.provider->name : "the host");
      }
    }
    // Steps may work in place only now, when the planner knows which slots are the inputs that it must keep.
    plan_.runtime->optimisations = request.optimisations;
    for (Slot& slot : plan_.slots) slot.offset = 0;
    remove_copies(plan_);
    place_slots(plan_);
    traits_.scratch_bytes = request.device != nullptr ? plan_.device_arena_bytes : plan_.host_arena_bytes;
    describe_steps(problem);
  }

  void run() override {
    for (const Step& step : plan_.steps) step.kernel->run();
  }

 private:
  void describe_steps(const Problem& problem) {
    Index macs = 0;
    Index weight_bytes = 0;
    for (const Step& step : plan_.steps) {
      const KernelTraits& own = step.kernel->traits();
      traits_.algorithm += fmt::format("{} {} ({})", traits_.algorithm.empty() ? "lowered to" : ",",
                                       op_name(step.problem.op), own.algorithm);
      if (!own.remark.empty()) traits_.remark = own.remark;
      if (step.problem.macs() == 0) continue;
      const Work work = executed_work(step.problem, own);
      macs += work.operations / 2;
      weight_bytes += work.weight_bytes;
    }
    if (macs > 0) traits_.transformed = {macs, weight_bytes / stored_size(storage_type(problem.precision))};
  }

  static Buffer advanced(Buffer buffer, Index bytes) {
    if (buffer.memory == nullptr) return {buffer.as<std::byte>() + bytes};
    buffer.offset += bytes;
    return buffer;
  }

  Buffer place_root(const Slot& root) {
    if (!root.is_constant()) return advanced(binding_.scratch, root.offset);
    if (root.device == nullptr) return {root.constant.bytes()};
    DeviceMemory& memory = *device_constants_.emplace_back(root.device->allocate(root.bytes()));
    memory.upload(0, std::span(root.constant.bytes(), root.bytes()));
    root.device->finish();
    return {.memory = &memory};
  }

  void on_bind() override {
    std::map<SlotId, Buffer> roots = {{plan_.root(plan_.outputs[0].slot), binding_.output}};
    auto port = plan_.inputs.begin();
    for (std::size_t i = 0; i < binding_.inputs.size(); ++i) {
      if (!traits_.packed.contains(i)) roots[plan_.root(port++->slot)] = binding_.inputs[i];
    }
    const auto buffer_of = [&](SlotId slot) {
      const SlotId root = plan_.root(slot);
      if (!roots.contains(root)) roots[root] = place_root(plan_.slots[root]);
      Buffer buffer = advanced(roots[root], plan_.offset_in_root(slot));
      buffer.pixel_stride = plan_.slots[slot].pixel_stride;
      return buffer;
    };
    for (const Step& step : plan_.steps) {
      Binding buffers{.output = buffer_of(step.output()),
                      .scratch = step.scratch ? buffer_of(*step.scratch) : Buffer()};
      for (const SlotId input : step.inputs) buffers.inputs.push_back(buffer_of(input));
      step.kernel->bind(std::move(buffers));
    }
  }

  Plan plan_;
  std::vector<std::unique_ptr<DeviceMemory>> device_constants_;
};

}  // namespace

Provider with_lowered_kernels(const Provider& provider) {
  Provider wider = provider;
  wider.factory = [&provider](const Request& request) -> KernelPtr {
    try {
      return provider.factory(request);
    } catch (const Unsupported& reason) {
      const Problem& problem = request.problem;
      if (!is_composite(problem.op) && !std::holds_alternative<Deconv>(problem.op)) throw;
      if (problem.precision == Precision::int8) {
        fail<Unsupported>("{}, and in int8 its parts need the scales that only a network has", reason.what());
      }
      return std::make_unique<LoweredKernel>(on_runtime_of(provider, request), request, reason.what());
    }
  };
  return wider;
}

}  // namespace ridge
