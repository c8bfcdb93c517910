#include <utility>

#include "graphs/precision/precision.h"
#include "models/data/seeded_inputs.h"
#include "models/language/decoder_graph.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "tools/ridge/commands/commands.h"
#include "tools/ridge/common/destination.h"
#include "tools/ridge/common/model_arguments.h"

namespace ridge {
namespace {

struct Options {
  ModelArguments model;
  DestinationOptions destination;
  std::string precision = kFilePrecision;
};

Destination::Draft draft_in_f32(const Destination& destination, Model model, const std::vector<Tensor>& inputs) {
  model.graph = with_plain_layers(std::move(model.graph));
  return destination.draft(model, inputs);
}

Destination::Draft draft_in_int8(const Destination& destination, Model model, const std::vector<Tensor>& inputs) {
  const Format& format = destination.format();
  for (const Node& node : model.graph.nodes) {
    if (!is_dynamic_layer(node) || (format.keeps_whole != nullptr && format.keeps_whole(model.graph, node))) continue;
    fail<Unsupported>("Ridge writes no dynamic int8 as {}; 'ridge quantize' finds fixed scales", format.name);
  }
  if (!has_8bit_tensors(model.graph) && !has_dynamic_layers(model.graph))
    fail<Unsupported>("it has no scales for int8 tensors; 'ridge quantize' finds them");
  model.graph = in_int8(std::move(model.graph));
  return destination.draft(model, inputs);
}

// A quantised model stays so wherever it can.
Destination::Draft default_draft(const Destination& destination, const Model& model,
                                 const std::vector<Tensor>& inputs) {
  if (model.precision != Precision::int8) return destination.draft(model, inputs);
  std::string reason;
  try {
    Destination::Draft draft = draft_in_int8(destination, model, inputs);
    if (draft.read_back.holds()) return draft;
    reason = "read back in int8, " + draft.read_back.text();
  } catch (const Unsupported& refusal) {
    reason = refusal.what();
  }
  note("the model is quantised, and is written in f32: " + reason);
  return draft_in_f32(destination, model, inputs);
}

int convert_model(const Options& options) {
  const Destination destination(options.destination);
  const AskedPrecision precision = parse_asked_precision(options.precision);
  const bool is_for_language = destination.format().write_language != nullptr;
  if (precision > Precision::f32 && precision != Precision::int8 && !is_for_language) {
    fail("--precision: files are written in f32 or int8, unless they are GGUF");
  }
  const Model model = options.model.load(options.model.options());
  if (!model.trained) note("the weights are synthetic");
  const std::vector<Tensor> inputs = seeded_inputs(model.graph);
  const Destination::Draft draft =
      model.language != nullptr
          ? destination.draft(in_language_precision(model, precision.value_or(model.precision)), inputs)
      : !precision || is_for_language ? default_draft(destination, model, inputs)
      : precision == Precision::int8  ? draft_in_int8(destination, model, inputs)
                                      : draft_in_f32(destination, model, inputs);
  const int status = destination.save(draft);
  if (status == kExitFine) destination.print_summary(draft, model.graph);
  return status;
}

}  // namespace

void add_convert_command(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.subcommand("convert", "Write a model in another format, and check the result");
  options->model.add_source_to(command, "--from");
  options->destination.add_to(command);
  command.option(
      "--precision", "P", options->precision,
      "f32, int8, a type of GGUF such as q8_0, or file: a quantised model stays so, where the format allows");
  command.footer("Example: ridge convert squeezenet_v1.1.param -o squeezenet.tflite");
  command.action([options] { return convert_model(*options); });
}

}  // namespace ridge
