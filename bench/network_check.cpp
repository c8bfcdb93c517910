#include "bench/network_check.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "graphs/executor.h"
#include "graphs/passes/passes.h"
#include "kernels/trial.h"
#include "support/console.h"
#include "support/error.h"
#include "support/machine.h"
#include "support/npy.h"

namespace ridge {
namespace {

// Change it whenever the same graph would get other reference outputs.
constexpr std::string_view kCacheFolder = "reference-v1";

// The softmax that makes a value, perhaps through reshapes.
const Node* softmax_behind(const Graph& graph, ValueId value) {
  const auto node = std::ranges::find(graph.nodes, value, &Node::output);
  if (node == graph.nodes.end()) return nullptr;
  if (std::holds_alternative<Reshape>(node->op)) return softmax_behind(graph, node->inputs[0]);
  return std::holds_alternative<Softmax>(node->op) ? &*node : nullptr;
}

std::string hash_graph(const Graph& graph) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), XXH3_freeState);
  XXH3_128bits_reset(state.get());
  const std::string text = graph_text(graph);
  XXH3_128bits_update(state.get(), text.data(), text.size());
  std::vector<float> block(1 << 16);
  const auto add = [&](const std::optional<Constant>& constant) {
    for (Index first = 0; constant && first < constant->size(); first += std::ssize(block)) {
      const std::span<float> piece = std::span(block).first(std::min(std::ssize(block), constant->size() - first));
      constant->read(first, piece);
      XXH3_128bits_update(state.get(), piece.data(), piece.size_bytes());
    }
  };
  for (const Value& value : graph.values) add(value.constant);
  for (const Node& node : graph.nodes) {
    add(node.parameters.weights);
    add(node.parameters.bias);
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(state.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::vector<float> logarithms(std::vector<float> probabilities) {
  constexpr float kLeast = 1e-30F;  // near the end of f32, engines flush and clamp differently
  for (float& value : probabilities) value = std::log(value < kLeast ? kLeast : value);
  return probabilities;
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
    const Node* softmax = softmax_behind(graph, graph.outputs[i].value);
    if (softmax == nullptr) continue;
    checked.softmaxes.push_back({std::get<Softmax>(softmax->op), i, graph.outputs.size()});
    graph.outputs.push_back({graph.outputs[i].name + "_logits", softmax->inputs[0]});
  }
  return checked;
}

std::vector<Tensor> reference_outputs(const Graph& graph) {
  const Path entry = cache_directory() / kCacheFolder / (hash_graph(graph) + ".npy");
  if (std::optional<std::vector<Tensor>> cached = read_entry(entry, graph)) return *cached;
  std::vector<Tensor> outputs =
      evaluate(graph, find_provider("reference"), machine().usable_cpus(), seeded_inputs(graph));
  release_free_memory();
  write_entry(entry, outputs);
  return outputs;
}

double network_error(const std::vector<Tensor>& actual, std::vector<Tensor> expected,
                     const std::vector<FinalSoftmax>& softmaxes) {
  if (!std::ranges::equal(actual, expected, {}, &Tensor::shape, &Tensor::shape)) return HUGE_VAL;
  for (const FinalSoftmax& softmax : softmaxes) {
    const Tensor& logits = actual[softmax.logits];
    expected[softmax.output] = reference_output({make_problem(softmax.op, {logits.shape}), {}, {logits}});
  }
  double worst = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    worst = std::max(worst, relative_error(actual[i].values, expected[i].values));
  }
  return worst;
}

double error_without_logits(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                            const std::vector<FinalSoftmax>& softmaxes) {
  if (actual.size() + softmaxes.size() != expected.size()) return HUGE_VAL;
  double worst = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    worst = std::max(worst, relative_error(actual[i].values, expected[i].values));
  }
  for (const FinalSoftmax& softmax : softmaxes) {
    const std::size_t i = softmax.output;
    // Over a single class every logarithm is 0, which gives the error no scale. Any two classes have one as large as
    // this.
    const auto with_scale = [](std::vector<float> probabilities) {
      probabilities.push_back(0.5F);
      return logarithms(probabilities);
    };
    worst = std::max(worst, relative_error(with_scale(actual[i].values), with_scale(expected[i].values)));
  }
  return worst;
}

}  // namespace ridge
