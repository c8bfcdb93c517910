#pragma once

#include <functional>

#include "graphs/ir/graph.h"

// Each pass returns a graph with the same outputs, and lives in the file of its name, or in recognition/.
namespace ridge {

// Drops the nodes and constants that no output needs.
Graph remove_dead_layers(Graph graph);

// Replaces each node that reads only constants by its result.
Graph fold_constants(Graph graph);

// Finds the reshape, transpose and reshape that formats without a channel shuffle write in its place.
Graph recognise_shuffles(Graph graph);

// Each finds an operator that an exporter has spelled out, and puts it back together.
Graph recognise_gelu(Graph graph);
Graph recognise_swish(Graph graph);  // and hard swish
Graph recognise_norms(Graph graph);
Graph recognise_rotary(Graph graph);
Graph recognise_attention(Graph graph);

// Takes reshapes and transpositions out of the way: it joins neighbouring reshapes, moves one after a GEMM or after
// arithmetic that could not be fused across it, and leaves the transposing of a matrix to the MatMul that reads it.
Graph simplify_movements(Graph graph);

// Undoes the broadcasts by which an exporter makes a mask for each key into one for each query and key.
Graph narrow_masks(Graph graph);

// Makes each Attention read its heads where they lie, and write them where they are wanted, in place of the reshapes,
// transpositions, slices and repetitions around it.
Graph view_heads_in_place(Graph graph);

// Folds the scale and the shift of a layer norm into the weights of the GEMMs after it, if nothing else reads it.
Graph fold_norms(Graph graph);

// Folds a per-channel multiplication or addition by a constant, such as batch norm, into the weights and bias before
// it.
Graph fold_scales(Graph graph);

// Rewrites each transposed convolution as a sub-pixel convolution: a convolution that computes every phase of the
// stride as separate channels, and then a DepthToSpace.
Graph expand_deconvolutions(Graph graph);

// Moves the additions, multiplications and functions after a node into its epilogue: where that is then a basic one,
// which every provider takes, or where `fuses` accepts the problem.
Graph fuse_epilogues(Graph graph, const std::function<bool(const Problem&)>& fuses = {});

}  // namespace ridge
