#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "kernels/types/constant.h"
#include "kernels/types/precision.h"

namespace ridge {

// A decoder of the Llama family, before it has a length. Its tensors have GGUF's names and order of rows, whatever it
// was read from.
struct LanguageModel {
  // A key of a GGUF file, with its type and its value as the file stores them.
  struct Metadata {
    std::string key;
    std::string bytes;
  };

  std::string architecture;  // llama, qwen2 or qwen3
  Index layers = 0;
  Index features = 0;         // of a token, between the layers
  Index hidden_features = 0;  // within a feed-forward block
  Index heads = 0;
  Index key_heads = 0;
  Index head_features = 0;
  Index vocabulary = 0;
  Index trained_context = 0;
  float epsilon = 0;
  float rotary_base = 10000;
  Index rotated_features = head_features;
  float position_scale = 1;  // positions are divided by it
  Index window = 0;          // if not 0, a token sees only so many, which Ridge runs only within that length

  std::map<std::string, Constant> tensors;
  Precision precision = Precision::f32;  // what its matrices are stored in
  // What a GGUF file of it should also hold, such as the tokenizer. May be empty.
  std::function<std::vector<Metadata>()> other_metadata;

  bool interleaves_pairs() const { return architecture == "llama"; }
  bool normalizes_heads() const { return architecture == "qwen3"; }
  // In f32 nothing is rounded.
  DataType cache_type() const { return precision == Precision::f32 ? DataType::f32 : DataType::f16; }
};

inline constexpr const char* kEmbeddingTensor = "token_embd.weight";
inline constexpr const char* kOutputTensor = "output.weight";             // without it, the embedding serves
inline constexpr const char* kRotaryFactorsTensor = "rope_freqs.weight";  // each frequency is divided by one

// "blk.LAYER.PART"
std::string layer_tensor(Index layer, std::string_view part);

struct TensorSpec {
  std::string name;
  Shape shape;
  bool is_optional = false;
};

// Every tensor that such a model may have. Throws InputError if its sizes make no sense.
std::vector<TensorSpec> tensor_specs(const LanguageModel& model);

// Throws InputError for a tensor that is missing, has another shape, or is of no use to Ridge.
void check_tensors(const LanguageModel& model);

// Throws InputError, with its name, for one that Ridge does not run.
void check_architecture(std::string_view architecture);

// Llama 3's scaling, which slows the frequencies whose waves are long beside the original context.
struct WaveScaling {
  double factor;
  double low_frequency_factor;
  double high_frequency_factor;
  double original_context;
};
Constant rotary_factors(const LanguageModel& model, const WaveScaling& scaling);

// In radians a position, for each pair of rotated features.
std::vector<double> rotary_frequencies(const LanguageModel& model);

}  // namespace ridge
