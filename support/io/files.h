#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "support/io/path.h"
#include "support/numeric/tensor.h"

namespace ridge {

inline constexpr Index kMaxTextBytes = Index{256} << 20;
inline constexpr Index kMaxBinaryBytes = (Index{2} << 30) - 1;

// Owns an open file, socket or pipe.
class FileDescriptor {
 public:
  explicit FileDescriptor(int number = -1) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept;
  FileDescriptor& operator=(FileDescriptor&& other) noexcept;
  ~FileDescriptor();

  int number() const { return number_; }

 private:
  int number_;
};

// A file that is read piece by piece, without being held in memory.
class InputFile {
 public:
  explicit InputFile(const Path& path);

  Index size() const { return size_; }
  void read(Index offset, std::span<std::byte> bytes) const;

 private:
  Path path_;
  FileDescriptor file_;
  Index size_;
};

// A file in memory that other processes can open by its path. It disappears with its owner, even after a crash.
class MemoryFile {
 public:
  MemoryFile();

  Path path() const;

 private:
  FileDescriptor file_;
};

// These throw InputError with the path and the cause. Text comes without its byte-order mark.
std::string read_file(const Path& path, Index limit = kMaxBinaryBytes);
std::string read_head(const Path& path, Index most);
std::string read_text(const Path& path);

// The files that `action` opens for reading, on this thread.
std::set<Path> files_read_by(const std::function<void()>& action);

// Writes the file whole or leaves it as it was.
void write_file(const Path& path, std::string_view bytes);

// The same for a file that other processes also change: `contents` is called while a lock keeps them out. It makes the
// file's folder if need be, and leaves a read-only file alone.
void update_file(const Path& path, const std::function<std::string()>& contents);

// Whether it is an ordinary file or none yet, and not a device, a pipe or a memory file.
bool is_replaceable(const Path& path);

// Throws the error that write_file would, so that a command can fail before its long work.
void check_writable(const Path& path);

// The first line of a file under /proc or /sys; empty where the system has no such file.
std::string read_system_line(const Path& path);

// The number after `key` in a system file of "key number" lines.
std::optional<Index> read_system_counter(const Path& path, std::string_view key);

// RIDGE_CACHE_DIR, or `ridge` in the XDG cache folder. It may not exist yet.
Path cache_directory();
// RIDGE_DATA_DIR, or `ridge` in the XDG data folder, likewise.
Path data_directory();

}  // namespace ridge
