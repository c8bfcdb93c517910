#include "models/formats/common/writing.h"

#include <fmt/format.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "models/formats/common/synthetic_mark.h"
#include "support/error.h"
#include "support/system/memory.h"
#include "support/text.h"

namespace ridge {
namespace {

Graph with_outputs_of_their_own(Graph graph) {
  const std::vector<int> readers = graph.reader_counts();
  std::set<ValueId> made;
  for (const Node& node : graph.nodes) made.insert(node.outputs.begin(), node.outputs.end());
  for (Port& port : graph.outputs) {
    if (readers[port.value] == 1 && made.contains(port.value)) continue;
    const Shape shape = graph.shape(port.value);
    graph.nodes.push_back({port.name, Reshape{shape}, {port.value}, {graph.values.size()}});
    const Value source = graph.values[port.value];
    port.value = graph.values.size();
    graph.values.push_back({port.name, shape, source.type, {}, source.quantization});
  }
  return graph;
}

bool varies_along(const Shape& constant, const Shape& other, Range axes) {
  if (element_count(constant) == 1) return true;
  for (Index axis = 0; axis < std::ssize(other); ++axis) {
    if (constant[axis] != (axes.contains(axis) ? other[axis] : 1)) return false;
  }
  return true;
}

// Makes `scale x + shift` the result of one more step. False, with no change, if the result would not be affine.
bool extend(std::vector<float>& scale, std::vector<float>& shift, const WithConstant& step) {
  const bool adds = step.kind == Binary::add || step.kind == Binary::subtract;
  const bool inverse = step.kind == Binary::subtract || step.kind == Binary::divide;
  if (inverse ? step.constant_first : !adds && step.kind != Binary::multiply) return false;
  const std::vector<float> values = step.constant.values();
  // (x - 0.5) times infinity has the sign of the difference, and x times infinity, less infinity, is NaN.
  const auto can_scale = [&](float value) { return std::isfinite(inverse ? 1 / value : value); };
  if (!adds && !std::ranges::all_of(values, can_scale)) return false;
  for (std::size_t i = 0; i < scale.size(); ++i) {
    const float value = values[i % values.size()];
    if (adds) {
      shift[i] += inverse ? -value : value;
    } else {
      scale[i] *= inverse ? 1 / value : value;
      shift[i] *= inverse ? 1 / value : value;
    }
  }
  return true;
}

Resize::Axis usual_axis(Resize::Kind kind, Sampling sampling, Index from, Index to) {
  if (sampling == Sampling::asymmetric) return {to, Resize::half_pixel(from, to).step};
  Resize::Axis axis = sampling == Sampling::half_pixel ? Resize::half_pixel(from, to) : Resize::align_corners(from, to);
  if (kind == Resize::nearest) axis.offset += 0.5;  // to the nearest pixel, where Resize rounds down
  return axis;
}

}  // namespace

Writing::Writing(Graph graph, Sanitizer sanitize, std::size_t longest_name)
    : graph_(with_outputs_of_their_own(std::move(graph))),
      sanitize_(std::move(sanitize)),
      longest_name_(longest_name),
      reader_counts_(graph_.reader_counts()),
      producers_(graph_.values.size()),
      last_readers_(graph_.values.size()),
      names_(graph_.values.size()) {
  const auto assign_name = [&](ValueId value, const std::string& wanted) {
    if (names_[value].empty()) names_[value] = fresh_name(wanted);
  };
  for (const Port& port : graph_.inputs) assign_name(port.value, port.name);
  for (const Port& port : graph_.outputs) assign_name(port.value, port.name);
  for (const Node& node : graph_.nodes) {
    for (const ValueId output : node.outputs) {
      producers_[output] = &node;
      assign_name(output, node.name);
    }
    for (const ValueId input : node.inputs) last_readers_[input] = &node;
    for (const ValueId input : node.problem_inputs()) assign_name(input, node.name + "_constant");
  }
}

const Node* Writing::sole_reader(ValueId value) const {
  return reader_counts_[value] == 1 ? last_readers_[value] : nullptr;
}

const Quantization* Writing::quantization(ValueId value) const {
  const Value& stored = graph_.values[value];
  return stored.is_quantized() ? &stored.quantization.value() : nullptr;
}

std::optional<WithConstant> Writing::with_constant(const Node& node) const {
  const auto* binary = operator_of<Binary>(&node);
  if (binary == nullptr || is_integral(graph_.type(node.output()))) return std::nullopt;
  for (std::size_t i = 0; i < 2; ++i) {
    if (const std::optional<Constant>& fixed = constant(node.inputs[1 - i])) {
      return WithConstant{binary->kind, node.inputs[i], *fixed, i == 1};
    }
  }
  return std::nullopt;
}

Affine Writing::affine_from(const Node* first, Range axes) const {
  Affine chain;
  if (first == nullptr || axes.end > std::ssize(shape(first->output()))) return chain;
  const Shape& whole = shape(first->output());
  const Index count = element_count(std::span(whole).subspan(axes.begin, axes.size()));
  std::vector<float> scale(count, 1);
  std::vector<float> shift(count, 0);
  for (const Node* node = first; node != nullptr; node = fusable_reader(node->output())) {
    const std::optional<WithConstant> step = with_constant(*node);
    if (!step || shape(step->variable) != shape(node->output()) || !varies_along(step->constant.shape(), whole, axes) ||
        !extend(scale, shift, *step)) {
      break;
    }
    if (chain.nodes.empty()) chain.input = step->variable;
    chain.nodes.push_back(node);
    chain.output = node->output();
  }
  chain.scale = Constant(Tensor{{count}, std::move(scale)});
  chain.shift = Constant(Tensor{{count}, std::move(shift)});
  return chain;
}

std::optional<Affine> Writing::channel_affine(const Node& node) const {
  const std::optional<WithConstant> step = with_constant(node);
  const std::size_t rank = shape(node.output()).size();
  if (!step || (rank != 2 && rank != 4)) return std::nullopt;
  const Affine chain = affine_from(&node, {1, 2});
  return chain.nodes.size() > (step->constant.size() == 1 ? 1 : 0) ? std::optional(chain) : std::nullopt;
}

void Writing::absorb(const Affine& chain) {
  for (const Node* node : chain.nodes) absorb(*node);
}

const std::string& Writing::result_name(ValueId value) const {
  const Node* before = producer(value);
  const auto* activation = operator_of<Activation>(sole_reader(value));
  const bool in_place = before != nullptr && is_one_of<Conv, Deconv, Gemm, Binary>(*before) && activation != nullptr &&
                        (*activation == Activation::relu() || activation->kind == Activation::leaky);
  return name(in_place ? sole_reader(value)->output() : value);
}

std::string Writing::fresh_name(const std::string& wanted) {
  const std::string stem = sanitize_(wanted.empty() ? "tensor" : wanted).substr(0, longest_name_);
  std::string name = stem;
  while (uses_.contains(name)) {
    const std::string number = fmt::format("_{}", ++uses_[stem]);
    name = stem.substr(0, longest_name_ - number.size()) + number;
  }
  uses_[name] = 0;
  return name;
}

Written Writing::ports() const {
  Written written;
  for (const Port& port : graph_.inputs) written.inputs.push_back({name(port.value)});
  for (const Port& port : graph_.outputs) written.outputs.push_back({name(port.value)});
  return written;
}

void Writing::write_nodes(std::string_view format, const std::function<void(const Node&)>& write) {
  std::map<std::string, std::vector<std::string>> refused;  // the layers for each reason
  for (const Node& node : graph_.nodes) {
    try {
      if (!absorbed_.contains(node.output())) write(node);
    } catch (const Unsupported& reason) {
      std::vector<std::string>& layers = refused[reason.what()];
      if (layers.empty() || layers.back() != node.name) layers.push_back(node.name);
    }
  }
  if (refused.empty()) return;
  constexpr std::size_t kMaxNamed = 3;
  std::vector<std::string> parts;
  for (const auto& [reason, layers] : refused) {
    const std::span named = std::span(layers).first(std::min(layers.size(), kMaxNamed));
    const std::string more = layers.size() > kMaxNamed ? fmt::format(" and {} more", layers.size() - kMaxNamed) : "";
    parts.push_back(fmt::format("{} (layer '{}'{})", reason, fmt::join(named, "', '"), more));
  }
  fail<Unsupported>("{} cannot express {}", format, fmt::join(parts, "; "));
}

void fail_lacking(const Node& node) { fail<Unsupported>("{} {}", op_name(node.op), op_attributes(node.op)); }

Writing::Sanitizer sanitizer_keeping(std::string allowed) {
  return [allowed = std::move(allowed)](std::string name) { return safe_name(std::move(name), allowed); };
}

std::string mark_in_field(int number) {
  google::protobuf::UnknownFieldSet fields;
  fields.AddLengthDelimited(number, std::string(kSyntheticMark));
  std::string bytes;
  fields.SerializeToString(&bytes);
  return bytes;
}

void append_floats(std::string& bytes, const Constant& constant) {
  const std::vector<float> values = constant.values();
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * kFloatBytes);
}

bool has_channel_slopes(const Graph& graph, const Node& node) {
  const auto* binary = operator_of<Binary>(&node);
  if (binary == nullptr || binary->kind != Binary::prelu || !graph.values[node.inputs[1]].constant) return false;
  const Shape& input = graph.shape(node.inputs[0]);
  return input.size() > 1 && varies_along(graph.shape(node.inputs[1]), input, {1, 2});
}

std::optional<Constant> norm_operand(const Graph& graph, const Node& norm, std::size_t input, Range axes) {
  const Shape& whole = graph.shape(norm.inputs[0]);
  const Shape sizes(whole.begin() + axes.begin, whole.begin() + axes.end);
  if (input >= norm.inputs.size()) return Constant::filled(sizes, input == 1 ? 1 : 0);
  const std::optional<Constant>& given = graph.values[norm.inputs[input]].constant;
  if (!given || !varies_along(given->shape(), whole, axes)) return std::nullopt;
  return given->size() == 1 ? Constant::filled(sizes, given->values()[0]) : given->reshaped(sizes);
}

bool is_last_cell_read(const Graph& graph, const Node& recurrent) {
  if (!has_kind<Recurrent>(&recurrent, Recurrent::lstm)) return false;
  const Index steps = graph.shape(recurrent.inputs[0])[0];
  const auto takes_steps = [&](const Node& node) {
    const auto* part = operator_of<Slice>(&node);
    return part != nullptr && node.inputs[0] == recurrent.output() && part->axis == 0 && part->step == 1 &&
           part->begin + part->count <= steps;
  };
  return std::ranges::count_if(graph.nodes, takes_steps) < graph.reader_counts()[recurrent.output()];
}

bool holds_only_zeros(const std::optional<Constant>& constant) {
  return constant && std::ranges::count(constant->values(), 0.0F) == constant->size();
}

Shape each_slide(std::span<const Slide> window, Index Slide::*field) {
  Shape values;
  for (const Slide& slide : window) values.push_back(slide.*field);
  return values;
}

bool is_dilated(std::span<const Slide> window) {
  return std::ranges::any_of(window, [](const Slide& slide) { return slide.dilation > 1 && slide.kernel > 1; });
}

bool pads_past_kernel(std::span<const Slide> window) {
  return std::ranges::any_of(window, [](const Slide& s) { return std::max(s.pad_before, s.pad_after) >= s.kernel; });
}

bool counts_part_of_padding(const Pool& pool, const Shape& input) {
  return pool.divides_by_padding(input) && pool.overhang[0] + pool.overhang[1] > 0;
}

bool counts_part_of_padding(const Pool3d& pool) {
  const Pool& plane = pool.plane;
  return plane.kind == Pool::average && plane.count_padding &&
         pool.overhang + plane.overhang[0] + plane.overhang[1] > 0;
}

bool slide_alike(const Slide& one, const Slide& other, Index input) {
  const auto fits = [&](const Slide& slide) { return input + slide.pad_before + slide.pad_after >= slide.span(); };
  return one.pad_before == other.pad_before && fits(one) && fits(other) &&
         one.output_size(input) == other.output_size(input);
}

bool samples_as(const Resize& resize, const Shape& input, Sampling sampling) {
  constexpr double kSlack = 1e-5;  // of a pixel: files hold their scales as floats
  Resize usual = resize;
  for (const int axis : {0, 1}) {
    const Index from = input[2 + axis];
    usual.axes[axis] = usual_axis(resize.kind, sampling, from, resize.axes[axis].size);
    for (Index i = 0; i < resize.axes[axis].size; ++i) {
      if (std::abs(usual.source(axis, i, from) - resize.source(axis, i, from)) > kSlack) return false;
    }
  }
  return true;
}

std::optional<Sampling> sampling_of(const Resize& resize, const Shape& input) {
  for (const Sampling sampling : {Sampling::asymmetric, Sampling::half_pixel, Sampling::align_corners}) {
    if (samples_as(resize, input, sampling)) return sampling;
  }
  return std::nullopt;
}

Constant filters_by_input(const Graph& graph, const Node& deconv) {
  const Constant& weights = graph.weights(deconv);
  Shape shape = weights.shape();
  const Index inputs = graph.shape(deconv.inputs[0])[1];
  const Index groups = inputs / shape[1];
  const Shape grouped = {groups, shape[0] / groups, shape[1], element_count(std::span(shape).subspan(2))};
  shape[0] = inputs;
  shape[1] = grouped[1];
  return weights.reshaped(grouped).permuted({0, 2, 1, 3}).reshaped(shape);
}

}  // namespace ridge
