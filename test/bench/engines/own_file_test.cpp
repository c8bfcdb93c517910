#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include "bench/engines/installation.h"
#include "bench/engines/model_export.h"
#include "models/data/seeded_inputs.h"
#include "models/formats/conversion.h"
#include "models/loading.h"
#include "support/io/npy.h"
#include "support/system/machine.h"
#include "test/helpers/benchmark_test.h"

namespace ridge {
namespace {

using testing::AllOf;
using testing::Each;

// A user's file is timed as it is, and in its own precision.
class OwnFile : public BenchmarkTest {
 protected:
  void SetUp() override {
    setenv("RIDGE_DATA_DIR", installed_engines().c_str(), 1);
    for (const char* name : {"ncnn", "tflite", "onnxruntime"}) {
      if (!installed_version(find_named(frameworks(), "framework", name))) {
        GTEST_SKIP() << name << " is not installed; see ./run test";
      }
    }
  }

  static void declare(onnx::ValueInfoProto& port, const std::string& name, int type, const Shape& shape) {
    port.set_name(name);
    auto& tensor = *port.mutable_type()->mutable_tensor_type();
    tensor.set_elem_type(type);
    for (const Index size : shape) {
      auto& dimension = *tensor.mutable_shape()->add_dim();
      size > 0 ? dimension.set_dim_value(size) : dimension.set_dim_param("open");
    }
  }

  static void add_node(onnx::GraphProto& graph, const std::string& type, const std::vector<std::string>& inputs,
                       const std::string& output) {
    onnx::NodeProto& node = *graph.add_node();
    node.set_op_type(type);
    for (const std::string& input : inputs) node.add_input(input);
    node.add_output(output);
  }

  // A sigmoid of an input of this type, whose output is declared for one size. Bytes are dequantised first.
  std::string write_onnx(int type, const Shape& input) const {
    onnx::ModelProto model;
    model.set_ir_version(8);
    model.add_opset_import()->set_version(13);
    onnx::GraphProto& graph = *model.mutable_graph();
    const bool bytes = type == onnx::TensorProto::UINT8;
    declare(*graph.add_input(), "x", type, input);
    declare(*graph.add_output(), "y", bytes ? onnx::TensorProto::FLOAT : type, {1, 3, 8, 8});
    if (bytes) {
      onnx::TensorProto& scale = *graph.add_initializer();
      scale.set_name("scale");
      scale.set_data_type(onnx::TensorProto::FLOAT);
      scale.add_float_data(0.01F);
      add_node(graph, "DequantizeLinear", {"x", "scale"}, "real");
    }
    add_node(graph, "Sigmoid", {bytes ? "real" : "x"}, "y");
    return folder_.write("model.onnx", model.SerializeAsString());
  }

  std::string write_quantized(const std::string& name) const {
    write_npy(folder_.write("samples/0.npy", ""), seeded_tensor({1, 3, 35, 35}, 1));
    const Outcome outcome = run({"ridge", "quantize", "squeezenet", "--shape=35x35", "--calibration",
                                 folder_.path("samples"), "--reduce-range", "-o", folder_.path(name)});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return folder_.path(name);
  }

  // Each row's name and label.
  std::vector<std::string> rows(const std::string& file, std::vector<std::string> options) {
    options.insert(options.begin(), {"ridge-networks", "--threads=1", "--model=" + file});
    std::vector<std::string> found;
    const Json made = report(options);
    for (const Json& row : made["benchmarks"]) {
      EXPECT_EQ(error_of(row), "") << row["name"];
      found.push_back(row.value("name", "") + " " + row.value("label", ""));
    }
    return found;
  }

  static auto as_it_is(const std::string& name) { return AllOf(HasSubstr(name), HasSubstr("the file as it is")); }
};

TEST_F(OwnFile, AQuantisedOneIsTimedInInt8OrElseUnderTheNameF32) {
  for (const auto& [name, engine] : {std::pair("a.onnx", "onnxruntime"), {"b.tflite", "tflite"}, {"c.param", "ncnn"}}) {
    const std::string file = write_quantized(name);
    EXPECT_THAT(rows(file, {fmt::format("--engine={},simd,eigen", engine)}),
                ElementsAre(as_it_is("/int8/"), HasSubstr("/simd/int8/"), HasSubstr("/eigen/f32/")));
    EXPECT_THAT(rows(file, {fmt::format("--engine={}", engine), "--precision=f32,FILE,int8"}),
                ElementsAre(AllOf(HasSubstr("/f32/"), HasSubstr("rewritten")), as_it_is("/int8/")));
  }
}

TEST_F(OwnFile, EveryCommandTakesItsPrecision) {
  const std::string file = write_quantized("model.onnx");
  const auto output = [&](const std::string& precision) {
    EXPECT_EQ(run({"ridge", "run", file, "--precision", precision, "--output", folder_.path("out")}).status, 0);
    return read_npy(*std::filesystem::directory_iterator(folder_.path("out"))).values;
  };
  EXPECT_EQ(output("file"), output("int8"));
  EXPECT_NE(output("file"), output("f32"));
  EXPECT_THAT(run({"ridge", "inspect", file, "--stage=plan", "--json"}).out, HasSubstr("\"int8\""));
  const Json profile = Json::parse(run({"ridge", "profile", file, "--engine=eigen,simd", "--time=0.01", "--json"}).out);
  EXPECT_EQ(profile["precision"], "int8");
  EXPECT_EQ(profile["engines"][0]["engine"], "eigen/precision:f32");
  EXPECT_THAT(list({"ridge-kernels", "--model", file, "--provider=simd"}), Each(HasSubstr("/simd/int8/")));
  EXPECT_THAT(list({"ridge-kernels", "--model", file, "--provider=eigen"}), Each(HasSubstr("/eigen/f32/")));
}

TEST_F(OwnFile, PortsOfUint8AreFedWhatTheyHold) {
  EXPECT_THAT(rows(write_onnx(onnx::TensorProto::UINT8, {1, 3, 8, 8}), {"--engine=onnxruntime"}),
              ElementsAre(as_it_is("/onnxruntime/")));
  RIDGE_NEED_CORPUS();
  EXPECT_THAT(rows(corpus() / "tflite/trained/mobilenet_v1_0.25_128_uint8.tflite", {"--engine=tflite"}),
              ElementsAre(as_it_is("/int8/")));
}

TEST_F(OwnFile, OneInF16GoesToAFrameworkThatReadsIt) {
  const std::string file = write_onnx(onnx::TensorProto::FLOAT16, {1, 3, 8, 8});
  EXPECT_THAT(rows(file, {"--engine=onnxruntime,simd,tflite"}),
              ElementsAre(as_it_is("/f16/"), HasSubstr("/simd/f16/"), HasSubstr("/tflite/f32/")));
  EXPECT_THAT(rows(file, {"--engine=onnxruntime", "--batch=2"}),
              ElementsAre(AllOf(HasSubstr("/f32/"), HasSubstr("rewritten"))));
}

TEST_F(OwnFile, OpenSizesAreSetThroughTheFrameworkWhateverTheOutputDeclares) {
  const std::vector<std::string> sweep = {"--engine=onnxruntime", "--shape=16x16", "--batch=1,2"};
  EXPECT_THAT(rows(write_onnx(onnx::TensorProto::FLOAT, {0, 3, 0, 0}), sweep),
              ElementsAre(as_it_is("batch:1"), as_it_is("batch:2")));
  EXPECT_THAT(rows(write_onnx(onnx::TensorProto::FLOAT, {0, 3, 16, 16}), sweep),
              ElementsAre(as_it_is("batch:1"), as_it_is("batch:2")));
  EXPECT_THAT(rows(write_onnx(onnx::TensorProto::FLOAT, {1, 3, 8, 8}), sweep), Each(HasSubstr("the input is resized")));
}

TEST_F(OwnFile, IsWrittenAfreshIfResizingOrSaturationSpoilsItsAnswer) {
  Framework framework = find_named(frameworks(), "framework", "onnxruntime");
  framework.weight_bits = 7;
  const Engine engine{.name = framework.name, .framework = &framework};
  const auto given = [&](Model model, bool is_right) {
    const Precision precision = model.precision;
    const Launch launch{
        &engine, machine().cpus, 60, {.precision = std::string(precision_name(precision)), .threads = 1}};
    const std::vector<Tensor> inputs = seeded_inputs(model.graph);
    return ModelExport(engine.prepared(std::move(model), precision, {}))
        .start(launch, inputs, [&](const std::vector<Tensor>& /*outputs*/) { return is_right; })
        .files;
  };
  const Model quantized = load_model(write_quantized("int8.onnx"));
  EXPECT_EQ(given(quantized, true), "the file as it is");
  EXPECT_EQ(given(quantized, false), "rewritten, since its 8-bit weights saturate on this CPU");
  const Model pair = load_model(write_onnx(onnx::TensorProto::FLOAT, {0, 3, 8, 8}), {.sizes = {.batch = 2}});
  EXPECT_EQ(given(pair, true), "the file as it is");
  EXPECT_EQ(given(pair, false), "rewritten, since the input is resized");
}

TEST_F(OwnFile, NcnnWritesItsOutputsWithoutACopy) {
  const std::string file = folder_.path("model.param");
  ASSERT_EQ(run({"ridge", "convert", write_onnx(onnx::TensorProto::FLOAT, {1, 3, 8, 8}), "-o", file}).status, 0);
  // The overload of extract that copies is the one that takes no Mat.
  const Path prefix = installed_engines() / "engines/ncnn";
  const std::string guard = folder_.write("guard.py", R"(import ncnn, os, runpy, sys
extract = ncnn.Extractor.extract
ncnn.Extractor.extract = lambda self, name, into: extract(self, name, into)
sys.argv = sys.argv[-2:]
sys.path.insert(0, os.path.dirname(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__"))");
  folder_.write("data/engines/ncnn/installed.txt", read_file(prefix / "installed.txt"));
  const std::string python = folder_.write(
      "data/engines/ncnn/python/bin/python",
      fmt::format("#!/bin/sh\nexec '{}' -B '{}' \"$@\"\n", (prefix / "python/bin/python").string(), guard));
  std::filesystem::permissions(python, std::filesystem::perms::owner_all);
  setenv("RIDGE_DATA_DIR", folder_.path("data").c_str(), 1);
  EXPECT_THAT(rows(file, {"--engine=ncnn"}), ElementsAre(as_it_is("/ncnn/")));
}

}  // namespace
}  // namespace ridge
