// ONNX's operators for transformers, and ONNX Runtime's own. The right values are ONNX Runtime's.
#include <fmt/format.h>

#include <numeric>
#include <string>
#include <vector>

#include "graphs/passes/optimize.h"
#include "test/graphs/small_graphs.h"
#include "test/models/formats/onnx_text.h"

namespace ridge::onnx_text {
namespace {

using enum DataType;

// Without a shape or integers, it is absent.
struct LayerOperand {
  DataType type = f32;
  Shape shape;
  Shape integers;
};

LayerOperand reals(const Shape& shape) { return {f32, shape}; }

// Each operand has its own `phase`.
std::vector<float> pattern(Index count, Index phase) {
  std::vector<float> values(count);
  for (Index i = 0; i < count; ++i) values[i] = static_cast<float>((i * (2 * phase + 3) + phase) % 23 - 11) / 16;
  return values;
}

std::string number(const std::string& name, Index value) { return attribute(name, fmt::format("i: {}", value)); }

struct OneLayer {
  std::string type;
  std::string attributes;
  int output = 0;  // the one that is looked at
};

OneLayer standard(const std::string& type, const std::string& attributes, int output = 0) {
  return {type, attributes, output};
}

OneLayer microsoft(const std::string& type, const std::string& attributes, int output = 0) {
  return {type, attributes + " domain: 'com.microsoft'", output};
}

class OnnxTransformer : public Onnx {
 protected:
  // The first real operand is the input, and the others are constants.
  Graph load_layer(const OneLayer& layer, const std::vector<LayerOperand>& operands) {
    input_ = {};
    std::vector<std::string> names(operands.size());
    std::string body;
    for (Index i = 0; i < std::ssize(operands); ++i) {
      const auto& [type, shape, integers] = operands[i];
      if (shape.empty() && integers.empty()) continue;
      names[i] = fmt::format("operand{}", i);
      if (type != f32) {
        body += fmt::format("initializer {{ name: '{}' data_type: {} dims: [{}] int{}_data: [{}] }}", names[i],
                            onnx_format::onnx_type_number(type), fmt::join(shape, ","), type == i64 ? 64 : 32,
                            fmt::join(integers, ","));
      } else if (input_.values.empty()) {
        names[i] = "x";
        input_ = {shape, pattern(element_count(shape), i)};
      } else {
        body += floats(names[i], shape, pattern(element_count(shape), i));
      }
    }
    std::string outputs;
    for (int i = 1; i <= layer.output; ++i) outputs += i == layer.output ? "output: 'y' " : "output: '' ";
    body += node(layer.type, names, layer.output == 0 ? "y" : "first", outputs + layer.attributes);
    return load(input_.shape, body, 25, input_.shape[0]).graph;
  }

  // Each line along the last axis is summed up as its dot product with a pattern. A vector stays as it is.
  static std::vector<float> summary(const Tensor& tensor) {
    if (tensor.shape.size() < 2) return tensor.values;
    const std::vector<float> weights = pattern(tensor.shape.back(), 9);
    std::vector<float> sums;
    for (auto line = tensor.values.begin(); line != tensor.values.end(); line += std::ssize(weights)) {
      sums.push_back(std::inner_product(weights.begin(), weights.end(), line, 0.0F));
    }
    return sums;
  }

  void expect(const OneLayer& layer, const std::vector<LayerOperand>& operands, const std::vector<float>& expected) {
    const Graph graph = load_layer(layer, operands);
    SCOPED_TRACE(layer.type + " " + layer.attributes);
    EXPECT_THAT(summary(evaluate_on("reference", graph, {input_})[0]), near(expected));
    EXPECT_THAT(summary(evaluate_on("simd", optimize(graph), {input_})[0]), near(expected));
  }

  Tensor input_;
};

TEST_F(OnnxTransformer, AttentionHasAPastAWindowAndPaddedKeys) {
  expect(standard("Attention", number("is_causal", 1)),
         {reals({1, 2, 3, 4}), reals({1, 1, 3, 4}), reals({1, 1, 3, 4}), {}, reals({1, 1, 2, 4}), reals({1, 1, 2, 4})},
         {0.124392F, 0.066781F, 0.085656F, 0.108237F, 0.083875F, 0.066003F});
  expect(
      standard("Attention", number("is_causal", 1) + number("q_num_heads", 2) + number("kv_num_heads", 1)),
      {reals({1, 1, 8}), reals({1, 1, 4}), reals({1, 1, 4}), reals({1, 3}), reals({1, 1, 2, 4}), reals({1, 1, 2, 4})},
      {0.279474F});
  expect(standard("Attention", number("q_num_heads", 2) + number("kv_num_heads", 1), 2),
         {reals({1, 1, 8}), reals({1, 1, 4}), reals({1, 1, 4}), {}, reals({1, 1, 2, 4}), reals({1, 1, 2, 4})},
         {-0.304688F, 0.304688F, 0.328125F});
  expect(standard("Attention", number("left_window_size", 0) + number("right_window_size", 1)),
         {reals({1, 2, 3, 4}), reals({1, 1, 3, 4}), reals({1, 1, 3, 4})},
         {0.165870F, 0.006942F, 0.085938F, 0.138914F, 0.015629F, 0.085938F});
  expect(standard("Attention", number("is_causal", 1)),
         {reals({2, 1, 2, 4}), reals({2, 1, 4, 4}), reals({2, 1, 4, 4}), {}, {}, {}, {i64, {2}, {3, 1}}},
         {0.165870F, 0.124691F, 0, -0.335938F});
}

TEST_F(OnnxTransformer, AttentionWithItsProjectionTakesEachKindOfMask) {
  expect(microsoft("Attention", number("num_heads", 2) + attribute("mask_filter_value", "f: -3.40282346e38")),
         {reals({2, 3, 4}), reals({4, 12}), reals({12}), {i32, {2}, {2, 0}}},
         {0.053038F, 0.047311F, 0.052560F, 0.094401F, 0.094401F, 0.094401F});
  expect(microsoft("Attention",
                   number("num_heads", 2) + attribute("mask_filter_value", "f: -2.0") + attribute("scale", "f: 2.0")),
         {reals({2, 3, 4}), reals({4, 12}), reals({12}), {i32, {4}, {2, 3, 0, 1}}},
         {0.045801F, 0.030146F, 0.044488F, 0.032199F, -0.003925F, -0.053044F});
  expect(microsoft("Attention",
                   number("num_heads", 2) + number("unidirectional", 1) + ints("qkv_hidden_sizes", {4, 4, 6})),
         {reals({2, 3, 4}), reals({4, 14}), reals({14}), {i32, {2, 3}, {1, 1, 0, 1, 0, 1}}},
         {-1.187500F, -0.899062F, -0.962601F, -0.663818F, -0.663818F, -0.082482F});
  expect(microsoft("Attention", number("num_heads", 2) + number("unidirectional", 1) +
                                    attribute("mask_filter_value", "f: -3.40282346e38")),
         {reals({2, 3, 4}), reals({4, 12}), reals({12}), {i32, {2, 3}, {0, 1, 1, 0, 0, 1}}},
         {-0.023926F, 0.312988F, 0.074015F, 0.094401F, 0.094401F, 0.052734F});
  expect(microsoft("Attention", number("num_heads", 2) + number("unidirectional", 1)),
         {reals({1, 2, 4}), reals({4, 12}), reals({12}), {}, reals({2, 1, 2, 1, 2})}, {-0.019248F, 0.117626F});
  expect(microsoft("Attention", number("num_heads", 2), 1),
         {reals({1, 1, 4}), reals({4, 12}), reals({12}), {}, reals({2, 1, 2, 1, 2})},
         {-0.007812F, -0.003906F, 0.015625F, 0.037598F, 0.039062F, -0.235352F, 0.062500F, -0.014160F});
}

TEST_F(OnnxTransformer, MultiHeadAttentionHasABiasMasksAndAPast) {
  expect(microsoft("MultiHeadAttention", number("num_heads", 2)),
         {reals({1, 2, 4}),
          reals({1, 3, 4}),
          reals({1, 3, 6}),
          reals({14}),
          {i32, {1, 2, 3}, {1, 0, 1, 0, 1, 1}},
          reals({1, 1, 2, 3})},
         {-0.415446F, -0.492334F});
  expect(microsoft("MultiHeadAttention", number("num_heads", 2)),
         {reals({1, 2, 4}), reals({1, 2, 3, 2}), reals({1, 2, 3, 2}), reals({12})}, {0.023526F, 0.013378F});
  expect(microsoft("MultiHeadAttention", number("num_heads", 2) + number("unidirectional", 1)),
         {reals({1, 2, 4}), reals({1, 2, 4}), reals({1, 2, 4}), {}, {}, {}, reals({1, 2, 1, 2}), reals({1, 2, 1, 2})},
         {0.146473F, 0.109960F});
}

TEST_F(OnnxTransformer, GroupQueryAttentionFillsACacheOfItsOwnLengthForEachItem) {
  expect(microsoft("GroupQueryAttention", number("do_rotary", 1) + number("num_heads", 2) + number("kv_num_heads", 1)),
         {reals({2, 3, 64}), {}, {}, {}, {}, {i32, {2}, {2, 1}}, {i32, {}, {3}}, reals({6, 8}), reals({6, 8})},
         {0.281250F, 0.034865F, 0.006638F, -0.070312F, -0.144757F, -0.126195F});
  expect(microsoft("GroupQueryAttention",
                   number("local_window_size", 2) + number("num_heads", 2) + number("kv_num_heads", 1)),
         {reals({1, 4, 64}), {}, {}, {}, {}, {i32, {1}, {1}}, {i32, {}, {4}}}, {0.281250F, -0.090596F, -0.195312F, 0});
  expect(microsoft("GroupQueryAttention", number("do_rotary", 1) + number("rotary_interleaved", 1) +
                                              number("num_heads", 2) + number("kv_num_heads", 1)),
         {reals({2, 1, 32}),
          reals({2, 1, 16}),
          reals({2, 1, 16}),
          reals({2, 1, 2, 16}),
          reals({2, 1, 2, 16}),
          {i32, {2}, {2, 1}},
          {i32, {}, {3}},
          reals({6, 8}),
          reals({6, 8})},
         {0.402879F, 0.247731F});
  expect(
      microsoft("GroupQueryAttention", number("do_rotary", 1) + number("num_heads", 2) + number("kv_num_heads", 1), 1),
      {reals({2, 1, 32}),
       reals({2, 1, 16}),
       reals({2, 1, 16}),
       reals({2, 1, 2, 16}),
       reals({2, 1, 2, 16}),
       {i32, {2}, {2, 1}},
       {i32, {}, {3}},
       reals({6, 8}),
       reals({6, 8})},
      {-0.156250F, -0.421875F, -0.093506F, -0.058594F, 0.009277F, 0});
  expect(microsoft("GroupQueryAttention", number("do_rotary", 1) + number("num_heads", 2) + number("kv_num_heads", 1)),
         {reals({1, 2, 64}),
          {},
          {},
          reals({1, 1, 5, 16}),
          reals({1, 1, 5, 16}),
          {i32, {1}, {3}},
          {i32, {}, {4}},
          reals({6, 8}),
          reals({6, 8}),
          {i64, {1, 2}, {5, 1}}},
         {0.163803F, 0.041510F});
}

TEST_F(OnnxTransformer, RotaryEmbeddingTurnsAllFeaturesOrTheFirst) {
  expect(standard("RotaryEmbedding", ""), {reals({1, 2, 2, 4}), reals({1, 2, 2}), reals({1, 2, 2})},
         {-0.335938F, -0.128906F, -0.291016F, -0.137695F});
  expect(standard("RotaryEmbedding",
                  number("num_heads", 2) + number("rotary_embedding_dim", 4) + number("interleaved", 1)),
         {reals({2, 2, 12}), reals({5, 2}), reals({5, 2}), {i64, {2, 2}, {4, 0, 1, 3}}},
         {0.569092F, 0.473145F, 0.246094F, 0.311768F});
  expect(microsoft("RotaryEmbedding", ""), {reals({1, 3, 8}), {i64, {1}, {2}}, reals({5, 2}), reals({5, 2})},
         {0.238037F, -0.086426F, 0.051270F});
  expect(microsoft("RotaryEmbedding", number("interleaved", 1)),
         {reals({1, 2, 2, 4}), {i64, {1, 2}, {3, 1}}, reals({5, 2}), reals({5, 2})},
         {0.125977F, 0.311523F, 0.127441F, 0.338867F});
}

TEST_F(OnnxTransformer, NormsTakeInTheAdditionsBeforeThem) {
  expect(microsoft("SkipLayerNormalization", ""),
         {reals({1, 2, 4}), reals({1, 2, 4}), reals({4}), reals({4}), reals({4})}, {0.346078F, 0.597519F});
  expect(microsoft("SkipLayerNormalization", "", 2), {reals({1, 2, 4}), reals({1, 2, 4}), reals({4})},
         {-0.223607F, -0.311636F});
  expect(microsoft("SkipSimplifiedLayerNormalization", ""), {reals({1, 2, 4}), reals({2, 4}), reals({4}), reals({4})},
         {-0.210324F, 0.147129F});
  expect(microsoft("SkipSimplifiedLayerNormalization", "", 3),
         {reals({1, 2, 4}), reals({1, 2, 4}), reals({4}), reals({4})}, {0.328125F, -0.554688F});
  expect(standard("SimplifiedLayerNormalization", number("stash_type", 1)), {reals({1, 2, 4}), reals({4})},
         {-0.160212F, -0.181905F});
  expect(microsoft("EmbedLayerNormalization", ""),
         {{i32, {2, 2}, {2, 0, 1, 1}},
          {i32, {2, 2}, {0, 1, 1, 0}},
          reals({3, 4}),
          reals({3, 4}),
          reals({2, 4}),
          reals({4}),
          reals({4}),
          {i32, {2, 2}, {1, 1, 1, 0}}},
         {-0.237642F, -0.378356F, 0.088969F, -0.378356F});
  expect(microsoft("EmbedLayerNormalization", "", 1),
         {{i32, {2, 2}, {2, 0, 1, 1}},
          {i32, {2, 2}, {0, 1, 1, 0}},
          reals({3, 4}),
          reals({3, 4}),
          reals({2, 4}),
          reals({4}),
          reals({4}),
          {i32, {2, 2}, {1, 1, 1, 0}}},
         {2.000000F, 1.000000F});
  expect(microsoft("EmbedLayerNormalization", "", 2),
         {{i32, {2, 2}, {2, 0, 1, 1}},
          {},
          reals({3, 4}),
          reals({3, 4}),
          {},
          reals({4}),
          reals({4}),
          {},
          {i32, {1, 2}, {2, 0}}},
         {0.328125F, 0.265625F, 0.179688F, -0.125000F});
}

TEST_F(OnnxTransformer, FusedLayersAreTheirParts) {
  expect(microsoft("Gelu", ""), {reals({1, 2, 4})}, {0.132058F, -0.380678F});
  expect(microsoft("BiasGelu", ""), {reals({1, 2, 4}), reals({4})}, {0.048206F, -0.469253F});
  expect(microsoft("FastGelu", ""), {reals({1, 2, 4}), reals({4})}, {0.048258F, -0.469181F});
  expect(microsoft("QuickGelu", ""), {reals({1, 2, 4})}, {0.129063F, -0.385464F});
  expect(microsoft("FusedMatMul",
                   number("transBatchA", 1) + number("transA", 1) + number("transB", 1) + attribute("alpha", "f: 0.5")),
         {reals({3, 2, 2}), reals({2, 4, 3})}, {-0.139160F, -0.098877F, -0.029541F, -0.044189F});
  expect(microsoft("FusedGemm", attribute("activation", "s: 'LeakyRelu'") + attribute("activation_alpha", "f: 0.25")),
         {reals({2, 3}), reals({3, 4}), reals({4})}, {-0.198608F, 0.042725F});
  expect(microsoft("FusedConv",
                   attribute("activation", "s: 'Clip'") + attribute("activation_params", "floats: [-0.25, 0.5]")),
         {reals({1, 2, 2, 3}), reals({2, 2, 1, 1}), reals({2}), reals({1, 2, 2, 3})},
         {-0.076172F, 0.177734F, -0.032715F, 0.141602F});
}

// ONNX Runtime has no kernels for these on a CPU, so they are compared with ONNX's own operators.
TEST_F(OnnxTransformer, PackedHeadsAndGroupNormFollowTheirText) {
  const auto run = [&](const Shape& shape, const std::string& body) {
    const Graph graph = load(shape, body, 23).graph;
    return evaluate_on("reference", graph, {Tensor{shape, pattern(element_count(shape), 0)}})[0].values;
  };
  const std::string domain = " domain: 'com.microsoft'";
  std::string unpacked = list("joined", {1, 3, 4});
  for (const Index i : {0, 1, 2}) {
    const std::string name = std::to_string(i);
    unpacked += list("i" + name, {i}) + node("Gather", {"x", "i" + name}, "g" + name, number("axis", 3)) +
                node("Reshape", {"g" + name, "joined"}, "r" + name);
  }
  unpacked += node("Attention", {"r0", "r1", "r2"}, "y", number("q_num_heads", 2) + number("kv_num_heads", 2));
  const Shape packed = {1, 3, 2, 3, 2};
  EXPECT_THAT(run(packed, node("MultiHeadAttention", {"x"}, "y", number("num_heads", 2) + domain)),
              near(run(packed, unpacked)));

  const std::string scale = floats("s", {4}, {1, 2, 3, 4});
  const std::string parts = node("Transpose", {"x"}, "t", ints("perm", {0, 3, 1, 2})) +
                            node("GroupNormalization", {"t", "s", "s"}, "n", number("num_groups", 2)) +
                            node("Swish", {"n"}, "a") + node("Transpose", {"a"}, "y", ints("perm", {0, 2, 3, 1}));
  const std::string whole =
      node("GroupNorm", {"x", "s", "s"}, "y", number("groups", 2) + number("activation", 1) + domain);
  EXPECT_THAT(run({1, 2, 3, 4}, scale + whole), near(run({1, 2, 3, 4}, scale + parts)));
}

TEST_F(OnnxTransformer, RefusesByNameWhatWouldGiveOtherValues) {
  const auto error = [&](const OneLayer& layer, const std::vector<LayerOperand>& operands) {
    return input_error([&] { load_layer(layer, operands); });
  };
  const std::string heads = number("num_heads", 1);
  EXPECT_THAT(error(microsoft("Attention", heads + number("do_rotary", 1)), {reals({1, 2, 4}), reals({4, 12})}),
              HasSubstr("do_rotary"));
  EXPECT_THAT(error(microsoft("MultiHeadAttention", heads + number("unidirectional", 1)),
                    {reals({1, 2, 4}), reals({1, 3, 4}), reals({1, 3, 4})}),
              HasSubstr("unidirectional"));
  EXPECT_THAT(error(microsoft("GroupQueryAttention", heads + number("kv_num_heads", 1)),
                    {reals({1, 2, 12}), {}, {}, {}, {}, {i32, {1}, {2}}, {i32, {}, {2}}}),
              HasSubstr("index 2 is outside an axis of 2"));
  EXPECT_THAT(error(standard("RotaryEmbedding", ""), {reals({1, 1, 2, 8}), reals({1, 2, 2}), reals({1, 2, 2})}),
              HasSubstr("has angles for 4"));
}

}  // namespace
}  // namespace ridge::onnx_text
