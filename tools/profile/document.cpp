#include "tools/profile/document.h"

#include <algorithm>

#include "graphs/passes/optimize.h"
#include "support/text.h"

namespace ridge {
namespace {

std::string plain_name(const std::string& name) { return safe_name(name, ""); }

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

Json describe_layer(const LayerProfile& one, const LayerGroups& groups, double whole_seconds) {
  const protocol::Layer& layer = one.layer;
  Json json = {{"name", layer.name},       {"group", groups.find(layer.name)}, {"kind", layer.kind},
               {"problem", layer.problem}, {"provider", layer.provider},       {"algorithm", layer.algorithm},
               {"fused", layer.fused}};
  Total total;
  total.add(one);
  total.write(json, whole_seconds);
  if (one.bound) {
    json["operations"] = layer.operations;
    json["bound"] = one.bound->by_compute() ? "compute" : "memory";
  }
  return json;
}

Json describe_kinds(const EngineProfile& profile, double whole_seconds) {
  std::map<std::string, Total> totals;
  for (const LayerProfile& one : profile.layers) totals[one.layer.kind].add(one);
  Json kinds = Json::array();
  for (const auto& [kind, total] : totals) {
    total.write(kinds.emplace_back(Json{{"kind", kind}, {"count", total.count}}), whole_seconds);
  }
  std::stable_sort(kinds.begin(), kinds.end(), [](const Json& a, const Json& b) { return a["ms"] > b["ms"]; });
  return kinds;
}

}  // namespace

LayerGroups::LayerGroups(const Graph& graph) {
  const Graph optimized = optimize(graph);
  for (const Node& node : optimized.nodes) exact_[node.name] = node.name;
  for (const Node& node : optimized.nodes) {
    for (const std::string& name : node.absorbed) exact_.try_emplace(name, node.name);
  }
  // Some frameworks name a layer after its output.
  for (const Node& node : graph.nodes) {
    if (!exact_.contains(node.name)) continue;
    for (const ValueId output : node.outputs) exact_.try_emplace(graph.values[output].name, exact_[node.name]);
  }
  for (const auto& [name, group] : exact_) plain_.try_emplace(plain_name(name), group);
}

std::string LayerGroups::find(const std::string& layer) const {
  if (exact_.contains(layer)) return exact_.at(layer);
  // Writers and frameworks add suffixes.
  for (std::string name = plain_name(layer);; name.erase(name.rfind('_'))) {
    if (plain_.contains(name)) return plain_.at(name);
    if (name.find('_') == std::string::npos) return "";
  }
}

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
  }
  json["counters"] = profile.events;
  json["joules"] = or_null(profile.joules);
  if (!profile.why_no_events.empty()) json["why_no_counters"] = profile.why_no_events;
  if (!profile.why_no_energy.empty()) json["why_no_energy"] = profile.why_no_energy;
  json["kinds"] = describe_kinds(profile, total.seconds);
  Json& layers = json["layers"] = Json::array();
  for (const LayerProfile& one : profile.layers) layers.push_back(describe_layer(one, groups, total.seconds));
  return json;
}

}  // namespace ridge
