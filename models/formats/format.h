#pragma once

#include <optional>
#include <string_view>

#include "models/model.h"

namespace ridge {

// Reads a model in any format, known by the start of the file or else by its extension.
Model read_model_file(const Path& path, const ModelOptions& options);

// The weights that the user named, or the file beside `structure` with this extension, in any letter case.
std::optional<Path> find_weights(const Path& structure, std::string_view extension, const ModelOptions& options);

}  // namespace ridge
