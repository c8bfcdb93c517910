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
const Names kOutdated = {
    // These align the corners with a size that is not yet rounded. ONNX Runtime and later releases of ONNX do not.
    "test_resize_downsample_scales_cubic_align_corners", "test_resize_downsample_scales_linear_align_corners",
    // These cut a number short to make a bf16, where those round it.
    "test_cast_FLOAT_to_BFLOAT16", "test_castlike_FLOAT_to_BFLOAT16", "test_castlike_FLOAT_to_BFLOAT16_expanded"};

template <class Message>
Message parse(const Path& path) {
  Message message;
  EXPECT_TRUE(message.ParseFromString(read_file(path))) << path;
  return message;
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
      if (name != "If" && !onnx_format::operators().contains(name)) names.insert(name);
    }
    return names;
  }

  // A case must pass if Ridge reads its operators, can hold its tensors, and need not draw NumPy's random numbers.
  // Only the first depends on the reader's own code, and onnx_refusals.txt pins that.
  bool is_claimed() {
    const auto& graph = model_.graph();
    const auto has_type = [](const onnx::ValueInfoProto& value) {
      return !onnx_format::StoredTensor::of_type(value.type().tensor_type().elem_type()).unsupported_type;
    };
    if (!unsupported_operators().empty() || !std::ranges::all_of(graph.input(), has_type) ||
        !std::ranges::all_of(graph.output(), has_type)) {
      return false;
    }
    read_tensors();
    return std::ranges::all_of(expected_, fits_f32) &&
           std::ranges::none_of(graph.node(), [&](const onnx::NodeProto& node) { return drops_at_random(node); });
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
      inputs.back().shape = graph.shape(input.value);  // one case declares another shape than it gives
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
      tensor.set_data_type(input.type().tensor_type().elem_type());  // the cases store bf16 as u16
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

  bool drops_at_random(const onnx::NodeProto& node) const {
    const auto is_set = [&](int i) { return decode(given_.at(node.input(i))).values != std::vector{0.F}; };
    return node.op_type() == "Dropout" && node.input_size() == 3 && is_set(1) && is_set(2);
  }

  // The inputs that are not weights or settings.
  Names varying_inputs(bool of_any_type) const {
    const Names operands_alike = {"Add",      "And",         "Concat",    "Div",
                                  "Einsum",   "Equal",       "Gather",    "GatherElements",
                                  "GatherND", "Gemm",        "Greater",   "GreaterOrEqual",
                                  "Less",     "LessOrEqual", "MatMul",    "Max",
                                  "Mean",     "Min",         "Mod",       "Mul",
                                  "Or",       "Pow",         "ScatterND", "Sub",
                                  "Sum",      "Where",       "Xor"};
    const Names only_settings = {"ConstantOfShape", "If", "Range"};
    Names varying;
    for (const auto& [name, tensor] : given_) {
      if (of_any_type || tensor.data_type() == TensorProto::FLOAT) varying.insert(name);
    }
    for (const onnx::NodeProto& node : model_.graph().node()) {
      if (operands_alike.contains(node.op_type())) continue;
      for (int i = only_settings.contains(node.op_type()) ? 0 : 1; i < node.input_size(); ++i) {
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
