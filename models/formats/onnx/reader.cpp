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
    const bool turns = order != node.attributes.end() && order->second.numbers.reals() == std::vector{0., 3., 1., 2.};
    // With one channel, the transposition is written as a reshape.
    const bool is_grey = input->shape[3] == 1 && input->shape[2] != 1 && input->shape[1] != 1;
    if (turns || (node.type == "Reshape" && is_grey)) found.insert(input->name);
    if (keeping_layout.contains(node.type)) origins[node.outputs[0]] = input;
  }
  return found;
}

class Reader {
 public:
  Reader(const File& file, const ModelOptions& options, bool rounds_casts)
      : file_(file),
        options_(options),
        scope_(find_scope({file_.nodes.begin(), file_.nodes.end()}, file_.outputs, role_of, options)),
        reading_{.opset = file_.opset, .rounds_casts = rounds_casts} {}

  Model read() {
    for (const auto& [name, tensor] : file_.initializers) symbols_[name] = {tensor};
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
    if (found.unsupported_type) fail("tensor '{}': element type {} is not supported", name, *found.unsupported_type);
    return found;
  }

  StoredTensor declaration(const std::string& name) const {
    return StoredTensor::of_type(file_.declared_types.contains(name) ? file_.declared_types.at(name) : 0);
  }

  void add_inputs() {
    InputResolver resolver(options_.sizes);
    const std::set<std::string> channels_last = channels_last_inputs(file_);
    const auto add = [&](const FileInput& input, const StoredTensor& typed) {
      const bool turned = channels_last.contains(input.name);
      const Shape shape = resolver.resolve(input.name, input.shape, turned);
      reading_.builder.start_layer(input.name);
      within(fmt::format("input '{}'", input.name), [&] {
        if (symbols_.contains(input.name)) fail("another tensor has its name");
        symbols_[input.name] = {typed, reading_.builder.input(input.name, shape, turned, typed.type)};
      });
      const auto allows = [](Index declared, Index size) { return declared == 0 || declared == size; };
      if (!std::ranges::equal(input.shape, shape, allows)) fixes_other_sizes_ = true;
    };
    for (const FileInput& input : file_.inputs) {
      if (scope_.keeps_input(input.name)) add(input, declaration(input.name));
    }
    for (const std::string& name : scope_.fed) add({name}, {logical_type(declaration(name).type)});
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
      if (!node.type.starts_with("Cast") && inputs.back()->type == DataType::f16 && inputs.back()->value)
        precision_ = Precision::f16;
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
    if (const auto value = made.value ? made.value : made.in_f32) reading_.builder.name_tensor(name, *value);
    symbols_[name] = std::move(made);
  }

  void add_outputs() {
    const std::set<std::string> declared(file_.outputs.begin(), file_.outputs.end());
    for (const std::string& name : scope_.outputs) {
      Symbol& output = symbol(name);
      // A detection layer's thresholds are not results.
      if ((output.literal || output.constant) && options_.tensors.empty() && !declared.contains(name)) continue;
      // Which real type a layer gives is not always that of its input, so the file's word counts.
      const StoredTensor stated = declaration(name);
      const bool is_real = !stated.unsupported_type && !is_integral(stated.type) && !is_integral(output.type);
      within(fmt::format("output '{}'", name),
             [&] { reading_.builder.output(name, reading_.value(output), is_real ? stated.type : output.type); });
    }
  }

  const File& file_;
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

bool is_rounding_cast(const Node& node) {
  const auto* cast = std::get_if<Cast>(&node.op);
  return cast != nullptr && (cast->to == DataType::f16 || cast->to == DataType::bf16);
}

// Layers that work in f16 leave all rounding to the run's precision. Whether they do is known only after one reading.
Model read(const Path& path, const ModelOptions& options) {
  return within(path.string(), [&] {
    const File file = parse_file(path, options.weights);
    Model model = Reader(file, options, true).read();
    if (model.precision == Precision::f16 && std::ranges::any_of(model.graph.nodes, is_rounding_cast)) {
      model = Reader(file, options, false).read();
    }
    return model;
  });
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
          .integers = Format::Integers::any,
          .has_types = true};
}

}  // namespace ridge::onnx_format
