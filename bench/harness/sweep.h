#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "bench/harness/choices.h"
#include "bench/harness/harness.h"
#include "kernels/runtime/device.h"
#include "support/cli/command.h"
#include "support/text.h"

// The axes that both benchmark programs have.
namespace ridge {

inline bool is_part_of_all(const Provider& provider) { return provider.available() && provider.races; }

// The lower it is, the likelier an engine is to win, and so the sooner its row runs. One that is not listed, such as a
// provider that a program has added, is what its user wants to see.
inline Index usual_place(std::string_view name) {
  static constexpr std::array<std::string_view, 21> kFastestFirst = {
      "simd",  "onednn", "onnxruntime", "openvino", "tflite", "ncnn",  "xnnpack", "auto", "acl",     "mnn",  "pytorch",
      "eigen", "opencv", "tensorflow",  "opencl",   "caffe2", "caffe", "darknet", "tvm",  "clblast", "armnn"};
  const auto* found = std::ranges::find(kFastestFirst, name);
  return found != kFastestFirst.end() ? found - kFastestFirst.begin() : 0;
}

// The rows of a table of providers or engines that an option names. "all", which is also the default, is every
// available one that is meant to be fast, with the likely winners first.
template <class Table>
auto choose_rows(const Table& table, const std::string& kind, const std::vector<std::string>& given) {
  std::vector<const typename Table::value_type*> chosen;
  const auto choose = [&](const auto& row) {
    if (std::ranges::count(chosen, &row) == 0) chosen.push_back(&row);
  };
  for (const std::string& name : given.empty() ? std::vector<std::string>{"all"} : parse_names("--" + kind, given)) {
    if (lower_case(name) != "all") {
      choose(find_named(table, kind, name));
      continue;
    }
    const Index named = std::ssize(chosen);
    for (const auto& row : table) {
      if (is_part_of_all(row)) choose(row);
    }
    std::ranges::stable_sort(chosen.begin() + named, chosen.end(), {},
                             [](auto* row) { return usual_place(row->name); });
  }
  return chosen;
}

// Gives a row the name and the device that go with a provider's choices. `provider` is null for a framework.
inline void apply_choices(Row& row, const Provider* provider, const Choices& choices,
                          const std::string& more_segments = "") {
  row.choices = name_segments(choices) + more_segments;
  row.settings += row.choices;
  row.has_peaks = provider != nullptr || choices.device.empty();
  if (provider == nullptr || !provider->has_device()) return;
  row.device = [provider, choices, cpus = row.cpus()]() -> Device& { return provider->open_device(choices, cpus); };
}

inline std::vector<AskedPrecision> choose_precisions(const std::string& given) {
  std::vector<AskedPrecision> chosen;
  for (const std::string& name : parse_names("--precision", {given})) chosen.push_back(parse_asked_precision(name));
  return chosen;
}

}  // namespace ridge
