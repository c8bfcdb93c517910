#include "bench/reports/fingerprint.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/io/hash.h"

namespace ridge {
namespace {

std::string hash_file(const Path& path) {
  constexpr Index kBlockBytes = Index{1} << 20;
  const InputFile file(path);
  std::string digest;
  std::string block;
  for (Index offset = 0; offset < file.size(); offset += kBlockBytes) {
    block.resize(std::min(kBlockBytes, file.size() - offset));
    file.read(offset, std::as_writable_bytes(std::span(block)));
    digest += hash_text(block);
  }
  return hash_text(digest);
}

}  // namespace

Fingerprint model_fingerprint(const std::string& label, const std::set<Path>& files) {
  return {std::string(kModelFingerprint) + label, [files] {
            // Sorted by content, since a target has the files under other paths.
            std::set<std::string> digests;
            for (const Path& file : files) digests.insert(hash_file(file));
            return files.empty() ? "zoo" : hash_text(fmt::format("{}", fmt::join(digests, "")));
          }};
}

Fingerprint input_fingerprint(const std::string& label, const std::vector<Path>& files, const std::string& settings) {
  return {std::string(kInputFingerprint) + label, [files, settings] {
            std::string digests = settings;
            for (const Path& file : files) digests += hash_file(file);
            return hash_text(digests);
          }};
}

Fingerprint records_fingerprint(const std::string& engine, const Path& file) {
  return {std::string(kRecordsFingerprint) + engine, [file] {
            std::error_code ignored;
            return std::filesystem::is_regular_file(file, ignored) ? hash_file(file) : "none";
          }};
}

Fingerprint shapes_fingerprint(const std::string& label, std::string_view problems) {
  return {std::string(kShapesFingerprint) + label, [digest = hash_text(problems)] { return digest; }};
}

}  // namespace ridge
