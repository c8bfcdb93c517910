#include "graphs/execution/tuning_records.h"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "kernels/core/descriptor.h"
#include "kernels/providers/registry.h"
#include "kernels/providers/simd/peaks.h"
#include "support/error.h"
#include "support/io/json_input.h"
#include "support/system/machine.h"

namespace ridge {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kVersionKey = "ridge_tuning_version";

Layout layout_in(const Json& name) {
  for (const Layout layout : {Layout::channels_first, Layout::channels_last, Layout::blocked8, Layout::blocked16}) {
    if (layout_name(layout) == name.get<std::string>()) return layout;
  }
  fail("there is no layout '{}'", name.get<std::string>());
}

double seconds_in(const Json& number) {
  if (number.get<double>() < 0) fail("a time is negative");
  return number;
}

Record record_in(const Json& entry) {
  Record record{{}, seconds_in(entry.at("input_conversion")), seconds_in(entry.at("output_conversion"))};
  for (const Json& timing : entry.at("timings")) {
    record.timings.push_back({timing.at("provider"), timing.at("variant"), seconds_in(timing.at("seconds")),
                              layout_in(timing.at("input")), layout_in(timing.at("output"))});
  }
  return record;
}

Records parse_records(const std::string& text) {
  try {
    const auto file = parse_shallow_json<Json>(text);
    if (!file.contains(kVersionKey)) fail("it is not a file of tuning records");
    if (file[kVersionKey] != kRecordsVersion) {
      fail("its version is {}, and this Ridge reads {}", file[kVersionKey].dump(), kRecordsVersion);
    }
    Records records;
    for (const Json& entry : file.at("records")) {
      records[{entry.at("machine"), entry.at("problem"), entry.at("threads")}] = record_in(entry);
    }
    return records;
  } catch (const Json::exception& error) {
    fail("it is not a file of tuning records: {}", error.what());
  }
}

// One record on each line, so that files diff well.
std::string records_text(const Records& records) {
  std::string lines;
  for (const auto& [key, record] : records) {
    Json entry = {{"machine", key.machine},
                  {"problem", key.problem},
                  {"threads", key.threads},
                  {"input_conversion", record.input_conversion},
                  {"output_conversion", record.output_conversion},
                  {"timings", Json::array()}};
    for (const Timing& timing : record.timings) {
      entry["timings"].push_back({{"provider", timing.provider},
                                  {"variant", timing.variant},
                                  {"seconds", timing.seconds},
                                  {"input", layout_name(timing.input)},
                                  {"output", layout_name(timing.output)}});
    }
    lines += lines.empty() ? "\n" : ",\n";
    lines += entry.dump(-1, ' ', false, Json::error_handler_t::replace);
  }
  return fmt::format("{{\"{}\": {}, \"records\": [{}\n]}}\n", kVersionKey, kRecordsVersion, lines);
}

bool is_in_this_build(const std::string& provider) {
  return std::ranges::any_of(providers(), [&](const Provider& row) { return row.name == provider && row.available(); });
}

}  // namespace

bool is_tunable(const Problem& problem) {
  const Op& op = problem.op;
  return std::holds_alternative<Conv>(op) || std::holds_alternative<Gemm>(op) || std::holds_alternative<Pool>(op);
}

RecordKey RecordKey::of(const Problem& problem, const Runtime& runtime) {
  const BasicEpilogue epilogue = problem.basic_epilogue();
  return {machine_name(runtime.device != nullptr ? &runtime.device->info() : nullptr),
          fmt::format(
              "{}/{}/{}/batch:{}{}{}", op_name(problem.op), precision_name(problem.precision), descriptor_text(problem),
              problem.inputs[0][0], epilogue.residual ? "/residual" : "",
              epilogue.activation.kind != Activation::none ? fmt::format("/{}", epilogue.activation.attributes()) : ""),
          runtime.threads.count()};
}

std::string machine_name(const DeviceInfo* device) {
  if (device != nullptr) return fmt::format("{}; {}; {}", device->name, device->platform, device->driver);
  const Machine& host = machine();
  return fmt::format("{}; {}; L2 {} KiB; L3 {} KiB", host.cpu_model, simd::instruction_set(), host.l2_bytes >> 10,
                     host.l3_bytes >> 10);
}

const Timing* Record::quickest(const std::vector<Layout>& arriving, std::string_view only) const {
  constexpr double kBaselineAdvantage = 0.99;  // the best of several noisy times looks better than it is
  const Timing* best = nullptr;
  double least = HUGE_VAL;
  for (const Timing& timing : timings) {
    const Timing& baseline = timings[0];
    const bool converts_residual = arriving.size() > 1 && arriving[1] != timing.output;
    const double seconds = timing.seconds * (&timing == &baseline ? kBaselineAdvantage : 1) +
                           (arriving[0] != timing.input ? input_conversion : 0) +
                           (converts_residual ? output_conversion : 0) +
                           (timing.output != baseline.output ? output_conversion : 0);
    if (seconds >= least || !is_in_this_build(timing.provider)) continue;
    if (!only.empty() && timing.provider != only) continue;
    best = &timing;
    least = seconds;
  }
  return best;
}

Path records_path(const std::string& named) { return named.empty() ? cache_directory() / "tuning.json" : Path(named); }

Records read_records(const Path& path) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) return {};
  const std::string text = read_file(path, kMaxRecordsBytes);
  return text.empty() ? Records() : within(path.string(), [&] { return parse_records(text); });
}

void add_records(const Path& path, const Records& records) {
  update_file(path, [&] {
    Records all = records;
    all.merge(read_records(path));
    std::string text = records_text(all);
    if (std::ssize(text) > kMaxRecordsBytes) fail("'{}' would pass {} MiB", path.string(), kMaxRecordsBytes >> 20);
    return text;
  });
}

}  // namespace ridge
