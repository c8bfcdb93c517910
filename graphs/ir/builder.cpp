#include "graphs/ir/builder.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "kernels/validation/standalone_kernel.h"
#include "support/error.h"

namespace ridge {
namespace {

Constant fit(const Constant& constant, const Shape& shape, std::string_view what, const Shape& input) {
  if (constant.size() != element_count(shape)) {
    fail("it has {} {}, and its input of {} needs {}", constant.size(), what, shape_text(input), element_count(shape));
  }
  return constant.reshaped(shape);
}

}  // namespace

void Builder::start_layer(std::string name) {
  if (name != layer_) graph_.layers.push_back(name);
  layer_ = std::move(name);
}

ValueId Builder::add_value(const Shape& shape) {
  check_shape(shape);
  if (std::ssize(graph_.values) >= 4 * kMaxLayers) fail("the network passes the limit of {} tensors", 4 * kMaxLayers);
  graph_.values.push_back({layer_, shape});
  origins_.emplace_back();
  return graph_.values.size() - 1;
}

ValueId Builder::input(const std::string& name, const Shape& shape, bool channels_last) {
  const ValueId value = add_value(shape);
  graph_.inputs.push_back({name, value, channels_last && shape.size() == 4});
  name_tensor(name, value);
  return value;
}

ValueId Builder::constant(const Constant& constant) {
  const ValueId value = add_value(constant.shape());
  graph_.values[value].constant = constant;
  if (!constant.is_placeholder()) origins_[value] = {.fixed = true, .known = constant};
  return value;
}

ValueId Builder::add(const Op& op, const std::vector<ValueId>& inputs, Parameters parameters) {
  if (std::ssize(graph_.nodes) >= kMaxLayers) fail("the network passes the limit of {} layers", kMaxLayers);
  if (const auto* gather = std::get_if<Gather>(&op)) {
    constexpr Index kIndexCost = 16;  // in values: an index is wider, and is kept, copied and turned into loops
    folded_elements_ += kIndexCost * std::ssize(gather->indices);
    if (folded_elements_ > kMaxFoldedElements) fail("the network gathers too many positions");
  }
  std::vector<Shape> shapes(inputs.size());
  std::ranges::transform(inputs, shapes.begin(), [&](ValueId input) { return shape(input); });
  const ValueId output = add_value(output_shape(op, shapes));
  if (const Shape weights = weight_shape(op, shapes[0]); !weights.empty()) {
    parameters.weights = fit(parameters.weights.value_or(Constant(weights)), weights, "weights", shapes[0]);
    if (parameters.bias) parameters.bias = fit(*parameters.bias, {weights[0]}, "biases", shapes[0]);
  }
  const auto is_real = [](const std::optional<Constant>& one) { return !one || !one->is_placeholder(); };
  origins_[output] = {graph_.nodes.size(),
                      is_real(parameters.weights) && is_real(parameters.bias) &&
                          std::ranges::all_of(inputs, [&](ValueId input) { return origins_[input].fixed; })};
  graph_.nodes.push_back({layer_, op, inputs, output, std::move(parameters)});
  return output;
}

ValueId Builder::activate(ValueId x, const Activation& activation) {
  return activation.kind == Activation::none ? x : add(activation, {x});
}

ValueId Builder::binary(Binary::Kind kind, ValueId x, ValueId y) {
  const std::size_t rank = std::max(shape(x).size(), shape(y).size());
  const auto raised = [&](ValueId value) {
    Shape expanded = shape(value);
    expanded.insert(expanded.begin(), rank - expanded.size(), 1);
    return reshape(value, expanded);
  };
  return add(Binary{kind}, {raised(x), raised(y)});
}

ValueId Builder::with_scalar(Binary::Kind kind, ValueId x, float y) {
  return binary(kind, x, constant(Constant::filled({}, y)));
}

ValueId Builder::per_channel(Binary::Kind kind, ValueId x, const Constant& y) {
  const Shape input = shape(x);
  if (input.size() < 2) fail("its input of {} has no channels", shape_text(input));
  Shape channels(input.size(), 1);
  channels[1] = y.size() == 1 ? 1 : input[1];
  return add(Binary{kind}, {x, constant(fit(y, channels, "values", input))});
}

ValueId Builder::reshape(ValueId x, Shape new_shape) {
  const Shape old_shape = shape(x);
  if (const auto unknown = std::ranges::find(new_shape, -1); unknown != new_shape.end()) {
    *unknown = 1;
    check_shape(new_shape);
    *unknown = std::max(element_count(old_shape) / element_count(new_shape), Index{1});
  }
  if (new_shape == old_shape) return x;
  if (const std::optional<Constant> known = graph_.values[x].constant) {
    return constant(known->reshaped(Reshape{new_shape}.output_shape(std::span(&old_shape, 1))));
  }
  return add(Reshape{new_shape}, {x});
}

ValueId Builder::flatten(ValueId x) { return reshape(x, {shape(x).empty() ? 1 : shape(x)[0], -1}); }

ValueId Builder::global_pool(Pool::Kind kind, ValueId x) {
  const Shape input = shape(x);
  return add(Pool{kind, input.size() == 4 ? Window{Slide{input[2]}, Slide{input[3]}} : Window{}}, {x});
}

ValueId Builder::batch_norm(ValueId x, const BatchNorm& norm) {
  const Shape channels = {norm.scale.size()};
  for (const Constant& other : {norm.shift, norm.mean, norm.variance}) fit(other, channels, "values", shape(x));
  Constant factors(channels);
  Constant terms(channels);
  if (!norm.scale.is_placeholder()) {
    factors = Constant(channels, [norm](Index first, std::span<float> values) {
      norm.scale.read(first, values);
      const std::vector<float> variance = norm.variance.values();
      for (float& value : values) value /= std::sqrt(variance[first++] + norm.epsilon);
    });
    terms = Constant(channels, [norm, factors](Index first, std::span<float> values) {
      norm.shift.read(first, values);
      const std::vector<float> mean = norm.mean.values();
      const std::vector<float> factor = factors.values();
      for (Index i = 0; i < std::ssize(values); ++i) values[i] -= mean[first + i] * factor[first + i];
    });
  }
  return per_channel(Binary::add, per_channel(Binary::multiply, x, factors), terms);
}

std::optional<Constant> Builder::as_constant(ValueId value) {
  if (!origins_.at(value).fixed) return std::nullopt;
  std::set<ValueId> unknown;  // in the order in which they were made
  for (std::vector<ValueId> pending = {value}; !pending.empty();) {
    const ValueId next = pending.back();
    pending.pop_back();
    if (origins_[next].known || !unknown.insert(next).second) continue;
    pending.insert(pending.end(), producer(next)->inputs.begin(), producer(next)->inputs.end());
  }
  for (const ValueId next : unknown) {
    const Node& node = *producer(next);
    KernelCase work{graph_.problem(node), node.parameters};
    folded_elements_ += work.problem.bytes() / kFloatBytes + work.problem.operations();
    if (folded_elements_ > kMaxFoldedElements) fail("its constants pass the limit of {} values", kMaxFoldedElements);
    for (const ValueId input : node.inputs) work.inputs.push_back({shape(input), origins_[input].known->values()});
    origins_[next].known = Constant(reference_output(work));
  }
  return origins_[value].known;
}

const Node* Builder::producer(ValueId value) const {
  const std::optional<std::size_t>& node = origins_.at(value).node;
  return node ? &graph_.nodes[*node] : nullptr;
}

void Builder::name_tensor(const std::string& name, ValueId value) { graph_.tensors[name] = value; }

void Builder::output(const std::string& name, ValueId value) {
  name_tensor(name, value);
  graph_.outputs.push_back({name, value});
}

Graph Builder::finish() {
  if (graph_.inputs.empty()) fail("the network has no input");
  if (graph_.outputs.empty()) fail("the network has no output");
  verify(graph_);
  return std::move(graph_);
}

}  // namespace ridge
