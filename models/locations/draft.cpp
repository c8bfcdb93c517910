#include "models/locations/draft.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "support/error.h"
#include "support/io/temporary.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const Path& folder, int cause = errno) {
  fail("cannot write to '{}': {} (see RIDGE_CACHE_DIR)", folder.string(), std::strerror(cause));
}

// A model with a file for each tensor holds more drafts than the usual limit of 1024.
void allow_more_open_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

FileDescriptor open_unnamed(const Path& folder) {
  std::error_code error;
  if (fs::create_directories(folder, error); error) fail_to_write(folder, error.value());
  allow_more_open_files();
  FileDescriptor file(open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666));
  if (file.number() >= 0) return file;
  // Some file systems, such as NFS, have no O_TMPFILE.
  std::string name = folder / "draft-XXXXXX";
  file = FileDescriptor(mkostemp(name.data(), O_CLOEXEC));
  if (file.number() < 0) fail_to_write(folder);
  unlink(name.c_str());
  return file;
}

}  // namespace

int Draft::descriptor() {
  if (file_.number() < 0) file_ = open_unnamed(folder_);
  return file_.number();
}

void Draft::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor(), bytes.data(), bytes.size());
    if (count < 0) fail_to_write(folder_);
    bytes.remove_prefix(count);
    size_ += count;
  }
}

Path Draft::path() { return fmt::format("/proc/{}/fd/{}", getpid(), descriptor()); }

void Draft::publish(const Path& target) {
  fs::create_directories(target.parent_path());
  const TemporaryPath hidden(target.parent_path() / ".ridge-download.part");
  const Path& named = hidden.path();
  fs::remove(named);
  std::error_code error;
  if (linkat(AT_FDCWD, path().c_str(), AT_FDCWD, named.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    fs::copy_file(path(), named, error);
  }
  if (!error) fs::rename(named, target, error);
  if (error) fail_to_write(target, error.value());
}

}  // namespace ridge
