#include "tools/compile/artifacts.h"

#include <algorithm>
#include <map>

#include "support/error.h"
#include "support/io/archives.h"
#include "support/io/file_set.h"
#include "support/io/hash.h"
#include "support/io/input_guard.h"
#include "support/io/json_output.h"
#include "support/text.h"

namespace ridge::compile {
namespace {

namespace fs = std::filesystem;

constexpr const char* kListingName = ".ridge-artifacts.json";

using Listing = std::map<std::string, std::string>;  // hashes by name

std::string listing_text(const Artifacts& artifacts) {
  Listing listing;
  for (const Artifact& artifact : artifacts) listing[artifact.name] = hash_text(artifact.bytes);
  return json_text({{"version", kListingVersion}, {"files", listing}}) + "\n";
}

Listing parse_listing(std::string_view text, const Path& place) {
  try {
    const auto json = nlohmann::json::parse(text, [](int depth, auto /*event*/, auto& /*value*/) { return depth < 4; });
    if (json.at("version") > kListingVersion) fail("'{}' was written by a newer Ridge", place.string());
    return json.at("files");
  } catch (const nlohmann::json::exception&) {
    fail("'{}': its {} is damaged, so Ridge cannot tell which files are its own", place.string(), kListingName);
  }
}

bool matches_listing(const Listing& listing, const std::string& name, std::string_view bytes) {
  const auto entry = listing.find(name);
  return entry != listing.end() && entry->second == hash_text(bytes);
}

[[noreturn]] void refuse_to_overwrite(const Path& path) {
  fail("'{}' is in the way: Ridge did not write it, or it has been changed since. Move it, or choose another -o",
       path.string());
}

std::string read_earlier_output(const Path& path) {
  const UpdateInPlace update;
  return read_file(path);
}

// Whether a file lies in the folder itself, with no link on the way to it.
bool lies_within(const Path& folder, const Path& name) {
  Path path = folder;
  return name.is_relative() &&
         std::ranges::none_of(name, [&](const Path& part) { return part == ".." || fs::is_symlink(path /= part); });
}

void write_folder(const Artifacts& artifacts, const Path& folder) {
  if (fs::exists(folder) && !fs::is_directory(folder)) fail("'{}' is not a folder", folder.string());
  if (!lies_within(folder, kListingName)) refuse_to_overwrite(folder / kListingName);
  Listing former;
  if (fs::exists(folder / kListingName)) former = parse_listing(read_earlier_output(folder / kListingName), folder);
  std::vector<FileContents> changed;  // the others keep their times, and need no rebuilding
  for (const Artifact& artifact : artifacts) {
    const Path path = folder / artifact.name;
    if (!lies_within(folder, artifact.name)) refuse_to_overwrite(path);
    for (Path parent = Path(artifact.name).parent_path(); !parent.empty(); parent = parent.parent_path()) {
      if (fs::exists(folder / parent) && !fs::is_directory(folder / parent)) refuse_to_overwrite(folder / parent);
    }
    if (fs::exists(path)) {
      if (!fs::is_regular_file(path)) refuse_to_overwrite(path);
      const std::string present = read_earlier_output(path);
      if (present == artifact.bytes) continue;
      if (!matches_listing(former, artifact.name, present)) refuse_to_overwrite(path);
    }
    changed.push_back({path, artifact.bytes});
  }
  // The listing is replaced together with the files, so it matches them even if the disk fills.
  const std::string listing = listing_text(artifacts);
  changed.push_back({folder / kListingName, listing});
  std::vector<Path> stale;
  for (const auto& entry : former) {
    const Path path = folder / entry.first;
    const bool is_left = std::ranges::count(artifacts, entry.first, &Artifact::name) == 0 &&
                         lies_within(folder, entry.first) && fs::is_regular_file(path);
    if (is_left && matches_listing(former, entry.first, read_earlier_output(path))) stale.push_back(path);
  }
  for (const FileContents& file : changed) fs::create_directories(file.path.parent_path());
  write_files(changed);
  for (const Path& path : stale) fs::remove(path);
}

bool is_own_tar(const Path& path) {
  std::optional<std::map<std::string, std::string>> files = unpack_tar(read_earlier_output(path));
  if (!files || !files->contains(kListingName)) return false;
  const Listing listing = parse_listing(files->extract(kListingName).mapped(), path);
  return std::ranges::all_of(*files,
                             [&](const auto& file) { return matches_listing(listing, file.first, file.second); });
}

void write_tar(const Artifacts& artifacts, const Path& path) {
  if (fs::exists(fs::symlink_status(path)) && !(fs::is_regular_file(path) && is_own_tar(path)))
    refuse_to_overwrite(path);
  const std::string listing = listing_text(artifacts);
  std::map<std::string, std::string_view> files = {{kListingName, listing}};
  for (const Artifact& artifact : artifacts) files[artifact.name] = artifact.bytes;
  fs::create_directories(fs::absolute(path).parent_path());
  write_file(path, pack_tar(files));
}

}  // namespace

void write_artifacts(const Artifacts& artifacts, const Path& destination) {
  if (lower_case(destination.extension().string()) == ".tar") return write_tar(artifacts, destination);
  write_folder(artifacts, destination);
}

void print_artifacts(const Artifacts& artifacts) {
  for (const Artifact& artifact : artifacts) {
    fmt::print("=== {} ===\n", artifact.name);
    if (artifact.binary) {
      fmt::print("(binary: {} bytes, XXH3 {})\n", artifact.bytes.size(), hash_text(artifact.bytes));
    } else {
      fmt::print("{}", artifact.bytes);
    }
  }
}

}  // namespace ridge::compile
