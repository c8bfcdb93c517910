#include "tools/compile/ports.h"

#include <algorithm>

#include "support/cli/command.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::compile {
namespace {

struct Override {
  std::string name;  // empty for the next port in order
  std::string value;
};

// A tensor's name may have colons of its own.
std::vector<Override> overrides_of(const Settings& settings, const std::string& key) {
  std::vector<Override> overrides;
  if (settings.text(key).empty()) return overrides;
  for (const std::string_view item : split(settings.text(key), ',')) {
    const std::size_t colon = item.rfind(':');
    const bool named = colon != std::string_view::npos;
    overrides.push_back({std::string(named ? trim(item.substr(0, colon)) : ""),
                         lower_case(trim(named ? item.substr(colon + 1) : item))});
  }
  return overrides;
}

Shape shape_from(const std::string& key, const std::string& text) {
  Shape shape;
  for (const std::string_view size : split(text, 'x')) shape.push_back(parse_count(key, size, kMaxElements));
  within(key, [&] { check_shape(shape); });
  return shape;
}

// Calls change(port, value) for each port that a key sets. If `broadcasts`, a single unnamed value applies to all
// ports.
template <class Change>
void each_override(const Settings& settings, const std::string& key, bool broadcasts, std::vector<PortSpec>& ports,
                   const Change& change) {
  std::vector<Override> overrides = overrides_of(settings, key);
  if (broadcasts && overrides.size() == 1 && overrides[0].name.empty()) overrides.resize(ports.size(), overrides[0]);
  std::size_t next = 0;
  for (const Override& one : overrides) {
    if (one.name.empty() && next == ports.size()) fail("{}: there are more values than the model's {}", key, next);
    const auto port = one.name.empty() ? ports.begin() + next++ : std::ranges::find(ports, one.name, &PortSpec::name);
    within(key, [&] {
      if (port == ports.end()) fail_unknown("tensor", one.name, names_of(ports));
      change(*port, one.value);
    });
  }
}

void change_type(PortSpec& port, const std::string& type) {
  const bool real = type == "f32" || type == "float32";
  if (!real && type != "int8") fail("'{}' is neither f32 nor int8", type);
  if (!real && !port.inner.is_quantized()) fail("'{}' is not quantised, so it cannot be int8", port.name);
  port.encoding = real ? Encoding() : port.inner;
}

std::vector<PortSpec> port_specs_of(const Settings& settings, const std::string& key, const Graph& graph,
                                    const std::vector<Port>& ports, std::set<std::size_t>& encoded) {
  std::vector<PortSpec> specs;
  for (const Port& port : ports) {
    const Value& value = graph.values[port.value];
    specs.push_back({port.name, value.shape, value.encoding(), value.encoding()});
  }
  each_override(settings, key, true, specs, change_type);
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (specs[i].encoding.type != DataType::f32) encoded.insert(i);
  }
  return specs;
}

}  // namespace

Graph with_int8_inputs(Graph graph) {
  const std::vector<int> readers = graph.reader_counts();
  for (const Node& node : graph.nodes) {
    Value& read = graph.values[node.inputs[0]];
    const Value& made = graph.values[node.output()];
    const bool first = std::ranges::count(graph.inputs, node.inputs[0], &Port::value) > 0;
    if (!first || readers[node.inputs[0]] > 1 || !is_identity(node) || !made.is_quantized()) continue;
    read.type = made.type;
    read.quantization = made.quantization;
  }
  return graph;
}

void apply_input_shapes(const Settings& settings, InputSizes& sizes) {
  for (const Override& one : overrides_of(settings, "input_shapes")) {
    (one.name.empty() ? sizes.in_order.emplace_back() : sizes.named[one.name]) = shape_from("input_shapes", one.value);
  }
}

Ports choose_ports(const Settings& settings, const Graph& graph, PlanRules& rules) {
  Ports ports{port_specs_of(settings, "input_types", graph, graph.inputs, rules.encoded_inputs),
              port_specs_of(settings, "output_types", graph, graph.outputs, rules.encoded_outputs)};
  each_override(settings, "output_shapes", false, ports.outputs, [](PortSpec& port, const std::string& text) {
    const Shape shape = shape_from(port.name, text);
    if (element_count(shape) != element_count(port.shape)) {
      fail("'{}' is {}, which cannot be seen as {}", port.name, shape_text(port.shape), shape_text(shape));
    }
    port.shape = shape;
  });
  return ports;
}

}  // namespace ridge::compile
