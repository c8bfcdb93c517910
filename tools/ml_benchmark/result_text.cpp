#include "tools/ml_benchmark/result_text.h"

#include <fmt/format.h>

#include "bench/reports/context.h"
#include "support/cli/table.h"
#include "support/system/machine.h"
#include "support/text.h"

namespace ridge::ml_benchmark {
namespace {

std::string section(std::string_view title, std::vector<TableRow> rows, std::string_view alignment = "<") {
  for (TableRow& row : rows) {
    for (std::string& cell : row) cell = printable(cell);
    row[0].insert(0, "  ");
  }
  return fmt::format("{}\n{}\n", printable(title), format_table(rows, alignment));
}

}  // namespace

std::string describe_machine_and_options(const Options& options) {
  std::vector<TableRow> host = {{"cores", std::to_string(machine().cpus.size())}};
  for (const auto& [key, value] : describe_setup()) {
    if (!key.ends_with("_version") || key == "ridge_version") host.push_back({key, value});
  }
  const FetchRequest& model = options.model;
  std::vector<TableRow> chosen = {{"framework", options.engine->name},
                                  {"version", options.engine->version().value_or("not installed")},
                                  {"network", options.network},
                                  {"bench_type", options.bench_type_name},
                                  {"model", model.model.text()}};
  if (model.weights) chosen.push_back({"weights", model.weights->text()});
  if (!model.format.empty()) chosen.push_back({"model_format", model.format});
  chosen.insert(chosen.end(), {{"loops", std::to_string(options.loops)},
                               {"threads", std::to_string(options.threads)},
                               {"powersave", std::to_string(options.powersave)},
                               {"batch_size", fmt::format("{}", fmt::join(options.batches, ", "))}});
  if (options.channels) {
    chosen.push_back(
        {"aux_data", fmt::format("{}:{}:{}", options.image_size[1], options.image_size[0], *options.channels)});
  }
  return section("Machine", host) + section("Options", chosen);
}

std::string describe_layers(const Model& model) {
  const Graph& graph = model.graph;
  if (graph.inputs.empty()) return "";
  std::vector<TableRow> rows = {{"layer", "type", "output", "weights", "MACs"}};
  for (const Node& node : graph.nodes) {
    const Problem problem = graph.problem(node);
    if (problem.macs() == 0 && graph.weight_count(node) == 0) continue;
    rows.push_back({node.name, std::string(op_name(node.op)), shape_text(problem.output),
                    std::to_string(graph.weight_count(node)), std::to_string(problem.macs())});
  }
  rows.push_back({"total", "", "", std::to_string(graph.weight_count()), std::to_string(graph.macs())});
  return section(fmt::format("Layers ({} weights)", model.trained ? "trained" : "synthetic"), rows, "<<<>>");
}

std::string describe_run(const Run& run) {
  const std::string& name = run.run_name.function_name;
  if (!error_of(run).empty()) return section(name, {{"no result", error_of(run)}});
  const auto counter = [&](const char* key) { return run.counters.at(key).value; };
  const double mean_ms = 1e3 * run.real_accumulated_time / static_cast<double>(run.iterations);
  const bool knows_work = run.counters.contains("macs");
  return section(
      name,
      {{"latency", fmt::format("min {:.3f} ms, max {:.3f} ms, mean {:.3f} ms, stddev {:.3f} ms", counter("min_ms"),
                               counter("max_ms"), mean_ms, counter("stddev_ms"))},
       {"throughput", fmt::format("{:.2f} items/s{}", counter("items_per_second"),
                                  knows_work ? fmt::format(", {:.1f} GFLOP/s", counter("gflops")) : "")},
       {"CPU use", fmt::format("{:.0f}%", counter("cpu_percent"))},
       {"work", knows_work ? fmt::format("{:.0f} weights, {:.0f} MACs an item", counter("weights"), counter("macs"))
                           : "unknown, since Ridge does not read the model"},
       {"check", run.counters.contains("max_error")
                     ? fmt::format("passed, with an error of {:.2g}", counter("max_error"))
                     : "none"},
       {"settings", run.report_label}});
}

}  // namespace ridge::ml_benchmark
