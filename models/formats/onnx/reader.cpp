#include "models/formats/onnx/reader.h"

#include <algorithm>
#include <deque>
#include <exception>
#include <map>
#include <set>

#include "models/core/input_sizes.h"
#include "models/formats/common/protobuf.h"
#include "models/formats/onnx/dynamic_int8.h"
#include "models/formats/onnx/input_layouts.h"
#include "models/formats/onnx/node.h"
#include "models/formats/onnx/writer.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

constexpr Index kMaxNesting = 256;

LayerRole role_in_branch(const std::string& type) {
  return type == "If" || operators().contains(type) ? LayerRole::supported : LayerRole::unsupported;
}

LayerRole role_of(const std::string& type) {
  static const std::set<std::string> detection = {"NonMaxSuppression", "BatchedNMS_TRT", "BatchedNMSDynamic_TRT",
                                                  "EfficientNMS_TRT", "DetectionOutput"};
  const std::string without_domain = type.substr(type.rfind('.') + 1);
  if (detection.contains(without_domain)) return LayerRole::detection;
  if (without_domain.starts_with("PriorBox")) return LayerRole::anchors;
  return role_in_branch(type);
}

// How a file is taken, where one reading must show which way is right.
struct Interpretation {
  bool rounds_casts = true;
  bool carries_open_batch = false;  // whether the constants of a file with a symbolic batch were made for one item
};

class Reader {
 public:
  Reader(const File& file, const ModelOptions& options, Interpretation interpretation)
      : file_(file),
        options_(options),
        interpretation_(interpretation),
        scope_(find_scope({file_.nodes.begin(), file_.nodes.end()}, file_.outputs, role_of, options)),
        resolver_(options.sizes),
        reading_{.opset = file_.opset, .rounds_casts = interpretation.rounds_casts} {}

  Model read() {
    open_graph(file_.initializers);
    add_inputs();
    add_nodes(file_.nodes, scope_);
    add_outputs();
    return {.graph = reading_.builder.finish(),
            .trained = true,
            .notes = scope_.notes,
            .precision = precision_,
            .fixes_other_sizes = fixes_other_sizes_,
            .symbolic_dims = resolver_.symbolic_dims(),
            .batch = reading_.batch.size};
  }

  bool has_open_batch_of_several() const { return resolver_.declared_batch() == 0 && reading_.batch.size > 1; }

 private:
  void open_graph(const std::map<std::string, StoredTensor>& initializers) {
    std::map<std::string, Symbol>& own = symbols_.emplace_back();
    for (const auto& [name, tensor] : initializers) own[name] = {tensor};
  }

  Symbol& symbol(const std::string& name) {
    const auto owner =
        std::find_if(symbols_.rbegin(), symbols_.rend(), [&](const auto& own) { return own.contains(name); });
    if (owner == symbols_.rend()) fail("no earlier layer makes the tensor '{}'", name);
    Symbol& found = owner->at(name);
    if (found.unsupported_type) fail("tensor '{}': element type {} is not supported", name, *found.unsupported_type);
    return found;
  }

  StoredTensor declaration(const std::string& name) const {
    return StoredTensor::of_type(file_.declared_types.contains(name) ? file_.declared_types.at(name) : 0);
  }

  void add_inputs() {
    std::vector<ModelInput> declared = inputs_with_layouts(file_);
    std::erase_if(declared, [&](const ModelInput& input) { return !scope_.keeps_input(input.name); });
    const std::size_t own_count = declared.size();
    const bool has_batch = !file_.inputs.empty() && file_.inputs[0].shape.size() >= 2;
    for (const std::string& name : scope_.fed) declared.push_back({name, {has_batch ? file_.inputs[0].shape[0] : 0}});
    const std::vector<ModelInput> inputs = resolver_.resolve_all(declared);

    BatchTracker& batch = reading_.batch;
    if (const std::optional<Index> stated = resolver_.declared_batch()) {
      batch.size = resolver_.batch();
      batch.declared = std::min(*stated, kMaxElements);
      if (*stated == 0) batch.declared = interpretation_.carries_open_batch ? 1 : batch.size;
      batch.fixed = *stated > 0 && scope_.fed.empty();
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const ModelInput& input = inputs[i];
      const StoredTensor typed = declaration(input.name);
      within(fmt::format("input '{}'", input.name),
             [&] { add_input(input, i < own_count ? typed : StoredTensor{logical_type(typed.type)}); });
      const auto allows = [](Index stated, Index size) { return stated == 0 || stated == size; };
      if (i >= own_count || !std::ranges::equal(declared[i].shape, input.shape, allows)) fixes_other_sizes_ = true;
    }
  }

  void add_input(const ModelInput& input, const StoredTensor& typed) {
    if (symbols_.back().contains(input.name)) fail("another tensor has its name");
    reading_.builder.start_layer(input.name);
    const ValueId value = reading_.builder.input(input.name, input.shape, input.channels_last, typed.type);
    symbols_.back()[input.name] = {typed, value};
    const std::optional<Index> axis = input.batch_axis;
    if (axis && input.shape[*axis] == reading_.batch.size) reading_.batch.start_at(value, *axis);
  }

  void add_nodes(const std::vector<FileNode>& nodes, const Scope& scope) {
    for (const std::size_t i : scope.order) {
      const FileNode& node = nodes[i];
      within(fmt::format("layer '{}' ({})", node.name, node.type), [&] { add_node(node, scope); });
    }
  }

  void add_node(const FileNode& node, const Scope& scope) {
    if (node.outputs.empty()) fail("it has no output");
    reading_.builder.start_layer(node.name);
    Symbols outputs = node.type == "If" ? add_branch(node) : add_operator(node);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string& name = node.outputs[i];
      if (name.empty() || std::ranges::count(scope.fed, name) > 0) continue;
      if (i < outputs.size()) {
        define(name, std::move(outputs[i]));
      } else if (scope.read.contains(name)) {  // such as a dropout's mask
        fail("its output number {}, '{}', is not supported", i + 1, name);
      }
    }
  }

  Symbols add_operator(const FileNode& node) {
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
    for (Symbol& output : outputs) {
      output.from_shape = output.from_shape || from_shape;
      const bool is_lazy = output.constant || (output.value && reading_.builder.graph().values[*output.value].constant);
      output.nesting = is_lazy ? nesting + 1 : 0;
      if (output.nesting > kMaxNesting) fail("a constant passes the limit of {} nested operators", kMaxNesting);
    }
    return outputs;
  }

  // The branch that an If takes. Nothing in the other one matters.
  Symbols add_branch(const FileNode& node) {
    if (node.inputs.empty() || node.inputs[0].empty()) fail("it has no condition");
    const NodeReader reader(reading_, node, {&symbol(node.inputs[0])});
    if (!reader.if_constant(0)) {
      fail("its condition depends on the values of the model's inputs; only constants and shapes may decide it");
    }
    reader.ignore({"then_branch", "else_branch"});
    reader.refuse_unread();
    const std::string name = reader.scalar(0) != 0 ? "then_branch" : "else_branch";
    const Attribute* taken = reader.attribute(name);
    if (taken == nullptr || taken->graph == nullptr) fail("it has no {}", name);
    const Subgraph& branch = *taken->graph;
    if (branch.outputs.size() != node.outputs.size()) {
      fail("it has {} outputs, and its {} has {}", node.outputs.size(), name, branch.outputs.size());
    }
    open_graph(branch.initializers);
    add_nodes(branch.nodes, find_scope({branch.nodes.begin(), branch.nodes.end()}, branch.outputs, role_in_branch, {}));
    Symbols outputs;
    for (const std::string& output : branch.outputs) outputs.push_back(symbol(output));
    symbols_.pop_back();
    return outputs;
  }

  // A branch's names mean nothing outside it.
  void define(const std::string& name, Symbol made) {
    const std::optional<ValueId> value = made.value ? made.value : made.in_f32;
    if (value && symbols_.size() == 1) reading_.builder.name_tensor(name, *value);
    symbols_.back()[name] = std::move(made);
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
  Interpretation interpretation_;
  Scope scope_;
  InputResolver resolver_;
  Reading reading_;
  std::deque<std::map<std::string, Symbol>> symbols_;  // of the model's graph, and of each branch that is being read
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

// A symbolic batch is taken at the file's word. Exporters still leave their example's single item in constant shapes,
// so where the file does not fit together at this batch, the batch is carried into those.
Model read_at_any_batch(const File& file, const ModelOptions& options, bool rounds_casts) {
  Reader literal(file, options, {rounds_casts});
  std::exception_ptr first_error;
  try {
    return literal.read();
  } catch (const InputError&) {
    if (!literal.has_open_batch_of_several()) throw;
    first_error = std::current_exception();
  }
  try {
    return Reader(file, options, {rounds_casts, true}).read();
  } catch (const InputError&) {
    std::rethrow_exception(first_error);
  }
}

// Layers that work in f16 leave all rounding to the run's precision. Whether they do is known only after one reading.
Model read(const Path& path, const ModelOptions& options) {
  return within(path.string(), [&] {
    File file = parse_file(path, options.weights);
    fuse_dynamic_int8(file, options);
    Model model = read_at_any_batch(file, options, true);
    if (model.precision == Precision::f16 && std::ranges::any_of(model.graph.nodes, is_rounding_cast)) {
      model = read_at_any_batch(file, options, false);
    }
    for (const FileNode& node : file.nodes) {
      if (!node.module.empty()) model.modules[node.name] = node.module;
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
          .has_types = true,
          .keeps_whole = keeps_whole};
}

}  // namespace ridge::onnx_format
