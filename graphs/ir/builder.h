#pragma once

#include <string>

#include "graphs/ir/graph.h"

namespace ridge {

inline constexpr Index kMaxLayers = 100'000;
// The limit on all constant folding while one model is read, so that no file can make reading slow.
inline constexpr Index kMaxFoldedElements = Index{1} << 27;

// Builds a graph node by node, inferring shapes as it goes. Invalid shapes or attributes throw InputError.
class Builder {
 public:
  // Nodes take their names from this, and errors should be reported against it.
  void start_layer(std::string name);

  ValueId input(const std::string& name, const Shape& shape, bool channels_last = false);
  ValueId constant(const Constant& constant);
  // Parameters are checked by their size and given the operator's own shape. Missing weights become a placeholder: a
  // constant with a shape, whose values are synthesised later.
  ValueId add(const Op& op, const std::vector<ValueId>& inputs, Parameters parameters = {});

  // Shorthands for common operators, and for those that are special cases of others.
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

  // The value of a tensor that depends only on constants, none of them a placeholder. It is folded now, if need be.
  std::optional<Constant> as_constant(ValueId value);
  // Null for an input or a constant. Adding a node invalidates the pointer.
  const Node* producer(ValueId value) const;

  // Gives a value a name that users can ask for.
  void name_tensor(const std::string& name, ValueId value);
  void output(const std::string& name, ValueId value);

  // Returns a copy, since adding a node invalidates references to shapes.
  Shape shape(ValueId value) const { return graph_.shape(value); }
  Graph& graph() { return graph_; }
  Graph finish();

 private:
  struct Origin {
    std::optional<std::size_t> node;
    bool fixed = false;             // as_constant can fold it
    std::optional<Constant> known;  // its value, once it is folded
  };

  ValueId add_value(const Shape& shape);

  Graph graph_;
  std::vector<Origin> origins_;  // by value
  Index folded_elements_ = 0;
  std::string layer_;
};

}  // namespace ridge
