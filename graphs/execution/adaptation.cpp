#include "graphs/execution/adaptation.h"

#include <algorithm>
#include <map>
#include <utility>

#include "graphs/execution/widening.h"
#include "graphs/ir/inspection.h"
#include "graphs/passes/decompose.h"
#include "graphs/passes/passes.h"
#include "support/error.h"

namespace ridge {
namespace {

// Asking prepares a kernel, so a network's repeated layers share one answer.
class KernelCheck {
 public:
  KernelCheck(const Provider& provider, const Runtime& runtime) : provider_(provider), runtime_(runtime) {}

  bool has_kernel(const Graph& graph, const Node& node) {
    std::string key = graph.problem(node).text();
    for (const ValueId input : node.inputs) {
      const Value& value = graph.values[input];
      key += fmt::format(" {}{} {}", value.constant ? "#" : "", shape_text(value.shape), type_name(value.type));
    }
    if (!answers_.contains(key)) answers_[key] = can_prepare(graph.problem(node), graph.parameters(node));
    return answers_[key];
  }

 private:
  bool can_prepare(const Problem& problem, const Parameters& parameters) const {
    try {
      provider_.prepare({problem, parameters, runtime_.threads,
                         std::vector(problem.inputs.size(), Layout::channels_first), runtime_.device,
                         runtime_.algorithm, runtime_.optimisations});
      return true;
    } catch (const Unsupported&) {
      return false;
    }
  }

  const Provider& provider_;
  const Runtime& runtime_;
  std::map<std::string, bool> answers_;
};

Graph decompose_and_fuse(const Provider& provider, const Runtime& runtime, Graph graph) {
  const bool has_composites = std::ranges::any_of(graph.nodes, is_composite, &Node::op);
  if (has_composites) {
    KernelCheck check(provider, runtime);
    graph = decompose_nodes(std::move(graph), [&](const Graph& whole, const Node& node) {
      return is_composite(node.op) && !check.has_kernel(whole, node);
    });
  }
  if (!graph.optimised) return graph;
  if (has_composites) {
    for (const auto pass : {fold_constants, fold_scales, expand_deconvolutions, view_heads_in_place})
      graph = pass(std::move(graph));
  }
  if (runtime.optimisations.has(Optimisation::epilogues)) graph = fuse_epilogues(std::move(graph), provider.fuses);
  return graph;
}

}  // namespace

Graph adapt_to(const Provider& provider, const Runtime& runtime, Graph graph) {
  const auto adapt = [&](Graph given) { return decompose_and_fuse(provider, runtime, std::move(given)); };
  if (!graph.optimised) return adapt(std::move(graph));
  const bool widens = provider.widens_f16 && may_keep_f32_tensors(graph);
  graph = remove_dead_layers(widens ? with_f32_tensors(std::move(graph), adapt) : adapt(std::move(graph)));
  verify(graph);
  return graph;
}

}  // namespace ridge
