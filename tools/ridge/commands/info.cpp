#include <algorithm>

#include "bench/hardware/peaks.h"
#include "bench/reports/context.h"
#include "kernels/core/provider.h"
#include "kernels/providers/registry.h"
#include "kernels/runtime/device.h"
#include "support/cli/console.h"
#include "support/cli/table.h"
#include "support/error.h"
#include "support/io/json_output.h"
#include "support/system/machine.h"
#include "tools/ridge/commands/commands.h"

namespace ridge {
namespace {

// 1, 2, 4, ... and all the usable CPUs.
Json list_peaks() {
  Json measured = Json::array();
  const Index most = machine().usable_cpus();
  for (Index doubled = 1; doubled < 2 * most; doubled *= 2) {
    const Index cpus = std::min(doubled, most);
    measured.push_back({{"threads", cpus},
                        {"peak_gflops", peaks(cpus).peak_gflops},
                        {"int8_peak_gflops", peaks(cpus, Precision::int8).peak_gflops},
                        {"cache_gbps", measure_cache_gbps(cpus)},
                        {"memory_gbps", peaks(cpus).memory_gbps}});
  }
  return measured;
}

// A device that cannot be measured is listed all the same.
Json describe_device(const Provider& provider, const DeviceInfo& listed) {
  Json json = {{"index", listed.index},
               {"name", listed.name},
               {"type", listed.type},
               {"platform", listed.platform},
               {"platform_version", listed.platform_version},
               {"driver", listed.driver},
               {"compute_units", listed.compute_units},
               {"max_work_group", listed.max_group_items},
               {"local_bytes", listed.local_bytes},
               {"max_buffer_bytes", listed.max_buffer_bytes}};
  try {
    Device& device = provider.open_device({.device = std::to_string(listed.index)}, machine().usable_cpus());
    json["compute_units"] = device.info().compute_units;
    json["peak_gflops"] = peaks(device).peak_gflops;
    json["memory_gbps"] = peaks(device).memory_gbps;
  } catch (const std::runtime_error& error) {
    warn(fmt::format("device {} was not measured: {}", listed.index, error.what()));
  }
  return json;
}

// The devices that are reached through one API.
struct DeviceList {
  std::string api;
  std::string api_name;
  Json devices = Json::array();
};

// Several providers may share an API, and then its devices, or the reason why it has none, which `context` gets. A list
// without devices is named after its provider.
std::vector<DeviceList> describe_devices(ContextEntries& context) {
  std::vector<DeviceList> lists;
  for (const Provider& provider : providers()) {
    if (provider.list_devices == nullptr) continue;
    try {
      const std::vector<DeviceInfo> found = provider.list_devices(machine().usable_cpus());
      if (std::ranges::count(lists, found.at(0).api, &DeviceList::api) > 0) continue;
      DeviceList& list = lists.emplace_back(DeviceList{found[0].api, found[0].api_name});
      for (const DeviceInfo& listed : found) list.devices.push_back(describe_device(provider, listed));
    } catch (const Unsupported& reason) {
      if (std::ranges::any_of(context, [&](const auto& entry) { return entry.second == reason.what(); })) continue;
      context.emplace_back(provider.name + "_unavailable", reason.what());
      lists.push_back({provider.name});
    }
  }
  return lists;
}

void print_devices(const DeviceList& list) {
  if (list.devices.empty()) return;
  std::vector<TableRow> rows = {
      {"device", "name", "type", "platform", "driver", "units", "peak GFLOP/s", "memory GB/s"}};
  for (const Json& device : list.devices) {
    const auto figure = [&](const char* key) {
      return device.contains(key) ? fmt::format("{:.1f}", device[key].get<double>()) : "";
    };
    rows.push_back({device["index"].dump(), device["name"], device["type"], device["platform"], device["driver"],
                    device["compute_units"].dump(), figure("peak_gflops"), figure("memory_gbps")});
  }
  fmt::print("\n{}\n{}", list.api_name, format_table(rows, "><<<<>"));
}

void print_text(const ContextEntries& context, const Json& measured) {
  std::vector<TableRow> rows;
  for (const auto& [key, value] : context) rows.push_back({key, value});
  const Machine& host = machine();
  rows.insert(rows.begin() + 1, {"caches", fmt::format("L1 {} KiB, L2 {} KiB, L3 {} KiB", host.l1_bytes >> 10,
                                                       host.l2_bytes >> 10, host.l3_bytes >> 10)});
  std::vector<TableRow> limits = {
      {"threads", "peak GFLOP/s", "in int8", "cache GB/s", "memory GB/s", "ridge point, FLOP/byte"}};
  for (const Json& row : measured) {
    const double peak = row["peak_gflops"];
    const double memory = row["memory_gbps"];
    limits.push_back({row["threads"].dump(), fmt::format("{:.1f}", peak),
                      fmt::format("{:.1f}", row["int8_peak_gflops"].get<double>()),
                      fmt::format("{:.1f}", row["cache_gbps"].get<double>()), fmt::format("{:.1f}", memory),
                      fmt::format("{:.1f}", peak / memory)});
  }
  fmt::print("{}\n{}", format_table(rows, "<"), format_table(limits, ">"));
}

int show_info(bool as_json) {
  ContextEntries context = describe_setup();
  const Json measured = list_peaks();
  const std::vector<DeviceList> lists = describe_devices(context);
  if (!as_json) {
    print_text(context, measured);
    std::ranges::for_each(lists, print_devices);
    return kExitFine;
  }
  Json json;
  for (const auto& [key, value] : context) json[key] = value;
  json["usable_cpus"] = machine().usable_cpus();
  json["cache_bytes"] = {{"l1", machine().l1_bytes}, {"l2", machine().l2_bytes}, {"l3", machine().l3_bytes}};
  json["ceilings"] = measured;
  for (const DeviceList& list : lists) json[list.api + "_devices"] = list.devices;
  print_json(json);
  return kExitFine;
}

}  // namespace

void add_info_command(Command& program) {
  const auto as_json = std::make_shared<bool>();
  Command command = program.subcommand(
      "info", "Describe this machine and its OpenCL devices, measure their peaks, and list library versions");
  command.flag("--json", *as_json, "Print JSON");
  command.action([as_json] { return show_info(*as_json); });
}

}  // namespace ridge
