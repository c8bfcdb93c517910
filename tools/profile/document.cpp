#include "tools/profile/document.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace ridge {
namespace {

// The totals of some layers.
struct Total {
  Index count = 0;
  double seconds = 0;
  Index macs = 0;
  Index bytes = 0;
  std::optional<double> least_seconds;

  void add(const LayerProfile& one) {
    ++count;
    seconds += one.seconds;
    macs += one.layer.macs;
    bytes += one.layer.tensor_bytes + one.layer.weight_bytes;
    if (one.bound) least_seconds = least_seconds.value_or(0) + one.bound->seconds();
  }

  void write(Json& json, double whole_seconds) const {
    json["ms"] = 1e3 * seconds;
    json["share_percent"] = whole_seconds > 0 ? 100 * seconds / whole_seconds : 0;
    if (!least_seconds) return;
    json["macs"] = macs;
    json["bytes"] = bytes;
    json["ceiling_percent"] = 100 * *least_seconds / seconds;
    json["winnable_ms"] = 1e3 * std::max(seconds - *least_seconds, 0.0);
  }
};

std::string block_of(const protocol::Layer& layer, const LayerGroups& groups) {
  const std::string group = groups.find(layer.name);
  return group.empty() ? layer.name : groups.block_of(group);
}

void write_bound(const LayerProfile& one, Json& json) {
  if (!one.bound) return;
  json["bound"] = one.bound->by_compute() ? "compute" : "memory";
  if (one.bound->transcendental_seconds <= one.bound->seconds() / 2 || !one.bound->by_compute()) return;
  json["function"] =
      std::ranges::max_element(one.layer.transcendentals, {}, &Transcendentals::value_type::second)->first;
}

Json describe_layer(const LayerProfile& one, const LayerGroups& groups, double whole_seconds) {
  const protocol::Layer& layer = one.layer;
  Json json = {{"name", layer.name},       {"group", groups.find(layer.name)}, {"kind", layer.kind},
               {"problem", layer.problem}, {"provider", layer.provider},       {"algorithm", layer.algorithm},
               {"fused", layer.fused}};
  Total total;
  total.add(one);
  total.write(json, whole_seconds);
  json["module"] = groups.module_of(groups.find(layer.name));
  json["block"] = block_of(layer, groups);
  if (one.bound) json["operations"] = layer.operations;
  if (!layer.transcendentals.empty()) json["transcendentals"] = layer.transcendentals;
  write_bound(one, json);
  return json;
}

void sort_by_time(Json& list) {
  std::stable_sort(list.begin(), list.end(), [](const Json& a, const Json& b) { return a["ms"] > b["ms"]; });
}

Json describe_blocks(const EngineProfile& profile, const LayerGroups& groups, double whole_seconds) {
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<const LayerProfile*>> members;
  for (const LayerProfile& one : profile.layers)
    members[{block_of(one.layer, groups), one.layer.kind, one.layer.problem}].push_back(&one);
  Json blocks = Json::array();
  for (const auto& [key, layers] : members) {
    Total total;
    for (const LayerProfile* one : layers) total.add(*one);
    const protocol::Layer& first = layers[0]->layer;
    Json& block = blocks.emplace_back(Json{{"name", std::get<0>(key)},
                                           {"count", total.count},
                                           {"kind", first.kind},
                                           {"problem", first.problem},
                                           {"provider", first.provider},
                                           {"algorithm", first.algorithm}});
    total.write(block, whole_seconds);
    write_bound(*layers[0], block);
  }
  sort_by_time(blocks);
  return blocks;
}

Json describe_kinds(const EngineProfile& profile, double whole_seconds) {
  std::map<std::string, Total> totals;
  for (const LayerProfile& one : profile.layers) totals[one.layer.kind].add(one);
  Json kinds = Json::array();
  for (const auto& [kind, total] : totals) {
    total.write(kinds.emplace_back(Json{{"kind", kind}, {"count", total.count}}), whole_seconds);
  }
  sort_by_time(kinds);
  return kinds;
}

}  // namespace

Json describe_engine(const std::string& engine, const EngineProfile& profile, const LayerGroups& groups) {
  Json json = {{"engine", engine},
               {"label", profile.description},
               {"max_error", profile.error},
               {"run_ms", 1e3 * profile.seconds}};
  Total total;
  for (const LayerProfile& one : profile.layers) total.add(one);
  total.write(json["total"], total.seconds);
  if (profile.roofline) {
    json["peak_gflops"] = profile.roofline->peak_gflops;
    for (const MemoryLevel& level : profile.roofline->levels) json["read_gbps"][level.name] = level.gbps;
    for (const auto& [function, rate] : profile.roofline->transcendental_rates)
      json["billions_a_second"][function] = 1e-9 * rate;
  }
  json["counters"] = profile.events;
  json["joules"] = or_null(profile.joules);
  if (!profile.why_no_events.empty()) json["why_no_counters"] = profile.why_no_events;
  if (!profile.why_no_energy.empty()) json["why_no_energy"] = profile.why_no_energy;
  json["kinds"] = describe_kinds(profile, total.seconds);
  json["blocks"] = describe_blocks(profile, groups, total.seconds);
  Json& layers = json["layers"] = Json::array();
  for (const LayerProfile& one : profile.layers) layers.push_back(describe_layer(one, groups, total.seconds));
  return json;
}

}  // namespace ridge
