#pragma once

#include <string>

#include "graphs/ir/graph.h"

namespace ridge {

inline constexpr Index kMaxLayers = 100'000;
// The limit on all constant folding while one model is read, so that no file can make reading slow.
inline constexpr Index kMaxFoldedElements = Index{1} << 27;

// Builds a graph node by node, inferring shapes and types as it goes. Invalid shapes, types or attributes throw
// InputError.
class Builder {
 public:
  Builder() = default;
  // Starts from the values and the ports of a graph, whose nodes have been taken out to be appended or replaced.
  explicit Builder(Graph graph);

  // Nodes take their names from this, and errors should be reported against it.
  void start_layer(std::string name);

  // `type` is the port's. Any real type gives an f32 value.
  ValueId input(const std::string& name, const Shape& shape, bool channels_last = false, DataType type = DataType::f32);
  ValueId constant(const Constant& constant);
  // Weights and a bias may be constants among the inputs, or else be given as parameters. They are checked by their
  // size and given the operator's own shape. Missing weights become a placeholder: a constant with a shape, whose
  // values are synthesised later.
  std::vector<ValueId> add_node(const Op& op, std::vector<ValueId> inputs, Parameters parameters = {});
  // The same, for the first output.
  ValueId add(const Op& op, const std::vector<ValueId>& inputs, Parameters parameters = {});
  // For a node whose outputs are values of the graph already.
  void append(Node node);

  // Shorthands for common operators, and for those that are special cases of others.
  ValueId activate(ValueId x, const Activation& activation);
  ValueId elementwise(const Op& op, std::vector<ValueId> inputs);  // aligns ranks as NumPy does
  ValueId binary(Binary::Kind kind, ValueId x, ValueId y) { return elementwise(Binary{kind}, {x, y}); }
  ValueId compare(Compare::Kind kind, ValueId x, ValueId y) { return elementwise(Compare{kind}, {x, y}); }
  ValueId cast(ValueId x, DataType to);         // adds no node where no value can change
  ValueId scalar_like(ValueId x, float value);  // a constant of the type of x
  ValueId with_scalar(Binary::Kind kind, ValueId x, float y) { return binary(kind, x, scalar_like(x, y)); }
  ValueId with_rank(ValueId x, Index rank);  // adds axes of size 1 in front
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
  // `declared` is the port's type, where that is not the value's.
  void output(const std::string& name, ValueId value, std::optional<DataType> declared = {});

  // Returns a copy, since adding a node invalidates references to shapes.
  Shape shape(ValueId value) const { return graph_.shape(value); }
  DataType type(ValueId value) const { return logical_type(graph_.type(value)); }
  Graph& graph() { return graph_; }
  Graph finish();

 private:
  struct Origin {
    std::optional<std::size_t> node;
    bool fixed = false;             // as_constant can fold it
    std::optional<Constant> known;  // its value, once it is folded
  };

  ValueId add_value(const Shape& shape, DataType type);
  // Takes the weights out of `inputs` if they are there, and checks them.
  Parameters fitted_parameters(const Op& op, std::vector<ValueId>& inputs, Parameters parameters);

  Graph graph_;
  std::vector<Origin> origins_;  // by value
  Index folded_elements_ = 0;
  std::string layer_;
};

}  // namespace ridge
