#pragma once

#include <map>
#include <string>
#include <vector>

#include "models/formats/onnx/protobuf.h"

// The graphs within an ONNX file's own: the bodies of its functions, and the branches of its nodes.
namespace ridge::onnx_format {

struct LocalFunction {
  Subgraph body;
  std::map<std::string, Attribute> defaults;
};

// Puts a function's body in the place of each node that calls it. `functions` go by the types of such nodes.
std::vector<FileNode> inline_functions(const std::vector<FileNode>& nodes,
                                       const std::map<std::string, LocalFunction>& functions);

// Adds to the inputs of each node the tensors that its subgraphs read from outside them.
void add_captured_inputs(std::vector<FileNode>& nodes);

}  // namespace ridge::onnx_format
