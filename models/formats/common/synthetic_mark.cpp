#include "models/formats/common/synthetic_mark.h"

#include <algorithm>

namespace ridge {
namespace {

std::string read_tail(const InputFile& file, Index most) {
  std::string tail(std::min(file.size(), most), '\0');
  file.read(file.size() - std::ssize(tail), std::as_writable_bytes(std::span(tail)));
  return tail;
}

}  // namespace

bool is_marked_synthetic(const Path& file) {
  constexpr Index kNear = 256;
  return (read_head(file, kNear) + read_tail(InputFile(file), kNear)).find(kSyntheticMark) != std::string::npos;
}

Index size_before_mark(const InputFile& file) {
  const Index length = std::ssize(kSyntheticMark);
  return file.size() - (read_tail(file, length) == kSyntheticMark ? length : 0);
}

}  // namespace ridge
