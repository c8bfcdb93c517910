#include "tools/compile/backend.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/cli/command.h"
#include "support/cli/table.h"
#include "support/error.h"
#include "support/text.h"
#include "tools/compile/platform.h"

namespace ridge::compile {
namespace {

struct Feature {
  std::string_view name;
  std::string_view help;
};

constexpr std::array<Feature, 5> kFeatures = {{
    {"selftest", "main.c checks a seeded input against the reference's output, and exits 0 or 1"},
    {"benchmark", "main.c times the model, and prints Google Benchmark's JSON"},
    {"profile", "layers can be run one by one, and main.c prints the time of each"},
    {"int8", "quantise a model that has no scales of its own, on a seeded input"},
    {"autotuned", "use the algorithms of the tuning records; --records implies it"},
}};

}  // namespace

std::vector<Key> Backend::keys() const {
  std::vector<Key> all = {
      {"prefix", "model", "what the symbols start with"},
      {"max_ram", "", "fail past this many bytes of RAM, as 61440 or 60K"},
      {"max_rom", "", "fail past this many bytes of ROM"},
      {"input_shapes", "", "[NAME:]1x3x96x96,... as the model's file orders the axes"},
      {"output_shapes", "", "the same, to see an output's values in another shape"},
      {"input_types", "", "[NAME:]f32|int8,...; by default, as the network holds each"},
      {"output_types", "", "the same for outputs"},
  };
  all.insert(all.end(), own_keys.begin(), own_keys.end());
  return all;
}

const std::vector<Backend>& backends() {
  static const std::vector<Backend> table = {c_backend(), simd_backend(), opencl_backend()};
  return table;
}

std::set<std::string> choose_features(const Backend& backend, const std::vector<std::string>& given, bool has_records) {
  const auto accepts = [&](std::string_view feature) { return std::ranges::count(backend.features, feature) > 0; };
  std::set<std::string> chosen;
  for (const std::string& name : parse_names("-f", given)) {
    const std::string_view feature = find_named(kFeatures, "feature", name).name;
    if (!accepts(feature)) {
      fail("the {} backend does not have the feature '{}'; it has {}", backend.name, feature,
           fmt::join(backend.features, ", "));
    }
    chosen.emplace(feature);
  }
  if (has_records && !accepts("autotuned")) fail("--records: the {} backend has no tuner", backend.name);
  if (has_records) chosen.insert("autotuned");
  if (chosen.contains("autotuned") && chosen.contains("int8")) {
    fail("the features 'int8' and 'autotuned' do not go together: tuning records are for f32");
  }
  return chosen;
}

std::string describe_backends() {
  std::vector<TableRow> rows;
  rows.reserve(kFeatures.size());
  for (const Feature& feature : kFeatures) rows.push_back({"", std::string(feature.name), std::string(feature.help)});
  std::string text = "Features:\n" + format_table(rows, "<");
  rows.clear();
  for (const Platform& platform : platforms()) rows.push_back({"", platform.name, platform.summary});
  text += "\nPlatforms:\n" + format_table(rows, "<");
  for (const Backend& backend : backends()) {
    text += fmt::format("\nBackend {}: {}\n  features: {}\n  platforms: {}\n", backend.name, backend.summary,
                        fmt::join(backend.features, ", "), fmt::join(backend.platforms, ", "));
    rows.clear();
    for (const Key& key : backend.keys()) {
      const std::string unset = key.required ? "required" : "optional";
      rows.push_back({"", backend.name + "." + key.name,
                      key.default_value.empty() ? unset : "default " + key.default_value, key.help});
    }
    text += format_table(rows, "<");
  }
  return text;
}

}  // namespace ridge::compile
