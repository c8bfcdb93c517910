#pragma once

#include <string>
#include <vector>

#include "graphs/builder.h"
#include "models/formats/ncnn/param.h"
#include "models/formats/ncnn/weights.h"

namespace ridge::ncnn {

// One layer on its way into the graph.
struct Layer {
  Builder& builder;
  WeightStream& weights;
  Settings& settings;
  std::vector<ValueId> inputs;
  std::size_t output_count;

  ValueId input(std::size_t index = 0) const;
  Shape shape(std::size_t index = 0) const { return builder.shape(input(index)); }
};

// The shape that an Input or MemoryData layer declares, with a batch of 1. Empty if it declares none.
Shape declared_shape(Settings& settings);

LayerRole layer_role(const std::string& type);

// Adds a supported layer, other than Input, and returns its outputs.
std::vector<ValueId> add_layer(const std::string& type, Layer& layer);

}  // namespace ridge::ncnn
