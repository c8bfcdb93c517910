#include "graphs/execution/plan.h"

#include <fmt/format.h>

#include "support/cli/table.h"

namespace ridge {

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

std::string plan_text(const Plan& plan) {
  const auto place = [&](SlotId id) {
    const Slot& root = plan.slots[plan.root(id)];
    if (root.is_constant()) return std::string("constant");
    return fmt::format("{}@{}", root.on_device ? "device" : "", root.offset + plan.offset_in_root(id));
  };
  const auto tensor_text = [&](SlotId id) {
    const Slot& slot = plan.slots[id];
    const bool gaps = slot.layout == Layout::channels_last && slot.pixel_stride != slot.shape[1];
    return fmt::format("{} {} {}{}", precision_name(slot.encoding.precision), shape_text(slot.shape),
                       layout_name(slot.layout), gaps ? fmt::format(" of {}", slot.pixel_stride) : "");
  };
  std::vector<TableRow> rows = {{"writes", "tensor", "layer", "operator", "kernel", "reads"}};
  for (const PlanPort& input : plan.inputs)
    rows.push_back({place(input.slot), tensor_text(input.slot), input.name, "input"});
  for (const Step& step : plan.steps) {
    std::vector<std::string> reads(step.inputs.size());
    std::ranges::transform(step.inputs, reads.begin(), place);
    rows.push_back({place(step.output), tensor_text(step.output), step.layer, step.problem.text(),
                    step.provider->name + "/" + step.kernel->traits().algorithm,
                    fmt::format("{}", fmt::join(reads, " "))});
  }
  for (const PlanPort& output : plan.outputs) {
    rows.push_back({"", tensor_text(output.slot), output.name, "output", "", place(output.slot)});
  }
  return format_table(rows, "<");
}

}  // namespace ridge
