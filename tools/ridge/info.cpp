#include "bench/ceilings.h"
#include "bench/context.h"
#include "support/error.h"
#include "support/machine.h"
#include "support/table.h"
#include "tools/ridge/commands.h"
#include "tools/ridge/json_output.h"

namespace ridge {
namespace {

// 1, 2, 4, ... and all the usable CPUs.
Json measure_ceilings() {
  Json measured = Json::array();
  const Index most = machine().usable_cpus();
  for (Index doubled = 1; doubled < 2 * most; doubled *= 2) {
    const Index cpus = std::min(doubled, most);
    measured.push_back({{"threads", cpus},
                        {"peak_gflops", ceilings(cpus).peak_gflops},
                        {"cache_gbps", measure_cache_gbps(cpus)},
                        {"memory_gbps", ceilings(cpus).memory_gbps}});
  }
  return measured;
}

void print_text(const Facts& facts, const Json& measured) {
  std::vector<TableRow> rows;
  for (const auto& [key, value] : facts) rows.push_back({key, value});
  const Machine& host = machine();
  rows.insert(rows.begin() + 1, {"caches", fmt::format("L1 {} KiB, L2 {} KiB, L3 {} KiB", host.l1_bytes >> 10,
                                                       host.l2_bytes >> 10, host.l3_bytes >> 10)});
  std::vector<TableRow> limits = {{"threads", "peak GFLOP/s", "cache GB/s", "memory GB/s", "ridge point, FLOP/byte"}};
  for (const Json& row : measured) {
    const double peak = row["peak_gflops"];
    const double memory = row["memory_gbps"];
    limits.push_back({row["threads"].dump(), fmt::format("{:.1f}", peak),
                      fmt::format("{:.1f}", row["cache_gbps"].get<double>()), fmt::format("{:.1f}", memory),
                      fmt::format("{:.1f}", peak / memory)});
  }
  fmt::print("{}\n{}", format_table(rows, "<"), format_table(limits, ">"));
}

int show_info(bool as_json) {
  const Facts facts = describe_setup();
  const Json measured = measure_ceilings();
  if (!as_json) {
    print_text(facts, measured);
    return kExitFine;
  }
  Json json;
  for (const auto& [key, value] : facts) json[key] = value;
  json["usable_cpus"] = machine().usable_cpus();
  json["cache_bytes"] = {{"l1", machine().l1_bytes}, {"l2", machine().l2_bytes}, {"l3", machine().l3_bytes}};
  json["ceilings"] = measured;
  print_json(json);
  return kExitFine;
}

}  // namespace

void add_info_command(Command& program) {
  const auto as_json = std::make_shared<bool>();
  Command command =
      program.subcommand("info", "Describe this machine, measure its ceilings, and list library versions");
  command.flag("--json", *as_json, "Print JSON");
  command.action([as_json] { return show_info(*as_json); });
}

}  // namespace ridge
