#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/io/files.h"

// The file of compiled programs, for any number of devices. docs/reference/stored-formats.md gives its format. Nothing
// here needs OpenCL.
namespace ridge::opencl {

inline constexpr Index kProgramCacheVersion = 1;
inline constexpr Index kProgramCacheLimit = Index{64} << 20;

// Everything that decides what a compiler makes.
struct ProgramKey {
  std::string platform;
  std::string device;
  std::string driver;
  std::string program;
  std::string source_hash;
  std::string options;

  bool operator==(const ProgramKey&) const = default;
};

struct StoredProgram {
  ProgramKey key;
  Index created = 0;  // seconds since 1970
  std::string binary;
};

struct CacheContents {
  std::vector<StoredProgram> programs;  // those that passed their checksums, oldest first
  bool damaged = false;
};

std::string hash_source(std::string_view source);

// The file that the user named, or else the one in the cache folder.
Path program_cache_path(const std::string& chosen);

// A file that does not exist holds nothing. Throws InputError for one that cannot be read, that a newer Ridge wrote,
// or that is no program cache at all: such a file is never overwritten.
CacheContents read_program_cache(const Path& path);

// The bytes of a file that holds just these.
std::string encode_program_cache(const std::vector<StoredProgram>& programs);

// Adds programs to what the file holds now, drops what is damaged, and then the oldest until the rest fit in `limit`.
// Of two programs with one key, the newer stays. Returns how many were dropped for room. Throws InputError.
Index add_to_program_cache(const Path& path, std::vector<StoredProgram> programs, Index limit = kProgramCacheLimit);

// The file as a run uses it: whatever goes wrong is a warning, given once.
class ProgramCache {
 public:
  // Repairs the file if it is damaged.
  explicit ProgramCache(Path path);

  std::optional<std::string> find(const ProgramKey& key) const;
  // Returns whether the file now holds it.
  bool store(const ProgramKey& key, std::string binary);

 private:
  bool write(std::vector<StoredProgram> programs);

  Path path_;
  std::vector<StoredProgram> programs_;
  bool writable_ = true;
};

}  // namespace ridge::opencl
