#pragma once

#include "support/numeric/tensor.h"

// The arithmetic of attention. Each query has a lane of a vector, and so a panel of queries is a matrix with a row for
// each feature. Keys and values are only ever broadcast, the softmax adds whole vectors, and the scores come out packed
// as the second product needs them.
namespace ridge::simd {

inline constexpr Index kMostQueryVectors = 3;

// Rows of `width` floats, which is a whole number of vectors. The last three are the state of an online softmax.
struct QueryPanel {
  Index width;
  float* queries;  // scaled
  float* mixed;    // the values so far, each times e^(its score - largest)
  float* largest;  // one row: the largest score so far, starting at the lowest float
  float* total;    // one row: the sum of those powers
};

// A row for each token.
struct TokenRows {
  const float* first;
  Index stride;
  Index features;
};

struct KeyBlock {
  TokenRows keys;
  TokenRows values;
  Index count;
};

// Takes a block of keys into a panel's state. `scores` has a row for each key; with `has_mask`, it holds the mask.
void attend(const QueryPanel& panel, const KeyBlock& block, float* scores, bool has_mask);

// Divides `mixed` by `total`, after the last block.
void finish_attending(const QueryPanel& panel, Index features, bool zeroes_masked_rows);

}  // namespace ridge::simd
