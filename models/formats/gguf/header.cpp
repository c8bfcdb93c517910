#include "models/formats/gguf/header.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <set>

#include "support/error.h"
#include "support/text.h"

namespace ridge::gguf {
namespace {

constexpr Index kLongestHeader = Index{256} << 20;
constexpr Index kMostEntries = 1 << 16;  // and tensors
constexpr Index kMostAxes = 4;

// Reads the header in order, through a buffer.
class HeaderCursor {
 public:
  explicit HeaderCursor(const InputFile& file) : file_(file) {}

  Index position() const { return position_; }

  void skip(std::uint64_t count, Index item_bytes = 1) {
    if (count > static_cast<std::uint64_t>((file_.size() - position_) / item_bytes)) {
      fail("it is cut short or damaged: at byte {}, its header goes on past the end of the file", position_);
    }
    position_ += static_cast<Index>(count) * item_bytes;
    if (position_ > kLongestHeader) fail("its header passes the limit of {} MiB", kLongestHeader >> 20);
  }

  std::string_view take_bytes(std::uint64_t count) {
    constexpr Index kBufferBytes = 1 << 16;
    const Index first = position_;
    skip(count);
    if (position_ > buffered_from_ + std::ssize(buffer_)) {
      buffer_.resize(std::min(std::max(position_ - first, kBufferBytes), file_.size() - first));
      file_.read(buffered_from_ = first, std::as_writable_bytes(std::span(buffer_)));
    }
    return std::string_view(buffer_).substr(first - buffered_from_, count);
  }

  template <class Number>
  Number take() {
    Number number;
    std::memcpy(&number, take_bytes(sizeof(Number)).data(), sizeof(Number));
    return number;
  }

  std::string take_name() {
    constexpr std::uint64_t kLongestName = 1024;
    const auto length = take<std::uint64_t>();
    if (length > kLongestName) fail("it is damaged: at byte {}, a name has {} bytes", position_, length);
    return std::string(take_bytes(length));
  }

 private:
  const InputFile& file_;
  Index position_ = 0;
  std::string buffer_;
  Index buffered_from_ = 0;
};

DataType number_type(ValueType type) {
  using enum DataType;
  constexpr std::array kByType = {u8, i8, u16, i16, u32, i32, f32, boolean, qint8, qint8, u64, i64, f64};
  const auto index = static_cast<std::size_t>(type);
  if (type == ValueType::array) fail("it has an array of arrays");
  if (index >= kByType.size()) fail("it is damaged: {} is no type of value", index);
  return kByType.at(index);
}

double take_number(HeaderCursor& cursor, DataType type) {
  if (type == DataType::f64) return cursor.take<double>();
  if (type == DataType::f32) return cursor.take<float>();
  std::int64_t integer = 0;
  traits_of(type).to_integers(cursor.take_bytes(stored_size(type)).data(), {&integer, 1});
  return static_cast<double>(integer);
}

Header::Entry take_entry(HeaderCursor& cursor) {
  const Index first = cursor.position();
  Header::Entry entry{cursor.take<ValueType>()};
  if (entry.type == ValueType::string) {
    entry.text = cursor.take_bytes(cursor.take<std::uint64_t>());
  } else if (entry.type == ValueType::array) {
    const auto type = cursor.take<ValueType>();
    const auto count = cursor.take<std::uint64_t>();
    entry.number = static_cast<double>(count);
    if (type != ValueType::string) cursor.skip(count, stored_size(number_type(type)));
    for (std::uint64_t i = 0; type == ValueType::string && i < count; ++i) cursor.skip(cursor.take<std::uint64_t>());
  } else {
    entry.number = take_number(cursor, number_type(entry.type));
  }
  entry.bytes = {first, cursor.position()};
  return entry;
}

Header::StoredTensor take_tensor(HeaderCursor& cursor) {
  Header::StoredTensor tensor{cursor.take_name()};
  const auto rank = cursor.take<std::uint32_t>();
  if (rank > kMostAxes) fail("it is damaged: the tensor '{}' has {} axes", printable(tensor.name), rank);
  for (std::uint32_t axis = 0; axis < rank; ++axis)
    tensor.shape.insert(tensor.shape.begin(), cursor.take<std::int64_t>());
  if (tensor.shape.empty()) tensor.shape = {1};
  tensor.type = cursor.take<std::uint32_t>();
  tensor.offset = cursor.take<std::int64_t>();
  return tensor;
}

// Of a type that is newer than Ridge, nothing is known but that it has some.
double bytes_of(const Header::StoredTensor& tensor) {
  double elements = 1;
  for (const Index size : tensor.shape) elements *= static_cast<double>(size);
  if (std::ranges::min(tensor.shape) < 1) fail("it has the shape {}", shape_text(tensor.shape));
  const TensorType* type = find_tensor_type(tensor.type);
  if (type == nullptr) return 1;
  if (tensor.shape.back() % type->block_length != 0) {
    fail("its rows of {} do not fill the blocks of {}", tensor.shape.back(), type->name);
  }
  return elements / static_cast<double>(type->block_length) * static_cast<double>(type->block_bytes);
}

// Makes the offsets count from the start of the file.
void place_tensors(std::vector<Header::StoredTensor>& tensors, Index start, Index alignment, Index file_bytes) {
  std::ranges::stable_sort(tensors, {}, &Header::StoredTensor::offset);
  std::set<std::string_view> names;
  Index end = 0;
  for (Header::StoredTensor& tensor : tensors) {
    within(fmt::format("the tensor '{}'", printable(tensor.name)), [&] {
      if (!names.insert(tensor.name).second) fail("it is there twice");
      if (tensor.offset < end || tensor.offset % alignment != 0) {
        fail("its offset of {} is inside another tensor, or is not aligned", tensor.offset);
      }
      const double own_end = static_cast<double>(tensor.offset) + bytes_of(tensor);
      if (own_end > static_cast<double>(file_bytes - start)) {
        fail("the file is cut short or damaged: it has {} bytes, and this ends at {:.0f}", file_bytes,
             own_end + static_cast<double>(start));
      }
      end = static_cast<Index>(own_end);
      tensor.offset += start;
    });
  }
}

}  // namespace

Header::Header(const Path& path) : file(std::make_shared<const InputFile>(path)) {
  HeaderCursor cursor(*file);
  if (cursor.take_bytes(kMagic.size()) != kMagic) fail("it does not start as a GGUF file does");
  const auto version = cursor.take<std::uint32_t>();
  if (version > 0 && version % (1U << 24) == 0) fail("it is big-endian");
  if (version != 2 && version != kVersion) fail("it is version {} of GGUF, and Ridge reads 2 and 3", version);
  const auto tensor_count = cursor.take<std::uint64_t>();
  const auto entry_count = cursor.take<std::uint64_t>();
  if (std::max(tensor_count, entry_count) > kMostEntries) {
    fail("it is damaged: it claims {} tensors and {} keys, and the limit is {}", tensor_count, entry_count,
         kMostEntries);
  }
  for (std::uint64_t i = 0; i < entry_count; ++i) {
    const std::string key = cursor.take_name();
    within(fmt::format("the key '{}'", printable(key)), [&] {
      if (!entries.emplace(key, take_entry(cursor)).second) fail("it is there twice");
    });
  }
  for (std::uint64_t i = 0; i < tensor_count; ++i) tensors.push_back(take_tensor(cursor));
  const Index alignment = count("general.alignment").value_or(kUsualAlignment);
  if (!std::has_single_bit(static_cast<std::uint64_t>(alignment)))
    fail("its alignment of {} is no power of two", alignment);
  place_tensors(tensors, round_up(cursor.position(), alignment), alignment, file->size());
}

std::optional<std::string> Header::text(const std::string& key) const {
  if (!entries.contains(key)) return std::nullopt;
  if (entries.at(key).type != ValueType::string) fail("the key '{}' is not text", printable(key));
  return entries.at(key).text;
}

std::optional<double> Header::number(const std::string& key) const {
  if (!entries.contains(key)) return std::nullopt;
  const Entry& entry = entries.at(key);
  if (entry.type == ValueType::string || entry.type == ValueType::array)
    fail("the key '{}' is not one number", printable(key));
  return entry.number;
}

std::optional<Index> Header::count(const std::string& key) const {
  const std::optional<double> found = number(key);
  if (!found) return std::nullopt;
  if (!(*found >= 0 && *found <= UINT32_MAX) || *found != std::floor(*found)) {
    fail("the key '{}' is {}, which is no count", printable(key), *found);
  }
  return static_cast<Index>(*found);
}

}  // namespace ridge::gguf
