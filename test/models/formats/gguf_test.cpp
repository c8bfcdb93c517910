#include <cstring>

#include "models/formats/gguf/header.h"
#include "models/formats/outline.h"
#include "models/formats/registry.h"
#include "models/loading.h"
#include "support/error.h"
#include "support/text.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/language_models.h"

namespace ridge {
namespace {

class Gguf : public testing::Test {
 protected:
  Model read(const std::string& bytes) const { return load_model(folder_.write("model.gguf", bytes)); }
  std::string refusal(const std::string& bytes) const {
    return input_error([&] { read(bytes); });
  }

  // With a number written `skipped` bytes after a name.
  template <class Number>
  std::string patched(std::string_view name, Index skipped, Number number) const {
    std::string bytes = bytes_;
    std::memcpy(&bytes[bytes.find(name) + name.size() + skipped], &number, sizeof(number));
    return bytes;
  }
  std::string renamed(std::string_view name, std::string_view other) const {
    return std::string(bytes_).replace(bytes_.find(name), name.size(), other);
  }
  static std::string with_entry(const LanguageModel::Metadata& entry) {
    LanguageModel model = tiny_language_model(Precision::q4_0);
    model.other_metadata = [entry] { return std::vector{entry}; };
    return gguf_bytes(model);
  }

  TemporaryFolder folder_;
  const std::string bytes_ = gguf_bytes(tiny_language_model(Precision::q4_0));
};

TEST_F(Gguf, EveryPrecisionReadsBackAndIsWrittenAgainAlike) {
  std::vector<Precision> precisions = block_precisions();
  precisions.insert(precisions.end(), {Precision::f32, Precision::f16, Precision::bf16});
  for (const Precision precision : precisions) {
    const LanguageModel source = tiny_language_model(precision, "qwen3");
    const Model model = read(gguf_bytes(source));
    if (precision != Precision::q4_k && precision != Precision::q5_k) {
      EXPECT_EQ(model.precision, precision);
    }
    for (const auto& [name, tensor] : source.tensors)
      ASSERT_EQ(model.language->tensors.at(name).values(), tensor.values()) << name;
    EXPECT_TRUE(gguf_bytes(*model.language) == gguf_bytes(source)) << precision_name(precision);
  }
}

TEST_F(Gguf, AMixGivesMoreBitsToSomeMatricesAndShortBlocksToShortRows) {
  const LanguageModel model = tiny_language_model(Precision::q4_k_m);
  const auto type = [&](const char* name) { return type_name(model.tensors.at(name).stored_type()); };
  EXPECT_EQ(type("blk.0.ffn_down.weight"), "q4_k");
  EXPECT_EQ(type("blk.2.ffn_down.weight"), "q6_k");
  EXPECT_EQ(type("blk.0.attn_q.weight"), "q5_0");
  EXPECT_EQ(type("blk.2.attn_v.weight"), "q8_0");
  EXPECT_EQ(type("token_embd.weight"), "q8_0");
  EXPECT_EQ(type("output_norm.weight"), "f32");
}

TEST_F(Gguf, KeepsTheKeysThatItDoesNotUse) {
  const Model model = read(with_entry(gguf::texts_entry("tokenizer.ggml.tokens", {"a", "", "ridge"})));
  const gguf::Header header(folder_.write("again.gguf", gguf_bytes(with_weights_in(*model.language, Precision::q8_0))));
  EXPECT_EQ(header.entries.at("tokenizer.ggml.tokens").number, 3);
  EXPECT_EQ(header.count("general.file_type"), 7);
}

TEST_F(Gguf, AFileThatIsCutAnywhereIsRefused) {
  for (std::size_t size = 4; size < bytes_.size(); size += size < 3000 ? 7 : 4999) {
    ASSERT_THAT(refusal(bytes_.substr(0, size)), HasSubstr("cut short")) << size;
    ASSERT_THROW(read_outline(folder_.path("model.gguf"), find_named(formats(), "format", "gguf")), InputError);
  }
  EXPECT_THAT(refusal(bytes_.substr(0, bytes_.size() - 1)), HasSubstr("cut short"));
}

TEST_F(Gguf, AHeaderThatLiesIsRefusedWithTheCause) {
  constexpr std::uint64_t kHuge = std::uint64_t{1} << 62;
  const char* const tensor = "blk.1.attn_q.weight";  // then come its rank, two sizes, its type and its offset
  EXPECT_THAT(refusal(patched("GGUF", 0, 7U)), HasSubstr("version 7"));
  EXPECT_THAT(refusal(patched("GGUF", 0, 3U << 24)), HasSubstr("big-endian"));
  EXPECT_THAT(refusal(patched("GGUF", 4, kHuge)), HasSubstr("tensors and"));
  EXPECT_THAT(refusal(patched("GGUF", 20, kHuge)), HasSubstr("a name has"));
  EXPECT_THAT(refusal(patched("general.architecture", 4, kHuge)), HasSubstr("past the end"));
  EXPECT_THAT(refusal(patched("general.architecture", 0, 99U)), HasSubstr("no type of value"));
  EXPECT_THAT(refusal(patched("general.alignment", 4, 0U)), HasSubstr("alignment"));
  EXPECT_THAT(refusal(patched("block_count", 4, 1U << 30)), HasSubstr("1073741824 layers"));
  EXPECT_THAT(refusal(patched("block_count", 4, 4U)), HasSubstr("lacks the tensor 'blk.3."));
  EXPECT_THAT(refusal(patched("block_count", 4, 2U)), HasSubstr("with the tensor 'blk.2."));
  EXPECT_THAT(refusal(patched("head_count_kv", 4, 0U)), HasSubstr("0 heads of keys"));
  EXPECT_THAT(refusal(patched("embedding_length", 4, 64U)), HasSubstr("sizes make it 300x64"));
  EXPECT_THAT(refusal(patched("freq_base", 4, -1.0F)), HasSubstr("a base or a scale of -1"));
  EXPECT_THAT(refusal(patched(tensor, 0, 9U)), HasSubstr("9 axes"));
  EXPECT_THAT(refusal(patched(tensor, 4, std::uint64_t{95})), HasSubstr("do not fill the blocks"));
  EXPECT_THAT(refusal(patched(tensor, 12, kHuge)), HasSubstr("cut short"));
  EXPECT_THAT(refusal(patched(tensor, 24, std::uint64_t{32})), HasSubstr("inside another tensor"));
  EXPECT_THAT(refusal(renamed("blk.1.attn_q.", "blk.0.attn_q.")), HasSubstr("twice"));
}

TEST_F(Gguf, WhatRidgeDoesNotRunIsRefusedByName) {
  EXPECT_THAT(refusal(renamed("llama", "gemma")), HasSubstr("not 'gemma'"));
  EXPECT_THAT(refusal(patched("blk.1.attn_q.weight", 20, 20U)), HasSubstr("the type IQ4_NL"));
  EXPECT_THAT(refusal(patched("blk.1.attn_q.weight", 20, 999U)), HasSubstr("the type number 999"));
  EXPECT_THAT(refusal(with_entry(gguf::count_entry("llama.expert_count", 8))), HasSubstr("mixture of experts"));
  EXPECT_THAT(refusal(with_entry(gguf::text_entry("llama.rope.scaling.type", "yarn"))), HasSubstr("'yarn'"));
  EXPECT_THAT(refusal(with_entry(gguf::count_entry("llama.attention.sliding_window", 16))),
              HasSubstr("sliding window of 16"));
  EXPECT_THAT(refusal(with_entry(gguf::count_entry("split.count", 2))), HasSubstr("split"));
}

TEST_F(Gguf, AnyChangedByteOfTheHeaderGivesAModelOrAnInputError) {
  const Index header_bytes = gguf::Header(folder_.write("whole.gguf", bytes_)).tensors[0].offset;
  Index refused = 0;
  for (Index at = 0; at < header_bytes; at += 5) {
    std::string bytes = bytes_;
    bytes[at] = static_cast<char>(bytes[at] ^ (1 << at % 8));
    try {
      read(bytes);
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, header_bytes / 10);
}

}  // namespace
}  // namespace ridge
