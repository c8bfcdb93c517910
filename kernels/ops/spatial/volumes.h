#pragma once

#include "kernels/ops/spatial/conv.h"
#include "kernels/ops/spatial/deconv.h"
#include "kernels/ops/spatial/pool.h"

namespace ridge {

// Operators on [batch, channels, depth, height, width]. Each is an operator on the planes of height and width, and a
// slide along the depth. Weights are [channels, input channels / groups, kernel depth, kernel height, kernel width].

struct Conv3d {
  static constexpr std::string_view kName = "conv3d";
  static constexpr bool kComposite = true;
  Conv plane;
  Slide depth;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  Index macs(Shapes inputs, const Shape& output) const;
  std::optional<Term> decompose(Terms inputs) const;
  Shape weight_shape(const Shape& input) const;
};

struct Deconv3d {
  static constexpr std::string_view kName = "deconv3d";
  static constexpr bool kComposite = true;
  Deconv plane;
  Slide depth;
  Index extra = 0;  // more outputs at the end of the depth

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  Index macs(Shapes inputs, const Shape& output) const;
  std::optional<Term> decompose(Terms inputs) const;
  Shape weight_shape(const Shape& input) const;
};

struct Pool3d {
  static constexpr std::string_view kName = "pool3d";
  static constexpr bool kComposite = true;
  Pool plane;
  Slide depth;
  Index overhang = 0;  // along the depth

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  Index operations(Shapes inputs, const Shape& output) const;
  std::optional<Term> decompose(Terms inputs) const;
};

}  // namespace ridge
