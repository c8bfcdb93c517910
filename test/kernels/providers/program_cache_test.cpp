#include "kernels/providers/opencl/program_cache.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "test/helpers/fixtures.h"

namespace ridge::opencl {
namespace {

using testing::IsEmpty;

ProgramKey key_of(const std::string& program) { return {"platform", "device", "1.0", program, "hash", "-DA=1"}; }

std::string warnings_of(const std::function<void()>& action) {
  testing::internal::CaptureStderr();
  action();
  return testing::internal::GetCapturedStderr();
}

pid_t start_child(const std::function<void()>& action) {
  const pid_t child = fork();
  if (child != 0) return child;
  action();
  _exit(testing::Test::HasFailure() ? 1 : 0);
}

int wait_for(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

// Writing past this size raises SIGXFSZ, or where that is ignored fails as on a full disk.
void limit_file_size(rlim_t bytes) {
  const rlimit size{bytes, bytes};
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_FSIZE, &size);
  setrlimit(RLIMIT_CORE, &no_core);
}

class ProgramCaches : public testing::Test {
 protected:
  void SetUp() override { add_to_program_cache(path_, {{key_of("a"), 1, "first"}, {key_of("b"), 2, "second"}}); }

  // Those of a file that must be sound.
  std::vector<std::string> names() const {
    const CacheContents contents = read_program_cache(path_);
    EXPECT_FALSE(contents.damaged);
    std::vector<std::string> found;
    for (const StoredProgram& stored : contents.programs) found.push_back(stored.key.program);
    return found;
  }

  Index files() const { return std::distance(std::filesystem::directory_iterator(folder_.path()), {}); }

  // Whatever survives must be as it was stored.
  void expect_repair(const std::string& bytes) const {
    write_file(path_, bytes);
    const std::string warnings = warnings_of([&] {
      ProgramCache cache(path_);
      EXPECT_EQ(cache.find(key_of("a")).value_or("first"), "first");
      EXPECT_EQ(cache.find(key_of("b")).value_or("second"), "second");
    });
    EXPECT_THAT(warnings, HasSubstr("is damaged"));
    EXPECT_LE(names().size(), 2U);
  }

  TemporaryFolder folder_;
  std::string path_ = folder_.path("programs.bin");
};

TEST_F(ProgramCaches, EachPartOfTheKeyMakesAMissAndTheOtherEntriesStay) {
  for (const auto part : {&ProgramKey::platform, &ProgramKey::device, &ProgramKey::driver, &ProgramKey::source_hash,
                          &ProgramKey::options}) {
    ProgramKey other = key_of("a");
    other.*part += "+";
    EXPECT_EQ(ProgramCache(path_).find(other), std::nullopt);
    ProgramCache(path_).store(other, "other");
    EXPECT_EQ(ProgramCache(path_).find(other), "other");
    EXPECT_EQ(ProgramCache(path_).find(key_of("a")), "first");
  }
  EXPECT_NE(hash_source("a"), hash_source("b"));
}

TEST_F(ProgramCaches, EveryCutAndFlippedBitIsNoticedAndRepaired) {
  const std::string sound = read_file(path_);
  for (std::size_t i = 0; i < sound.size(); ++i) {
    SCOPED_TRACE(i);
    expect_repair(sound.substr(0, i));
    std::string flipped = sound;
    flipped[i] = static_cast<char>(flipped[i] ^ (1 << i % 8));
    expect_repair(flipped);
  }
  EXPECT_THAT(names(), ElementsAre("a"));
  expect_repair(sound + "tail");
  expect_repair(std::string(sound.size(), '\0'));
}

TEST_F(ProgramCaches, AStoredProgramReplacesOneFromTheFuture) {
  add_to_program_cache(path_, {{key_of("a"), Index{1} << 40, "rejected"}});
  ProgramCache(path_).store(key_of("a"), "rebuilt");
  EXPECT_EQ(ProgramCache(path_).find(key_of("a")), "rebuilt");
  EXPECT_THAT(names(), ElementsAre("b", "a"));
}

TEST_F(ProgramCaches, TheLimitDropsTheOldest) {
  const auto limit = static_cast<Index>(std::filesystem::file_size(path_));
  EXPECT_EQ(add_to_program_cache(path_, {{key_of("c"), 3, "third"}, {key_of("d"), 0, "old"}}, limit), 2);
  EXPECT_THAT(names(), ElementsAre("b", "c"));
  EXPECT_EQ(add_to_program_cache(path_, {{key_of("e"), 4, std::string(limit, 'x')}}, limit), 1);
  EXPECT_THAT(names(), ElementsAre("b", "c"));
}

TEST_F(ProgramCaches, WritersAtOnceLoseNothing) {
  std::vector<pid_t> children;
  for (const char* writer : {"x", "y", "z"}) {
    children.push_back(start_child([&] {
      for (int i = 0; i < 30; ++i) ProgramCache(path_).store(key_of(writer + std::to_string(i)), std::string(999, 'x'));
    }));
  }
  for (const pid_t child : children) EXPECT_EQ(wait_for(child), 0);
  EXPECT_EQ(names().size(), 92U);
}

TEST_F(ProgramCaches, AWriterKilledHalfwayLeavesTheFileAsItWas) {
  const int status = wait_for(start_child([&] {
    limit_file_size(5000);
    std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
    ProgramCache(path_).store(key_of("c"), std::string(9999, 'x'));
  }));
  EXPECT_EQ(WTERMSIG(status), SIGKILL);
  EXPECT_THAT(names(), ElementsAre("a", "b"));
  EXPECT_EQ(files(), 1);
  EXPECT_TRUE(ProgramCache(path_).store(key_of("d"), "fourth"));
  EXPECT_EQ(files(), 1);
}

TEST_F(ProgramCaches, AFullDiskOrAReadOnlyFolderIsOneWarning) {
  const auto expect_warning = [&](const char* cause) {
    const std::string warnings = warnings_of([&] {
      ProgramCache cache(path_);
      for (const char* name : {"c", "d"}) EXPECT_FALSE(cache.store(key_of(name), std::string(9999, 'x')));
      EXPECT_EQ(cache.find(key_of("a")), "first");
    });
    EXPECT_THAT(warnings, HasSubstr(cause));
    EXPECT_EQ(std::ranges::count(warnings, '\n'), 1);
  };
  const auto fill_disk = [&] {
    limit_file_size(5000);
    std::signal(SIGXFSZ, SIG_IGN);
    expect_warning("File too large");
  };
  EXPECT_EQ(wait_for(start_child(fill_disk)), 0);

  const auto without_privilege = [&] {
    constexpr uid_t kNobody = 65534;
    EXPECT_TRUE(getuid() != 0 || setuid(kNobody) == 0);  // root may write anywhere
    expect_warning("Permission denied");
  };
  std::filesystem::permissions(path_, std::filesystem::perms{0666});
  std::filesystem::permissions(folder_.path(), std::filesystem::perms{0555});
  EXPECT_EQ(wait_for(start_child(without_privilege)), 0);
  std::filesystem::permissions(folder_.path(), std::filesystem::perms{0755});
  EXPECT_THAT(names(), ElementsAre("a", "b"));
  EXPECT_EQ(files(), 1);
}

std::string from_hex(std::string_view digits) {
  std::string bytes;
  for (; !digits.empty(); digits.remove_prefix(2)) {
    bytes += static_cast<char>(std::stoi(std::string(digits.substr(0, 2)), nullptr, 16));
  }
  return bytes;
}

TEST_F(ProgramCaches, AFileOfVersionOneOpens) {
  write_file(path_, "RIDGECLP" +
                        from_hex("010000000000000001000000000000003a0df5aaab63977e8200000000000000d58548eaba64f391") +
                        R"({"created":7,"device":"device","driver":"1.0","options":"-DA=1","platform":"platform",)"
                        R"("program":"old","source_hash":"hash"})"
                        "\nbinary");
  EXPECT_THAT(names(), ElementsAre("old"));
  EXPECT_EQ(ProgramCache(path_).find(key_of("old")), "binary");
}

TEST_F(ProgramCaches, ANewerOrForeignFileIsLeftAlone) {
  const std::string newer = "RIDGECLP" + from_hex("02000000000000000000000000000000a633faa124476b14");
  for (const std::string& bytes : {newer, std::string("7767517\nsomebody's model, named by mistake\n")}) {
    write_file(path_, bytes);
    EXPECT_THAT(warnings_of([&] { ProgramCache(path_).store(key_of("c"), "third"); }),
                HasSubstr(bytes == newer ? "version 2" : "not a program cache"));
    EXPECT_EQ(read_file(path_), bytes);
  }
  const std::string usual = folder_.write("cl-compiled-program.bin", "this name is Ridge's own");
  EXPECT_THAT(warnings_of([&] { const ProgramCache cache(usual); }), HasSubstr("is damaged"));
  EXPECT_THAT(read_program_cache(usual).programs, IsEmpty());
}

}  // namespace
}  // namespace ridge::opencl
