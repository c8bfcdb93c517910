#include "models/data/synthetic.h"

#include <cmath>

#include "graphs/execution/executor.h"
#include "graphs/ir/decompositions.h"
#include "graphs/passes/decompose.h"
#include "graphs/passes/optimize.h"
#include "kernels/providers/registry.h"
#include "models/data/seeded_inputs.h"
#include "models/loading.h"
#include "models/zoo/zoo.h"
#include "support/text.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

double root_mean_square(const Tensor& tensor) {
  double squares = 0;
  for (const float value : tensor.values) squares += value * value;
  return std::sqrt(squares / static_cast<double>(tensor.values.size()));
}

auto near_unit_size() { return testing::AllOf(testing::Gt(0.1), testing::Lt(10)); }

// Runs a batch of two to the input of a last softmax, and looks at every layer with weights on the way.
void expect_sound_activations(Graph graph) {
  if (std::holds_alternative<Softmax>(graph.nodes.back().op))
    graph.outputs = {{"logits", graph.nodes.back().inputs[0]}};
  for (const Node& node : graph.nodes) {
    if (has_weights(node.op)) graph.outputs.push_back({node.name, node.output()});
  }
  const std::vector<Tensor> outputs = evaluate(optimize(graph), find_provider("simd"), 1, seeded_inputs(graph));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (graph.outputs[i].name == "mbox_conf_flatten") continue;  // probabilities
    EXPECT_THAT(root_mean_square(outputs[i]), near_unit_size()) << graph.outputs[i].name;
  }
  // An engine that ran one item twice must fail the check.
  const std::span<const float> both = outputs[0].values;
  EXPECT_GT(relative_error(both.first(both.size() / 2), both.last(both.size() / 2)), 5e-3);
}

class SyntheticZoo : public testing::TestWithParam<std::string> {};

TEST_P(SyntheticZoo, KeepsActivationsNearUnitSizeAndTellsItemsApart) {
  InputSizes sizes{.batch = 2, .dims = {{"seq", 16}, {"frames", 100}}};
  if (find_in_zoo(GetParam())->kind == ZooEntry::image) sizes.image = {96, 96};
  expect_sound_activations(load_model(GetParam(), {.sizes = sizes}).graph);
}

// The two coarser FCNs are parts of the finest, and as slow at any size. vit_base is a wider deit_tiny.
std::vector<std::string> distinct_networks() {
  std::vector<std::string> names = names_of(zoo());
  for (const char* part : {"voc_fcn16s", "voc_fcn32s", "vit_base"}) std::erase(names, part);
  std::erase_if(names,
                [](const std::string& name) { return find_in_zoo(name)->language != nullptr; });  // seeded otherwise
  return names;
}

INSTANTIATE_TEST_SUITE_P(All, SyntheticZoo, testing::ValuesIn(distinct_networks()),
                         [](const auto& test) { return test.param; });

constexpr Index kChannels = 64;

ValueId placeholder(Builder& builder, const Shape& shape) { return builder.constant(Constant(shape)); }
ValueId mix(Builder& builder, ValueId x) { return builder.add(Conv{kChannels}, {x}); }

// A block is repeated, so that any error in its gain compounds.
using Block = ValueId (*)(Builder&, ValueId);

void expect_steady(Block block, int repeats = 16) {
  Builder builder;
  ValueId x = mix(builder, builder.input("x", {2, kChannels, 8, 8}));
  for (int i = 0; i < repeats; ++i) x = block(builder, x);
  builder.output("y", x);
  Graph graph = builder.finish();
  synthesize_weights(graph);
  expect_sound_activations(graph);
}

TEST(SyntheticWeights, AllowForTheStrideOfATransposedConvolution) {
  expect_steady([](Builder& builder, ValueId x) {
    x = builder.add(Deconv{kChannels, square_window(4, 2, 1)}, {x});
    return slice(builder, slice(builder, x, 2, 0, 16, 2), 3, 1, 16, 2);
  });
}

TEST(SyntheticWeights, AllowForTheWindowsOfVolumes) {
  expect_steady(
      [](Builder& builder, ValueId x) {
        x = builder.reshape(x, {2, kChannels, 4, 4, 4});
        x = builder.add(Conv3d{{kChannels, square_window(3, 2, 1)}, square_window(3, 2, 1)[0]}, {x});
        x = builder.add(Deconv3d{{kChannels, square_window(2, 2, 0)}, square_window(2, 2, 0)[0]}, {x});
        return builder.reshape(x, {2, kChannels, 8, 8});
      },
      6);
}

TEST(SyntheticWeights, SuitEmbeddingsAndMaskedAttention) {
  Builder builder;
  const ValueId tokens = builder.input("tokens", {2, 32}, false, DataType::i64);
  ValueId mask = builder.cast(builder.input("mask", {2, 1, 1, 32}, false, DataType::i64), DataType::f32);
  mask = builder.binary(Binary::subtract, builder.scalar_like(mask, 1), mask);
  mask = builder.with_scalar(Binary::multiply, mask, -10000);
  ValueId x = gather_at(builder, placeholder(builder, {100, kChannels}), 0, tokens);
  builder.output("embedded", x);
  const auto dense = [&](ValueId y) { return builder.add(Gemm{kChannels}, {y}); };
  for (int layer = 0; layer < 6; ++layer) {
    const ValueId mixed = builder.add(Attention{4, 4, 0.25F}, {dense(x), dense(x), dense(x), mask});
    x = builder.binary(Binary::add, x, dense(mixed));
    x = builder.add(LayerNorm{2}, {x, placeholder(builder, {1, 1, kChannels})});
  }
  Graph graph = builder.finish();
  synthesize_weights(graph);
  EXPECT_NEAR(root_mean_square(evaluate(optimize(graph), find_provider("simd"), 1, seeded_inputs(graph))[0]), 1, 0.1);
  expect_sound_activations(graph);
}

TEST(SyntheticWeights, MakeVariancesAndDivisorsPositiveThroughReshapes) {
  expect_steady([](Builder& builder, ValueId x) {
    const auto each = [&] { return builder.add(Reshape{{kChannels, 1, 1}}, {placeholder(builder, {kChannels})}); };
    const ValueId deviation = power(builder, builder.with_scalar(Binary::add, each(), 1e-5F), 0.5F);
    const ValueId factor = builder.binary(Binary::divide, each(), deviation);
    x = builder.binary(Binary::multiply, builder.binary(Binary::subtract, mix(builder, x), each()), factor);
    return builder.activate(builder.binary(Binary::divide, x, each()), Activation::relu());
  });
}

TEST(SyntheticWeights, ScaleATransposedMatrixByItsDepth) {
  expect_steady([](Builder& builder, ValueId x) {
    const ValueId rows = builder.reshape(builder.activate(x, Activation::relu()), {2, kChannels, 64});
    const ValueId matrix = builder.add(Transpose{{0, 2, 1}}, {placeholder(builder, {1, 64, 64})});
    return builder.reshape(matmul(builder, rows, matrix), builder.shape(x));
  });
}

TEST(SyntheticWeights, FollowActivationsThatAreWrittenOut) {
  expect_steady(
      [](Builder& builder, ValueId x) {
        const ValueId ramp = builder.activate(builder.with_scalar(Binary::add, x, 3), {Activation::clamp, 0, 6});
        return mix(builder, builder.with_scalar(Binary::divide, builder.binary(Binary::multiply, x, ramp), 6));
      },
      8);
  expect_steady([](Builder& builder, ValueId x) { return mix(builder, builder.add(Unary{Unary::mish}, {x})); });
}

TEST(SyntheticWeights, FollowSumsSoftmaxAndNorms) {
  expect_steady(
      [](Builder& builder, ValueId x) {
        return mix(builder, builder.binary(Binary::add, x, reduce(builder, Reduce::sum, x, {2, 3}, true)));
      },
      4);
  expect_steady([](Builder& builder, ValueId x) { return mix(builder, builder.add(Softmax{1}, {x})); }, 4);
  expect_steady([](Builder& builder, ValueId x) {
    return mix(builder, group_norm(builder, builder.with_scalar(Binary::multiply, x, 100), 4, 1e-5F));
  });
}

TEST(SyntheticWeights, RestoreUnitSizeInABatchNorm) {
  expect_steady([](Builder& builder, ValueId x) {
    const Constant each(Shape{kChannels});
    return builder.batch_norm(builder.with_scalar(Binary::multiply, x, 3), {each, each, each, each, 0});
  });
}

TEST(SyntheticWeights, FollowComparisonsAndSelections) {
  expect_steady([](Builder& builder, ValueId x) {
    const ValueId positive = builder.compare(Compare::greater, x, builder.scalar_like(x, 0));
    return mix(builder, select(builder, positive, x, builder.with_scalar(Binary::multiply, x, 0.1F)));
  });
}

// Gives `graph` synthetic weights, and lists those that its layers read, in order.
std::vector<std::vector<float>> synthesized(Graph graph) {
  std::vector<ValueId> open;
  for (const Node& node : graph.nodes) {
    std::ranges::copy_if(node.inputs, std::back_inserter(open), [&](ValueId input) {
      const std::optional<Constant>& constant = graph.values[input].constant;
      return constant && constant->is_placeholder();
    });
  }
  synthesize_weights(graph);
  std::vector<std::vector<float>> weights(open.size());
  for (std::size_t i = 0; i < open.size(); ++i) weights[i] = graph.values[open[i]].constant.value().values();
  return weights;
}

// It has seven placeholders, and the first is in a layer that no output needs.
Graph small_transformer(bool whole) {
  Builder builder;
  const auto add = [&](const Op& op, const std::vector<ValueId>& inputs) {
    return whole ? builder.add(op, inputs) : decompose(builder, op, inputs).value();
  };
  ValueId x = builder.input("x", {1, 5, 8});
  builder.add(Gemm{3}, {x});
  x = add(LayerNorm{2}, {x, placeholder(builder, {1, 1, 8}), placeholder(builder, {1, 1, 8})});
  x = add(Attention{2, 2, 0.5F}, {builder.add(Gemm{8}, {x}), builder.add(Gemm{8}, {x}), builder.add(Gemm{8}, {x})});
  builder.output("y", builder.add(Gemm{8}, {x}));
  return builder.finish();
}

TEST(SyntheticWeights, AreTheSameForACompositeAndItsDecomposition) {
  const std::vector<std::vector<float>> whole = synthesized(small_transformer(true));
  ASSERT_EQ(whole.size(), 7U);
  EXPECT_EQ(whole, synthesized(small_transformer(false)));
  EXPECT_THAT(whole[1], testing::Each(testing::FloatNear(1, 0.11F)));  // the norm's scale
  EXPECT_THAT(whole[2], testing::Each(testing::FloatNear(0, 0.11F)));  // and its shift
}

TEST(SyntheticWeights, FillAnOperandThatADecompositionReshapes) {
  Builder builder;
  const ValueId x = builder.input("x", {1, 5, 8});
  builder.output("y", builder.add(Attention{2, 2}, {placeholder(builder, {1, 3, 8}), x, x}));
  EXPECT_THAT(root_mean_square({{24}, synthesized(builder.finish()).at(0)}), near_unit_size());
}

TEST(SyntheticWeights, AreNotChangedByACastThatKeepsValues) {
  const auto weights = [](DataType type) {
    Builder builder;
    const ValueId image = builder.cast(builder.input("x", {1, 3, 4, 4}, false, type), DataType::f32);
    builder.output("y", mix(builder, builder.activate(image, Activation::relu())));
    return synthesized(builder.finish());
  };
  EXPECT_EQ(weights(DataType::u8), weights(DataType::f32));
}

}  // namespace
}  // namespace ridge
