#pragma once

#include "kernels/types/window.h"

// The arithmetic on a key-value cache. A page holds as many tokens as a panel has columns. Its keys are a panel with a
// row for each feature and a column for each token, so that scores need no sum across a vector. Its values are a panel
// for each so many features, with a row for each token.
namespace ridge::simd::language {

// The pages of one head.
struct CachedHead {
  std::byte* keys;
  std::byte* values;
  Index features;
};

// Some queries that share their keys and values, and their attention to a part of those.
struct QueryGroup {
  const float* queries;  // scaled, one after another
  Index count;
  float* scores;  // room for the part's whole pages, for each query
  // For each query, a row of whole panels: the values, each times e^(its score - largest). `largest` and the `total`
  // of those powers follow it.
  float* partial;
};

struct PageFunctions {
  void (*store)(const CachedHead& head, Index position, const float* key, const float* value);
  // `positions` start a page.
  void (*attend)(const CachedHead& head, Range positions, const QueryGroup& group);
  // Writes a row of f32 for each position.
  void (*copy)(const CachedHead& head, Range positions, float* keys, float* values, Index stride);
};

PageFunctions page_functions(DataType cache);

// Turns the first `2 * pairs` features of a head, and scales them all. `angles` are the cosines and then the sines.
// Whatever the input's order, the output has the first of each pair and then the second, which no dot product notices.
struct Rotation {
  Index features;
  Index pairs;
  bool interleaved;
};
void rotate_head(const Rotation& rotation, const float* head, const float* angles, float scale, float* to);

}  // namespace ridge::simd::language
