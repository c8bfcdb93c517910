#include "graphs/execution/plan.h"

#include <fmt/format.h>

#include <utility>

#include "graphs/execution/step.h"
#include "kernels/runtime/runtime.h"
#include "support/cli/table.h"

namespace ridge {

Plan::Plan(std::unique_ptr<Runtime> own_runtime, PlanRules own_rules)
    : runtime(std::move(own_runtime)), rules(std::move(own_rules)) {}
Plan::Plan(Plan&& other) noexcept = default;
Plan& Plan::operator=(Plan&& other) noexcept = default;
Plan::~Plan() = default;

Index Plan::bank_bytes() const { return runtime->device->info().max_buffer_bytes / kCacheLine * kCacheLine; }

Index Plan::state_bytes() const {
  Index bytes = 0;
  for (const Step& step : steps) bytes += round_up(step.kernel->traits().state_bytes, kCacheLine);
  return bytes;
}

SlotId Plan::root(SlotId slot) const {
  while (const std::optional<SlotId> parent = slots[slot].parent) slot = *parent;
  return slot;
}

Index Plan::offset_in_root(SlotId slot) const {
  Index offset = 0;
  while (const std::optional<SlotId> parent = slots[slot].parent) {
    offset += slots[slot].offset;
    slot = *parent;
  }
  return offset;
}

std::vector<Range> step_groups(const Plan& plan) {
  std::vector<Range> groups;
  for (Index i = 0, first = 0; i < std::ssize(plan.steps); ++i) {
    if (!plan.slots[plan.steps[i].output()].is_ring()) groups.push_back({std::exchange(first, i + 1), i + 1});
  }
  return groups;
}

std::string plan_text(const Plan& plan) {
  const auto place = [&](SlotId id) {
    const Slot& root = plan.slots[plan.root(id)];
    if (root.is_constant()) return std::string("constant");
    return fmt::format("{}@{}", root.device != nullptr ? "device" : "", root.offset + plan.offset_in_root(id));
  };
  const auto places = [&](const std::vector<SlotId>& slots) {
    std::vector<std::string> texts(slots.size());
    std::ranges::transform(slots, texts.begin(), place);
    return fmt::format("{}", fmt::join(texts, " "));
  };
  const auto tensor_text = [&](SlotId id) {
    const Slot& slot = plan.slots[id];
    const bool gaps = slot.layout == Layout::channels_last && slot.pixel_stride != slot.shape[1];
    return fmt::format("{} {} {}{}", type_name(slot.encoding.type), shape_text(slot.shape), layout_name(slot.layout),
                       slot.is_ring() ? " ring" : (gaps ? fmt::format(" of {}", slot.pixel_stride) : ""));
  };
  std::vector<TableRow> rows = {{"writes", "tensor", "layer", "operator", "kernel", "reads"}};
  for (const PlanPort& input : plan.inputs)
    rows.push_back({place(input.slot), tensor_text(input.slot), input.name, "input"});
  for (const Step& step : plan.steps) {
    rows.push_back({places(step.outputs), tensor_text(step.output()), step.layer, step.problem.text(),
                    step.provider->name + "/" + step.kernel->traits().algorithm, places(step.inputs)});
  }
  for (const PlanPort& output : plan.outputs) {
    rows.push_back({"", tensor_text(output.slot), output.name, "output", "", place(output.slot)});
  }
  return format_table(rows, "<");
}

}  // namespace ridge
