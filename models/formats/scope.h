#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

namespace ridge {

// A layer of any format, as far as its place in the network goes.
struct LayerLinks {
  std::string type;
  std::string name;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

enum class LayerRole {
  supported,
  unsupported,
  detection,  // decodes or filters boxes: the graph ends at its inputs
  anchors,    // only feeds a detection layer
};

// The part of a file's layers that Ridge runs.
struct Scope {
  std::vector<bool> runs;          // for each layer
  std::set<std::string> left_out;  // the tensors that are therefore not made
  std::vector<std::string> ends;   // the inputs of detection layers, which become outputs
  std::vector<std::string> notes;
};

// Throws InputError that names every unsupported type at once.
Scope find_scope(const std::vector<LayerLinks>& layers, const std::function<LayerRole(const std::string& type)>& role);

}  // namespace ridge
