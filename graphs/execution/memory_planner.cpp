#include "graphs/execution/memory_planner.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "graphs/execution/occupancy.h"
#include "graphs/execution/step.h"
#include "support/error.h"

namespace ridge {
namespace {

// For each root slot (one that owns its memory), the steps from the first that uses that memory to the last. Empty if
// none does.
std::vector<Range> find_lifetimes(const Plan& plan) {
  const Index steps = std::ssize(plan.steps);
  std::vector<Range> lifetimes(plan.slots.size(), {steps + 1, 0});
  const auto touch = [&](SlotId slot, Range when) {
    Range& life = lifetimes[plan.root(slot)];
    life = {std::min(life.begin, when.begin), std::max(life.end, when.end)};
  };
  for (const Range group : step_groups(plan)) {
    for (const Step& step : std::span(plan.steps).subspan(group.begin, group.size())) {
      for (const SlotId input : step.inputs) touch(input, group);
      for (const SlotId output : step.outputs) touch(output, group);
      if (step.scratch) touch(*step.scratch, group);
    }
  }
  for (const PlanPort& input : plan.inputs) touch(input.slot, {0, plan.rules.overwrites_inputs ? 1 : steps + 1});
  for (const PlanPort& output : plan.outputs) touch(output.slot, {steps, steps + 1});
  return lifetimes;
}

// The root slots that must stay dense, with no gaps between pixels, because a kernel or a view relies on that.
std::vector<bool> find_dense_only(const Plan& plan) {
  std::vector<bool> dense(plan.slots.size());
  for (const Step& step : plan.steps) {
    if (step.kernel->traits().strided) continue;
    for (const SlotId input : step.inputs) dense[plan.root(input)] = true;
    for (const SlotId output : step.outputs) dense[plan.root(output)] = true;
  }
  for (SlotId slot = 0; slot < plan.slots.size(); ++slot) {
    if (plan.slots[slot].parent) dense[plan.root(slot)] = true;
  }
  return dense;
}

// Whether each piece of the concatenation is one contiguous range of the output's memory.
bool pieces_are_contiguous(const Step& step, Index axis, Layout layout) {
  const Shape& shape = step.problem.output;
  if (layout == Layout::channels_first) return element_count(std::span(shape).first(axis)) == 1;
  const auto whole_blocks = [&](const Shape& piece) { return piece[1] % channel_block(layout) == 0; };
  return layout != Layout::channels_last && axis == 1 && shape[0] == 1 &&
         std::ranges::all_of(step.problem.inputs, whole_blocks);
}

// Makes the inputs of a concatenation into parts of its output, if it can.
bool place_pieces(Plan& plan, const Step& step, const std::vector<bool>& dense_only) {
  const auto* concat = std::get_if<Concat>(&step.problem.op);
  if (concat == nullptr || !step.problem.has_one_encoding()) return false;
  const Slot& whole = plan.slots[step.output()];
  const bool interleaved = whole.layout == Layout::channels_last && concat->axis == 1;
  if (!interleaved && !pieces_are_contiguous(step, concat->axis, whole.layout)) return false;
  const auto movable = [&](SlotId id) {
    const Slot& piece = plan.slots[id];
    return !piece.parent && !piece.is_constant() && piece.layout == whole.layout && !(interleaved && dense_only[id]);
  };
  const bool distinct = std::set(step.inputs.begin(), step.inputs.end()).size() == step.inputs.size();
  if (!distinct || !std::ranges::all_of(step.inputs, movable)) return false;

  Index offset = 0;
  for (const SlotId id : step.inputs) {
    Slot& piece = plan.slots[id];
    piece.parent = step.output();
    piece.offset = offset;
    offset += interleaved ? piece.shape[1] * piece.encoding.bytes() : piece.bytes();
  }
  return true;
}

void concatenate_in_place(Plan& plan, const std::vector<bool>& dense_only) {
  for (Step& step : plan.steps) {
    if (place_pieces(plan, step, dense_only)) step.kernel.reset();
  }
  // Going backwards hands the outermost stride down to nested pieces.
  for (auto step = plan.steps.rbegin(); step != plan.steps.rend(); ++step) {
    if (step->kernel != nullptr) continue;
    for (const SlotId piece : step->inputs) plan.slots[piece].pixel_stride = plan.slots[step->output()].pixel_stride;
  }
  std::erase_if(plan.steps, [](const Step& step) { return step.kernel == nullptr; });
}

// A slice of consecutive channels becomes a view of its input, unless it has already been placed in a concatenation.
void slice_in_place(Plan& plan, const std::vector<bool>& dense_only) {
  for (Step& step : plan.steps) {
    const auto* slice = std::get_if<Slice>(&step.problem.op);
    Slot& part = plan.slots[step.output()];
    if (slice == nullptr || slice->axis != 1 || slice->step != 1 || part.parent || dense_only[step.output()]) continue;
    const Slot& whole = plan.slots[step.inputs[0]];
    if (part.layout != Layout::channels_last || whole.layout != part.layout || whole.encoding != part.encoding)
      continue;
    part.parent = step.inputs[0];
    part.offset = slice->begin * part.encoding.bytes();
    part.pixel_stride = whole.pixel_stride;
    step.kernel.reset();
  }
  std::erase_if(plan.steps, [](const Step& step) { return step.kernel == nullptr; });
}

// Makes every slot a child of its root, since concatenations and slices may nest to any depth.
void flatten_parents(Plan& plan) {
  std::vector<SlotId> chain;
  for (SlotId first = 0; first < plan.slots.size(); ++first) {
    SlotId root = first;
    while (const std::optional<SlotId> parent = plan.slots[root].parent) chain.push_back(std::exchange(root, *parent));
    for (Index offset = 0; !chain.empty(); chain.pop_back()) {
      Slot& slot = plan.slots[chain.back()];
      slot.offset = offset += slot.offset;
      slot.parent = root;
    }
  }
}

void work_in_place(Plan& plan) {
  std::vector<Range> lifetimes = find_lifetimes(plan);
  for (const Range group : step_groups(plan)) {
    const Step& step = plan.steps[group.end - 1];
    const std::optional<Index> operand = step.kernel->traits().in_place;
    if (!operand) continue;
    const SlotId input = step.inputs[*operand];
    const SlotId root = plan.root(input);
    const auto shares_root = [&](SlotId other) { return plan.root(other) == root; };
    Index readers = 0;
    for (Index i = group.begin; i < group.end; ++i) readers += std::ranges::count_if(plan.steps[i].inputs, shares_root);
    Slot& output = plan.slots[step.output()];
    const Slot& owner = plan.slots[root];
    const bool whole = !owner.is_constant() && !owner.is_ring() && owner.bytes() == output.bytes();
    if (output.parent || !whole || lifetimes[root].end != group.end || readers > 1) continue;
    output.parent = root;
    lifetimes[root].end = lifetimes[step.output()].end;
  }
}

// The first offset from this one at which a slot lies within one bank.
Index within_bank(const Plan& plan, const Slot& slot, Index offset) {
  if (slot.device == nullptr) return offset;
  const Index bank = plan.bank_bytes();
  if (slot.bytes() > bank) {
    fail<Unsupported>("a tensor of {} takes {} bytes, and a buffer on {} holds at most {}", shape_text(slot.shape),
                      slot.bytes(), slot.device->info().name, bank);
  }
  return offset % bank + slot.bytes() > bank ? round_up(offset, bank) : offset;
}

// Places slots greedily by size: the largest first, each at the lowest offset that is free for its whole lifetime.
// Returns the arena's size.
Index pack_arena(Plan& plan, const Device* device) {
  const std::vector<Range> lifetimes = find_lifetimes(plan);
  const auto size = [&](SlotId slot) { return round_up(plan.slots[slot].bytes(), plan.rules.alignment); };
  std::vector<SlotId> roots;
  for (SlotId slot = 0; slot < plan.slots.size(); ++slot) {
    const Slot& candidate = plan.slots[slot];
    if (lifetimes[slot].size() > 0 && !candidate.is_constant() && candidate.device == device) {
      roots.push_back(slot);
    }
  }
  std::ranges::stable_sort(roots, std::greater(), size);
  if (roots.empty()) return 0;

  Occupancy occupancy(std::ssize(plan.steps) + 1);
  Index arena_bytes = 0;
  for (const SlotId slot : roots) {
    const Index offset = occupancy.find_room(lifetimes[slot], size(slot),
                                             [&](Index from) { return within_bank(plan, plan.slots[slot], from); });
    occupancy.take(lifetimes[slot], {offset, offset + size(slot)});
    plan.slots[slot].offset = offset;
    arena_bytes = std::max(arena_bytes, offset + size(slot));
  }
  return arena_bytes;
}

}  // namespace

void remove_copies(Plan& plan) {
  flatten_parents(plan);
  if (!plan.runtime->optimisations.has(Optimisation::in_place)) return;
  const std::vector<bool> dense_only = find_dense_only(plan);
  concatenate_in_place(plan, dense_only);
  slice_in_place(plan, dense_only);
  flatten_parents(plan);
}

void place_slots(Plan& plan) {
  if (plan.runtime->optimisations.has(Optimisation::in_place)) work_in_place(plan);
  plan.host_arena_bytes = pack_arena(plan, nullptr);
  if (const Device* device = plan.runtime->device) plan.device_arena_bytes = pack_arena(plan, device);
}

std::vector<Index> bytes_in_use(const Plan& plan) {
  const std::vector<Range> lifetimes = find_lifetimes(plan);
  std::vector<Index> bytes(plan.steps.size() + 2);  // at first, how much each step adds
  for (SlotId slot = 0; slot < plan.slots.size(); ++slot) {
    if (plan.slots[slot].is_constant() || lifetimes[slot].size() <= 0) continue;
    bytes[lifetimes[slot].begin] += plan.slots[slot].bytes();
    bytes[lifetimes[slot].end] -= plan.slots[slot].bytes();
  }
  bytes.resize(plan.steps.size());
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  return bytes;
}

}  // namespace ridge
