#include "models/formats/darknet/weights.h"

#include <array>

#include "models/formats/common/synthetic_mark.h"
#include "support/error.h"

namespace ridge::darknet {

WeightStream::WeightStream(const Path& path)
    : path_(path), file_(std::make_shared<const InputFile>(path)), size_(size_before_mark(*file_)) {
  std::array<std::int32_t, 3> version{};
  file_->read(advance(sizeof(version)), std::as_writable_bytes(std::span(version)));
  const Index major = version[0];
  const Index minor = version[1];
  // The oldest files have floats where the version now is.
  transposed_ = major > 1000 || minor > 1000;
  // The count of images seen in training has 64 bits from version 0.2 on.
  advance(!transposed_ && major * 10 + minor >= 2 ? 8 : 4);
}

Index WeightStream::advance(Index bytes) {
  if (bytes > size_ - position_) {
    fail("the weights in '{}' are shorter than the structure needs: they end at byte {}", path_.string(), size_);
  }
  position_ += bytes;
  return position_ - bytes;
}

Constant WeightStream::next(const Shape& shape) {
  constexpr Index kBytes = sizeof(float);
  check_shape(shape);
  if (file_ == nullptr) return Constant(shape);
  return Constant(shape,
                  [file = file_, start = advance(element_count(shape) * kBytes)](Index first, std::span<float> values) {
                    file->read(start + first * kBytes, std::as_writable_bytes(values));
                  });
}

void WeightStream::finish() const {
  if (file_ == nullptr || position_ == size_) return;
  fail("the weights in '{}' are longer than the structure needs, by {} bytes", path_.string(), size_ - position_);
}

}  // namespace ridge::darknet
