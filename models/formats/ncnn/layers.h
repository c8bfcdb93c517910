#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "graphs/ir/builder.h"
#include "models/formats/ncnn/param.h"
#include "models/formats/ncnn/stored.h"

// What each of ncnn's layers means. The numbers are the ids of its settings, as ncnn's operators.md lists them.
namespace ridge::ncnn {

// One layer on its way into the graph. A blob has a batch, which is 1 for a constant, and at least one more axis.
struct Layer {
  Builder& builder;
  Settings& settings;
  const Stored& stored;
  std::vector<ValueId> inputs;
  std::size_t output_count;

  ValueId input(std::size_t index = 0) const;
  Shape shape(std::size_t index = 0) const { return builder.shape(input(index)); }
  Index rank() const { return std::ssize(shape()); }
  ImageShape image(std::size_t index = 0) const;
  // The graph's axis for one of ncnn's, which leave out the batch.
  Index axis(Index own) const;
  // The values of a setting that is an expression of the inputs' sizes. Empty if there is none.
  Shape evaluate(int id) const;
};

// How to add a layer with one output, or with any number.
class AddLayer {
 public:
  AddLayer(ValueId (*add)(Layer&)) : add_([add](Layer& layer) { return std::vector{add(layer)}; }) {}
  AddLayer(std::vector<ValueId> (*add)(Layer&)) : add_(add) {}

  std::vector<ValueId> operator()(Layer& layer) const { return add_(layer); }

 private:
  std::function<std::vector<ValueId>(Layer&)> add_;
};

using LayerTable = std::map<std::string, AddLayer>;

LayerTable activation_layers();
LayerTable arithmetic_layers();
LayerTable norm_layers();
LayerTable gemm_layers();
LayerTable recurrent_layers();
LayerTable reshaping_layers();
LayerTable slicing_layers();
LayerTable window_layers();

// A convolution or an inner product with its stored weights, its int8 scales and its own activation.
ValueId apply_weights(Layer& layer, const Op& op, ValueId x);

// Repeats a constant for each item of the batch that another input has.
std::vector<ValueId> inputs_at_one_batch(const Layer& layer);

LayerRole layer_role(const std::string& type);

// Adds a supported layer, other than Input, and returns its outputs.
std::vector<ValueId> add_layer(const std::string& type, Layer& layer);

}  // namespace ridge::ncnn
