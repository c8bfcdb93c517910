#include "models/formats/gguf/writer.h"

#include <algorithm>

#include "models/formats/common/synthetic_mark.h"
#include "models/formats/gguf/types.h"
#include "models/language/decoder_graph.h"

namespace ridge::gguf {
namespace {

using Metadata = LanguageModel::Metadata;

constexpr std::string_view kUnmarked = "copied-from-their-model";
static_assert(kUnmarked.size() == kSyntheticMark.size());

template <class Number>
std::string encoded(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

std::string encoded_text(std::string_view text) { return encoded<std::uint64_t>(text.size()) += text; }

Metadata real_entry(const std::string& key, float number) { return {key, encoded(ValueType::f32) + encoded(number)}; }

std::vector<Metadata> own_entries(const LanguageModel& model) {
  const auto key = [&](const char* name) { return model.architecture + "." + name; };
  constexpr Index kQuantizationVersion = 2;
  std::vector<Metadata> entries = {text_entry("general.architecture", model.architecture),
                                   text_entry("ridge.weights", kUnmarked),
                                   count_entry("general.alignment", kUsualAlignment),
                                   count_entry("general.file_type", file_type_number(model.precision)),
                                   count_entry("general.quantization_version", kQuantizationVersion),
                                   count_entry(key("block_count"), model.layers),
                                   count_entry(key("context_length"), model.trained_context),
                                   count_entry(key("embedding_length"), model.features),
                                   count_entry(key("feed_forward_length"), model.hidden_features),
                                   count_entry(key("vocab_size"), model.vocabulary),
                                   count_entry(key("attention.head_count"), model.heads),
                                   count_entry(key("attention.head_count_kv"), model.key_heads),
                                   count_entry(key("attention.key_length"), model.head_features),
                                   count_entry(key("attention.value_length"), model.head_features),
                                   real_entry(key("attention.layer_norm_rms_epsilon"), model.epsilon),
                                   count_entry(key("rope.dimension_count"), model.rotated_features),
                                   real_entry(key("rope.freq_base"), model.rotary_base)};
  if (model.window > 0) entries.push_back(count_entry(key("attention.sliding_window"), model.window));
  if (model.position_scale != 1) {
    entries.push_back(text_entry(key("rope.scaling.type"), "linear"));
    entries.push_back(real_entry(key("rope.scaling.factor"), model.position_scale));
  }
  return entries;
}

std::vector<Metadata> all_entries(const LanguageModel& model) {
  std::vector<Metadata> entries = own_entries(model);
  std::vector<Metadata> others = model.other_metadata ? model.other_metadata() : std::vector<Metadata>();
  others.push_back(text_entry("tokenizer.ggml.model", "none"));
  std::set<std::string> keys;
  for (const Metadata& entry : entries) keys.insert(entry.key);
  for (Metadata& entry : others) {
    // Those of an importance matrix tell how the weights that were read had been quantised.
    if (!entry.key.starts_with("quantize.") && keys.insert(entry.key).second) entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace

Metadata text_entry(const std::string& key, std::string_view text) {
  return {key, encoded(ValueType::string) + encoded_text(text)};
}

Metadata count_entry(const std::string& key, Index count) {
  return {key, encoded(ValueType::u32) + encoded(static_cast<std::uint32_t>(count))};
}

Metadata flag_entry(const std::string& key, bool flag) { return {key, encoded(ValueType::boolean) + encoded(flag)}; }

Metadata texts_entry(const std::string& key, const std::vector<std::string>& texts) {
  Metadata entry{key, encoded(ValueType::array) + encoded(ValueType::string) + encoded<std::uint64_t>(texts.size())};
  for (const std::string& text : texts) entry.bytes += encoded_text(text);
  return entry;
}

Metadata integers_entry(const std::string& key, const std::vector<std::int32_t>& integers) {
  Metadata entry{key, encoded(ValueType::array) + encoded(ValueType::i32) + encoded<std::uint64_t>(integers.size())};
  for (const std::int32_t integer : integers) entry.bytes += encoded(integer);
  return entry;
}

Written write_language(const LanguageModel& model, const Path& name) {
  const std::vector<Metadata> entries = all_entries(model);
  std::string bytes = std::string(kMagic) + encoded(kVersion) + encoded<std::uint64_t>(model.tensors.size()) +
                      encoded<std::uint64_t>(entries.size());
  for (const Metadata& entry : entries) bytes += encoded_text(entry.key) + entry.bytes;
  const std::size_t mark_offset = bytes.find(kUnmarked);

  std::vector<std::pair<Constant, Range>> placed;
  Index data_bytes = 0;
  for (const TensorSpec& spec : tensor_specs(model)) {
    const auto found = model.tensors.find(spec.name);
    if (found == model.tensors.end()) continue;
    // llama.cpp takes vectors only in f32.
    const DataType type = spec.shape.size() == 1 ? DataType::f32 : found->second.stored_type();
    bytes += encoded_text(spec.name) + encoded<std::uint32_t>(spec.shape.size());
    std::for_each(spec.shape.rbegin(), spec.shape.rend(), [&](Index size) { bytes += encoded(size); });
    bytes += encoded(tensor_type_number(type)) + encoded(data_bytes);
    placed.emplace_back(found->second.stored_as(type),
                        Range{data_bytes, data_bytes + stored_size(type, found->second.size())});
    data_bytes = round_up(placed.back().second.end, kUsualAlignment);
  }
  const Index start = round_up(std::ssize(bytes), kUsualAlignment);
  bytes.resize(start + data_bytes);
  for (const auto& [tensor, place] : placed) {
    tensor.read_stored(0, std::as_writable_bytes(std::span(bytes).subspan(start + place.begin, place.size())));
  }
  Written written{.inputs = {{kTokensInput}}, .outputs = {{kLogitsOutput}}};
  written.files.push_back({name, std::move(bytes), std::string(kSyntheticMark), mark_offset});
  return written;
}

}  // namespace ridge::gguf
