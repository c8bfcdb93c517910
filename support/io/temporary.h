#pragma once

#include "support/io/files.h"

// What becomes of unfinished work when a signal, such as Ctrl-C's, ends the process.
namespace ridge {

// A file or a folder that is removed with this object, and before such a signal takes effect. It need not exist yet.
class TemporaryPath {
 public:
  explicit TemporaryPath(const Path& path);
  TemporaryPath(const TemporaryPath&) = delete;
  TemporaryPath& operator=(const TemporaryPath&) = delete;
  ~TemporaryPath();

  const Path& path() const { return path_; }

 private:
  Path path_;
};

// While one exists, such a signal is deferred. It is for a few quick steps that must happen together.
class Uninterrupted {
 public:
  Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted();
};

}  // namespace ridge
