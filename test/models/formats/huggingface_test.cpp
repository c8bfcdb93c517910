#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "graphs/execution/executor.h"
#include "kernels/providers/registry.h"
#include "models/formats/gguf/header.h"
#include "models/loading.h"
#include "support/text.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/language_models.h"

namespace ridge {
namespace {

// A model as Transformers saves one, with weights that follow from their names.
class HuggingFace : public testing::Test {
 protected:
  using Json = nlohmann::json;

  static Json config_of(const std::string& type) {
    Json config = {{"model_type", type},       {"vocab_size", 50},       {"hidden_size", 32},
                   {"intermediate_size", 48},  {"num_hidden_layers", 2}, {"num_attention_heads", 4},
                   {"num_key_value_heads", 2}, {"rms_norm_eps", 1e-5},   {"rope_theta", 100},
                   {"rope_scaling", nullptr}};
    if (type == "qwen3") config.update({{"head_dim", 12}, {"tie_word_embeddings", true}});
    if (type == "llama") {
      config["rope_scaling"] = {{"rope_type", "llama3"},
                                {"factor", 8},
                                {"low_freq_factor", 1},
                                {"high_freq_factor", 4},
                                {"original_max_position_embeddings", 32}};
    }
    return config;
  }

  static std::map<std::string, Shape> shapes_of(const std::string& type) {
    const Index head = type == "qwen3" ? 12 : 8;
    std::map<std::string, Shape> shapes = {{"model.embed_tokens.weight", {50, 32}}, {"model.norm.weight", {32}}};
    if (type != "qwen3") shapes["lm_head.weight"] = {50, 32};
    for (const std::string layer : {"model.layers.0.", "model.layers.1."}) {
      for (const char* norm : {"input_layernorm", "post_attention_layernorm"}) shapes[layer + norm + ".weight"] = {32};
      for (const auto& [name, heads] : {std::pair("self_attn.q", 4), {"self_attn.k", 2}, {"self_attn.v", 2}}) {
        shapes[layer + name + "_proj.weight"] = {heads * head, 32};
        if (type == "qwen2") shapes[layer + name + "_proj.bias"] = {heads * head};
      }
      if (type == "qwen3")
        shapes[layer + "self_attn.q_norm.weight"] = shapes[layer + "self_attn.k_norm.weight"] = {head};
      shapes[layer + "self_attn.o_proj.weight"] = {32, 4 * head};
      shapes[layer + "mlp.gate_proj.weight"] = shapes[layer + "mlp.up_proj.weight"] = {48, 32};
      shapes[layer + "mlp.down_proj.weight"] = {32, 48};
    }
    return shapes;
  }

  static std::string safetensors(const std::map<std::string, Shape>& shapes, DataType type = DataType::f32) {
    Json header = {{"__metadata__", {{"format", "pt"}}}};
    std::string data;
    for (const auto& [name, shape] : shapes) {
      const Index salt = std::accumulate(name.begin(), name.end(), 0);
      std::vector<float> values;
      for (Index i = 0; i < element_count(shape); ++i) {
        values.push_back(static_cast<float>((i * i * 7 + i * salt + salt) % 211 - 105) / 300 +
                         (name.find("norm") != std::string::npos ? 1.0F : 0.0F));
      }
      const std::size_t first = data.size();
      data.resize(first + stored_size(type, std::ssize(values)));
      traits_of(type).from_floats(values, &data[first]);
      header[name] = {{"dtype", upper_case(type_name(type))}, {"shape", shape}, {"data_offsets", {first, data.size()}}};
    }
    const std::string text = header.dump();
    const std::uint64_t length = text.size();
    return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + text + data;
  }

  std::string save(const Json& config, const std::string& weights) const {
    folder_.write("config.json", config.dump(2));
    folder_.write("model.safetensors", weights);
    return folder_.path();
  }

  static std::vector<float> first_logits(const std::string& source, const std::string& provider = "simd") {
    Shape tokens;
    for (Index i = 0; i < 20; ++i) tokens.push_back((7 * i + 3) % 50);
    const Graph graph = load_model(source, {.sizes = {.in_order = {{20}}}}).graph;
    const Tensor logits =
        evaluate(graph, find_provider(provider), 2, {Tensor::of_integers({20}, DataType::i64, tokens)})[0];
    return {logits.values.begin(), logits.values.begin() + 6};
  }

  std::string refusal(const Json& changes, const std::string& weights = safetensors(shapes_of("qwen2"))) const {
    Json config = config_of("qwen2");
    config.update(changes);
    return input_error([&] { load_model(save(config, weights)); });
  }

  TemporaryFolder folder_;
};

// The figures are those of Transformers 5, for the same weights and tokens.
TEST_F(HuggingFace, GivesTheLogitsOfTransformersAlsoThroughGguf) {
  const std::map<std::string, std::vector<float>> expected = {
      {"llama", {-0.07007F, -1.08809F, 1.67108F, -1.17317F, 1.77476F, -2.02975F}},
      {"qwen2", {-0.50449F, -0.00256F, 0.87017F, -0.11091F, -1.20659F, -1.17098F}},
      {"qwen3", {-1.25103F, 1.41645F, -2.74339F, 0.17976F, -0.05623F, -0.54892F}}};
  for (const auto& [type, logits] : expected) {
    const std::string folder = save(config_of(type), safetensors(shapes_of(type)));
    const std::string file = folder_.write("model.gguf", gguf_bytes(*load_model(folder).language));
    for (const std::string& source : {folder, file, folder_.path("model.safetensors")}) {
      for (const char* provider : {"reference", "simd"}) {
        EXPECT_THAT(first_logits(source, provider), testing::Pointwise(testing::FloatNear(5e-5F), logits))
            << type << " on " << provider;
      }
    }
  }
}

TEST_F(HuggingFace, ReadsShardsAndAConfigAsWindowsSavesIt) {
  const std::vector<float> expected = first_logits(save(config_of("qwen2"), safetensors(shapes_of("qwen2"))));
  std::filesystem::remove(folder_.path("model.safetensors"));
  std::array<std::map<std::string, Shape>, 2> shards;
  Json index;
  for (std::size_t i = 0; const auto& [name, shape] : shapes_of("qwen2")) {
    shards.at(++i % 2)[name] = shape;
    index["weight_map"][name] = fmt::format("part{}.safetensors", i % 2);
  }
  for (const int i : {0, 1}) folder_.write(fmt::format("part{}.safetensors", i), safetensors(shards.at(i)));
  folder_.write("model.safetensors.index.json", index.dump());
  folder_.write("config.json", "\xEF\xBB\xBF\r\n" + config_of("qwen2").dump() + "\r\n");
  EXPECT_EQ(first_logits(folder_.path()), expected);
  folder_.write("model.safetensors.index.json", R"({"weight_map": {"x": "../part0.safetensors"}})");
  EXPECT_THAT(input_error([&] { load_model(folder_.path()); }), HasSubstr("not beside it"));
}

TEST_F(HuggingFace, KeepsTheTypeOfItsWeights) {
  EXPECT_EQ(load_model(save(config_of("llama"), safetensors(shapes_of("llama"), DataType::bf16))).precision,
            Precision::bf16);
}

TEST_F(HuggingFace, RefusesWithTheCause) {
  const std::string weights = safetensors(shapes_of("qwen2"));
  EXPECT_THAT(refusal({{"model_type", "gpt2"}}), HasSubstr("not 'gpt2'"));
  EXPECT_THAT(refusal({{"hidden_act", "gelu"}}), HasSubstr("'gelu'"));
  EXPECT_THAT(refusal({{"hidden_size", "wide"}}), HasSubstr("a whole number for 'hidden_size'"));
  EXPECT_THAT(refusal({{"rope_scaling", {{"type", "yarn"}}}}), HasSubstr("'yarn'"));
  EXPECT_THAT(refusal({{"quantization_config", {{"bits", 4}}}}), HasSubstr("quantization_config"));
  EXPECT_THAT(refusal({{"num_key_value_heads", 4}}), HasSubstr("sizes make it 32x32"));
  EXPECT_THAT(refusal(Json::object(), weights.substr(0, weights.size() - 1)), HasSubstr("cut short"));
  EXPECT_THAT(refusal(Json::object(), weights.substr(0, 100)), HasSubstr("cut short"));
  EXPECT_THAT(refusal(Json::object(), safetensors(shapes_of("qwen2"), DataType::i8)), HasSubstr("its type, I8"));
}

TEST_F(HuggingFace, CarriesOnlyATokenizerThatGgufCanName) {
  Json config = config_of("qwen2");
  config["eos_token_id"] = 2;
  Json tokenizer = Json::parse(R"({"model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 3}, "merges": [["a", "b"]]},
    "added_tokens": [{"id": 2, "content": "<end>", "special": true}],
    "pre_tokenizer": {"pretokenizers": [{"individual_digits": true}, {"type": "ByteLevel", "add_prefix_space": false}]}})");
  const auto converted = [&] {
    folder_.write("tokenizer.json", tokenizer.dump());
    return gguf::Header(
        folder_.write("model.gguf", gguf_bytes(*load_model(save(config, safetensors(shapes_of("qwen2")))).language)));
  };
  const gguf::Header header = converted();
  EXPECT_EQ(header.text("tokenizer.ggml.pre"), "smollm");
  EXPECT_EQ(header.entries.at("tokenizer.ggml.tokens").number, 50);
  EXPECT_EQ(header.count("tokenizer.ggml.eos_token_id"), 2);
  tokenizer["pre_tokenizer"] = nullptr;
  EXPECT_EQ(converted().text("tokenizer.ggml.model"), "none");
}

}  // namespace
}  // namespace ridge
