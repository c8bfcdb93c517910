#include "support/io/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <utility>

#include "support/clock.h"
#include "support/error.h"
#include "support/io/file_set.h"
#include "support/io/input_guard.h"
#include "support/text.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_file(std::string_view verb, const Path& path, int cause = errno) {
  fail("cannot {} '{}': {}", verb, path.string(), std::strerror(cause));
}

thread_local std::set<Path>* opened_files = nullptr;

FileDescriptor open_for_reading(const Path& path) {
  FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.number() < 0) fail_file("read", path);
  if (fs::is_directory(path)) fail_file("read", path, EISDIR);
  declare_input(path);
  if (opened_files != nullptr) opened_files->insert(path);
  return file;
}

// The lock is on the folder, since a rename replaces the file. It ends with its process, however that ends.
FileDescriptor lock_folder(const Path& folder, const Path& path) {
  constexpr double kPatienceSeconds = 10;
  FileDescriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (lock.number() < 0) fail_file("write", path);
  for (const Stopwatch waited; flock(lock.number(), LOCK_EX | LOCK_NB) != 0; usleep(1000)) {
    if (errno != EWOULDBLOCK) fail_file("lock", folder);
    if (waited.seconds() > kPatienceSeconds) fail("another process has kept '{}' locked", folder.string());
  }
  return lock;
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Path user_directory(const char* own_variable, const char* xdg_variable, const Path& within_home) {
  if (Path chosen = environment(own_variable); !chosen.empty()) return chosen;
  if (const Path xdg = environment(xdg_variable); xdg.is_absolute()) return xdg / "ridge";
  return environment("HOME") / within_home / "ridge";
}

}  // namespace

FileDescriptor::FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}

FileDescriptor& FileDescriptor::operator=(FileDescriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

FileDescriptor::~FileDescriptor() {
  if (number_ >= 0) close(number_);
}

InputFile::InputFile(const Path& path)
    : path_(path), file_(open_for_reading(path)), size_(lseek(file_.number(), 0, SEEK_END)) {
  if (size_ < 0) fail_file("read", path);
}

void InputFile::read(Index offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(file_.number(), bytes.data(), bytes.size(), offset);
    if (count < 0) fail_file("read", path_);
    if (count == 0) fail("'{}' ends too early", path_.string());
    bytes = bytes.subspan(count);
    offset += count;
  }
}

MemoryFile::MemoryFile() : file_(memfd_create("ridge", MFD_CLOEXEC)) {
  if (file_.number() < 0) fail<std::runtime_error>("cannot make a file in memory: {}", std::strerror(errno));
}

Path MemoryFile::path() const { return fmt::format("/proc/{}/fd/{}", getpid(), file_.number()); }

std::string read_file(const Path& path, Index limit) {
  const FileDescriptor file = open_for_reading(path);
  const auto check_size = [&](Index size) {
    if (size > limit) fail("'{}' passes the limit of {} MiB", path.string(), divide_up(limit, 1 << 20));
  };
  std::string bytes;
  if (fs::is_regular_file(path)) {
    check_size(static_cast<Index>(fs::file_size(path)));
    bytes.reserve(fs::file_size(path));
  }
  std::array<char, 1 << 16> block;
  while (const ssize_t count = ::read(file.number(), block.data(), block.size())) {
    if (count < 0) fail_file("read", path);
    bytes.append(block.data(), count);
    check_size(std::ssize(bytes));
  }
  return bytes;
}

std::string read_head(const Path& path, Index most) {
  const InputFile file(path);
  std::string head(std::min(file.size(), most), '\0');
  file.read(0, std::as_writable_bytes(std::span(head)));
  return head;
}

std::string read_text(const Path& path) {
  std::string text = read_file(path, kMaxTextBytes);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    fail("'{}' is UTF-16 text; save it as UTF-8", path.string());
  }
  text.erase(0, text.size() - without_byte_order_mark(text).size());
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');  // as old Macs end their lines
  return text;
}

std::set<Path> files_read_by(const std::function<void()>& action) {
  std::set<Path> files;
  std::set<Path>* const outer = std::exchange(opened_files, &files);
  try {
    action();
  } catch (...) {
    opened_files = outer;
    throw;
  }
  opened_files = outer;
  if (outer != nullptr) outer->insert(files.begin(), files.end());
  return files;
}

void write_file(const Path& path, std::string_view bytes) { write_files({{path, bytes}}); }

void update_file(const Path& path, const std::function<std::string()>& contents) {
  const UpdateInPlace update;
  const std::optional<Path> target = replaceable_file(path);
  if (!target) return write_file(path, contents());
  const Path folder = fs::absolute(*target).parent_path();
  std::error_code error;
  if (fs::create_directories(folder, error); error) fail_file("write", path, error.value());
  if (access(target->c_str(), W_OK) != 0 && errno != ENOENT) fail_file("write", path);
  const FileDescriptor lock = lock_folder(folder, path);
  write_file(path, contents());
}

bool is_replaceable(const Path& path) { return replaceable_file(path).has_value(); }

void check_writable(const Path& path) { check_all_writable({path}); }

std::string read_system_line(const Path& path) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  return line;
}

std::optional<Index> read_system_counter(const Path& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string_view> fields = words(line);
    if (fields.size() >= 2 && fields[0] == key) return parse_number<Index>(fields[1]);
  }
  return std::nullopt;
}

Path cache_directory() { return user_directory("RIDGE_CACHE_DIR", "XDG_CACHE_HOME", ".cache"); }

Path data_directory() { return user_directory("RIDGE_DATA_DIR", "XDG_DATA_HOME", ".local/share"); }

}  // namespace ridge
