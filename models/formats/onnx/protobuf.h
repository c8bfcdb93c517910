#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/formats/common/scope.h"
#include "models/formats/onnx/tensors.h"
#include "support/io/files.h"

// An ONNX file as plain structures, so that only protobuf.cpp needs the schema's heavy header.
namespace ridge::onnx_format {

struct Attribute {
  Literal numbers;
  std::string text;
  std::optional<StoredTensor> tensor;
  mutable bool asked_for = false;  // so that none is ignored unawares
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
  std::map<std::string, Index> declared_types;  // by ONNX's numbers: of every port, and of some tensors between
  std::map<std::string, StoredTensor> initializers;
  std::vector<FileNode> nodes;
};

// `data_file` takes the place of the one file of external data that the model names.
File parse_file(const Path& path, const std::optional<Path>& data_file);

// The files of external data, relative to the model's folder.
std::vector<std::string> data_files(const Path& path);

}  // namespace ridge::onnx_format
