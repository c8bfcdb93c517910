#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graphs/ir/decompositions.h"
#include "models/formats/onnx/batch.h"
#include "models/formats/onnx/protobuf.h"

namespace ridge::onnx_format {

// What a name in the file stands for: a value of the graph, a stored tensor that has not been added to the graph yet,
// or both.
struct Symbol : StoredTensor {
  std::optional<ValueId> value;
  // Of quantised integers: the real numbers that they stand for. The integers are only made if a node asks for them.
  std::optional<ValueId> real;
  // Of dequantised weights.
  std::optional<Quantization> quantization;
  Index quantized_axis = 0;
  bool from_shape = false;  // worked out from the shape of a tensor
  Index nesting = 0;        // how many lazy constants it is read through

  static Symbol of(ValueId value, Type type) { return {{type}, value}; }
};

using Symbols = std::vector<Symbol>;

// The graph that nodes are added to, and what they share.
struct Reading {
  Builder builder;
  Index opset;
  BatchTracker batch;

  ValueId value(Symbol& symbol);
};

// One node on its way into the graph. It notes which attributes and inputs are asked for.
class NodeReader {
 public:
  // An absent input is null.
  NodeReader(Reading& shared, const FileNode& node, std::vector<Symbol*> inputs)
      : reading(shared), builder(shared.builder), file_node(node), inputs_(std::move(inputs)) {}

  std::size_t input_count() const { return inputs_.size(); }
  std::size_t output_count() const { return file_node.outputs.size(); }
  const std::vector<Symbol*>& symbols() const { return inputs_; }
  // An optional input may be absent, unnamed or empty.
  bool has_input(std::size_t index) const;
  Symbol& symbol(std::size_t index = 0) const;
  ValueId input(std::size_t index = 0) const { return reading.value(symbol(index)); }
  Shape shape(std::size_t index = 0) const;
  Index rank(std::size_t index = 0) const { return std::ssize(shape(index)); }
  // Empty if the input depends on the network's.
  std::optional<Constant> if_constant(std::size_t index) const;
  Constant constant(std::size_t index) const;
  Literal literal(std::size_t index) const;
  double scalar(std::size_t index) const;

  const Attribute* attribute(const std::string& name) const;
  Index integer(const std::string& name, Index fallback) const;
  bool flag(const std::string& name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
  Index axis(Index fallback) const { return normal_axis(integer("axis", fallback), rank()); }
  float real(const std::string& name, float fallback) const;
  std::string text(const std::string& name, const std::string& fallback) const;
  Shape integers(const std::string& name, Shape fallback = {}) const;
  // What was an attribute in earlier operator sets and is an input in later ones. Empty if it is neither.
  Literal setting(const std::string& name, std::size_t index) const;
  // The same for `axes`, counted from the front. Without any, all those of the first input.
  Shape axes(std::size_t index) const;

  // For attributes that change no result here.
  void ignore(std::initializer_list<const char*> names) const;
  // Throws InputError that names an attribute or an input that nothing asked for, unless it is known to be harmless.
  void refuse_unread() const;

  // The axis of the first input that holds the batch, if that is not the file's own.
  std::optional<Index> changed_batch_axis(std::size_t index = 0) const;

  Reading& reading;
  Builder& builder;
  const FileNode& file_node;

 private:
  const Literal* numbers(const std::string& name) const;

  std::vector<Symbol*> inputs_;
  mutable std::size_t inputs_reached_ = 0;  // one past the last that was asked for
};

// begin, begin + 1, ..., end - 1
Shape counting(Index begin, Index end);

using AddNode = std::function<Symbols(const NodeReader&)>;
using AddValue = std::function<ValueId(const NodeReader&)>;
using OperatorTable = std::map<std::string, AddNode>;

// An operator with one output, of this type or else that of its first input.
AddNode single(const AddValue& add, std::optional<Type> type = {});

// Every operator that Ridge reads. Those of other domains are as "com.microsoft.QGemm".
const OperatorTable& operators();

// Each is in the file that is named for it.
OperatorTable elementwise_operators();
OperatorTable indexing_operators();
OperatorTable literal_operators();
OperatorTable movement_operators();
OperatorTable gemm_operators();
OperatorTable quantized_operators();
OperatorTable reduction_operators();
OperatorTable resize_operators();
OperatorTable window_operators();

// Folds a node at once, and exactly, if it is arithmetic on shapes. Empty otherwise.
Symbols fold_literals(const NodeReader& node);

// In elementwise.cpp. True is 1 and false is 0.
ValueId equal(Builder& builder, ValueId x, ValueId y);

// In quantized.cpp: the scales of an input that was dequantised, if they go by its axis of output channels.
std::optional<Quantization> weight_quantization(const Symbol& weights, Index channel_axis);

}  // namespace ridge::onnx_format
