#include "kernels/providers/clblast/tuner_results.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>

#include "support/error.h"
#include "support/io/files.h"
#include "support/io/json_input.h"
#include "support/text.h"

namespace ridge::clblast {
namespace {

constexpr std::array kKernels = {"Copy",  "GemmRoutine", "Pad",   "Padtranspose", "Transpose",   "Xconvgemm",
                                 "Xgemm", "XgemmDirect", "Xgemv", "XgemvFast",    "XgemvFastRot"};

struct Result {
  std::string kernel;
  double time;
  KernelParameters parameters;
};

std::set<Path> list_files(const Path& folder) {
  std::set<Path> files;
  std::error_code error;
  for (const Path& file : std::filesystem::directory_iterator(folder, error)) {
    if (file.filename().string().starts_with("clblast_") && file.extension() == ".json") files.insert(file);
  }
  if (error) fail("cannot read '{}': {}", folder.string(), error.message());
  if (files.empty()) fail("'{}' has no files from CLBlast's tuners, such as clblast_xgemm_1_32.json", folder.string());
  return files;
}

// A family such as xgemm_direct_2 is one stage of the search for the kernel XgemmDirect.
std::optional<std::string> kernel_of(std::string family) {
  std::erase_if(family, [](unsigned char letter) { return std::isalpha(letter) == 0; });
  const auto* found = std::ranges::find(kKernels, family, lower_case);
  return found != kKernels.end() ? std::optional(*found) : std::nullopt;
}

std::vector<Result> parse_results(const std::string& text, std::string_view device_name) {
  try {
    const auto file = parse_shallow_json<nlohmann::json>(text);
    const std::optional<std::string> kernel = kernel_of(file.at("kernel_family"));
    const std::string device = file.at("device");
    if (!kernel || file.at("precision") != "32" || words(device) != words(device_name)) return {};
    std::vector<Result> results;
    for (const nlohmann::json& result : file.at("results")) {
      results.push_back({*kernel, result.at("time"), result.at("parameters")});
    }
    return results;
  } catch (const nlohmann::json::exception& error) {
    fail("it is not the result of one of CLBlast's tuners: {}", error.what());
  }
}

}  // namespace

std::map<std::string, KernelParameters> read_tuner_results(const Path& folder, std::string_view device_name) {
  std::vector<Result> results;
  for (const Path& file : list_files(folder)) {
    const std::string text = read_text(file);
    std::ranges::move(within(file.string(), [&] { return parse_results(text, device_name); }),
                      std::back_inserter(results));
  }
  std::ranges::stable_sort(results, {}, &Result::time);
  std::map<std::string, KernelParameters> fastest;
  for (const Result& result : results) fastest.try_emplace(result.kernel, result.parameters);
  return fastest;
}

}  // namespace ridge::clblast
