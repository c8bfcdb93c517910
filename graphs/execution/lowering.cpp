#include "graphs/execution/lowering.h"

#include <algorithm>
#include <map>
#include <utility>

#include "graphs/execution/memory_planner.h"
#include "graphs/execution/transfer.h"
#include "graphs/execution/tuning_records.h"
#include "kernels/core/descriptor.h"
#include "kernels/core/f32_fallback.h"
#include "kernels/providers/registry.h"
#include "support/error.h"

namespace ridge {
namespace {

class Lowering {
 public:
  Lowering(Graph graph, const Provider& provider, Index threads, const Choices& choices, const PlanRules& rules)
      : graph_(std::move(graph)),
        provider_(provider),
        plan_{std::make_unique<Runtime>(provider, threads, choices), rules},
        slots_(graph_.values.size()),
        records_(choices.records.empty() ? Records() : read_records(choices.records)) {}

  Plan lower() {
    for (const Port& input : graph_.inputs) {
      const Encoding inner = graph_.values[input.value].encoding();
      const bool encoded = plan_.rules.encoded_inputs.contains(plan_.inputs.size());
      const SlotId slot =
          add_slot(graph_.shape(input.value), Layout::channels_first, false, encoded ? inner : Encoding());
      plan_.inputs.push_back({input.name, slot});
      slots_[input.value] = in_encoding(slot, inner, input.name);
    }
    for (Node& node : graph_.nodes) {
      const std::size_t first_step = plan_.steps.size();
      slots_[node.output] = in_encoding(lower_node(node), graph_.values[node.output].encoding(), node.name);
      for (Step& step : std::span(plan_.steps).subspan(first_step)) {
        if (step.problem.op.index() == node.op.index()) step.fused = node.absorbed;
      }
      node.parameters = {};
    }
    for (const Port& output : graph_.outputs) {
      const bool encoded = plan_.rules.encoded_outputs.contains(plan_.outputs.size());
      const Encoding outer = encoded ? graph_.values[output.value].encoding() : Encoding();
      const SlotId slot = in_encoding(slot_of(output.value), outer, output.name);
      plan_.outputs.push_back({output.name, in_layout_and_memory(slot, Layout::channels_first, false, output.name)});
    }
    plan_memory(plan_);
    return std::move(plan_);
  }

 private:
  SlotId add_slot(const Shape& shape, Layout layout, bool on_device, Encoding encoding = {}) {
    plan_.slots.push_back({.shape = shape,
                           .layout = layout,
                           .encoding = encoding,
                           .on_device = on_device,
                           .pixel_stride = layout == Layout::channels_last ? shape[1] : 0});
    return plan_.slots.size() - 1;
  }

  SlotId add_view(const Shape& shape, Layout layout, SlotId parent) {
    const SlotId slot = add_slot(shape, layout, plan_.slots[parent].on_device, plan_.slots[parent].encoding);
    plan_.slots[slot].parent = parent;
    return slot;
  }

  SlotId add_constant(const Shape& shape, Layout layout, bool on_device = false) {
    const SlotId slot = add_slot(shape, layout, on_device);
    plan_.slots[slot].constant = AlignedMemory(plan_.slots[slot].bytes() + kReadableSlack);
    return slot;
  }

  SlotId slot_of(ValueId value) {
    if (std::optional<Constant>& constant = graph_.values[value].constant) {
      const SlotId slot = add_constant(constant->shape(), Layout::channels_first);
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
      return add_view(reshape->shape, Layout::channels_first, in_layout(inputs[0], Layout::channels_first, node.name));
    }
    if (is_identity(node)) return inputs[0];
    if (const std::optional<SlotId> view = transpose_by_view(node, inputs[0])) return *view;
    if (const std::optional<SlotId> output = try_tuning_record(node, inputs)) return *output;
    return add_operation(node.name, graph_.problem(node), node.parameters, inputs);
  }

  std::optional<SlotId> try_tuning_record(const Node& node, const std::vector<SlotId>& inputs) {
    const Problem problem = graph_.problem(node);
    if (records_.empty() || problem.precision != Precision::f32 || !has_descriptor(problem)) return std::nullopt;
    const auto record = records_.find(RecordKey::of(problem, *plan_.runtime));
    if (record == records_.end()) return std::nullopt;
    const Timing* best = record->second.quickest(layouts_of(inputs), plan_.rules.exported ? provider_.name : "");
    if (best == nullptr) return std::nullopt;
    const Provider& provider = find_provider(best->provider);
    if (provider.has_device() != provider_.has_device()) return std::nullopt;
    if (std::ranges::count(tuned_providers_, &provider) == 0) tuned_providers_.push_back(&provider);
    const std::optional<SlotId> output = try_step(provider, node.name, problem, node.parameters, inputs, best->variant);
    if (output) plan_.steps.back().tuned = true;
    return output;
  }

  std::vector<Layout> layouts_of(const std::vector<SlotId>& slots) const {
    std::vector<Layout> layouts(slots.size());
    std::ranges::transform(slots, layouts.begin(), [&](SlotId slot) { return plan_.slots[slot].layout; });
    return layouts;
  }

  // The transpositions at the ends of a channels-last model are only another view of the same memory.
  std::optional<SlotId> transpose_by_view(const Node& node, SlotId input) {
    const auto* transpose = std::get_if<Transpose>(&node.op);
    if (transpose == nullptr) return std::nullopt;
    const Layout layout = plan_.slots[input].layout;
    if (transpose->order == Shape{0, 3, 1, 2} && layout == Layout::channels_first) {
      return add_view(graph_.shape(node.output), Layout::channels_last, input);
    }
    if (transpose->order == Shape{0, 2, 3, 1} && layout == Layout::channels_last) {
      return add_view(graph_.shape(node.output), Layout::channels_first, input);
    }
    return std::nullopt;
  }

  // Tries each provider in turn. If one cannot fuse the activation, it runs the rest, and the activation becomes a step
  // of its own.
  SlotId add_operation(const std::string& layer, const Problem& problem, const Parameters& parameters,
                       const std::vector<SlotId>& inputs) {
    const Activation activation = problem.epilogue.activation;
    Problem without_activation = problem;
    without_activation.epilogue.activation = {};
    const std::string& algorithm = plan_.runtime->algorithm;
    const bool converts = std::holds_alternative<Convert>(problem.op);
    for (const Provider* provider :
         converts ? conversion_providers(provider_, tuned_providers_) : with_fallbacks(provider_)) {
      if (const auto output = try_step(*provider, layer, problem, parameters, inputs, algorithm)) return *output;
      // In int8 the activation cannot be split off, since the output's scale was chosen for the activated values.
      if (activation.kind == Activation::none || problem.precision == Precision::int8) continue;
      if (const auto output = try_step(*provider, layer, without_activation, parameters, inputs, algorithm)) {
        return add_operation(layer, on_slot(activation, *output), {}, {*output});
      }
    }
    fail<Unsupported>("layer '{}': no provider has a kernel for {}", layer, problem.text());
  }

  std::optional<SlotId> try_step(const Provider& provider, const std::string& layer, const Problem& problem,
                                 const Parameters& parameters, std::vector<SlotId> inputs,
                                 const std::string& algorithm) {
    const Runtime& runtime = *plan_.runtime;
    const Request request{problem,        parameters, runtime.threads,      layouts_of(inputs),
                          runtime.device, algorithm,  runtime.optimisations};
    KernelPtr kernel;
    try {
      kernel = provider.prepare(request);
    } catch (const Unsupported&) {
      return std::nullopt;
    }
    const KernelTraits& traits = kernel->traits();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = in_layout_and_memory(inputs[i], traits.inputs[i], traits.on_device, layer);
    }
    const SlotId output = add_slot(problem.output, traits.output, traits.on_device, problem.output_encoding());
    Step step{layer, problem, &provider, std::move(kernel), inputs, output};
    if (plan_.rules.exported) step.recipe = {algorithm, request.arriving, parameters};
    if (traits.scratch_bytes > 0) {
      step.scratch = add_slot({divide_up(traits.scratch_bytes, kFloatBytes)}, Layout::channels_first, traits.on_device);
    }
    plan_.steps.push_back(std::move(step));
    return output;
  }

  // The same tensor in this layout, on the device or on the host.
  SlotId in_layout_and_memory(SlotId source, Layout layout, bool on_device, const std::string& layer) {
    source = in_layout(source, layout, layer);
    if (plan_.slots[source].on_device == on_device) return source;
    if (!transfers_.contains(source)) transfers_[source] = transfer(source, layer);
    return transfers_[source];
  }

  SlotId transfer(SlotId source, const std::string& layer) {
    const Shape shape = plan_.slots[source].shape;
    const Layout layout = plan_.slots[source].layout;
    const bool upload = !plan_.slots[source].on_device;
    const SlotId root = plan_.root(source);
    if (plan_.slots[root].is_constant()) {  // a constant is uploaded once, before the first run
      const SlotId target = add_constant(shape, layout, upload);
      std::copy_n(plan_.slots[root].constant.bytes(), plan_.slots[target].bytes(),
                  plan_.slots[target].constant.bytes());
      return target;
    }
    const Problem problem = on_slot(Convert{layout, layout}, source);
    const SlotId target = add_slot(shape, layout, upload, problem.output_encoding());
    plan_.steps.push_back({layer, problem, &provider_, make_transfer(problem, layout, upload), {source}, target});
    return target;
  }

  // The problem of applying `op` to one slot, with the same encoding for the input and the output.
  Problem on_slot(const Op& op, SlotId source) const {
    const Slot& slot = plan_.slots[source];
    return make_problem(op, {slot.shape}).with_encodings({slot.encoding, slot.encoding});
  }

  SlotId in_encoding(SlotId source, const Encoding& encoding, const std::string& layer) {
    const Slot& slot = plan_.slots[source];
    if (slot.encoding == encoding) return source;
    return add_operation(layer, make_cast(slot.shape, slot.layout, slot.encoding, encoding), {}, {source});
  }

  // The same tensor in another layout. Each conversion is made once.
  SlotId in_layout(SlotId source, Layout layout, const std::string& layer) {
    const Shape shape = plan_.slots[source].shape;
    const Layout from = plan_.slots[source].layout;
    if (from == layout) return source;
    if (same_order(shape, from, layout)) return add_view(shape, layout, source);
    const std::pair key(source, layout);
    if (!conversions_.contains(key)) {
      conversions_[key] = plan_.slots[source].is_constant()
                              ? convert_constant(source, layout)
                              : add_operation(layer, on_slot(Convert{from, layout}, source), {}, {source});
    }
    return conversions_[key];
  }

  SlotId convert_constant(SlotId source, Layout layout) {
    const SlotId target = add_constant(Shape(plan_.slots[source].shape), layout);
    const Slot& from = plan_.slots[source];
    const Slot& to = plan_.slots[target];
    const Problem problem = make_problem(Convert{from.layout, layout}, {from.shape});
    const KernelPtr kernel = find_provider("reference").prepare({problem, {}, plan_.runtime->threads, {from.layout}});
    kernel->bind({{{from.constant.bytes(), from.pixel_stride}}, {to.constant.bytes(), to.pixel_stride}});
    kernel->run();
    return target;
  }

  Graph graph_;
  const Provider& provider_;
  Plan plan_;
  std::vector<std::optional<SlotId>> slots_;  // by value
  Records records_;
  std::vector<const Provider*> tuned_providers_;  // those that tuning records have chosen so far
  std::map<std::pair<SlotId, Layout>, SlotId> conversions_;
  std::map<SlotId, SlotId> transfers_;
};

}  // namespace

std::vector<const Provider*> conversion_providers(const Provider& provider,
                                                  const std::vector<const Provider*>& tuned_providers) {
  std::vector<const Provider*> chain = with_fallbacks(provider);
  chain.insert(chain.begin() + 1, tuned_providers.begin(), tuned_providers.end());
  return chain;
}

Plan lower(Graph graph, const Provider& provider, Index threads, const Choices& choices, const PlanRules& rules) {
  provider.require(graph.lowest_precision());
  provider.require_algorithm(choices.algorithm);
  Plan plan = Lowering(std::move(graph), provider, threads, choices, rules).lower();
  release_free_memory();
  return plan;
}

}  // namespace ridge
