#include "models/formats/nnef/reader.h"

#include <algorithm>

#include "models/core/input_sizes.h"
#include "models/formats/common/scope.h"
#include "models/formats/nnef/interpreter.h"
#include "models/formats/nnef/lexer.h"
#include "models/formats/nnef/library.h"
#include "models/formats/nnef/quantization.h"
#include "models/formats/nnef/tensor_file.h"
#include "models/formats/nnef/writer.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::nnef {
namespace {

constexpr std::string_view kQuantizationFile = "graph.quant";

std::vector<std::string> names_in(const Expression& expression) {
  std::vector<std::string> names;
  walk(expression, [&](const Expression& part) {
    if (part.kind == Expression::name) names.push_back(part.text);
  });
  return names;
}

// The expression that a call gives for a parameter, by its name or at its position.
const Expression* written_argument(const Expression& call, std::string_view name, std::size_t position) {
  for (const Expression& operand : call.operands) {
    if (operand.kind == Expression::argument && operand.text == name) return operand.operands.data();
  }
  return position < call.operands.size() ? &call.operands[position] : nullptr;
}

// Read from the text, since the inputs themselves may be cut away.
Index written_batch(const Document& document) {
  for (const Assignment& assignment : document.body) {
    const Expression* shape =
        declares_input(assignment.source) ? written_argument(assignment.source, "shape", 0) : nullptr;
    if (shape == nullptr || shape->kind != Expression::array || shape->operands.size() < 2) continue;
    const Term& first = shape->operands[0].value;
    return first.is<Index>() ? std::clamp(first.integer(), Index{1}, kMaxElements) : 1;
  }
  return 1;
}

Shape without_last_ones(Shape shape) {
  while (!shape.empty() && shape.back() == 1) shape.pop_back();
  return shape;
}

class Reader {
 public:
  Reader(const Path& path, const ModelOptions& options)
      : file_(path.string()),
        folder_(options.weights.value_or(path.parent_path())),
        options_(options),
        sizes_(options.sizes),
        document_(parse_document(read_text(path), file_)),
        interpreter_(document_.fragments, network_) {
    if (std::error_code unseen; options.weights && !std::filesystem::is_directory(folder_, unseen)) {
      fail("'{}' is not a folder: the weights of an NNEF model are a folder of .dat files", folder_.string());
    }
    std::optional<Path> quantization_file =
        options.weights ? find_beside(folder_ / "", kQuantizationFile) : std::nullopt;
    if (!quantization_file) quantization_file = find_beside(path, kQuantizationFile);
    if (quantization_file) read_quantization_file(*quantization_file);
  }

  Model read() {
    const Scope scope = within(file_, [&] { return start(); });
    for (const std::size_t i : scope.order) {
      const Assignment& assignment = document_.body[i];
      const std::string name = names_in(assignment.target)[0];
      network_.builder.start_layer(name);
      within(fmt::format("{}:{}: '{}'", file_, assignment.line, name), [&] { add(assignment); });
    }
    return {.graph = within(file_, [&] { return finish(scope); }), .trained = !missing_file_, .notes = scope.notes};
  }

 private:
  void read_quantization_file(const Path& path) {
    check_downloaded(path);
    for (const Assignment& entry : parse_quantization(read_text(path), path.string())) {
      within(fmt::format("{}:{}: '{}'", path.string(), entry.line, entry.target.text), [&] {
        if (!quantizers_.try_emplace(entry.target.text, entry.source, interpreter_).second) fail("it is listed twice");
      });
    }
  }

  // An assignment is a layer. So is each operation that Ridge lacks, and the assignments that may reach it read it.
  std::vector<LayerLinks> links() {
    std::vector<LayerLinks> layers;
    std::set<std::string> assigned;
    std::set<std::string> unsupported;
    for (const Assignment& assignment : document_.body) {
      LayerLinks layer{.type = declares_input(assignment.source) ? "external" : "",
                       .inputs = names_in(assignment.source),
                       .outputs = names_in(assignment.target)};
      layer.name = layer.outputs[0];
      std::erase_if(layer.inputs, [&](const std::string& name) { return !assigned.contains(name); });
      assigned.insert(layer.outputs.begin(), layer.outputs.end());
      for (const std::string& operation : interpreter_.unsupported_in(assignment.source)) {
        layer.inputs.push_back(operation + "()");
        unsupported.insert(operation);
      }
      layers.push_back(std::move(layer));
    }
    for (const std::string& operation : unsupported) layers.push_back({operation, operation, {}, {operation + "()"}});
    return layers;
  }

  Scope start() {
    const auto role = [](const std::string& type) {
      if (type.empty()) return LayerRole::supported;
      return type == "external" ? LayerRole::input : LayerRole::unsupported;
    };
    Scope scope = find_scope(links(), document_.outputs, role, options_);
    // Unnamed sizes go by the graph's list of inputs, whatever the order of its body.
    auto unnamed = options_.sizes.in_order.begin();
    sizes_.in_order.clear();
    for (const std::string& name : document_.inputs) {
      input_places_.emplace(name, input_places_.size() + 1);
      if (unnamed == options_.sizes.in_order.end() || !scope.keeps_input(name)) continue;
      if (sizes_.named.try_emplace(name, *unnamed).second) ++unnamed;
    }
    network_.declared_batch = written_batch(document_);
    for (const std::string& name : scope.fed) define(name, add_input(name, {}, DataType::f32));
    return scope;
  }

  void add(const Assignment& assignment) {
    const Expression& source = assignment.source;
    if (!declares_input(source) && !declares_variable(source)) {
      for (const auto& [name, value] : interpreter_.run(assignment, names_)) define(name, value);
      return;
    }
    const std::string& name = assignment.target.text;
    const Call call = interpreter_.arguments(*find_standard(source.text), source, names_);
    const Shape shape = call.integers("shape");
    check_shape(shape);
    const DataType type = call.generic_type == "logical" ? DataType::boolean : DataType::f32;
    if (declares_variable(source)) {
      return define(name,
                    TensorId{network_.builder.cast(network_.builder.constant(variable(name, shape, call)), type)});
    }
    if (!input_places_.contains(name)) fail("it is external, and not among the graph's inputs");
    if (call.arguments.contains("datum_type") && call.text("datum_type").find('(') != std::string::npos) {
      fail("its datum_type '{}' is not supported", call.text("datum_type"));
    }
    define(name, add_input(name, shape, type));
  }

  TensorId add_input(const std::string& name, const Shape& declared, DataType type) {
    const Shape shape = InputResolver(sizes_).resolve(name, declared);
    network_.builder.start_layer(name);
    const ValueId value = network_.builder.input(name, shape, false, type);
    if (!has_batch_ && shape.size() >= 2) {
      has_batch_ = true;
      network_.batch = shape[0];
      if (declared.size() >= 2) network_.declared_batch = declared[0];
    }
    const auto item = [](const Shape& whole) { return Shape(whole.begin() + (whole.empty() ? 0 : 1), whole.end()); };
    if (item(shape) != item(declared)) network_.resized = true;
    return {value};
  }

  Constant variable(const std::string& name, const Shape& shape, const Call& call) {
    const Path path = folder_ / file_of_label(call.text("label"));
    std::error_code unseen;
    const bool exists = std::filesystem::exists(path, unseen);
    has_files_ = has_files_ || exists;
    if (!exists && !missing_file_) missing_file_ = path;
    if (missing_file_ && (has_files_ || options_.weights))
      fail("the tensor file '{}' is missing", missing_file_->string());
    if (!exists) return Constant(shape);

    const TensorFile file = read_tensor_file(path);
    if (without_last_ones(file.values.shape()) != without_last_ones(shape)) {
      fail("its shape is {}, and '{}' holds {}", shape_text(shape), path.string(), shape_text(file.values.shape()));
    }
    Constant stored = file.values.reshaped(shape);
    if (file.kind != TensorFile::real && quantizers_.contains(name)) return quantizers_.at(name).decode(stored);
    if (file.kind == TensorFile::quantized && call.generic_type != "integer") {
      fail("'{}' is quantised, and no {} gives its scale", path.string(), kQuantizationFile);
    }
    return stored;
  }

  void define(const std::string& name, Term value) {
    if (names_.contains(name)) return;  // the user feeds it
    if (const auto quantizer = quantizers_.find(name); quantizer != quantizers_.end()) {
      value = TensorId{quantizer->second.apply(network_, network_.tensor(value))};
    }
    if (value.is<TensorId>()) network_.builder.name_tensor(name, value.tensor());
    names_.emplace(name, std::move(value));
  }

  Graph finish(const Scope& scope) {
    Builder& builder = network_.builder;
    std::vector<Port>& inputs = builder.graph().inputs;
    const std::vector<std::string> listed = names_of(inputs);
    const std::set<std::string> declared(listed.begin(), listed.end());
    for (const std::string& name : document_.inputs) {
      if (scope.keeps_input(name) && !declared.contains(name)) fail("the input '{}' is not declared external", name);
    }
    std::ranges::stable_sort(inputs, {}, [&](const Port& input) { return input_places_[input.name]; });
    for (const std::string& name : scope.outputs) {
      if (!names_.contains(name)) fail("the output '{}' is never assigned", name);
      builder.output(name, within(fmt::format("output '{}'", name), [&] { return network_.tensor(names_.at(name)); }));
    }
    return builder.finish();
  }

  std::string file_;
  Path folder_;  // of the tensor files
  const ModelOptions& options_;
  InputSizes sizes_;  // all by name
  Document document_;
  Network network_;
  Interpreter interpreter_;
  Names names_;
  std::map<std::string, LinearQuantizer> quantizers_;
  std::map<std::string, std::size_t> input_places_;  // from 1, after the tensors that the user feeds
  bool has_batch_ = false;
  bool has_files_ = false;
  std::optional<Path> missing_file_;  // the first
};

bool recognises(std::string_view head) {
  Lexer lexer(without_byte_order_mark(head));
  return lexer.next().text == "version" && lexer.next().kind == Token::number && lexer.next().text == ";";
}

std::vector<std::string> companions(const Path& path) {
  std::set<std::string> files = {std::string(kQuantizationFile)};
  for (const Assignment& assignment : parse_document(read_text(path), path.string()).body) {
    if (!declares_variable(assignment.source)) continue;
    within(fmt::format("{}:{}", path.string(), assignment.line), [&] {
      const Expression* label = written_argument(assignment.source, "label", 1);
      if (label == nullptr || label->kind != Expression::literal) fail("a label must be a plain string to be fetched");
      files.insert(file_of_label(label->value.text()).string());
    });
  }
  return {files.begin(), files.end()};
}

}  // namespace

Format format() {
  return {.name = "nnef",
          .extensions = {".nnef"},
          .recognises = recognises,
          .read = [](const Path& path, const ModelOptions& options) { return Reader(path, options).read(); },
          .write = write,
          .files_in_folder = {"graph.nnef"},
          .companions = companions,
          .keeps_whole = keeps_whole};
}

}  // namespace ridge::nnef
