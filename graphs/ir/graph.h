#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kernels/core/problem.h"

namespace ridge {

using ValueId = std::size_t;

// A tensor: an input, a constant, or an output of one node.
struct Value {
  std::string name;
  Shape shape;
  // An integral type is part of the model. A real tensor is f32 until in_precision stores it otherwise.
  DataType type = DataType::f32;
  std::optional<Constant> constant;
  std::optional<Quantization> quantization;  // it is applied only to qint8, and to the weights that multiply that
  Shape file_order;        // if a channels-last file names it: the file's axis i is axis file_order[i]
  bool is_weight = false;  // the weights or the bias of a node, which no other node reads

  bool is_quantized() const { return type == DataType::qint8; }
  Encoding encoding() const { return is_quantized() ? Encoding::of(quantization.value()) : Encoding{type}; }
};

struct Node {
  std::string name;
  Op op;
  std::vector<ValueId> inputs;  // the operator's, constant or not, and then those of the post-ops
  std::vector<ValueId> outputs;
  Epilogue epilogue;
  std::vector<std::string> absorbed;  // the layers that passes have merged into this one

  ValueId output() const { return outputs[0]; }
  // The weights and then any bias, or nothing for an operator without them.
  std::span<const ValueId> weight_inputs() const;
  // The other inputs, which are those of the node's Problem.
  std::vector<ValueId> problem_inputs() const;
  // The same, less an input of indices.
  std::vector<ValueId> value_inputs() const;
};

// These two take a null node, which matches nothing.
template <class Operator>
const Operator* operator_of(const Node* node) {
  return node != nullptr ? std::get_if<Operator>(&node->op) : nullptr;
}

template <class Operator>
bool has_kind(const Node* node, typename Operator::Kind kind) {
  const auto* op = operator_of<Operator>(node);
  return op != nullptr && op->kind == kind;
}

// Whether a node changes no value, and so can only requantise its input.
inline bool is_identity(const Node& node) {
  const auto* activation = std::get_if<Activation>(&node.op);
  return activation != nullptr && activation->kind == Activation::none;
}

// An input or an output, under the name that the model's file gives it.
struct Port {
  std::string name;
  ValueId value;
  bool channels_last = false;  // an image input of [batch, height, width, channels]
  // As the file declares it. An integral value has this type too. A real value need not: its port may be f16, bf16 or
  // f64, or i8 or u8 where the file's port is quantised, and Ridge still takes and gives real numbers as f32.
  DataType type = DataType::f32;
};

// A network as a list of operators, which take images channels-first (NCHW). Inputs and outputs are as the model's file
// has them, and start with the batch.
struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;  // in topological order
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<std::string, ValueId> tensors;  // every name that a user may ask for; empty once optimised
  std::vector<std::string> layers;         // those of the model's file, with or without nodes
  bool optimised = false;                  // and so `lower` may fuse its nodes further

  const Shape& shape(ValueId value) const { return values[value].shape; }
  DataType type(ValueId value) const { return values[value].type; }
  Problem problem(const Node& node) const;
  // The constant operands of a node, as its kernel is given them.
  Parameters parameters(const Node& node) const;
  // These two are for a node that has weights. The second may add a value, for a new bias.
  const Constant& weights(const Node& node) const { return values[node.inputs[1]].constant.value(); }
  void set_parameters(Node& node, const Parameters& parameters);
  Precision lowest_precision() const;
  Index batch() const;
  // How many positions the key-value caches of a language model hold. It is 0 for any other graph.
  Index context_length() const;
  // The multiply-accumulates of convolutions, GEMMs and matmuls, for one item of the batch.
  Index macs() const;
  // Weights, biases and every other constant that a node reads, but for indices.
  Index weight_count() const;
  Index weight_count(const Node& node) const;

  // For each value, how many nodes and outputs read it.
  std::vector<int> reader_counts() const;
  // Makes the named tensors the outputs. Throws InputError with the nearest name.
  void select_outputs(const std::vector<std::string>& names);
};

}  // namespace ridge
