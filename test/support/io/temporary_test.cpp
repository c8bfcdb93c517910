#include "support/io/temporary.h"

#include <csignal>

#include "support/io/file_set.h"
#include "support/io/scratch.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;

// The dying process shares its parent's folder only if it is forked.
class Signals : public testing::TestWithParam<int> {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "fast"); }

  TemporaryFolder folder_;
};

TEST_P(Signals, LeaveNoTemporaryFileOrFolder) {
  const auto work = [&] {
    setenv("TMPDIR", folder_.path().c_str(), 1);
    const ScratchFolder scratch;
    fs::create_directory(scratch.path() / "inner");
    write_file(scratch.path() / "inner/file", "bytes");
    const TemporaryPath draft(folder_.write("draft", "bytes"));
    raise(GetParam());
  };
  EXPECT_EXIT(work(), testing::KilledBySignal(GetParam()), "");
  EXPECT_TRUE(fs::is_empty(folder_.path()));
}

TEST_P(Signals, WaitForStepsThatBelongTogether) {
  const auto work = [&] {
    const Uninterrupted together;
    raise(GetParam());
    folder_.write("last", "bytes");
  };
  EXPECT_EXIT(work(), testing::KilledBySignal(GetParam()), "");
  EXPECT_EQ(read_file(folder_.path("last")), "bytes");
}

INSTANTIATE_TEST_SUITE_P(Fatal, Signals, testing::Values(SIGTERM, SIGALRM));

TEST(FileSet, IsWrittenWholeOrNotAtAll) {
  const TemporaryFolder folder;
  const Path first = folder.write("first", "old");
  EXPECT_THAT(input_error([&] { write_files({{first, "new"}, {"/dev/full", "new"}}); }), HasSubstr("No space"));
  EXPECT_EQ(read_file(first), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

}  // namespace
}  // namespace ridge
