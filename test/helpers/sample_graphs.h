#pragma once

#include <string>
#include <vector>

#include "models/core/model.h"

namespace ridge {

struct SampleModel {
  std::string name;
  Model model;
};

// Small networks with seeded weights that between them have every operator on real numbers, in the variants where
// formats differ.
std::vector<SampleModel> sample_models(Index batch);

// All of them side by side, as one graph.
Graph united_samples(Index batch);

struct TypedSample {
  std::string name;
  Graph graph;
  Tensor input;
};

// Small networks with integers and booleans, each with a seeded input on which its result is exact in f32 too.
std::vector<TypedSample> typed_samples(Index batch);

// The first output of a graph, optimised, on simd.
std::vector<float> run_on(const Graph& graph, const std::vector<float>& input);

}  // namespace ridge
