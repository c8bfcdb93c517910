#include "tools/compile/compiler.h"

#include <fmt/format.h>

#include <algorithm>

#include "graphs/execution/memory_planner.h"
#include "graphs/execution/step.h"
#include "graphs/execution/tuning_records.h"
#include "graphs/passes/optimize.h"
#include "graphs/precision/calibration.h"
#include "graphs/precision/precision.h"
#include "kernels/providers/registry.h"
#include "models/data/seeded_inputs.h"
#include "models/formats/common/synthetic_mark.h"
#include "support/cli/console.h"
#include "support/cli/table.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/text.h"
#include "tools/compile/harness.h"
#include "tools/compile/interface.h"
#include "tools/compile/real_numbers.h"

namespace ridge::compile {
namespace {

// The layer that has the most bytes, given the bytes of each step.
struct LargestLayer {
  LargestLayer(const std::vector<std::string>& layers, const std::vector<Index>& by_step) {
    if (by_step.empty()) return;
    const auto most = std::ranges::max_element(by_step);
    layer = layers[most - by_step.begin()];
    bytes = *most;
  }

  std::string layer;
  Index bytes = 0;
};

std::string benchmark_name(const std::string& model_name, const Graph& graph, Index threads) {
  return fmt::format("{}/compiled/{}/shape:{}/batch:{}/threads:{}/manual_time", safe_name(model_name, "-."),
                     precision_name(graph.lowest_precision()), size_text(graph), graph.batch(), threads);
}

}  // namespace

void Compiled::mark_synthetic() {
  artifacts.at(0).bytes += fmt::format("\n// {}: the outputs mean nothing.\n", kSyntheticMark);
}

Compiler::Compiler(const CompileRequest& request)
    : backend_(find_named(backends(), "backend", request.backend)),
      platform_(find_named(platforms(), "platform", request.platform)),
      job_{.features = choose_features(backend_, request.features, !request.records.empty()),
           .settings = Settings(backend_.name, backend_.keys(), request.settings)},
      planning_(backend_.planning(job_.settings)),
      max_ram_(job_.settings.bytes("max_ram")),
      max_rom_(job_.settings.bytes("max_rom")) {
  if (std::ranges::count(backend_.platforms, platform_.name) == 0) {
    fail("the {} backend does not have the platform '{}'; it has {}", backend_.name, platform_.name,
         fmt::join(backend_.platforms, ", "));
  }
  job_.prefix = job_.settings.identifier("prefix");
  planning_.rules.exported = true;
  if (job_.has("profile")) planning_.choices.optimisations = Optimisations::all_but("chains");  // so layers run singly
  if (!job_.has("autotuned")) return;
  planning_.choices.records = records_path(request.records);
  if (!std::filesystem::exists(planning_.choices.records)) {
    fail("autotuned: there are no records at '{}'; 'ridge tune' makes them", planning_.choices.records);
  }
}

ModelOptions Compiler::loading(ModelOptions options) const {
  apply_input_shapes(job_.settings, options.sizes);
  return options;
}

Graph Compiler::in_backend_types(const Graph& source) const {
  Graph graph = in_real_numbers(source, backend_.name);
  const bool quantised = has_8bit_tensors(graph) || has_dynamic_layers(graph);
  if (quantised && std::ranges::count(backend_.features, "int8") == 0) {
    note(fmt::format("the {} backend has no int8, so the quantised model runs in f32", backend_.name));
    return in_precision(std::move(graph), Precision::f32, {});
  }
  if (!quantised && !job_.has("int8")) return graph;
  if (!quantised)
    warn("int8: the scales come from a seeded input, and suit no real data; 'ridge quantize' makes ones that do");
  const Ranges ranges = ranges_on(graph, seeded_inputs(source));
  return in_precision(std::move(graph), Precision::int8, ranges);
}

void Compiler::check_kernels(const Plan& plan) const {
  for (const Step& step : plan.steps) {
    if (step.provider->name == backend_.name) continue;
    fail<Unsupported>("layer '{}': the {} backend has no kernel for {}", step.layer, backend_.name,
                      step.problem.text());
  }
  if (job_.has("autotuned") && std::ranges::none_of(plan.steps, &Step::tuned)) {
    warn(fmt::format("autotuned: no record in '{}' is for this model on this machine with {}; see the key 'threads'",
                     planning_.choices.records, counted(planning_.threads, "thread")));
  }
}

Compiled Compiler::compile(const Graph& source, const std::string& model_name) const {
  const Stopwatch stopwatch;
  if (source.weight_count() > backend_.most_weights) {
    fail<Unsupported>("the model has {} weights, and the {} backend takes up to {}", source.weight_count(),
                      backend_.name, backend_.most_weights);
  }
  Job job = job_;
  job.model_name = model_name;
  const Graph graph = with_int8_inputs(optimize(in_backend_types(source)));
  PlanRules rules = planning_.rules;
  const Ports ports = choose_ports(job.settings, graph, rules);
  Plan plan = lower(graph, find_provider(backend_.name), planning_.threads, planning_.choices, rules);
  check_kernels(plan);

  std::vector<std::string> layers;
  for (const Step& step : plan.steps) layers.push_back(step.layer);
  const LargestLayer busiest(layers, bytes_in_use(plan));
  const Index arena = plan.arena_bytes();
  Compiled done{.plan = plan_text(plan)};
  Generated generated = backend_.generate(job, std::move(plan));
  done.ram = generated.ram;
  done.rom = generated.constants + generated.code.value_or(0);
  if (max_ram_ && done.ram > *max_ram_) {
    const bool could_overwrite =
        !rules.overwrites_inputs && std::ranges::count(backend_.own_keys, "overwrite_inputs", &Key::name) > 0;
    const std::string advice = could_overwrite ? "; -c overwrite_inputs=true frees the inputs' share" : "";
    fail("the model needs {} bytes of RAM, and max_ram is {}. The peak is at layer '{}', with {} bytes of tensors{}",
         done.ram, *max_ram_, busiest.layer, busiest.bytes, advice);
  }
  if (const LargestLayer largest(layers, generated.step_constants); max_rom_ && done.rom > *max_rom_) {
    fail("the model needs {} bytes of ROM, and max_rom is {}. The largest layer is '{}', with {} bytes", done.rom,
         *max_rom_, largest.layer, largest.bytes);
  }

  done.artifacts = {model_header(job, ports, std::ssize(layers), generated, rules.overwrites_inputs)};
  std::ranges::move(generated.artifacts, std::back_inserter(done.artifacts));
  const bool has_main = job.has("selftest") || job.has("benchmark") || job.has("profile");
  if (has_main) {
    done.artifacts.push_back(main_source(
        {job, platform_, ports, benchmark_name(model_name, graph, planning_.threads), input_distributions(source),
         job.has("selftest") ? expect_outputs(source, graph) : std::vector<Expectation>(), generated.counters,
         rules.overwrites_inputs}));
  }
  std::ranges::move(platform_.project(job, backend_, generated, has_main), std::back_inserter(done.artifacts));
  using std::to_string;
  done.artifacts.push_back(
      {"build_metrics.csv",
       csv_line({"Build Stage Time [s]", "ROM", "RAM", "MACs", "Arena", "Constants", "Code"}) +
           csv_line({fmt::format("{:.3f}", stopwatch.seconds()), to_string(done.rom), to_string(done.ram),
                     to_string(source.macs() * source.batch()), to_string(arena), to_string(generated.constants),
                     generated.code ? to_string(*generated.code) : ""})});
  return done;
}

}  // namespace ridge::compile
