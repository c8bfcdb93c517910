// A model's types, from a user's files through each engine and command to the files that they write.
#include <fmt/format.h>
#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>

#include <cmath>

#include "bench/engines/framework.h"
#include "bench/engines/installation.h"
#include "support/io/npy.h"
#include "test/helpers/benchmark_test.h"

namespace ridge {
namespace {

using namespace std::string_literals;
using Onnx = onnx::TensorProto;
using Integers = std::vector<std::int64_t>;
using Words = std::vector<std::string>;

const Integers kLarge = {100'000'001, -9'007'199'254'740'993, 16'777'217, 4};

class Types : public BenchmarkTest {
 protected:
  // In protobuf's text form, as are the nodes.
  static std::string port(std::string_view side, std::string_view name, int type, const Shape& shape = {1, 4}) {
    return fmt::format(
        "{} {{ name: '{}' type {{ tensor_type {{ elem_type: {} shape {{ dim {{ dim_value: {} }} }} }} }} }}", side,
        name, type, fmt::join(shape, " } dim { dim_value: "));
  }

  std::string model(const std::string& graph) const {
    onnx::ModelProto made;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
        "ir_version: 8 opset_import { version: 13 } graph { name: 'g' " + graph + " }", &made));
    return folder_.write("model.onnx", made.SerializeAsString());
  }

  // y = x + x
  std::string doubling(int type) const {
    return model("node { name: 'sum' op_type: 'Add' input: ['x', 'x'] output: 'y' }" + port("input", "x", type) +
                 port("output", "y", type));
  }

  std::string cast(int from, int to, const Shape& shape = {1, 4}) const {
    return model(
        fmt::format("node {{ op_type: 'Cast' input: 'x' output: 'y' attribute {{ name: 'to' type: INT i: {} }} }}",
                    to) +
        port("input", "x", from, shape) + port("output", "y", to, shape));
  }

  // The two largest values, as y, and their positions.
  std::string top_two() const {
    return model(
        "initializer { name: 'k' data_type: 7 dims: 1 int64_data: 2 }"
        "node { name: 'top' op_type: 'TopK' input: ['x', 'k'] output: ['y', 'where'] }" +
        port("input", "x", Onnx::FLOAT) + port("output", "y", Onnx::FLOAT, {1, 2}) +
        port("output", "where", Onnx::INT64, {1, 2}));
  }

  std::string array(const Tensor& tensor, const std::string& name = "x.npy") const {
    write_npy(folder_.path(name), tensor);
    return folder_.path(name);
  }
  std::string array(DataType type, const Integers& integers, const std::string& name = "x.npy") const {
    return array(Tensor::of_integers({1, 4}, type, integers), name);
  }
  std::string reals(const std::vector<float>& values, DataType type = DataType::f32) const {
    return array(Tensor{{1, 4}, values}.as(type));
  }

  std::string succeed(const Words& command) const {
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }

  Tensor output(const std::string& file, const std::string& input, const std::string& option = "--engine=simd") const {
    succeed({"ridge", "run", file, "--input", input, "--output", folder_.path("out"), option});
    return read_npy(folder_.path("out/y.npy"));
  }

  // The folder of the first run of a dump of every layer.
  Path dump(const std::string& file, const std::string& input, const std::string& folder) const {
    const std::string out =
        succeed({"ridge", "run", file, "--input", input, "--dump=all", "--dump-path", folder_.path(folder)});
    const std::string_view mark = "dumped to ";
    return Path(trim(std::string_view(out).substr(out.rfind(mark) + mark.size()))) / "0";
  }
};

class TypesOnEngines : public Types, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "simd") return;
    setenv("RIDGE_DATA_DIR", installed_engines().c_str(), 1);
    if (!installed_version(find_named(frameworks(), "framework", GetParam())))
      GTEST_SKIP() << GetParam() << " is not installed; see ./run test";
  }

  const std::string engine_ = "--engine=" + GetParam();
};

TEST_P(TypesOnEngines, Int64IsExact) {
  const Tensor y = output(doubling(Onnx::INT64), array(DataType::i64, kLarge), engine_);
  EXPECT_EQ(y.type, DataType::i64);
  EXPECT_THAT(y.integers, ElementsAre(200'000'002, -18'014'398'509'481'986, 33'554'434, 8));
  EXPECT_THAT(succeed({"ridge", "check", doubling(Onnx::INT64), engine_}), HasSubstr("1 passed"));
}

TEST_P(TypesOnEngines, BooleansGoInAndOut) {
  const std::string negation = model("node { op_type: 'Not' input: 'x' output: 'y' }" + port("input", "x", Onnx::BOOL) +
                                     port("output", "y", Onnx::BOOL));
  const Tensor y = output(negation, array(DataType::boolean, {0, 1, 1, 0}), engine_);
  EXPECT_EQ(y.type, DataType::boolean);
  EXPECT_THAT(y.integers, ElementsAre(1, 0, 0, 1));
}

TEST_P(TypesOnEngines, BytesGoInAndOut) {
  const Tensor wrapped = output(cast(Onnx::INT32, Onnx::UINT8), array(DataType::i32, {256, 300, -1, -200}), engine_);
  EXPECT_EQ(wrapped.type, DataType::u8);
  EXPECT_THAT(wrapped.integers, ElementsAre(0, 44, 255, 56));
  const Tensor real = output(cast(Onnx::UINT8, Onnx::FLOAT), array(DataType::u8, {0, 1, 200, 255}), engine_);
  EXPECT_EQ(real.type, DataType::f32);
  EXPECT_THAT(real.values, ElementsAre(0, 1, 200, 255));
}

TEST_P(TypesOnEngines, RealPortsKeepTheirDeclaredType) {
  for (const auto& [declared, type] : {std::pair(Onnx::FLOAT16, DataType::f16), {Onnx::DOUBLE, DataType::f64}}) {
    const Tensor y = output(doubling(declared), reals({0.5F, -3, 100, 0}, type), engine_);
    EXPECT_EQ(y.type, type);
    EXPECT_THAT(y.values, ElementsAre(1, -6, 200, 0));
  }
}

TEST_P(TypesOnEngines, ALayerWithTwoOutputsIsRunCheckedAndProfiled) {
  const std::string file = top_two();
  EXPECT_THAT(output(file, reals({1, 7, 3, 5}), engine_).values, ElementsAre(7, 5));
  EXPECT_THAT(read_npy(folder_.path("out/where.npy")).integers, ElementsAre(1, 3));
  const Json layers =
      Json::parse(succeed({"ridge", "profile", file, engine_, "--time=0.01", "--json"}))["engines"][0]["layers"];
  ASSERT_EQ(layers.size(), 1);
  EXPECT_EQ(layers[0]["group"], "top");
}

INSTANTIATE_TEST_SUITE_P(Each, TypesOnEngines, testing::Values("simd", "onnxruntime"),
                         [](const auto& engine) { return engine.param; });

TEST_F(Types, AnArrayOfAnotherTypeIsConvertedIfItFits) {
  const std::string file = doubling(Onnx::INT32);
  for (const DataType type : {DataType::f32, DataType::f64, DataType::i64, DataType::u8}) {
    EXPECT_THAT(output(file, reals({0, 1, 2, 255}, type)).integers, ElementsAre(0, 2, 4, 510)) << type_name(type);
  }
}

TEST_F(Types, AnInputThatDoesNotFitIsRefused) {
  const auto refused = [&](int type, const std::string& input, const std::string& cause) {
    expect_refusal({"ridge", "run", cast(type, Onnx::FLOAT), "--input", input}, cause);
  };
  refused(Onnx::INT64, reals({1, 2.5F, 3, 4}), "gives the value 2.5, and the input 'x' takes i64");
  refused(Onnx::INT64, reals({1, NAN, 3, 4}), "gives the value nan");
  refused(Onnx::INT64, reals({1, 1e8F, 3, 4}, DataType::f64), "save them as integers");
  refused(Onnx::INT64, array(DataType::u64, {1, 2, 3, -1}), "gives the value 18446744073709551615");
  refused(Onnx::INT32, array(DataType::i64, kLarge), "gives the value -9007199254740993");
  refused(Onnx::UINT8, array(DataType::i32, {0, 255, 256, 0}), "gives the value 256, and the input 'x' takes u8");
  refused(Onnx::BOOL, array(DataType::u8, {0, 1, 2, 0}), "gives the value 2, and the input 'x' takes bool");
}

TEST_F(Types, AnImageFillsAnInputOfBytes) {
  const std::string file = cast(Onnx::UINT8, Onnx::FLOAT, {1, 1, 1, 4});
  const std::string image = folder_.write("a.pgm", "P5 2 1 255\n\x0A\xFF"s);
  // Resized, it is 10, 71.25, 193.75 and 255.
  EXPECT_THAT(output(file, image).values, ElementsAre(10, 71, 194, 255));
  EXPECT_THAT(output(file, image, "--mean=10").values, ElementsAre(0, 61, 184, 245));
  for (const char* option : {"--scale=1/255", "--mean=0.5", "--mean=11"})
    expect_refusal({"ridge", "run", file, "--input", image, option}, "takes u8, which cannot hold it; see --mean");
}

TEST_F(Types, RunPrintsEveryDigit) {
  EXPECT_THAT(succeed({"ridge", "run", doubling(Onnx::INT64), "--input", array(DataType::i64, kLarge)}),
              HasSubstr(" 200000002\n"));
}

TEST_F(Types, InspectShowsThem) {
  const Json json = Json::parse(succeed({"ridge", "inspect", top_two(), "--json"}));
  EXPECT_EQ(json["inputs"][0]["dtype"], "f32");
  EXPECT_EQ(json["outputs"][1]["dtype"], "i64");
  EXPECT_EQ(json["layers"][0]["dtype"], "f32");
  EXPECT_EQ(json["layers"][0]["more_outputs"][0]["dtype"], "i64");
  EXPECT_THAT(succeed({"ridge", "inspect", doubling(Onnx::FLOAT16)}), HasSubstr("outputs  y (f16)\n"));
}

TEST_F(Types, ADumpHasEveryOutputOfALayerInItsType) {
  const Path folder = dump(top_two(), reals({1, 7, 3, 5}), "dump");
  EXPECT_THAT(read_npy(folder / "top_k.top.output.0.npy").values, ElementsAre(7, 5));
  EXPECT_THAT(read_npy(folder / "top_k.top.output.1.npy").integers, ElementsAre(1, 3));
  EXPECT_EQ(Json::parse(read_text(folder / "../manifest.json"))["layers"][0]["tensors"][1]["stored_as"], "i64");
}

TEST_F(Types, DiffSeesTheLastDigit) {
  Integers other = kLarge;
  ++other[0];
  const std::string file = doubling(Onnx::INT64);
  const Words arrays = {array(DataType::i64, kLarge, "a.npy"), array(DataType::i64, other, "b.npy")};
  const Words dumps = {dump(file, arrays[0], "a"), dump(file, arrays[1], "b")};
  for (const Words& sides : {arrays, dumps}) {
    succeed({"ridge", "diff", sides[0], sides[0]});
    const Outcome outcome = run({"ridge", "diff", sides[0], sides[1]});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.out, HasSubstr("the integers differ in 1 of 4 places: [0, 0] is "));
    EXPECT_EQ(run({"ridge", "diff", sides[0], sides[1], "--tolerance=0"}).status, 1);
    succeed({"ridge", "diff", sides[0], sides[1], "--tolerance=1e-6"});
  }
}

}  // namespace
}  // namespace ridge
