// Integers, booleans and the other real types in ONNX models.
#include <algorithm>
#include <cmath>

#include "graphs/execution/executor.h"
#include "graphs/passes/optimize.h"
#include "kernels/providers/registry.h"
#include "test/helpers/sample_graphs.h"
#include "test/models/formats/onnx_text.h"

namespace ridge::onnx_text {
namespace {

using testing::IsNan;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr Index kHuge = (Index{1} << 60) + 1;  // which neither an f32 nor an f64 holds

std::string cast(const std::string& from, const std::string& to, DataType type) {
  return node("Cast", {from}, to, attribute("to", fmt::format("i: {}", onnx_format::onnx_type_number(type))));
}

std::string whole(const std::string& name, Index value) { return attribute(name, fmt::format("i: {}", value)); }

Index cast_count(const Graph& graph) {
  return std::ranges::count_if(graph.nodes, [](const Node& one) { return std::holds_alternative<Cast>(one.op); });
}

class OnnxTypes : public Onnx {
 protected:
  Graph load_typed(DataType type, const Shape& input, const std::string& body, Index batch = 1) const {
    return load_model(write(input, body, 18, type), {.sizes = {.batch = batch}}).graph;
  }

  static Tensor run(const Graph& graph, const Tensor& x) {
    return evaluate(optimize(graph), find_provider("simd"), 1, {x})[0];
  }

  // The integers that a model makes of an input of integers, which is one row unless a shape is given.
  Shape on_integers(const std::string& body, const Shape& x, DataType type = DataType::i64, Shape shape = {}) const {
    if (shape.empty()) shape = {1, std::ssize(x)};
    return run(load_typed(type, shape, body), Tensor::of_integers(shape, type, x)).integers;
  }

  std::vector<float> on_reals(const std::string& body, const std::vector<float>& x) const {
    return run_on(load_typed(DataType::f32, {1, std::ssize(x)}, body), x);
  }
};

TEST_F(OnnxTypes, PortsKeepTheirTypes) {
  for (const DataType type : {DataType::f16, DataType::bf16, DataType::f64, DataType::u8, DataType::i16, DataType::u32,
                              DataType::i64, DataType::boolean}) {
    const Graph in = load_typed(type, {1, 2}, cast("x", "y", DataType::f32));
    EXPECT_EQ(in.inputs[0].type, type);
    EXPECT_EQ(in.type(in.inputs[0].value), logical_type(type));
    EXPECT_EQ(in.outputs[0].type, DataType::f32);
    const Graph out = load_typed(DataType::f32, {1, 2}, cast("x", "y", type));
    EXPECT_EQ(out.outputs[0].type, type);
    EXPECT_EQ(out.type(out.outputs[0].value), logical_type(type));
  }
}

TEST_F(OnnxTypes, LargeIntegersAreExact) {
  const std::string large = list("c", {kHuge});
  EXPECT_THAT(on_integers(large + node("Add", {"x", "c"}, "y"), {1, -kHuge}), ElementsAre(kHuge + 1, 0));
  EXPECT_THAT(on_integers(large + node("Equal", {"x", "c"}, "y"), {kHuge, kHuge - 1}), ElementsAre(1, 0));
  EXPECT_THAT(on_integers(large + list("p", {0, 0, 0, 1}) + node("Pad", {"x", "p", "c"}, "y"), {3}),
              ElementsAre(3, kHuge));
  // This one is too long for a literal.
  EXPECT_EQ(on_integers(list("c", Shape(300, kHuge)) + node("Sub", {"c", "x"}, "y"), {2}), Shape(300, kHuge - 2));
}

TEST_F(OnnxTypes, FoldedIntegersAreExact) {
  const auto folded = [&](const char* type, Index left, Index right) {
    return on_integers(
        list("a", {left}) + list("b", {right}) + node(type, {"a", "b"}, "c") + node("Add", {"x", "c"}, "y"), {0});
  };
  EXPECT_THAT(folded("Sub", kHuge, 2), ElementsAre(kHuge - 2));
  EXPECT_THAT(folded("Div", -kHuge, 3), ElementsAre(-kHuge / 3));
  EXPECT_THAT(folded("Mod", -kHuge, 10), ElementsAre(3));
  EXPECT_THAT(folded("Pow", 3, 39), ElementsAre(4052555153018976267));
  EXPECT_THAT(folded("Mul", kHuge, kHuge), ElementsAre((Index{1} << 61) + 1));  // the low 64 bits
  const std::string range = list("a", {kHuge}) + list("b", {kHuge + 3}) + list("two", {2}) +
                            node("Range", {"a", "b", "two"}, "c") + node("Add", {"x", "c"}, "y");
  EXPECT_THAT(on_integers(range, {0}), ElementsAre(kHuge, kHuge + 2));
}

TEST_F(OnnxTypes, ArithmeticOnIntegersStaysWhole) {
  const auto with = [&](const char* type, Index operand) {
    return on_integers(list("c", {operand}) + node(type, {"x", "c"}, "y"), {-7, 100001});
  };
  EXPECT_THAT(with("Div", 2), ElementsAre(-3, 50000));
  EXPECT_THAT(with("Pow", 3), ElementsAre(-343, 1000030000300001));
  EXPECT_THAT(with("Pow", 0), ElementsAre(1, 1));
  EXPECT_THAT(with("Clip", -2), ElementsAre(-2, 100001));
  EXPECT_THAT(with("PRelu", 3), ElementsAre(-21, 100001));
  EXPECT_THAT(with("Pow", -1), ElementsAre(0, 0));
  const auto alone = [&](const char* type) { return on_integers(node(type, {"x"}, "y"), {-kHuge, 2}); };
  EXPECT_THAT(alone("Neg"), ElementsAre(kHuge, -2));
  EXPECT_THAT(alone("Relu"), ElementsAre(0, 2));
  EXPECT_THAT(alone("ReduceL1"), ElementsAre(kHuge + 2));
  EXPECT_THAT(input_error([&] { alone("Sigmoid"); }), HasSubstr("not supported on integers"));
  EXPECT_THAT(on_integers(node("Add", {"x", "x"}, "y"), {200}, DataType::u8), ElementsAre(144));
}

TEST_F(OnnxTypes, EachElementMayHaveItsOwnExponent) {
  const std::string power = node("Pow", {"x", "e"}, "y");
  EXPECT_THAT(on_integers(list("e", {39, 3, 0, 64, -3, 1001}) + power, {3, -3, 0, 0, -1, -1}),
              ElementsAre(4052555153018976267, -27, 1, 0, -1, -1));
  EXPECT_THAT(on_integers(floats("e", {3}, {0.5, 0.5, 39}) + power, {2, 9, 3}), ElementsAre(1, 3, 4052555153018976267));
  const auto about = [](float value) { return testing::FloatNear(value, 1e-5F); };
  EXPECT_THAT(on_reals(floats("e", {6}, {3, -2, 0.5, 0, 2, 0.5}) + power, {-2, -2, -2, 0, 0, 4}),
              ElementsAre(about(-8), about(0.25), IsNan(), 1, 0, about(2)));
}

TEST_F(OnnxTypes, SumsOfIntegersAreExact) {
  const Shape x = {kHuge, 1, 2};
  const auto sums = [&](const std::string& more) {
    return on_integers(list("axis", {1}) + node("CumSum", {"x", "axis"}, "y", more), x);
  };
  EXPECT_THAT(sums(""), ElementsAre(kHuge, kHuge + 1, kHuge + 3));
  EXPECT_THAT(sums(whole("exclusive", 1) + whole("reverse", 1)), ElementsAre(3, 2, 0));
  const std::string matrix =
      list("flat", {1, 2, 3, 4, 5, 6}) + list("shape", {3, 2}) + node("Reshape", {"flat", "shape"}, "w");
  for (const std::string& product :
       {node("MatMul", {"x", "w"}, "y"), node("Einsum", {"x", "w"}, "y", attribute("equation", "s: 'ij,jk->ik'"))}) {
    EXPECT_THAT(on_integers(matrix + product, x), ElementsAre(kHuge + 13, 2 * kHuge + 16));
  }
}

TEST_F(OnnxTypes, ImagesOfIntegersArePooledAndResized) {
  const std::string pool = node("MaxPool", {"x"}, "y", ints("kernel_shape", {1, 2}));
  EXPECT_THAT(on_integers(pool, {-128, -5, 127}, DataType::i8, {1, 1, 1, 3}), ElementsAre(-5, 127));
  const auto doubled = [](const std::string& more) {
    return floats("s", {4}, {1, 1, 1, 2}) + node("Resize", {"x", "", "s"}, "y", more);
  };
  EXPECT_THAT(on_integers(doubled(""), {kHuge, 2}, DataType::i64, {1, 1, 1, 2}), ElementsAre(kHuge, kHuge, 2, 2));
  EXPECT_THAT(on_integers(doubled(""), {255, 2}, DataType::u8, {1, 1, 1, 2}), ElementsAre(255, 255, 2, 2));
  EXPECT_THAT(on_integers(doubled(attribute("mode", "s: 'linear'")), {0, 9}, DataType::u8, {1, 1, 1, 2}),
              ElementsAre(0, 2, 6, 9));
}

TEST_F(OnnxTypes, ModTakesTheSignOfTheDivisorUnlessItIsFmod) {
  const std::string divisors = list("d", {3, -3, -3});
  EXPECT_THAT(on_integers(divisors + node("Mod", {"x", "d"}, "y"), {-7, 7, -7}), ElementsAre(2, -2, -1));
  const std::string fmod = node("Mod", {"x", "d"}, "y", whole("fmod", 1));
  EXPECT_THAT(on_integers(divisors + fmod, {-7, 7, -7}), ElementsAre(-1, 1, -1));
  EXPECT_THAT(on_reals(floats("d", {3}, {2, -2, 3}) + fmod, {-5.5, 5.5, 0x1p40F}), ElementsAre(-1.5, 1.5, 1));
}

TEST_F(OnnxTypes, ComparisonsKnowNanAndInfinity) {
  const auto compared = [&](const char* type) {
    return on_reals(floats("c", {4}, {kInfinity, -kInfinity, 0, 1}) + node(type, {"x", "c"}, "y"),
                    {kInfinity, -kInfinity, kNan, 2});
  };
  EXPECT_THAT(compared("Equal"), ElementsAre(1, 1, 0, 0));
  EXPECT_THAT(compared("Greater"), ElementsAre(0, 0, 0, 1));
  EXPECT_THAT(compared("GreaterOrEqual"), ElementsAre(1, 1, 0, 1));
  EXPECT_THAT(compared("Less"), ElementsAre(0, 0, 0, 0));
  EXPECT_THAT(compared("LessOrEqual"), ElementsAre(1, 1, 0, 0));
  const auto tested = [&](const char* type, const std::string& attributes) {
    return on_reals(node(type, {"x"}, "y", attributes), {kInfinity, -kInfinity, kNan, 2});
  };
  EXPECT_THAT(tested("IsNaN", ""), ElementsAre(0, 0, 1, 0));
  EXPECT_THAT(tested("IsInf", ""), ElementsAre(1, 1, 0, 0));
  EXPECT_THAT(tested("IsInf", whole("detect_positive", 0)), ElementsAre(0, 1, 0, 0));
  EXPECT_THAT(tested("IsInf", whole("detect_positive", 0) + whole("detect_negative", 0)), ElementsAre(0, 0, 0, 0));
}

TEST_F(OnnxTypes, WhereKeepsOnlyWhatItChooses) {
  const std::string body =
      coded("c", 9, {4}, {0, 0, 1, 1}) + floats("other", {}, {5}) + node("Where", {"c", "x", "other"}, "y");
  EXPECT_THAT(on_reals(body, {kNan, kInfinity, kNan, -kInfinity}), ElementsAre(5, 5, IsNan(), -kInfinity));
  EXPECT_THAT(on_reals(node("ThresholdedRelu", {"x"}, "y"), {-kInfinity, 1, kInfinity}), ElementsAre(0, 0, kInfinity));
}

TEST_F(OnnxTypes, CastsDropFractionsAndTestForZero) {
  EXPECT_THAT(on_reals(cast("x", "y", DataType::i32), {-2.75, 2.75, 0.5}), ElementsAre(-2, 2, 0));
  EXPECT_THAT(on_reals(cast("x", "y", DataType::boolean), {-0.5, 0, kNan}), ElementsAre(1, 0, 1));
  EXPECT_THAT(on_integers(cast("x", "y", DataType::i32), {kHuge, Index{1} << 31}), ElementsAre(1, INT32_MIN));
}

TEST_F(OnnxTypes, ARoundTripThroughAShorterFloatRounds) {
  const auto through = [](const char* from, const char* to, DataType type) {
    return cast(from, "short", type) + cast("short", to, DataType::f32);
  };
  EXPECT_THAT(on_reals(through("x", "y", DataType::f16), {2049, 1e5F}), ElementsAre(2048, kInfinity));
  EXPECT_THAT(on_reals(through("x", "y", DataType::bf16), {257, 259}), ElementsAre(256, 260));
  const std::string folded = floats("c", {}, {2049}) + through("c", "d", DataType::f16) + node("Add", {"x", "d"}, "y");
  EXPECT_THAT(on_reals(folded, {0}), ElementsAre(2048));
}

TEST_F(OnnxTypes, LayersThatWorkInF16NeedNoCasts) {
  const std::string body = cast("x", "a", DataType::f16) + cast("a", "b", DataType::f32) +
                           cast("b", "c", DataType::f16) + node("Relu", {"c"}, "d") + cast("d", "y", DataType::f32);
  const Model model = load({1, 2}, body);
  EXPECT_EQ(model.precision, Precision::f16);
  EXPECT_EQ(model.graph.nodes.size(), 1U);
}

TEST_F(OnnxTypes, QuantisedIntegersAreCastOnlyAtAPort) {
  const std::string scale = floats("s", {}, {0.5}) + coded("z", 2, {}, {5});
  const auto pooled = [&](const char* output) {
    return scale + node("QuantizeLinear", {"x", "s", "z"}, "q") +
           node("MaxPool", {"q"}, "p", ints("kernel_shape", {1, 2})) + node("Flatten", {"p"}, output);
  };
  const Shape image = {1, 1, 1, 3};
  const Graph inner = load(image, pooled("f") + node("DequantizeLinear", {"f", "s", "z"}, "y")).graph;
  EXPECT_EQ(cast_count(inner), 0);
  EXPECT_THAT(run_on(inner, {-9, 1, 1000}), ElementsAre(1, 125));
  const Graph outer = load(image, pooled("y")).graph;
  EXPECT_EQ(cast_count(outer), 1);
  EXPECT_EQ(outer.outputs[0].type, DataType::u8);
  EXPECT_THAT(run(outer, {image, {-9, 1, 1000}}).integers, ElementsAre(7, 255));
  const Graph fed = load_typed(DataType::u8, {1, 2}, scale + node("DequantizeLinear", {"x", "s", "z"}, "y"));
  EXPECT_THAT(run_on(fed, {0, 255}), ElementsAre(-2.5, 125));
}

TEST_F(OnnxTypes, GatherTakesComputedIndicesForEachItemOfABatch) {
  const std::string embedding = floats("table", {3, 2}, {0, 1, 10, 11, 20, 21}) + node("Gather", {"table", "x"}, "e") +
                                list("s", {1, 4}) + node("Reshape", {"e", "s"}, "y");
  const Tensor rows = run(load_typed(DataType::i32, {1, 2}, embedding, 2),
                          Tensor::of_integers({2, 2}, DataType::i32, Shape{2, 0, -1, 1}));
  EXPECT_THAT(rows.shape, ElementsAre(2, 4));
  EXPECT_THAT(rows.values, ElementsAre(20, 21, 0, 1, 20, 21, 10, 11));
  const std::string own = node("Gather", {"x", "x"}, "y", whole("axis", 1));
  EXPECT_THAT(on_integers(own, {1, 2, 0}), ElementsAre(2, 0, 1));
  EXPECT_THAT(input_error([&] { load_typed(DataType::i64, {1, 3}, own, 2); }), HasSubstr("would mix the items"));
}

TEST_F(OnnxTypes, TopKGivesValuesAndPositions) {
  const std::vector<float> x = {3, 9, 1, 9};
  const std::string two = list("k", {2});
  EXPECT_THAT(on_reals(two + node("TopK", {"x", "k"}, "y", "output: 'i' " + whole("largest", 0)), x),
              ElementsAre(1, 3));
  EXPECT_THAT(on_reals(two + node("TopK", {"x", "k"}, "v", "output: 'y'"), x), ElementsAre(1, 3));
  EXPECT_THAT(on_reals(node("ArgMax", {"x"}, "y", whole("axis", 1)), x), ElementsAre(1));
  EXPECT_THAT(on_reals(node("ArgMax", {"x"}, "y", whole("axis", 1) + whole("select_last_index", 1)), x),
              ElementsAre(3));
  const std::string across_items = two + node("TopK", {"x", "k"}, "y", "output: 'i' " + whole("axis", 0));
  EXPECT_THAT(input_error([&] { load({1, 4}, across_items, 13, 2); }), HasSubstr("would mix the items"));
}

TEST_F(OnnxTypes, AnIntegerTensorCanBeFedIntoTheMiddle) {
  const std::string body = list("c", {kHuge}) + node("NonZero", {"x"}, "a") + node("Add", {"a", "c"}, "y");
  const auto cut = [&](const std::string& declaration) {
    return load_model(write({1, 2}, body + declaration), {.sizes = {.named = {{"a", {1, 1}}}}}).graph;
  };
  const Tensor one = Tensor::of_integers({1, 1}, DataType::i64, Shape{1});
  EXPECT_THAT(run(cut("value_info { name: 'a' type { tensor_type { elem_type: 7 } } }"), one).integers,
              ElementsAre(kHuge + 1));
  EXPECT_THAT(run(cut(""), one).values, ElementsAre(0x1p60F));
}

}  // namespace
}  // namespace ridge::onnx_text
