#include "models/formats/onnx/reader.h"

#include <algorithm>

#include "models/core/input_sizes.h"
#include "models/formats/common/protobuf.h"
#include "models/formats/onnx/node.h"
#include "models/formats/onnx/writer.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

constexpr Index kMaxNesting = 256;

LayerRole role_of(const std::string& type) {
  static const std::set<std::string> detection = {"NonMaxSuppression", "BatchedNMS_TRT", "BatchedNMSDynamic_TRT",
                                                  "EfficientNMS_TRT", "DetectionOutput"};
  const std::string without_domain = type.substr(type.rfind('.') + 1);
  if (detection.contains(without_domain)) return LayerRole::detection;
  if (without_domain.starts_with("PriorBox")) return LayerRole::anchors;
  return operators().contains(type) ? LayerRole::supported : LayerRole::unsupported;
}

// ONNX has no mark for these. Converters from TensorFlow keep its layout, and transpose it before the first
// convolution.
std::set<std::string> channels_last_inputs(const File& file) {
  static const std::set<std::string> keeping_layout = {"Add", "Cast", "DequantizeLinear", "Div", "Identity",
                                                       "Mul", "Pad",  "QuantizeLinear",   "Sub"};
  std::map<std::string, const FileInput*> origins;
  for (const FileInput& input : file.inputs) {
    if (input.shape.size() == 4) origins[input.name] = &input;
  }
  std::set<std::string> found;
  for (const FileNode& node : file.nodes) {
    const auto read =
        std::ranges::find_if(node.inputs, [&](const std::string& name) { return origins.contains(name); });
    if (read == node.inputs.end() || node.outputs.empty()) continue;
    const FileInput* input = origins.at(*read);
    const auto order = node.attributes.find("perm");
    const bool turns = order != node.attributes.end() && order->second.numbers.values == std::vector{0., 3., 1., 2.};
    // With one channel, the transposition is written as a reshape.
    const bool is_grey = input->shape[3] == 1 && input->shape[2] != 1 && input->shape[1] != 1;
    if (turns || (node.type == "Reshape" && is_grey)) found.insert(input->name);
    if (keeping_layout.contains(node.type)) origins[node.outputs[0]] = input;
  }
  return found;
}

class Reader {
 public:
  Reader(File file, const ModelOptions& options)
      : file_(std::move(file)),
        options_(options),
        scope_(find_scope({file_.nodes.begin(), file_.nodes.end()}, file_.outputs, role_of, options)),
        reading_{.opset = file_.opset} {}

  Model read() {
    for (auto& [name, tensor] : file_.initializers) symbols_[name] = {std::move(tensor)};
    add_inputs();
    for (const std::size_t i : scope_.order) {
      const FileNode& node = file_.nodes[i];
      within(fmt::format("layer '{}' ({})", node.name, node.type), [&] { add_node(node); });
    }
    add_outputs();
    return {.graph = reading_.builder.finish(),
            .trained = true,
            .notes = scope_.notes,
            .precision = precision_,
            .fixes_other_sizes = fixes_other_sizes_};
  }

 private:
  Symbol& symbol(const std::string& name) {
    if (!symbols_.contains(name)) fail("no earlier layer makes the tensor '{}'", name);
    Symbol& found = symbols_.at(name);
    within(fmt::format("tensor '{}'", name), [&] { element_type(static_cast<Index>(found.type)); });
    return found;
  }

  void add_inputs() {
    InputResolver resolver(options_.sizes);
    const std::set<std::string> channels_last = channels_last_inputs(file_);
    const auto add = [&](const FileInput& input) {
      const bool turned = channels_last.contains(input.name);
      const Shape shape = resolver.resolve(input.name, input.shape, turned);
      reading_.builder.start_layer(input.name);
      within(fmt::format("input '{}'", input.name), [&] {
        if (symbols_.contains(input.name)) fail("another tensor has its name");
        symbols_[input.name] = Symbol::of(reading_.builder.input(input.name, shape, turned), input.type);
      });
      std::optional<Range>& integers = reading_.builder.graph().inputs.back().integers;
      if (input.type == Type::u8) integers = {0, UINT8_MAX + 1};
      if (input.type == Type::i8) integers = {INT8_MIN, INT8_MAX + 1};
      const auto allows = [](Index declared, Index size) { return declared == 0 || declared == size; };
      if (!std::ranges::equal(input.shape, shape, allows)) fixes_other_sizes_ = true;
    };
    for (const FileInput& input : file_.inputs) {
      if (scope_.keeps_input(input.name)) add(input);
    }
    for (const std::string& name : scope_.fed) add({name, Type::f32});
    if (!file_.inputs.empty() && file_.inputs[0].shape.size() >= 2) {
      reading_.batch.declared = std::clamp(file_.inputs[0].shape[0], Index{1}, kMaxElements);
      reading_.batch.fixed = file_.inputs[0].shape[0] > 0 && scope_.fed.empty();
    }
  }

  void add_node(const FileNode& node) {
    if (node.outputs.empty()) fail("it has no output");
    reading_.builder.start_layer(node.name);
    std::vector<Symbol*> inputs;
    bool from_shape = false;
    Index nesting = 0;
    for (const std::string& name : node.inputs) {
      inputs.push_back(name.empty() ? nullptr : &symbol(name));
      if (name.empty()) continue;
      if (node.type != "Cast" && inputs.back()->type == Type::f16 && inputs.back()->value) precision_ = Precision::f16;
      from_shape = from_shape || inputs.back()->from_shape;
      nesting = std::max(nesting, inputs.back()->nesting);
    }
    const NodeReader reader(reading_, node, inputs);
    Symbols outputs = fold_literals(reader);
    if (outputs.empty()) outputs = operators().at(node.type)(reader);
    reader.refuse_unread();
    reading_.batch.follow(reading_.builder.graph());
    // Further outputs, such as a dropout's mask, stay unmade, which is an error only if something reads them.
    for (std::size_t i = outputs.size(); i < node.outputs.size(); ++i) {
      const std::string& name = node.outputs[i];
      if (name.empty() || !scope_.read.contains(name) || std::ranges::count(scope_.fed, name) > 0) continue;
      fail("its output number {}, '{}', is not supported", i + 1, name);
    }
    for (std::size_t i = 0; i < std::min(outputs.size(), node.outputs.size()); ++i) {
      Symbol& output = outputs[i];
      output.from_shape = output.from_shape || from_shape;
      const bool is_lazy = output.constant || (output.value && reading_.builder.graph().values[*output.value].constant);
      output.nesting = is_lazy ? nesting + 1 : 0;
      if (output.nesting > kMaxNesting) fail("a constant passes the limit of {} nested operators", kMaxNesting);
      define(node.outputs[i], std::move(output));
    }
  }

  void define(const std::string& name, Symbol made) {
    if (name.empty() || std::ranges::count(scope_.fed, name) > 0) return;
    if (made.value) reading_.builder.name_tensor(name, *made.value);
    symbols_[name] = std::move(made);
  }

  void add_outputs() {
    const std::set<std::string> declared(file_.outputs.begin(), file_.outputs.end());
    for (const std::string& name : scope_.outputs) {
      Symbol& output = symbol(name);
      // A detection layer's thresholds are not results.
      if ((output.literal || output.constant) && options_.tensors.empty() && !declared.contains(name)) continue;
      within(fmt::format("output '{}'", name), [&] { reading_.builder.output(name, reading_.value(output)); });
    }
  }

  File file_;
  const ModelOptions& options_;
  Scope scope_;
  Reading reading_;
  std::map<std::string, Symbol> symbols_;
  Precision precision_ = Precision::f32;
  bool fixes_other_sizes_ = false;
};

// A model starts with field 1, the IR version. Strings, a number and the graph follow, in the order of their fields.
bool recognises(std::string_view head) {
  constexpr int kModelVersion = 5;
  constexpr int kGraph = 7;
  const std::vector<WireField> fields = peek_fields(head);
  if (fields.size() < 2 || head[0] != '\x08' || head[1] < 3 || head[1] >= 32) return false;
  for (const WireField& field : std::span(fields).subspan(1)) {
    if (field.number == 1 || field.bytes.has_value() == (field.number == kModelVersion)) return false;
    if (field.number == kGraph) return true;
  }
  return false;
}

Model read(const Path& path, const ModelOptions& options) {
  return within(path.string(), [&] { return Reader(parse_file(path, options.weights), options).read(); });
}

std::vector<std::string> companions(const Path& path) {
  return within(path.string(), [&] { return data_files(path); });
}

}  // namespace

Format format() {
  return {.name = "onnx",
          .extensions = {".onnx"},
          .recognises = recognises,
          .read = read,
          .write = write,
          .companions = companions,
          .integers = Format::Integers::any};
}

}  // namespace ridge::onnx_format
