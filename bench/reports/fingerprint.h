#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "support/io/files.h"

namespace ridge {

// Prefixes of the fingerprints' keys in a report's context. The name of the thing follows.
inline constexpr std::string_view kModelFingerprint = "model_fingerprint:";
inline constexpr std::string_view kInputFingerprint = "input_fingerprint:";
inline constexpr std::string_view kRecordsFingerprint = "records_fingerprint:";
inline constexpr std::string_view kShapesFingerprint = "shapes_fingerprint:";

// A digest of something that a row depends on and that its name does not pin down. It keeps --resume and 'ridge merge'
// from putting the rows of two different things under one name.
struct Fingerprint {
  std::string key;
  std::function<std::string()> digest;  // it may read weights, so it is called only for rows that run
};

// Of the files' contents, wherever they lie. A zoo model has no file.
Fingerprint model_fingerprint(const std::string& label, const std::set<Path>& files);
// Of the files of --input in their order, and of the `settings` that make them values.
Fingerprint input_fingerprint(const std::string& label, const std::vector<Path>& files, const std::string& settings);
// There may be no such file.
Fingerprint records_fingerprint(const std::string& engine, const Path& file);
Fingerprint shapes_fingerprint(const std::string& label, std::string_view problems);

}  // namespace ridge
