#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "models/core/model.h"

namespace ridge {

// A layer of any format, reduced to its type and its connections. An empty name is an absent tensor.
struct LayerLinks {
  std::string type;
  std::string name;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

enum class LayerRole {
  supported,
  unsupported,
  input,      // declares an input of the model
  detection,  // decodes or filters boxes: the graph ends at its inputs
  anchors,    // only feeds a detection layer
};

// The subgraph of a file's layers that Ridge runs.
struct Scope {
  std::vector<std::size_t> order;  // the layers that run, in topological order; the file's order if that is one
  // Tensors that the user gives in place of the layers that make them. A reader adds them as inputs, before any layer.
  std::vector<std::string> fed;
  std::set<std::string> read;  // by the layers that run, or as outputs
  std::vector<std::string> outputs;
  std::vector<std::string> notes;

  // Whether one of the model's own inputs is still one.
  bool keeps_input(const std::string& name) const { return fed.empty() || read.contains(name); }
};

// The outputs of a format that declares none, in the order of the file.
std::vector<std::string> unread_tensors(const std::vector<LayerLinks>& layers);

// Finds what the outputs need. They are `options.tensors`, or else the inputs of the detection layers and those of
// `outputs` that come before any. A name that is written again, as by a layer that works in place, means its latest
// value. One that no layer makes is the reader's to find or to refuse.
// Throws InputError that names every unsupported type at once, or a layer on a cycle.
Scope find_scope(const std::vector<LayerLinks>& layers, const std::vector<std::string>& outputs,
                 const std::function<LayerRole(const std::string& type)>& role, const ModelOptions& options);

}  // namespace ridge
