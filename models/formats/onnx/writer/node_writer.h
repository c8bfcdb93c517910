#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "models/formats/common/writing.h"

namespace ridge::onnx_format::writer {

using Attributes = std::map<std::string, std::variant<Index, float, std::string, Shape, std::vector<std::string>>>;
using Names = std::vector<std::string>;

// The type in which an operator gets tensors of `type`: a wider one, where ONNX or ONNX Runtime lacks it for that.
DataType working_type(const std::string& op, DataType type);

// Adds the operators and the initializers of one node after another to a file's graph. Tensors go by their names, and a
// `role` is what a new one has after the name of the current node.
class NodeWriter {
 public:
  NodeWriter(Writing& writing, onnx::GraphProto& file, Index operator_set)
      : writing_(writing), file_(file), operator_set_(operator_set) {}

  Writing& writing() const { return writing_; }
  const Graph& graph() const { return writing_.graph(); }
  Index operator_set() const { return operator_set_; }

  void start(const Node& node) { node_ = &node; }
  const Node& node() const { return *node_; }
  const Shape& input_shape(std::size_t input = 0) const { return writing_.shape(node_->inputs[input]); }
  // That of the node's operands, but for a condition or indices.
  DataType data_type() const { return writing_.type(node_->value_inputs().back()); }

  const std::string& name_of(ValueId value) const;
  // For a port whose own name is that of a Cast's other side.
  void rename(ValueId value, const std::string& name) { renamed_[value] = name; }
  std::string fresh_name(const std::string& role) { return writing_.fresh_name(node_->name + "_" + role); }

  // Initializers.
  std::string store(const std::string& role, const Constant& constant);
  std::string number(const std::string& role, float value) { return store(role, Constant::filled({}, value)); }
  std::string integers(const std::string& role, const Shape& values) { return store(role, Constant::indices(values)); }
  std::string bytes(const std::string& role, int type, const Shape& shape, std::span<const std::byte> data);
  // `axis` is that of the scales.
  std::string quantized(const std::string& role, const Constant& values, const Quantization& quantization,
                        std::size_t axis);
  // A scalar if there is only one.
  std::string zero_points(const std::string& role, const Quantization& quantization);
  Names scale_and_zero_point(const std::string& role, const Quantization& quantization);

  // The name of a value, which is stored first if it is a constant.
  std::string operand(ValueId value);
  std::string reshaped_operand(ValueId value, const Shape& shape);
  // The node's inputs but for its weights, with its data in the type `working`.
  Names operands(DataType working);

  // These return the name of the operator's first output.
  std::string add(const std::string& type, const Names& inputs, const std::string& output,
                  const Attributes& attributes = {});
  std::string add_part(const std::string& type, const Names& inputs, const std::string& role,
                       const Attributes& attributes = {}) {
    return add(type, inputs, fresh_name(role), attributes);
  }
  std::string add_cast(const std::string& input, DataType to, const std::string& output);
  std::string with_type(const std::string& input, DataType to);
  // Gives the last operator one more output.
  std::string add_output(const std::string& name);
  // The bytes, the scale and the zero point of a DynamicQuantizeLinear, which all the readers of a value share.
  const Names& dynamically_quantized(ValueId value);

  // The operator that makes a value, and then its QuantizeLinear and DequantizeLinear, if it is int8.
  void make(const std::string& type, const Names& inputs, ValueId value, const Attributes& attributes = {});
  void make_by_cast(const std::string& input, ValueId value);
  void add_rounding(const std::string& real, ValueId value);
  // The node as one operator, with `more` after its own inputs.
  void as(const std::string& type, const Attributes& attributes = {}, const Names& more = {});

 private:
  onnx::TensorProto& initializer(const std::string& role, int type, const Shape& shape);

  Writing& writing_;
  onnx::GraphProto& file_;
  Index operator_set_;
  std::map<ValueId, std::string> renamed_;
  std::map<ValueId, Names> dynamic_bytes_;
  const Node* node_ = nullptr;
};

}  // namespace ridge::onnx_format::writer
