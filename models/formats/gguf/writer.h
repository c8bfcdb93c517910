#pragma once

#include <string>
#include <vector>

#include "models/formats/common/format.h"
#include "models/language/language_model.h"

namespace ridge::gguf {

// Without a tokenizer among its metadata, the file says that it has none, and llama.cpp takes the numbers of tokens.
Written write_language(const LanguageModel& model, const Path& name);

// Keys and their values, as a file stores them.
LanguageModel::Metadata text_entry(const std::string& key, std::string_view text);
LanguageModel::Metadata count_entry(const std::string& key, Index count);
LanguageModel::Metadata flag_entry(const std::string& key, bool flag);
LanguageModel::Metadata texts_entry(const std::string& key, const std::vector<std::string>& texts);
LanguageModel::Metadata integers_entry(const std::string& key, const std::vector<std::int32_t>& integers);

}  // namespace ridge::gguf
