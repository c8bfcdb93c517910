#include <nlohmann/json.hpp>

#include "graphs/passes/optimize.h"
#include "graphs/precision/calibration.h"
#include "graphs/precision/precision.h"
#include "kernels/providers/registry.h"
#include "kernels/validation/tolerance.h"
#include "models/data/seeded_inputs.h"
#include "models/formats/conversion.h"
#include "models/formats/registry.h"
#include "models/loading.h"
#include "support/error.h"
#include "support/io/npy.h"
#include "support/numeric/distance.h"
#include "support/text.h"
#include "test/helpers/process.h"
#include "test/helpers/sample_graphs.h"
#include "test/models/formats/onnx_text.h"

namespace ridge {
namespace {

Tensor first_output(const Graph& graph, const std::vector<Tensor>& inputs, const char* provider = "simd") {
  return evaluate(optimize(graph), find_provider(provider), 1, inputs)[0];
}

Index count_int8_layers(const Graph& graph) {
  const Graph fused = optimize(graph);
  return std::ranges::count_if(fused.nodes, [&](const Node& node) { return is_int8_layer(fused, node); });
}

class LiteRt : public ProgramTest, public testing::WithParamInterface<std::string> {};

TEST_P(LiteRt, AgreesWithinOneStepOnEachLayerGivenTheSameInput) {
  RIDGE_NEED_CORPUS();
  const Path python = installed_engines() / "engines/tflite/python/bin/python";
  if (!std::filesystem::exists(python)) GTEST_SKIP() << "tflite is not installed; see ./run test";
  const std::string file = corpus() / "tflite/trained" / (GetParam() + ".tflite");
  const Outcome outcome = run({python, "-c", R"(import json, sys, flatbuffers, numpy
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
model = schema.ModelT.InitFromPackedBuf(open(sys.argv[1], "rb").read(), 0)
for tensor in model.subgraphs[0].tensors:  # LiteRT refuses the axis that old files give a bias's scales
    if len(tensor.shape) == 1 and tensor.quantization:
        tensor.quantization.quantizedDimension = 0
packer = flatbuffers.Builder()
packer.Finish(model.Pack(packer), b"TFL3")
net = Interpreter(model_content=bytes(packer.Output()), experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
                  experimental_preserve_all_tensors=True)
net.allocate_tensors()
first = net.get_input_details()[0]
net.set_tensor(first["index"], numpy.random.default_rng(1).integers(0, 256, first["shape"]).astype(first["dtype"]))
net.invoke()
tensors = {tensor["index"]: tensor for tensor in net.get_tensor_details()}
def save(index):
    scale, zero = tensors[index]["quantization"]
    numpy.save(f"{sys.argv[2]}/{index}.npy", (net.get_tensor(index).astype("f4") - zero) * numpy.float32(scale))
    return {"name": tensors[index]["name"], "file": f"{index}.npy", "scale": scale}
made = {first["index"]: save(first["index"])}
layers = []
for op in net._get_ops_details():
    made[op["outputs"][0]] = save(op["outputs"][0])
    layers.append({"inputs": [made[i] for i in op["inputs"] if i in made], "output": made[op["outputs"][0]]})
print(json.dumps(layers)))",
                               file, folder_.path()});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  Index int8_layers = 0;
  for (const nlohmann::json& layer : nlohmann::json::parse(outcome.out)) {
    ModelOptions options{.tensors = {layer["output"]["name"].get<std::string>()}};
    std::map<std::string, Tensor> given;
    for (const nlohmann::json& input : layer["inputs"]) {
      options.sizes.named[input["name"]] = (given[input["name"]] = read_npy(folder_.path(input["file"]))).shape;
    }
    const Graph graph = in_int8(load_model(file, options).graph);
    std::vector<Tensor> inputs;
    for (const Port& port : graph.inputs) inputs.push_back(given.at(port.name));
    const Tensor expected = read_npy(folder_.path(layer["output"]["file"]));
    for (const char* provider : {"simd", "reference"}) {
      EXPECT_LE(steps_apart(first_output(graph, inputs, provider), expected, {.scale = layer["output"]["scale"]}), 1)
          << options.tensors[0] << " on " << provider;
    }
    int8_layers += count_int8_layers(graph);
  }
  EXPECT_GE(int8_layers, 10);
  EXPECT_EQ(int8_layers, count_int8_layers(in_int8(load_model(file).graph)));
}

INSTANTIATE_TEST_SUITE_P(Corpus, LiteRt,
                         testing::Values("kws_dscnn_int8", "mobilenet_v1_0.25_128_uint8", "person_detect_int8",
                                         "resnet8_cifar10_int8"),
                         [](const auto& model) { return model.param.substr(0, model.param.find('_')); });

class IntegerWriters : public testing::TestWithParam<std::string> {
 protected:
  // How far the file's output is from the graph's, and whether its weighted layers are still int8.
  void expect_the_same_from_a_file(const Graph& graph, double least_cosine) const {
    const TemporaryFolder folder;
    const Conversion conversion = convert(graph, format_, usual_file_name(format_));
    const ModelOptions options{.sizes = {.batch = graph.batch()}, .tensors = names_of(conversion.outputs)};
    const Graph read = in_int8(load_model(conversion.save(folder.path()), options).graph);
    const Tensor input = seeded_inputs(graph)[0];
    const Tensor fed{read.shape(read.inputs[0].value), conversion.inputs[0].to_file(input).values};
    const Tensor output = conversion.outputs[0].from_file(first_output(read, {fed}));
    EXPECT_GE(distance_between(output.values, first_output(graph, {input}).values).cosine, least_cosine);
    EXPECT_GE(count_int8_layers(read), count_int8_layers(graph));
  }

  Graph quantized(const Graph& graph) const {
    return in_precision(graph, Precision::int8, ranges_on(graph, seeded_inputs(graph)),
                        {format_.integers == Format::Integers::symmetric});
  }

  const Format& format_ = find_named(formats(), "format", GetParam());
};

TEST_P(IntegerWriters, KeepEachOperatorAndItsScales) {
  Index written = 0;
  for (const SampleModel& sample : sample_models(1)) {
    SCOPED_TRACE(sample.name);
    try {
      expect_the_same_from_a_file(quantized(sample.model.graph), 0.999);
      ++written;
    } catch (const Unsupported& refusal) {
      EXPECT_THAT(refusal.what(), HasSubstr("(layer '"));
    }
  }
  EXPECT_GE(written, std::ssize(sample_models(1)) - 1);
}

TEST_P(IntegerWriters, KeepWholeNetworks) {
  for (const char* name : {"squeezenet", "shufflenet", "mobilenet_v2", "resnet18"}) {
    SCOPED_TRACE(name);
    expect_the_same_from_a_file(quantized(load_model(name, {.sizes = {.image = {{64, 64}}}}).graph), 0.98);
  }
}

INSTANTIATE_TEST_SUITE_P(Formats, IntegerWriters, testing::Values("onnx", "tflite", "ncnn"),
                         [](const auto& format) { return format.param; });

using onnx_text::attribute;
using onnx_text::coded;
using onnx_text::floats;
using onnx_text::ints;
using onnx_text::node;

class DynamicInt8 : public onnx_text::Onnx {
 protected:
  static constexpr int kBytes = onnx::TensorProto::UINT8;

  // Its results have the input's name, and then _q, _s and _z.
  static std::string quantizer(const std::string& input) {
    return node("DynamicQuantizeLinear", {input}, input + "_q", fmt::format("output: '{0}_s' output: '{0}_z'", input));
  }

  // What ONNX Runtime's quantiser makes of a layer from x and w to y.
  static std::string pattern(const std::string& type, const std::string& attributes = "") {
    return quantizer("x") + node("Mul", {"x_s", "w_s"}, "scales") +
           node(type, {"x_q", "w_q", "x_z", "w_z"}, "sums", attributes) +
           node("Cast", {"sums"}, "reals", attribute("to", "i: 1")) + node("Mul", {"reals", "scales"}, "y");
  }

  // The columns are {1, 10, 0} and {1, 0, -1}.
  static std::string matrix() {
    return coded("w_q", kBytes, {3, 2}, {130, 104, 148, 100, 128, 96}) + coded("w_z", kBytes, {2}, {128, 100}) +
           floats("w_s", {2}, {0.5F, 0.25F});
  }

  // The input has a scale of 0.01, and so its 0.504 is rounded to 0.5.
  static void expect_output(const Graph& graph, const std::vector<float>& expected,
                            const std::vector<float>& input = {-1, 0.504F, 1.55F}) {
    for (const char* provider : {"reference", "simd"}) {
      EXPECT_THAT(first_output(graph, {{graph.shape(graph.inputs[0].value), input}}, provider).values, near(expected))
          << provider;
    }
  }
};

TEST_F(DynamicInt8, APatternIsOneLayerThatOnlyInt8Keeps) {
  const Model model = load({1, 3}, matrix() + pattern("MatMulInteger"));
  EXPECT_EQ(model.precision, Precision::int8);
  ASSERT_EQ(model.graph.nodes.size(), 1);
  EXPECT_TRUE(has_dynamic_layers(model.graph));
  EXPECT_TRUE(ranges_on(model.graph, std::vector<Tensor>()).empty());
  const Graph graph = in_precision(model.graph, Precision::int8, {});
  expect_output(graph, {4, -2.55F});
  expect_output(graph, {0, 0}, {0, 0, 0});
  expect_output(in_precision(model.graph, Precision::f32, {}), {4.04F, -2.55F});
  EXPECT_FALSE(has_dynamic_layers(in_precision(model.graph, Precision::bf16, {})));
}

TEST_F(DynamicInt8, ItsInnerTensorsCanBeReadAndFed) {
  const std::string file = write({1, 3}, matrix() + pattern("MatMulInteger"));
  expect_output(load_model(file, {.tensors = {"sums"}}).graph, {800, -1020});
  const Graph fed = load_model(file, {.sizes = {.named = {{"reals", {1, 2}}}}}).graph;
  EXPECT_FALSE(has_dynamic_layers(fed));
}

TEST_F(DynamicInt8, AConvolutionPadsWithTheZeroPoint) {
  const std::string file =
      write({1, 1, 1, 3}, coded("w_q", kBytes, {2, 1, 1, 2}, {130, 148, 132, 124}) + coded("w_z", kBytes, {}, {128}) +
                              floats("w_s", {}, {0.5F}) + pattern("ConvInteger", ints("pads", {0, 1, 0, 0})));
  const Graph graph = load_model(file).graph;
  EXPECT_TRUE(has_dynamic_layers(graph));
  expect_output(graph, {-10, 4, 16, 2, -3, -2.1F});
  expect_output(load_model(file, {.tensors = {"sums"}}).graph, {-2000, 800, 3200, 400, -600, -420});
}

TEST_F(DynamicInt8, BothOperandsMayBeComputed) {
  expect_output(load({1, 3}, node("Transpose", {"x"}, "w") + quantizer("w") + pattern("MatMulInteger")).graph,
                {3.6525F});
}

TEST_F(DynamicInt8, OnnxRuntimesOwnOperatorsAreTheSameLayer) {
  const std::string domain = "domain: 'com.microsoft'";
  for (const std::string& layer :
       {node("DynamicQuantizeMatMul", {"x", "w_q", "w_s", "w_z", "b"}, "y", domain),
        quantizer("x") + node("MatMulIntegerToFloat", {"x_q", "w_q", "x_s", "w_s", "x_z", "w_z", "b"}, "y", domain)}) {
    const Graph graph = load({1, 3}, matrix() + floats("b", {2}, {1, 2}) + layer).graph;
    EXPECT_TRUE(has_dynamic_layers(graph));
    expect_output(graph, {5, -0.55F});
  }
}

TEST_F(DynamicInt8, AComputedScaleCanDequantise) {
  expect_output(load({1, 3}, quantizer("x") + node("DequantizeLinear", {"x_q", "x_s", "x_z"}, "y")).graph,
                {-1, 0.5F, 1.55F});
}

TEST_F(DynamicInt8, ADeepProductOfBytesIsExactInAnyPrecision) {
  const Shape bytes(601, 255);
  const std::string body = coded("w", kBytes, {601, 1}, bytes) + node("MatMulInteger", {"x", "w"}, "y");
  const Graph graph = load_model(write({1, 601}, body, 13, DataType::u8)).graph;
  for (const Precision precision : {Precision::f32, Precision::bf16}) {
    EXPECT_THAT(
        first_output(in_precision(graph, precision, {}), {Tensor::of_integers({1, 601}, DataType::u8, bytes)}).integers,
        ElementsAre(601 * 255 * 255));
  }
}

TEST_F(DynamicInt8, AnEmbeddingTableStaysInBytes) {
  const std::string body = coded("table", kBytes, {3, 2}, {0, 1, 10, 11, 254, 255}) + floats("s", {}, {0.5F}) +
                           coded("z", kBytes, {}, {10}) + node("Gather", {"table", "x"}, "rows") +
                           node("DequantizeLinear", {"rows", "s", "z"}, "y");
  const Graph graph =
      optimize(in_precision(load_model(write({1, 2}, body, 13, DataType::i64)).graph, Precision::int8, {}));
  for (const Node& one : graph.nodes) {
    if (!std::holds_alternative<Gather>(one.op)) continue;
    EXPECT_EQ(graph.type(one.inputs[0]), DataType::u8);
  }
  EXPECT_THAT(first_output(graph, {Tensor::of_integers({1, 2}, DataType::i64, Shape{2, 0})}).values,
              ElementsAre(122, 122.5F, -5, -4.5F));
}

}  // namespace
}  // namespace ridge
