#include "models/locations/mirror.h"

#include <algorithm>

#include "models/locations/sha256.h"
#include "support/cli/console.h"
#include "support/text.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;

// Change it whenever an entry's layout does.
constexpr std::string_view kCacheFolder = "downloads-v1";

bool stays_inside(const std::string& name) {
  const auto is_plain = [](std::string_view part) { return !part.empty() && part != "." && part != ".."; };
  return printable(name) == name && std::ranges::all_of(split(name, '/'), is_plain);
}

}  // namespace

Mirror::Mirror(Location location, const FetchLimits& limits)
    : location_(std::move(location)),
      folder_(fs::absolute(cache_directory()) / kCacheFolder / location_.identity()),
      server_(location_.is_http() ? http_server(limits) : sftp_server(location_, limits)),
      cached_(read_index()) {}

Location Mirror::origin(const std::string& name) const {
  return name == location_.file_name() ? location_ : location_.beside(name);
}

// A line of the index has a record's fields and the file's name, between tabs.
Mirror::Records Mirror::read_index() const {
  std::error_code ignored;
  const std::string text = fs::is_regular_file(index(), ignored) ? read_file(index()) : "";
  Records records;
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> fields = split(line, '\t');
    if (fields.size() != 3 || !stays_inside(std::string(fields[2]))) continue;
    records[std::string(fields[2])] = {std::string(fields[0]), printable(fields[1])};
  }
  return records;
}

std::optional<Mirror::Record> Mirror::intact_record(const std::string& name) const {
  const auto found = cached_.find(name);
  std::error_code ignored;
  const std::string stored = fs::is_regular_file(path(name), ignored) ? sha256_of_file(path(name)) : "";
  if (found == cached_.end() || found->second.sha256 != stored) return std::nullopt;
  return found->second;
}

Mirror::Record Mirror::ask_server(const std::string& name, const std::optional<Record>& held) {
  Record record = held.value_or(Record{});
  Draft draft(folder_.parent_path());
  const Server::Answer answer = server_->get(origin(name), record.version, draft);
  if (answer == Server::Answer::kNoSuchFile) record = {};
  if (answer == Server::Answer::kSent) {
    record.sha256 = sha256_of_file(draft.path());
    if (!held || held->sha256 != record.sha256) drafts_.emplace(name, std::move(draft));
  }
  if (record != held) has_news_ = true;
  if (cached_.contains(name) && cached_.at(name).sha256 != record.sha256) outdated_ = true;
  return record;
}

std::optional<Mirror::Copy> Mirror::fetch(const std::string& name) {
  if (!stays_inside(name)) fail("'{}' names the file '{}', which is outside its folder", location_.text(), name);
  if (!fetched_.contains(name)) {
    std::optional<Record> record = intact_record(name);
    try {
      if (unreachable_.empty()) record = ask_server(name, record);
    } catch (const Unreachable& error) {
      // A server that has just answered, and now fails, may have this file by now.
      if (!fetched_.empty() && record && record->sha256.empty()) throw;
      unreachable_ = error.what();
    }
    if (!unreachable_.empty() && (!record || outdated_)) throw InputError(unreachable_);
    fetched_[name] = *record;
  }
  const std::string& sha256 = fetched_.at(name).sha256;
  if (sha256.empty()) return std::nullopt;
  return Copy{drafts_.contains(name) ? drafts_.at(name).path() : path(name), sha256, origin(name).text()};
}

// Puts the files in place, and returns the new index.
std::string Mirror::store() {
  Records records = fetched_;
  const auto remove_copy = [&](const std::string& name) {
    std::error_code ignored;
    if (fs::is_regular_file(path(name), ignored)) fs::remove(path(name));
  };
  for (const auto& [name, record] : read_index()) {
    if (!outdated_) records.emplace(name, record);
    if (!records.contains(name)) remove_copy(name);
  }
  for (const auto& [name, record] : fetched_) {
    if (record.sha256.empty()) remove_copy(name);
  }
  for (auto& [name, draft] : drafts_) {
    if (fs::is_directory(path(name))) fs::remove_all(path(name));
    draft.publish(path(name));
  }
  std::string text;
  for (const auto& [name, record] : records) text += fmt::format("{}\t{}\t{}\n", record.sha256, record.version, name);
  return text;
}

void Mirror::commit() {
  if (!unreachable_.empty()) warn(unreachable_ + "; using the cached copy");
  if (!has_news_) return;
  update_file(index(), [&] { return store(); });
  Index bytes = 0;
  for (const auto& [name, draft] : drafts_) bytes += draft.size();
  if (drafts_.empty()) return;
  note(fmt::format("fetched {} ({} file{}, {:.1f} MB)", location_.text(), drafts_.size(),
                   drafts_.size() == 1 ? "" : "s", static_cast<double>(bytes) / 1e6));
}

}  // namespace ridge
