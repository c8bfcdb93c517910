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
  // Of small integers: the same as an f32 tensor, in which quantised ones are pooled and moved.
  std::optional<ValueId> in_f32;
  // Of dequantised weights.
  std::optional<Quantization> quantization;
  Index quantized_axis = 0;
  bool from_shape = false;  // worked out from the shape of a tensor
  bool unrounded = false;   // it was cast to f16 or bf16, and still has the values from before
  Index nesting = 0;        // how many lazy constants it is read through

  static Symbol of(ValueId value, DataType type) { return {{type}, value}; }
  static Symbol of_integers_in_f32(ValueId value, DataType type) { return {{type}, {}, {}, value}; }
  bool has_integers_in_f32() const { return real || in_f32; }
};

using Symbols = std::vector<Symbol>;

// The graph that nodes are added to, and what they share.
struct Reading {
  Builder builder;
  Index opset;
  BatchTracker batch;
  bool rounds_casts = true;  // whether a round trip through f16 or bf16 gets a node

  // In the symbol's own type, if that is integral.
  ValueId value(Symbol& symbol);
  ValueId f32_value(Symbol& symbol);
};

// One node on its way into the graph. It notes which attributes and inputs are asked for.
class NodeReader {
 public:
  // An absent input is null.
  NodeReader(Reading& shared, const FileNode& node, std::vector<Symbol*> inputs);

  std::size_t input_count() const { return inputs_.size(); }
  std::size_t output_count() const { return file_node.outputs.size(); }
  // An optional output may be absent or unnamed.
  bool has_output(std::size_t index) const { return index < output_count() && !file_node.outputs[index].empty(); }
  const std::vector<Symbol*>& symbols() const { return inputs_; }
  // An optional input may be absent, unnamed or empty.
  bool has_input(std::size_t index) const;
  Symbol& symbol(std::size_t index = 0) const;
  // In its own type, but an operator that only selects values gets integers that are in f32 as they are.
  ValueId input(std::size_t index = 0) const;
  ValueId f32_input(std::size_t index = 0) const { return reading.f32_value(symbol(index)); }
  Shape shape(std::size_t index = 0) const;
  Index rank(std::size_t index = 0) const { return std::ssize(shape(index)); }
  // Empty if the input depends on the network's.
  std::optional<Constant> if_constant(std::size_t index) const;
  Constant constant(std::size_t index) const;
  Literal literal(std::size_t index) const;
  Exact scalar(std::size_t index) const;
  // A value as an output of this node. A real one has the type of the first real input.
  Symbol result(ValueId value) const;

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
  bool selects_in_f32_ = false;
  mutable std::size_t inputs_reached_ = 0;  // one past the last that was asked for
};

// begin, begin + 1, ..., end - 1
Shape counting(Index begin, Index end);

using AddNode = std::function<Symbols(const NodeReader&)>;
using AddValue = std::function<ValueId(const NodeReader&)>;
using OperatorTable = std::map<std::string, AddNode>;

// An operator with one output.
AddNode single(const AddValue& add);

// The operands of one operator, all as real numbers if any is. A tensor that the user feeds into the middle of a
// network is f32 unless the file declares its type, and so may meet integers.
std::vector<ValueId> of_one_type(Builder& builder, std::vector<ValueId> operands);

// Every operator that Ridge reads. Those of other domains are as "com.microsoft.QGemm".
const OperatorTable& operators();

// Each is in the file that is named for it.
OperatorTable attention_operators();
OperatorTable cast_operators();
OperatorTable dynamic_int8_operators();
OperatorTable elementwise_operators();
OperatorTable indexing_operators();
OperatorTable literal_operators();
OperatorTable microsoft_attention_operators();
OperatorTable movement_operators();
OperatorTable norm_operators();
OperatorTable gemm_operators();
OperatorTable quantized_operators();
OperatorTable recurrent_operators();
OperatorTable reduction_operators();
OperatorTable resize_operators();
OperatorTable rotary_operators();
OperatorTable window_operators();

// Folds a node at once, and exactly, if it is arithmetic on shapes. Empty otherwise.
Symbols fold_literals(const NodeReader& node);

// In quantized.cpp: the scales of an input that was dequantised, if they go by its axis of output channels.
std::optional<Quantization> weight_quantization(const Symbol& weights, Index channel_axis);

}  // namespace ridge::onnx_format
