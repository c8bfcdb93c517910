#include <algorithm>
#include <numeric>

#include "graphs/execution/lowering.h"
#include "graphs/execution/step.h"
#include "graphs/ir/inspection.h"
#include "graphs/passes/optimize.h"
#include "graphs/precision/precision.h"
#include "test/graphs/small_graphs.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/random.h"

namespace ridge {
namespace {

using Integers = std::vector<std::int64_t>;

void expect_equal(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    EXPECT_EQ(actual[i].shape, expected[i].shape) << "output " << i;
    EXPECT_EQ(type_name(actual[i].type), type_name(expected[i].type)) << "output " << i;
    EXPECT_EQ(actual[i].integers, expected[i].integers) << "output " << i;
    EXPECT_EQ(actual[i].values, expected[i].values) << "output " << i;
  }
}

std::vector<Tensor> inputs_of_many_types() {
  constexpr Index kLarge = Index{1} << 58;
  const Shape shape = {1, 2, 2, 3};
  RandomGenerator random(1);
  Integers integers(element_count(shape));
  for (std::int64_t& integer : integers) integer = random.between(-kLarge, kLarge);
  return {{shape, {3, -1, 4, -1, 5, -9, -2, 6, -5, -3, 0, 6}},
          Tensor::of_integers(shape, DataType::i64, integers),
          Tensor::of_integers(shape, DataType::boolean, Integers{1, 1, 0, 1, 0, 0, 1, 1, 0, 0, 1, 1})};
}

std::vector<Tensor> outputs_of_many_types(const std::vector<Tensor>& inputs) {
  const Shape& shape = inputs[0].shape;
  const Index count = element_count(shape);
  const auto other_channel = [&](Index i) { return (i + count / 2) % count; };
  std::vector<float> image(count);
  std::vector<float> reals(count);
  Integers booleans(2 * count);
  Integers chosen(count);
  Integers bytes(count);
  for (Index i = 0; i < count; ++i) {
    const std::int64_t integer = inputs[1].integers[i];
    const std::int64_t digit = integer & 3;
    const bool flag = inputs[2].integers[i] != 0;
    image[i] = inputs[0].values[other_channel(i)];
    booleans[i] = image[i] < 0 ? 1 : 0;
    booleans[count + i] = flag ? booleans[i] : 0;
    chosen[i] = image[i] < 0 && flag ? integer + kOddBeyondDoubles : digit;
    bytes[i] = integer & 255;
    reals[other_channel(i)] = static_cast<float>(flag ? 10 * (digit + 1) : digit);
  }
  return {Tensor::of_integers({1, 4, 2, 3}, DataType::boolean, booleans),
          Tensor::of_integers(shape, DataType::i64, chosen),
          Tensor::of_integers({}, DataType::i64, Integers{std::reduce(chosen.begin(), chosen.end())}),
          Tensor::of_integers(shape, DataType::u8, bytes),
          {shape, reals},
          Tensor::of_integers({1, 1}, DataType::i64, Integers{std::ranges::max_element(image) - image.begin()})};
}

class GraphsOfManyTypes : public testing::TestWithParam<std::string> {};

TEST_P(GraphsOfManyTypes, AreExactOnEveryRun) {
  const Provider& provider = find_provider(GetParam());
  const std::vector<Tensor> inputs = inputs_of_many_types();
  for (const Precision precision : {Precision::f32, Precision::f16}) {
    if (std::ranges::count(provider.precisions, precision) == 0) continue;
    const Graph graph = stored_in(graph_of_many_types(), storage_type(precision));
    Executor executor(lower(optimize(graph), provider, 2));
    SCOPED_TRACE(plan_text(executor.plan()));
    executor.set_inputs(inputs);
    for (int run = 0; run < 2; ++run) {
      executor.run();
      expect_equal(executor.outputs(), outputs_of_many_types(inputs));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, GraphsOfManyTypes, testing::ValuesIn(available_providers()),
                         [](const auto& test) { return test.param; });

Graph lookup_in_five() {
  Builder builder;
  const ValueId table = builder.constant(Constant(Tensor{{5}, {10, 20, 30, 40, 50}}));
  builder.output("y", gather_at(builder, table, 0, builder.input("indices", {2}, false, DataType::i32)));
  return builder.finish();
}

TEST(TypedPlans, ConvertAnInputOfAnotherType) {
  EXPECT_THAT(evaluate_on("simd", lookup_in_five(), {{{2}, {3.5F, -5}}})[0].values, ElementsAre(40, 10));
}

TEST(TypedPlans, RefuseAnIndexOutsideItsAxis) {
  for (const char* provider : {"reference", "simd"}) {
    const std::vector<Tensor> inputs = {Tensor::of_integers({2}, DataType::i32, Integers{0, 5})};
    EXPECT_THAT(input_error([&] { evaluate_on(provider, lookup_in_five(), inputs); }), HasSubstr("index 5"));
  }
}

TEST(TypedPlans, GiveConstantIndicesNoMemory) {
  const Graph graph = graph_of({5}, [](Builder& b, ValueId x) { return gather(b, x, 0, {4, 0, 1, 1}, {4}); });
  ASSERT_THAT(operators_of(graph), ElementsAre(Gather::kName));
  Executor executor(lower(graph, find_provider("simd"), 1));
  const Plan& plan = executor.plan();
  for (const Slot& slot : plan.slots) EXPECT_FALSE(slot.encoding.type == DataType::i64 && slot.is_constant());
  EXPECT_EQ(plan.arena_bytes(), 2 * kCacheLine);  // the input and the output
  executor.set_inputs({{{5}, {1, 2, 3, 4, 5}}});
  executor.run();
  EXPECT_THAT(executor.outputs()[0].values, ElementsAre(5, 1, 2, 2));
}

// The two largest of each row, doubled, and their positions. Only the outputs in `used` are read.
Graph top_two(const Tensor& rows, bool constant, const std::vector<std::size_t>& used) {
  Builder builder;
  const ValueId x = builder.input("x", rows.shape);
  std::vector<ValueId> results = builder.add_node(TopK{1, 2}, {constant ? builder.constant(Constant(rows)) : x});
  results[0] = builder.with_scalar(Binary::multiply, results[0], 2);
  for (const std::size_t output : used) builder.output(std::to_string(output), results[output]);
  return builder.finish();
}

TEST(TypedPlans, KeepEitherOutputOfATopK) {
  const Tensor rows{{2, 4}, {3, 1, 4, 1, 5, 9, 2, 6}};
  const std::vector<Tensor> results = {{{2, 2}, {8, 6, 18, 12}},
                                       Tensor::of_integers({2, 2}, DataType::i64, Integers{2, 0, 1, 3})};
  for (const auto& used : std::vector<std::vector<std::size_t>>{{0}, {1}, {1, 0}}) {
    std::vector<Tensor> expected(used.size());
    std::ranges::transform(used, expected.begin(), [&](std::size_t output) { return results[output]; });
    for (const bool constant : {false, true}) {
      const Graph graph = top_two(rows, constant, used);
      EXPECT_EQ(optimize(graph).nodes.empty(), constant);
      for (const Graph& stage : {graph, optimize(graph), optimize(stored_in(graph, DataType::f16))}) {
        SCOPED_TRACE(graph_text(stage));
        for (const char* provider : {"reference", "simd"}) expect_equal(evaluate_on(provider, stage, {rows}), expected);
      }
    }
  }
}

TEST(TypedPlans, FoldTheSecondOutputOfANodeWhileBuilding) {
  Builder builder;
  const std::vector<ValueId> top = builder.add_node(TopK{0, 2}, {builder.constant(Constant(Tensor{{3}, {5, 9, 7}}))});
  EXPECT_THAT(builder.as_constant(top[1]).value().integers(), ElementsAre(1, 2));
  EXPECT_THAT(builder.as_constant(top[0]).value().values(), ElementsAre(9, 7));
}

}  // namespace
}  // namespace ridge
