#include "models/formats/conversion.h"

#include <cfloat>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "formats/tensorflow/schema.pb.h"
#include "graphs/execution/executor.h"
#include "graphs/ir/decompositions.h"
#include "graphs/ir/recurrent.h"
#include "graphs/ir/rewriting.h"
#include "graphs/passes/decompose.h"
#include "graphs/passes/optimize.h"
#include "kernels/core/integer.h"
#include "kernels/providers/registry.h"
#include "models/data/seeded_inputs.h"
#include "models/formats/registry.h"
#include "models/loading.h"
#include "support/error.h"
#include "support/io/npy.h"
#include "support/text.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/sample_graphs.h"

namespace ridge {
namespace {

std::vector<std::string> graph_formats() {
  std::vector<std::string> names;
  for (const Format& format : formats()) {
    if (format.write != nullptr) names.emplace_back(format.name);
  }
  return names;
}

const Format& format_named(const std::string& name) { return find_named(formats(), "format", name); }

std::vector<Tensor> outputs_of(const Graph& graph, const std::vector<Tensor>& inputs) {
  return evaluate(optimize(graph), find_provider("simd"), 1, inputs);
}

// A model as it is read back from a format, with the mapping to its source's ports.
struct Converted {
  Converted(const Graph& source, const std::string& format)
      : conversion(convert(source, format_named(format), usual_file_name(format_named(format)))) {
    const ModelOptions options{.sizes = {.batch = source.batch()}, .tensors = names_of(conversion.outputs)};
    const Model model = load_model(conversion.save(folder.path()), options);
    EXPECT_EQ(model.format, format);
    graph = model.graph;
  }

  Tensor to_file(const Tensor& input) const {
    Tensor fed = conversion.inputs[0].to_file(input);
    fed.shape = graph.shape(graph.inputs[0].value);
    return fed;
  }
  std::vector<Tensor> from_file(std::vector<Tensor> outputs) const {
    for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] = conversion.outputs[i].from_file(outputs[i]);
    return outputs;
  }

  TemporaryFolder folder;
  Conversion conversion;
  Graph graph;
};

std::string structure_of(const std::string& model, const std::string& format) {
  const Format& row = format_named(format);
  return convert(load_model(model).graph, row, usual_file_name(row)).files[0].bytes;
}

TEST(Conversion, NcnnNamesAnInputThatDoesNotStartWithTheBatch) {
  Builder builder;
  builder.output("y", builder.activate(builder.input("steps", {5, 1, 4}), Activation::relu()));
  builder.output("z", builder.activate(builder.input("state", {2, 1, 4}), Activation::relu()));
  const Graph graph = builder.finish();
  const Format& row = find_named(formats(), "format", "ncnn");
  EXPECT_THAT([&] { convert(graph, row, usual_file_name(row)); },
              testing::ThrowsMessage<Unsupported>(HasSubstr("first axes differ (input 'state')")));
}

class Writers : public testing::TestWithParam<std::string> {};

TEST_P(Writers, KeepTheMeaningOfEachOperatorOrRefuseItByName) {
  // How many of the samples each format cannot express. A writer may lower its figure, but not raise it.
  const std::map<std::string, std::size_t> most_refusals = {{"onnx", 0},       {"ncnn", 0},    {"nnef", 3},
                                                            {"tensorflow", 0}, {"tflite", 1},  {"caffe2", 3},
                                                            {"caffe", 18},     {"darknet", 61}};
  for (const Index batch : {1, 2}) {
    std::vector<std::string> refused;
    for (const SampleModel& sample : sample_models(batch)) {
      SCOPED_TRACE(sample.name + " at batch " + std::to_string(batch));
      const Graph& graph = sample.model.graph;
      const Tensor input = seeded_inputs(graph)[0];
      try {
        const Converted converted(graph, GetParam());
        const Tensor output = converted.from_file(outputs_of(converted.graph, {converted.to_file(input)}))[0];
        EXPECT_LT(relative_error(output.values, outputs_of(graph, {input})[0].values), 1e-5);
      } catch (const Unsupported& refusal) {
        EXPECT_THAT(refusal.what(), HasSubstr("(layer '"));
        refused.push_back(sample.name);
      } catch (const std::exception& error) {
        ADD_FAILURE() << error.what();
      }
    }
    EXPECT_LE(refused.size(), most_refusals.at(GetParam())) << testing::PrintToString(refused);
  }
}

TEST_P(Writers, KeepIntegersAndBooleansExactOrRefuseThemByName) {
  for (const TypedSample& sample : typed_samples(2)) {
    SCOPED_TRACE(sample.name);
    try {
      const Converted converted(sample.graph, GetParam());
      const Tensor output = converted.from_file(outputs_of(converted.graph, {converted.to_file(sample.input)}))[0];
      const Tensor expected = evaluate(sample.graph, find_provider("reference"), 1, {sample.input})[0];
      EXPECT_EQ(output.type, expected.type);
      EXPECT_EQ(output.values, expected.values);
      EXPECT_EQ(output.integers, expected.integers);
    } catch (const Unsupported& refusal) {
      EXPECT_THAT(refusal.what(), HasSubstr("(layer '"));
      EXPECT_THAT(GetParam(), Not(testing::AnyOf("onnx", "ncnn", "nnef", "caffe2"))) << refusal.what();
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
  }
}

TEST_P(Writers, TakeTrainedNetworksThroughEveryPairOfFormats) {
  RIDGE_NEED_EXPECTED_OUTPUTS();
  for (const char* name : {"ncnn_squeezenet_v1.1", "darknet_yolo-fastest-1.1"}) {
    const Path folder = corpus() / "expected" / name;
    const std::string model = nlohmann::json::parse(read_text(folder / "case.json"))["model"];
    const Tensor input = read_npy(folder / "input0.npy");
    const Converted first(load_model(corpus() / model, {.sizes = {.in_order = {input.shape}}}).graph, GetParam());
    for (const std::string& format : graph_formats()) {
      SCOPED_TRACE(name + (" on to " + format));
      const Converted second(first.graph, format);
      const std::vector<Tensor> outputs =
          first.from_file(second.from_file(outputs_of(second.graph, {second.to_file(first.to_file(input))})));
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        const Tensor expected = read_npy(folder / fmt::format("output{}.npy", i));
        EXPECT_LT(relative_error(outputs[i].values, expected.values), 1e-3);
      }
    }
  }
}

Graph graph_of(const Tensor& x, const std::function<ValueId(Builder&, ValueId)>& make) {
  Builder builder;
  builder.start_layer("layer");
  builder.output("y", make(builder, builder.input("x", x.shape, false, x.type)));
  return builder.finish();
}

using Body = std::function<ValueId(Builder&, ValueId)>;

Constant seeded(const Shape& shape) { return Constant(seeded_tensor(shape, element_count(shape))); }

// With any weights, and with constants of these shapes as its further inputs.
Body one(const Op& op, const std::vector<Shape>& operands = {}) {
  return [=](Builder& builder, ValueId x) {
    std::vector inputs = {x};
    for (const Shape& shape : operands) inputs.push_back(builder.constant(seeded(shape)));
    const Shape weights = weight_shape(op, builder.shape(x));
    const Parameters parameters = weights.empty() ? Parameters{} : Parameters{seeded(weights), seeded({weights[0]})};
    const bool is_dynamic = std::holds_alternative<DynamicGemm>(op) || std::holds_alternative<DynamicConv>(op);
    return builder.add(op, inputs, is_dynamic ? with_integer_weights(parameters, 1) : parameters);
  };
}

Body spelled_out(const Op& op, const std::vector<Shape>& operands = {}) {
  return [=](Builder& builder, ValueId x) {
    std::vector inputs = {x};
    for (const Shape& shape : operands) inputs.push_back(builder.constant(seeded(shape)));
    return decompose(builder, op, inputs).value();
  };
}

// On [1, steps, 3]. With `states` the first ones are computed, and the last ones follow the sequence.
Body recurrent(const Recurrent& op, bool states) {
  return [=](Builder& builder, ValueId x) {
    constexpr Index kHidden = 3;
    const auto weights = [&](Index columns) { return builder.constant(seeded({op.gates() * kHidden, columns})); };
    const ValueId steps = transpose(builder, x, {1, 0, 2});
    RecurrentDirection direction{op, weights(3), builder.with_scalar(Binary::multiply, weights(kHidden), -0.5F),
                                 weights(2)};
    if (states) direction.first_hidden = slice(builder, steps, 0, 0, 1);
    if (states) direction.first_cell = slice(builder, steps, 0, 1, 2);
    const RecurrentOutputs made = recurrent_layer(builder, steps, kHidden, std::span(&direction, 1));
    const ValueId last = states ? made.last_cell.value_or(made.last_hidden) : made.last_hidden;
    return transpose(builder, builder.add(Concat{0}, {made.sequence, last}), {1, 0, 2});
  };
}

struct WholeSample {
  std::string_view op;
  std::string formats;  // those that have it
  Shape input;
  Body body;
};

std::vector<WholeSample> whole_samples() {
  const Shape volume = {2, 4, 4, 5, 6};
  const Shape image = {2, 4, 3, 6};
  const Shape tokens = {1, 5, 3};
  const Shape channels = {1, 4, 1, 1};
  const Shape angles = {1, 1, 3, 6};
  const Window window = {Slide{3, 2, 1, 1, 0}, Slide{2, 1, 1, 0, 1}};
  const Slide depth{3, 2, 1, 2, 1};
  const Body broadcast_product = [](Builder& builder, ValueId x) {
    return matmul(builder, x, transpose_matrices(builder, slice(builder, x, 1, 0, 1)));
  };
  const Body grouped_heads = [](Builder& builder, ValueId x) {
    const ValueId keys = slice(builder, x, 2, 0, 4);
    return builder.add(Attention{4, 2, 0.5F, true}, {x, keys, keys});
  };
  const Body paired_angles = [](Builder& builder, ValueId x) {
    const ValueId table = gather(builder, builder.constant(seeded({1, 1, 3, 3})), 3, {0, 0, 1, 1, 2, 2}, {6});
    return builder.add(Rotary{true}, {x, table, builder.with_scalar(Binary::add, table, 1)});
  };
  const Body scattered = [](Builder& builder, ValueId x) {
    return builder.add(Scatter{Scatter::max},
                       {x, builder.constant(Constant::indices({0})), builder.constant(seeded({1, 5, 3}))});
  };
  return {
      {"conv3d", "onnx ncnn nnef", volume, one(Conv3d{{6, window, 2}, depth})},
      {"deconv3d", "onnx ncnn nnef", volume, one(Deconv3d{{6, window, 2, {1, 0}}, depth, 1})},
      {"pool3d", "onnx ncnn nnef", volume, one(Pool3d{{Pool::max, window}, depth})},
      {"pool3d", "onnx ncnn nnef", volume, one(Pool3d{{Pool::average, window, true}, depth})},
      {"rms_norm", "onnx ncnn", image, spelled_out(RmsNorm{3}, {{1, 1, 1, 6}})},
      {"group_norm", "onnx ncnn", image, one(GroupNorm{4}, {channels, channels})},
      {"group_norm", "onnx ncnn", image, one(GroupNorm{2}, {channels, channels})},
      {"cum_sum", "onnx ncnn", image, one(CumSum{2})},
      {"cum_sum", "onnx", image, one(CumSum{3, true, true})},
      {"matmul", "onnx ncnn nnef", image, broadcast_product},
      {"attention", "ncnn", {2, 3, 8}, grouped_heads},
      {"rotary", "ncnn", image, spelled_out(Rotary(), {angles, angles})},
      {"rotary", "ncnn", image, paired_angles},
      {"recurrent", "onnx ncnn", tokens, recurrent({}, false)},
      {"recurrent", "onnx ncnn", tokens, recurrent({.reverse = true}, true)},
      {"recurrent", "onnx ncnn", tokens, recurrent({.kind = Recurrent::gru, .resets_after_product = true}, true)},
      {"recurrent", "onnx", tokens, recurrent({.kind = Recurrent::gru}, false)},
      {"recurrent", "onnx ncnn", tokens, recurrent({.kind = Recurrent::rnn}, false)},
      {"dynamic_gemm", "onnx", tokens, one(DynamicGemm{{4}})},
      {"dynamic_conv", "onnx", image, one(DynamicConv{{6, window}})},
      {"scatter", "onnx", tokens, scattered},
  };
}

TEST(Writing, KeepsWholeWhatAFormatHasAndDecomposesOrRefusesTheRest) {
  for (const WholeSample& sample : whole_samples()) {
    const Tensor x = seeded_tensor(sample.input, 1);
    const Graph graph = graph_of(x, sample.body);
    for (const std::string format : {"onnx", "ncnn", "nnef"}) {
      SCOPED_TRACE(fmt::format("{} in {}", sample.op, format));
      const bool has_it = sample.formats.find(format) != std::string::npos;
      try {
        const Converted converted(graph, format);
        const auto is_it = [&](const Node& node) { return op_name(node.op) == sample.op; };
        EXPECT_EQ(std::ranges::any_of(converted.graph.nodes, is_it), has_it);
        const Tensor output = converted.from_file(outputs_of(converted.graph, {converted.to_file(x)}))[0];
        EXPECT_LT(relative_error(output.values, outputs_of(graph, {x})[0].values), 1e-5);
      } catch (const Unsupported& refusal) {
        EXPECT_FALSE(has_it) << refusal.what();
        EXPECT_THAT(refusal.what(), HasSubstr("(layer 'layer')"));
      }
    }
  }
}

// The first row is wholly masked, and with causality so is the second.
TEST_P(Writers, KeepWhatAWhollyMaskedRowGives) {
  const Tensor x{{1, 1, 3, 3}, {-1, -2, -3, -1, -0.5F, 2, 0.5F, -1, 1}};
  for (const float filler : {-HUGE_VALF, -FLT_MAX}) {
    for (const bool causal : {false, true}) {
      const Graph graph = graph_of(x, [&](Builder& builder, ValueId y) {
        const ValueId zero = builder.scalar_like(y, 0);
        const ValueId mask =
            select(builder, builder.compare(Compare::greater, y, zero), zero, builder.scalar_like(y, filler));
        return builder.add(Attention{1, 1, 0.5F, causal, true}, {y, y, y, mask});
      });
      try {
        const Converted converted(graph, GetParam());
        EXPECT_THAT(converted.from_file(outputs_of(converted.graph, {converted.to_file(x)}))[0].values,
                    near(evaluate(graph, find_provider("reference"), 1, {x})[0].values))
            << filler << ' ' << causal;
      } catch (const Unsupported& refusal) {
        EXPECT_THAT(GetParam(), testing::AnyOf("caffe", "darknet")) << refusal.what();
      }
    }
  }
}

TEST(Writing, GivesNcnnAnEmbedForTokenNumbers) {
  const Tensor x = Tensor::of_integers({2, 2}, DataType::i64, Shape{2, 0, 1, 1});
  const Graph graph = graph_of(x, [](Builder& builder, ValueId tokens) {
    return gather_at(builder, builder.constant(Constant(Tensor{{3, 2}, {1, 2, 3, 4, 5, 6}})), 0, tokens);
  });
  const Converted converted(graph, "ncnn");
  EXPECT_THAT(converted.conversion.files[0].bytes, HasSubstr("\nEmbed "));
  EXPECT_THAT(converted.conversion.notes, ElementsAre(HasSubstr("are i32 in the ncnn format")));
  EXPECT_THAT(outputs_of(converted.graph, {x})[0].values, ElementsAre(5, 6, 1, 2, 3, 4, 3, 4));
}

TEST(Writing, GivesNcnnOneItemOfAConstantThatHasTheBatch) {
  const Tensor x{{2, 1}, {1, 2}};
  const auto joined_with = [&](float second) {
    return graph_of(x, [&](Builder& builder, ValueId y) {
      return builder.add(Concat{1}, {builder.constant(Constant(Tensor{{2, 1}, {9, second}})), y});
    });
  };
  EXPECT_THAT(outputs_of(Converted(joined_with(9), "ncnn").graph, {x})[0].values, ElementsAre(9, 1, 9, 2));
  EXPECT_THROW(Converted(joined_with(8), "ncnn"), Unsupported);
}

TEST(Writing, GivesOnnxItsOwnGeluAndTestForNan) {
  const Tensor x{{1, 2}, {1, NAN}};
  const Graph graph = graph_of(x, [](Builder& builder, ValueId y) {
    const ValueId is_nan = builder.compare(Compare::not_equal, y, y);
    return spelled_out(Unary{Unary::gelu})(builder, select(builder, is_nan, builder.scalar_like(y, 0), y));
  });
  const Converted converted(graph, "onnx");
  EXPECT_THAT(converted.conversion.files[0].bytes, testing::AllOf(HasSubstr("IsNaN"), HasSubstr("Gelu")));
  EXPECT_THAT(outputs_of(converted.graph, {x})[0].values, near({0.8413447F, 0}));
}

TEST(Writing, DividesWholeNumbersExactlyEvenByAReciprocal) {
  Tensor x{{1, 4001}, std::vector<float>(4001)};
  std::iota(x.values.begin(), x.values.end(), -2000.0F);
  const Rule by_reciprocal = [](Builder& builder, const Node& node, const std::vector<ValueId>& inputs) {
    const auto* binary = std::get_if<Binary>(&node.op);
    if (binary == nullptr || binary->kind != Binary::divide) return std::optional<ValueId>();
    return std::optional(
        builder.binary(Binary::multiply, inputs[0], builder.add(Unary{Unary::reciprocal}, {inputs[1]})));
  };
  for (const float divisor : {41.0F, -47.0F, 7.0F}) {
    for (const auto& steps : {std::vector{Unary::floor}, {Unary::ceil}, {Unary::abs, Unary::floor}}) {
      const Graph graph = graph_of(x, [&](Builder& builder, ValueId value) {
        value = builder.with_scalar(Binary::divide, value, divisor);
        for (const Unary::Kind step : steps) value = builder.add(Unary{step}, {value});
        return value;
      });
      std::vector<float> expected;
      for (const double value : x.values) {
        const double quotient = steps.size() == 2 ? std::abs(value / divisor) : value / divisor;
        expected.push_back(static_cast<float>(steps[0] == Unary::ceil ? std::ceil(quotient) : std::floor(quotient)));
      }
      EXPECT_EQ(outputs_of(rewrite(Converted(graph, "ncnn").graph, by_reciprocal), {x})[0].values, expected) << divisor;
    }
  }
}

TEST_P(Writers, FoldNoInfiniteFactorIntoAShift) {
  const Tensor x{{1, 2, 1, 1}, {0, 1}};
  const Graph graph = graph_of(x, [](Builder& builder, ValueId value) {
    value = builder.with_scalar(Binary::multiply, builder.with_scalar(Binary::subtract, value, 0.5F), HUGE_VALF);
    return builder.activate(value, {Activation::clamp, -1, 1});
  });
  try {
    const Converted converted(graph, GetParam());
    EXPECT_THAT(outputs_of(converted.graph, {converted.to_file(x)})[0].values, ElementsAre(-1, 1));
  } catch (const Unsupported& refusal) {
    EXPECT_THAT(GetParam(), testing::AnyOf("caffe", "darknet")) << refusal.what();
  }
}

TEST(Writing, KeepsAnInfiniteMaskRecognisableInNcnn) {
  const Tensor x{{1, 3}, {-1, 2, -3}};
  for (const Compare::Kind kind : {Compare::greater, Compare::not_equal}) {
    const Graph graph = graph_of(x, [&](Builder& builder, ValueId y) {
      const ValueId positive = builder.compare(Compare::greater, y, builder.scalar_like(y, 0));
      const ValueId masked = select(builder, positive, y, builder.scalar_like(y, -HUGE_VALF));
      const float bound = kind == Compare::greater ? std::numeric_limits<float>::lowest() : -HUGE_VALF;
      return builder.compare(kind, masked, builder.scalar_like(y, bound));
    });
    EXPECT_THAT(outputs_of(Converted(graph, "ncnn").graph, {x})[0].values, ElementsAre(0, 1, 0));
  }
}

TEST(Writing, GivesNcnnASwishThatWasSpelledWithASigmoid) {
  Builder builder;
  const ValueId x = builder.input("x", {1, 4, 2, 2});
  builder.output("y", builder.binary(Binary::multiply, x, builder.activate(x, {Activation::sigmoid})));
  const TemporaryFolder folder;
  const Path file = convert(builder.finish(), format_for_writing("a.param"), "a.param").save(folder.path());
  EXPECT_THAT(read_file(file), testing::AllOf(HasSubstr("Swish"), Not(HasSubstr("Sigmoid"))));
}

TEST(Writing, GivesTfliteAGeluThatWasSpelledWithErf) {
  const Tensor x{{1, 3}, {-1, 0, 2}};
  const Graph graph =
      graph_of(x, [](Builder& builder, ValueId y) { return decompose(builder, Unary{Unary::gelu}, {y}).value(); });
  EXPECT_THAT(outputs_of(Converted(graph, "tflite").graph, {x})[0].values,
              testing::Pointwise(testing::FloatNear(1e-5F), {-0.158655F, 0.0F, 1.9545F}));
}

TEST(Writing, ShortensNamesForNcnnAndKeepsThemApart) {
  const std::string stem(300, 'n');
  Builder builder;
  builder.start_layer(stem);
  const ValueId x = builder.input(stem + "x", {1, 1});
  builder.output(stem + "a", builder.with_scalar(Binary::add, x, 1));
  builder.output(stem + "b", builder.with_scalar(Binary::add, x, 2));
  const Converted converted(builder.finish(), "ncnn");
  for (const std::string_view word : words(converted.conversion.files[0].bytes)) EXPECT_LE(word.size(), 255);
  const std::vector<Tensor> outputs = outputs_of(converted.graph, {{{1, 1}, {10}}});
  EXPECT_THAT((std::array{outputs[0].values[0], outputs[1].values[0]}), ElementsAre(11, 12));
}

TEST_P(Writers, TakeAnyNames) {
  Builder builder;
  builder.start_layer("a \"b\"\n#[c]=;");
  const ValueId x = builder.activate(builder.input("1 in", {1, 2, 3, 3}), Activation::relu());
  builder.output("graph", builder.activate(x, {Activation::tanh}));
  builder.output("1_in", builder.activate(x, {Activation::sigmoid}));
  const Graph graph = builder.finish();
  const Tensor input = seeded_inputs(graph)[0];
  const Converted converted(graph, GetParam());
  const std::vector<Tensor> outputs = converted.from_file(outputs_of(converted.graph, {converted.to_file(input)}));
  for (const int i : {0, 1}) EXPECT_THAT(outputs[i].values, near(outputs_of(graph, {input})[i].values));
}

INSTANTIATE_TEST_SUITE_P(Formats, Writers, testing::ValuesIn(graph_formats()),
                         [](const auto& format) { return format.param; });

TEST(Conversion, PortsKeepTheirTypesInOnnxAndAreNotedWhereTheyDoNot) {
  Builder builder;
  builder.start_layer("layer");
  const ValueId x = builder.cast(builder.input("pixels", {1, 3, 2, 2}, false, DataType::u8), DataType::f32);
  builder.output("classes", arg_extreme(builder, x, 1, true));
  builder.output("half", builder.activate(x, {Activation::tanh}), DataType::f16);
  builder.output("quantised", builder.activate(x, {Activation::sigmoid}), DataType::i8);
  const Graph graph = builder.finish();

  const Converted onnx(graph, "onnx");
  EXPECT_EQ(onnx.graph.inputs[0].type, DataType::u8);
  const std::array types = {DataType::i64, DataType::f16, DataType::f32};
  EXPECT_TRUE(std::ranges::equal(onnx.graph.outputs, types, {}, &Port::type));
  EXPECT_THAT(onnx.conversion.files[0].bytes, HasSubstr("ArgMax"));
  EXPECT_THAT(onnx.conversion.notes, ElementsAre(testing::EndsWith("format: 'quantised' was i8")));
  EXPECT_THAT(Converted(graph, "ncnn").conversion.notes,
              ElementsAre(HasSubstr("'pixels' was u8, 'classes' was i64, 'half' was f16, 'quantised' was i8")));
}

TEST(Conversion, NotesWideIntegersThatBecomeReal) {
  const auto notes_through = [](DataType type, const std::string& format) {
    const Graph graph = graph_of(
        {{1, 2}}, [&](Builder& builder, ValueId x) { return builder.cast(builder.cast(x, type), DataType::f32); });
    return Converted(graph, format).conversion.notes;
  };
  EXPECT_THAT(notes_through(DataType::i32, "ncnn"), ElementsAre(HasSubstr("exact only up to 2^24")));
  EXPECT_THAT(notes_through(DataType::bf16, "ncnn"), ElementsAre(HasSubstr("do not round")));
  EXPECT_THAT(notes_through(DataType::i16, "ncnn"), testing::IsEmpty());
  EXPECT_THAT(notes_through(DataType::i32, "onnx"), testing::IsEmpty());
}

TEST(Conversion, OnnxKeepsLargeIntegersComputedIndicesAndRounding) {
  constexpr Index kLarge = 100'000'001;
  const Tensor x = Tensor::of_integers({1, 3}, DataType::i64, Shape{5, 9, 7});
  const Graph picks = graph_of(x, [](Builder& builder, ValueId value) {
    const std::vector<ValueId> top = builder.add_node(TopK{1, 2}, {value});
    const ValueId table = builder.constant(Constant::indices({kLarge, 2 * kLarge, 3 * kLarge}));
    return builder.binary(Binary::add, top[0], gather_at(builder, table, 0, top[1]));
  });
  EXPECT_THAT(outputs_of(Converted(picks, "onnx").graph, {x})[0].integers, ElementsAre(2 * kLarge + 9, 3 * kLarge + 7));

  const Tensor fine{{1, 1}, {2049.5F}};
  const Graph rounds =
      graph_of(fine, [](Builder& builder, ValueId value) { return builder.cast(value, DataType::f16); });
  EXPECT_THAT(outputs_of(Converted(rounds, "onnx").graph, {fine})[0].values, ElementsAre(2050));
}

TEST(Conversion, PortsMoveIntegersExactlyAndRestoreTheirType) {
  constexpr Index kLarge = 100'000'001;
  const PortInFile port{"p", {2, 2}, {1, 0}, DataType::i32};
  const Tensor moved = port.to_file(Tensor::of_integers({2, 2}, DataType::i32, Shape{0, kLarge, 2, 3}));
  EXPECT_EQ(moved.type, DataType::i32);
  EXPECT_THAT(moved.integers, ElementsAre(0, 2, kLarge, 3));
  EXPECT_THAT(port.from_file(moved).integers, ElementsAre(0, kLarge, 2, 3));
  const Tensor restored = port.from_file({{4}, {0, 1.9999F, -1, 3}});
  EXPECT_EQ(restored.type, DataType::i32);
  EXPECT_THAT(restored.integers, ElementsAre(0, -1, 2, 3));
  EXPECT_THROW(port.from_file({{4}, {0, NAN, 0, 0}}), std::runtime_error);
}

TEST(Conversion, NcnnGetsItsFusedLayers) {
  const std::string text = structure_of("shufflenet", "ncnn");
  EXPECT_THAT(text, HasSubstr("\nShuffleChannel "));
  for (const char* stray : {"\nBatchNorm ", "\nPermute ", "\nPadding "}) EXPECT_THAT(text, Not(HasSubstr(stray)));
  EXPECT_THAT(structure_of("squeezenet", "ncnn"), Not(HasSubstr("\nReLU ")));
  EXPECT_THAT(structure_of("squeezenet", "ncnn"), HasSubstr(" -23330=8,3,56,56,16,3,56,56,16\n"));
}

TEST(Conversion, TensorFlowGetsNoStrayTransposesOrPads) {
  for (const char* model : {"squeezenet", "resnet18", "googlenet"}) {
    tensorflow::schema::Graph graph;
    ASSERT_TRUE(graph.ParseFromString(structure_of(model, "tensorflow")));
    for (const auto& node : graph.node()) EXPECT_THAT(node.op(), Not(testing::AnyOf("Transpose", "Pad"))) << model;
  }
}

TEST(Conversion, TensorFlowGetsAPadInPlaceOfExplicitDepthwisePadding) {
  tensorflow::schema::Graph graph;
  ASSERT_TRUE(graph.ParseFromString(structure_of("mobilenet_v2", "tensorflow")));
  std::map<std::string, int> counts;
  for (const auto& node : graph.node()) {
    ++counts[node.op()];
    if (node.op() != "DepthwiseConv2dNative") continue;
    for (const auto& attribute : node.attr()) EXPECT_NE(attribute.value().s(), "EXPLICIT") << node.name();
  }
  EXPECT_EQ(counts["Pad"], 4);  // one for each depthwise layer of stride 2
  EXPECT_EQ(counts["Transpose"], 0);
}

TEST(Conversion, TfliteComesBackFromOnnxAsItWas) {
  RIDGE_NEED_CORPUS();
  const Graph original = load_model(corpus() / "tflite/trained/mobilenet_v1_0.25_224_float.tflite").graph;
  const Graph back = Converted(Converted(original, "onnx").graph, "tflite").graph;
  EXPECT_EQ(back.shape(back.inputs[0].value), original.shape(original.inputs[0].value));
  EXPECT_LE(optimize(back).nodes.size(), optimize(original).nodes.size());
}

}  // namespace
}  // namespace ridge
