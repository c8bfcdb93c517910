#pragma once

#include <functional>
#include <map>

#include "graphs/ir/graph.h"

// What the passes that recognise a spelled-out operator share. A pattern is followed backwards from its last node.
namespace ridge {

class Matcher {
 public:
  explicit Matcher(const Graph& graph);

  const Graph& graph() const { return graph_; }
  int readers(ValueId value) const { return readers_[value]; }

  // The node that makes a value, if a pattern may have both inside it. That rules out a node with post-ops, and a
  // quantised value, whose rounding is a part of the model.
  const Node* producer(ValueId value) const;
  // The same if the value has one reader. An optional part of a pattern needs this, so as not to spoil the rest.
  const Node* private_producer(ValueId value) const { return readers(value) == 1 ? producer(value) : nullptr; }

  // The value of a constant of one element.
  std::optional<float> scalar(ValueId value) const;

  struct WithScalar {
    ValueId tensor;
    float scalar;
  };
  // The operands of `tensor kind scalar`. An addition or a multiplication may have them in either order.
  std::optional<WithScalar> with_scalar(const Node* node, Binary::Kind kind) const;

 private:
  const Graph& graph_;
  std::vector<int> readers_;
  std::vector<const Node*> producers_;
};

// One node in place of a pattern, which is all that lies between these inputs and its last node.
struct Replacement {
  std::string name;  // of the layer that stands for the others
  Op op;
  std::vector<ValueId> inputs;
  // What is applied first to some of those, by position. After that input come its constants, or other values.
  struct Preparation {
    Op op;
    std::vector<Constant> constants;
    std::vector<ValueId> operands;
  };
  std::multimap<std::size_t, Preparation> preparations;
};

using Recogniser = std::function<std::optional<Replacement>(const Matcher& matcher, const Node& last)>;

// Offers each node as the last of a pattern, the latest first, so that the longest form of a pattern is found. A
// pattern stays as it is if anything outside it reads one of its inner values.
Graph replace_patterns(Graph graph, const Recogniser& recognise);

}  // namespace ridge
