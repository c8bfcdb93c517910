#include "models/language/language_model.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

void check_hyperparameters(const LanguageModel& model) {
  constexpr Index kMostLayers = 1024;
  constexpr Index kMostOfAnything = 1 << 24;
  const auto check = [](std::string_view what, Index size, Index most) {
    if (size < 1 || size > most) fail("it has {} {}, which is not from 1 to {}", size, what, most);
  };
  check("layers", model.layers, kMostLayers);
  check("features", model.features, kMostOfAnything);
  check("features in a feed-forward block", model.hidden_features, kMostOfAnything);
  check("heads", model.heads, kMostOfAnything);
  check("heads of keys", model.key_heads, model.heads);
  check("features in a head", model.head_features, kMostOfAnything / model.heads);
  check("rotated features", model.rotated_features, model.head_features);
  check("tokens in its vocabulary", model.vocabulary, kMostOfAnything);
  if (model.rotated_features % 2 != 0) fail("its {} rotated features are not pairs", model.rotated_features);
  for (const float number : {model.rotary_base, model.position_scale}) {
    if (!std::isnormal(number) || number < 0) fail("its rotation has a base or a scale of {}", number);
  }
}

double plain_frequency(const LanguageModel& model, Index pair) {
  return std::pow(double{model.rotary_base},
                  static_cast<double>(-2 * pair) / static_cast<double>(model.rotated_features));
}

}  // namespace

std::string layer_tensor(Index layer, std::string_view part) { return fmt::format("blk.{}.{}", layer, part); }

std::vector<TensorSpec> tensor_specs(const LanguageModel& model) {
  check_hyperparameters(model);
  const Index features = model.features;
  const Index queries = model.heads * model.head_features;
  const Index keys = model.key_heads * model.head_features;
  std::vector<TensorSpec> specs = {{kEmbeddingTensor, {model.vocabulary, features}},
                                   {kRotaryFactorsTensor, {model.rotated_features / 2}, true}};
  for (Index layer = 0; layer < model.layers; ++layer) {
    const auto norm = [&](const std::string& name, Index size) {
      specs.push_back({layer_tensor(layer, name + ".weight"), {size}});
    };
    const auto matrix = [&](const std::string& name, Index columns, Index depth) {
      specs.push_back({layer_tensor(layer, name + ".weight"), {columns, depth}});
      specs.push_back({layer_tensor(layer, name + ".bias"), {columns}, true});
    };
    norm("attn_norm", features);
    matrix("attn_q", queries, features);
    matrix("attn_k", keys, features);
    matrix("attn_v", keys, features);
    if (model.normalizes_heads()) norm("attn_q_norm", model.head_features);
    if (model.normalizes_heads()) norm("attn_k_norm", model.head_features);
    matrix("attn_output", features, queries);
    norm("ffn_norm", features);
    matrix("ffn_gate", model.hidden_features, features);
    matrix("ffn_up", model.hidden_features, features);
    matrix("ffn_down", features, model.hidden_features);
  }
  specs.push_back({"output_norm.weight", {features}});
  specs.push_back({kOutputTensor, {model.vocabulary, features}, true});
  return specs;
}

void check_tensors(const LanguageModel& model) {
  const std::vector<TensorSpec> specs = tensor_specs(model);
  std::set<std::string_view> known;
  for (const TensorSpec& spec : specs) known.insert(spec.name);
  for (const auto& [name, tensor] : model.tensors) {
    if (!known.contains(name))
      fail("Ridge does not run a {} with the tensor '{}'", model.architecture, printable(name));
  }
  for (const TensorSpec& spec : specs) {
    const auto found = model.tensors.find(spec.name);
    if (found == model.tensors.end()) {
      if (!spec.is_optional) fail("it lacks the tensor '{}'", spec.name);
    } else if (found->second.shape() != spec.shape) {
      fail("the tensor '{}' is {}, and the model's sizes make it {}", spec.name, shape_text(found->second.shape()),
           shape_text(spec.shape));
    }
  }
}

void check_architecture(std::string_view architecture) {
  if (architecture == "llama" || architecture == "qwen2" || architecture == "qwen3") return;
  fail("Ridge runs the architectures llama, qwen2 and qwen3, and not '{}'", printable(architecture));
}

Constant rotary_factors(const LanguageModel& model, const WaveScaling& scaling) {
  Tensor factors{{model.rotated_features / 2}};
  for (Index pair = 0; pair < factors.shape[0]; ++pair) {
    const double turns = scaling.original_context * plain_frequency(model, pair) / (2 * std::numbers::pi);
    const double kept = std::clamp(
        (turns - scaling.low_frequency_factor) / (scaling.high_frequency_factor - scaling.low_frequency_factor), 0.0,
        1.0);
    factors.values.push_back(static_cast<float>(1 / (kept + (1 - kept) / scaling.factor)));
  }
  return Constant(std::move(factors));
}

std::vector<double> rotary_frequencies(const LanguageModel& model) {
  std::vector<double> frequencies(model.rotated_features / 2);
  const auto given = model.tensors.find(kRotaryFactorsTensor);
  const std::vector<float> factors =
      given != model.tensors.end() ? given->second.values() : std::vector(frequencies.size(), 1.0F);
  for (Index pair = 0; pair < std::ssize(frequencies); ++pair) {
    frequencies[pair] = plain_frequency(model, pair) / factors[pair] / model.position_scale;
  }
  return frequencies;
}

}  // namespace ridge
