#pragma once

#include <string>

#include "graphs/ir/graph.h"

namespace ridge {

inline constexpr Index kMaxLayers = 100'000;
// All the values that reading one model may work out, so that no file makes that take long.
inline constexpr Index kMaxFoldedElements = Index{1} << 27;

// Makes a graph node by node, finding shapes as it goes. Whatever does not fit throws InputError.
class Builder {
 public:
  // Nodes take their names from this, and errors should be reported against it.
  void start_layer(std::string name);

  ValueId input(const std::string& name, const Shape& shape, bool channels_last = false);
  ValueId constant(const Constant& constant);
  // Parameters are checked by their size and given the operator's own shape. Missing weights become a placeholder.
  ValueId add(const Op& op, const std::vector<ValueId>& inputs, Parameters parameters = {});

  // Operators that are others in disguise, or that have a usual form.
  ValueId activate(ValueId x, const Activation& activation);
  ValueId binary(Binary::Kind kind, ValueId x, ValueId y);  // aligns ranks as NumPy does
  ValueId with_scalar(Binary::Kind kind, ValueId x, float y);
  ValueId per_channel(Binary::Kind kind, ValueId x, const Constant& y);
  ValueId reshape(ValueId x, Shape shape);  // one dimension may be -1
  ValueId flatten(ValueId x);
  ValueId global_pool(Pool::Kind kind, ValueId x);
  // y = (x - mean) / sqrt(variance + epsilon) * scale + shift, as a multiplication and an addition.
  struct BatchNorm {
    Constant scale, shift, mean, variance;
    float epsilon;
  };
  ValueId batch_norm(ValueId x, const BatchNorm& norm);

  // The value of a tensor that follows from constants alone, and from no placeholder. It is worked out now, if need be.
  std::optional<Constant> as_constant(ValueId value);
  // Null for an input or a constant. Adding a node moves it.
  const Node* producer(ValueId value) const;

  // Gives a value a name that users can ask for.
  void name_tensor(const std::string& name, ValueId value);
  void output(const std::string& name, ValueId value);

  // By value, since adding a node moves the shapes.
  Shape shape(ValueId value) const { return graph_.shape(value); }
  Graph& graph() { return graph_; }
  Graph finish();

 private:
  struct Origin {
    std::optional<std::size_t> node;
    bool fixed = false;             // as_constant gives it
    std::optional<Constant> known;  // once it has
  };

  ValueId add_value(const Shape& shape);

  Graph graph_;
  std::vector<Origin> origins_;  // by value
  Index folded_elements_ = 0;
  std::string layer_;
};

}  // namespace ridge
