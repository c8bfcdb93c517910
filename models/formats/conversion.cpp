#include "models/formats/conversion.h"

#include <algorithm>

#include "graphs/ir/decompositions.h"
#include "graphs/passes/passes.h"
#include "graphs/precision/precision.h"
#include "graphs/rewriting/rewriting.h"
#include "models/formats/common/exact_division.h"
#include "models/formats/common/writing.h"
#include "models/formats/registry.h"
#include "support/error.h"
#include "support/io/file_set.h"
#include "support/text.h"

namespace ridge {
namespace {

const Shape& to_channels_first() {
  static const Shape order = {0, 3, 1, 2};
  return order;
}

const Shape& to_channels_last() {
  static const Shape order = {0, 2, 3, 1};
  return order;
}

// Whether a value is an image whose channels were just moved to the end. That is only a reshape where no value moves.
bool was_made_channels_last(const Builder& builder, ValueId value) {
  const Node* node = builder.producer(value);
  const Shape shape = builder.shape(value);
  if (node == nullptr || shape.size() != 4) return false;
  if (const auto* transposition = std::get_if<Transpose>(&node->op)) return transposition->order == to_channels_last();
  return std::holds_alternative<Reshape>(node->op) && (shape[3] == 1 || shape[1] * shape[2] == 1) &&
         builder.shape(node->inputs[0]) == in_order(shape, to_channels_first());
}

// Folds a zero Pad into the padding of the convolution that reads it.
std::optional<ValueId> join_padding(Builder& builder, Conv conv, const Parameters& parameters, ValueId x) {
  const auto* zeros = op_of<Pad>(builder.producer(x));
  if (zeros == nullptr || zeros->value != 0) return std::nullopt;
  if (zeros->before[0] + zeros->after[0] + zeros->before[1] + zeros->after[1] > 0) return std::nullopt;
  for (const int axis : {0, 1}) {
    conv.window[axis].pad_before += zeros->before[2 + axis];
    conv.window[axis].pad_after += zeros->after[2 + axis];
  }
  return builder.add(conv, {builder.producer(x)->inputs[0]}, parameters);
}

// An activation goes before a transposition, which may then meet the one that undoes it.
std::optional<ValueId> activate_first(Builder& builder, const Activation& activation, ValueId x) {
  const auto* transposition = op_of<Transpose>(builder.producer(x));
  if (transposition == nullptr || builder.graph().values[x].precision == Precision::int8) return std::nullopt;
  const Shape order = transposition->order;
  return transpose(builder, builder.activate(builder.producer(x)->inputs[0], activation), order);
}

// A slice goes before a reshape that only adds later axes, since some formats allow few axes.
std::optional<ValueId> slice_first(Builder& builder, const Slice& part, ValueId x) {
  Shape shape = builder.shape(x);
  if (shape.size() <= 4 || op_of<Reshape>(builder.producer(x)) == nullptr) return std::nullopt;
  const ValueId source = builder.producer(x)->inputs[0];
  const Shape fewer = builder.shape(source);
  const Index same = std::ranges::mismatch(shape, fewer).in1 - shape.begin();
  if (fewer.size() >= shape.size() || same <= part.axis) return std::nullopt;
  shape[part.axis] = part.count;
  return builder.reshape(builder.add(part, {source}), shape);
}

// Whether a node is the transposed convolution of ones with which Caffe enlarges an image.
bool repeats_pixels(const Node& node, const Shape& input) {
  const auto* deconv = op_of<Deconv>(&node);
  if (deconv == nullptr || deconv->groups != input[1] || deconv->channels != input[1]) return false;
  const auto tiles = [](const Slide& slide) { return slide == Slide{slide.stride, slide.stride}; };
  const auto all_are = [](const std::vector<float>& values, float one) {
    return std::ranges::count(values, one) == std::ssize(values);
  };
  return std::ranges::all_of(deconv->window, tiles) && deconv->extra == std::array<Index, 2>{} &&
         all_are(node.parameters.weights.value().values(), 1) && all_are(node.parameters.bias_values(), 0);
}

ValueId upsample(Builder& builder, const Deconv& deconv, ValueId x) {
  const auto axis = [&](int i) {
    const Index factor = deconv.window[i].stride;
    const auto times = static_cast<double>(factor);
    return Resize::Axis{builder.shape(x)[2 + i] * factor, 1 / times, 0.5 / times};
  };
  return builder.add(Resize{Resize::nearest, {axis(0), axis(1)}}, {x});
}

// Merges a reshape or a transposition with one just before it, so that inverse pairs cancel.
std::optional<ValueId> join_movements(Builder& builder, const Node& node, const std::vector<ValueId>& inputs) {
  if (const auto* conv = std::get_if<Conv>(&node.op)) return join_padding(builder, *conv, node.parameters, inputs[0]);
  if (const auto* transposition = std::get_if<Transpose>(&node.op)) {
    return transpose(builder, inputs[0], transposition->order);
  }
  if (const auto* activation = std::get_if<Activation>(&node.op))
    return activate_first(builder, *activation, inputs[0]);
  if (const auto* part = std::get_if<Slice>(&node.op)) return slice_first(builder, *part, inputs[0]);
  if (repeats_pixels(node, builder.shape(inputs[0]))) return upsample(builder, std::get<Deconv>(node.op), inputs[0]);
  const auto* reshape = std::get_if<Reshape>(&node.op);
  if (reshape == nullptr) return std::nullopt;
  const Node* before = builder.producer(inputs[0]);
  const bool joins = before != nullptr && std::holds_alternative<Reshape>(before->op);
  return builder.reshape(joins ? before->inputs[0] : inputs[0], reshape->shape);
}

Graph with_channels_first_ports(const Graph& graph) {
  Builder builder;
  std::vector<ValueId> inputs;
  for (const Port& port : graph.inputs) {
    const Shape& shape = graph.shape(port.value);
    builder.start_layer(port.name);
    const ValueId input =
        builder.input(port.name, port.channels_last ? in_order(shape, to_channels_first()) : shape, port.channels_last);
    inputs.push_back(port.channels_last ? transpose(builder, input, to_channels_last()) : input);
  }
  const bool channels_last = std::ranges::any_of(graph.inputs, &Port::channels_last);
  const std::vector<ValueId> outputs = replay(builder, graph, inputs, join_movements);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const bool moves = channels_last && was_made_channels_last(builder, outputs[i]);
    builder.output(graph.outputs[i].name, moves ? builder.producer(outputs[i])->inputs[0] : outputs[i]);
    builder.graph().outputs.back().channels_last = moves;
  }
  return remove_dead_layers(builder.finish());
}

std::vector<PortInFile> link_ports(std::vector<PortInFile> ports, const std::vector<Port>& prepared,
                                   const std::vector<Written::Port>& written) {
  for (std::size_t i = 0; i < ports.size(); ++i) {
    ports[i].name = written.at(i).name;
    if (prepared[i].channels_last == written[i].channels_last) continue;
    ports[i].order = written[i].channels_last ? to_channels_last() : to_channels_first();
  }
  return ports;
}

}  // namespace

Tensor PortInFile::to_file(const Tensor& tensor) const {
  if (order.empty()) return tensor;
  return {in_order(tensor.shape, order), Constant(tensor).permuted(order).values()};
}

Tensor PortInFile::from_file(Tensor tensor) const {
  if (std::ssize(tensor.values) != element_count(shape)) {
    fail<std::runtime_error>("wrong answer: '{}' is {}, where {} was expected", name, shape_text(tensor.shape),
                             shape_text(shape));
  }
  if (order.empty()) return {shape, std::move(tensor.values)};
  tensor.shape = in_order(shape, order);
  return {shape, Constant(std::move(tensor)).permuted(inverse_order(order)).values()};
}

std::vector<PortInFile> own_ports(const Graph& graph, const std::vector<Port>& ports) {
  std::vector<PortInFile> own;
  own.reserve(ports.size());
  for (const Port& port : ports) own.push_back({port.name, graph.shape(port.value)});
  return own;
}

void Conversion::mark_synthetic() {
  for (Written::File& file : files)
    file.bytes.replace(file.mark_offset.value_or(file.bytes.size()), file.mark.size(), file.mark);
}

Path Conversion::save(const Path& folder) const {
  std::vector<FileContents> contents;
  for (auto file = files.rbegin(); file != files.rend(); ++file) {  // the structure last
    std::filesystem::create_directories((folder / file->path).parent_path());
    contents.push_back({folder / file->path, file->bytes});
  }
  write_files(contents);
  return folder / files.at(0).path;
}

Graph prepare_for_writing(const Graph& graph) {
  if (graph.inputs.empty()) fail("the model has no input, only constants");
  const Graph folded = with_exact_division(recognise_shuffles(fold_constants(remove_dead_layers(graph))));
  return remove_dead_layers(fold_scales(propagate_quantization(with_channels_first_ports(folded))));
}

Conversion convert(const Graph& graph, const Format& format, const Path& name) {
  if (graph.lowest_precision() == Precision::int8 && format.integers == Format::Integers::none) {
    fail<Unsupported>("Ridge writes no int8 in the {} format", format.name);
  }
  const Graph prepared = prepare_for_writing(graph);
  Written written = format.write(prepared, name);
  if (written.files.size() > 1 && written.files[0].path == written.files[1].path) {
    fail("'{}' is the name that the weights need; name the structure", name.string());
  }
  return {std::move(written.files), link_ports(own_ports(graph, graph.inputs), prepared.inputs, written.inputs),
          link_ports(own_ports(graph, graph.outputs), prepared.outputs, written.outputs)};
}

const Format& format_for_writing(const Path& file) {
  const std::string name = lower_case(file.filename().string());
  const std::string extension = Path(name).extension();
  // Caffe2 and TensorFlow share their extensions.
  if (name.find("predict") != std::string::npos && extension.starts_with(".pb")) {
    return find_named(formats(), "format", "caffe2");
  }
  for (const Format& format : formats()) {
    if (std::ranges::count(format.extensions, extension) > 0) return format;
  }
  fail("the name '{}' does not tell the format; give --format", file.string());
}

Path usual_file_name(const Format& format) {
  return format.extensions.empty() ? Path(format.files_in_folder.at(0)) : Path("model") += format.extensions[0];
}

bool is_quantized(const Graph& graph) {
  return std::ranges::any_of(graph.values, [](const Value& value) { return value.quantization.has_value(); }) ||
         std::ranges::any_of(graph.nodes, [](const Node& node) { return node.parameters.quantization.has_value(); });
}

}  // namespace ridge
