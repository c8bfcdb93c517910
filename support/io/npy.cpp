#include "support/io/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "support/error.h"
#include "support/io/archives.h"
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

struct NumpyType {
  std::string_view code;
  DataType type;
};

constexpr std::array<NumpyType, 12> kNumpyTypes = {{{"f4", DataType::f32},
                                                    {"f2", DataType::f16},
                                                    {"f8", DataType::f64},
                                                    {"i1", DataType::i8},
                                                    {"i2", DataType::i16},
                                                    {"i4", DataType::i32},
                                                    {"i8", DataType::i64},
                                                    {"u1", DataType::u8},
                                                    {"u2", DataType::u16},
                                                    {"u4", DataType::u32},
                                                    {"u8", DataType::u64},
                                                    {"b1", DataType::boolean}}};

// A description is a byte order, a kind and a size, as in "<f4".
DataType parse_type(std::string_view description) {
  const bool has_order = description.find_first_of("<>|=") == 0;
  const auto* found = std::ranges::find(kNumpyTypes, has_order ? description.substr(1) : "", &NumpyType::code);
  if (found == kNumpyTypes.end())
    fail("its element type '{}' is not supported; save it as float32", printable(description));
  return found->type;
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
    if (is_integral(stored.type)) tensor.integers[target] = stored.integers[position];
  }
  return tensor;
}

}  // namespace

Tensor parse_npy(std::string_view bytes) {
  if (!bytes.starts_with(kMagic) || bytes.size() < 12) fail("not a NumPy .npy file");
  const std::size_t length_bytes = bytes[6] == 1 ? 2 : 4;
  std::uint32_t header_length = 0;
  std::memcpy(&header_length, bytes.data() + 8, length_bytes);
  bytes.remove_prefix(8 + length_bytes);
  if (header_length > bytes.size()) fail("it ends inside its header");
  const std::string_view header = bytes.substr(0, header_length);
  bytes.remove_prefix(header_length);

  const std::string_view description = header_field(header, "descr", '\'', '\'');
  const DataType type = parse_type(description);
  const Shape shape = parse_shape(header_field(header, "shape", '(', ')'));
  if (const Index needed = stored_size(type, element_count(shape)); std::ssize(bytes) != needed) {
    fail("its shape {} needs {} bytes, and it has {}", shape_text(shape), needed, bytes.size());
  }
  Tensor tensor =
      Tensor::unpack(shape, type, description[0] == '>' ? byte_swapped(bytes, stored_size(type)).data() : bytes.data());
  if (trim(header_field(header, "fortran_order", ':', ',')) == "True") tensor = from_fortran_order(tensor);
  return tensor;
}

Tensor read_npy(const Path& path) {
  const std::string bytes = read_file(path, stored_size(DataType::f64, kMaxElements));
  return within(path.string(), [&] { return parse_npy(bytes); });
}

std::map<std::string, std::string> read_npz(const Path& path) {
  auto files = unpack_zip(read_file(path), kMaxBinaryBytes);
  if (!files) fail("{}: it is not a whole .npz file, or its arrays pass the limit of 2 GiB", path.string());
  std::map<std::string, std::string> arrays;
  for (auto& [name, bytes] : *files) {
    if (name.ends_with(".npy")) arrays[name.substr(0, name.rfind('.'))] = std::move(bytes);
  }
  return arrays;
}

void write_npy(const Path& path, const Tensor& tensor) {
  const auto* numpy = std::ranges::find(kNumpyTypes, tensor.type, &NumpyType::type);
  if (numpy == kNumpyTypes.end()) return write_npy(path, tensor.as(DataType::f32));
  constexpr Index kPreambleBytes = 10;
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   stored_size(tensor.type) == 1 ? '|' : '<', numpy->code,
                                   fmt::join(tensor.shape, ", "), tensor.shape.size() == 1 ? "," : "");
  header.resize(round_up(kPreambleBytes + std::ssize(header) + 1, 64) - kPreambleBytes, ' ');
  header.back() = '\n';

  std::string bytes(kMagic);
  bytes += {1, 0, static_cast<char>(header.size() & 255), static_cast<char>(header.size() >> 8)};
  bytes += header;
  const std::size_t start = bytes.size();
  bytes.resize(start + stored_size(tensor.type, std::ssize(tensor.values)));
  tensor.pack(bytes.data() + start);
  write_file(path, bytes);
}

}  // namespace ridge
