#include "support/io/file_set.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <list>
#include <random>

#include "support/error.h"
#include "support/io/input_guard.h"
#include "support/io/temporary.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kUsualMode = 0666;

[[noreturn]] void fail_writing(const Path& path, int cause = errno) {
  fail("cannot write '{}': {}", path.string(), std::strerror(cause));
}

void write_all(const FileDescriptor& descriptor, const FileContents& file) {
  if (descriptor.number() < 0) fail_writing(file.path);
  for (std::string_view rest = file.bytes; !rest.empty();) {
    const ssize_t count = write(descriptor.number(), rest.data(), rest.size());
    if (count < 0) fail_writing(file.path);
    rest.remove_prefix(count);
  }
  // A network's file system may tell of a full disk only when a descriptor is closed.
  if (close(dup(descriptor.number())) != 0) fail_writing(file.path);
}

// Only root may give a file away, and some file systems have no modes, so these may fail.
void copy_owner_and_mode(const Path& from, const FileDescriptor& to) {
  struct stat status {};
  if (stat(from.c_str(), &status) != 0) return;
  std::ignore = fchown(to.number(), status.st_uid, status.st_gid) == 0 || fchown(to.number(), -1, status.st_gid) == 0;
  fchmod(to.number(), status.st_mode & ALLPERMS);
}

// A fully written file, under a hidden name in the folder of its target.
class StagedFile {
 public:
  StagedFile(const FileContents& file, const Path& target)
      : path_(file.path),
        target_(target),
        hidden_(target.parent_path() / fmt::format(".ridge-{}-{:x}.part", getpid(), std::random_device()())) {
    // It has no name while it grows, so that even SIGKILL leaves nothing. NFS cannot do that.
    FileDescriptor draft(open(hidden_.path().parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kUsualMode));
    const bool unnamed = draft.number() >= 0;
    if (!unnamed) draft = FileDescriptor(open(hidden(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kUsualMode));
    if (draft.number() < 0) fail_writing(path_);
    copy_owner_and_mode(target_, draft);
    write_all(draft, file);
    const std::string handle = fmt::format("/proc/self/fd/{}", draft.number());
    if (unnamed && linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, hidden(), AT_SYMLINK_FOLLOW) != 0) fail_writing(path_);
  }

  void put_in_place() const {
    if (std::rename(hidden(), target_.c_str()) != 0) fail_writing(path_);
  }

 private:
  const char* hidden() const { return hidden_.path().c_str(); }

  Path path_;
  Path target_;
  TemporaryPath hidden_;
};

}  // namespace

void write_files(const std::vector<FileContents>& files) {
  std::vector<Path> paths;
  paths.reserve(files.size());
  for (const FileContents& file : files) paths.push_back(file.path);
  check_all_writable(paths);
  std::list<StagedFile> staged;
  for (const FileContents& file : files) {
    if (const std::optional<Path> target = replaceable_file(file.path)) {
      staged.emplace_back(file, *target);
    } else {
      write_all(FileDescriptor(open(file.path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC)), file);
    }
  }
  if (staged.empty()) return;
  const Uninterrupted together;
  for (const StagedFile& file : staged) file.put_in_place();
}

void check_all_writable(const std::vector<Path>& paths) {
  declare_outputs(paths);
  for (const Path& path : paths) {
    if (std::error_code unseen; fs::is_directory(path, unseen)) fail_writing(path, EISDIR);
    const std::optional<Path> target = replaceable_file(path);
    const Path needed = target ? fs::absolute(*target).parent_path() / "." : path;
    if (access(needed.c_str(), W_OK) != 0) fail_writing(path);
  }
}

std::optional<Path> replaceable_file(const Path& path) {
  std::error_code error;
  if (!fs::exists(path, error)) return path;
  Path target = fs::canonical(path, error);
  if (error || !fs::is_regular_file(target)) return std::nullopt;
  return target;
}

}  // namespace ridge
