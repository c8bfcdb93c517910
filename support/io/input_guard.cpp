#include "support/io/input_guard.h"

#include <sys/stat.h>

#include <map>
#include <mutex>
#include <tuple>

#include "support/error.h"

namespace ridge {
namespace {

// The modification time tells a file from a deleted one whose inode number it has reused.
using Identity = std::tuple<dev_t, ino_t, time_t, long>;

struct Guard {
  ReplacementCheck check;
  std::mutex mutex;
  std::map<Identity, Path> inputs;
  std::map<Identity, Path> outputs;
};

std::optional<Guard> guard;
thread_local int updates_in_place = 0;

// Only a file with a name in some folder can be lost.
std::optional<Identity> identity_of(const Path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink == 0) return std::nullopt;
  return Identity(status.st_dev, status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

[[noreturn]] void refuse(const Path& output, const Path& input) {
  fail<OutputIsInput>("cannot write '{}': it is one of the inputs{}", output.string(),
                      output == input ? "" : fmt::format(", '{}'", input.string()));
}

}  // namespace

void guard_inputs(ReplacementCheck check) { guard.emplace().check = std::move(check); }

void declare_input(const Path& path) {
  if (!guard || updates_in_place > 0) return;
  const std::optional<Identity> identity = identity_of(path);
  if (!identity) return;
  const std::lock_guard lock(guard->mutex);
  guard->inputs.try_emplace(*identity, path);
  if (guard->outputs.contains(*identity)) refuse(guard->outputs.at(*identity), path);
}

void declare_outputs(const std::vector<Path>& paths) {
  if (!guard || updates_in_place > 0) return;
  std::vector<Path> replaced;
  for (const Path& path : paths) {
    const std::optional<Identity> identity = identity_of(path);
    if (!identity) continue;
    const std::lock_guard lock(guard->mutex);
    if (guard->inputs.contains(*identity)) refuse(path, guard->inputs.at(*identity));
    guard->outputs.try_emplace(*identity, path);
    replaced.push_back(path);
  }
  const UpdateInPlace looking;  // what the check reads is not an input
  guard->check(replaced);
}

UpdateInPlace::UpdateInPlace() { ++updates_in_place; }

UpdateInPlace::~UpdateInPlace() { --updates_in_place; }

}  // namespace ridge
