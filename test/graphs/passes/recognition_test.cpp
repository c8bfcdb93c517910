#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "graphs/execution/lowering.h"
#include "graphs/execution/step.h"
#include "graphs/ir/inspection.h"
#include "graphs/ir/layers.h"
#include "graphs/passes/decompose.h"
#include "graphs/passes/optimize.h"
#include "graphs/passes/passes.h"
#include "graphs/precision/precision.h"
#include "models/data/seeded_inputs.h"
#include "test/graphs/small_graphs.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

// A value that is written as a formula, node for node as an exporter would.
struct Formula {
  Formula apply(const Op& op) const { return {builder, builder->add(op, {id})}; }
  Formula apply(const Op& op, Formula other) const { return {builder, builder->elementwise(op, {id, other.id})}; }
  Formula number(float value) const { return {builder, builder->scalar_like(id, value)}; }
  Formula seeded(const Shape& shape) const { return {builder, builder->constant(Constant::seeded(shape, id, 1))}; }
  Formula input(const Shape& shape) const {
    return {builder, builder->input(std::to_string(builder->graph().inputs.size()), shape)};
  }

  Builder* builder;
  ValueId id;
};

Formula operator+(Formula x, Formula y) { return x.apply(Binary{Binary::add}, y); }
Formula operator-(Formula x, Formula y) { return x.apply(Binary{Binary::subtract}, y); }
Formula operator*(Formula x, Formula y) { return x.apply(Binary{Binary::multiply}, y); }
Formula operator/(Formula x, Formula y) { return x.apply(Binary{Binary::divide}, y); }
Formula operator+(Formula x, float y) { return x + x.number(y); }
Formula operator*(Formula x, float y) { return x * x.number(y); }
Formula operator/(Formula x, float y) { return x / x.number(y); }
Formula operator+(float x, Formula y) { return y.number(x) + y; }
Formula operator*(float x, Formula y) { return y.number(x) * y; }
Formula erf_of(Formula x) { return x.apply(Unary{Unary::erf}); }
Formula tanh_of(Formula x) { return x.apply(Activation{Activation::tanh}); }
Formula root(Formula x) { return x.apply(Unary{Unary::sqrt}); }
Formula raised(Formula x, float exponent) { return x.apply(Unary{Unary::power, exponent}); }
Formula mean(Formula x, Range axes = {3, 4}) { return x.apply(Reduce{Reduce::mean, axes}); }

using Spelling = std::function<Formula(Formula)>;
using Spellings = std::vector<Spelling>;
using Texts = std::vector<std::string>;

// On an input of 2x3x5x4. Each node is a layer of its own.
Graph spelled(const Spelling& spelling) {
  Graph graph = graph_of({2, 3, 5, 4}, [&](Builder& builder, ValueId x) { return spelling({&builder, x}).id; });
  for (Node& node : graph.nodes) node.name = fmt::format("{}_{}", op_name(node.op), node.output());
  return graph;
}

void expect_same_values(const Graph& optimized, const Graph& graph, double tolerance = 1e-5) {
  const std::vector<Tensor> inputs = seeded_inputs(graph);
  const std::vector<Tensor> expected = evaluate_on("reference", graph, inputs);
  for (const char* provider : {"reference", "simd"}) {
    const std::vector<Tensor> actual = evaluate_on(provider, optimized, inputs);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      EXPECT_LT(relative_error(actual[i].values, expected[i].values), tolerance) << provider << ", output " << i;
    }
  }
}

// No layer is lost, and what passes between layers is a value of the graph as it was.
void expect_same_layers(const Graph& optimized, const Graph& graph) {
  std::multiset<std::string> layers;
  for (const LayerGroup& group : list_layers(optimized)) {
    layers.insert(group.name);
    layers.insert(group.fused.begin(), group.fused.end());
    EXPECT_THAT(group.outputs, testing::Each(testing::Lt(graph.values.size())));
  }
  std::multiset<std::string> expected;
  for (const Node& node : graph.nodes) expected.insert(node.name);
  EXPECT_EQ(layers, expected);
}

// The graph with the output of one node among its own.
Graph exposing(Graph graph, const Node& node) {
  graph.outputs.push_back({node.name, node.output()});
  return graph;
}

void expect_recognised(const Spelling& spelling, const Texts& expected, double tolerance = 1e-5) {
  const Graph graph = spelled(spelling);
  SCOPED_TRACE(graph_text(graph));
  for (const DataType type : {DataType::f32, DataType::f16}) {
    const Graph optimized = optimize(stored_in(graph, type));
    Texts texts;
    for (const Node& node : optimized.nodes) {
      texts.push_back(optimized.problem(node).text());
      EXPECT_EQ(optimized.type(node.output()), type);
    }
    EXPECT_EQ(texts, expected);
    expect_same_layers(optimized, graph);
  }
  expect_same_values(optimize(graph), graph, tolerance);
  const Provider& simd = find_provider("simd");
  EXPECT_LE(lower(optimize(graph), simd, 1).steps.size(), lower(graph, simd, 1).steps.size());
  for (const Node& node : graph.nodes) {
    const Graph exposed = exposing(graph, node);
    expect_same_values(optimize(exposed), exposed, tolerance);
  }
}

void expect_left_alone(const Graph& graph) {
  EXPECT_EQ(graph_text(recognise_attention(recognise_norms(recognise_gelu(graph)))), graph_text(graph));
}

// For a pattern that has no optional part.
void expect_left_alone_if_an_inner_value_matters(const Spelling& spelling) {
  const Graph graph = spelled(spelling);
  for (const Node& node : std::span(graph.nodes).first(graph.nodes.size() - 1)) {
    SCOPED_TRACE(node.name);
    expect_left_alone(exposing(graph, node));

    Graph read = graph;
    read.values.push_back(graph.values[node.output()]);
    read.nodes.push_back({"reader", Activation::relu(), {node.output()}, {graph.values.size()}});
    expect_left_alone(exposing(read, read.nodes.back()));

    Graph quantized = graph;
    quantized.values[node.output()].quantization = Quantization{{0.1F}, {0}};
    expect_left_alone(quantized);
    quantized.values[node.output()].type = DataType::qint8;
    expect_left_alone(quantized);

    Graph fused = graph;
    fused.nodes[&node - graph.nodes.data()].epilogue = {{PostOp::activate, Activation::relu()}};
    expect_left_alone(fused);
  }
}

constexpr float kRootOfTwo = std::numbers::sqrt2_v<float>;
constexpr float kTanhSlope = 0.7978845608F;

Formula gelu(Formula x) { return x * (erf_of(x / kRootOfTwo) + 1) * 0.5F; }
Formula gelu_tanh(Formula x) { return 0.5F * x * (1 + tanh_of(kTanhSlope * (x + 0.044715F * raised(x, 3)))); }

TEST(Recognition, FindsGeluInAnyOrder) {
  const Spellings exact = {
      gelu,
      [](Formula x) { return x * 0.5F * (1 + erf_of(x * (1 / kRootOfTwo))); },
      [](Formula x) { return (0.5F + 0.5F * erf_of(x / kRootOfTwo)) * x; },
      [](Formula x) { return x * ((erf_of(x / kRootOfTwo) + 1) / 2); },
  };
  for (const Spelling& spelling : exact) expect_recognised(spelling, {"unary gelu"});
  const Spellings approximate = {
      gelu_tanh,
      [](Formula x) { return x * (0.5F * (tanh_of((x * x * x * 0.044715F + x) * kTanhSlope) + 1)); },
      [](Formula x) { return 0.5F * x * (1 + tanh_of(x * kTanhSlope * (1 + 0.044715F * x * x))); },
  };
  for (const Spelling& spelling : approximate) expect_recognised(spelling, {"unary gelu_tanh"});
}

TEST(Recognition, FindsSwishAndHardSwish) {
  const Activation sigmoid{Activation::sigmoid};
  expect_recognised([&](Formula x) { return x * x.apply(sigmoid); }, {"activation swish"});
  expect_left_alone(spelled([&](Formula x) { return x * (x * 2).apply(sigmoid); }));

  const auto relu6 = [](Formula x) { return x.apply(Activation{Activation::clamp, 0, 6}); };
  const Spellings hard = {
      [](Formula x) {
        return x.apply(Activation{Activation::hard_sigmoid, 1.0F / 6, 0.5F}) * x;
      },
      [&](Formula x) { return x * relu6(x + 3) / 6; },
      [&](Formula x) { return x * (relu6(x + 3) * (1.0F / 6)); },
  };
  for (const Spelling& spelling : hard) expect_recognised(spelling, {"activation hard_swish(0.16666667,0.5)"});
  expect_left_alone(spelled([&](Formula x) { return x * relu6(x + 3) / 5; }));
}

TEST(Recognition, FindsGeluAmongOtherArithmetic) {
  expect_recognised([](Formula x) { return gelu(x * 3) * 2; }, {"binary multiply", "unary gelu", "binary multiply"});
  expect_recognised([](Formula x) { return gelu(gelu_tanh(x)) + x; }, {"unary gelu_tanh", "unary gelu", "binary add"});
}

TEST(Recognition, AllowsForConstantsThatWereStoredAsF16) {
  expect_recognised([](Formula x) { return x * (erf_of(x / 1.4140625F) + 1) * 0.5F; }, {"unary gelu"}, 1e-4);
  expect_recognised([](Formula x) { return 0.5F * x * (1 + tanh_of(0x1.988p-1F * (x + 0x1.6e4p-5F * raised(x, 3)))); },
                    {"unary gelu_tanh"}, 1e-4);
}

TEST(Recognition, LeavesWhatOnlyResemblesGelu) {
  const Spellings others = {
      [](Formula x) { return x * (erf_of(x / 1.414F) + 1) * 0.5F; },
      [](Formula x) { return x * (erf_of(x / 1.4150390625F) + 1) * 0.5F; },
      [](Formula x) { return x * (erf_of(x / kRootOfTwo) + 1); },
      [](Formula x) { return x * (erf_of(x / kRootOfTwo) + 2) * 0.5F; },
      [](Formula x) { return x * (erf_of(x.number(kRootOfTwo) / x) + 1) * 0.5F; },
      [](Formula x) { return x * (tanh_of(x / kRootOfTwo) + 1) * 0.5F; },
      [](Formula x) {
        return x.input({2, 3, 5, 4}) * (erf_of(x / kRootOfTwo) + 1) * 0.5F;
      },
      [](Formula x) { return x * (erf_of(x / kRootOfTwo) + 1) * x.seeded({4}); },
  };
  for (const Spelling& spelling : others) expect_left_alone(spelled(spelling));
  expect_left_alone_if_an_inner_value_matters(gelu);
  expect_left_alone_if_an_inner_value_matters(gelu_tanh);
}

Formula normalised(Formula x) {
  const Formula centred = x - mean(x);
  return centred / root(mean(centred * centred) + 0.25F);
}

TEST(Recognition, FindsANormalisation) {
  const auto variance = [](Formula centred) { return 0.25F + mean(raised(centred, 2)); };
  const Spellings spellings = {
      normalised,
      [&](Formula x) {
        const Formula centred = x - mean(x);
        return root(variance(centred)).apply(Unary{Unary::reciprocal}) * centred;
      },
      [&](Formula x) {
        const Formula centre = mean(x);
        return (x - centre) * raised(variance(x - centre), -0.5F);
      },
      [&](Formula x) { return (x - mean(x)) * (x.number(1) / root(variance(x - mean(x)))); },
  };
  for (const Spelling& spelling : spellings) expect_recognised(spelling, {"normalize axis=3 epsilon=0.25"});
  const Spelling over_two_axes = [](Formula x) {
    const Formula centred = x - mean(x, {2, 4});
    return centred / root(mean(centred * centred, {2, 4}) + 0.25F);
  };
  expect_recognised(over_two_axes, {"normalize axis=2 epsilon=0.25"});
}

TEST(Recognition, FindsALayerNorm) {
  const std::string layer_norm = "layer_norm axis=3 epsilon=0.25";
  expect_recognised([](Formula x) { return normalised(x) * x.seeded({4}) + x.seeded({4}); }, {layer_norm});
  expect_recognised([](Formula x) { return x.seeded({4}) * x.apply(Normalize{3, 0.25F}); }, {layer_norm});
  expect_recognised([](Formula x) { return normalised(x) * x.seeded({4}) + x; }, {layer_norm, "binary add"});
  expect_recognised([](Formula x) { return normalised(x) * 2 + x.seeded({5, 4}); }, {layer_norm, "binary add"});
}

TEST(Recognition, FindsAnRmsNorm) {
  const std::string rms_norm = "rms_norm axis=3 epsilon=0.25";
  expect_recognised([](Formula x) { return x / root(mean(x * x) + 0.25F) * x.seeded({4}); }, {rms_norm});
  expect_recognised([](Formula x) { return x.seeded({4}) * (x * raised(mean(raised(x, 2)) + 0.25F, -0.5F)); },
                    {rms_norm});
}

TEST(Recognition, LeavesWhatOnlyResemblesANorm) {
  const auto divided = [](Formula numerator, Formula squared, Range axes, float epsilon) {
    return numerator / root(mean(squared * squared, axes) + epsilon);
  };
  const Spellings others = {
      [&](Formula x) {
        return divided(x, x - mean(x), {3, 4}, 1);
      },
      [&](Formula x) {
        return divided(x - mean(x), x, {3, 4}, 1);
      },
      [&](Formula x) {
        return divided(mean(x) - x, x - mean(x), {3, 4}, 1);
      },
      [&](Formula x) {
        return divided(x - mean(x), x - mean(x), {2, 4}, 1);
      },
      [&](Formula x) {
        return divided(x - mean(x), x - mean(x), {3, 4}, -1);
      },
      [&](Formula x) {
        return divided(x - mean(x, {1, 2}), x - mean(x, {1, 2}), {1, 2}, 1);
      },
      [&](Formula x) {
        return divided(x - mean(x * 2), x - mean(x), {3, 4}, 1);
      },
      [](Formula x) { return x.apply(Normalize{3}) * x; },
      [](Formula x) {
        return x.apply(Normalize{3}) * x.seeded({3, 1, 1});
      },
  };
  for (const Spelling& spelling : others) expect_left_alone(spelled(spelling));
  expect_left_alone_if_an_inner_value_matters(normalised);
  expect_left_alone_if_an_inner_value_matters([](Formula x) { return x.apply(Normalize{3}) * x.seeded({4}); });
}

// The queries are the first input. There are six keys.
Formula keys_by_head(Formula q) { return q.input({2, 3, 6, 4}).apply(Transpose{{0, 1, 3, 2}}); }
Formula keys_by_token(Formula q) { return q.input({2, 6, 3, 4}).apply(Transpose{{0, 2, 3, 1}}); }
Formula keys_as_in_pytorch(Formula q) {
  const Formula keys = q.input({2, 6, 3, 4}).apply(Transpose{{0, 2, 1, 3}});
  return keys.apply(Reshape{{6, 6, 4}}).apply(Transpose{{0, 2, 1}}).apply(Reshape{{2, 3, 4, 6}});
}
Formula scores(Formula q) { return q.apply(MatMul(), keys_by_head(q)); }
Formula mixed(Formula weights) { return weights.apply(MatMul(), weights.input({2, 3, 6, 7})); }
Formula attend(Formula logits) { return mixed(logits.apply(Softmax{3})); }

TEST(Recognition, FindsAttention) {
  const std::string attention = "attention heads=3/3 scale=";
  const std::string split = "transpose order=0,2,1,3";
  const std::vector<std::pair<Spelling, Texts>> cases = {
      {[](Formula q) { return attend(scores(q)); }, {attention + "1"}},
      {[](Formula q) {
         return attend(q.seeded({5, 6}) + 0.5F * scores(q));
       },
       {attention + "0.5"}},
      {[](Formula q) {
         return attend(q.apply(MatMul(), keys_by_token(q)) / 4 + q.input({2, 1, 1, 6}));
       },
       {split, attention + "0.25"}},
      {[](Formula q) { return attend((q * 0.5F).apply(MatMul(), keys_as_in_pytorch(q) * 0.5F)); },
       {split, attention + "0.25"}},
  };
  for (const auto& [spelling, expected] : cases) {
    expect_recognised(spelling, expected);
    const Plan plan = lower(optimize(spelled(spelling)), find_provider("simd"), 1);
    EXPECT_THAT(operators_of(plan), ElementsAre(Attention::kName)) << plan_text(plan);
  }
}

TEST(Recognition, FindsAttentionWithAGuardOrASelectingMaskOrOneHead) {
  const auto guarded = [](Formula q) {
    const Tensor mask{{5, 1}, {0, 0, -HUGE_VALF, 0, 0}};
    const Formula shares = (scores(q) + Formula{q.builder, q.builder->constant(Constant(mask))}).apply(Softmax{3});
    const Formula is_nan = shares.apply(Compare{Compare::not_equal}, shares);
    return mixed({q.builder, select(*q.builder, is_nan.id, q.number(0).id, shares.id)});
  };
  EXPECT_THAT(operators_of(optimize(spelled(guarded))), ElementsAre("attention"));
  expect_same_values(optimize(spelled(guarded)), spelled(guarded));

  const auto selecting = [](Formula q) {
    const Formula hidden = q.input({2, 1, 1, 6}).apply(Compare{Compare::less}, q.number(0));
    return attend({q.builder, select(*q.builder, hidden.id, q.number(-3e38F).id, scores(q).id)});
  };
  EXPECT_THAT(operators_of(optimize(spelled(selecting))), ElementsAre("compare", "where", "attention"));
  expect_same_values(optimize(spelled(selecting)), spelled(selecting));

  const auto biased = [](Formula q) { return attend(scores(q) + q.seeded({3, 5, 6}) + q.input({2, 1, 1, 6})); };
  EXPECT_THAT(operators_of(optimize(spelled(biased))), ElementsAre("binary", "attention"));
  expect_same_values(optimize(spelled(biased)), spelled(biased));

  const auto one_head = [](Formula q) {
    const Formula keys = q.input({6, 7, 4}).apply(Transpose{{0, 2, 1}});
    const Formula logits = q.apply(Reshape{{6, 5, 4}}).apply(MatMul(), keys) + q.input({6, 1, 7});
    return logits.apply(Softmax{2}).apply(MatMul(), q.input({6, 7, 2}));
  };
  EXPECT_THAT(operators_of(optimize(spelled(one_head))), ElementsAre("reshape", "reshape", "attention"));
  expect_same_values(optimize(spelled(one_head)), spelled(one_head));
}

TEST(Recognition, StillFoldsTheScaleOfAttentionIntoWeights) {
  const Graph graph = spelled([](Formula x) {
    const Formula projected{x.builder, x.builder->add(Gemm{4}, {x.id, x.seeded({4, 4}).id})};
    return attend(scores((projected + x.seeded({4})) * 0.5F));
  });
  EXPECT_THAT(operators_of(optimize(graph)), ElementsAre("gemm", "attention"));
  EXPECT_THAT(operators_of(fold_scales(decompose_composites(optimize(graph)))),
              ElementsAre("gemm", "transpose", "matmul", "softmax", "matmul"));
  expect_same_values(optimize(graph), graph);
}

TEST(Recognition, KeepsTheNansOfAWhollyMaskedRow) {
  const Graph graph = spelled([](Formula q) {
    const Tensor mask{{5, 1}, {0, 0, -HUGE_VALF, 0, 0}};
    return attend(scores(q) + Formula{q.builder, q.builder->constant(Constant(mask))});
  });
  ASSERT_THAT(operators_of(optimize(graph)), ElementsAre("attention"));
  for (const char* provider : {"reference", "simd"}) {
    EXPECT_THAT(evaluate_on(provider, optimize(graph), seeded_inputs(graph))[0].values,
                testing::Pointwise(testing::NanSensitiveFloatNear(1e-5F),
                                   evaluate_on(provider, graph, seeded_inputs(graph))[0].values));
  }
}

TEST(Recognition, LeavesWhatOnlyResemblesAttention) {
  const Spellings others = {
      [](Formula q) { return mixed(scores(q).apply(Softmax{2})); },
      [](Formula q) { return attend((scores(q) + q.seeded({6})) * 0.5F); },
      [](Formula q) {
        return attend(scores(q) * q.seeded({3, 1, 1}));
      },
      [](Formula q) { return attend(scores(q) / 0.0F); },
      [](Formula q) {
        return attend(q.apply(MatMul(), q.input({2, 3, 4, 6})));
      },  // would need one more copy
      [](Formula q) {
        return attend(scores(mean(q, {2, 3})) + q.seeded({5, 6}));
      },
      [](Formula q) {
        const Formula weights = scores(q).apply(Softmax{3});
        const Formula is_nan = weights.apply(Compare{Compare::not_equal}, weights);
        return mixed({q.builder, select(*q.builder, is_nan.id, q.number(1).id, weights.id)});
      },
  };
  for (const Spelling& spelling : others) expect_left_alone(spelled(spelling));
  expect_left_alone_if_an_inner_value_matters(
      [](Formula q) { return attend(q.apply(MatMul(), keys_by_token(q) * 0.5F) / 2 + q.seeded({6})); });
}

}  // namespace
}  // namespace ridge
