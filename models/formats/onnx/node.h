#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graphs/builder.h"
#include "models/formats/onnx/protobuf.h"

namespace ridge::onnx_format {

// What a name in the file stands for: a value of the graph, a tensor that has not needed to be one yet, or both.
struct Symbol : StoredTensor {
  std::optional<ValueId> value;
};

// What the nodes of one file share.
struct Reading {
  Builder builder;
  Index opset;
  Index declared_batch = 1;
  std::map<std::string, Symbol> symbols;

  Symbol& symbol(const std::string& name);
  ValueId value(const std::string& name);
};

// One node on its way into the graph.
class NodeReader {
 public:
  NodeReader(Reading& shared, const FileNode& node) : reading(shared), builder(shared.builder), node_(node) {}

  const std::string& type() const { return node_.type; }
  std::size_t input_count() const { return node_.inputs.size(); }
  std::size_t output_count() const { return node_.outputs.size(); }
  // An optional input may be absent, unnamed or empty.
  bool has_input(std::size_t index) const;
  Symbol& symbol(std::size_t index) const;
  ValueId input(std::size_t index = 0) const;
  std::vector<ValueId> inputs() const;
  Shape shape(std::size_t index = 0) const { return builder.shape(input(index)); }
  // These inputs must not depend on the network's.
  Constant constant(std::size_t index) const;
  Literal literal(std::size_t index) const;

  const Attribute* attribute(const std::string& name) const;
  Index integer(const std::string& name, Index fallback) const;
  float real(const std::string& name, float fallback) const;
  std::string text(const std::string& name, const std::string& fallback) const;
  std::vector<Index> integers(const std::string& name, std::vector<Index> fallback = {}) const;
  // What was an attribute in earlier operator sets and is an input in later ones. Empty if it is neither.
  Literal setting(const std::string& name, std::size_t index) const;

  Reading& reading;
  Builder& builder;

 private:
  const FileNode& node_;
};

// Counts a negative axis from the end, and checks it.
Index resolve_axis(Index axis, Index rank);

// ONNX's rule for slicing one axis of this size.
Slice resolve_slice(Index axis, Index size, Index start, Index end, Index step);

using AddNode = std::function<std::vector<ValueId>(const NodeReader&)>;
using OperatorTable = std::map<std::string, AddNode>;

inline AddNode single(const std::function<ValueId(const NodeReader&)>& add) {
  return [add](const NodeReader& node) { return std::vector{add(node)}; };
}

// Each is in the file of its name.
OperatorTable arithmetic_operators();
OperatorTable movement_operators();

// Does a node's work at once if it is arithmetic on shapes, or a constant. Empty otherwise.
std::optional<StoredTensor> fold_literals(const NodeReader& node);
bool is_only_folded(const std::string& type);

}  // namespace ridge::onnx_format
