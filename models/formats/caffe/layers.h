#pragma once

#include "models/formats/caffe/conventions.h"
#include "models/formats/caffe/weights.h"

namespace ridge::caffe {

// One layer on its way into the graph.
struct Layer {
  Builder& builder;
  const Weights& weights;
  const schema::Layer& message;
  bool is_text;
  Batch batch;
  std::vector<ValueId> inputs;

  void expect_inputs(std::size_t least, std::size_t most) const;
  ValueId only_input() const;
  // Of the first input, which every layer has.
  Shape shape() const { return builder.shape(inputs.at(0)); }
  Index rank() const { return std::ssize(shape()); }
  Index inner_axis(Index axis) const { return batch.inner_axis(axis, rank()); }
  std::vector<Constant> blobs(const std::vector<Shape>& shapes) const { return weights.of(message, shapes); }
  // A .prototxt may keep a layer in training. A .caffemodel only records the phase in which it was saved.
  bool is_training() const { return is_text && message.has_phase() && message.phase() == schema::Rule::TRAIN; }
  // Refuses a layer whose settings each fork of Caffe numbers differently, unless they were read from text.
  void expect_text() const;
};

// Each adds one type of layer and returns its outputs. The keys are spelt as plain_type gives them.
using Outputs = std::vector<ValueId>;
using LayerTable = std::map<std::string, Outputs (*)(Layer&)>;

LayerTable weighted_layers();
LayerTable arithmetic_layers();
LayerTable movement_layers();

LayerRole layer_role(const std::string& type);

// Adds a supported layer, other than an input.
Outputs add_layer(Layer& layer);

// The window of a convolution or a pooling.
Window window_of(const schema::Convolution& settings);
Window window_of(const schema::Pooling& settings);

}  // namespace ridge::caffe
