#pragma once

#include <nlohmann/json.hpp>

#include "support/io/files.h"
#include "support/io/json_input.h"

namespace ridge::huggingface {

using Json = nlohmann::json;

// Calls use(document). Any error, in the text or in what `use` looks for, becomes an InputError about `file`.
template <class Use>
auto with_json(const Path& file, std::string_view text, const Use& use) {
  return within(file.string(), [&] {
    try {
      const Json document = parse_shallow_json<Json>(text);
      return use(document);
    } catch (const Json::exception& error) {
      const std::string_view reason = error.what();
      fail("{}", reason.substr(reason.find("] ") + 2));
    }
  });
}

}  // namespace ridge::huggingface
