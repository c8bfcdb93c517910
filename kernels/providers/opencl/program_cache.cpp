#include "kernels/providers/opencl/program_cache.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <ctime>
#include <nlohmann/json.hpp>
#include <set>

#include "support/cli/console.h"
#include "support/error.h"

namespace ridge::opencl {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProgramKey, platform, device, driver, program, source_hash, options)

namespace {

using Json = nlohmann::json;
using Word = std::uint64_t;
static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kUsualName = "cl-compiled-program.bin";
constexpr std::string_view kMagic = "RIDGECLP";
constexpr std::size_t kHeaderBytes = kMagic.size() + 3 * sizeof(Word);  // the version, the count, a checksum
constexpr std::size_t kFrameBytes = 2 * sizeof(Word);                   // an entry's size and checksum

Word checksum(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::string encode_word(Word word) { return {reinterpret_cast<const char*>(&word), sizeof(word)}; }

Word word_at(std::string_view bytes, std::size_t offset) {
  Word word = 0;
  std::memcpy(&word, bytes.data() + offset, sizeof(word));
  return word;
}

std::string encode_header(Word version, Word count) {
  const std::string fields = std::string(kMagic) + encode_word(version) + encode_word(count);
  return fields + encode_word(checksum(fields));
}

std::string encode_entry(const StoredProgram& stored) {
  Json description = stored.key;
  description["created"] = stored.created;
  const std::string body = description.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n' + stored.binary;
  return encode_word(body.size()) + encode_word(checksum(body)) + body;
}

std::optional<StoredProgram> decode_entry(std::string_view body) {
  const std::size_t line_end = body.find('\n');
  if (line_end == std::string_view::npos) return std::nullopt;
  try {
    const Json description = Json::parse(body.substr(0, line_end));
    return StoredProgram{description, description.at("created"), std::string(body.substr(line_end + 1))};
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

// Each entry has its own checksum, so damage to one costs only that one, unless it hits the size.
CacheContents decode_entries(std::string_view rest) {
  CacheContents contents;
  while (rest.size() >= kFrameBytes && word_at(rest, 0) <= rest.size() - kFrameBytes) {
    const std::string_view body = rest.substr(kFrameBytes, word_at(rest, 0));
    std::optional<StoredProgram> stored;
    if (checksum(body) == word_at(rest, sizeof(Word))) stored = decode_entry(body);
    if (stored) {
      contents.programs.push_back(std::move(*stored));
    } else {
      contents.damaged = true;
    }
    rest.remove_prefix(kFrameBytes + body.size());
  }
  contents.damaged |= !rest.empty();
  return contents;
}

// Whether a file with a bad header was once a cache: most of its magic is left, or a crash has zeroed it.
bool resembles_cache(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, kMagic.size());
  std::size_t matches = 0;
  for (std::size_t i = 0; i < start.size(); ++i) matches += start[i] == kMagic[i] ? 1 : 0;
  return 4 * matches >= 3 * start.size() || bytes.substr(0, 512).find_first_not_of('\0') == std::string_view::npos;
}

}  // namespace

std::string hash_source(std::string_view source) {
  const XXH128_hash_t hash = XXH3_128bits(source.data(), source.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

Path program_cache_path(const std::string& chosen) {
  return chosen.empty() ? cache_directory() / kUsualName : Path(chosen);
}

CacheContents read_program_cache(const Path& path) {
  std::error_code unreachable;
  if (!std::filesystem::exists(path, unreachable) || std::filesystem::is_other(path)) return {};
  const std::string bytes = read_file(path, kProgramCacheLimit);
  const std::string_view whole = bytes;
  const bool long_enough = whole.size() >= kHeaderBytes;
  const Word version = long_enough ? word_at(whole, kMagic.size()) : 0;
  const Word count = long_enough ? word_at(whole, kMagic.size() + sizeof(Word)) : 0;
  const bool sound_header = whole.starts_with(encode_header(version, count));
  if (sound_header && version > kProgramCacheVersion) {
    fail("'{}' is a program cache of version {}, and this Ridge reads version {}", path.string(), version,
         kProgramCacheVersion);
  }
  CacheContents contents = decode_entries(whole.substr(std::min(kHeaderBytes, whole.size())));
  if (contents.programs.empty() && !resembles_cache(whole) && path.filename() != kUsualName) {
    fail("'{}' is not a program cache", path.string());
  }
  contents.damaged |= !sound_header || count != contents.programs.size();
  return contents;
}

std::string encode_program_cache(const std::vector<StoredProgram>& programs) {
  std::string bytes = encode_header(kProgramCacheVersion, programs.size());
  for (const StoredProgram& stored : programs) bytes += encode_entry(stored);
  return bytes;
}

Index add_to_program_cache(const Path& path, std::vector<StoredProgram> programs, Index limit) {
  Index dropped = 0;
  update_file(path, [&] {
    std::vector<StoredProgram> all = read_program_cache(path).programs;
    std::ranges::move(programs, std::back_inserter(all));
    std::ranges::stable_sort(all, {}, &StoredProgram::created);
    std::set<std::string> keys;
    std::vector<StoredProgram> kept;
    Index room = limit - Index{kHeaderBytes};
    for (auto stored = all.rbegin(); stored != all.rend(); ++stored) {
      if (!keys.insert(encode_entry({stored->key})).second) continue;
      const Index size = std::ssize(encode_entry(*stored));
      if (size + Index{kHeaderBytes} > limit) continue;  // it would only push all the others out
      room -= size;
      if (room >= 0) kept.push_back(std::move(*stored));
    }
    dropped = std::ssize(keys) - std::ssize(kept);
    std::ranges::reverse(kept);
    return encode_program_cache(kept);
  });
  return dropped;
}

ProgramCache::ProgramCache(Path path) : path_(std::move(path)) {
  try {
    CacheContents contents = read_program_cache(path_);
    programs_ = std::move(contents.programs);
    if (!contents.damaged) return;
    warn(fmt::format("the program cache '{}' is damaged; what it has lost will be built again", path_.string()));
    write({});
  } catch (const InputError& error) {
    warn(fmt::format("compiled programs are not cached: {}", error.what()));
    writable_ = false;
  }
}

std::optional<std::string> ProgramCache::find(const ProgramKey& key) const {
  const auto found = std::ranges::find(programs_, key, &StoredProgram::key);
  return found == programs_.end() ? std::nullopt : std::optional(found->binary);
}

bool ProgramCache::store(const ProgramKey& key, std::string binary) {
  // It must outrank the entry that it replaces, even one from a machine whose clock is ahead.
  const auto former = std::ranges::find(programs_, key, &StoredProgram::key);
  const Index created = std::max<Index>(std::time(nullptr), former == programs_.end() ? 0 : former->created);
  return write({{key, created, std::move(binary)}});
}

bool ProgramCache::write(std::vector<StoredProgram> programs) {
  if (!writable_) return false;
  try {
    add_to_program_cache(path_, std::move(programs));
  } catch (const InputError& error) {
    warn(fmt::format("compiled programs are not cached: {}", error.what()));
    writable_ = false;
  }
  return writable_;
}

}  // namespace ridge::opencl
