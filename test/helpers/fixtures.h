#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

#include "support/io/files.h"

namespace ridge {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// The checkout that these tests were built from.
Path repository_root();

// The folder of real models: RIDGE_CORPUS, or else ../shared/corpus beside the checkout, or else the one that
// ./run corpus has fetched.
Path corpus();

#define RIDGE_NEED_CORPUS()                     \
  if (!std::filesystem::is_directory(corpus())) \
  GTEST_SKIP() << "there is no model corpus at " << corpus() << "; see ./run corpus"

// For a test that reads the corpus's expected/ folder, which has no public address and so is never fetched.
#define RIDGE_NEED_EXPECTED_OUTPUTS() \
  RIDGE_NEED_CORPUS();                \
  if (!std::filesystem::is_directory(corpus() / "expected")) GTEST_SKIP() << "the corpus has no expected outputs"

// A folder that is deleted with this object. Its name has a space, as users' folders do.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::string path(const std::string& name = "") const { return root_ / name; }
  // Returns the path.
  std::string write(const std::string& name, std::string_view bytes) const;

 private:
  Path root_;
};

// An environment variable that is set for one scope, and unset afterwards.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) { setenv(name, value.c_str(), 1); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { unsetenv(name_); }

 private:
  const char* name_;
};

// The message of the InputError that `action` throws.
std::string input_error(const std::function<void()>& action);

std::vector<std::string> available_providers();

inline auto near(const std::vector<float>& expected) { return testing::Pointwise(testing::FloatNear(1e-5F), expected); }

}  // namespace ridge
