#include "bench/network_check.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>

#include "graphs/executor.h"
#include "graphs/passes/passes.h"
#include "graphs/precision/calibration.h"
#include "graphs/precision/precision.h"
#include "support/console.h"
#include "support/error.h"
#include "support/machine.h"
#include "support/npy.h"

namespace ridge {
namespace {

// Change it whenever the same graph would get other reference outputs.
constexpr std::string_view kCacheFolder = "reference-v1";

// The softmax that makes a value, perhaps through reshapes and the clamp that stands for a quantised range.
std::optional<FinalSoftmax> softmax_behind(const Graph& graph, ValueId value, ValueId& logits) {
  std::optional<Encoding> stored;
  for (;; value = logits) {
    const auto node = std::ranges::find(graph.nodes, value, &Node::output);
    if (node == graph.nodes.end()) return std::nullopt;
    logits = node->inputs[0];
    if (const auto* softmax = std::get_if<Softmax>(&node->op)) return FinalSoftmax{.op = *softmax, .stored = stored};
    if (is_range_clamp(graph, *node)) {
      stored = Encoding::of(graph.values[value].quantization.value());
    } else if (!std::holds_alternative<Reshape>(node->op)) {
      return std::nullopt;
    }
  }
}

// 24 bits, which a float holds exactly.
float checksum(std::span<const float> values) {
  return static_cast<float>(XXH3_64bits(values.data(), values.size_bytes()) >> 40);
}

// An entry is one array: all the outputs end to end, then their checksum. A damaged one is a miss.
std::optional<std::vector<Tensor>> read_entry(const Path& path, const Graph& graph) {
  std::vector<float> stored;
  try {
    stored = read_npy(path).values;
  } catch (const InputError&) {
    return std::nullopt;
  }
  std::span<const float> rest = std::span(stored).first(stored.size() - 1);
  if (checksum(rest) != stored.back()) return std::nullopt;
  std::vector<Tensor> outputs;
  for (const Port& output : graph.outputs) {
    const Index count = element_count(graph.shape(output.value));
    if (count > std::ssize(rest)) return std::nullopt;
    outputs.push_back({graph.shape(output.value), {rest.begin(), rest.begin() + count}});
    rest = rest.subspan(count);
  }
  return outputs;
}

void write_entry(const Path& path, const std::vector<Tensor>& outputs) {
  std::vector<float> all;
  for (const Tensor& output : outputs) all.insert(all.end(), output.values.begin(), output.values.end());
  all.push_back(checksum(all));
  try {
    std::error_code reported_by_the_write;
    std::filesystem::create_directories(path.parent_path(), reported_by_the_write);
    write_npy(path, {{std::ssize(all)}, all});
  } catch (const InputError& error) {
    warn(fmt::format("the reference outputs are not cached: {}", error.what()));
  }
}

std::vector<Tensor> recall_or_evaluate(const Graph& graph) {
  const Path entry = cache_directory() / kCacheFolder / (fingerprint(graph) + ".npy");
  if (std::optional<std::vector<Tensor>> cached = read_entry(entry, graph)) return *cached;
  std::vector<Tensor> outputs =
      evaluate(graph, find_provider("reference"), machine().usable_cpus(), seeded_inputs(graph));
  release_free_memory();
  write_entry(entry, outputs);
  return outputs;
}

bool is_finite(const Tensor& tensor) {
  return std::ranges::all_of(tensor.values, [](float value) { return std::isfinite(value); });
}

}  // namespace

Model load_requested(const protocol::Load& request) {
  ModelOptions options{.sizes = {.batch = request.batch}, .format = request.format, .tensors = request.tensors};
  if (!request.weights.empty()) options.weights = request.weights;
  if (!request.image_size.empty()) options.sizes.image = {request.image_size.at(0), request.image_size.at(1)};
  return load_model(request.model, options);
}

CheckedModel with_logits(Model model) {
  CheckedModel checked{std::move(model)};
  Graph& graph = checked.model.graph;
  graph = remove_dead_layers(std::move(graph));
  for (std::size_t i = 0, count = graph.outputs.size(); i < count; ++i) {
    ValueId logits = 0;
    const std::optional<FinalSoftmax> softmax = softmax_behind(graph, graph.outputs[i].value, logits);
    if (!softmax) continue;
    checked.softmaxes.push_back({softmax->op, i, graph.outputs.size(), softmax->stored});
    graph.outputs.push_back({graph.outputs[i].name + "_logits", logits});
  }
  return checked;
}

std::vector<Tensor> reference_outputs(const Graph& graph, Precision precision, const Ranges& ranges,
                                      IntegerRules rules) {
  const bool halves = precision == Precision::f16;
  std::vector<Tensor> outputs =
      recall_or_evaluate(in_precision(halves ? fold_for_quantizing(graph) : graph, precision, ranges, rules));
  if (halves && !std::ranges::all_of(outputs, is_finite)) {
    fail<Overflow>("in f16, whose largest value is 65504, the model's outputs are not finite");
  }
  return outputs;
}

}  // namespace ridge
