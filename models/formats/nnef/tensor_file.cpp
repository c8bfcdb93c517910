#include "models/formats/nnef/tensor_file.h"

#include <algorithm>
#include <array>

#include "models/formats/common/writing.h"
#include "support/error.h"
#include "support/numeric/elements.h"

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

template <class... Stored>
std::optional<ElementCoding> coding_with(std::uint32_t bits) {
  for (const ElementCoding& coding : {kCodingOf<Stored>...}) {
    if (coding.bytes * 8 == bits) return coding;
  }
  return std::nullopt;
}

ElementCoding coding_of(const Header& header) {
  const std::uint32_t type = header.item_type == kUnsigned && header.was_signed != 0 ? kSigned : header.item_type;
  std::optional<ElementCoding> coding;
  if (type == kFloat) {
    coding = coding_with<Half, float, double>(header.bits);
  } else if (type == kUnsigned || type == kQuantizedUnsigned) {
    coding = coding_with<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(header.bits);
  } else if (type == kSigned || type == kQuantizedSigned) {
    coding = coding_with<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(header.bits);
  }
  if (!coding) fail("items of type {} with {} bits are not supported", type, header.bits);
  return *coding;
}

// A model may have more files than a process may hold open, so each read opens its own.
Constant::Source values_in(const Path& path, ElementCoding coding) {
  return [path = std::filesystem::absolute(path), coding](Index first, std::span<float> values) {
    constexpr std::size_t kMaxAtOnce = 1 << 16;
    const InputFile file(path);
    std::vector<std::byte> stored(std::min(values.size(), kMaxAtOnce) * coding.bytes);
    while (!values.empty()) {
      const std::size_t count = std::min(values.size(), kMaxAtOnce);
      file.read(kHeaderBytes + first * coding.bytes, std::span(stored).first(count * coding.bytes));
      coding.decode(stored.data(), values.first(count));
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
  const ElementCoding coding = coding_of(header);
  const Index needed = element_count(shape) * coding.bytes;
  if (const Index held = file.size() - kHeaderBytes; held != needed) {
    fail("it is {} than a tensor of {} needs: {} bytes of values, not {}", held < needed ? "shorter" : "longer",
         shape_text(shape), held, needed);
  }
  if (header.data_bytes != needed) fail("its header counts {} bytes of values, not {}", header.data_bytes, needed);
  TensorFile::Kind kind = header.item_type == kFloat ? TensorFile::real : TensorFile::integer;
  if (header.item_type == kQuantizedUnsigned || header.item_type == kQuantizedSigned) kind = TensorFile::quantized;
  return {kind, Constant(shape, values_in(path, coding))};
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
