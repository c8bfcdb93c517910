// ONNX's own cases, from Debian's libonnx-testdata.
#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <set>

#include "graphs/execution/executor.h"
#include "graphs/passes/optimize.h"
#include "kernels/providers/registry.h"
#include "models/formats/onnx/node.h"
#include "models/loading.h"
#include "support/error.h"
#include "test/helpers/acceptance.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;
using onnx::TensorProto;
using Names = std::set<std::string>;

const Path kTestData = "/usr/share/libonnx-testdata/data";
// These align the corners with a size that is not yet rounded. ONNX Runtime and later releases of ONNX do not.
const Names kOutdated = {"test_resize_downsample_scales_cubic_align_corners",
                         "test_resize_downsample_scales_linear_align_corners"};

template <class Message>
Message parse(const Path& path) {
  Message message;
  EXPECT_TRUE(message.ParseFromString(read_file(path))) << path;
  return message;
}

// These cases store bf16 as u16, cut short and not rounded.
bool is_claimed_type(int number) {
  return number != TensorProto::BFLOAT16 && !onnx_format::StoredTensor::of_type(number).unsupported_type;
}

Tensor decode(const TensorProto& proto) {
  const Shape shape(proto.dims().begin(), proto.dims().end());
  const DataType type = onnx_format::element_type(proto.data_type());
  if (std::ssize(proto.raw_data()) != stored_size(type, element_count(shape)))
    fail("'{}' lacks raw data", proto.name());
  return Tensor::unpack(shape, type, proto.raw_data().data());
}

// One folder: a model, with inputs and the outputs that they give.
class OnnxCase {
 public:
  explicit OnnxCase(const Path& folder)
      : data_(folder / "test_data_set_0"), model_(parse<onnx::ModelProto>(folder / "model.onnx")) {}

  Names unsupported_operators() const {
    Names names;
    for (const onnx::NodeProto& node : model_.graph().node()) {
      const std::string name = node.domain().empty() ? node.op_type() : node.domain() + "." + node.op_type();
      if (!onnx_format::operators().contains(name)) names.insert(name);
    }
    return names;
  }

  // A case must pass if Ridge reads its operators, can hold its tensors, and has no known limit that the case exceeds.
  // Only the first depends on the reader's own code, and onnx_refusals.txt pins that.
  bool is_claimed() {
    const auto& graph = model_.graph();
    const auto has_type = [](const onnx::ValueInfoProto& value) {
      return is_claimed_type(value.type().tensor_type().elem_type());
    };
    if (!unsupported_operators().empty() || !std::ranges::all_of(graph.input(), has_type) ||
        !std::ranges::all_of(graph.output(), has_type)) {
      return false;
    }
    read_tensors();
    return std::ranges::all_of(expected_, fits_f32) &&
           std::ranges::none_of(graph.node(), [&](const onnx::NodeProto& node) { return exceeds_a_limit(node); });
  }

  // Inputs of other types than f32 are first constants, which are folded, and then are fed.
  void check(const TemporaryFolder& folder) const {
    const Names reals = varying_inputs(false);
    check_feeding(reals, folder);
    // With more nodes, such an input often leads to a setting, which must be a constant.
    if (const Names all = varying_inputs(true); all != reals && model_.graph().node_size() == 1)
      check_feeding(all, folder);
  }

 private:
  void check_feeding(const Names& varying, const TemporaryFolder& folder) const {
    onnx::ModelProto model = model_;
    for (const auto& [name, tensor] : given_) {
      if (!varying.contains(name)) *model.mutable_graph()->add_initializer() = tensor;
    }
    // A network needs an input, even where the whole case is constant.
    onnx::ValueInfoProto& spare = *model.mutable_graph()->add_input();
    spare.set_name("spare");
    spare.mutable_type()->mutable_tensor_type()->mutable_shape();
    ModelOptions options;
    for (const std::string& name : varying) options.sizes.named[name] = decode(given_.at(name)).shape;

    const Graph graph = load_model(folder.write("case.onnx", model.SerializeAsString()), options).graph;
    std::vector<Tensor> inputs;
    for (const Port& input : graph.inputs) {
      inputs.push_back(varying.contains(input.name) ? decode(given_.at(input.name)) : Tensor{{}, {0}});
      EXPECT_EQ(type_name(input.type), type_name(inputs.back().type)) << input.name;
    }
    for (const char* provider : {"reference", "simd"}) {
      SCOPED_TRACE(fmt::format("{}, fed {}", provider, fmt::join(varying, ", ")));
      const std::vector<Tensor> outputs = evaluate(optimize(graph), find_provider(provider), 1, inputs);
      ASSERT_EQ(outputs.size(), expected_.size());
      for (std::size_t i = 0; i < outputs.size(); ++i) expect_match(graph.outputs[i], outputs[i], decode(expected_[i]));
    }
  }

  void read_tensors() {
    Names stored;
    for (const TensorProto& tensor : model_.graph().initializer()) stored.insert(tensor.name());
    for (const auto& input : model_.graph().input()) {
      if (stored.contains(input.name())) continue;
      auto tensor = parse<TensorProto>(data_ / fmt::format("input_{}.pb", given_.size()));
      tensor.set_name(input.name());
      given_[input.name()] = tensor;
    }
    for (int i = 0; i < model_.graph().output_size(); ++i) {
      expected_.push_back(parse<TensorProto>(data_ / fmt::format("output_{}.pb", i)));
    }
  }

  // Whether the tensor is not empty, and its values are within the range of f32.
  static bool fits_f32(const TensorProto& proto) {
    const std::vector<float> values = decode(proto).values;
    const auto is_finite = [](float value) { return std::isfinite(value); };
    return !values.empty() && (proto.data_type() != TensorProto::DOUBLE || std::ranges::all_of(values, is_finite));
  }

  bool exceeds_a_limit(const onnx::NodeProto& node) const {
    const std::string& type = node.op_type();
    const auto input = [&](int i) {
      return i < node.input_size() && given_.contains(node.input(i)) ? decode(given_.at(node.input(i))) : Tensor();
    };
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      const std::string& name = attribute.name();
      if ((name == "training_mode" || name == "batch_dims") && attribute.i() != 0) return true;
      if (name == "reduction" && attribute.s() != "none") return true;
      if (name == "equation" && std::ranges::adjacent_find(attribute.s(), is_repeated_letter) != attribute.s().end()) {
        return true;
      }
    }
    if (Names{"Conv", "ConvTranspose", "MaxPool", "AveragePool"}.contains(type) && input(0).shape.size() > 4)
      return true;
    if (Names{"MaxPool", "Dropout"}.contains(type) && node.output_size() > 1) return true;
    if (type == "QuantizeLinear") return !given_.contains(node.input(1));
    if (type == "Dropout") return input(2).values == std::vector{1.F};
    const auto is_positive = [](float value) { return value > 0; };
    return type == "Pow" && input(1).values.size() > 1 && !std::ranges::all_of(input(0).values, is_positive);
  }

  static bool is_repeated_letter(char one, char next) { return one == next && one != '.'; }

  // The inputs that are not weights or settings.
  Names varying_inputs(bool of_any_type) const {
    const Names operands_alike = {
        "Add",  "And",         "Concat", "Div", "Einsum", "Equal", "Gather", "Gemm", "Greater", "GreaterOrEqual",
        "Less", "LessOrEqual", "MatMul", "Max", "Mean",   "Min",   "Mod",    "Mul",  "Or",      "Sub",
        "Sum",  "Where",       "Xor"};
    const Names only_settings = {"ConstantOfShape", "Range"};
    Names varying;
    for (const auto& [name, tensor] : given_) {
      if (of_any_type || tensor.data_type() == TensorProto::FLOAT) varying.insert(name);
    }
    for (const onnx::NodeProto& node : model_.graph().node()) {
      if (operands_alike.contains(node.op_type())) continue;
      const bool raises_to_many = node.op_type() == "Pow" && given_.contains(node.input(1)) &&
                                  decode(given_.at(node.input(1))).values.size() > 1;
      for (int i = only_settings.contains(node.op_type()) || raises_to_many ? 0 : 1; i < node.input_size(); ++i) {
        varying.erase(node.input(i));
      }
    }
    return varying;
  }

  // Integers are exact. The tolerances for real numbers are those of ONNX's own runner, with room for f32 near zero.
  static void expect_match(const Port& port, const Tensor& actual, const Tensor& expected) {
    EXPECT_EQ(type_name(port.type), type_name(expected.type));
    EXPECT_EQ(type_name(actual.type), type_name(logical_type(expected.type)));
    ASSERT_EQ(actual.shape, expected.shape);
    ASSERT_EQ(actual.integers, expected.integers);
    for (std::size_t i = 0; i < expected.values.size(); ++i) {
      const float wanted = expected.values[i];
      if (actual.values[i] == wanted || (std::isnan(wanted) && std::isnan(actual.values[i]))) continue;
      ASSERT_NEAR(actual.values[i], wanted, 1e-3 * std::abs(wanted) + 1e-6) << "element " << i;
    }
  }

  Path data_;
  onnx::ModelProto model_;
  std::map<std::string, TensorProto> given_;
  std::vector<TensorProto> expected_;
};

TEST(OnnxConformance, EveryClaimedCasePasses) {
  if (!fs::is_directory(kTestData)) GTEST_SKIP() << "there is no " << kTestData << "; install libonnx-testdata";
  const TemporaryFolder folder;
  Index all = 0;
  Index claimed = 0;
  Names unsupported;
  for (const auto& entry : fs::recursive_directory_iterator(kTestData)) {
    if (entry.path().filename() != "model.onnx") continue;
    SCOPED_TRACE(entry.path().string());
    ++all;
    OnnxCase one(entry.path().parent_path());
    unsupported.merge(one.unsupported_operators());
    if (kOutdated.contains(entry.path().parent_path().filename().string()) || !one.is_claimed()) continue;
    ++claimed;
    EXPECT_NO_THROW(one.check(folder));
  }
  fmt::print("Ridge claims {} of {} cases\n", claimed, all);
  EXPECT_GT(claimed, all / 2);
  expect_listed_refusals(unsupported, "test/models/formats/onnx_refusals.txt");
}

}  // namespace
}  // namespace ridge
