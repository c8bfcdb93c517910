#include "models/formats/registry.h"

#include <fmt/format.h>

#include <algorithm>

#include "models/formats/caffe/reader.h"
#include "models/formats/caffe2/reader.h"
#include "models/formats/common/synthetic_mark.h"
#include "models/formats/darknet/reader.h"
#include "models/formats/gguf/reader.h"
#include "models/formats/huggingface/reader.h"
#include "models/formats/ncnn/reader.h"
#include "models/formats/nnef/reader.h"
#include "models/formats/onnx/reader.h"
#include "models/formats/tensorflow/reader.h"
#include "models/formats/tflite/reader.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

std::string format_names() { return fmt::format("{}", fmt::join(names_of(formats()), ", ")); }

// The file that stands for a folder.
Path file_within(const Path& folder, const std::string& chosen) {
  std::vector<std::string_view> sought;
  for (const Format& format : formats()) {
    if (!chosen.empty() && format.name != lower_case(chosen)) continue;
    for (const std::string_view name : format.files_in_folder) {
      if (const std::optional<Path> found = find_beside(folder / "", name)) return *found;
      sought.push_back(name);
    }
  }
  if (sought.empty()) fail("'{}' is a folder, and a {} model is a file", folder.string(), chosen);
  fail("'{}' is a folder with none of {}", folder.string(), fmt::join(sought, ", "));
}

}  // namespace

const std::vector<Format>& formats() {
  // Those with the most distinctive signatures come first.
  static const std::vector<Format> table = {
      gguf::format(),    tflite::format(),     ncnn::format(),   onnx_format::format(), nnef::format(),
      darknet::format(), tensorflow::format(), caffe2::format(), caffe::format(),       huggingface::format()};
  return table;
}

std::string format_help() { return "The model's format, where the file does not show it: " + format_names(); }

const Format* recognise_format(const Path& file) {
  const std::string head = read_head(file, kHeadBytes);
  const auto format = std::ranges::find_if(formats(), [&](const Format& row) { return row.recognises(head); });
  return format != formats().end() ? &*format : nullptr;
}

const Format& find_format(const Path& file, const std::string& chosen) {
  if (InputFile(file).size() == 0) fail("'{}' is empty", file.string());
  check_downloaded(file);
  if (!chosen.empty()) return find_named(formats(), "format", chosen);
  if (const Format* sure = recognise_format(file)) return *sure;
  const std::string extension = lower_case(file.extension().string());
  const auto format = std::ranges::find_if(
      formats(), [&](const Format& row) { return std::ranges::count(row.extensions, extension) > 0; });
  if (format != formats().end()) return *format;
  fail("'{}' is not a model in a format that Ridge reads: {}", file.string(), format_names());
}

Model read_model_file(const Path& path, const ModelOptions& options) {
  if (!options.format.empty()) find_named(formats(), "format", options.format);
  const Path file = std::filesystem::is_directory(path) ? file_within(path, options.format) : path;
  // A config.json need not say what it is for.
  const bool is_config = options.format.empty() && lower_case(file.filename().string()) == "config.json";
  const Format& format = find_format(file, is_config ? "huggingface" : options.format);
  Model model;
  const std::set<Path> files = files_read_by([&] { model = format.read(file, options); });
  model.has_stored_weights = model.trained;
  model.trained = model.has_stored_weights && std::ranges::none_of(files, is_marked_synthetic);
  model.format = format.name;
  if (model.structure_file.empty()) model.structure_file = file;
  return model;
}

}  // namespace ridge
