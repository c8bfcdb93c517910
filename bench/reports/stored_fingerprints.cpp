#include "bench/reports/stored_fingerprints.h"

#include "bench/reports/fingerprint.h"
#include "support/text.h"

namespace ridge {

std::map<std::string, std::string> fingerprints_in(const Document& document) {
  std::map<std::string, std::string> found;
  for (const auto& item : document.context.items()) {
    if (!fingerprint_subject(item.key()).empty()) found[item.key()] = item.value().is_string() ? item.value() : "";
  }
  return found;
}

void drop_unused_fingerprints(Document& document) {
  std::set<std::string> used;
  for (const std::string& row : document.timed_rows()) {
    const std::vector<std::string_view> parts = split(row, '/');
    if (parts.size() < 2) continue;
    used.insert({fmt::format("{}{}", kModelFingerprint, parts[0]), fmt::format("{}{}", kRecordsFingerprint, parts[1])});
    for (const std::string_view part : parts) {
      constexpr std::string_view kInputSegment = "input:";
      if (part.starts_with(kInputSegment))
        used.insert(fmt::format("{}{}", kInputFingerprint, part.substr(kInputSegment.size())));
    }
  }
  for (const auto& [key, digest] : fingerprints_in(document)) {
    const bool is_used = key.starts_with(kShapesFingerprint) ? !used.empty() : used.contains(key);
    if (!is_used) document.context.erase(key);
  }
}

bool is_same_on_every_machine(std::string_view key) {
  return key.starts_with(kModelFingerprint) || key.starts_with(kInputFingerprint);
}

std::string fingerprint_subject(std::string_view key) {
  for (const auto& [start, words] : {std::pair(kModelFingerprint, "the model"),
                                     {kInputFingerprint, "the input"},
                                     {kRecordsFingerprint, "the tuning records of"},
                                     {kShapesFingerprint, "the shapes of"}}) {
    if (key.starts_with(start)) return fmt::format("{} '{}'", words, key.substr(start.size()));
  }
  return "";
}

}  // namespace ridge
