#include "support/io/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "support/error.h"
#include "support/numeric/elements.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

// The text between `open` and `close` that follows a key in the header, which is a Python dictionary.
std::string_view header_field(std::string_view header, std::string_view key, char open, char close) {
  const std::size_t start = header.find(open, header.find(':', header.find(key)));
  const std::size_t end = start == std::string_view::npos ? start : header.find(close, start + 1);
  if (end == std::string_view::npos) fail("its header has no '{}'", key);
  return header.substr(start + 1, end - start - 1);
}

Shape parse_shape(std::string_view tuple) {
  Shape shape;
  for (const std::string_view piece : split(tuple, ',')) {
    if (trim(piece).empty()) continue;
    const std::optional<Index> extent = parse_number<Index>(trim(piece));
    if (!extent) fail("its shape ({}) is not a list of numbers", tuple);
    shape.push_back(*extent);
  }
  check_shape(shape);
  return shape;
}

// A type is its byte order, its kind and its size, as in "<f4".
ElementCoding parse_coding(std::string_view type) {
  static const std::map<std::string_view, ElementCoding> codings = {
      {"f2", kCodingOf<Half>},          {"f4", kCodingOf<float>},         {"f8", kCodingOf<double>},
      {"i1", kCodingOf<std::int8_t>},   {"i2", kCodingOf<std::int16_t>},  {"i4", kCodingOf<std::int32_t>},
      {"i8", kCodingOf<std::int64_t>},  {"u1", kCodingOf<std::uint8_t>},  {"u2", kCodingOf<std::uint16_t>},
      {"u4", kCodingOf<std::uint32_t>}, {"u8", kCodingOf<std::uint64_t>}, {"b1", kCodingOf<std::uint8_t>}};
  if (type.find_first_of("<>|=") != 0 || !codings.contains(type.substr(1)))
    fail("its element type '{}' is not supported; save it as float32", printable(type));
  return codings.at(type.substr(1));
}

std::string byte_swapped(std::string_view elements, Index element_bytes) {
  std::string swapped(elements);
  for (auto first = swapped.begin(); first != swapped.end(); first += element_bytes)
    std::reverse(first, first + element_bytes);
  return swapped;
}

Tensor from_fortran_order(const Tensor& stored) {
  Tensor tensor = stored;
  const Shape strides = dense_strides(stored.shape);
  for (Index position = 0; position < std::ssize(stored.values); ++position) {
    Index target = 0;
    Index rest = position;
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      target += rest % stored.shape[axis] * strides[axis];
      rest /= stored.shape[axis];
    }
    tensor.values[target] = stored.values[position];
  }
  return tensor;
}

NpyArray parse_npy(std::string_view bytes) {
  if (!bytes.starts_with(kMagic) || bytes.size() < 12) fail("not a NumPy .npy file");
  const std::size_t length_bytes = bytes[6] == 1 ? 2 : 4;
  std::uint32_t header_length = 0;
  std::memcpy(&header_length, bytes.data() + 8, length_bytes);
  bytes.remove_prefix(8 + length_bytes);
  if (header_length > bytes.size()) fail("it ends inside its header");
  const std::string_view header = bytes.substr(0, header_length);
  bytes.remove_prefix(header_length);

  const std::string_view type = header_field(header, "descr", '\'', '\'');
  const ElementCoding coding = parse_coding(type);
  Tensor tensor{parse_shape(header_field(header, "shape", '(', ')'))};
  const Index count = element_count(tensor.shape);
  if (std::ssize(bytes) != count * coding.bytes) {
    fail("its shape {} needs {} bytes, and it has {}", shape_text(tensor.shape), count * coding.bytes, bytes.size());
  }
  tensor.values.resize(count);
  coding.decode(type[0] == '>' ? byte_swapped(bytes, coding.bytes).data() : bytes.data(), tensor.values);
  if (trim(header_field(header, "fortran_order", ':', ',')) == "True") tensor = from_fortran_order(tensor);
  return {std::move(tensor), type[1] == 'i' || type[1] == 'u'};
}

}  // namespace

NpyArray read_npy_array(const Path& path) {
  const std::string bytes = read_file(path, kMaxElements * kCodingOf<double>.bytes);
  return within(path.string(), [&] { return parse_npy(bytes); });
}

Tensor read_npy(const Path& path) { return read_npy_array(path).tensor; }

void write_npy(const Path& path, const Tensor& tensor) {
  constexpr Index kPreambleBytes = 10;
  std::string header = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}{}), }}",
                                   fmt::join(tensor.shape, ", "), tensor.shape.size() == 1 ? "," : "");
  header.resize(round_up(kPreambleBytes + std::ssize(header) + 1, 64) - kPreambleBytes, ' ');
  header.back() = '\n';

  std::string bytes(kMagic);
  bytes += {1, 0, static_cast<char>(header.size() & 255), static_cast<char>(header.size() >> 8)};
  bytes += header;
  bytes.append(reinterpret_cast<const char*>(tensor.values.data()), tensor.values.size() * sizeof(float));
  write_file(path, bytes);
}

}  // namespace ridge
