#include <algorithm>
#include <cmath>
#include <numeric>

#include "bench/validation/exact_values.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/io/file_set.h"
#include "support/io/npy.h"
#include "support/text.h"
#include "tools/ridge/commands/commands.h"
#include "tools/ridge/common/input_files.h"
#include "tools/ridge/common/model_arguments.h"

namespace ridge {
namespace {

struct Options {
  ModelArguments model;
  InputOptions inputs;
  std::string output_folder;
  std::string top = "5";
  std::string runs = "1";
  std::vector<std::string> dumped;
  std::string dump_config;
  std::string dump_mode;
  std::string dump_path;
  bool no_fuse = false;
};

std::optional<DumpRequest> dump_request(const Options& options) {
  if (options.dumped.empty() && options.dump_config.empty()) {
    if (options.dump_mode.empty() && options.dump_path.empty() && !options.no_fuse) return std::nullopt;
    fail("--dump-mode, --dump-path and --no-fuse need --dump or --dump-config");
  }
  if (!options.dumped.empty() && !options.dump_config.empty()) fail("--dump and --dump-config: choose one");
  std::optional<DumpRequest> request =
      options.dumped.empty() ? read_dump_config(options.dump_config, options.model.model_name())
                             : DumpRequest{.all_layers = false, .layers = parse_names("--dump", options.dumped)};
  if (!request) return request;
  if (!options.dumped.empty()) {
    request->all_layers =
        std::erase_if(request->layers, [](const std::string& name) { return lower_case(name) == "all"; }) > 0;
  }
  if (!options.dump_mode.empty()) request->set_mode(options.dump_mode);
  if (!options.dump_path.empty()) request->folder = options.dump_path;
  request->fused = !options.no_fuse;
  return request;
}

std::vector<Path> output_paths(const Graph& graph, const Path& folder) {
  std::vector<Path> paths;
  for (const Port& output : graph.outputs) {
    const Path path = folder / (safe_name(output.name) + ".npy");
    const auto earlier = std::ranges::find(paths, path);
    if (earlier != paths.end() && graph.outputs[earlier - paths.begin()].value != output.value) {
      fail("'{}' and '{}' would both be written to '{}'; ask for one at a time with --tensors",
           graph.outputs[earlier - paths.begin()].name, output.name, path.string());
    }
    paths.push_back(path);
  }
  return paths;
}

// A quantised port is declared as integers, and is still given as its real values.
Tensor in_declared_type(const Tensor& tensor, const Port& port) {
  return logical_type(port.type) == tensor.type ? tensor.as(port.type) : tensor;
}

// For ordering elements, with NaN the lowest.
ExactValue score_of(const Tensor& tensor, Index position) {
  return std::isnan(tensor.values[position]) ? -HUGE_VALL : exact_value(tensor, position);
}

void print_top_classes(const Tensor& scores, Index item, Index count) {
  const Index first = item * scores.shape[1];
  std::vector<Index> classes(scores.shape[1]);
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::stable_sort(classes, std::greater(), [&](Index i) { return score_of(scores, first + i); });
  classes.resize(std::min(std::ssize(classes), count));
  for (const Index i : classes) fmt::print("  class {:<5} {}\n", i, element_text(scores, first + i));
}

void print_range(const Tensor& tensor) {
  Index least = 0;
  Index greatest = 0;
  for (Index i = 1; i < std::ssize(tensor.values); ++i) {
    if (exact_value(tensor, i) < exact_value(tensor, least)) least = i;
    if (exact_value(tensor, i) > exact_value(tensor, greatest)) greatest = i;
  }
  fmt::print("  from {} to {}\n", element_text(tensor, least), element_text(tensor, greatest));
}

void print_output(const std::string& name, const Tensor& tensor, Index top) {
  fmt::print("{}: {}\n", printable(name), shape_text(tensor.shape));
  if (!std::ranges::all_of(tensor.values, [](float value) { return std::isfinite(value); })) {
    warn(fmt::format("'{}' has values that are not finite", name));
  }
  const Shape& shape = tensor.shape;
  if (shape.size() < 2 || shape[0] * shape[1] != element_count(shape)) return print_range(tensor);
  for (Index item = 0; item < shape[0]; ++item) {
    if (shape[0] > 1) fmt::print(" item {}\n", item);
    print_top_classes(tensor, item, top);
  }
}

void note_arithmetic(const Model& model, const Setup& setup) {
  if (!model.trained) note("the weights are synthetic, so the outputs mean nothing");
  const ModelFile file(model);
  if (setup.precision != file.precision && !setup.asked) {
    note(fmt::format("the file is in {}, and {} runs it in f32", precision_name(file.precision), setup.engine->name));
  }
  if (setup.precision == Precision::int8 && !file.has_scales &&
      !setup.engine->runs_file_as_it_is(file, setup.precision)) {
    note("the model has no scales, so it is calibrated on this input; see 'ridge quantize'");
  }
}

std::vector<Tensor> run_plainly(const Setup& setup, Model model, const std::vector<Tensor>& inputs, Index runs) {
  Inference inference(setup, setup.prepared(std::move(model), inputs));
  for (Index run = 1; run < runs; ++run) inference.run(inputs);
  return inference.run(inputs);
}

int run(const Options& options) {
  const Setup chosen = options.model.setup();
  const Index top = parse_count("--top", options.top);
  const Index runs = parse_count("--runs", options.runs);
  const std::optional<DumpRequest> request = dump_request(options);
  const InputFiles files(options.inputs);
  Model model = options.model.read(files.sized(options.model.options()));
  std::ranges::for_each(model.notes, note);
  const std::vector<Tensor> inputs = files.tensors(model.graph);
  const Setup setup = chosen.for_file(request ? dumped_file(model) : ModelFile(model));
  note_arithmetic(model, setup);

  const std::vector<Port> ports = model.graph.outputs;
  std::vector<Path> paths;
  if (!options.output_folder.empty()) {
    paths = output_paths(model.graph, options.output_folder);
    std::filesystem::create_directories(options.output_folder);
    check_all_writable(paths);
  }
  show_progress("running " + without_secrets(options.model.source));
  const auto [outputs, dump, landmarks] =
      request ? run_and_dump(setup, model, options.model.model_name(), inputs, runs, *request)
              : DumpedRuns{run_plainly(setup, std::move(model), inputs, runs)};
  clear_progress();
  for (std::size_t i = 0; i < paths.size(); ++i) write_npy(paths[i], in_declared_type(outputs[i], ports[i]));
  for (std::size_t i = 0; i < outputs.size(); ++i) print_output(ports[i].name, outputs[i], top);
  if (!dump.empty()) fmt::print("dumped to {}\n", printable(dump.string()));
  return kExitFine;
}

}  // namespace

void add_run_command(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.subcommand("run", "Run a model on .npy files or images, and dump its layers");
  options->model.add_to(command);
  options->inputs.add_to(command);
  command.option("--output", "DIR", options->output_folder, "Write each output to DIR/NAME.npy");
  command.option("--top", "N", options->top, "How many of the best classes to print");
  command.option("--runs", "N", options->runs, "How many times to run it");
  command.option("--dump", "all|LAYER,LAYER", options->dumped, "Write these layers' tensors as .npy files");
  command.option("--dump-mode", "input|output|all", options->dump_mode, "Which of a layer's tensors (default: output)");
  command.option("--dump-path", "DIR", options->dump_path, "Where dumps go (default: dump)");
  command.option("--dump-config", "FILE", options->dump_config, "What to dump, in the format of Ascend's acl.json");
  command.flag("--no-fuse", options->no_fuse, "Dump every layer of the model's file, and not the fused groups");
  command.footer("Example: ridge run squeezenet_v1.1.param --input cat.png --bgr --mean=104,117,123");
  command.action([options] { return run(*options); });
}

}  // namespace ridge
