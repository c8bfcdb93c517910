#pragma once

#include "kernels/ops/common/operator.h"
#include "kernels/types/window.h"

// The operators of a language model that depend on where a run's tokens stand in their sequence. Their tensors have a
// row for each token, of which a run may use only the first; see Binding::positions.
namespace ridge {

// Causal attention with a key-value cache, which is its state from run to run. A run rotates its queries and keys by
// their positions, adds its keys and values to the cache, and has each query attend to every position up to its own.
//
// A row of the first input is a token's queries, keys and values, head by head. The second input has a row for each
// position that the cache can hold: the cosines of the rotation, and then the sines. Features that those do not cover
// are not rotated. With `normalizes`, two more inputs of [1, features] scale an RmsNorm of each query and of each key.
struct CachedAttention {
  static constexpr std::string_view kName = "cached_attention";
  static constexpr std::size_t kAnglesInput = 1;
  Index heads = 1;
  Index key_heads = 1;
  Index features = 1;        // of a head
  bool interleaved = false;  // as in Rotary
  bool normalizes = false;
  float epsilon = 0;
  DataType cache = DataType::f16;  // or f32

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  // Of a run that fills the end of the cache.
  Index macs(Shapes inputs, const Shape& output) const;

  Index macs_at(Range positions) const {
    return heads * features * positions.size() * (positions.begin + positions.end + 1);
  }
  Index cache_bytes(Index positions) const { return stored_size(cache, 2 * key_heads * features * positions); }
};

// The row of a run's last token.
struct LastToken {
  static constexpr std::string_view kName = "last_token";

  static Shape output_shape(Shapes inputs);
  static std::string attributes() { return ""; }
};

}  // namespace ridge
