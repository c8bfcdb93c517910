#include "models/formats/gguf/reader.h"

#include <algorithm>

#include "models/formats/gguf/header.h"
#include "models/formats/gguf/writer.h"
#include "models/language/decoder_graph.h"
#include "models/language/weight_types.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::gguf {
namespace {

template <class Value>
Value required(const std::optional<Value>& value, const std::string& key) {
  if (!value) fail("it lacks the key '{}'", key);
  return *value;
}

Index vocabulary_of(const Header& header) {
  const auto table = std::ranges::find(header.tensors, kEmbeddingTensor, &Header::StoredTensor::name);
  if (table != header.tensors.end()) return table->shape[0];
  // The first part of a split file need not hold the embedding.
  if (header.entries.contains("split.count") && header.entries.contains("tokenizer.ggml.tokens")) {
    return std::max(static_cast<Index>(std::min(header.entries.at("tokenizer.ggml.tokens").number, 1e9)), Index{1});
  }
  fail("it lacks the tensor '{}'", kEmbeddingTensor);
}

void read_rotation(const Header& header, LanguageModel& model) {
  const std::string rope = model.architecture + ".rope.";
  model.rotary_base = static_cast<float>(header.number(rope + "freq_base").value_or(model.rotary_base));
  model.rotated_features = header.count(rope + "dimension_count").value_or(model.head_features);
  const std::string scaling = header.text(rope + "scaling.type").value_or("linear");
  if (scaling == "none") return;
  if (scaling != "linear") fail("Ridge does not run the rotary scaling '{}'", printable(scaling));
  if (header.number(rope + "scaling.attn_factor").value_or(1) != 1)
    fail("Ridge does not run the key '{}scaling.attn_factor'", rope);
  const double factor =
      header.number(rope + "scaling.factor").value_or(header.number(rope + "scale_linear").value_or(0));
  if (factor != 0) model.position_scale = static_cast<float>(factor);
}

LanguageModel read_hyperparameters(const Header& header) {
  LanguageModel model{.architecture = required(header.text("general.architecture"), "general.architecture")};
  check_architecture(model.architecture);
  if (header.count("split.count").value_or(1) > 1)
    fail("it is one part of a split file; llama-gguf-split --merge joins them");
  const auto key = [&](const char* name) { return model.architecture + "." + name; };
  const auto size = [&](const char* name) { return required(header.count(key(name)), key(name)); };
  if (header.count(key("expert_count")).value_or(0) > 0) fail("Ridge does not run a mixture of experts");
  for (const char* name : {"attention.scale", "pooling_type"}) {
    if (header.number(key(name)).value_or(0) > 0) fail("Ridge does not run the key '{}'", key(name));
  }
  if (header.number(key("attention.causal")).value_or(1) == 0) fail("Ridge does not run attention that is not causal");
  model.layers = size("block_count");
  model.features = size("embedding_length");
  model.hidden_features = size("feed_forward_length");
  model.heads = size("attention.head_count");
  model.key_heads = header.count(key("attention.head_count_kv")).value_or(model.heads);
  model.head_features =
      header.count(key("attention.key_length")).value_or(model.features / std::max(model.heads, Index{1}));
  model.vocabulary = vocabulary_of(header);
  model.trained_context = header.count(key("context_length")).value_or(0);
  model.window = header.count(key("attention.sliding_window")).value_or(0);
  const std::string epsilon = key("attention.layer_norm_rms_epsilon");
  model.epsilon = static_cast<float>(required(header.number(epsilon), epsilon));
  read_rotation(header, model);
  return model;
}

Constant read_tensor(const Header& header, const Header::StoredTensor& tensor) {
  const TensorType* type = find_tensor_type(tensor.type);
  const std::optional<DataType> own = type != nullptr ? type->own() : std::nullopt;
  if (!own) {
    fail("Ridge does not read the type {}, which the tensor '{}' has",
         type != nullptr ? upper_case(type->name) : fmt::format("number {}", tensor.type), printable(tensor.name));
  }
  check_shape(tensor.shape);
  return Constant::stored(tensor.shape, *own,
                          [file = header.file, start = tensor.offset](Index offset, std::span<std::byte> bytes) {
                            file->read(start + offset, bytes);
                          });
}

// The tensors cannot tell a mix of long blocks, since rows that do not fill those are stored in short ones.
Precision stated_precision(const Header& header, Precision commonest) {
  const std::string_view name = file_type_name(header.count("general.file_type").value_or(-1));
  if (!is_in_blocks(commonest) || !is_precision_name(name)) return commonest;
  const Precision stated = parse_precision(name);
  return name.find("_k") != std::string_view::npos ? stated : commonest;
}

std::vector<LanguageModel::Metadata> all_metadata(const Header& header) {
  std::vector<LanguageModel::Metadata> all;
  for (const auto& [key, entry] : header.entries) {
    std::string& bytes = all.emplace_back(LanguageModel::Metadata{key, std::string(entry.bytes.size(), '\0')}).bytes;
    header.file->read(entry.bytes.begin, std::as_writable_bytes(std::span(bytes)));
  }
  return all;
}

Model read_gguf(const Path& file, const ModelOptions& options) {
  if (options.weights) fail("--weights: a GGUF file holds its own");
  return within(file.string(), [&] {
    const auto header = std::make_shared<const Header>(file);
    LanguageModel language = read_hyperparameters(*header);
    for (const Header::StoredTensor& tensor : header->tensors)
      language.tensors[tensor.name] = read_tensor(*header, tensor);
    language.precision = stated_precision(*header, commonest_precision(language));
    language.other_metadata = [header] { return all_metadata(*header); };
    Model model = with_decoder_graph(std::move(language), options);
    model.trained = true;
    return model;
  });
}

}  // namespace

Format format() {
  return {.name = "gguf",
          .extensions = {".gguf"},
          .recognises = [](std::string_view head) { return head.starts_with(kMagic); },
          .read = read_gguf,
          .write_language = write_language};
}

Summary summarize(const Path& file) {
  const Header header(file);
  required(header.text("general.architecture"), "general.architecture");
  std::string_view name = file_type_name(header.count("general.file_type").value_or(-1));
  const Index vocabulary = vocabulary_of(header);
  if (name.empty() && !header.tensors.empty()) {
    const auto depth = [](const Header::StoredTensor& tensor) {
      return tensor.shape.size() > 1 ? tensor.shape.back() : 0;
    };
    const TensorType* type = find_tensor_type(std::ranges::max(header.tensors, {}, depth).type);
    if (type != nullptr) name = type->name;
  }
  return {vocabulary, name.empty() ? "unknown" : std::string(name)};
}

}  // namespace ridge::gguf
