#include "tools/bundle/packing.h"

#include "support/system/process.h"
#include "test/helpers/process.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;

// Small programs take the place of Ridge's, which take a minute to compress. ./run test-bundle packs those.
class OfflineBundle : public ProgramTest {
 protected:
  Outcome start(const std::string& script) const {
    fs::create_directory(work_);
    return run({"/bin/sh", "-c", "cd \"$0\" && " + script, work_});
  }

  const std::string bytes_ = pack_bundle({{"ridge", *find_program("echo")}, {"env", *find_program("env")}});
  const std::string file_ = folder_.write("it's.run", bytes_);
  const std::string work_ = folder_.path("a:b $c");
};

TEST_F(OfflineBundle, UnpacksOnceAndRunsOnTheNewerCLibrary) {
  const Outcome first = start("sh ../*.run --output 'x y'");
  EXPECT_THAT(first.out, testing::MatchesRegex("survey --spent=[0-9]+ --output x y\n")) << first.err;
  EXPECT_EQ(std::distance(fs::directory_iterator(work_), {}), 1);

  const Outcome second = start("LD_LIBRARY_PATH=/mine sh ../*.run env");
  EXPECT_EQ(second.err, "");
  EXPECT_THAT('\n' + second.out, HasSubstr("\nLD_LIBRARY_PATH=/mine\n"));
  const std::string traced = "LD_DEBUG=files ridge-bundle-*/bin/ridge 2>&1 | grep 'calling init.*libc.so' | tail -n 1";
  EXPECT_THAT(start(traced).out, testing::AllOf(HasSubstr("libc.so.6"), Not(HasSubstr("ridge-bundle"))));
  // As on a machine without glibc.
  EXPECT_THAT(start("sed -i 's|^system_loader=.*|system_loader=/bin/false|' ridge-bundle-*/bin/ridge && " + traced).out,
              HasSubstr("/lib/c/libc.so.6"));
}

TEST_F(OfflineBundle, RefusesADamagedFileAndLeavesNothing) {
  std::string altered = bytes_;
  altered.at(altered.find("7zXZ") + 1000) ^= 1;
  for (const auto& [bytes, cause] :
       {std::pair(bytes_.substr(0, bytes_.size() / 2), "is not whole"), {altered, "the file is damaged"}}) {
    write_file(file_, bytes);
    const Outcome outcome = start("sh ../*.run");
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_TRUE(fs::is_empty(work_));
  }
  expect_refusal({"ridge", "bundle", "-o", folder_.path("absent/ridge.run")}, "absent");
}

}  // namespace
}  // namespace ridge
