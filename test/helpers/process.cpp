#include "test/helpers/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace ridge {

Path program_path(const std::string& name) {
  const Path programs = RIDGE_PROGRAM_FOLDER;
  return (name == "ridge-faulty" || name == "ridge-gate-rows" ? programs / "../test" : programs) / name;
}

Path installed_engines() { return Path(RIDGE_PROGRAM_FOLDER).parent_path() / "test/data"; }

Process::Process(std::vector<std::string> command, const std::string& cache_folder) {
  command[0] = program_path(command[0]);
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  setenv("RIDGE_CACHE_DIR", cache_folder.c_str(), 1);
  std::signal(SIGINT, SIG_DFL);  // a shell starts background jobs with it ignored

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out_.path().c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err_.path().c_str(), O_WRONLY | O_APPEND, 0);
  const int failure = posix_spawn(&id_, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw std::runtime_error("cannot start " + command[0]);
}

Outcome Process::wait() const {
  int status = 0;
  waitpid(id_, &status, 0);
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), read_file(out_.path()),
          read_file(err_.path())};
}

void ProgramTest::expect_refusal(const std::vector<std::string>& command, const std::string& cause) const {
  SCOPED_TRACE(testing::PrintToString(command));
  const Outcome outcome = run(command);
  EXPECT_EQ(outcome.status, 2);
  EXPECT_EQ(outcome.out, "");
  EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr(cause));
}

}  // namespace ridge
