#include "graphs/lowering.h"

#include <map>
#include <utility>

#include "graphs/memory_planner.h"
#include "support/error.h"

namespace ridge {
namespace {

class Lowering {
 public:
  Lowering(Graph graph, const Provider& provider, Index threads)
      : graph_(std::move(graph)),
        provider_(provider),
        plan_{std::make_unique<Threads>(threads, provider.dispatcher)},
        slots_(graph_.values.size()) {}

  Plan lower() {
    for (const Port& input : graph_.inputs) {
      slots_[input.value] = add_slot(graph_.shape(input.value), Layout::planar);
      plan_.inputs.push_back({input.name, slot_of(input.value)});
    }
    for (Node& node : graph_.nodes) {
      slots_[node.output] = lower_node(node);
      node.parameters = {};
    }
    for (const Port& output : graph_.outputs) {
      plan_.outputs.push_back({output.name, in_layout(slot_of(output.value), Layout::planar, output.name)});
    }
    plan_memory(plan_);
    return std::move(plan_);
  }

 private:
  SlotId add_slot(const Shape& shape, Layout layout, std::optional<SlotId> parent = std::nullopt) {
    plan_.slots.push_back({.shape = shape,
                           .layout = layout,
                           .parent = parent,
                           .pixel_stride = layout == Layout::channels_last ? shape[1] : 0});
    return plan_.slots.size() - 1;
  }

  SlotId add_constant(const Shape& shape, Layout layout) {
    const SlotId slot = add_slot(shape, layout);
    plan_.slots[slot].constant = AlignedMemory(plan_.slots[slot].bytes() + kReadableSlack);
    return slot;
  }

  SlotId slot_of(ValueId value) {
    if (std::optional<Constant>& constant = graph_.values[value].constant) {
      const SlotId slot = add_constant(constant->shape(), Layout::planar);
      constant->read(0, std::span(plan_.slots[slot].constant.floats(), constant->size()));
      constant.reset();
      slots_[value] = slot;
    }
    return slots_[value].value();
  }

  SlotId lower_node(const Node& node) {
    std::vector<SlotId> inputs;
    for (const ValueId input : node.inputs) inputs.push_back(slot_of(input));
    if (const auto* reshape = std::get_if<Reshape>(&node.op)) {
      return add_slot(reshape->shape, Layout::planar, in_layout(inputs[0], Layout::planar, node.name));
    }
    return add_operation(node.name, graph_.problem(node), node.parameters, inputs);
  }

  // Asks each provider in turn. One that declines only the activation gets the rest, and the activation follows.
  SlotId add_operation(const std::string& layer, const Problem& problem, const Parameters& parameters,
                       const std::vector<SlotId>& inputs) {
    const Activation activation = problem.epilogue.activation;
    Problem bare = problem;
    bare.epilogue.activation = {};
    for (const Provider* provider : {&provider_, &find_provider("simd"), &find_provider("reference")}) {
      if (const auto output = try_step(*provider, layer, problem, parameters, inputs)) return *output;
      if (activation.kind == Activation::none) continue;
      if (const auto output = try_step(*provider, layer, bare, parameters, inputs)) {
        return add_operation(layer, make_problem(activation, {problem.output}), {}, {*output});
      }
    }
    fail<Unsupported>("layer '{}': no provider has a kernel for {}", layer, problem.text());
  }

  std::optional<SlotId> try_step(const Provider& provider, const std::string& layer, const Problem& problem,
                                 const Parameters& parameters, std::vector<SlotId> inputs) {
    Request request{problem, parameters, *plan_.threads};
    for (const SlotId input : inputs) request.arriving.push_back(plan_.slots[input].layout);
    KernelPtr kernel;
    try {
      kernel = provider.prepare(request);
    } catch (const Unsupported&) {
      return std::nullopt;
    }
    const KernelTraits& traits = kernel->traits();
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = in_layout(inputs[i], traits.inputs[i], layer);
    Step step{layer, problem, &provider, std::move(kernel), inputs, add_slot(problem.output, traits.output)};
    if (traits.scratch_bytes > 0)
      step.scratch = add_slot({divide_up(traits.scratch_bytes, kFloatBytes)}, Layout::planar);
    return plan_.steps.emplace_back(std::move(step)).output;
  }

  // The same tensor in another layout. Each conversion is made once.
  SlotId in_layout(SlotId source, Layout layout, const std::string& layer) {
    const Shape shape = plan_.slots[source].shape;
    const Layout from = plan_.slots[source].layout;
    if (from == layout) return source;
    if (same_order(shape, from, layout)) return add_slot(shape, layout, source);
    const std::pair key(source, layout);
    if (!conversions_.contains(key)) {
      conversions_[key] = plan_.slots[source].is_constant()
                              ? convert_constant(source, layout)
                              : add_operation(layer, make_problem(Convert{from, layout}, {shape}), {}, {source});
    }
    return conversions_[key];
  }

  SlotId convert_constant(SlotId source, Layout layout) {
    const SlotId target = add_constant(Shape(plan_.slots[source].shape), layout);
    const Slot& from = plan_.slots[source];
    const Slot& to = plan_.slots[target];
    const Problem problem = make_problem(Convert{from.layout, layout}, {from.shape});
    const KernelPtr kernel = find_provider("reference").prepare({problem, {}, *plan_.threads, {from.layout}});
    kernel->bind({{{from.constant.bytes(), from.pixel_stride}}, {to.constant.bytes(), to.pixel_stride}});
    kernel->run();
    return target;
  }

  Graph graph_;
  const Provider& provider_;
  Plan plan_;
  std::vector<std::optional<SlotId>> slots_;  // by value
  std::map<std::pair<SlotId, Layout>, SlotId> conversions_;
};

}  // namespace

Plan lower(Graph graph, const Provider& provider, Index threads) {
  provider.require(Precision::f32);
  Plan plan = Lowering(std::move(graph), provider, threads).lower();
  release_free_memory();
  return plan;
}

}  // namespace ridge
