#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kernels/constant.h"
#include "models/formats/scope.h"
#include "support/files.h"

// An ONNX file as plain structures, so that only protobuf.cpp needs the schema's heavy header.
namespace ridge::onnx_format {

// A scalar or a short list that is known while reading: a shape, an index, a scale. Doubles hold any real size exactly.
struct Literal {
  std::vector<double> values;
  bool scalar = false;
  bool integral = true;

  std::vector<Index> integers() const;
  Constant constant() const;
};

// A tensor in the file. Small ones are literals too; an empty one is only that.
struct StoredTensor {
  std::optional<Constant> constant;
  std::optional<Literal> literal;
};

struct Attribute {
  Literal numbers;
  std::string text;
  std::optional<StoredTensor> tensor;
};

struct FileNode : LayerLinks {
  std::map<std::string, Attribute> attributes;
};

struct FileInput {
  std::string name;
  Shape shape;  // 0 for a symbolic dimension
};

struct File {
  Index opset = 0;
  std::vector<FileInput> inputs;  // without those that are only weights
  std::vector<std::string> outputs;
  std::map<std::string, StoredTensor> initializers;
  std::vector<FileNode> nodes;
};

File parse_file(const Path& path);

}  // namespace ridge::onnx_format
