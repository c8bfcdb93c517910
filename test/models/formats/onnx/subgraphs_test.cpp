// ONNX's If, and a model's own functions.
#include <fmt/format.h>

#include <string>
#include <vector>

#include "test/helpers/sample_graphs.h"
#include "test/models/formats/onnx_text.h"

namespace ridge::onnx_text {
namespace {

std::string branch(const std::string& name, const std::string& body, const std::string& output) {
  return attribute(name, fmt::format("g {{ {} output {{ name: '{}' }} }}", body, output));
}

// Both branches end in "r".
std::string choice(const std::string& condition, const std::string& output, const std::string& if_true,
                   const std::string& if_false) {
  return node("If", {condition}, output, branch("then_branch", if_true, "r") + branch("else_branch", if_false, "r"));
}

std::string has_two_columns() {
  return list("one", {1}) + list("two", {2}) + node("Shape", {"x"}, "s") + node("Gather", {"s", "one"}, "columns") +
         node("Equal", {"columns", "two"}, "c");
}

TEST_F(Onnx, IfReadsOnlyTheBranchThatTheShapesChoose) {
  const std::string body = has_two_columns() + node("Neg", {"x"}, "outer") +
                           choice("c", "y", floats("w", {1}, {10}) + node("Add", {"outer", "w"}, "r"),
                                  node("Strange", {"x"}, "t") + node("Stranger", {"t"}, "r"));
  EXPECT_THAT(run_on(load({1, 2}, body).graph, {1, 2}), ElementsAre(9, 8));
  EXPECT_THAT(input_error([&] { load({1, 3}, body); }), HasSubstr("unsupported operators: Strange, Stranger"));
}

TEST_F(Onnx, IfGivesConstantsAndSharesNoNamesBetweenBranches) {
  const std::string body = has_two_columns() + choice("c", "target", list("r", {2, 1}), list("r", {1, -1})) +
                           choice("c", "z", node("Neg", {"x"}, "r"), node("Abs", {"x"}, "r")) +
                           node("Reshape", {"z", "target"}, "y");
  EXPECT_THAT(output_shape({1, 2}, body), ElementsAre(2, 1));
  EXPECT_THAT(run_on(load({1, 3}, body).graph, {-1, 2, -3}), ElementsAre(1, 2, 3));
}

TEST_F(Onnx, IfNestsUpToALimit) {
  const auto nested = [](int depth) {
    std::string body = node("Neg", {"outer"}, "r");
    for (int i = 1; i <= depth; ++i) body = choice("c", i == depth ? "y" : "r", body, list("r", {0}));
    return has_two_columns() + node("Abs", {"x"}, "outer") + body;
  };
  EXPECT_THAT(run_on(load({1, 2}, nested(16)).graph, {-1, 2}), ElementsAre(-1, -2));
  EXPECT_THAT(input_error([&] { load({1, 2}, nested(17)); }), HasSubstr("limit of 16 nested"));
}

TEST_F(Onnx, IfRefusesAConditionOnTheInputs) {
  const std::string same = node("Identity", {"x"}, "r");
  const std::string body = floats("zero", {1}, {0}) + node("Less", {"x", "zero"}, "c") + choice("c", "y", same, same);
  EXPECT_THAT(input_error([&] { load({1}, body); }), HasSubstr("layer 'y' (If): its condition depends on the values"));
}

class OnnxFunctions : public Onnx {
 protected:
  static std::string call(const std::string& name, const std::string& input, const std::string& output,
                          const std::string& attributes = "") {
    return node(name, {input}, output, "domain: 'local' " + attributes);
  }

  // From "a" to "b".
  static onnx::FunctionProto function(const std::string& name, const std::string& body) {
    onnx::FunctionProto made;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
        fmt::format("name: '{}' domain: 'local' input: 'a' output: 'b' {}", name, body), &made));
    return made;
  }

  Graph load_with(const std::vector<onnx::FunctionProto>& functions, const std::string& body) const {
    onnx::ModelProto model;
    EXPECT_TRUE(model.ParseFromString(read_file(write({1, 2}, body))));
    for (const onnx::FunctionProto& one : functions) *model.add_functions() = one;
    return load_model(folder_.write("functions.onnx", model.SerializeAsString())).graph;
  }
};

TEST_F(OnnxFunctions, AreInlinedWithTheAttributesOfEachCall) {
  const std::string slope = attribute("alpha", "ref_attr_name: 'slope'");
  onnx::FunctionProto leak = function("Leak", node("LeakyRelu", {"a"}, "x", slope) + node("Add", {"x", "a"}, "b"));
  onnx::AttributeProto usual;
  usual.set_name("slope");
  usual.set_f(0.5F);
  const std::string field = usual.SerializeAsString();  // number 11, which an older schema lacks
  ASSERT_TRUE(leak.MergeFromString(std::string{'\x5a', static_cast<char>(field.size())} + field));
  const onnx::FunctionProto twice =
      function("Twice", call("Leak", "a", "x", attribute("slope", "ref_attr_name: 'first'")) + call("Leak", "x", "b"));
  const Graph graph = load_with({twice, leak}, call("Twice", "x", "y", attribute("first", "f: 0.25")));
  EXPECT_THAT(run_on(graph, {-8, 1}), ElementsAre(-15, 4));
}

TEST_F(OnnxFunctions, MayHoldBranches) {
  const std::string truth = node("Constant", {}, "c", attribute("value", "t { data_type: 9 int32_data: 1 }"));
  const auto negate = function("Negate", truth + choice("c", "b", node("Neg", {"a"}, "r"), node("Abs", {"a"}, "r")));
  EXPECT_THAT(run_on(load_with({negate}, call("Negate", "x", "y")), {1, -2}), ElementsAre(-1, 2));
}

TEST_F(OnnxFunctions, MayNotCallThemselves) {
  EXPECT_THAT(input_error([&] { load_with({function("Again", call("Again", "a", "b"))}, call("Again", "x", "y")); }),
              HasSubstr("nested calls"));
}

}  // namespace
}  // namespace ridge::onnx_text
