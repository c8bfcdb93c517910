#pragma once

#include <functional>
#include <vector>

#include "graphs/ir/graph.h"

namespace ridge {

// What `compute` gives, from the cache if it is there. The key is a hash of the graph, all its weights and any
// `inputs`, which are null for the seeded ones. `like` has the shapes and the types of the outputs. Those that f32
// cannot hold are not cached.
std::vector<Tensor> cached_outputs(const Graph& graph, const std::vector<Tensor>* inputs,
                                   const std::vector<Tensor>& like,
                                   const std::function<std::vector<Tensor>()>& compute);

}  // namespace ridge
