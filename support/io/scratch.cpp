#include "support/io/scratch.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "support/error.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "ridge-scratch-";

// The number is negative if the folder's owner still lives.
FileDescriptor try_to_lock(const Path& folder) {
  FileDescriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  return flock(lock.number(), LOCK_EX | LOCK_NB) == 0 ? std::move(lock) : FileDescriptor();
}

void remove_abandoned(const Path& parent) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(parent, ignored)) {
    // A folder that was only just made may not be locked yet.
    if (!entry.path().filename().string().starts_with(kPrefix) || fs::is_empty(entry, ignored)) continue;
    if (const FileDescriptor lock = try_to_lock(entry); lock.number() >= 0) fs::remove_all(entry, ignored);
  }
}

Path make_private_folder() {
  const Path parent = fs::absolute(fs::temp_directory_path());
  remove_abandoned(parent);
  std::string name = parent / fmt::format("{}XXXXXX", kPrefix);
  if (mkdtemp(name.data()) == nullptr) fail("cannot make a folder in '{}': {}", parent.string(), std::strerror(errno));
  return name;
}

}  // namespace

ScratchFolder::ScratchFolder() : folder_(make_private_folder()) { lock_ = try_to_lock(path()); }

}  // namespace ridge
