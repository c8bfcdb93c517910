#include "graphs/ir/builder.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "graphs/ir/inspection.h"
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

Builder::Builder(Graph graph) : graph_(std::move(graph)), origins_(graph_.values.size()) {
  for (ValueId value = 0; value < origins_.size(); ++value) {
    const std::optional<Constant>& known = graph_.values[value].constant;
    if (known && !known->is_placeholder()) origins_[value] = {.fixed = true, .known = known};
  }
}

void Builder::start_layer(std::string name) {
  if (name != layer_) graph_.layers.push_back(name);
  layer_ = std::move(name);
}

ValueId Builder::add_value(const Shape& shape, DataType type) {
  constexpr Index kMaxValues = 8 * kMaxLayers;
  check_shape(shape);
  if (std::ssize(graph_.values) >= kMaxValues) fail("the network passes the limit of {} tensors", kMaxValues);
  graph_.values.push_back({layer_, shape, type});
  origins_.resize(graph_.values.size());
  return graph_.values.size() - 1;
}

ValueId Builder::input(const std::string& name, const Shape& shape, bool channels_last, DataType type) {
  const ValueId value = add_value(shape, logical_type(type));
  graph_.inputs.push_back({name, value, channels_last && shape.size() == 4, type});
  name_tensor(name, value);
  return value;
}

ValueId Builder::constant(const Constant& constant) {
  const ValueId value = add_value(constant.shape(), constant.type());
  graph_.values[value].constant = constant;
  if (!constant.is_placeholder()) origins_[value] = {.fixed = true, .known = constant};
  return value;
}

Parameters Builder::fitted_parameters(const Op& op, std::vector<ValueId>& inputs, Parameters parameters) {
  if (inputs.size() > 3) fail("it takes an input, weights and a bias, and has {} inputs", inputs.size());
  const auto known = [&](ValueId value) {
    const std::optional<Constant> found =
        graph_.values[value].constant ? graph_.values[value].constant : as_constant(value);
    if (!found) fail("its weights must be constant");
    return *found;
  };
  if (inputs.size() > 1) parameters = {known(inputs[1]), {}, graph_.values[inputs[1]].quantization};
  if (inputs.size() > 2) parameters.bias = known(inputs[2]);
  inputs.resize(1);
  const Shape input = shape(inputs[0]);
  output_shapes(op, std::span(&input, 1));  // the weights have no shape unless the input fits
  const Shape weights = weight_shape(op, input);
  parameters.weights = fit(parameters.weights.value_or(Constant(weights)), weights, "weights", input);
  if (parameters.bias) parameters.bias = fit(*parameters.bias, {weights[0]}, "biases", input);
  return parameters;
}

std::vector<ValueId> Builder::add_node(const Op& op, std::vector<ValueId> inputs, Parameters parameters) {
  if (std::ssize(graph_.nodes) >= kMaxLayers) fail("the network passes the limit of {} layers", kMaxLayers);
  if (inputs.empty()) fail("it has no input");
  if (has_weights(op)) parameters = fitted_parameters(op, inputs, std::move(parameters));
  std::vector<Shape> shapes;
  std::vector<DataType> types;
  for (const ValueId input : inputs) {
    if (is_index_input(op, shapes.size()) && origins_[input].fixed) {
      constexpr Index kIndexCost = 16;  // in values: an index is wider, and is kept, copied and turned into loops
      folded_elements_ += kIndexCost * element_count(shape(input));
      if (folded_elements_ > kMaxFoldedElements) fail("the network gathers too many positions");
    }
    shapes.push_back(shape(input));
    types.push_back(type(input));
  }
  const Problem problem = make_typed_problem(op, std::move(shapes), types);
  Node node{layer_, op, std::move(inputs)};
  for (std::size_t i = 0; i < problem.output_count(); ++i) {
    node.outputs.push_back(add_value(problem.output_at(i), problem.output_encoding(i).type));
  }
  if (has_weights(op)) graph_.set_parameters(node, parameters);
  origins_.resize(graph_.values.size());
  append(std::move(node));
  return graph_.nodes.back().outputs;
}

ValueId Builder::add(const Op& op, const std::vector<ValueId>& inputs, Parameters parameters) {
  return add_node(op, inputs, std::move(parameters))[0];
}

void Builder::append(Node node) {
  const bool fixed = std::ranges::all_of(node.inputs, [&](ValueId input) {
    const Value& value = graph_.values[input];
    return value.is_weight ? !value.constant.value().is_placeholder() : origins_[input].fixed;
  });
  for (const ValueId output : node.outputs) origins_[output] = {graph_.nodes.size(), fixed};
  graph_.nodes.push_back(std::move(node));
}

ValueId Builder::activate(ValueId x, const Activation& activation) {
  return activation.kind == Activation::none ? x : add(activation, {x});
}

ValueId Builder::elementwise(const Op& op, std::vector<ValueId> inputs) {
  Index rank = 0;
  for (const ValueId input : inputs) rank = std::max(rank, std::ssize(shape(input)));
  for (ValueId& input : inputs) input = with_rank(input, rank);
  return add(op, inputs);
}

ValueId Builder::cast(ValueId x, DataType to) {
  if (to == DataType::f64) to = DataType::f32;
  if (to == type(x)) return x;
  const std::optional<Constant> known = graph_.values[x].constant;
  if (!known || to != DataType::f32) return add(Cast{to}, {x});
  // Stored integers, which may be large weights, are still read only on demand.
  return constant(
      Constant(known->shape(), [known](Index first, std::span<float> values) { known->read(first, values); }));
}

ValueId Builder::scalar_like(ValueId x, float value) { return constant(Constant(Tensor{{}, {value}}.as(type(x)))); }

ValueId Builder::with_rank(ValueId x, Index rank) {
  Shape expanded = shape(x);
  expanded.insert(expanded.begin(), std::max(rank - std::ssize(expanded), Index{0}), 1);
  return reshape(x, expanded);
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
  new_shape = Reshape::inferred(std::move(new_shape), old_shape).shape;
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
    std::ranges::copy(producer(next)->problem_inputs(), std::back_inserter(pending));
  }
  for (const ValueId next : unknown) {
    if (origins_[next].known) continue;  // another output of a node that is folded
    const Node& node = *producer(next);
    KernelCase work{graph_.problem(node), graph_.parameters(node)};
    folded_elements_ += work.problem.bytes() / kFloatBytes + work.problem.operations();
    if (folded_elements_ > kMaxFoldedElements) fail("its constants pass the limit of {} values", kMaxFoldedElements);
    for (const ValueId input : node.problem_inputs()) work.inputs.push_back(origins_[input].known->tensor());
    std::vector<Tensor> results = reference_outputs(work);
    for (std::size_t i = 0; i < results.size(); ++i) origins_[node.outputs[i]].known = Constant(std::move(results[i]));
  }
  return origins_[value].known;
}

const Node* Builder::producer(ValueId value) const {
  const std::optional<std::size_t>& node = origins_.at(value).node;
  return node ? &graph_.nodes[*node] : nullptr;
}

void Builder::name_tensor(const std::string& name, ValueId value) { graph_.tensors[name] = value; }

void Builder::output(const std::string& name, ValueId value, std::optional<DataType> declared) {
  name_tensor(name, value);
  graph_.outputs.push_back({name, value, false, declared.value_or(type(value))});
}

Graph Builder::finish() {
  if (graph_.inputs.empty()) fail("the network has no input");
  if (graph_.outputs.empty()) fail("the network has no output");
  verify(graph_);
  return std::move(graph_);
}

}  // namespace ridge
