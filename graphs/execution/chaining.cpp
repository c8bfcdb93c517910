#include "graphs/execution/chaining.h"

#include <algorithm>
#include <limits>

#include "graphs/execution/step.h"
#include "kernels/core/chain.h"
#include "kernels/core/work.h"
#include "support/system/machine.h"

namespace ridge {
namespace {

// Costs are in the time of one multiply-add in f32, summed over the threads.
constexpr double kSpillCost = 2;      // for a byte that leaves L2, and is read back
constexpr double kBarrierCost = 1e5;  // for each thread, when they all meet
constexpr double kByteCost = 1;       // for a byte that a kernel reads or writes
constexpr double kLinkCost = 3e3;     // for each call of a link

constexpr std::size_t kMaxLinks = 16;
constexpr Index kLeastPixels = 96;  // that a link takes at a time, so that they fill its register tiles

class Chaining {
 public:
  explicit Chaining(Plan& plan)
      : plan_(plan),
        threads_(plan.runtime->threads.count()),
        cache_bytes_(std::max(machine().l2_bytes, Index{256} << 10)),
        uses_(plan.slots.size()) {
    for (const Step& step : plan.steps) {
      for (const SlotId input : step.inputs) ++uses_[plan.root(input)];
      for (const SlotId output : step.outputs) ++uses_[plan.root(output)];
    }
    for (const PlanPort& output : plan.outputs) ++uses_[plan.root(output.slot)];
  }

  // Finds the cheapest way to cut the steps into chains, by dynamic programming.
  void form() {
    const std::size_t count = plan_.steps.size();
    std::vector<double> least(count + 1, 0);        // the cost of the first steps
    std::vector<std::size_t> starts(count + 1, 0);  // where the last of their chains starts
    for (std::size_t end = 1; end <= count; ++end) {
      least[end] = least[end - 1];
      starts[end] = end - 1;
      for (std::size_t first = end - 1; first > 0 && end - first < kMaxLinks && can_join(first - 1);) {
        --first;
        const double cost = least[first] + added_cost(std::span(plan_.steps).subspan(first, end - first));
        if (cost >= least[end]) continue;
        least[end] = cost;
        starts[end] = first;
      }
    }
    for (std::size_t end = count; end > 0; end = starts[end]) {
      if (end - starts[end] > 1) join(std::span(plan_.steps).subspan(starts[end], end - starts[end]));
    }
  }

 private:
  static const LineKernel::LineTraits* line_traits(const Step& step) { return line_traits_of(*step.kernel); }

  // Whether a step's output is no more than the first input of the next.
  bool can_join(std::size_t index) const {
    const Step& step = plan_.steps[index];
    const Step& next = plan_.steps[index + 1];
    return line_traits(step) != nullptr && line_traits(next) != nullptr && line_traits(next)->reads_ring &&
           next.inputs[0] == step.output() && uses_[step.output()] == 2 && !plan_.slots[step.output()].parent;
  }

  // In pairs of lines, which a depthwise kernel computes together, but no more than the next link asks for.
  static std::vector<Index> steps_of(std::span<const Step> links) {
    std::vector<Index> steps(links.size());
    Index demanded = std::numeric_limits<Index>::max();
    for (std::size_t i = links.size(); i-- > 0;) {
      const ImageShape out(links[i].problem.output);
      steps[i] = std::min({round_up(divide_up(kLeastPixels, out.width), 2), out.height, demanded});
      demanded = steps[i] * line_traits(links[i])->down.stride;
    }
    return steps;
  }

  // Of one thread's ring before a link.
  Index ring_bytes(const Step& link, Index step) const {
    const Slot& slot = plan_.slots[link.inputs[0]];
    const ImageShape in(slot.shape);
    return Chain::ring_bytes(Chain::ring_lines(line_traits(link)->down, step, in.height),
                             in.width * in.channels * slot.encoding.bytes());
  }

  // What the links cost as a chain, less what they cost one by one. A tensor spills if it takes over a quarter of L2,
  // and a chain's weights and rings may take three fifths.
  double added_cost(std::span<const Step> links) const {
    const std::vector<Index> steps = steps_of(links);
    const ImageShape last(links.back().problem.output);
    const Index pieces = Chain::pieces(last, steps.back(), threads_);
    // The busiest thread's lines, taken as whole images and a part of one, which has a neighbour on each side if there
    // are over two threads.
    const Index tasks = divide_up(last.batch * pieces, threads_);
    const Index images = tasks / pieces;
    const Index part = divide_up(tasks % pieces * last.height, pieces);
    const Index top = threads_ == 2 ? 0 : (last.height - part) / 2;
    Range lines{top, top + part};

    double cost = 0;
    Index resident = 0;
    for (std::size_t i = links.size(); i-- > 0;) {
      const Step& link = links[i];
      const ImageShape out(link.problem.output);
      const Work work = executed_work(link.problem, link.kernel->traits());
      const auto computed = static_cast<double>(threads_ * (images * out.height + lines.size()));
      const double repeated = computed / static_cast<double>(out.batch * out.height) - 1;
      cost += std::max(repeated, 0.0) *
              (static_cast<double>(work.operations) / 2 + static_cast<double>(work.tensor_bytes) * kByteCost);
      cost += computed / static_cast<double>(steps[i]) * kLinkCost;
      resident += work.weight_bytes;
      if (i == 0) break;
      resident += ring_bytes(link, steps[i]);
      if (lines.size() > 0) lines = Chain::lines_read(line_traits(link)->down, lines, link.problem.inputs[0][2]);
      const Index bytes = plan_.slots[link.inputs[0]].bytes();
      if (bytes > threads_ * cache_bytes_ / 4) cost -= static_cast<double>(bytes) * kSpillCost;
      if (threads_ > 1) cost -= static_cast<double>(threads_) * kBarrierCost;
    }
    return resident <= cache_bytes_ * 3 / 5 ? cost : std::numeric_limits<double>::infinity();
  }

  void join(std::span<Step> links) {
    const std::vector<Index> steps = steps_of(links);
    for (std::size_t i = 0; i < links.size(); ++i) {
      links[i].chain_step = steps[i];
      if (i == 0) continue;
      plan_.slots[links[i].inputs[0]].ring_bytes = threads_ * ring_bytes(links[i], steps[i]);
    }
  }

  Plan& plan_;
  Index threads_;
  Index cache_bytes_;
  std::vector<int> uses_;  // by root slot: its readers and writers
};

}  // namespace

void form_chains(Plan& plan) { Chaining(plan).form(); }

}  // namespace ridge
