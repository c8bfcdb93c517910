#include "models/formats/caffe2/reader.h"

#include <algorithm>
#include <cctype>

#include "models/core/input_sizes.h"
#include "models/formats/caffe/blobs.h"
#include "models/formats/caffe2/operators.h"
#include "models/formats/caffe2/program.h"
#include "models/formats/caffe2/writer.h"
#include "models/formats/common/protobuf.h"
#include "support/error.h"

namespace ridge::caffe2 {
namespace {

class Reader {
 public:
  Reader(const Program& program, const Scope& scope, const InputSizes& sizes)
      : program_(program), scope_(scope), sizes_(sizes), blobs_(builder_, program.links, scope, sizes) {}

  void add_input(const Input& input) {
    if (!scope_.keeps_input(input.name)) return;
    if (builder_.graph().inputs.empty()) declared_batch_ = std::max(input.declared[0], Index{1});
    builder_.start_layer(input.name);
    const Shape shape = sizes_.resolve(input.name, input.declared, input.channels_last);
    blobs_.write(input.name, builder_.input(input.name, shape, input.channels_last));
  }

  void add_step(const Step& step, std::size_t index) {
    const LayerLinks& links = program_.links[index];
    builder_.start_layer(links.name);
    if (const auto& unknown = step.file->unknown_fields; unknown.contains(step.message))
      fail("its field {} is not supported", unknown.at(step.message));
    Operator op{builder_,
                {step.file->net, step.message},
                Arguments(*step.message),
                {declared_batch_, builder_.graph().batch()}};
    bool is_from_shape = links.type == "Shape";
    for (const std::string& name : links.inputs) {
      op.inputs.push_back(blob(name, index));
      op.last_input_is_from_shape = from_shape_.contains(op.inputs.back());
      is_from_shape |= op.last_input_is_from_shape;
    }
    const Outputs outputs = add_operator(op);
    for (std::size_t i = 0; i < std::min(outputs.size(), links.outputs.size()); ++i) {
      blobs_.write(links.outputs[i], outputs[i]);
      if (is_from_shape) from_shape_.insert(outputs[i]);
    }
    has_given_values_ |= links.type == "GivenTensorFill";
  }

  Model finish() {
    for (const std::string& name : scope_.outputs) {
      const ValueId value = blob(name, program_.links.size());
      if (!builder_.graph().values[value].constant) builder_.output(name, value);
    }
    const auto is_random = [](const Value& value) { return value.constant && value.constant->is_placeholder(); };
    const bool trained = has_given_values_ && std::ranges::none_of(builder_.graph().values, is_random);
    return {.graph = builder_.finish(), .trained = trained, .notes = scope_.notes};
  }

 private:
  ValueId blob(const std::string& name, std::size_t reader) const {
    const std::optional<ValueId> value = blobs_.find(name, reader);
    if (!value) fail("no operator makes the blob '{}', or it only serves training", name);
    return *value;
  }

  const Program& program_;
  const Scope& scope_;
  InputResolver sizes_;
  Builder builder_;
  caffe::Blobs blobs_;
  std::set<ValueId> from_shape_;
  Index declared_batch_ = 1;
  bool has_given_values_ = false;
};

void check_weights(const ModelFiles& files, const Program& program, const Scope& scope) {
  for (const std::string& name : program.missing) {
    if (!scope.read.contains(name) || std::ranges::count(scope.fed, name) > 0) continue;
    if (files.init)
      fail("'{}' does not fill '{}': it is cut short, or is of another network", files.init->path.string(), name);
    fail("only its init_net has the sizes of its weights; put init_net.pb beside it, or name that with --weights");
  }
}

Model read(const Path& file, const ModelOptions& options) {
  const ModelFiles files = read_files(file, options);
  const std::string path = files.predict.path.string();
  const Program program = within(path, [&] { return link_nets(files, options.sizes); });
  const Scope scope = within(path, [&] { return find_scope(program.links, program.outputs, operator_role, options); });
  within(path, [&] { check_weights(files, program, scope); });
  Reader reader = within(path, [&] { return Reader(program, scope, options.sizes); });
  for (const std::size_t i : scope.order) {
    if (i < program.inputs.size()) {
      within(path, [&] { reader.add_input(program.inputs[i]); });
      continue;
    }
    const Step& step = program.steps[i - program.inputs.size()];
    within(fmt::format("{}: {} '{}'", step.file->path.string(), program.links[i].type, program.links[i].name),
           [&] { reader.add_step(step, i); });
  }
  Model model = within(path, [&] { return reader.finish(); });
  model.structure_file = files.predict.path;
  if (files.init) model.weights_file = files.init->path;
  return model;
}

// An operator has an output and a capitalised type. Caffe's old layers look alike, but for a number in field 5.
bool is_operator(const WireField& field) {
  if (field.number != schema::Net::kOpFieldNumber) return false;
  bool has_output = false;
  bool has_type = false;
  for (const WireField& part : peek_fields(field.bytes.value_or(""))) {
    if (!part.bytes && part.number <= schema::Operator::kArgFieldNumber) return false;
    has_output |= part.number == schema::Operator::kOutputFieldNumber;
    const std::string_view text = part.bytes.value_or("");
    has_type |= part.number == schema::Operator::kTypeFieldNumber && !text.empty() &&
                std::isupper(static_cast<unsigned char>(text[0])) != 0;
  }
  return has_output && has_type;
}

bool recognises(std::string_view head) {
  if (!looks_like_text(head)) return std::ranges::any_of(peek_fields(head), is_operator);
  const std::vector<std::string> names = peek_text_fields(head);
  return std::ranges::count(names, "op.output") > 0 && std::ranges::count(names, "op.type") > 0;
}

}  // namespace

Format format() {
  return {.name = "caffe2",
          .recognises = recognises,
          .read = read,
          .write = write,
          .files_in_folder = {"predict_net.pb", "predict_net.pbtxt"},
          .companions = companions};
}

}  // namespace ridge::caffe2
