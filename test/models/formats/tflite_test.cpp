#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "formats/tflite/schema_generated.h"
#include "graphs/execution/executor.h"
#include "graphs/execution/lowering.h"
#include "graphs/execution/step.h"
#include "graphs/ir/recurrent.h"
#include "graphs/passes/optimize.h"
#include "graphs/precision/precision.h"
#include "kernels/core/integer.h"
#include "kernels/providers/registry.h"
#include "models/core/model.h"
#include "models/data/seeded_inputs.h"
#include "models/formats/conversion.h"
#include "models/formats/registry.h"
#include "models/loading.h"
#include "support/text.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/sample_graphs.h"

namespace ridge {
namespace {

namespace schema = tflite::schema;
using flatbuffers::Offset;
using schema::Builtin;
using schema::Type;
using Indices = std::vector<std::int32_t>;

template <class Element>
std::vector<std::uint8_t> buffer_of(const std::vector<Element>& values) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(values.data());
  return {first, first + values.size() * sizeof(Element)};
}

Tensor first_output(const Graph& graph, const Tensor& input) {
  return evaluate(optimize(graph), find_provider("simd"), 1, {input}).at(0);
}

// A graph as it is written again, with the operators that the file has.
struct Rewritten {
  explicit Rewritten(const Graph& source) {
    const Conversion conversion = convert(source, find_named(formats(), "format", "tflite"), "model.tflite");
    const schema::Model& model = *schema::GetModel(conversion.files[0].bytes.data());
    for (const schema::OperatorCode* code : *model.codes()) operators.push_back(code->builtin());
    graph = load_model(conversion.save(folder.path())).graph;
  }

  TemporaryFolder folder;
  std::vector<Builtin> operators;
  Graph graph;
};

// The type of a port, and the quantisation of the tensor of its name.
auto storage_of(const Graph& graph, const Port& port) {
  return std::pair(port.type, graph.values[graph.tensors.at(port.name)].quantization);
}

struct TensorSpec {
  const char* name;
  Indices shape;
  Type type = Type::FLOAT32;
  std::vector<std::uint8_t> data;
  std::vector<float> scales;
  std::vector<std::int64_t> zero_points;
  int axis = 0;
  bool outside = false;  // its data follows the tables
  Offset<schema::Sparsity> sparsity;
  bool is_variable = false;
};

// Writes a model whose first tensor is its input, and whose last is its output.
class TfLite : public testing::Test {
 protected:
  static constexpr std::size_t kOutsideOffset = 16384;

  int tensor(const TensorSpec& spec) {
    buffers_.push_back(spec.outside ? schema::CreateBuffer(flat_, 0, kOutsideOffset + outside_.size(), spec.data.size())
                                    : schema::CreateBufferDirect(flat_, &spec.data));
    if (spec.outside) outside_.append(spec.data.begin(), spec.data.end());
    const auto quantization = schema::CreateQuantizationDirect(flat_, &spec.scales, &spec.zero_points, 0, spec.axis);
    tensors_.push_back(schema::CreateTensorDirect(flat_, &spec.shape, spec.type, buffers_.size() - 1, spec.name,
                                                  quantization, spec.is_variable, spec.sparsity));
    return static_cast<int>(tensors_.size()) - 1;
  }

  int layer(Builtin code, const Indices& inputs, const TensorSpec& output, schema::Options type = schema::Options::NONE,
            Offset<void> options = 0, const char* custom = nullptr,
            const std::vector<std::uint8_t>* custom_options = nullptr) {
    const Indices outputs = {tensor(output)};
    layers_.push_back(
        schema::CreateOperatorDirect(flat_, codes_.size(), &inputs, &outputs, type, options, custom_options));
    codes_.push_back(schema::CreateOperatorCodeDirect(flat_, 0, custom, 1, code));
    return outputs[0];
  }

  // Once for each test.
  std::string write() {
    const Indices inputs = {0};
    const Indices outputs = {static_cast<int>(tensors_.size()) - 1};
    const std::vector graphs = {schema::CreateSubgraphDirect(flat_, &tensors_, &inputs, &outputs, &layers_)};
    schema::FinishModelBuffer(flat_, schema::CreateModelDirect(flat_, 3, &codes_, &graphs, &buffers_));
    std::string bytes(reinterpret_cast<const char*>(flat_.GetBufferPointer()), flat_.GetSize());
    bytes.resize(kOutsideOffset);
    return folder_.write("model", bytes + outside_);
  }

  std::string refusal() {
    return input_error([&] { load_model(write()); });
  }

  // The input indices that a nearest resize of a row reads.
  std::vector<float> nearest_sources(int from, int to, Type type) {
    const int x = tensor({"x", {1, 1, from, 1}, type});
    const int size = tensor({"size", {2}, Type::INT32, buffer_of<std::int32_t>({1, to})});
    layer(Builtin::RESIZE_NEAREST_NEIGHBOR, {x, size}, {"y", {1, 1, to, 1}, type});
    std::vector<float> positions(from);
    std::iota(positions.begin(), positions.end(), 0);
    return run_on(load_model(write()).graph, positions);
  }

  // Adds to x a matrix of 2 by 4, whose rows each store one block of two values.
  void add_sparse(const std::vector<std::uint8_t>& blocks) {
    const auto dense = [&](int size) { return schema::CreateLevel(flat_, schema::LevelFormat::DENSE, size); };
    const Indices segments = {0, 1, 2};
    const auto starts = schema::CreateInt32ListDirect(flat_, &segments).Union();
    const auto indices = schema::CreateUint8ListDirect(flat_, &blocks).Union();
    const std::vector levels = {
        dense(2),
        schema::CreateLevel(flat_, schema::LevelFormat::SPARSE_CSR, 0, schema::IndexList::Int32List, starts,
                            schema::IndexList::Uint8List, indices),
        dense(2)};
    const Indices order = {0, 1, 2};
    const Indices blocked = {1};
    const int x = tensor({"x", {1, 1}});
    const int w = tensor({.name = "w",
                          .shape = {2, 4},
                          .data = buffer_of<float>({1, 2, 3, 4}),
                          .sparsity = schema::CreateSparsityDirect(flat_, &order, &blocked, &levels)});
    layer(Builtin::ADD, {x, layer(Builtin::DENSIFY, {w}, {"dense", {2, 4}})}, {"y"});
  }

  // The input of an LSTM of one cell, the 15 weights of each direction, of which NaN is absent, and their states.
  Indices lstm_inputs(const Indices& shape, const std::vector<std::vector<float>>& directions) {
    Indices inputs = {tensor({"x", shape})};
    for (const std::vector<float>& weights : directions) {
      for (const float weight : weights) {
        inputs.push_back(std::isnan(weight) ? -1 : tensor({"w", {1, 1}, Type::FLOAT32, buffer_of<float>({weight})}));
      }
      inputs.insert(inputs.end(), 2, -1);
    }
    for (std::size_t i = 0; i < 2 * directions.size(); ++i) {
      inputs.push_back(tensor({.name = "state", .shape = {1, 1}, .is_variable = true}));
    }
    return inputs;
  }

  // Its gates are wide open, so each step adds the sign of its input to the cell.
  void add_counting_lstm(float cell_clip) {
    layer(Builtin::UNIDIRECTIONAL_SEQUENCE_LSTM,
          lstm_inputs({1, 25, 1}, {{0, 0, 20, 0, 0, 0, 0, 0, NAN, NAN, NAN, 20, 20, 0, 20}}), {"y"},
          schema::Options::SequenceLstm, schema::CreateSequenceLstm(flat_, schema::Fused::TANH, cell_clip).Union());
  }

  // A table whose only field is this one.
  Offset<void> options_with_field(flatbuffers::voffset_t field) {
    const flatbuffers::uoffset_t start = flat_.StartTable();
    flat_.AddElement<std::int8_t>(flatbuffers::FieldIndexToOffset(field), 1, 0);
    return flat_.EndTable(start);
  }

  flatbuffers::FlatBufferBuilder flat_;

 private:
  TemporaryFolder folder_;
  std::vector<Offset<schema::Buffer>> buffers_ = {schema::CreateBuffer(flat_)};
  std::vector<Offset<schema::Tensor>> tensors_;
  std::vector<Offset<schema::OperatorCode>> codes_;
  std::vector<Offset<schema::Operator>> layers_;
  std::string outside_;
};

TEST_F(TfLite, QuantisedLayersTakeAndGiveRealValuesWithinTheirRanges) {
  const int x = tensor({"x", {1, 1, 2, 2}, Type::INT8, {}, {0.5}, {0}});
  const int w = tensor({"w", {1, 1, 1, 2}, Type::INT8, buffer_of<std::int8_t>({4, -3}), {0.5, 2}, {0, 0}, 3});
  const int b = tensor({"b", {2}, Type::INT32, buffer_of<std::int32_t>({4, 10}), {0.25, 1}, {0, 0}});
  const auto options = schema::CreateDepthwise(flat_, schema::Padding::VALID, 1, 1);
  layer(Builtin::DEPTHWISE_CONV_2D, {x, w, b}, {"y", {1, 1, 2, 2}, Type::INT8, {}, {6.0F / 255}, {-128}},
        schema::Options::Depthwise, options.Union());
  const Graph graph = load_model(write()).graph;
  EXPECT_THAT(run_on(graph, {1, 1, 3, 2}), near({3, 4, 6, 0}));
  const Node conv = *std::ranges::find_if(graph.nodes, [](const Node& node) { return has_weights(node.op); });
  EXPECT_EQ(graph.parameters(conv).quantization, (Quantization{{0.5, 2}, {0, 0}, -128, 127}));
  EXPECT_TRUE(graph.values[graph.tensors.at("x")].quantization);
}

TEST_F(TfLite, HybridWeightsAndHalvesAreReadFromAnywhereInTheFile) {
  const int x = tensor({"x", {1, 2}});
  const int w = tensor({"w", {2, 2}, Type::UINT8, {130, 126, 128, 132}, {0.5}, {128}, 0, true});
  const int halves = tensor({"halves", {2}, Type::FLOAT16, buffer_of<std::uint16_t>({0x3c00, 0xc000})});
  const int b = layer(Builtin::DEQUANTIZE, {halves}, {"b", {2}});
  layer(Builtin::FULLY_CONNECTED, {x, w, b}, {"y", {1, 2}}, schema::Options::FullyConnected,
        schema::CreateFullyConnected(flat_, schema::Fused::RELU6).Union());
  const std::string path = write();
  EXPECT_THAT(run_on(load_model(path).graph, {7, 5}), near({3, 6}));
  write_file(path, read_file(path).substr(0, kOutsideOffset + 3));
  EXPECT_THAT(input_error([&] { load_model(path); }), HasSubstr("tensor 'w': the file ends"));
}

TEST_F(TfLite, ATransposedConvolutionHasABias) {
  const int x = tensor({"x", {1, 1, 2, 1}});
  const int size = tensor({"size", {4}, Type::INT32, buffer_of<std::int32_t>({1, 1, 4, 2})});
  const int w = tensor({"w", {2, 1, 2, 1}, Type::FLOAT32, buffer_of<float>({1, 2, 3, 4})});
  const int b = tensor({"b", {2}, Type::FLOAT32, buffer_of<float>({0, 10})});
  layer(Builtin::TRANSPOSE_CONV, {size, w, x, b}, {"y"}, schema::Options::TransposeConv,
        schema::CreateTransposeConv(flat_, schema::Padding::SAME, 2, 1).Union());
  EXPECT_THAT(run_on(load_model(write()).graph, {1, 2}), near({1, 13, 2, 14, 2, 16, 4, 18}));
}

TEST_F(TfLite, MediaPipesTransposedConvolutionHasItsOwnOptions) {
  const int x = tensor({"x", {1, 1, 2, 1}});
  const int w = tensor({"w", {2, 1, 2, 1}, Type::FLOAT32, buffer_of<float>({1, 2, 3, 4})});
  const int b = tensor({"b", {2}, Type::FLOAT32, buffer_of<float>({0, 10})});
  const std::vector<std::uint8_t> options = buffer_of<std::int32_t>({1, 2, 1});
  layer(Builtin::CUSTOM, {x, w, b}, {"y", {1, 1, 4, 2}}, schema::Options::NONE, 0, "Convolution2DTransposeBias",
        &options);
  EXPECT_THAT(run_on(load_model(write()).graph, {1, 2}), near({1, 13, 2, 14, 2, 16, 4, 18}));
}

// 23 times 14 / 46 is 7, and just under that in f32.
TEST_F(TfLite, NearestResizeRoundsInSinglePrecision) { EXPECT_EQ(nearest_sources(14, 46, Type::FLOAT32)[23], 6); }
TEST_F(TfLite, NearestResizeOfBytesRoundsInFixedPoint) { EXPECT_EQ(nearest_sources(14, 46, Type::UINT8)[23], 7); }

TEST_F(TfLite, SparseWeightsAreMadeDense) {
  add_sparse({1, 0});
  EXPECT_THAT(run_on(load_model(write()).graph, {0}), ElementsAre(0, 0, 1, 2, 3, 4, 0, 0));
}

TEST_F(TfLite, ASparseIndexMustLieInItsAxis) {
  add_sparse({1, 2});
  EXPECT_THAT(refusal(), HasSubstr("sparse index 2"));
}

TEST_F(TfLite, GathersByTuplesOfIndices) {
  const int x = tensor({"x", {1, 3, 2}});
  const int rows = tensor({"rows", {2, 2}, Type::INT32, buffer_of<std::int32_t>({0, 2, 0, 0})});
  layer(Builtin::GATHER_ND, {x, rows}, {"y"});
  const std::string path = write();
  EXPECT_THAT(run_on(load_model(path).graph, {1, 2, 3, 4, 5, 6}), ElementsAre(5, 6, 1, 2));
  EXPECT_THAT(input_error([&] { load_model(path, {.sizes = {.batch = 2}}); }), HasSubstr("own batch"));
}

// The values in the next four are LiteRT's.
TEST_F(TfLite, AnLstmMayHaveTwoDirectionsPeepholesAndNoInputGate) {
  const Indices inputs =
      lstm_inputs({3, 1, 1}, {{0.1, 0.2, 0.3, 0.4, -0.5, 0.6, -0.7, 0.8, 0.9, -1, 1.1, 0.2, -0.3, 0.4, 0.5},
                              {NAN, 0.2, 0.3, 0.4, NAN, 0.6, -0.7, 0.8, NAN, -1, 1.1, NAN, -0.3, 0.4, 0.5}});
  layer(Builtin::BIDIRECTIONAL_SEQUENCE_LSTM, inputs, {"y"}, schema::Options::BidirectionalLstm,
        schema::CreateBidirectionalLstm(flat_, schema::Fused::TANH, 0, true).Union());
  EXPECT_THAT(run_on(load_model(write(), {.sizes = {.named = {{"x", {3, 1, 1}}}}}).graph, {1, 2, -3}),
              near({0.261342, 0.274894, 0.480417, 0.098083, -0.084059, -0.081537}));
}

TEST_F(TfLite, AnLstmClipsItsCell) {
  add_counting_lstm(10);
  std::vector<float> signs(14, 1);
  signs.resize(25, -1);
  const std::vector<float> y = run_on(load_model(write()).graph, signs);
  EXPECT_THAT(std::vector(y.end() - 3, y.end()), near({0.761594, 0, -0.761594}));
}

TEST_F(TfLite, AVolumeHasItsOwnStepsAlongEachAxis) {
  const int x = tensor({"x", {1, 2, 3, 4, 1}});
  const int w = tensor({"w", {2, 1, 2, 1, 1}, Type::FLOAT32, buffer_of<float>({1, -10, 100, 2})});
  const int b = tensor({"b", {1}, Type::FLOAT32, buffer_of<float>({-1400})});
  layer(Builtin::CONV_3D, {x, w, b}, {"y"}, schema::Options::Conv3d,
        schema::CreateConv3d(flat_, schema::Padding::VALID, 1, 1, 2, schema::Fused::RELU, 1, 2).Union());
  std::vector<float> counting(24);
  std::iota(counting.begin(), counting.end(), 1);
  EXPECT_THAT(run_on(load_model(write()).graph, counting), near({0, 0, 645, 738}));
}

TEST_F(TfLite, AVolumeIsConvolvedTransposed) {
  const int x = tensor({"x", {1, 2, 1, 1, 1}});
  const int size = tensor({"size", {5}, Type::INT32, buffer_of<std::int32_t>({1, 4, 1, 1, 2})});
  const int w = tensor({"w", {3, 1, 1, 2, 1}, Type::FLOAT32, buffer_of<float>({1, 2, 3, 4, 5, 6})});
  layer(Builtin::CONV_3D_TRANSPOSE, {size, w, x}, {"y"}, schema::Options::Conv3d,
        schema::CreateConv3d(flat_, schema::Padding::SAME, 2, 1, 1).Union());
  EXPECT_THAT(run_on(load_model(write()).graph, {1, 2}), near({1, 2, 3, 4, 7, 10, 6, 8}));
}

TEST_F(TfLite, ACellClipThatWouldChangeTheHiddenStateIsRefused) {
  add_counting_lstm(2);
  EXPECT_THAT(refusal(), HasSubstr("cell_clip of 2"));
}

TEST(TfLiteWriter, UnrollsAPlainRecurrentLayerOnlyIfItIsShort) {
  for (const Index steps : {4, 1025}) {
    Builder builder;
    builder.start_layer("layer");
    const Tensor x = seeded_tensor({1, steps, 2}, 0);
    const ValueId sequence = builder.reshape(builder.input("x", x.shape), {steps, 1, 2});
    const auto seeded = [&](const Shape& shape) { return builder.constant(Constant::seeded(shape, shape[1], 0.4F)); };
    const RecurrentDirection direction{{.kind = Recurrent::rnn}, seeded({3, 2}), seeded({3, 3}), seeded({2, 3})};
    builder.output("y", recurrent_layer(builder, sequence, 3, {&direction, 1}).last_hidden);
    const Graph graph = builder.finish();
    const Rewritten again(graph);
    EXPECT_EQ(std::ranges::count(again.operators, Builtin::UNIDIRECTIONAL_SEQUENCE_RNN), steps > 4 ? 1 : 0);
    EXPECT_THAT(first_output(again.graph, x).values, near(first_output(graph, x).values));
  }
}

TEST(TfLiteWriter, GivesDynamicLayersTheirInt8WeightsIfThoseAreSymmetric) {
  Builder builder;
  builder.start_layer("layer");
  const Tensor x = seeded_tensor({1, 16}, 0);
  const Parameters parameters = with_integer_weights({Constant::seeded({4, 16}, 1, 1)}, 1, 8);
  builder.output("y", builder.add(DynamicGemm{Gemm{4}}, {builder.input("x", x.shape)}, parameters));
  Graph graph = builder.finish();
  const Rewritten again(graph);
  EXPECT_THAT(again.operators, ElementsAre(Builtin::FULLY_CONNECTED));
  const Node gemm = *std::ranges::find_if(again.graph.nodes, [](const Node& node) { return has_weights(node.op); });
  EXPECT_EQ(again.graph.parameters(gemm).quantization.value().scales, parameters.quantization.value().scales);
  EXPECT_THAT(first_output(again.graph, x).values, near(first_output(with_plain_layers(graph), x).values));

  graph.values[graph.nodes[0].inputs[1]].quantization.value().zero_points[0] = 3;
  EXPECT_FALSE(find_named(formats(), "format", "tflite").keeps_whole(graph, graph.nodes[0]));
}

TEST_F(TfLite, FollowsLiteRtsDefaultsAndItsFusion) {
  const int x = layer(Builtin::LEAKY_RELU, {tensor({"x", {1, 2}})}, {"rectified"});
  layer(Builtin::ADD, {x, x}, {"y"}, schema::Options::Add,
        schema::CreateOneActivation(flat_, schema::Fused::TANH).Union());
  EXPECT_THAT(run_on(load_model(write()).graph, {-1, 2}), ElementsAre(0, 4));
}

TEST_F(TfLite, ACastToSmallIntegersKeepsTheLowBits) {
  constexpr auto kCastOptions = static_cast<schema::Options>(37);
  layer(Builtin::CAST, {tensor({"x", {1, 2}, Type::INT32})}, {"y", {1, 2}, Type::UINT8}, kCastOptions,
        options_with_field(1));
  EXPECT_THAT(run_on(load_model(write()).graph, {300, -1}), ElementsAre(44, 255));
}

TEST_F(TfLite, ACastFromRealNumbersSaturates) {
  layer(Builtin::CAST, {tensor({"x", {1, 3}})}, {"y", {1, 3}, Type::UINT8});
  EXPECT_THAT(first_output(load_model(write()).graph, {{1, 3}, {300, -1.5, 2.75}}).integers, ElementsAre(255, 0, 2));
}

TEST_F(TfLite, LargeIntegersAreExact) {
  constexpr std::int64_t kLarge = (std::int64_t{1} << 60) + 1;
  const int x = tensor({"x", {1, 2}, Type::INT64});
  const int large = tensor({"large", {1}, Type::INT64, buffer_of<std::int64_t>({kLarge})});
  layer(Builtin::ADD, {x, large}, {"y", {1, 2}, Type::INT64}, schema::Options::Add,
        schema::CreateOneActivation(flat_, schema::Fused::RELU).Union());
  const Graph graph = load_model(write()).graph;
  EXPECT_EQ(graph.inputs[0].type, DataType::i64);
  EXPECT_EQ(graph.outputs[0].type, DataType::i64);
  EXPECT_THAT(first_output(graph, Tensor::of_integers({1, 2}, DataType::i64, Shape{2, -kLarge - 1})).integers,
              ElementsAre(kLarge + 2, 0));
}

TEST_F(TfLite, APositionHasItsDeclaredTypeAndIndexesATable) {
  const int x = tensor({"x", {1, 3}});
  const int axis = tensor({"axis", {}, Type::INT32, buffer_of<std::int32_t>({1})});
  const int table = tensor({"table", {3}, Type::INT32, buffer_of<std::int32_t>({1, 16777217, 3})});
  const int best = layer(Builtin::ARG_MAX, {x, axis}, {"best", {1}, Type::INT32}, schema::Options::ArgMax,
                         schema::CreateOneType(flat_, Type::INT32).Union());
  layer(Builtin::GATHER, {table, best}, {"y", {1}, Type::INT32});
  const Graph graph = load_model(write()).graph;
  EXPECT_EQ(graph.type(graph.tensors.at("best")), DataType::i32);
  EXPECT_THAT(first_output(graph, {{1, 3}, {0, 5, 5}}).integers, ElementsAre(16777217));
}

// As the converter writes an int8 model for uint8 data.
TEST_F(TfLite, QuantisedPortsAreWrittenInTheirOwnType) {
  const int x = tensor({"x", {1, 2}, Type::UINT8, {}, {0.5}, {100}});
  const int bytes = layer(Builtin::QUANTIZE, {x}, {"bytes", {1, 2}, Type::INT8, {}, {0.5}, {-28}});
  const int sum = layer(Builtin::ADD, {bytes, bytes}, {"sum", {1, 2}, Type::INT8, {}, {1}, {-8}});
  layer(Builtin::QUANTIZE, {sum}, {"y", {1, 2}, Type::UINT8, {}, {1}, {120}});
  const Graph graph = load_model(write()).graph;
  EXPECT_EQ(graph.type(graph.inputs[0].value), DataType::f32);
  EXPECT_EQ(graph.inputs[0].type, DataType::u8);
  EXPECT_EQ(graph.outputs[0].type, DataType::u8);

  const Rewritten again(in_int8(graph));
  EXPECT_THAT(again.operators, ElementsAre(Builtin::QUANTIZE, Builtin::ADD, Builtin::QUANTIZE));
  EXPECT_EQ(storage_of(again.graph, again.graph.inputs[0]), storage_of(graph, graph.inputs[0]));
  EXPECT_EQ(storage_of(again.graph, again.graph.outputs[0]), storage_of(graph, graph.outputs[0]));
  EXPECT_THAT(run_on(in_int8(again.graph), {-3.5, 20}), ElementsAre(-7, 40));
  EXPECT_EQ(Rewritten(graph).graph.inputs[0].type, DataType::f32);
}

TEST_F(TfLite, RefusesAnOptionOfALaterSchema) {
  const int x = tensor({"x", {1, 2}});
  layer(Builtin::ADD, {x, x}, {"y"}, schema::Options::Add, options_with_field(2));
  EXPECT_THAT(refusal(), HasSubstr("layer 'y' (ADD): its attribute 'option 2'"));
}

TEST_F(TfLite, RefusesAnOptionWhereNoneIsKnown) {
  constexpr auto kExpOptions = static_cast<schema::Options>(33);
  layer(Builtin::EXP, {tensor({"x", {1, 2}})}, {"y"}, kExpOptions, options_with_field(0));
  EXPECT_THAT(refusal(), HasSubstr("'option 0'"));
}

TEST_F(TfLite, TensorsWithoutNamesStayApart) {
  const int x = tensor({"", {1, 2}});
  layer(Builtin::ADD, {layer(Builtin::L2_NORMALIZATION, {x}, {"same"}), layer(Builtin::NEG, {x}, {"same"})}, {""});
  EXPECT_THAT(run_on(load_model(write()).graph, {3, 4}), near({-2.4, -3.2}));
}

TEST_F(TfLite, TheGraphEndsAtDetection) {
  const int x = tensor({"x", {1, 1, 4}});
  const int anchors = tensor({"anchors", {1, 4}, Type::FLOAT32, buffer_of<float>({0, 0, 1, 1})});
  const Indices inputs = {layer(Builtin::RELU, {x}, {"boxes"}), layer(Builtin::LOGISTIC, {x}, {"scores"}), anchors};
  layer(Builtin::CUSTOM, inputs, {"found"}, schema::Options::NONE, 0, "TFLite_Detection_PostProcess");
  const Model model = load_model(write());
  EXPECT_THAT(names_of(model.graph.outputs), ElementsAre("boxes", "scores"));
  EXPECT_THAT(model.notes, ElementsAre(HasSubstr("TFLite_Detection_PostProcess")));
}

TEST_F(TfLite, UnsupportedOperatorsAreNamedTogether) {
  layer(Builtin::WHILE, {layer(Builtin::LSTM, {tensor({"x", {1, 2}})}, {"a"})}, {"y"});
  EXPECT_THAT(refusal(), HasSubstr("LSTM, WHILE"));
}

TEST_F(TfLite, AShortConstantIsRefused) {
  layer(Builtin::ADD, {tensor({"x", {1, 2}}), tensor({"w", {2}, Type::FLOAT32, buffer_of<float>({1})})}, {"y"});
  EXPECT_THAT(refusal(), HasSubstr("constant 'w': it has 4 bytes"));
}

TEST_F(TfLite, AnIndexPastTheTensorsIsRefused) {
  layer(Builtin::ADD, {tensor({"x", {1, 2}}), 9}, {"y"});
  EXPECT_THAT(refusal(), HasSubstr("operator 0: there is no tensor 9"));
}

class TfLiteCorpus : public testing::Test {
 protected:
  void SetUp() override { RIDGE_NEED_CORPUS(); }
  static Path path(const std::string& name) { return corpus() / "tflite" / name; }

  // They follow one byte.
  static std::vector<float> read_values(Path model, const std::string& extension) {
    const std::string bytes = read_file(model.replace_extension(extension));
    std::vector<float> values(bytes.size() / sizeof(float));
    std::memcpy(values.data(), &bytes[1], values.size() * sizeof(float));
    return values;
  }
};

TEST_F(TfLiteCorpus, CasesMatch) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(path("cases"))) {
    const Path& file = entry.path();
    if (file.extension() != ".tflite") continue;
    ++count;
    const Index item = std::ssize(seeded_inputs(load_model(file).graph)[0].values);
    const Graph graph = load_model(file, {.sizes = {.batch = std::ssize(read_values(file, "inp0")) / item}}).graph;
    std::vector<Tensor> inputs = seeded_inputs(graph);
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i].values = read_values(file, "inp" + std::to_string(i));
    for (const char* provider : {"reference", "simd"}) {
      const Tensor output = evaluate(optimize(graph), find_provider(provider), 1, inputs).at(0);
      EXPECT_LT(relative_error(output.values, read_values(file, "out0")), 1e-5) << file << " on " << provider;
    }
  }
  EXPECT_EQ(count, 16);
}

TEST_F(TfLiteCorpus, TheSecondItemOfABatchIsAsItWouldBeAlone) {
  for (const auto& entry : std::filesystem::directory_iterator(path("trained"))) {
    const Path& file = entry.path();
    const Graph pair = load_model(file, {.sizes = {.batch = 2}}).graph;
    const auto second = [](const std::vector<float>& all) {
      return std::vector(all.begin() + std::ssize(all) / 2, all.end());
    };
    const std::vector<float> input = seeded_inputs(pair)[0].values;
    EXPECT_LT(relative_error(second(run_on(pair, input)), run_on(load_model(file).graph, second(input))), 1e-4) << file;
  }
}

TEST_F(TfLiteCorpus, NetworksTakeOtherImages) {
  const auto output = [](const char* name, Index side) {
    const Graph graph = load_model(path(name), {.sizes = {.image = {{side, side}}}}).graph;
    return graph.shape(graph.outputs.at(0).value);
  };
  EXPECT_THAT(output("trained/mobilenet_v1_0.25_224_float.tflite", 96), ElementsAre(1, 1001));
  EXPECT_THAT(output("trained/mobilenet_v1_0.25_128_uint8.tflite", 320), ElementsAre(1, 1001));
  EXPECT_THAT(output("trained/mediapipe_face_detection_short_range.tflite", 256), ElementsAre(1, 4 * 896, 16));
}

TEST_F(TfLiteCorpus, MobileNetHasNoCopies) {
  const Graph graph = optimize(load_model(path("trained/mobilenet_v1_0.25_224_float.tflite")).graph);
  EXPECT_EQ(lower(graph, find_provider("simd"), 1).steps.size(), 30U);  // 28 convolutions, a pooling and a softmax
}

TEST_F(TfLiteCorpus, QuantisedModelsAreWrittenWithoutFloats) {
  for (const char* name : {"trained/mobilenet_v1_0.25_128_uint8.tflite", "trained/kws_dscnn_int8.tflite"}) {
    SCOPED_TRACE(name);
    const Graph graph = load_model(path(name)).graph;
    const Rewritten again(in_int8(graph));
    EXPECT_THAT(again.operators, Not(Contains(testing::AnyOf(Builtin::QUANTIZE, Builtin::DEQUANTIZE))));
    EXPECT_EQ(storage_of(again.graph, again.graph.inputs[0]), storage_of(graph, graph.inputs[0]));
    EXPECT_EQ(storage_of(again.graph, again.graph.outputs[0]), storage_of(graph, graph.outputs[0]));
  }
}

TEST_F(TfLiteCorpus, AnyCutGivesAMessage) {
  const TemporaryFolder folder;
  const std::string bytes = read_file(path("trained/resnet8_cifar10_int8.tflite"));
  for (std::size_t tenth = 0; tenth < 10; ++tenth) {
    const std::string cut = folder.write("cut.tflite", bytes.substr(0, bytes.size() * tenth / 10));
    EXPECT_THAT(input_error([&] { load_model(cut); }), HasSubstr("cut.tflite"));
  }
}

}  // namespace
}  // namespace ridge
