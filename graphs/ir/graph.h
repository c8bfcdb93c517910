#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kernels/core/problem.h"

namespace ridge {

using ValueId = std::size_t;

// A tensor: an input, a constant, or the output of one node.
struct Value {
  std::string name;
  Shape shape;
  Precision precision = Precision::f32;
  std::optional<Constant> constant;
  std::optional<Quantization> quantization;  // it is applied only where the precision is int8
  Shape file_order;  // if a channels-last file names it: the file's axis i is axis file_order[i]

  Encoding encoding() const {
    return precision == Precision::int8 ? Encoding::of(quantization.value()) : Encoding{precision};
  }
};

struct Node {
  std::string name;
  Op op;
  std::vector<ValueId> inputs;  // a residual is last
  ValueId output = 0;
  Parameters parameters;
  Epilogue epilogue;
  std::vector<std::string> absorbed;  // the layers that passes have merged into this one
};

// Whether a node changes no value, and so can only requantise its input.
inline bool is_identity(const Node& node) {
  const auto* activation = std::get_if<Activation>(&node.op);
  return activation != nullptr && activation->kind == Activation::none;
}

// An input or an output, under the name that the model's file gives it.
struct Port {
  std::string name;
  ValueId value;
  bool channels_last = false;     // an image input of [batch, height, width, channels]
  std::optional<Range> integers;  // the range of an input that the file declares as int8 or uint8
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

  const Shape& shape(ValueId value) const { return values[value].shape; }
  Problem problem(const Node& node) const;
  Precision lowest_precision() const;
  Index batch() const;
  // The multiply-accumulates of convolutions, GEMMs and matmuls, for one item of the batch.
  Index macs() const;
  // Weights, biases and every other constant that a node reads.
  Index weight_count() const;
  Index weight_count(const Node& node) const;

  // For each value, how many nodes and outputs read it.
  std::vector<int> reader_counts() const;
  // Makes the named tensors the outputs. Throws InputError with the nearest name.
  void select_outputs(const std::vector<std::string>& names);
};

// Throws std::logic_error if a value is read before it is made, or a node disagrees with its shape rule.
void verify(const Graph& graph);

// A hash of the structure and all the weights, as 32 hexadecimal digits.
std::string fingerprint(const Graph& graph);

// One line for each input, node and output.
std::string graph_text(const Graph& graph);

}  // namespace ridge
