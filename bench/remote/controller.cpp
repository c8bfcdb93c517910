#include "bench/remote/controller.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "bench/remote/adb.h"
#include "bench/remote/agent.h"
#include "bench/remote/own_program.h"
#include "support/cli/console.h"
#include "support/clock.h"
#include "support/io/archives.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr int kCommandNotFound = 127;

// The sweep on one target.
class TargetRun {
 public:
  TargetRun(const RemoteSweep& sweep, const Target& target, Checkpoint& checkpoint)
      : sweep_(sweep), target_(target), checkpoint_(checkpoint), bundle_(sweep.bundle) {}

  int run() {
    try {
      const std::vector<std::string> program = add_own_program(bundle_, probe_target(), sweep_.builds);
      send_bundle();
      return measure(program);
    } catch (const std::exception& error) {
      tell("error", fmt::format("{}: {}", target_.name, error.what()));
      checkpoint_.mark_incomplete(target_.name, error.what());
      return dynamic_cast<const InputError*>(&error) != nullptr ? kExitBadInput : kExitFinding;
    }
  }

 private:
  // Returns the architecture. A login script may print before the answer.
  std::string probe_target() {
    if (target_.is_phone()) usable_phone(target_.serial);
    RemoteShell shell(target_, "echo; echo ridge-target $(uname -s) $(uname -m) $(ls)");
    shell.channel().finish_sending();
    std::vector<std::string> answer;
    while (const std::optional<std::string> line = shell.channel().receive()) {
      const std::vector<std::string_view> found = words(*line);
      if (found.size() >= 3 && found[0] == "ridge-target") answer.assign(found.begin() + 1, found.end());
    }
    const int status = shell.wait();
    if (status == kCommandNotFound && shell.last_error().empty()) fail("ssh is needed, and is not on the PATH");
    if (status == RemoteShell::kConnectionFailed && target_.is_phone()) connection_lost(shell);
    if (status == RemoteShell::kConnectionFailed) fail("cannot log in: {}", shell.last_error());
    if (answer.empty()) fail("it does not run a shell for this login: {}", shell.last_error());
    if (answer[0] != "Linux") fail("it runs {} on {}, and Ridge needs Linux", answer[0], answer[1]);
    cached_folders_ = {answer.begin() + 2, answer.end()};
    return answer[1];
  }

  // The folders move into the target's cache only once the archive's last file has arrived. Another sweep may be
  // sending them too. Without the "./", an older toybox would make the folder in TMPDIR.
  void send_bundle() {
    constexpr const char* kUnpack =
        R"(t=$(mktemp -d ./.partXXXXXX) || exit; trap 'rm -rf "$t"' EXIT; trap exit HUP PIPE TERM; )"
        R"((cd "$t" && tar xf -) && rm "$t/whole" && chmod -R u+x "$t" || exit; )"
        R"(for p in "$t"/*; do mv "$p" . 2>/dev/null || [ -d "${p##*/}" ] || exit; done)";
    std::map<std::string, std::string> files;
    for (const auto& [folder, contents] : bundle_.folders()) {
      if (cached_folders_.contains(folder)) continue;
      for (const auto& [name, file] : contents) files[Path(folder) / name] = read_file(file);
    }
    if (files.empty()) return;
    files["whole"] = "";
    const std::string archive = pack_tar({files.begin(), files.end()});
    note(fmt::format("{}: copying {}, {:.1f} MB", target_.name, counted(std::ssize(files) - 1, "file"),
                     1e-6 * static_cast<double>(archive.size())));
    RemoteShell shell(target_, kUnpack);
    shell.channel().send(archive);
    shell.channel().finish_sending();
    const int status = shell.wait();
    if (status == RemoteShell::kConnectionFailed) connection_lost(shell);
    if (status != 0) fail<std::runtime_error>("cannot copy the files: {}", shell.last_error());
  }

  // Marks this sweep's folders as used, and deletes any that no sweep has used for a month, or has left half sent.
  std::string pruning_script() const {
    return fmt::format(
        "touch {}; find . -mindepth 1 -maxdepth 1 -type d \\( -name '{}' -o -name '.part*' \\) -mtime +30 "
        "-exec rm -rf {{}} \\;",
        fmt::join(keys_of(bundle_.folders()), " "), std::string(bundle_.folders().begin()->first.size(), '?'));
  }

  int measure(std::vector<std::string> command) {
    show_progress(target_.name + ": starting");
    command.emplace_back(kAgentFlag);
    command.insert(command.end(), sweep_.arguments.begin(), sweep_.arguments.end());
    // A phone has no fan, so each row would otherwise inherit the heat of those before it.
    if (target_.is_phone() && !sweep_.sets_cooling) command.emplace_back("--cool=10");
    for (std::string& word : command) word = shell_word(word);
    RemoteShell shell(target_, fmt::format("{}; ./{}; exit $?", pruning_script(), fmt::join(command, " ")));
    for (const std::string& row : checkpoint_.timed_rows(target_.name)) shell.channel().send(row);
    for (Stopwatch silence; shell.channel().send(""); silence = Stopwatch()) {
      while (silence.seconds() < kHeartbeatSeconds) {
        if (!relay(shell)) return status_of(shell);
      }
    }
    while (relay(shell)) {
    }
    return status_of(shell);
  }

  // Passes on what comes within a second. Returns false at the end.
  bool relay(RemoteShell& shell) {
    pass_on_errors(shell);
    try {
      const std::optional<std::string> line = shell.channel().receive(1);
      if (line && line->starts_with(kReportMark)) {
        checkpoint_.add(target_.name, std::string_view(*line).substr(kReportMark.size()));
        show_progress(
            fmt::format("{}: {} timed", target_.name, counted(checkpoint_.count_timed_rows(target_.name), "row")));
      } else if (line && sweep_.shows_output) {
        clear_progress();
        fmt::print("{}{}\n", sweep_.targets.size() > 1 ? target_.name + ": " : "", printable(*line));
        std::fflush(stdout);
      }
      return line.has_value();
    } catch (const Channel::TimedOut&) {
      return true;
    }
  }

  void pass_on_errors(RemoteShell& shell) const {
    for (const std::string& line : shell.take_errors()) tell(target_.name, line);
  }

  int status_of(RemoteShell& shell) const {
    const int status = shell.wait();
    if (status == RemoteShell::kConnectionFailed) connection_lost(shell);
    pass_on_errors(shell);
    if (status > kExitBadInput) fail<std::runtime_error>("the program ended with status {}", status);
    if (status == kExitBadInput) checkpoint_.mark_incomplete(target_.name, shell.last_error());
    return status;
  }

  [[noreturn]] void connection_lost(RemoteShell& shell) const {
    const std::vector<std::string> said = shell.take_errors();
    fail<std::runtime_error>("the connection was lost{}; with --benchmark_out, --resume goes on from the {} timed",
                             said.empty() ? "" : fmt::format(" ({})", said.back()),
                             counted(checkpoint_.count_timed_rows(target_.name), "row"));
  }

  const RemoteSweep& sweep_;
  const Target& target_;
  Checkpoint& checkpoint_;
  Bundle bundle_;
  std::set<std::string> cached_folders_;  // those that the target already has
};

}  // namespace

int run_on_targets(const RemoteSweep& sweep, Checkpoint& checkpoint) {
  std::vector<std::future<int>> target_runs;
  for (const Target& target : sweep.targets) {
    target_runs.push_back(std::async(std::launch::async, [&] { return TargetRun(sweep, target, checkpoint).run(); }));
  }
  int status = kExitFine;
  for (std::future<int>& target_run : target_runs) status = std::max(status, target_run.get());
  clear_progress();
  return status;
}

}  // namespace ridge
