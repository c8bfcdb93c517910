#pragma once

#include "graphs/ir/graph.h"
#include "kernels/runtime/optimisations.h"

// Each pass returns a graph with the same outputs, and lives in the file of its name.
namespace ridge {

// Drops the nodes and constants that no output needs.
Graph remove_dead_layers(Graph graph);

// Replaces each node that reads only constants by its result.
Graph fold_constants(Graph graph);

// Finds the reshape, transpose and reshape that formats without a channel shuffle write in its place.
Graph recognise_shuffles(Graph graph);

// Folds a per-channel multiplication or addition by a constant, such as batch norm, into the weights and bias before
// it.
Graph fold_scales(Graph graph);

// Rewrites each transposed convolution as a sub-pixel convolution: a convolution that computes every phase of the
// stride as separate channels, and then a DepthToSpace.
Graph expand_deconvolutions(Graph graph);

// Moves residual additions and activations into the epilogue of the node before them.
Graph fuse_epilogues(Graph graph);

// All of the above, with the graph verified after each.
Graph optimize(Graph graph, Optimisations optimisations = {});

}  // namespace ridge
