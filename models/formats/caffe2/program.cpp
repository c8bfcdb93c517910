#include "models/formats/caffe2/program.h"

#include <algorithm>

#include "models/formats/caffe2/operators.h"
#include "support/error.h"

namespace ridge::caffe2 {
namespace {

LayerLinks links_of(const schema::Operator& op) {
  return {op.type(),
          op.name().empty() && !op.output().empty() ? op.output(0) : op.name(),
          {op.input().begin(), op.input().end()},
          {op.output().begin(), op.output().end()}};
}

class Linker {
 public:
  Linker(const ModelFiles& files, const InputSizes& sizes) : files_(files), net_(*files.predict.net), sizes_(sizes) {
    if (!files.init) return;
    for (const schema::Operator& op : files.init->net->op()) {
      for (const std::string& name : op.output()) fills_[name] = &op;
    }
  }

  Program link() {
    find_inputs();
    for (const Input& input : program_.inputs) {
      program_.links.push_back({std::string(kInputType), input.name, {}, {input.name}});
    }
    if (files_.init) {
      for (const schema::Operator& op : files_.init->net->op()) {
        if (op.output_size() != 1 || !input_names_.contains(op.output(0))) add_step(*files_.init, op);
      }
    }
    for (const schema::Operator& op : net_.op()) add_step(files_.predict, op);
    find_outputs();
    return std::move(program_);
  }

 private:
  void add_step(const NetFile& file, const schema::Operator& op) {
    program_.steps.push_back({&file, &op});
    program_.links.push_back(links_of(op));
  }

  // Weights are never what an operator reads first.
  void find_inputs() {
    std::set<std::string> made;
    for (const schema::Operator& op : net_.op()) {
      for (const std::string& name : op.input()) {
        if (made.contains(name) || input_names_.contains(name)) continue;
        const bool is_filled = fills_.contains(name);
        if (files_.input_shapes.contains(name) ||
            (!is_filled && (name == op.input(0) || sizes_.named.contains(name)))) {
          add_input(name, op);
        } else if (!is_filled) {
          program_.missing.insert(name);
        }
      }
      made.insert(op.output().begin(), op.output().end());
    }
    const auto first = std::ranges::find_if(net_.op(), [](const schema::Operator& op) { return !op.input().empty(); });
    if (program_.inputs.empty() && first != net_.op().end()) add_input(first->input(0), *first);
  }

  void add_input(const std::string& name, const schema::Operator& reader) {
    const bool channels_last = reader.type() == "NHWC2NCHW";
    program_.inputs.push_back({name, declared_shape(name, reader, channels_last), channels_last});
    input_names_.insert(name);
    program_.missing.erase(name);
  }

  Shape declared_shape(const std::string& name, const schema::Operator& reader, bool channels_last) const {
    if (files_.input_shapes.contains(name)) return files_.input_shapes.at(name);
    if (Shape dummy = filled_shape(name); dummy.size() == 4) return dummy;
    if (const Shape weights = weights_of(reader); reader.type() == "FC" && weights.size() == 2) return {1, weights[1]};
    Shape image = {1, 0, 0, 0};
    if (program_.inputs.empty()) image[channels_last ? 3 : 1] = first_channels();
    return image;
  }

  // Those that the first convolution takes, or 0.
  Index first_channels() const {
    const auto conv = std::ranges::find(net_.op(), "Conv", &schema::Operator::type);
    const Shape filters = conv == net_.op().end() ? Shape() : weights_of(*conv);
    if (filters.size() != 4) return 0;
    const Shape factors = {filters[1], Arguments(*conv).integer("group", 1)};
    check_shape(factors);
    return element_count(factors);
  }

  Shape weights_of(const schema::Operator& op) const {
    return op.input_size() > 1 ? filled_shape(op.input(1)) : Shape();
  }

  Shape filled_shape(const std::string& name) const {
    return fills_.contains(name) ? Arguments(*fills_.at(name)).integers("shape") : Shape();
  }

  // Only a Split has more than one result: other outputs are masks and sizes that training needs.
  void find_outputs() {
    program_.outputs = {net_.external_output().begin(), net_.external_output().end()};
    if (program_.outputs.empty()) {
      program_.outputs = unread_tensors({program_.links.end() - net_.op_size(), program_.links.end()});
    }
    std::set<std::string> auxiliary_outputs;
    for (const schema::Operator& op : net_.op()) {
      const bool has_one_result = op.type() != "Split" && operator_role(op.type()) == LayerRole::supported;
      for (int i = 0; i < op.output_size(); ++i) {
        auxiliary_outputs.erase(op.output(i));
        if (i > 0 && has_one_result) auxiliary_outputs.insert(op.output(i));
      }
    }
    std::erase_if(program_.outputs, [&](const std::string& name) { return auxiliary_outputs.contains(name); });
  }

  const ModelFiles& files_;
  const schema::Net& net_;
  const InputSizes& sizes_;
  std::map<std::string, const schema::Operator*> fills_;
  std::set<std::string> input_names_;
  Program program_;
};

}  // namespace

Program link_nets(const ModelFiles& files, const InputSizes& sizes) { return Linker(files, sizes).link(); }

}  // namespace ridge::caffe2
