#include "tools/compile/harness.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bench/validation/network_check.h"
#include "graphs/execution/executor.h"
#include "graphs/execution/step.h"
#include "graphs/precision/precision.h"
#include "kernels/core/integer.h"
#include "kernels/providers/registry.h"
#include "support/system/machine.h"
#include "tools/compile/source.h"

namespace ridge::compile {
namespace {

// Whether every provider of Ridge's own gives the same bytes for a node.
bool is_exact(const Graph& graph, const Node& node) {
  const Problem problem = graph.problem(node);
  const auto* activation = std::get_if<Activation>(&node.op);
  return selects_values(node) || is_integer(problem, graph.parameters(node)) ||
         (activation != nullptr && activation->kind <= Activation::clamp);
}

std::string tensor_literal(const Job& job, std::string_view side, std::size_t index, const PortSpec& port) {
  const Encoding& encoding = port.encoding;
  return fmt::format("{{(void*){}_{}_{}(), {}, {:d}, {}, {}, {}, {}}}", job.prefix, side, index,
                     element_count(port.shape), encoding.is_quantized(), float_literal(encoding.scale), encoding.zero,
                     encoding.lowest, encoding.highest);
}

}  // namespace

std::vector<Expectation> expect_outputs(const Graph& source, const Graph& optimised) {
  const std::vector<FinalSoftmax> softmaxes = with_logits({source}).softmaxes;
  const bool in_f32 = optimised.lowest_precision() == Precision::f32;
  // An error of one quantisation step in an early layer spreads to the later ones. So the limit is one step only for a
  // network that is bit-exact up to its final softmax.
  const auto inexact = [&](const Node& node) { return !is_exact(optimised, node); };
  const bool exact = std::ranges::count_if(optimised.nodes, inexact) <= std::ssize(softmaxes);
  std::vector<Tensor> outputs =
      in_f32 ? reference_outputs(source)
             : evaluate(optimised, find_provider("reference"), machine().usable_cpus(), seeded_inputs(source));
  const Precision precision = in_f32 ? Precision::f32 : Precision::int8;
  const std::vector<Tensor> rounded_otherwise =
      in_f32 || !exact ? evaluate(optimised, find_provider("reference"), machine().usable_cpus(),
                                  perturbed(seeded_inputs(source), precision))
                       : outputs;
  const std::vector<OutputParts> parts = find_output_parts(source);
  std::vector<Expectation> expected;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = outputs[i].as(DataType::f32);  // as the generated code gives it
    if (!is_finite(outputs[i])) fail("selftest: on the seeded input, the reference's output is not finite");
    Expectation one{.limit = static_cast<float>(error_limit(precision))};
    const Encoding stored = optimised.values[optimised.outputs[i].value].encoding();
    if (in_f32 && std::ranges::count(softmaxes, i, &FinalSoftmax::output) > 0) {
      one.rule = Expectation::probabilities;
    } else if (!in_f32 && !exact) {
      one.rule = Expectation::direction;
      one.scales = error_scales({outputs[i], precision, &parts[i], &rounded_otherwise[i]});
    } else if (stored.is_quantized()) {
      one.limit = 1.5F * stored.scale;  // one step, however the values round
    } else {
      one.limit = kNetworkTolerance;
      one.scales = error_scales({outputs[i], Precision::f32, &parts[i], &rounded_otherwise[i]});
    }
    one.values = std::move(outputs[i]);
    expected.push_back(std::move(one));
  }
  return expected;
}

Artifact main_source(const Harness& harness) {
  constexpr std::array kRules = {"BY_DISTANCE", "BY_PROBABILITIES", "BY_DIRECTION"};
  const Job& job = harness.job;
  std::vector<std::string> parts;
  std::string tables;
  std::string body = "  const input inputs[] = {\n";
  for (std::size_t i = 0; i < harness.ports.inputs.size(); ++i) {
    const InputDistribution& values = harness.distributions[i];
    const std::string pattern = values.pattern.empty() ? "NULL" : fmt::format("pattern_{}", i);
    if (!values.pattern.empty()) {
      tables += fmt::format("static const int32_t {}[] = {{{}}};\n", pattern, fmt::join(values.pattern, ", "));
    }
    body +=
        fmt::format("    {{{}, {:d}, {}, {}, {}, {}, {}}},\n", tensor_literal(job, "input", i, harness.ports.inputs[i]),
                    values.positive, values.steps, values.lowest, values.highest, pattern, values.pattern.size());
  }
  body += fmt::format("  }};\n  const network net = {{inputs, {}, {:d}, {}_run}};\n", harness.ports.inputs.size(),
                      harness.overwrites_inputs, job.prefix);
  if (job.has("selftest")) {
    parts.emplace_back("selftest.h");
    body += "  const expectation outputs[] = {\n";
    for (std::size_t i = 0; i < harness.expected.size(); ++i) {
      const Expectation& one = harness.expected[i];
      tables += fmt::format("\nstatic const float expected_{}[] = {};\n", i, array_literal(one.values.values));
      if (!one.scales.empty())
        tables += fmt::format("\nstatic const float scales_{}[] = {};\n", i, array_literal(one.scales));
      body += fmt::format(
          "    {{{}, expected_{}, {}, {}, {}}},\n", tensor_literal(job, "output", i, harness.ports.outputs[i]), i,
          one.scales.empty() ? "NULL" : fmt::format("scales_{}", i), kRules.at(one.rule), float_literal(one.limit));
    }
    body += fmt::format("  }};\n  if (!selftest(&net, outputs, {})) return 1;\n", harness.expected.size());
  }
  if (job.has("profile")) {
    parts.emplace_back("profile.h");
    body += fmt::format("  if (!profile(&net, {0}_layer_names, {0}_run_layer, {1})) return 1;\n", job.prefix,
                        job.has("benchmark") ? "stderr" : "stdout");
  }
  if (job.has("benchmark")) {
    parts.emplace_back("benchmark.h");
    body += "  const counter counters[] = {";
    for (const std::string& name : harness.counters) body += fmt::format("{{\"{0}\", {1}_{0}()}}, ", name, job.prefix);
    std::vector<std::string_view> label;
    if (!job.has("selftest")) label.emplace_back("unchecked");
    if (harness.platform.emulated) label.emplace_back("emulated");
    body += fmt::format("{{NULL, 0}}}};\n  if (!benchmark(&net, {}, \"{}\", counters)) return 1;\n",
                        string_literal(harness.benchmark_name), fmt::join(label, "; "));
  }
  return {"main.c", banner(job.model_name) +
                        fill_template("main.c.in", {{"clock", inline_files(embedded_files(), {harness.platform.clock})},
                                                    {"parts", inline_files(embedded_files(), parts)},
                                                    {"tables", tables},
                                                    {"body", body},
                                                    {"prefix", job.prefix},
                                                    {"entry", harness.platform.entry}})};
}

}  // namespace ridge::compile
