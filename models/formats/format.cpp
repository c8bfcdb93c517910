#include "models/formats/format.h"

#include <fmt/format.h>

#include <algorithm>

#include "models/formats/ncnn/reader.h"
#include "models/formats/onnx/reader.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

struct Format {
  std::string_view name;
  std::string_view extension;
  bool (*recognises)(std::string_view head);
  Model (*read)(const Path& path, const ModelOptions& options);
};

constexpr std::array<Format, 2> kFormats = {{
    {"ncnn", ".param", ncnn::recognises, ncnn::read},
    {"onnx", ".onnx", onnx_format::recognises, onnx_format::read},
}};

// The start of a file, unless it is what a failed download leaves in a model's place.
std::string read_head(const Path& path) {
  const InputFile file(path);
  if (file.size() == 0) fail("'{}' is empty", path.string());
  std::string head(std::min(file.size(), Index{256}), '\0');
  file.read(0, std::as_writable_bytes(std::span(head)));
  const std::string text = lower_case(trim(head));
  if (text.starts_with("version https://git-lfs")) {
    fail("'{}' is a Git LFS pointer, not the file itself; fetch it with 'git lfs pull'", path.string());
  }
  if (text.starts_with("<!doctype html") || text.starts_with("<html")) {
    fail("'{}' is an HTML page, not a model; download the raw file", path.string());
  }
  return head;
}

const Format& find_format(const Path& path) {
  const std::string head = read_head(path);
  auto format = std::ranges::find_if(kFormats, [&](const Format& row) { return row.recognises(head); });
  if (format == kFormats.end())
    format = std::ranges::find(kFormats, lower_case(path.extension().string()), &Format::extension);
  if (format != kFormats.end()) return *format;
  std::vector<std::string> known;
  known.reserve(kFormats.size());
  for (const Format& row : kFormats) known.push_back(fmt::format("{} ({})", row.name, row.extension));
  fail("'{}' is not a model in a format that Ridge reads: {}", path.string(), fmt::join(known, ", "));
}

}  // namespace

Model read_model_file(const Path& path, const ModelOptions& options) {
  const Format& format = find_format(path);
  Model model = format.read(path, options);
  model.format = format.name;
  return model;
}

std::optional<Path> find_weights(const Path& structure, std::string_view extension, const ModelOptions& options) {
  std::optional<Path> found = options.weights;
  if (const Path usual = Path(structure).replace_extension(extension); !found && std::filesystem::exists(usual)) {
    found = usual;
  }
  std::error_code unlisted;
  for (const auto& entry :
       std::filesystem::directory_iterator(std::filesystem::absolute(structure).parent_path(), unlisted)) {
    const Path& other = entry.path();
    if (!found && other.stem() == structure.stem() && lower_case(other.extension().string()) == extension)
      found = other;
  }
  if (found && InputFile(*found).size() > 0) read_head(*found);
  return found;
}

}  // namespace ridge
