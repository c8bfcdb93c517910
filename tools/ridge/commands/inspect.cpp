#include <fmt/format.h>

#include <algorithm>

#include "graphs/execution/lowering.h"
#include "graphs/execution/step.h"
#include "graphs/ir/inspection.h"
#include "graphs/passes/optimize.h"
#include "models/data/seeded_inputs.h"
#include "models/language/weight_types.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/io/json_output.h"
#include "support/text.h"
#include "tools/ridge/commands/commands.h"
#include "tools/ridge/common/model_arguments.h"

namespace ridge {
namespace {

struct Options {
  ModelArguments model;
  std::string stage = "graph";
  bool json = false;
};

Json describe_ports(const Graph& graph, const std::vector<Port>& ports) {
  Json list = Json::array();
  for (const Port& port : ports)
    list.push_back({{"name", port.name}, {"shape", graph.shape(port.value)}, {"dtype", type_name(port.type)}});
  return list;
}

std::string port_types_text(const std::vector<Port>& ports) {
  std::vector<std::string> texts(ports.size());
  std::ranges::transform(ports, texts.begin(), [](const Port& port) {
    return fmt::format("{} ({})", printable(port.name), type_name(port.type));
  });
  return fmt::format("{}", fmt::join(texts, ", "));
}

Json describe_operation(const std::string& name, const Problem& problem, Index batch) {
  std::vector<Shape> inputs;
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    if (!is_index_input(problem.op, i)) inputs.push_back(problem.inputs[i]);
  }
  Json json = {{"name", name},
               {"type", op_name(problem.op)},
               {"operator", problem.text()},
               {"input_shapes", inputs},
               {"shape", problem.output},
               {"dtype", type_name(problem.output_encoding().type)},
               {"precision", precision_name(problem.precision)},
               {"macs", problem.macs() / batch}};
  for (std::size_t i = 1; i < problem.output_count(); ++i) {
    json["more_outputs"].push_back(
        {{"shape", problem.output_at(i)}, {"dtype", type_name(problem.output_encoding(i).type)}});
  }
  return json;
}

Json describe_layers(const Graph& graph, Index batch) {
  Json layers = Json::array();
  for (const Node& node : graph.nodes) {
    Json& layer = layers.emplace_back(describe_operation(node.name, graph.problem(node), batch));
    layer["weights"] = graph.weight_count(node);
    layer["fused"] = node.absorbed;
  }
  return layers;
}

Json describe_steps(const Plan& plan, Index batch) {
  Json steps = Json::array();
  for (const Step& step : plan.steps) {
    Json& layer = steps.emplace_back(describe_operation(step.layer, step.problem, batch));
    layer["provider"] = step.provider->name;
    layer["algorithm"] = step.kernel->traits().algorithm;
    layer["tuned"] = step.tuned;
    layer["layout"] = layout_name(plan.slots[step.output()].layout);
    layer["on_device"] = step.kernel->traits().device != nullptr;
  }
  return steps;
}

int inspect(const Options& options) {
  const std::vector<std::string> stages = {"graph", "optimized", "plan"};
  const std::string stage = lower_case(options.stage);
  if (std::ranges::count(stages, stage) == 0) fail_unknown("stage", options.stage, stages);
  const Provider& provider = options.model.provider();
  const Setup chosen = options.model.setup();
  const Model model = options.model.load(options.model.options());
  const Setup setup = chosen.for_file(ModelFile(model));
  Graph graph = model.graph;
  const Index batch = model.batch.value_or(graph.batch());
  if (stage != "graph") {
    const std::vector<Tensor> inputs =
        setup.precision == Precision::int8 ? seeded_inputs(graph) : std::vector<Tensor>();
    graph = optimize(setup.prepared(model, inputs).graph);
  }

  const Index macs = graph.macs() * graph.batch() / batch;
  Json json = {{"model", without_secrets(options.model.source)},
               {"format", model.format},
               {"stage", stage},
               {"trained", model.trained},
               {"notes", model.notes},
               {"inputs", describe_ports(graph, graph.inputs)},
               {"outputs", describe_ports(graph, graph.outputs)},
               {"dims", model.symbolic_dims},
               {"macs", macs},
               {"weights", graph.weight_count()}};
  std::string totals =
      fmt::format("inputs   {}\noutputs  {}\nMACs     {}\nweights  {} ({})\n", port_types_text(graph.inputs),
                  port_types_text(graph.outputs), macs, graph.weight_count(), model.trained ? "trained" : "synthetic");
  for (const auto& [name, size] : model.symbolic_dims) totals += fmt::format("dim      {}={}\n", printable(name), size);
  if (model.language != nullptr) {
    const LanguageModel language = with_weights_in(*model.language, setup.precision);
    for (const auto& [name, tensor] : language.tensors) {
      Json& count = json["weights_by_type"][std::string(type_name(tensor.stored_type()))];
      count = (count.is_null() ? 0 : count.get<Index>()) + tensor.size();
    }
    for (const auto& entry : json["weights_by_type"].items())
      totals += fmt::format("{:<8} {} weights\n", entry.key(), entry.value().dump());
  }
  std::string listing;
  if (stage == "plan") {
    show_progress("preparing kernels");
    const Plan plan = lower(std::move(graph), provider, setup.threads, setup.choices);
    clear_progress();
    json["arena_bytes"] = plan.arena_bytes();
    json["layers"] = describe_steps(plan, batch);
    listing = plan_text(plan);
    totals += fmt::format("arena    {} bytes ({:.2f} MB)\n", plan.arena_bytes(),
                          static_cast<double>(plan.arena_bytes()) / 1e6);
    if (plan.state_bytes() > 0) {
      json["cache_bytes"] = plan.state_bytes();
      totals += fmt::format("cache    {} bytes\n", plan.state_bytes());
    }
  } else {
    json["layers"] = describe_layers(graph, batch);
    listing = graph_text(graph);
  }
  if (options.json) {
    print_json(json);
  } else {
    fmt::print("{}\n{}", listing, totals);
  }
  return kExitFine;
}

}  // namespace

void add_inspect_command(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.subcommand("inspect", "List a model's layers, shapes, types, weights and MACs");
  options->model.add_to(command);
  command.option("--stage", "STAGE", options->stage,
                 "graph: as read; optimized: after the passes; plan: the engine's kernels and their memory");
  command.flag("--json", options->json, "Print JSON");
  command.footer("MACs are those of convolutions and GEMMs, for one item of the batch.");
  command.action([options] { return inspect(*options); });
}

}  // namespace ridge
