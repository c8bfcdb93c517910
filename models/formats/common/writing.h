#pragma once

#include <array>
#include <functional>
#include <set>
#include <span>
#include <string>

#include "models/formats/common/format.h"

// What the writers share.
//
// A writer gets a graph whose images are channels-first, at its ports too. Constants and batch norms are folded, and
// what an exporter has spelled out is recognised. Composite operators are decomposed, but for those that the format
// keeps whole. No node has an epilogue: a writer fuses what its own format fuses. Unless the format has types, the
// graph is in real arithmetic, and its only integers are indices: constants, or the inputs that lead to a Gather which
// it keeps whole. Real numbers are written in f32 but for int8 values and the weights that multiply them, and what a
// format cannot express throws Unsupported.
namespace ridge {

// A Binary of real numbers that has one constant operand.
struct WithConstant {
  Binary::Kind kind;
  ValueId variable;
  Constant constant;
  bool constant_first;
};

// A chain of nodes that together multiply by one constant and add another, as remains of a batch norm or a layer norm.
struct Affine {
  std::vector<const Node*> nodes;
  ValueId input = 0;
  ValueId output = 0;
  Constant scale;  // each with one axis
  Constant shift;
};

// The state that every writer needs: the graph, each value's producer and readers, unique tensor names, and the nodes
// that are already fused. Each output is made by a node of its own, and read by none.
class Writing {
 public:
  // Makes any text a name that the format allows. It must keep digits and underscores.
  using Sanitizer = std::function<std::string(std::string)>;

  Writing(Graph graph, Sanitizer sanitize, std::size_t longest_name = std::string::npos);

  const Graph& graph() const { return graph_; }
  const Shape& shape(ValueId value) const { return graph_.shape(value); }
  DataType type(ValueId value) const { return logical_type(graph_.type(value)); }
  const std::optional<Constant>& constant(ValueId value) const { return graph_.values[value].constant; }
  // Null for an input or a constant.
  const Node* producer(ValueId value) const { return producers_[value]; }
  // Whether any node or output reads the value, which may not be so for one of a node's several outputs.
  bool is_read(ValueId value) const { return reader_counts_[value] > 0; }
  // Null unless one node reads the value, once.
  const Node* sole_reader(ValueId value) const;
  // The same, but null too for a value that must be quantised before that node.
  const Node* fusable_reader(ValueId value) const {
    return quantization(value) != nullptr ? nullptr : sole_reader(value);
  }
  // Null unless the value is stored as int8.
  const Quantization* quantization(ValueId value) const;

  std::optional<WithConstant> with_constant(const Node& node) const;
  // The longest chain from `first`, which may be null, whose constants vary along all of `axes` and no other, or not at
  // all. It may have no node.
  Affine affine_from(const Node* first, Range axes) const;
  // The chain from `node` for each channel of an image or a vector, unless that is one step with one number.
  std::optional<Affine> channel_affine(const Node& node) const;

  // A tensor's own name, which weights and biases lack. Ports keep theirs, as far as the format allows.
  const std::string& name(ValueId value) const { return names_[value]; }
  // The same for formats in which ReLU works in place: the tensor before a ReLU goes by the name of its output.
  const std::string& result_name(ValueId value) const;
  // A name like `wanted` that nothing else has.
  std::string fresh_name(const std::string& wanted);
  // The ports under those names, with no files yet.
  Written ports() const;

  // Makes `write_nodes` skip a node that was fused into an earlier one.
  void absorb(const Node& node) { absorbed_.insert(node.output()); }
  void absorb(const Affine& chain);
  // Calls `write` for each node in order. Then throws one Unsupported that names each layer for which that threw one.
  // Such a reason is what the format lacks, as "a pooling with dilation".
  void write_nodes(std::string_view format, const std::function<void(const Node&)>& write);

 private:
  Graph graph_;
  Sanitizer sanitize_;
  std::size_t longest_name_;
  std::vector<int> reader_counts_;
  std::vector<const Node*> producers_;
  std::vector<const Node*> last_readers_;
  std::vector<std::string> names_;
  std::map<std::string, Index> uses_;  // of each name
  std::set<ValueId> absorbed_;
};

// Throws the Unsupported for an operator that a format has no layer for.
[[noreturn]] void fail_lacking(const Node& node);

// Replaces each character but letters, digits, '_' and those `allowed` by '_'.
Writing::Sanitizer sanitizer_keeping(std::string allowed);

// The mark of synthetic weights as one more field of a binary protobuf message, which has a string of this number.
std::string mark_in_field(int number);

// A constant's values as little-endian f32, after whatever `bytes` holds.
void append_floats(std::string& bytes, const Constant& constant);

// Whether a node is a prelu whose slopes are constant: one for all, or one for each index of axis 1.
bool has_channel_slopes(const Graph& graph, const Node& node);

// The scale (input 1) or the shift (input 2) of a norm, with a value for each position of `axes`. Nothing if that is
// computed, or varies along another axis. One that is missing changes no value.
std::optional<Constant> norm_operand(const Graph& graph, const Node& norm, std::size_t input, Range axes);

// Whether a Recurrent is an LSTM whose last cell state is read. If an LSTM's is not, only Slices of its steps read it,
// and so it may be written without that last row.
bool is_last_cell_read(const Graph& graph, const Node& recurrent);

bool holds_only_zeros(const std::optional<Constant>& constant);

template <class... Kinds>
bool is_one_of(const Node& node) {
  return (std::holds_alternative<Kinds>(node.op) || ...);
}

inline constexpr Activation kRelu6 = {Activation::clamp, 0, 6};
inline constexpr Activation kUsualHardSwish = {Activation::hard_swish, 1.0F / 6, 0.5F};

// Along the depth, the height and the width.
template <class OnVolumes>
std::array<Slide, 3> volume_window(const OnVolumes& op) {
  return {op.depth, op.plane.window[0], op.plane.window[1]};
}

// One field of each slide.
Shape each_slide(std::span<const Slide> window, Index Slide::*field);

bool is_dilated(std::span<const Slide> window);
// Few formats can express these properties of a pooling: that a side's padding is as wide as its kernel, or that an
// average divides by some of its padding and not the rest.
bool pads_past_kernel(std::span<const Slide> window);
bool counts_part_of_padding(const Pool& pool, const Shape& input);
bool counts_part_of_padding(const Pool3d& pool);

// Whether two windows along one axis give the same outputs from `input` positions, though one may have padding that it
// never reaches.
bool slide_alike(const Slide& one, const Slide& other, Index input);

// How the formats line up the pixels of a resized image: by the first pixels' corners, by the outer edges, or by the
// centres of the end pixels.
enum class Sampling { asymmetric, half_pixel, align_corners };

bool samples_as(const Resize& resize, const Shape& input, Sampling sampling);
std::optional<Sampling> sampling_of(const Resize& resize, const Shape& input);

// The weights of a Deconv or a Deconv3d as [input channels, output channels / groups, taps...], as most formats have
// them.
Constant filters_by_input(const Graph& graph, const Node& deconv);

}  // namespace ridge
