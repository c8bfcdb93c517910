#include "models/formats/conversion.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graphs/ir/decompositions.h"
#include "graphs/ir/rewriting.h"
#include "graphs/passes/attention_masks.h"
#include "graphs/passes/decompose.h"
#include "graphs/passes/exact_division.h"
#include "graphs/passes/passes.h"
#include "graphs/passes/real_arithmetic.h"
#include "graphs/precision/precision.h"
#include "models/formats/common/writing.h"
#include "models/formats/registry.h"
#include "models/formats/type_notes.h"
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
std::optional<ValueId> join_padding(Builder& builder, Conv conv, std::vector<ValueId> inputs) {
  const auto* zeros = operator_of<Pad>(builder.producer(inputs[0]));
  if (zeros == nullptr || zeros->value != 0) return std::nullopt;
  if (zeros->before[0] + zeros->after[0] + zeros->before[1] + zeros->after[1] > 0) return std::nullopt;
  for (const int axis : {0, 1}) {
    conv.window[axis].pad_before += zeros->before[2 + axis];
    conv.window[axis].pad_after += zeros->after[2 + axis];
  }
  inputs[0] = builder.producer(inputs[0])->inputs[0];
  return builder.add(conv, inputs);
}

// An activation or a cast goes before a transposition, which may then meet the one that undoes it.
std::optional<ValueId> apply_first(Builder& builder, const Op& op, ValueId x) {
  const auto* transposition = operator_of<Transpose>(builder.producer(x));
  if (transposition == nullptr || builder.graph().values[x].is_quantized()) return std::nullopt;
  const Shape order = transposition->order;
  return transpose(builder, builder.add(op, {builder.producer(x)->inputs[0]}), order);
}

// A slice goes before a reshape that only adds later axes, since some formats allow few axes.
std::optional<ValueId> slice_first(Builder& builder, const Slice& part, ValueId x) {
  Shape shape = builder.shape(x);
  if (shape.size() <= 4 || operator_of<Reshape>(builder.producer(x)) == nullptr) return std::nullopt;
  const ValueId source = builder.producer(x)->inputs[0];
  const Shape fewer = builder.shape(source);
  const Index same = std::ranges::mismatch(shape, fewer).in1 - shape.begin();
  if (fewer.size() >= shape.size() || same <= part.axis) return std::nullopt;
  shape[part.axis] = part.count;
  return builder.reshape(builder.add(part, {source}), shape);
}

// Whether a node is the transposed convolution of ones with which Caffe enlarges an image.
bool repeats_pixels(const Graph& graph, const Op& op, const std::vector<ValueId>& inputs) {
  const auto* deconv = std::get_if<Deconv>(&op);
  const Shape& input = graph.shape(inputs[0]);
  if (deconv == nullptr || deconv->groups != input[1] || deconv->channels != input[1]) return false;
  const auto tiles = [](const Slide& slide) { return slide == Slide{slide.stride, slide.stride}; };
  const auto all_are = [&](ValueId constant, float one) {
    const std::vector<float> values = graph.values[constant].constant.value().values();
    return std::ranges::count(values, one) == std::ssize(values);
  };
  return std::ranges::all_of(deconv->window, tiles) && deconv->extra == std::array<Index, 2>{} &&
         all_are(inputs[1], 1) && (inputs.size() == 2 || all_are(inputs[2], 0));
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
  if (const auto* conv = std::get_if<Conv>(&node.op)) return join_padding(builder, *conv, inputs);
  if (const auto* transposition = std::get_if<Transpose>(&node.op)) {
    return transpose(builder, inputs[0], transposition->order);
  }
  if (is_one_of<Activation, Cast>(node)) return apply_first(builder, node.op, inputs[0]);
  if (const auto* part = std::get_if<Slice>(&node.op)) return slice_first(builder, *part, inputs[0]);
  if (repeats_pixels(builder.graph(), node.op, inputs)) return upsample(builder, std::get<Deconv>(node.op), inputs[0]);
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
    const ValueId input = builder.input(port.name, port.channels_last ? in_order(shape, to_channels_first()) : shape,
                                        port.channels_last, logical_type(graph.type(port.value)));
    builder.graph().inputs.back().type = port.type;
    inputs.push_back(port.channels_last ? transpose(builder, input, to_channels_last()) : input);
  }
  const bool channels_last = std::ranges::any_of(graph.inputs, &Port::channels_last);
  const std::vector<ValueId> outputs = replay(builder, graph, inputs, join_movements);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const bool moves = channels_last && was_made_channels_last(builder, outputs[i]);
    builder.output(graph.outputs[i].name, moves ? builder.producer(outputs[i])->inputs[0] : outputs[i],
                   graph.outputs[i].type);
    builder.graph().outputs.back().channels_last = moves;
  }
  return remove_dead_layers(builder.finish());
}

// The ports are marked `channels_last` where the model's were, and keep their declared types.
Graph prepare_for_writing(const Graph& graph) {
  if (graph.inputs.empty()) fail("the model has no input, only constants");
  const Graph folded = with_exact_division(recognise_shuffles(fold_constants(remove_dead_layers(graph))));
  return remove_dead_layers(fold_scales(propagate_quantization(with_channels_first_ports(folded))));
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

Tensor permuted(const Tensor& tensor, const Shape& order) {
  if (order.empty()) return tensor;
  Tensor moved = Constant(tensor).permuted(order).tensor();
  moved.type = tensor.type;
  return moved;
}

}  // namespace

Tensor PortInFile::to_file(const Tensor& tensor) const { return permuted(tensor, order); }

Tensor PortInFile::from_file(Tensor tensor) const {
  if (std::ssize(tensor.values) != element_count(shape)) {
    fail<std::runtime_error>("wrong answer: '{}' is {}, where {} was expected", name, shape_text(tensor.shape),
                             shape_text(shape));
  }
  tensor.shape = order.empty() ? shape : in_order(shape, order);
  const bool imitated = is_integral(type) && !is_integral(tensor.type);
  if (imitated) std::ranges::transform(tensor.values, tensor.values.begin(), [](float x) { return std::round(x); });
  const Tensor own = tensor.as(type);
  // Wrapping such a value into the type would hide the fault.
  if (imitated && own.values != tensor.values) {
    fail<std::runtime_error>("wrong answer: '{}' has a value that no {} has", name, type_name(type));
  }
  return permuted(own, inverse_order(order));
}

std::vector<PortInFile> own_ports(const Graph& graph, const std::vector<Port>& ports) {
  std::vector<PortInFile> own;
  own.reserve(ports.size());
  for (const Port& port : ports)
    own.push_back({port.name, graph.shape(port.value), {}, logical_type(graph.type(port.value))});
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

Graph decompose_for_writing(const Graph& graph, const NodeFilter& keeps_whole) {
  Graph whole = fold_constants(remove_dead_layers(graph));
  for (const auto pass : {recognise_gelu, recognise_swish, recognise_norms, recognise_rotary, recognise_attention}) {
    whole = pass(std::move(whole));
  }
  const NodeFilter is_lacking = [&](const Graph& own, const Node& node) {
    return is_composite(node.op) && !(keeps_whole && keeps_whole(own, node));
  };
  Graph parts = decompose_nodes(without_attention_guards(std::move(whole), is_lacking), is_lacking);
  return fold_constants(remove_dead_layers(std::move(parts)));
}

Conversion convert(const Graph& graph, const Format& format, const Path& name) {
  if (format.write == nullptr) {
    fail<Unsupported>("Ridge writes {} in the {} format",
                      format.write_language != nullptr ? "only language models" : "nothing", format.name);
  }
  if (graph.lowest_precision() == Precision::int8 && format.integers == Format::Integers::none) {
    fail<Unsupported>("Ridge writes no int8 in the {} format", format.name);
  }
  const Graph typed = decompose_for_writing(graph, format.keeps_whole);
  const Graph prepared = prepare_for_writing(format.has_types ? typed : in_real_arithmetic(typed, format.keeps_whole));
  Written written = format.write(prepared, name);
  if (written.files.size() > 1 && written.files[0].path == written.files[1].path) {
    fail("'{}' is the name that the weights need; name the structure", name.string());
  }
  std::vector<std::string> notes = notes_on_types(typed, prepared, format, written);
  return {std::move(written.files), link_ports(own_ports(graph, graph.inputs), prepared.inputs, written.inputs),
          link_ports(own_ports(graph, graph.outputs), prepared.outputs, written.outputs), std::move(notes)};
}

Conversion convert(const Model& model, const Format& format, const Path& name) {
  const Graph& graph = model.graph;
  if (model.language == nullptr) return convert(graph, format, name);
  if (format.write_language == nullptr)
    fail<Unsupported>("Ridge writes a language model as gguf, and not as {}", format.name);
  return {format.write_language(*model.language, name).files, own_ports(graph, graph.inputs),
          own_ports(graph, graph.outputs)};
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
  return std::ranges::any_of(graph.values, [](const Value& value) { return value.quantization.has_value(); });
}

}  // namespace ridge
