#include "tools/dump/manifest.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/io/json_input.h"

namespace ridge {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DumpedTensor, file, role, slot, tensor, made_by, shape, axes, stored_as)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DumpedLayer, name, type, sources, kernels, tensors)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Setup, engine, precision, threads, algorithm, device_id, fused)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, model_name, model_id, setup, statistics, runs, layers, ran_as,
                                   without_file)

namespace {

constexpr const char* kDumpVersionKey = "ridge_dump_version";
constexpr int kDumpVersion = 1;

void check_entry(const DumpedTensor& tensor) {
  const bool is_order = std::ranges::is_permutation(tensor.axes, natural_order(std::ssize(tensor.shape)));
  if (Path(tensor.file).has_parent_path() || tensor.made_by.empty() || !(tensor.axes.empty() || is_order)) {
    fail("its entry for '{}' is damaged", tensor.file);
  }
}

}  // namespace

void write_manifest(const Path& file, const Manifest& manifest) {
  nlohmann::json json = manifest;
  json[kDumpVersionKey] = kDumpVersion;
  write_file(file, json.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
}

Manifest read_manifest(const Path& file) {
  const std::string text = read_text(file);
  return within(file.string(), [&] {
    try {
      const auto json = parse_shallow_json<nlohmann::json>(text);
      if (json.at(kDumpVersionKey) != kDumpVersion) {
        fail("its version is {}, and this Ridge reads {}", json[kDumpVersionKey].dump(), kDumpVersion);
      }
      auto manifest = json.get<Manifest>();
      for (const DumpedLayer& layer : manifest.layers) std::ranges::for_each(layer.tensors, check_entry);
      return manifest;
    } catch (const nlohmann::json::exception& error) {
      fail("it is not the manifest of a dump: {}", error.what());
    }
  });
}

}  // namespace ridge
