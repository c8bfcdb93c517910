#include <fmt/format.h>
#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>

#include "models/model.h"
#include "support/text.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

// Pieces of a model in protobuf's text form.
std::string node(const std::string& type, const std::vector<std::string>& inputs, const std::string& output,
                 const std::string& attributes = "") {
  return fmt::format("node {{ op_type: '{}' input: ['{}'] output: '{}' {} }}", type, fmt::join(inputs, "', '"), output,
                     attributes);
}

std::string ints(const std::string& name, const Shape& values) {
  return fmt::format("attribute {{ name: '{}' ints: [{}] }}", name, fmt::join(values, ","));
}

std::string attribute(const std::string& name, const std::string& value) {
  return fmt::format("attribute {{ name: '{}' {} }}", name, value);
}

std::string list(const std::string& name, const Shape& values) {
  return fmt::format("initializer {{ name: '{}' data_type: 7 dims: {} int64_data: [{}] }}", name, values.size(),
                     fmt::join(values, ","));
}

std::string floats(const std::string& name, const Shape& shape, const std::vector<float>& values) {
  return fmt::format("initializer {{ name: '{}' data_type: 1 dims: [{}] float_data: [{}] }}", name,
                     fmt::join(shape, ","), fmt::join(values, ","));
}

class Onnx : public testing::Test {
 protected:
  // A model from "x" to "y".
  Model load(const Shape& input, const std::string& body, Index opset = 13, Index batch = 1) const {
    const std::string text = fmt::format(
        "ir_version: 7 opset_import {{ version: {} }} graph {{ {} output {{ name: 'y' }} "
        "input {{ name: 'x' type {{ tensor_type {{ elem_type: 1 shape {{ dim {{ dim_value: {} }} }} }} }} }} }}",
        opset, body, fmt::join(input, " } dim { dim_value: "));
    onnx::ModelProto model;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &model));
    return load_model(folder_.write("m.onnx", model.SerializeAsString()), {.sizes = {.batch = batch}});
  }

  Shape output_shape(const Shape& input, const std::string& body, Index batch = 1) const {
    const Graph graph = load(input, body, 13, batch).graph;
    return graph.shape(graph.outputs[0].value);
  }

  TemporaryFolder folder_;
};

TEST_F(Onnx, CeilModeAddsNoWindowWhollyInPaddingAndCountsNoOverhang) {
  const auto pool = [](const char* type, Index kernel, const std::string& more) {
    return node(type, {"x"}, "y",
                ints("kernel_shape", {1, kernel}) + ints("strides", {1, 2}) + ints("pads", {0, 1, 0, 1}) +
                    attribute("ceil_mode", "i: 1") + more);
  };
  EXPECT_THAT(output_shape({1, 1, 1, 5}, pool("MaxPool", 2, "")), ElementsAre(1, 1, 1, 3));
  const Model average = load({1, 1, 1, 4}, pool("AveragePool", 3, attribute("count_include_pad", "i: 1")));
  EXPECT_THAT(run_on(average.graph, {1, 1, 1, 1}), near({2 / 3.F, 1, 0.5}));
}

TEST_F(Onnx, SamePaddingHasTwoSides) {
  const auto conv = [&](const std::string& mode) {
    return load({1, 1, 1, 2},
                floats("w", {1, 1, 1, 2}, {1, 10}) + node("Conv", {"x", "w"}, "y", attribute("auto_pad", mode)))
        .graph;
  };
  EXPECT_THAT(run_on(conv("s: 'SAME_UPPER'"), {1, 2}), ElementsAre(21, 2));
  EXPECT_THAT(run_on(conv("s: 'SAME_LOWER'"), {1, 2}), ElementsAre(10, 21));
}

TEST_F(Onnx, GemmHonoursItsFactorsAndItsMatrixOrder) {
  const std::string body = floats("w", {2, 3}, {1, 2, 3, 4, 5, 6}) + floats("c", {3}, {1, 2, 3}) +
                           node("Gemm", {"x", "w", "c"}, "y", attribute("alpha", "f: 2") + attribute("beta", "f: -1"));
  EXPECT_THAT(run_on(load({1, 2}, body).graph, {1, 10}), ElementsAre(81, 102, 123));
}

TEST_F(Onnx, SoftmaxChangedInOperatorSet13) {
  const std::string body = node("Softmax", {"x"}, "y", attribute("axis", "i: 1"));
  EXPECT_THAT(run_on(load({1, 2, 2}, body, 11).graph, {0, 0, 0, 0}), near({0.25, 0.25, 0.25, 0.25}));
  EXPECT_THAT(run_on(load({1, 2, 2}, body, 13).graph, {0, 0, 0, 0}), near({0.5, 0.5, 0.5, 0.5}));
}

TEST_F(Onnx, AConstantReshapeCarriesTheBatch) {
  for (const Shape& target : {Shape{1, 256}, Shape{1, -1}, Shape{-1, 256}, Shape{0, 256}}) {
    EXPECT_THAT(output_shape({1, 4, 8, 8}, list("s", target) + node("Reshape", {"x", "s"}, "y"), 2),
                ElementsAre(2, 256));
  }
  EXPECT_THAT(output_shape({8, 4, 8, 8}, list("s", {8, 256}) + node("Reshape", {"x", "s"}, "y")), ElementsAre(1, 256));
}

TEST_F(Onnx, ArithmeticOnShapesLeavesNoLayer) {
  const std::string body = list("i", {1}) + list("two", {2}) + list("rest", {-1}) + node("Shape", {"x"}, "s") +
                           node("Gather", {"s", "i"}, "c") + node("Div", {"c", "two"}, "h") +
                           node("Concat", {"rest", "h"}, "t") + node("Reshape", {"x", "t"}, "y");
  EXPECT_THAT(output_shape({1, 7, 3}, body), ElementsAre(7, 3));
  EXPECT_EQ(load({1, 7, 3}, body).graph.nodes.size(), 1U);
}

TEST_F(Onnx, SlicesBackwardsAndToTheEnd) {
  const std::string body = list("b", {-1}) + list("e", {INT64_MIN}) + list("a", {1}) + list("s", {-2}) +
                           node("Slice", {"x", "b", "e", "a", "s"}, "y");
  EXPECT_THAT(run_on(load({1, 5}, body).graph, {0, 1, 2, 3, 4}), ElementsAre(4, 2, 0));
}

TEST_F(Onnx, EndsAtNonMaxSuppression) {
  const Model model =
      load({1, 4, 4}, list("most", {5}) + node("Sigmoid", {"x"}, "scores") +
                          node("NonMaxSuppression", {"x", "scores", "most"}, "kept") + node("TopK", {"kept"}, "y"));
  EXPECT_THAT(names_of(model.graph.outputs), ElementsAre("x", "scores"));
  EXPECT_THAT(model.notes, ElementsAre(HasSubstr("NonMaxSuppression")));
}

TEST_F(Onnx, NamesTheCauseOfAFault) {
  const auto error = [&](const std::string& body) { return input_error([&] { load({1, 2}, body); }); };
  EXPECT_THAT(error(node("LSTM", {"x"}, "a") + node("Loop", {"a"}, "y")),
              HasSubstr("unsupported operators: LSTM, Loop"));
  EXPECT_THAT(error(node("Relu", {"y"}, "y")), HasSubstr("layer 'y' (Relu): no earlier layer makes"));
  EXPECT_THAT(error(floats("w", {2, 3}, {1}) + node("MatMul", {"x", "w"}, "y")), HasSubstr("tensor 'w'"));
  EXPECT_THAT(error(floats("w", {3}, {1, 2, 3}) + node("Add", {"x", "w"}, "y")), HasSubstr("do not match"));
  EXPECT_THAT(error(node("MatMul", {"x", "x"}, "y")), HasSubstr("must be a constant"));
}

}  // namespace
}  // namespace ridge
