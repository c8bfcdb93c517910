#include "graphs/passes/real_arithmetic.h"

#include <cmath>

#include "graphs/execution/executor.h"
#include "graphs/ir/decompositions.h"
#include "graphs/ir/inspection.h"
#include "graphs/precision/precision.h"
#include "kernels/providers/registry.h"
#include "support/error.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/sample_graphs.h"

namespace ridge {
namespace {

using Body = std::function<ValueId(Builder&, ValueId)>;

Tensor row(DataType type, const std::vector<float>& values) { return Tensor{{1, std::ssize(values)}, values}.as(type); }

Graph graph_on(const Tensor& x, const Body& body) {
  Builder builder;
  builder.start_layer("layer");
  builder.output("y", body(builder, builder.input("x", x.shape, false, x.type)));
  return builder.finish();
}

std::vector<float> result_of(const Graph& graph, const Tensor& x) {
  return evaluate(graph, find_provider("reference"), 1, {x})[0].values;
}

std::vector<float> real_result(const Tensor& x, const Body& body) {
  return result_of(in_real_arithmetic(graph_on(x, body)), x);
}

auto is_refused_for(const std::string& cause) {
  return testing::ThrowsMessage<Unsupported>(testing::AllOf(HasSubstr(cause), HasSubstr("(layer 'layer')")));
}

TEST(RealArithmetic, GivesTheSameValuesWithRealTensorsAlone) {
  for (const TypedSample& sample : typed_samples(2)) {
    SCOPED_TRACE(sample.name);
    EXPECT_TRUE(needs_real_arithmetic(sample.graph));
    const Graph real = in_real_arithmetic(sample.graph);
    verify(real);
    EXPECT_FALSE(needs_real_arithmetic(real));
    EXPECT_EQ(real.inputs[0].type, DataType::f32);
    EXPECT_EQ(real.outputs[0].type, DataType::f32);
    EXPECT_EQ(result_of(real, sample.input), result_of(sample.graph, sample.input));
  }
}

TEST(RealArithmetic, IsNotNeededForConstantIndices) {
  for (const SampleModel& sample : sample_models(1)) {
    EXPECT_FALSE(needs_real_arithmetic(sample.model.graph)) << sample.name;
  }
}

TEST(RealArithmetic, WrapsSmallIntegers) {
  const Body square = [](Builder& builder, ValueId x) { return builder.binary(Binary::multiply, x, x); };
  const Body plus_100 = [](Builder& builder, ValueId x) { return builder.with_scalar(Binary::add, x, 100); };
  const Body magnitude = [](Builder& builder, ValueId x) { return builder.add(Unary{Unary::abs}, {x}); };
  EXPECT_THAT(real_result(row(DataType::u8, {155, 156, 255}), plus_100), ElementsAre(255, 0, 99));
  EXPECT_THAT(real_result(row(DataType::i8, {27, 28, -128}), plus_100), ElementsAre(127, -128, -28));
  EXPECT_THAT(real_result(row(DataType::i8, {-127, -128}), magnitude), ElementsAre(127, -128));
  EXPECT_THAT(real_result(row(DataType::u16, {65535, 256, 255}), square), ElementsAre(1, 0, 65025));
  EXPECT_THAT(real_result(row(DataType::i16, {32767, -32768, -255}), square), ElementsAre(1, 0, -511));
}

TEST(RealArithmetic, DividesTowardsZeroAndGivesZeroForNoDivisor) {
  const Tensor x = row(DataType::i32, {2, -2, 0, 7});
  const auto seven_by = [](const Op& op) -> Body {
    return [op](Builder& builder, ValueId y) { return builder.elementwise(op, {builder.scalar_like(y, 7), y}); };
  };
  EXPECT_THAT(real_result(x, seven_by(Binary{Binary::divide})), ElementsAre(3, -3, 0, 1));
  EXPECT_THAT(real_result(x, seven_by(Modulo{true})), ElementsAre(1, 1, 0, 0));
  EXPECT_THAT(real_result(x, seven_by(Modulo{false})), ElementsAre(1, -1, 0, 0));
}

TEST(RealArithmetic, SelectsPastInfinitiesAndNans) {
  const Tensor x = row(DataType::f32, {-4, 9});
  const auto is_positive = [](Builder& builder, ValueId y) {
    return builder.compare(Compare::greater, y, builder.scalar_like(y, 0));
  };
  const Body masked = [&](Builder& builder, ValueId y) {
    return select(builder, is_positive(builder, y), y, builder.scalar_like(y, -HUGE_VALF));
  };
  const Body root = [&](Builder& builder, ValueId y) {
    return select(builder, is_positive(builder, y), power(builder, y, 0.5F), y);
  };
  EXPECT_THAT(real_result(x, masked), ElementsAre(-HUGE_VALF, 9));
  EXPECT_THAT(real_result(x, root), ElementsAre(-4, 3));
}

TEST(RealArithmetic, GivesBothOutputsOfATopKOfOne) {
  const Body sum = [](Builder& builder, ValueId x) {
    const std::vector<ValueId> best = builder.add_node(TopK{1}, {x});
    return builder.binary(Binary::add, best[0], best[1]);
  };
  EXPECT_THAT(real_result(row(DataType::i64, {10, 30, 30}), sum), ElementsAre(31));
}

TEST(RealArithmetic, KeepsValuesInInt8) {
  const Tensor x = row(DataType::u8, {0, 3, 5, 200});
  const Quantization by_fours{{4}, {0}};
  const Graph real = in_real_arithmetic(in_int8(graph_on(
      x, [&](Builder& builder, ValueId y) { return quantize(builder, builder.cast(y, DataType::f32), by_fours); })));
  EXPECT_EQ(real.values[real.outputs[0].value].encoding(), Encoding::of(by_fours));
  EXPECT_THAT(result_of(real, x), ElementsAre(0, 4, 4, 200));
}

TEST(RealArithmetic, KeepsAnInputThatOnlyLooksUpATable) {
  const Tensor x = row(DataType::i32, {2, 0});
  const NodeFilter any_gather = [](const Graph&, const Node&) { return true; };
  const Body looked_up = [](Builder& builder, ValueId y) {
    return gather_at(builder, builder.constant(Constant::indices({10, 20, 30})), 0, y);
  };
  const Graph real = in_real_arithmetic(graph_on(x, looked_up), any_gather);
  verify(real);
  EXPECT_EQ(real.inputs[0].type, DataType::i32);
  EXPECT_EQ(real.outputs[0].type, DataType::f32);
  EXPECT_THAT(result_of(real, x), ElementsAre(30, 10));

  const Body also_added = [&](Builder& builder, ValueId y) {
    return builder.binary(Binary::add, looked_up(builder, y), builder.cast(y, DataType::i64));
  };
  EXPECT_THAT([&] { in_real_arithmetic(graph_on(x, also_added), any_gather); }, is_refused_for("indices are computed"));
}

TEST(RealArithmetic, RefusesWhatItCannotExpressByLayer) {
  const Tensor x = row(DataType::i64, {1, 0});
  const auto with_integer = [](Binary::Kind kind, Index number) -> Body {
    return [=](Builder& builder, ValueId y) {
      return builder.binary(kind, y, builder.constant(Constant::filled({}, DataType::i64, number)));
    };
  };
  const Body gathered = [](Builder& builder, ValueId y) { return gather_at(builder, y, 1, y); };
  const Body sorted = [](Builder& builder, ValueId y) { return builder.add(TopK{1, 2}, {y}); };
  EXPECT_THAT([&] { real_result(x, with_integer(Binary::add, -16'777'217)); }, is_refused_for("integer -16777217"));
  EXPECT_THAT([&] { real_result(x, gathered); }, is_refused_for("indices are computed"));
  EXPECT_THAT([&] { real_result(x, sorted); }, is_refused_for("top_k"));
  const Body is_nan = [](Builder& builder, ValueId y) { return builder.compare(Compare::not_equal, y, y); };
  EXPECT_THAT([&] { real_result(row(DataType::f32, {1}), is_nan); }, is_refused_for("test for NaN"));
  EXPECT_THAT(real_result(x, with_integer(Binary::min, INT64_MAX)), ElementsAre(1, 0));
}

}  // namespace
}  // namespace ridge
