#pragma once

#include <string>

#include "models/formats/gguf/writer.h"
#include "models/language/weight_types.h"
#include "models/zoo/language.h"

namespace ridge {

// A small one with seeded weights. Only its feed-forward block's last matrix fills long blocks.
inline LanguageModel tiny_language_model(Precision precision = Precision::f32,
                                         const std::string& architecture = "llama") {
  return with_weights_in(networks::with_seeded_weights({.architecture = architecture,
                                                        .layers = 3,
                                                        .features = 96,
                                                        .hidden_features = 256,
                                                        .heads = 4,
                                                        .key_heads = 2,
                                                        .head_features = 32,
                                                        .vocabulary = 300,
                                                        .trained_context = 256,
                                                        .epsilon = 1e-5F}),
                         precision);
}

inline std::string gguf_bytes(const LanguageModel& model) { return gguf::write_language(model, "").files[0].bytes; }

}  // namespace ridge
