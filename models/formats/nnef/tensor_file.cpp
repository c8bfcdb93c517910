#include "models/formats/nnef/tensor_file.h"

#include <algorithm>
#include <array>

#include "models/formats/common/writing.h"
#include "support/error.h"

namespace ridge::nnef {
namespace {

enum ItemType : std::uint32_t { kFloat, kUnsigned, kQuantizedUnsigned, kQuantizedSigned, kSigned };

struct Header {
  std::array<std::uint8_t, 2> magic;
  std::uint8_t major_version;
  std::uint8_t minor_version;
  std::uint32_t data_bytes;
  std::uint32_t rank;
  std::array<std::uint32_t, 8> extents;
  std::uint32_t bits;
  std::uint32_t item_type;
  std::uint32_t was_signed;  // how early files mark kUnsigned items as signed
  std::array<std::uint32_t, 18> reserved;
};
constexpr Index kHeaderBytes = 128;
static_assert(sizeof(Header) == kHeaderBytes);

std::vector<DataType> types_of_each_width(std::uint32_t item_type) {
  using enum DataType;
  if (item_type == kFloat) return {f16, f32, f64};
  if (item_type == kUnsigned || item_type == kQuantizedUnsigned) return {u8, u16, u32, u64};
  if (item_type == kSigned || item_type == kQuantizedSigned) return {i8, i16, i32, i64};
  return {};
}

DataType stored_type(const Header& header) {
  const std::uint32_t item_type = header.item_type == kUnsigned && header.was_signed != 0 ? kSigned : header.item_type;
  for (const DataType type : types_of_each_width(item_type)) {
    if (stored_size(type) * 8 == header.bits) return type;
  }
  fail("items of type {} with {} bits are not supported", item_type, header.bits);
}

// A model may have more files than a process may hold open, so each read opens its own.
Constant::Source values_in(const Path& path, DataType type) {
  return [path = std::filesystem::absolute(path), type](Index first, std::span<float> values) {
    constexpr std::size_t kMaxAtOnce = 1 << 16;
    const InputFile file(path);
    const Index bytes = stored_size(type);
    std::vector<std::byte> stored(std::min(values.size(), kMaxAtOnce) * bytes);
    while (!values.empty()) {
      const std::size_t count = std::min(values.size(), kMaxAtOnce);
      file.read(kHeaderBytes + first * bytes, std::span(stored).first(count * bytes));
      traits_of(type).to_floats(stored.data(), values.first(count));
      values = values.subspan(count);
      first += static_cast<Index>(count);
    }
  };
}

TensorFile check_and_describe(const Path& path, const InputFile& file) {
  Header header{};
  if (file.size() < kHeaderBytes) fail("it is shorter than the header of a tensor file");
  file.read(0, std::as_writable_bytes(std::span(&header, 1)));
  if (header.magic[0] != 0x4E || header.magic[1] != 0xEF) fail("it is not an NNEF tensor file");
  if (header.major_version != 1 || header.minor_version != 0) {
    fail("its version is {}.{}, not 1.0", header.major_version, header.minor_version);
  }
  if (header.rank > header.extents.size()) fail("it has {} axes, and the limit is 8", header.rank);
  const Shape shape(header.extents.begin(), header.extents.begin() + header.rank);
  check_shape(shape);
  const DataType type = stored_type(header);
  const Index needed = stored_size(type, element_count(shape));
  if (const Index held = file.size() - kHeaderBytes; held != needed) {
    fail("it is {} than a tensor of {} needs: {} bytes of values, not {}", held < needed ? "shorter" : "longer",
         shape_text(shape), held, needed);
  }
  if (header.data_bytes != needed) fail("its header counts {} bytes of values, not {}", header.data_bytes, needed);
  TensorFile::Kind kind = header.item_type == kFloat ? TensorFile::real : TensorFile::integer;
  if (header.item_type == kQuantizedUnsigned || header.item_type == kQuantizedSigned) kind = TensorFile::quantized;
  return {kind, Constant(shape, values_in(path, type))};
}

}  // namespace

TensorFile read_tensor_file(const Path& path) {
  if (std::error_code unseen; !std::filesystem::is_regular_file(path, unseen))
    fail("'{}' is not a file", path.string());
  check_downloaded(path);
  const InputFile file(path);
  return within(fmt::format("'{}'", path.string()), [&] { return check_and_describe(path, file); });
}

std::string tensor_file_bytes(const Constant& values) {
  constexpr Index kBits = 32;
  if (values.size() >= (Index{1} << kBits) / (kBits / 8)) fail<Unsupported>("a tensor of 4 GiB or more");
  Header header{.magic = {0x4E, 0xEF},
                .major_version = 1,
                .data_bytes = static_cast<std::uint32_t>(values.size() * kBits / 8),
                .rank = static_cast<std::uint32_t>(values.shape().size()),
                .bits = kBits,
                .item_type = kFloat};
  std::ranges::copy(values.shape(), header.extents.begin());
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof(header));
  append_floats(bytes, values);
  return bytes;
}

Path file_of_label(std::string_view label) {
  // A leading slash stands for the model's folder.
  Path path = Path(std::string(label) + ".dat").relative_path().lexically_normal();
  if (*path.begin() == "..") fail("its label '{}' leads out of the model's folder", label);
  return path;
}

}  // namespace ridge::nnef
