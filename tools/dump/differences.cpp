#include "tools/dump/differences.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "bench/validation/accuracy_check.h"
#include "bench/validation/exact_values.h"
#include "kernels/validation/tolerance.h"
#include "support/error.h"
#include "support/io/npy.h"
#include "support/text.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;

struct OpenDump {
  Path folder;
  Manifest manifest;
  std::vector<DumpedTensor> tensors;  // each once
};

Path manifest_under(const Path& folder) {
  constexpr int kDeepest = 4;  // from a dump's root
  std::set<Path> found;
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::end(entry); ++entry) {
    if (entry.depth() == kDeepest) entry.disable_recursion_pending();
    if (entry->path().filename() == kManifestName) found.insert(*entry);
  }
  if (found.empty()) fail("'{}' holds no dump: there is no {} in it", folder.string(), kManifestName);
  if (found.size() > 1) {
    fail("'{}' holds {} dumps; name one, such as '{}'", folder.string(), found.size(),
         found.rbegin()->parent_path().string());
  }
  return *found.begin();
}

OpenDump open_dump(const Path& given) {
  if (!fs::exists(given)) fail("cannot read '{}': there is no such file or folder", given.string());
  const Path path = fs::canonical(given);
  const std::optional<Index> run = parse_number<Index>(path.filename().string());
  const bool is_run = run && fs::is_regular_file(path.parent_path() / kManifestName);
  const Path file =
      is_run ? path.parent_path() / kManifestName : (fs::is_directory(path) ? manifest_under(given) : given);
  OpenDump dump{file.parent_path(), read_manifest(file)};
  if (is_run) dump.manifest.runs = {*run};
  if (dump.manifest.statistics) fail("'{}' has only statistics, and no tensors to compare", given.string());
  std::set<std::string> seen;
  for (const DumpedLayer& layer : dump.manifest.layers) {
    std::ranges::copy_if(layer.tensors, std::back_inserter(dump.tensors),
                         [&](const DumpedTensor& tensor) { return seen.insert(tensor.tensor).second; });
  }
  return dump;
}

// Pairs the runs that have the same number. If each side has only one run, those two are paired.
std::vector<std::array<Index, 2>> pair_runs(const std::vector<Index>& first, const std::vector<Index>& second) {
  if (first.size() == 1 && second.size() == 1) return {{first[0], second[0]}};
  std::vector<std::array<Index, 2>> pairs;
  for (const Index run : first) {
    if (std::ranges::count(second, run) > 0) pairs.push_back({run, run});
  }
  if (pairs.empty()) fail("the two dumps have no run in common");
  return pairs;
}

Tensor read_channels_first(const OpenDump& dump, Index run, const DumpedTensor& entry) {
  Tensor tensor = read_npy(dump.folder / std::to_string(run) / entry.file);
  if (entry.axes.empty() || entry.axes.size() != tensor.shape.size()) return tensor;
  return Constant(std::move(tensor)).permuted(inverse_order(entry.axes)).tensor();
}

Difference measure_difference(const Tensor& first, const Tensor& second, double tolerance, bool in_int8 = false) {
  const auto squeezed = [](Shape shape) {
    std::erase(shape, 1);
    return shape;
  };
  const bool alike = squeezed(first.shape) == squeezed(second.shape);
  Difference made{.shapes = {first.shape, second.shape},
                  .distance = alike ? exact_distance(second, first) : distance_between({}, first.values)};
  made.divergence = alike ? kl_divergence(second.values, first.values) : NAN;
  // Integers must be equal, unless a low precision may have rounded the real numbers that decide them.
  const bool has_own_rule =
      is_integral(first.type) ? is_integral(second.type) && tolerance <= kNetworkTolerance : in_int8;
  const auto has_nan = [](const Tensor& tensor) {
    return std::ranges::any_of(tensor.values, [](float x) { return std::isnan(x); });
  };
  if (!alike) {
    made.fault = fmt::format("the shapes are {} and {}", shape_text(first.shape), shape_text(second.shape));
  } else if (has_nan(first) || has_nan(second)) {
    made.fault = has_nan(first) ? (has_nan(second) ? "NaN in both" : "NaN in the first") : "NaN in the second";
  } else if (std::isnan(made.distance.error)) {
    made.fault = "an infinity on one side";
  } else if (has_own_rule && is_finite(first)) {
    const Finding found = worst_finding(second, {first, Precision::int8});
    if (found.ratio_to_limit > 1) made.mismatch = found.text;
  }
  return made;
}

// Two runs of one set-up round alike, so any real difference stands out.
double tolerance_between(const Manifest::Setup& first, const Manifest::Setup& second) {
  constexpr std::array kByPrecision = {kNetworkTolerance, kHalfTolerance, kBfloat16Tolerance, 0.2};
  if (first == second) return kKernelTolerance;
  return kByPrecision.at(
      static_cast<int>(arithmetic_of(std::max(parse_precision(first.precision), parse_precision(second.precision)))));
}

}  // namespace

Differences compare_arrays(const Path& first, const Path& second) {
  Difference difference = measure_difference(read_npy(first), read_npy(second), kKernelTolerance);
  difference.tensor = first.stem();
  difference.layers = {difference.tensor};
  return {.tensors = {difference}, .default_tolerance = kKernelTolerance};
}

Differences compare_dumps(const Path& first, const Path& second, const Counterparts& by_structure) {
  const std::array dumps = {open_dump(first), open_dump(second)};
  Differences all{.default_tolerance = tolerance_between(dumps[0].manifest.setup, dumps[1].manifest.setup)};
  const bool in_int8 = dumps[0].manifest.setup.precision == "int8" && dumps[1].manifest.setup.precision == "int8";
  std::array<std::map<std::string_view, const DumpedTensor*>, 2> by_name;
  for (const int side : {0, 1}) {
    for (const DumpedTensor& entry : dumps[side].tensors) by_name.at(side)[entry.tensor] = &entry;
  }
  Counterparts pairs;
  for (const DumpedTensor& entry : dumps[0].tensors) {
    if (by_name[1].contains(entry.tensor)) pairs[entry.tensor] = entry.tensor;
  }
  if (by_structure.size() > pairs.size()) pairs = by_structure;
  std::array<std::set<std::string_view>, 2> paired;
  for (const auto& [one, other] : pairs) {
    paired[0].insert(one);
    paired[1].insert(other);
  }
  for (const int side : {0, 1}) {
    for (const DumpedTensor& entry : dumps[side].tensors) {
      if (!paired[side].contains(entry.tensor)) all.alone[side].push_back(entry.tensor);
    }
  }
  if (pairs.empty()) fail("the two dumps have no tensor in common");
  if (const std::size_t fewer = std::min(by_name[0].size(), by_name[1].size()); 4 * pairs.size() < fewer) {
    fail("only {} of {} tensors are on both sides; to compare two files of one model, name them and not their dumps",
         pairs.size(), fewer);
  }
  for (const std::array<Index, 2>& runs : pair_runs(dumps[0].manifest.runs, dumps[1].manifest.runs)) {
    for (const DumpedTensor& entry : dumps[0].tensors) {
      if (!pairs.contains(entry.tensor)) continue;
      const DumpedTensor* other = by_name[1].at(pairs[entry.tensor]);
      Difference& difference = all.tensors.emplace_back(
          measure_difference(read_channels_first(dumps[0], runs[0], entry),
                             read_channels_first(dumps[1], runs[1], *other), all.default_tolerance, in_int8));
      // Where only one side fused, the cause may lie anywhere in its group.
      const bool other_fused = other->tensor == entry.tensor && other->made_by.size() > entry.made_by.size();
      difference.layers = other_fused ? other->made_by : entry.made_by;
      difference.tensor = entry.tensor;
      difference.run = runs[0];
    }
  }
  return all;
}

}  // namespace ridge
