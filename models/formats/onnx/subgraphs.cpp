#include "models/formats/onnx/subgraphs.h"

#include <memory>
#include <set>
#include <utility>

#include "graphs/ir/builder.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

constexpr Index kMaxCallDepth = 64;  // of calls and branches together
constexpr Index kMaxBranchDepth = 16;

// What the names and the attributes in a function's body stand for in one call. The model's own graph has a plain one.
struct FunctionCall {
  std::string layer_prefix;
  std::string tensor_prefix;
  std::map<std::string, std::string> ports;
  std::map<std::string, Attribute> attributes;

  std::string tensor(const std::string& name) const {
    if (name.empty()) return name;
    return ports.contains(name) ? ports.at(name) : tensor_prefix + name;
  }

  std::vector<std::string> tensors(std::vector<std::string> names) const {
    for (std::string& name : names) name = tensor(name);
    return names;
  }
};

class FunctionInliner {
 public:
  explicit FunctionInliner(const std::map<std::string, LocalFunction>& functions) : functions_(functions) {}

  void add_nodes(const std::vector<FileNode>& nodes, const FunctionCall& call, Index depth,
                 std::vector<FileNode>& added) {
    if (depth > kMaxCallDepth) fail("its functions pass the limit of {} nested calls", kMaxCallDepth);
    for (const FileNode& node : nodes) {
      if (++count_ > kMaxLayers) fail("the network passes the limit of {} layers", kMaxLayers);
      FileNode bound = in_call(node, call, depth);
      if (functions_.contains(node.type)) {
        add_body(std::move(bound), depth + 1, added);
      } else {
        added.push_back(std::move(bound));
      }
    }
  }

 private:
  FileNode in_call(const FileNode& node, const FunctionCall& call, Index depth) {
    FileNode bound{{node.type, call.layer_prefix + node.name, call.tensors(node.inputs), call.tensors(node.outputs)}};
    for (const auto& [name, attribute] : node.attributes) {
      if (attribute.reference.empty()) {
        bound.attributes[name] = attribute;
        if (attribute.graph != nullptr) bound.attributes[name].graph = in_call(*attribute.graph, call, depth + 1);
      } else if (call.attributes.contains(attribute.reference)) {
        bound.attributes[name] = call.attributes.at(attribute.reference);
        if (bound.attributes[name].graph != nullptr) fail("layer '{}' takes a graph from its caller", bound.name);
      }
    }
    return bound;
  }

  std::shared_ptr<Subgraph> in_call(const Subgraph& graph, const FunctionCall& call, Index depth) {
    auto bound = std::make_shared<Subgraph>(Subgraph{call.tensors(graph.inputs), call.tensors(graph.outputs)});
    for (const auto& [name, tensor] : graph.initializers) bound->initializers[call.tensor(name)] = tensor;
    add_nodes(graph.nodes, call, depth, bound->nodes);
    return bound;
  }

  void add_body(FileNode caller, Index depth, std::vector<FileNode>& added) {
    const auto& [body, defaults] = functions_.at(caller.type);
    if (caller.inputs.size() > body.inputs.size() || caller.outputs.size() > body.outputs.size()) {
      fail("layer '{}' has more inputs or outputs than its function {}", caller.name, caller.type);
    }
    FunctionCall call{caller.name + "/", fmt::format("{}#{}/", caller.type, count_), {}, std::move(caller.attributes)};
    call.attributes.insert(defaults.begin(), defaults.end());
    caller.inputs.resize(body.inputs.size());
    for (std::size_t i = 0; i < body.inputs.size(); ++i) call.ports[body.inputs[i]] = caller.inputs[i];
    // An output that is also an input, or an earlier output, has a name already.
    std::vector<FileNode> copies;
    for (std::size_t i = 0; i < caller.outputs.size(); ++i) {
      const std::string& name = caller.outputs[i];
      if (name.empty() || call.ports.emplace(body.outputs[i], name).second) continue;
      copies.push_back({{"Identity", caller.name, {call.tensor(body.outputs[i])}, {name}}});
    }
    add_nodes(body.nodes, call, depth, added);
    added.insert(added.end(), copies.begin(), copies.end());
  }

  const std::map<std::string, LocalFunction>& functions_;
  Index count_ = 0;
};

std::set<std::string> outer_names(const Subgraph& graph) {
  std::set<std::string> names(graph.outputs.begin(), graph.outputs.end());
  for (const FileNode& node : graph.nodes) names.insert(node.inputs.begin(), node.inputs.end());
  for (const FileNode& node : graph.nodes) {
    for (const std::string& name : node.outputs) names.erase(name);
  }
  for (const auto& [name, tensor] : graph.initializers) names.erase(name);
  for (const std::string& name : graph.inputs) names.erase(name);
  names.erase("");
  return names;
}

void add_captures_at(std::vector<FileNode>& nodes, Index depth) {
  if (depth > kMaxBranchDepth) fail("its branches pass the limit of {} nested graphs", kMaxBranchDepth);
  for (FileNode& node : nodes) {
    std::set<std::string> captured;
    for (const auto& [name, attribute] : node.attributes) {
      if (attribute.graph == nullptr) continue;
      add_captures_at(attribute.graph->nodes, depth + 1);
      captured.merge(outer_names(*attribute.graph));
    }
    if (!captured.empty() && node.inputs.empty()) node.inputs.emplace_back();  // none of them is a missing condition
    node.inputs.insert(node.inputs.end(), captured.begin(), captured.end());
  }
}

}  // namespace

std::vector<FileNode> inline_functions(const std::vector<FileNode>& nodes,
                                       const std::map<std::string, LocalFunction>& functions) {
  std::vector<FileNode> inlined;
  FunctionInliner(functions).add_nodes(nodes, {}, 0, inlined);
  return inlined;
}

void add_captured_inputs(std::vector<FileNode>& nodes) { add_captures_at(nodes, 0); }

}  // namespace ridge::onnx_format
