#include "tools/ridge/common/destination.h"

#include <algorithm>

#include "bench/validation/language_check.h"
#include "bench/validation/network_check.h"
#include "graphs/execution/executor.h"
#include "graphs/passes/optimize.h"
#include "graphs/passes/passes.h"
#include "graphs/precision/precision.h"
#include "kernels/providers/registry.h"
#include "models/formats/common/synthetic_mark.h"
#include "models/formats/registry.h"
#include "models/loading.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/io/file_set.h"
#include "support/io/input_guard.h"
#include "support/io/scratch.h"
#include "support/system/machine.h"
#include "support/text.h"

namespace ridge {
namespace {

std::vector<Tensor> outputs_of(const Graph& graph, const std::vector<Tensor>& inputs) {
  return evaluate(optimize(graph), find_provider("simd"), machine().usable_cpus(), inputs);
}

// The outputs of the written files, read back, in the source's order and layout.
std::vector<Tensor> run_written(const Conversion& conversion, const Format& format, const Graph& source,
                                const std::vector<Tensor>& inputs) {
  const ScratchFolder scratch;
  ModelOptions options{
      .sizes = {.batch = source.batch()}, .format = std::string(format.name), .tensors = names_of(conversion.outputs)};
  // This reader may find the batch on another axis than the first.
  if (format.name == "onnx") {
    options.sizes.batch = 1;
    for (const PortInFile& port : conversion.inputs) {
      options.sizes.named[port.name] = port.order.empty() ? port.shape : in_order(port.shape, port.order);
    }
  }
  const Graph graph = load_model(conversion.save(scratch.path()), options).graph;
  std::vector<Tensor> fed;
  for (const Port& port : graph.inputs) {
    const std::size_t i =
        std::ranges::find(conversion.inputs, port.name, &PortInFile::name) - conversion.inputs.begin();
    fed.push_back(conversion.inputs.at(i).to_file(inputs.at(i)));
    fed.back().shape = graph.shape(port.value);
  }
  std::vector<Tensor> outputs = outputs_of(source.lowest_precision() == Precision::int8 ? in_int8(graph) : graph, fed);
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] = conversion.outputs[i].from_file(std::move(outputs[i]));
  return outputs;
}

// The same kernels on the same weights, so this is held to the limits of f32.
AccuracyCheck check_written_language(const Conversion& conversion, const Model& source) {
  const ScratchFolder scratch;
  const Tensor read_back = simd_logits(*load_model(conversion.save(scratch.path())).language);
  return check_logits(read_back, {simd_logits(*source.language)});
}

// Whether a file that is in the way may hold weights. One under the structure's name does if it is a whole model.
bool may_hold_weights(const Path& file, bool is_structure) {
  if (!is_structure) return file.extension() != ".json";
  const Format* format = recognise_format(file);
  if (format == nullptr) return false;
  if (!format->weights_extension.empty()) return lower_case(file.extension().string()) == format->weights_extension;
  return format->name != "nnef" && format->name != "caffe2";
}

void print_ports(std::string_view kind, const std::vector<Port>& ports, const std::vector<PortInFile>& in_file) {
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const PortInFile& port = in_file[i];
    fmt::print("{} {}{}{}\n", kind, printable(port.name),
               port.name == ports[i].name ? "" : fmt::format(", which was {}", printable(ports[i].name)),
               port.order.empty() ? "" : (port.order[1] == 2 ? ", now channels-last" : ", now channels-first"));
  }
}

}  // namespace

void DestinationOptions::add_to(Command& command) {
  command.option("-o,--output", "FILE", path, "The file to write; weights go beside it");
  command.option("--format", "F", format, "The format to write, where the file's name does not show it");
  command.flag("--force", force, "Replace weights that may be trained with synthetic ones");
}

Destination::Destination(const DestinationOptions& options) : force_(options.force) {
  if (options.path.empty()) fail("-o is required; see --help");
  path_ = std::filesystem::absolute(options.path);
  if (!path_.has_filename()) path_ = path_.parent_path();
  format_ =
      options.format.empty() ? &format_for_writing(options.path) : &find_named(formats(), "format", options.format);
  check_all_writable(known_files());
}

std::vector<Path> Destination::known_files() const {
  if (!format_->files_in_folder.empty() && std::filesystem::is_directory(path_)) return {};
  if (format_->weights_extension.empty()) return {path_};
  return {path_, Path(path_).replace_extension(format_->weights_extension)};
}

void Destination::check_fit_for(const Model& model) const { check_files(known_files(), !model.trained); }

// The first of `files` is the structure.
void Destination::check_files(const std::vector<Path>& files, bool synthetic) const {
  declare_outputs(files);
  if (force_) return;
  const UpdateInPlace looking;
  for (const Path& file : files) {
    if (!std::filesystem::is_regular_file(file) || std::filesystem::is_empty(file) || is_marked_synthetic(file))
      continue;
    const bool is_structure = file == files[0];
    if (synthetic && (may_hold_weights(file, is_structure))) {
      fail("'{}' may hold trained weights, and this model's are synthetic; --force replaces it", file.string());
    }
    if (!is_structure && !std::filesystem::exists(files[0])) {
      fail("'{}' may hold another model's weights; --force replaces it", file.string());
    }
  }
}

Destination::Draft Destination::draft(const Model& model, const std::vector<Tensor>& inputs) const {
  show_progress("converting to " + std::string(format_->name));
  Conversion conversion = convert(model, *format_, path_.filename());
  if (!model.trained) conversion.mark_synthetic();
  for (const auto& [name, size] : model.symbolic_dims) {
    if (model.language != nullptr) break;  // its file has no length
    conversion.notes.push_back(fmt::format("the symbolic dimension '{}' is fixed at {}", printable(name), size));
  }
  std::vector<Path> files;
  for (const Written::File& file : conversion.files) files.push_back(path_.parent_path() / file.path);
  check_files(files, !model.trained);
  show_progress("checking");
  if (model.language != nullptr) {
    const AccuracyCheck read_back = check_written_language(conversion, model);
    clear_progress();
    return {std::move(conversion), read_back};
  }
  const CheckedModel source = with_logits(model);
  const Graph& graph = source.model.graph;
  const bool is_dynamic = has_dynamic_layers(graph);
  const Precision precision = is_dynamic ? Precision::int8 : model.graph.lowest_precision();
  // A format without zero points rounds more coarsely than the model, by an amount that is not known.
  const bool rounds_alike = precision != Precision::f32 && format_->integers != Format::Integers::symmetric;
  std::vector<Tensor> rounded_otherwise;
  if (rounds_alike) {
    rounded_otherwise =
        is_dynamic ? outputs_of(with_plain_layers(graph), inputs) : outputs_of(graph, perturbed(inputs, precision));
  }
  const AccuracyCheck read_back = check_outputs(source, inputs, run_written(conversion, *format_, model.graph, inputs),
                                                outputs_of(graph, inputs), precision, rounded_otherwise);
  clear_progress();
  return {std::move(conversion), read_back};
}

int Destination::save(const Draft& draft) const {
  if (!draft.read_back.holds()) {
    tell("error", "nothing is written: read back, the outputs differ: " + draft.read_back.text());
    return kExitFinding;
  }
  draft.conversion.save(path_.parent_path());
  for (const std::string& remark : draft.conversion.notes) note(remark);
  return kExitFine;
}

void Destination::print_summary(const Draft& draft, const Graph& graph) const {
  const std::vector<Written::File>& files = draft.conversion.files;
  fmt::print("wrote {}{}\n", printable((path_.parent_path() / files[0].path).string()),
             files.size() == 1 ? ""
                               : " and " + (files.size() == 2 ? printable(files[1].path.string())
                                                              : fmt::format("{} files of weights", files.size() - 1)));
  print_ports("input", graph.inputs, draft.conversion.inputs);
  print_ports("output", graph.outputs, draft.conversion.outputs);
  const AccuracyCheck& read_back = draft.read_back;
  fmt::print("check passed: read back as {}, {}\n", format_->name,
             read_back.precision == Precision::int8
                 ? "in int8, " + read_back.text()
                 : fmt::format("the outputs differ by {:.2g}, and the limit is {:g}", read_back.error,
                               read_back.limit.value_or(kNetworkTolerance)));
}

}  // namespace ridge
