#include "models/formats/huggingface/safetensors.h"

#include <algorithm>
#include <functional>
#include <memory>

#include "models/formats/common/format.h"
#include "models/formats/huggingface/json_file.h"
#include "support/text.h"

namespace ridge::huggingface {
namespace {

DataType element_type(const std::string& name) {
  if (name != "F32" && name != "F16" && name != "BF16") fail("Ridge does not read its type, {}", printable(name));
  return name == "F32" ? DataType::f32 : (name == "F16" ? DataType::f16 : DataType::bf16);
}

Shape whole_numbers(const Json& list) {
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), std::mem_fn(&Json::is_number_integer))) {
    fail("its shape and its offsets must be lists of whole numbers");
  }
  return list;
}

// `start` is where the file's data begins.
Constant described_tensor(const Json& description, const std::shared_ptr<const InputFile>& file, Index start) {
  const DataType type = element_type(description.at("dtype"));
  const Shape shape = whole_numbers(description.at("shape"));
  check_shape(shape);
  const Shape offsets = whole_numbers(description.at("data_offsets"));
  if (offsets.size() != 2) fail("it has {} offsets", offsets.size());
  const Index first = offsets[0];
  const Index end = offsets[1];
  if (first < 0 || end < first || end - first != stored_size(type, element_count(shape))) {
    fail("its bytes from {} to {} do not fit its shape of {}", first, end, shape_text(shape));
  }
  if (end > file->size() - start)
    fail("the file is cut short: it has {} bytes, and this ends at {}", file->size(), end);
  return Constant::stored(shape, type, [file, own = start + first](Index offset, std::span<std::byte> bytes) {
    file->read(own + offset, bytes);
  });
}

}  // namespace

std::map<std::string, Constant> read_safetensors(const Path& path) {
  constexpr Index kLongestHeader = Index{100} << 20;
  check_downloaded(path);
  const auto file = std::make_shared<const InputFile>(path);
  Index length = -1;
  constexpr Index kLengthBytes = sizeof(length);
  if (file->size() >= kLengthBytes) file->read(0, std::as_writable_bytes(std::span(&length, 1)));
  if (length < 0 || length > std::min(kLongestHeader, file->size() - kLengthBytes)) {
    fail("'{}' is cut short, or is no safetensors file: its header does not fit in it", path.string());
  }
  std::string header(length, '\0');
  file->read(kLengthBytes, std::as_writable_bytes(std::span(header)));
  return with_json(path, header, [&](const Json& document) {
    std::map<std::string, Constant> tensors;
    for (const auto& item : document.items()) {
      if (item.key() == "__metadata__") continue;
      tensors[item.key()] = within(fmt::format("the tensor '{}'", printable(item.key())),
                                   [&] { return described_tensor(item.value(), file, kLengthBytes + length); });
    }
    return tensors;
  });
}

}  // namespace ridge::huggingface
