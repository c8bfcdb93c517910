#pragma once

#include <optional>
#include <vector>

#include "graphs/ir/graph.h"

namespace ridge::onnx_format {

// An exporter writes the batch of its example into constant shapes. To put another in its place, this follows the
// batch through the graph: attention, for one, moves it behind the tokens and merges it with the heads.
class BatchTracker {
 public:
  Index size = 1;  // the graph's batch. While that is the declared one, the tracker does nothing
  Index declared = 1;
  bool fixed = false;  // the file gives a number for its batch, so it says nothing of any other

  // Says that an input has the batch on this axis.
  void start_at(ValueId input, Index axis);
  // Processes the nodes added since the last call. Throws InputError if one would mix items that the file's own batch
  // keeps apart.
  void follow(const Graph& graph);
  // The axis of `value` that holds the batch, if that is not the file's own.
  std::optional<Index> changed_axis(const Graph& graph, ValueId value);
  // Whether that axis is one of the file's items after another.
  bool leads_with_single_items(ValueId value) const { return declared == 1 && places_[value].value().outer == 1; }
  // The shape that the file gives for reshaping `value`, at the graph's batch. `computed` says that the file worked it
  // out from the shapes of tensors, so it may have that batch already.
  Shape carry(const Graph& graph, ValueId value, Shape target, bool computed);

 private:
  // The axis is [outer, batch, the rest], merged.
  struct Place {
    Index axis = 0;
    Index outer = 1;
  };

  static std::optional<Place> after_reshape(const Shape& from, Place place, const Shape& to, Index batch);
  // A composite operator does with the batch what its decomposition does.
  std::optional<Place> after_parts(const Graph& graph, const Node& composite) const;
  // `operand` is the first of the node's inputs that holds the batch.
  std::optional<Place> after(const Graph& graph, const Node& node, std::size_t operand) const;

  std::vector<std::optional<Place>> places_;  // by value
  std::size_t nodes_seen_ = 0;
};

}  // namespace ridge::onnx_format
