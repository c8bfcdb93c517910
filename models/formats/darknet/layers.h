#pragma once

#include "graphs/ir/builder.h"
#include "models/formats/common/scope.h"
#include "models/formats/darknet/cfg.h"
#include "models/formats/darknet/weights.h"

namespace ridge::darknet {

// One layer on its way into the graph. A tensor is an image, or a vector that counts as an image of one pixel.
struct Layer {
  Builder& builder;
  const Section& section;
  WeightStream& weights;
  std::vector<ValueId> inputs;  // the layer before, unless this is a route, and then those that it names

  ValueId image(std::size_t index = 0) const;
  ImageShape image_shape(std::size_t index = 0) const;
  // With the activation that the section names.
  ValueId activated(ValueId x, const std::string& fallback = "linear") const;
};

LayerRole layer_role(const std::string& type);

// Adds a supported layer, and takes its weights from the stream.
ValueId add_layer(Layer& layer);

}  // namespace ridge::darknet
