#include "graphs/execution/lowering.h"

#include <algorithm>
#include <map>
#include <utility>

#include "graphs/execution/adaptation.h"
#include "graphs/execution/chaining.h"
#include "graphs/execution/memory_planner.h"
#include "graphs/execution/step.h"
#include "graphs/execution/transfer.h"
#include "graphs/execution/tuning_records.h"
#include "kernels/core/f32_fallback.h"
#include "kernels/providers/fallbacks.h"
#include "kernels/providers/registry.h"
#include "support/error.h"

namespace ridge {
namespace {

using Slots = std::vector<SlotId>;

class Lowering {
 public:
  Lowering(Graph graph, const Provider& provider, Index threads, const Choices& choices, const PlanRules& rules)
      : provider_(provider),
        plan_{std::make_unique<Runtime>(provider, threads, choices), rules},
        graph_(adapt_to(provider, *plan_.runtime, std::move(graph))),
        slots_(graph_.values.size()),
        readers_left_(graph_.reader_counts()),
        records_(choices.records.empty() ? Records() : read_records(choices.records)) {}

  Plan lower() {
    for (const Port& input : graph_.inputs) {
      const bool encoded = plan_.rules.encoded_inputs.contains(plan_.inputs.size());
      const SlotId slot =
          add_slot(graph_.shape(input.value), Layout::channels_first, nullptr, port_encoding(input, encoded));
      plan_.inputs.push_back({input.name, slot});
      slots_[input.value] = in_encoding(slot, graph_.values[input.value].encoding(), input.name);
    }
    for (const Node& node : graph_.nodes) {
      const std::size_t first_step = plan_.steps.size();
      const Slots results = within(fmt::format("layer '{}'", node.name), [&] { return lower_node(node); });
      for (std::size_t i = 0; i < results.size(); ++i) {
        slots_[node.outputs[i]] = in_encoding(results[i], graph_.values[node.outputs[i]].encoding(), node.name);
      }
      for (Step& step : std::span(plan_.steps).subspan(first_step)) {
        if (step.problem.op.index() == node.op.index()) step.fused = node.absorbed;
      }
      for (const ValueId input : node.inputs) release(input);
    }
    for (const Port& output : graph_.outputs) {
      const bool encoded = plan_.rules.encoded_outputs.contains(plan_.outputs.size());
      const SlotId slot = in_encoding(filled(slot_of(output.value)), port_encoding(output, encoded), output.name);
      plan_.outputs.push_back({output.name, in_layout_and_memory(slot, Layout::channels_first, nullptr, output.name)});
    }
    remove_copies(plan_);
    if (plan_.runtime->optimisations.has(Optimisation::chains)) form_chains(plan_);
    place_slots(plan_);
    return std::move(plan_);
  }

 private:
  Encoding port_encoding(const Port& port, bool encoded) const {
    const Value& value = graph_.values[port.value];
    return encoded ? value.encoding() : Encoding{logical_type(value.type)};
  }

  SlotId add_slot(const Shape& shape, Layout layout, Device* device, Encoding encoding = {}) {
    plan_.slots.push_back({.shape = shape,
                           .layout = layout,
                           .encoding = encoding,
                           .device = device,
                           .pixel_stride = layout == Layout::channels_last ? shape[1] : 0});
    return plan_.slots.size() - 1;
  }

  SlotId add_view(const Shape& shape, Layout layout, SlotId parent) {
    const SlotId slot = add_slot(shape, layout, plan_.slots[parent].device, plan_.slots[parent].encoding);
    plan_.slots[slot].parent = parent;
    return slot;
  }

  SlotId with_own_memory(SlotId slot) {
    plan_.slots[slot].constant = AlignedMemory(plan_.slots[slot].bytes() + kReadableSlack);
    return slot;
  }

  // A constant's slot stays unfilled until something reads it, since a kernel may pack the constant instead.
  SlotId slot_of(ValueId value) {
    const std::optional<Constant>& constant = graph_.values[value].constant;
    if (constant && !slots_[value]) {
      const SlotId slot = add_slot(constant->shape(), Layout::channels_first, nullptr, {constant->type()});
      unfilled_[slot] = *constant;
      slots_[value] = slot;
    }
    return slots_[value].value();
  }

  SlotId filled(SlotId slot) {
    if (const auto unfilled = unfilled_.extract(slot))
      unfilled.mapped().pack(plan_.slots[with_own_memory(slot)].constant.bytes());
    return slot;
  }

  // Frees a constant's original values after their last reader.
  void release(ValueId value) {
    if (--readers_left_[value] > 0) return;
    graph_.values[value].constant.reset();
    if (const std::optional<SlotId>& slot = slots_[value]) unfilled_.erase(*slot);
  }

  Slots lower_node(const Node& node) {
    Slots inputs;
    for (const ValueId input : node.problem_inputs()) inputs.push_back(slot_of(input));
    if (const auto* reshape = std::get_if<Reshape>(&node.op)) {
      return {
          add_view(reshape->shape, Layout::channels_first, in_layout(inputs[0], Layout::channels_first, node.name))};
    }
    if (is_identity(node)) return {filled(inputs[0])};
    if (const std::optional<SlotId> view = transpose_by_view(node, inputs[0])) return {*view};
    const Problem problem = graph_.problem(node);
    const Parameters parameters = graph_.parameters(node);
    const Slots tuned = try_tuning_record(node.name, problem, parameters, inputs);
    return tuned.empty() ? add_operation(node.name, problem, parameters, inputs) : tuned;
  }

  // This and the other attempts return no slots if they fail.
  Slots try_tuning_record(const std::string& layer, const Problem& problem, const Parameters& parameters,
                          const Slots& inputs) {
    if (records_.empty() || problem.precision != Precision::f32 || !is_tunable(problem)) return {};
    const auto record = records_.find(RecordKey::of(problem, *plan_.runtime));
    if (record == records_.end()) return {};
    const Timing* best = record->second.quickest(layouts_of(inputs), plan_.rules.exported ? provider_.name : "");
    if (best == nullptr) return {};
    const Provider& provider = find_provider(best->provider);
    if (provider.has_device() != provider_.has_device()) return {};
    if (std::ranges::count(tuned_providers_, &provider) == 0) tuned_providers_.push_back(&provider);
    const std::size_t basic = problem.basic_epilogue().list().size();
    for (std::size_t fused = problem.epilogue.size() + 1; fused-- > basic;) {
      Slots outputs = try_step(provider, layer, problem.with_post_ops(fused), parameters, inputs, best->variant);
      if (outputs.empty()) continue;
      plan_.steps.back().tuned = true;
      return add_post_ops(layer, problem, fused, outputs, inputs);
    }
    return {};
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
      return add_view(graph_.shape(node.output()), Layout::channels_last, filled(input));
    }
    if (transpose->order == Shape{0, 2, 3, 1} && layout == Layout::channels_last) {
      return add_view(graph_.shape(node.output()), Layout::channels_first, input);
    }
    return std::nullopt;
  }

  // Tries each provider in turn. One that cannot fuse all the post-ops runs the first of them, and the rest become
  // steps of their own. In int8 they cannot, since the output's scale was chosen for the final values.
  Slots add_operation(const std::string& layer, const Problem& problem, const Parameters& parameters,
                      const Slots& inputs) {
    const std::size_t least = problem.precision == Precision::int8 ? problem.epilogue.size() : 0;
    const bool converts = std::holds_alternative<Convert>(problem.op);
    for (const Provider* provider :
         converts ? conversion_providers(provider_, tuned_providers_) : with_fallbacks(provider_)) {
      for (std::size_t fused = problem.epilogue.size() + 1; fused-- > least;) {
        const Slots outputs =
            try_step(*provider, layer, problem.with_post_ops(fused), parameters, inputs, plan_.runtime->algorithm);
        if (!outputs.empty()) return add_post_ops(layer, problem, fused, outputs, inputs);
      }
    }
    fail<Unsupported>("layer '{}': no provider has a kernel for {}", layer, problem.text());
  }

  // Applies a problem's post-ops from `first` on to the outputs of the rest of it.
  Slots add_post_ops(const std::string& layer, const Problem& problem, std::size_t first, const Slots& outputs,
                     const Slots& inputs) {
    if (first == problem.epilogue.size()) return outputs;
    const PostOp& post_op = problem.epilogue[first];
    Slots operands = {outputs[0]};
    operands.insert(operands.end(), inputs.begin() + std::ssize(problem.with_post_ops(first).inputs), inputs.end());
    Problem rest{.op = post_op.activation,
                 .output = problem.output,
                 .epilogue = {problem.epilogue.begin() + static_cast<Index>(first) + 1, problem.epilogue.end()}};
    if (post_op.kind == PostOp::apply) rest.op = post_op.function;
    if (post_op.has_operand()) rest.op = Binary{post_op.kind == PostOp::add ? Binary::add : Binary::multiply};
    std::vector<Encoding> encodings;
    for (const SlotId operand : operands) {
      rest.inputs.push_back(plan_.slots[operand].shape);
      encodings.push_back(plan_.slots[operand].encoding);
    }
    encodings.push_back(problem.output_encoding());
    return add_operation(layer, rest.with_encodings(encodings), {}, operands);
  }

  Slots try_step(const Provider& provider, const std::string& layer, const Problem& problem,
                 const Parameters& parameters, Slots inputs, const std::string& algorithm) {
    const Runtime& runtime = *plan_.runtime;
    inputs.resize(problem.inputs.size());  // less the operands of post-ops that were split off
    const Request request{problem,        parameters, runtime.threads,      layouts_of(inputs),
                          runtime.device, algorithm,  runtime.optimisations};
    KernelPtr kernel;
    try {
      kernel = provider.prepare(request);
    } catch (const Unsupported&) {
      return {};
    }
    const KernelTraits& traits = kernel->traits();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = traits.packed.contains(i) ? placeholder(traits.device)
                                            : in_layout_and_memory(inputs[i], traits.inputs[i], traits.device, layer);
    }
    Slots outputs;
    for (std::size_t i = 0; i < problem.output_count(); ++i) {
      outputs.push_back(add_slot(problem.output_at(i), traits.output, traits.device, problem.output_encoding(i)));
    }
    Step step{layer, problem, &provider, std::move(kernel), inputs, outputs};
    if (plan_.rules.exported) step.recipe = {algorithm, request.arriving, parameters};
    if (traits.scratch_bytes > 0) {
      step.scratch = add_slot({divide_up(traits.scratch_bytes, kFloatBytes)}, Layout::channels_first, traits.device);
    }
    plan_.steps.push_back(std::move(step));
    return outputs;
  }

  // What stands for the inputs that kernels have packed.
  SlotId placeholder(Device* device) {
    if (!placeholders_.contains(device))
      placeholders_[device] = with_own_memory(add_slot({}, Layout::channels_first, device));
    return placeholders_[device];
  }

  // The same tensor in this layout, on the device or on the host.
  SlotId in_layout_and_memory(SlotId source, Layout layout, Device* device, const std::string& layer) {
    source = in_layout(source, layout, layer);
    if (plan_.slots[source].device == device) return source;
    if (!transfers_.contains(source)) transfers_[source] = transfer(source, device, layer);
    return transfers_[source];
  }

  SlotId transfer(SlotId source, Device* device, const std::string& layer) {
    const Layout layout = plan_.slots[source].layout;
    const Problem problem = on_slot(Convert{layout, layout}, source);
    const SlotId target = add_slot(problem.output, layout, device, problem.output_encoding());
    const SlotId root = plan_.root(source);
    if (plan_.slots[root].is_constant()) {  // a constant is uploaded once, before the first run
      const Slot& copy = plan_.slots[with_own_memory(target)];
      std::copy_n(plan_.slots[root].constant.bytes(), copy.bytes(), copy.constant.bytes());
      return target;
    }
    KernelPtr kernel = make_transfer(problem, layout, *plan_.runtime->device, device != nullptr);
    plan_.steps.push_back({layer, problem, &provider_, std::move(kernel), {source}, {target}});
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
    return add_operation(layer, make_reencoding(slot.shape, slot.layout, slot.encoding, encoding), {}, {source})[0];
  }

  // The same tensor in another layout. Each conversion is made once.
  SlotId in_layout(SlotId source, Layout layout, const std::string& layer) {
    const Shape shape = plan_.slots[filled(source)].shape;
    const Layout from = plan_.slots[source].layout;
    if (from == layout) return source;
    if (same_order(shape, from, layout)) return add_view(shape, layout, source);
    const std::pair key(source, layout);
    if (!conversions_.contains(key)) {
      conversions_[key] = plan_.slots[source].is_constant()
                              ? convert_constant(source, layout)
                              : add_operation(layer, on_slot(Convert{from, layout}, source), {}, {source})[0];
    }
    return conversions_[key];
  }

  SlotId convert_constant(SlotId source, Layout layout) {
    const Problem problem = on_slot(Convert{plan_.slots[source].layout, layout}, source);
    const SlotId target = with_own_memory(add_slot(problem.output, layout, nullptr, problem.output_encoding()));
    const Slot& from = plan_.slots[source];
    const Slot& to = plan_.slots[target];
    const KernelPtr kernel = find_provider("reference").prepare({problem, {}, plan_.runtime->threads, {from.layout}});
    kernel->bind({{{from.constant.bytes(), from.pixel_stride}}, {to.constant.bytes(), to.pixel_stride}});
    kernel->run();
    return target;
  }

  const Provider& provider_;
  Plan plan_;
  Graph graph_;
  std::vector<std::optional<SlotId>> slots_;  // by value
  std::vector<int> readers_left_;
  std::map<SlotId, Constant> unfilled_;
  std::map<Device*, SlotId> placeholders_;
  Records records_;
  std::vector<const Provider*> tuned_providers_;  // those that tuning records have chosen so far
  std::map<std::pair<SlotId, Layout>, SlotId> conversions_;
  std::map<SlotId, SlotId> transfers_;
};

}  // namespace

Plan lower(Graph graph, const Provider& provider, Index threads, const Choices& choices, const PlanRules& rules) {
  provider.require(graph.lowest_precision());
  provider.require_algorithm(choices.algorithm);
  Plan plan = Lowering(std::move(graph), provider, threads, choices, rules).lower();
  release_free_memory();
  return plan;
}

}  // namespace ridge
