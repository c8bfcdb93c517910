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

Constant WeightStream::take(const Shape& shape, DataType type) {
  check_shape(shape);
  if (file_ == nullptr) return Constant(shape);
  const Index start = advance(stored_size(type, element_count(shape)));
  return Constant(shape, [file = file_, start, type](Index first, std::span<float> values) {
    constexpr Index kPiece = 1 << 16;
    std::vector<std::byte> bytes;
    for (Index done = 0; done < std::ssize(values); done += kPiece) {
      const std::span<float> piece = values.subspan(done, std::min(kPiece, std::ssize(values) - done));
      bytes.resize(stored_size(type, std::ssize(piece)));
      file->read(start + stored_size(type, first + done), bytes);
      traits_of(type).to_floats(bytes.data(), piece);
    }
  });
}

Constant WeightStream::raw(const Shape& shape) { return take(shape, DataType::f32); }

WeightStream::Array WeightStream::tagged(const Shape& shape) {
  std::uint32_t tag = kFloatTag;
  if (file_ != nullptr) file_->read(advance(sizeof(tag)), std::as_writable_bytes(std::span(&tag, 1)));
  if (tag == kFloatTag || tag == kScaledFloatTag) return {raw(shape)};
  if (tag == kHalfTag) return {take(shape, DataType::f16)};
  if (tag == kInt8Tag) return {take(shape, DataType::i8), true};
  const std::vector<float> table = raw({kTableEntries}).values();
  return {Constant(shape, [table, indices = take(shape, DataType::u8)](Index first, std::span<float> values) {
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
