#include "tools/dump/folder.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>

#include "bench/validation/exact_values.h"
#include "support/cli/table.h"
#include "support/error.h"
#include "support/io/json_output.h"
#include "support/io/npy.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr std::size_t kLongestName = 255;  // NAME_MAX

// Whether this call made it.
bool make_folder(const Path& path) {
  std::error_code error;
  const bool made = std::filesystem::create_directories(path, error);
  if (error) fail("cannot write '{}': {}", path.string(), error.message());
  return made;
}

Path claim_second(const Path& root) {
  for (std::time_t second = std::time(nullptr);; ++second) {
    Path folder = root / fmt::format("{:%Y%m%d%H%M%S}", fmt::localtime(second));
    if (make_folder(folder)) return folder;
  }
}

std::string file_name(const DumpedLayer& layer, const std::string& op_name, const DumpedTensor& tensor) {
  return fmt::format("{}.{}.{}.{}.npy", dump_name(layer.type), op_name, tensor.role, tensor.slot);
}

// The largest and the smallest finite value, or nothing.
std::array<std::string, 2> extremes_text(const Tensor& tensor) {
  std::optional<Index> most;
  std::optional<Index> least;
  for (Index i = 0; i < std::ssize(tensor.values); ++i) {
    if (!std::isfinite(tensor.values[i])) continue;
    if (!most || exact_value(tensor, i) > exact_value(tensor, *most)) most = i;
    if (!least || exact_value(tensor, i) < exact_value(tensor, *least)) least = i;
  }
  const auto text = [&](std::optional<Index> position) -> std::string {
    if (!position) return "";
    return is_integral(tensor.type) ? element_text(tensor, *position) : fmt::format("{}", tensor.values[*position]);
  };
  return {text(most), text(least)};
}

std::string statistics_line(const DumpedLayer& layer, const DumpedTensor& entry, const Tensor& tensor) {
  const std::vector<float>& values = tensor.values;
  std::vector<float> finite;
  std::ranges::copy_if(values, std::back_inserter(finite), [](float value) { return std::isfinite(value); });
  const auto [most, least] = extremes_text(tensor);
  const auto mean = [&] {
    return static_cast<float>(std::reduce(finite.begin(), finite.end(), 0.0) / static_cast<double>(finite.size()));
  };
  return csv_line({layer.type, layer.name, entry.role == "input" ? "Input" : "Output", std::to_string(entry.slot),
                   entry.stored_as, shape_text(entry.shape), most, least,
                   finite.empty() ? "" : fmt::format("{}", mean()), std::to_string(values.size()),
                   std::to_string(std::ranges::count_if(values, [](float value) { return std::isnan(value); })),
                   std::to_string(std::ranges::count(values, -HUGE_VALF)),
                   std::to_string(std::ranges::count(values, HUGE_VALF))});
}

}  // namespace

DumpFolder::DumpFolder(const Path& root, DumpSelection selection) : selection_(std::move(selection)) {
  const Manifest& manifest = selection_.manifest;
  path_ = claim_second(root) / std::to_string(manifest.setup.device_id) / dump_name(manifest.model_name) /
          manifest.model_id;
  if (!manifest.statistics) name_files();
}

// A name that is too long, not UTF-8 or not unique is cut to its first plain letters, and gains a number. Names that
// differ only in case count as equal, since a dump may be copied to a system that ignores case.
void DumpFolder::name_files() {
  constexpr std::size_t kKept = 48;
  std::vector<DumpedLayer>& layers = selection_.manifest.layers;
  std::map<std::string, Index> uses;
  for (const DumpedLayer& layer : layers) ++uses[lower_case(dump_name(layer.name))];
  Index number = 0;
  for (DumpedLayer& layer : layers) {
    std::string name = dump_name(layer.name);
    const auto too_long = [&](const DumpedTensor& tensor) {
      return file_name(layer, name, tensor).size() > kLongestName;
    };
    const bool is_text = Json::parse(json_text(name)) == name;  // the manifest can hold only UTF-8
    const bool shortened = uses[lower_case(name)] > 1 || !is_text || std::ranges::any_of(layer.tensors, too_long);
    while (shortened && uses.contains(lower_case(name)))
      name = fmt::format("{}_{}", safe_name(layer.name.substr(0, kKept)), ++number);
    for (DumpedTensor& tensor : layer.tensors) {
      tensor.file = file_name(layer, name, tensor);
      if (shortened) mapping_ += csv_line({tensor.file, file_name(layer, layer.name, tensor), layer.name});
    }
  }
}

void DumpFolder::add_run(Index run, const std::vector<Tensor>& outputs) {
  Manifest& manifest = selection_.manifest;
  const Path folder = path_ / std::to_string(run);
  make_folder(folder);
  if (!mapping_.empty()) write_file(folder / "mapping.csv", csv_line({"file", "full name", "layer"}) + mapping_);
  std::string statistics =
      csv_line({"Op Type", "Op Name", "Input/Output", "Slot", "Data Type", "Shape", "Max Value", "Min Value",
                "Avg Value", "Count", "Nan Count", "Negative Inf Count", "Positive Inf Count"});
  auto place = selection_.outputs.begin();
  for (const DumpedLayer& layer : manifest.layers) {
    for (const DumpedTensor& entry : layer.tensors) {
      const Tensor& tensor = outputs.at(*place++);
      if (manifest.statistics) {
        statistics += statistics_line(layer, entry, tensor);
      } else {
        write_npy(folder / entry.file, entry.axes.empty() ? tensor : Constant(tensor).permuted(entry.axes).tensor());
      }
    }
  }
  if (manifest.statistics) write_file(folder / "statistic.csv", statistics);
  manifest.runs.push_back(run);
  write_manifest(path_ / kManifestName, manifest);
}

}  // namespace ridge
