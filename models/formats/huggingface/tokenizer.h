#pragma once

#include "models/language/language_model.h"
#include "support/io/path.h"

namespace ridge::huggingface {

// The tokenizer beside a config.json, as GGUF's keys. Empty unless it is the byte-level BPE of SmolLM, Qwen or Llama 3,
// since GGUF can only name a way to split text, and a wrong one would give wrong tokens.
std::vector<LanguageModel::Metadata> tokenizer_metadata(const Path& config, Index vocabulary);

}  // namespace ridge::huggingface
