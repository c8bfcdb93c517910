#include "kernels/providers/onednn/race.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "kernels/runtime/runtime.h"
#include "kernels/validation/standalone_kernel.h"
#include "kernels/validation/tolerance.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/numeric/distance.h"

namespace ridge::onednn {
namespace {

constexpr int kRounds = 5;

// A variant's kernel, then the conversions around it.
struct Entrant {
  std::string name;
  std::vector<std::unique_ptr<StandaloneKernel>> steps;
  double seconds = HUGE_VAL;

  const KernelTraits& traits() const { return steps[0]->kernel().traits(); }
};

class Race {
 public:
  Race(const Provider& provider, const Request& request)
      : provider_(provider),
        arriving_(request.arriving),
        work_(seeded_case(request.problem, request.parameters.bias.has_value())),
        runtime_(provider, request.threads.count()) {}

  void enter(const std::string& name) {
    Entrant entrant{name};
    runtime_.algorithm = name;
    add_step(entrant, work_, arriving_[0]);
    const auto is_the_same = [&](const Entrant& other) {
      return other.traits().algorithm == entrant.traits().algorithm && other.traits().output == entrant.traits().output;
    };
    if (std::ranges::any_of(entrants_, is_the_same)) return;
    const Tensor output = entrant.steps[0]->run_guarded();
    if (entrants_.empty()) expected_ = output;
    if (!entrants_.empty() && !agrees(output, entrant.traits())) return;
    for (std::size_t i = 0; i < arriving_.size(); ++i) {
      add_conversion(entrant, work_.problem.inputs[i], arriving_[i], entrant.traits().inputs[i]);
    }
    if (!entrants_.empty()) {
      add_conversion(entrant, work_.problem.output, entrant.traits().output, entrants_[0].traits().output);
    }
    entrants_.push_back(std::move(entrant));
  }

  // The variants are timed in turns, so that a slow spell of the machine affects them all alike.
  std::string winner() {
    const FlushedDenormals flushed;
    for (int round = 0; round < kRounds && entrants_.size() > 1; ++round) {
      for (Entrant& entrant : entrants_) {
        const Stopwatch stopwatch;
        for (const auto& step : entrant.steps) step->kernel().run();
        entrant.seconds = std::min(entrant.seconds, stopwatch.seconds());
      }
    }
    return std::ranges::min_element(entrants_, {}, &Entrant::seconds)->name;
  }

 private:
  // Variants are checked against the first one, not against reference, so its own error gets half of the limit.
  bool agrees(const Tensor& output, const KernelTraits& traits) const {
    const Encoding encoding = work_.problem.output_encoding();
    if (encoding.is_quantized()) return steps_apart(output, expected_, encoding) <= provider_.step_tolerance;
    return relative_error(output.values, expected_.values) <= kernel_tolerance(work_.problem, traits) / 2;
  }

  void add_step(Entrant& entrant, const KernelCase& work, Layout arriving) const {
    entrant.steps.push_back(
        std::make_unique<StandaloneKernel>(provider_, work, runtime_, Placement{.arriving = arriving}));
  }

  void add_conversion(Entrant& entrant, const Shape& shape, Layout from, Layout to) const {
    if (!same_order(shape, from, to))
      add_step(entrant, seeded_case(make_problem(Convert{from, to}, {shape}), false), from);
  }

  const Provider& provider_;
  std::vector<Layout> arriving_;
  KernelCase work_;
  Runtime runtime_;
  Tensor expected_;
  std::vector<Entrant> entrants_;
};

}  // namespace

std::string fastest_variant(const Provider& provider, const Request& request, const std::vector<Variant>& variants) {
  if (variants.size() == 1) return variants[0].name;
  using Key = std::tuple<std::string, Precision, std::vector<Shape>, std::vector<Layout>, Index>;
  static std::map<Key, std::string> winners;
  const Problem& problem = request.problem;
  std::string& winner =
      winners[{problem.text(), problem.precision, problem.inputs, request.arriving, request.threads.count()}];
  if (winner.empty()) {
    Race race(provider, request);
    for (const Variant& variant : variants) race.enter(variant.name);
    winner = race.winner();
  }
  return winner;
}

}  // namespace ridge::onednn
