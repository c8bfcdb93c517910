#include "models/formats/huggingface/tokenizer.h"

#include "models/formats/common/format.h"
#include "models/formats/gguf/writer.h"
#include "models/formats/huggingface/json_file.h"

namespace ridge::huggingface {
namespace {

using Entries = std::vector<LanguageModel::Metadata>;

enum TokenKind : std::int32_t { kNormal = 1, kControl = 3, kUserDefined = 4, kUnused = 5 };

// llama.cpp's name for how text is split into words; empty for another way.
std::string splitter_name(const Json& splitter) {
  const Json steps = splitter.is_object() ? splitter.value("pretokenizers", Json::array()) : Json::array();
  if (steps.size() != 2 || steps[1].value("type", "") != "ByteLevel" || steps[1].value("add_prefix_space", true))
    return "";
  const bool splits_again = steps[1].value("use_regex", true);
  if (steps[0].value("individual_digits", false)) return splits_again ? "smollm" : "";
  const auto pattern = [](std::string_view digits) {
    return fmt::format(
        R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|)"
        R"(\s*[\r\n]+|\s+(?!\S)|\s+)",
        digits);
  };
  const std::string own = splits_again ? "" : steps[0].value("/pattern/Regex"_json_pointer, "");
  return own == pattern("") ? "qwen2" : (own == pattern("{1,3}") ? "llama-bpe" : "");
}

Entries vocabulary_entries(const Json& tokenizer, Index vocabulary) {
  const std::string splitter = splitter_name(tokenizer.value("pre_tokenizer", Json()));
  const Json& model = tokenizer.at("model");
  if (splitter.empty() || model.value("type", "") != "BPE") return {};
  std::vector<std::string> tokens;
  for (Index i = 0; i < vocabulary; ++i) tokens.push_back(fmt::format("[PAD{}]", i));
  std::vector<std::int32_t> kinds(vocabulary, kUnused);
  const auto define = [&](Index number, const std::string& text, TokenKind kind) {
    if (number < 0 || number >= vocabulary) fail("it has token {}, and the model only {}", number, vocabulary);
    tokens[number] = text;
    kinds[number] = kind;
  };
  for (const auto& item : model.at("vocab").items()) define(item.value(), item.key(), kNormal);
  for (const Json& added : tokenizer.value("added_tokens", Json::array())) {
    define(added.at("id"), added.at("content"), added.value("special", false) ? kControl : kUserDefined);
  }
  std::vector<std::string> merges;
  for (const Json& merge : model.at("merges")) {
    merges.push_back(merge.is_string() ? merge.get<std::string>()
                                       : merge.at(0).get<std::string>() + " " + merge.at(1).get<std::string>());
  }
  return {gguf::text_entry("tokenizer.ggml.model", "gpt2"),
          gguf::text_entry("tokenizer.ggml.pre", splitter),
          gguf::texts_entry("tokenizer.ggml.tokens", tokens),
          gguf::integers_entry("tokenizer.ggml.token_type", kinds),
          gguf::texts_entry("tokenizer.ggml.merges", merges),
          gguf::flag_entry("tokenizer.ggml.add_bos_token", splitter == "llama-bpe")};
}

void add_special_tokens(const Json& config, Entries& entries) {
  for (const std::string key : {"bos_token_id", "eos_token_id"}) {
    const Json given = config.value(key, Json());
    const Json& number = given.is_array() && !given.empty() ? given.back() : given;
    if (number.is_number_unsigned()) entries.push_back(gguf::count_entry("tokenizer.ggml." + key, number));
  }
}

std::string chat_template(const Path& config) {
  if (const std::optional<Path> own = find_beside(config, "chat_template.jinja")) return read_text(*own);
  const std::optional<Path> settings = find_beside(config, "tokenizer_config.json");
  if (!settings) return "";
  return with_json(*settings, read_text(*settings), [](const Json& document) {
    const Json text = document.value("chat_template", Json());
    return text.is_string() ? text.get<std::string>() : "";
  });
}

}  // namespace

Entries tokenizer_metadata(const Path& config, Index vocabulary) {
  const std::optional<Path> file = find_beside(config, "tokenizer.json");
  if (!file) return {};
  Entries entries = with_json(*file, read_text(*file),
                              [&](const Json& tokenizer) { return vocabulary_entries(tokenizer, vocabulary); });
  if (entries.empty()) return entries;
  with_json(config, read_text(config), [&](const Json& document) { add_special_tokens(document, entries); });
  if (const std::string text = chat_template(config); !text.empty())
    entries.push_back(gguf::text_entry("tokenizer.chat_template", text));
  return entries;
}

}  // namespace ridge::huggingface
