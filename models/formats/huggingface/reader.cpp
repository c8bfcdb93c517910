#include "models/formats/huggingface/reader.h"

#include <array>

#include "models/formats/huggingface/json_file.h"
#include "models/formats/huggingface/safetensors.h"
#include "models/formats/huggingface/tokenizer.h"
#include "models/language/decoder_graph.h"
#include "models/language/weight_types.h"
#include "support/text.h"

namespace ridge::huggingface {
namespace {

constexpr const char* kConfigFile = "config.json";
constexpr const char* kWeightsFile = "model.safetensors";

// A null stands for a key that is left out.
template <class Value>
Value setting(const Json& object, const char* key, Value usual) {
  return object.contains(key) && !object[key].is_null() ? object[key].get<Value>() : usual;
}

Index size_setting(const Json& config, const char* key, std::optional<Index> usual = {}) {
  const Json size = setting(config, key, usual ? Json(*usual) : Json());
  if (!size.is_number_integer()) fail("it needs a whole number for '{}'", key);
  return size;
}

void read_rotary_scaling(const Json& config, LanguageModel& model) {
  const Json rope = setting(config, "rope_scaling", setting(config, "rope_parameters", Json::object()));
  model.rotary_base = setting(rope, "rope_theta", setting(config, "rope_theta", model.rotary_base));
  if (setting(rope, "partial_rotary_factor", setting(config, "partial_rotary_factor", 1.0)) != 1) {
    fail("Ridge does not run a partial_rotary_factor");
  }
  const std::string kind = setting(rope, "rope_type", setting<std::string>(rope, "type", "default"));
  if (kind == "linear") {
    model.position_scale = rope.at("factor");
  } else if (kind == "llama3") {
    tensor_specs(model);  // which checks the sizes
    model.tensors[kRotaryFactorsTensor] =
        rotary_factors(model, {rope.at("factor"), rope.at("low_freq_factor"), rope.at("high_freq_factor"),
                               rope.at("original_max_position_embeddings")});
  } else if (kind != "default") {
    fail("Ridge does not run the rotary scaling '{}'", printable(kind));
  }
}

struct Config {
  LanguageModel model;
  bool ties_embeddings;
};

Config read_config(const Json& config) {
  const std::string type = config.at("model_type");
  LanguageModel model{.architecture = type == "mistral" ? "llama" : type};
  check_architecture(model.architecture);
  if (!setting(config, "quantization_config", Json()).is_null())
    fail("Ridge does not read a model with a quantization_config");
  if (const auto activation = setting<std::string>(config, "hidden_act", "silu"); activation != "silu") {
    fail("Ridge does not run a {} with the activation '{}'", type, printable(activation));
  }
  model.layers = size_setting(config, "num_hidden_layers");
  model.features = size_setting(config, "hidden_size");
  model.hidden_features = size_setting(config, "intermediate_size");
  model.heads = size_setting(config, "num_attention_heads");
  model.key_heads = size_setting(config, "num_key_value_heads", model.heads);
  constexpr Index kQwen3HeadFeatures = 128;
  model.rotated_features = model.head_features = size_setting(
      config, "head_dim", type == "qwen3" ? kQwen3HeadFeatures : model.features / std::max(model.heads, Index{1}));
  model.vocabulary = size_setting(config, "vocab_size");
  model.trained_context = size_setting(config, "max_position_embeddings", 2048);
  model.epsilon = setting(config, "rms_norm_eps", 1e-6F);
  if (type == "mistral" || setting(config, "use_sliding_window", false))
    model.window = size_setting(config, "sliding_window", 0);
  read_rotary_scaling(config, model);
  return {std::move(model), setting(config, "tie_word_embeddings", false)};
}

std::map<std::string, Constant> read_weights(const Path& config, const ModelOptions& options) {
  if (const std::optional<Path> whole = options.weights ? options.weights : find_beside(config, kWeightsFile)) {
    return read_safetensors(*whole);
  }
  const std::optional<Path> index = find_beside(config, "model.safetensors.index.json");
  if (!index) fail("'{}' has no {} beside it, and no index of several", config.string(), kWeightsFile);
  const std::set<std::string> shards = with_json(*index, read_text(*index), [](const Json& document) {
    std::set<std::string> names;
    for (const Json& name : document.at("weight_map")) names.insert(name.get<std::string>());
    return names;
  });
  std::map<std::string, Constant> tensors;
  for (const std::string& name : shards) {
    if (Path(name).filename() != name)
      fail("'{}' names '{}', which is not beside it", index->string(), printable(name));
    tensors.merge(read_safetensors(config.parent_path() / name));
  }
  return tensors;
}

// One that is not known keeps its own.
std::string gguf_name(std::string name) {
  constexpr auto kParts = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"model.layers.", "blk."},
      {"model.embed_tokens.", "token_embd."},
      {"model.norm.", "output_norm."},
      {"lm_head.", "output."},
      {"input_layernorm.", "attn_norm."},
      {"post_attention_layernorm.", "ffn_norm."},
      {"self_attn.q_proj.", "attn_q."},
      {"self_attn.k_proj.", "attn_k."},
      {"self_attn.v_proj.", "attn_v."},
      {"self_attn.o_proj.", "attn_output."},
      {"self_attn.q_norm.", "attn_q_norm."},
      {"self_attn.k_norm.", "attn_k_norm."},
      {"mlp.gate_proj.", "ffn_gate."},
      {"mlp.up_proj.", "ffn_up."},
      {"mlp.down_proj.", "ffn_down."},
  });
  for (const auto& [own, other] : kParts) {
    if (const std::size_t at = name.find(own); at != std::string::npos) name.replace(at, own.size(), other);
  }
  return name;
}

// Transformers pairs a feature from each half of a head, and GGUF's llama pairs neighbours.
Constant with_interleaved_pairs(const Constant& tensor, Index head_features) {
  const Index row_bytes = stored_size(tensor.stored_type(), tensor.size() / tensor.shape()[0]);
  return Constant::stored(tensor.shape(), tensor.stored_type(), [=](Index offset, std::span<std::byte> bytes) {
    while (!bytes.empty()) {
      const Index feature = offset / row_bytes % head_features;
      const Index source = feature % 2 * (head_features / 2) + feature / 2;
      const Index count = std::min(row_bytes - offset % row_bytes, std::ssize(bytes));
      tensor.read_stored(offset + (source - feature) * row_bytes, bytes.first(count));
      bytes = bytes.subspan(count);
      offset += count;
    }
  });
}

Model read_folder(const Path& file, const ModelOptions& options) {
  if (lower_case(file.extension().string()) == ".safetensors") {
    const std::optional<Path> beside = find_beside(file, kConfigFile);
    if (!beside) fail("'{}' holds only weights, and has no {} beside it", file.string(), kConfigFile);
    ModelOptions named = options;
    if (!find_beside(file, "model.safetensors.index.json")) named.weights = file;
    return read_folder(*beside, named);
  }
  Config config = with_json(file, read_text(file), read_config);
  LanguageModel& language = config.model;
  for (const auto& [name, tensor] : read_weights(file, options)) {
    if (!name.ends_with("rotary_emb.inv_freq")) language.tensors[gguf_name(name)] = tensor;
  }
  return within(file.string(), [&] {
    if (config.ties_embeddings) language.tensors.erase(kOutputTensor);
    check_tensors(language);
    if (!config.ties_embeddings && !language.tensors.contains(kOutputTensor))
      fail("it lacks the tensor 'lm_head.weight'");
    for (auto& [name, tensor] : language.tensors) {
      const bool is_rotated = name.find(".attn_q.") != std::string::npos || name.find(".attn_k.") != std::string::npos;
      if (is_rotated && language.interleaves_pairs()) tensor = with_interleaved_pairs(tensor, language.head_features);
    }
    language.precision = commonest_precision(language);
    language.other_metadata = [file, vocabulary = language.vocabulary] { return tokenizer_metadata(file, vocabulary); };
    Model model = with_decoder_graph(std::move(language), options);
    model.trained = true;
    model.structure_file = file;
    model.weights_file = options.weights.value_or("");
    return model;
  });
}

}  // namespace

Format format() {
  return {.name = "huggingface",
          .extensions = {".safetensors"},
          .recognises =
              [](std::string_view head) {
                return trim(without_byte_order_mark(head)).starts_with('{') &&
                       head.find("\"model_type\"") != std::string_view::npos &&
                       head.find("ForCausalLM\"") != std::string_view::npos;
              },
          .read = read_folder,
          .files_in_folder = {kConfigFile},
          .companions = [](const Path& /*file*/) { return std::vector<std::string>{kWeightsFile}; }};
}

}  // namespace ridge::huggingface
