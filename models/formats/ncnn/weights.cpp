#include "models/formats/ncnn/weights.h"

#include "models/formats/common/synthetic_mark.h"
#include "support/error.h"

namespace ridge::ncnn {
namespace {

constexpr std::uint32_t kFloatTag = 0;
constexpr std::uint32_t kScaledFloatTag = 0x0002C056;
constexpr std::uint32_t kHalfTag = 0x01306B47;
constexpr std::uint32_t kInt8Tag = 0x000D4B38;
constexpr Index kTableEntries = 256;  // any other tag: a table of floats, then a byte for each value

}  // namespace

WeightStream::WeightStream(const std::optional<Path>& path)
    : path_(path.value_or("")),
      file_(path ? std::make_shared<const InputFile>(*path) : nullptr),
      size_(path ? size_before_mark(*file_) : 0) {}

Index WeightStream::advance(Index bytes) {
  const Index start = offset_;
  offset_ += round_up(bytes, 4);
  if (offset_ > size_) {
    fail("the weights in '{}' are shorter than the structure needs: they end at byte {}, inside this layer",
         path_.string(), size_);
  }
  return start;
}

Constant WeightStream::take(const Shape& shape, ElementCoding coding) {
  check_shape(shape);
  if (file_ == nullptr) return Constant(shape);
  const Index start = advance(element_count(shape) * coding.bytes);
  return Constant(shape, [file = file_, start, coding](Index first, std::span<float> values) {
    constexpr Index kPiece = 1 << 16;
    std::vector<std::byte> bytes;
    for (Index done = 0; done < std::ssize(values); done += kPiece) {
      const std::span<float> piece = values.subspan(done, std::min(kPiece, std::ssize(values) - done));
      bytes.resize(piece.size() * coding.bytes);
      file->read(start + (first + done) * coding.bytes, bytes);
      coding.decode(bytes.data(), piece);
    }
  });
}

Constant WeightStream::raw(const Shape& shape) { return take(shape, kCodingOf<float>); }

WeightStream::Array WeightStream::tagged(const Shape& shape) {
  std::uint32_t tag = kFloatTag;
  if (file_ != nullptr) file_->read(advance(sizeof(tag)), std::as_writable_bytes(std::span(&tag, 1)));
  if (tag == kFloatTag || tag == kScaledFloatTag) return {raw(shape)};
  if (tag == kHalfTag) return {take(shape, kCodingOf<Half>)};
  if (tag == kInt8Tag) return {take(shape, kCodingOf<std::int8_t>), true};
  const std::vector<float> table = raw({kTableEntries}).values();
  return {
      Constant(shape, [table, indices = take(shape, kCodingOf<std::uint8_t>)](Index first, std::span<float> values) {
        indices.read(first, values);
        for (float& value : values) value = table[static_cast<Index>(value)];
      })};
}

void WeightStream::finish() const {
  if (offset_ < size_) {
    fail("the weights in '{}' are longer than the structure needs: {} bytes, not {}", path_.string(), size_, offset_);
  }
}

}  // namespace ridge::ncnn
