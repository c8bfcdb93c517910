#include "kernels/providers/simd/elementwise/loop_nest.h"

#include <algorithm>
#include <utility>

namespace ridge::simd {
namespace {

Plane advanced(Plane plane, const Loop& loop, Index steps) {
  plane.target += steps * loop.target;
  plane.first += steps * loop.first;
  plane.second += steps * loop.second;
  return plane;
}

class NestKernel : public Kernel {
 public:
  NestKernel(KernelTraits traits, const Threads& threads, PlaneFunction function,
             std::function<std::vector<LoopNest>(const Binding&)> lay_out)
      : threads_(threads), function_(std::move(function)), lay_out_(std::move(lay_out)) {
    traits_ = std::move(traits);
  }

  void run() override {
    for (const LoopNest& nest : nests_) nest.run(threads_, function_);
  }

 private:
  void on_bind() override { nests_ = lay_out_(binding_); }

  const Threads& threads_;
  PlaneFunction function_;
  std::function<std::vector<LoopNest>(const Binding&)> lay_out_;
  std::vector<LoopNest> nests_;
};

}  // namespace

LoopNest::LoopNest(std::vector<Loop> loops, float* target, const float* first, const float* second)
    : loops_(std::move(loops)), start_{.target = target, .first = first, .second = second} {}

LoopNest& LoopNest::with_adjacent_inner() {
  const Loop& inner = loops_.back();
  if (std::max({inner.target, inner.first, inner.second}) > 1) loops_.emplace_back();
  return *this;
}

LoopNest& LoopNest::with_adjacent_reads() {
  const auto adjacent =
      std::ranges::find_if(loops_, [](const Loop& loop) { return loop.count > 1 && loop.first == 1; });
  if (adjacent < loops_.end() - 2) std::rotate(adjacent, adjacent + 1, loops_.end() - 1);
  return *this;
}

void LoopNest::run(const Threads& threads, const PlaneFunction& function) const {
  std::array<Index, kMaxRank + 2> counts{};
  std::ranges::transform(loops_, counts.begin(), &Loop::count);
  const Index elements = element_count(std::span(counts).first(loops_.size()));
  // Threads divide the outermost loop that is long enough, so that each writes its own stretch of memory.
  auto* divided = std::ranges::find_if(counts, [&](Index count) { return count >= 4 * threads.count(); });
  if (divided == counts.end()) divided = std::ranges::max_element(counts);
  const std::size_t level = divided - counts.begin();
  threads.for_ranges(counts[level], elements / counts[level], [&](Range range) {
    auto own_counts = counts;
    own_counts[level] = range.size();
    run_from(0, advanced(start_, loops_[level], range.begin), own_counts, function);
  });
}

void LoopNest::run_from(std::size_t level, Plane plane, const std::array<Index, kMaxRank + 2>& counts,
                        const PlaneFunction& function) const {
  if (level + 2 < loops_.size()) {
    for (Index i = 0; i < counts[level]; ++i) run_from(level + 1, advanced(plane, loops_[level], i), counts, function);
    return;
  }
  plane.outer = loops_[level];
  plane.outer.count = counts[level];
  plane.inner = loops_[level + 1];
  plane.inner.count = counts[level + 1];
  function(plane);
}

KernelPtr make_nest_kernel(KernelTraits traits, const Threads& threads, PlaneFunction function,
                           std::function<std::vector<LoopNest>(const Binding&)> lay_out) {
  return std::make_unique<NestKernel>(std::move(traits), threads, std::move(function), std::move(lay_out));
}

KernelPtr make_elementwise(const Request& request, PlaneFunction function) {
  const KernelTraits traits = elementwise_traits(request);
  const auto lay_out = [layout = traits.output, problem = request.problem](const Binding& buffers) {
    LoopNest nest(elementwise_loops(problem, layout, buffers), buffers.output.floats(), buffers.inputs.front().floats(),
                  buffers.inputs.back().floats());
    return std::vector{nest.with_adjacent_inner()};
  };
  return make_nest_kernel(traits, request.threads, std::move(function), lay_out);
}

}  // namespace ridge::simd
