#include "models/zoo/language.h"

#include <cmath>
#include <utility>

namespace ridge::networks {
namespace {

// How large a matrix makes its outputs, from inputs of unit size. Attention is sharp enough that a wrong position shows
// in the logits, and each layer adds little enough that rounding errors do not grow from layer to layer.
float gain_of(const std::string& name) {
  if (name.ends_with("attn_q.weight") || name.ends_with("attn_k.weight")) return 1.25F;
  if (name.ends_with("ffn_down.weight")) return 0.25F;
  return name.ends_with("attn_output.weight") ? 0.5F : 1;
}

Constant seeded_tensor_of(const TensorSpec& spec, std::uint64_t seed) {
  if (spec.shape.size() == 1) return Constant::seeded(spec.shape, seed, 0.25F, 1);
  const float spread = std::sqrt(3 / static_cast<float>(spec.shape[1]));
  return Constant::seeded(spec.shape, seed, spec.name == kEmbeddingTensor ? 8 * spread : gain_of(spec.name) * spread);
}

}  // namespace

LanguageModel with_seeded_weights(LanguageModel model) {
  std::uint64_t seed = 100;  // past those of inputs
  for (const TensorSpec& spec : tensor_specs(model)) {
    if (!spec.is_optional) model.tensors[spec.name] = seeded_tensor_of(spec, ++seed).stored_as(DataType::f32);
  }
  return model;
}

LanguageModel smollm2_135m() {
  return with_seeded_weights({.architecture = "llama",
                              .layers = 30,
                              .features = 576,
                              .hidden_features = 1536,
                              .heads = 9,
                              .key_heads = 3,
                              .head_features = 64,
                              .vocabulary = 49152,
                              .trained_context = 8192,
                              .epsilon = 1e-5F,
                              .rotary_base = 1e5F});
}

LanguageModel qwen3_600m() {
  return with_seeded_weights({.architecture = "qwen3",
                              .layers = 28,
                              .features = 1024,
                              .hidden_features = 3072,
                              .heads = 16,
                              .key_heads = 8,
                              .head_features = 128,
                              .vocabulary = 151936,
                              .trained_context = 40960,
                              .epsilon = 1e-6F,
                              .rotary_base = 1e6F});
}

LanguageModel llama3_2_1b() {
  LanguageModel model{.architecture = "llama",
                      .layers = 16,
                      .features = 2048,
                      .hidden_features = 8192,
                      .heads = 32,
                      .key_heads = 8,
                      .head_features = 64,
                      .vocabulary = 128256,
                      .trained_context = 131072,
                      .epsilon = 1e-5F,
                      .rotary_base = 5e5F};
  model.tensors[kRotaryFactorsTensor] = rotary_factors(
      model, {.factor = 32, .low_frequency_factor = 1, .high_frequency_factor = 4, .original_context = 8192});
  return with_seeded_weights(std::move(model));
}

}  // namespace ridge::networks
