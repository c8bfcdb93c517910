#pragma once

#include "models/formats/common/format.h"

// The table of formats, and how a file finds its row.
namespace ridge {

const std::vector<Format>& formats();

// What --help says of --format.
std::string format_help();

// The format that recognises the file by its first bytes, if any does.
const Format* recognise_format(const Path& file);

// The format named `chosen`, or else the one known by the start of the file, or else by its extension.
const Format& find_format(const Path& file, const std::string& chosen);

// Reads a file or a folder in any format.
Model read_model_file(const Path& path, const ModelOptions& options);

}  // namespace ridge
