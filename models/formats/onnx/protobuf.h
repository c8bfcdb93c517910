#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/core/input_sizes.h"
#include "models/formats/common/scope.h"
#include "models/formats/onnx/tensors.h"
#include "support/io/files.h"

// An ONNX file as plain structures, so that only protobuf.cpp needs the schema's heavy header.
namespace ridge::onnx_format {

struct Subgraph;

struct Attribute {
  Literal numbers;
  std::string text;
  std::optional<StoredTensor> tensor;
  std::vector<std::string> texts;
  std::shared_ptr<Subgraph> graph;
  std::string reference;           // in a function's body: the attribute of the caller that it stands for
  mutable bool asked_for = false;  // so that none is ignored unawares
};

// After its own inputs come the tensors that its subgraphs read from outside them.
struct FileNode : LayerLinks {
  std::map<std::string, Attribute> attributes;
  std::string module;  // see Model::modules
};

struct Subgraph {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, StoredTensor> initializers;
  std::vector<FileNode> nodes;
};

struct File {
  Index opset = 0;
  std::vector<ModelInput> inputs;  // without those that are only weights
  std::vector<std::string> outputs;
  std::map<std::string, Index> declared_types;  // by ONNX's numbers: of every port, and of some tensors between
  std::map<std::string, StoredTensor> initializers;
  std::vector<FileNode> nodes;
};

// The model's own functions are inlined. `data_file` takes the place of the one file of external data that the model
// names.
File parse_file(const Path& path, const std::optional<Path>& data_file);

// The files of external data, relative to the model's folder.
std::vector<std::string> data_files(const Path& path);

}  // namespace ridge::onnx_format
