#include "bench/reports/row_name.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "kernels/types/precision.h"
#include "support/text.h"

namespace ridge {
namespace {

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

RowName::Kind kind_of_name(const std::vector<std::string_view>& parts) {
  if (parts.size() <= 4) return RowName::other;
  // A file that only a framework reads may be in any type.
  if ((parts[3].starts_with("prompt:") || parts[3].starts_with("generate:")) && parts[4].starts_with("batch:"))
    return RowName::network;
  if (!is_precision_name(parts[2])) return RowName::other;
  if (parts[3].starts_with("shape:")) return RowName::network;
  // The last two are the families of what did not load.
  const bool is_family = is_among(
      parts[0], {"conv", "gemm", "pool", "deconv", "matmul", "attention", "norm", "softmax", "model", "shapes"});
  return is_family ? RowName::kernel : RowName::other;
}

}  // namespace

RowName::RowName(const std::string& name) {
  const std::vector<std::string_view> parts = split(name, '/');
  std::size_t named = 1;  // the parts before the settings
  kind = kind_of_name(parts);
  if (kind == other) {
    const auto is_setting = [](std::string_view part) {
      return is_among(part, {"real_time", "manual_time", "process_time"}) ||
             parse_number<double>(split(part, ':').back());
    };
    for (named = parts.size(); named > 1 && is_setting(parts[named - 1]);) --named;
    subject.assign(name.data(), parts[named - 1].data() + parts[named - 1].size());
  } else {
    named = kind == kernel ? 4 : 3;
    subject = kind == kernel ? fmt::format("{} {}", parts[0], parts[3]) : std::string(parts[0]);
    engine = parts[1];
    contender = parts[2] == "f32" ? engine : fmt::format("{} {}", engine, parts[2]);
    axes.emplace_back(kind == kernel ? "family" : "model", parts[0]);
    if (kind == kernel) axes.emplace_back("problem", parts[3]);
    axes.emplace_back("engine", engine);
    axes.emplace_back("precision", parts[2]);
  }
  int unnamed = 0;
  for (const std::string_view part : std::span(parts).subspan(named)) {
    const std::size_t colon = part.find(':');
    const Axis axis(colon == std::string_view::npos ? "" : part.substr(0, colon), part.substr(colon + 1));
    if (axis.first.empty() && parse_number<double>(part)) {
      settings[++unnamed == 1 ? "argument" : fmt::format("argument{}", unnamed)] = part;
    }
    if (is_among(axis.first, {"", "iterations", "repeats", "min_time", "min_warmup_time"})) continue;
    if (kind != other) axes.push_back(axis);
    if (is_of_contender(axis)) {
      contender += fmt::format(" {}", part);
    } else {
      settings[axis.first] = axis.second;
    }
  }
}

bool is_of_contender(const Axis& axis) {
  return is_among(axis.first, {"engine", "algorithm", "device", "without", "trials"});
}

bool is_textual(const Axis& axis) {
  return is_among(axis.first, {"model", "problem", "engine", "shape", "input", "tensors", "device", "machine"});
}

std::string axis_text(const Axis& axis) {
  const auto& [key, value] = axis;
  if (is_among(key, {"model", "family", "problem", "engine", "precision", "shape"})) return value;
  if (!is_among(key, {"cores", "threads", "streams"})) return fmt::format("{} {}", key, value);
  return counted(parse_number<long>(value).value_or(0), std::string_view(key).substr(0, key.size() - 1));
}

}  // namespace ridge
